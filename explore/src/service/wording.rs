//! How a finding about a service is put to a person.

use ecg_evidence::{Expectation, Interference, Misfit, Response, Sending, Trouble, Turn};

use super::finding::{Finding, expectation};

#[derive(Clone, Debug, Default)]
pub struct Wording {
    /// One line.
    pub summary: String,
    pub rule: String,
    pub ground: String,
    pub risk: String,
    pub expected: String,
    pub actual: String,
}

pub fn wording(finding: &Finding) -> Wording {
    let Some(expectation) = expectation(&finding.case) else { return Wording::default() };
    let target = finding.target.label();
    let (summary, rule, ground, risk, expected, actual): (String, String, &str, &str, String, String) =
        match expectation {
            Expectation::NoServerError(at) => (
                match finding.response(*at).status {
                    0 => format!("{target} gives no answer{}", finding.occasion()),
                    status => format!("{target} answers {status}{}", finding.occasion()),
                },
                "A request is served or refused, and never ends in a server error.".into(),
                "HTTP keeps the statuses from 500 for the server's own failures.",
                "Any client can make the handler fail halfway, and cannot tell what was done.",
                "a status below 500".into(),
                finding.answer(*at),
            ),
            Expectation::Fits(at, misfit) => {
                let (what, expected) = documented(misfit, finding.response(*at).status);
                (
                    format!("{target} answers {what}"),
                    "A response is as its schema says.".into(),
                    "The service's own schema documents this operation's responses.",
                    "A client that was written or generated from the schema fails on this response.",
                    expected,
                    finding.answer(*at),
                )
            }
            Expectation::Succeeds(at) => (
                format!("what {target} made is not there{}", finding.occasion()),
                "A thing that was created can be read.".into(),
                "The service reported success, and gave this id for the thing.",
                "Data that a client takes for saved is lost.",
                "a status from 200 to 299".into(),
                finding.answer(*at),
            ),
            Expectation::Gone(at) => (
                format!("what {target} deleted is still there"),
                "A thing that was deleted is gone.".into(),
                "The service reported success, and goes on showing the thing just as it was.",
                "Data that a user takes for deleted can still be read.",
                "404 or 410".into(),
                finding.answer(*at),
            ),
            Expectation::Refused(at) => {
                let (summary, rule, ground) = finding.trespass(*at);
                let risk = "Someone can read or change what is not theirs.";
                (summary, rule.into(), ground, risk, "a status from 400 to 499".into(), finding.answer(*at))
            }
            Expectation::Same(first, second, pointers) => (
                format!("{target} takes effect again when it is repeated{}", finding.occasion()),
                "Sending this request twice has the effect of sending it once.".into(),
                match finding.target.operation() {
                    Some(("PUT" | "DELETE", _)) => "HTTP defines PUT and DELETE as idempotent.",
                    _ => "Both deliveries carry the same idempotency key or event id.",
                },
                "Clients, proxies and senders of webhooks retry, and each retry is applied again.",
                format!("{}, as after one delivery", finding.parts(*first, pointers)),
                finding.parts(*second, pointers),
            ),
            Expectation::Holds { name, rule, variables } => {
                let read =
                    variables.iter().map(|(name, at)| format!("{name} = {}", brief(&finding.response(*at).text)));
                (
                    format!("{target} breaks \"{name}\"{}", finding.occasion()),
                    format!("\"{name}\" holds after any requests."),
                    "The project states it as an invariant in ecg.ron.",
                    "The data is left in a state that the project rules out.",
                    rule.clone(),
                    read.collect::<Vec<_>>().join(", "),
                )
            }
        };
    Wording { summary, rule, ground: ground.to_owned(), risk: risk.to_owned(), expected, actual }
}

impl Finding {
    fn response(&self, at: usize) -> Response {
        self.observation.traffic.as_ref().and_then(|it| it.responses.get(at).cloned()).unwrap_or_default()
    }

    fn sendings(&self) -> impl Iterator<Item = &Sending> {
        self.case.steps.iter().filter_map(|step| step.twist().sending.as_ref())
    }

    fn answer(&self, at: usize) -> String {
        match self.response(at) {
            Response { status: 0, text, .. } => format!("no answer: {}", brief(&text)),
            Response { status, text, .. } => format!("{status} {}", brief(&text)).trim_end().to_owned(),
        }
    }

    fn parts(&self, at: usize, pointers: &[String]) -> String {
        let body: serde_json::Value = serde_json::from_str(&self.response(at).text).unwrap_or_default();
        let part = |pointer: &String| {
            let value = body.pointer(pointer).map_or_else(|| "absent".to_owned(), |it| brief(&it.to_string()));
            format!("{} is {value}", if pointer.is_empty() { "the body" } else { pointer })
        };
        if pointers.is_empty() { self.answer(at) } else { pointers.iter().map(part).collect::<Vec<_>>().join(", ") }
    }

    /// What the case arranges, as the end of a sentence.
    fn occasion(&self) -> String {
        if let Some(Interference { callee, trouble, .. }) = self.sendings().find_map(|it| it.fault) {
            return match trouble {
                Trouble::Delay(_) => format!(" when a call to {callee} is slow"),
                Trouble::Drop => format!(" when a call to {callee} is dropped"),
                Trouble::Duplicate => format!(" when a call to {callee} arrives twice"),
                Trouble::Fail => format!(" when a call to {callee} fails"),
                Trouble::LoseAnswer => format!(" when an answer of {callee} is lost"),
            };
        }
        match self.sendings().find_map(|it| it.restart) {
            Some(service) => format!(" after {service} restarts"),
            None if self.is_race() => " when requests arrive together".to_owned(),
            None => String::new(),
        }
    }

    /// The summary, the rule and its ground.
    fn trespass(&self, at: usize) -> (String, &'static str, &'static str) {
        let target = self.target.label();
        let sending = self.case.steps.get(at).and_then(|it| it.twist().sending.clone()).unwrap_or_default();
        match (sending.identity, sending.after) {
            (_, Some(Turn::Logout)) => (
                format!("{target} accepts credentials after their logout"),
                "Credentials stop working at logout.",
                "ecg.ron names the logout, and this operation refuses a request without credentials.",
            ),
            (_, Some(Turn::Demotion)) => (
                format!("{target} still serves a user who lost their role"),
                "A user who loses a role loses what it allowed.",
                "ecg.ron names the demotion, and this operation refuses users without that role.",
            ),
            (None, _) => (
                format!("{target} serves a request without credentials"),
                "An operation that asks for credentials refuses a request without them.",
                "Its schema asks for credentials.",
            ),
            (Some(_), _) => (
                format!("{target} lets one user reach what is private to another"),
                "A user cannot reach another's private resource.",
                "It needs credentials, and only its maker's listing shows it, or it names its owner.",
            ),
        }
    }
}

/// What was answered, and what the schema says.
fn documented(misfit: &Misfit, status: u16) -> (String, String) {
    match misfit {
        Misfit::Status(known) => (format!("{status}, which is not documented"), format!("one of {}", known.join(", "))),
        Misfit::ContentType(known) => ("with a content type that is not documented".into(), known.join(" or ")),
        Misfit::NotJson => ("with a body that is not JSON".into(), "a body of JSON".into()),
        Misfit::Body { pointer, keyword, value } => {
            let part = if pointer.is_empty() { "the body" } else { pointer };
            (
                format!("outside its schema: {part} breaks `{keyword}`"),
                format!("{part} with {keyword}: {}", brief(value)),
            )
        }
    }
}

fn brief(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
