//! What passed between services: each answer, their logs, and a sequence diagram.

use ecg_evidence::{Action, Case, Document, Observation, Response, Trouble, Turn};

use super::document;
use super::markdown::{Page, lines, printable};
use crate::service::facts::responses;

const LONGEST_BODY: usize = 2000;

pub fn answer(response: &Response) -> String {
    let body: String = response.text.trim().chars().take(LONGEST_BODY).collect();
    let cut = if response.is_cut || response.text.trim().len() > body.len() { "…" } else { "" };
    match response.status {
        0 => format!("got no answer: {body}"),
        status => format!("was answered {status} {body}{cut}").trim_end().to_owned(),
    }
}

/// `prefix` tells the two sides of a change apart.
pub fn documents(prefix: &str, case: &Case, observation: &Observation) -> Vec<Document> {
    let Some(traffic) = &observation.traffic else { return Vec::new() };
    let mut page = Page::default();
    page.block("# Sequence").fenced("mermaid", &diagram(case, observation));
    let log = |(service, text): &(ecg_evidence::Name, String)| {
        document(&format!("traces/{prefix}{}.log", word(service)), lines(text))
    };
    let logs = traffic.logs.iter().map(log);
    logs.chain([document(&format!("traces/{prefix}sequence.md"), page.finish())]).collect()
}

/// Fit for a file's name.
fn word(name: &str) -> String {
    name.replace(|it: char| !it.is_alphanumeric() && it != '-', "_")
}

/// Mermaid ends a statement at `;`, and starts an escape at `#`.
fn label(text: &str) -> String {
    let escape = |it: char| if "#;<>".contains(it) { format!("#{};", it as u32) } else { it.to_string() };
    printable(&text.replace('\n', " ")).chars().take(100).map(escape).collect()
}

fn diagram(case: &Case, observation: &Observation) -> String {
    let party = |name: &str| word(name).replace('-', "_");
    let is_together =
        |at: usize| case.steps.get(at).and_then(|it| it.twist().sending.as_ref()).is_some_and(|it| it.together);
    let status = |status: u16| if status == 0 { "no answer".to_owned() } else { status.to_string() };
    let (mut all, count) = (vec!["sequenceDiagram".to_owned()], responses(observation).len());
    for (at, (step, response)) in case.steps.iter().zip(responses(observation)).enumerate() {
        let Action::Call(operation) = step.action else { continue };
        let sending = step.twist().sending.clone().unwrap_or_default();
        let (user, service) = (party(sending.identity.map_or("nobody", |it| it.as_str())), party(operation.module()));
        let (follows, leads) = (at > 0 && is_together(at), at + 1 < count && is_together(at + 1));
        all.extend(if follows { Some("and") } else { leads.then_some("par together") }.map(str::to_owned));
        all.extend(sending.restart.map(|it| format!("Note over {}: restarts", party(&it))));
        all.extend(sending.after.map(|turn| match turn {
            Turn::Logout => format!("Note over {user}: logs out"),
            Turn::Demotion => format!("Note over {user}: loses its role"),
        }));
        let method = operation.operation().map_or("", |it| it.0);
        all.push(format!("{user}->>{service}: {method} {}", label(&response.sent)));
        for call in &response.calls {
            let (caller, callee, request) = (party(&call.caller), party(&call.callee), label(&call.request));
            all.push(match call.trouble {
                Some(Trouble::Drop) => format!("{caller}-x{callee}: {request} (dropped)"),
                Some(Trouble::Fail) => format!("{caller}-x{callee}: {request} (the proxy answers 503)"),
                Some(Trouble::Delay(time)) => format!("{caller}->>{callee}: {request} (delayed by {time} ms)"),
                Some(Trouble::Duplicate) => format!("{caller}->>{callee}: {request} (delivered twice)"),
                Some(Trouble::LoseAnswer) | None => format!("{caller}->>{callee}: {request}"),
            });
            all.extend(match call.trouble {
                Some(Trouble::Drop | Trouble::Fail) => None,
                Some(Trouble::LoseAnswer) => Some(format!("{callee}--x{caller}: the answer is lost")),
                _ => Some(format!("{callee}-->>{caller}: {}", status(call.status))),
            });
        }
        all.push(format!("{service}-->>{user}: {}", status(response.status)));
        all.extend((follows && !leads).then(|| "end".to_owned()));
    }
    all.join("\n    ")
}
