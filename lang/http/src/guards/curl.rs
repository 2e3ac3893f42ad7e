//! Cases for people to read: as a list of requests, and as a shell script of curl commands.

use std::collections::BTreeSet;

use ecg_evidence::{Case, Evidence, Expectation, Misfit, Observation, Sending, Trouble, Turn, Value};
use ecg_lang::{Guard, Syntax};

use super::ServiceGuards;
use super::request::{Conversation, Piece, Request, fresh, json};
use super::title::words;
use crate::settings::{self, Kind};

impl Syntax for ServiceGuards {
    fn fence(&self) -> &'static str {
        "sh"
    }

    fn value(&self, value: &Value) -> String {
        json(value, &mut Vec::new()).to_string()
    }

    fn statements(&self, case: &Case, observation: &Observation) -> String {
        let talk = Conversation::of(case, observation, &self.routes);
        let shown = |text: &str| -> String {
            let piece = |piece| match piece {
                Piece::Text(text) => text.to_owned(),
                Piece::Pick(step, pointer) => format!("<{pointer} of {}>", step + 1),
            };
            talk.pieces(text).into_iter().map(piece).collect()
        };
        let mut lines = Vec::new();
        for Request { at, prepared, json, sending, .. } in &talk.requests {
            lines.extend(circumstances(sending).into_iter().map(|it| format!("# {it}")));
            let mut line = format!("{}. {} {}", at + 1, prepared.method, shown(&prepared.target));
            let headers = &prepared.headers[..prepared.headers.len() - usize::from(json.is_some())];
            line.extend(headers.iter().map(|(name, value)| format!(" [{name}: {}]", shown(value))));
            line.extend(prepared.body.iter().map(|it| format!(" {}", shown(it).replace(char::is_control, " "))));
            line.extend(sending.identity.map(|it| format!(" as {it}")));
            line.extend(status(observation, *at).map(|it| format!("  # {it}")));
            lines.push(line);
        }
        lines.extend(talk.expectation.map(|it| format!("# expected: {}", expected(it))));
        lines.join("\n")
    }

    fn program(&self, case: &Case, observation: &Observation) -> String {
        let talk = Conversation::of(case, observation, &self.routes);
        let mut taken = BTreeSet::new();
        let name = |it: &Request| {
            let is_picked = talk.picks.iter().any(|(step, _)| *step == it.at);
            is_picked.then(|| (it.at, fresh(&format!("{}_answer", talk.noun(it.at)), &mut taken)))
        };
        let names = talk.requests.iter().filter_map(name).collect();
        let mut shell = Shell { guards: self, talk: &talk, names, lines: Vec::new(), services: BTreeSet::new() };
        let identities: BTreeSet<_> =
            talk.requests.iter().filter_map(|it| it.sending.identity).map(|it| it.as_str()).collect();
        identities.into_iter().for_each(|name| shell.log_in(name));
        for group in talk.groups() {
            group.iter().for_each(|request| shell.request(request, observation, group.len() > 1));
            shell.lines.extend((group.len() > 1).then(|| "wait".to_owned()));
        }
        shell.lines.extend(talk.expectation.map(|it| format!("# Expected: {}", expected(it))));
        let address = |name: &String| {
            let port = self.settings.services.iter().find(|it| it.name == *name).and_then(|it| it.port);
            let variable = variable(name);
            port.map_or_else(
                || {
                    format!(
                        ": \"${{{variable}:?set it to the address of your copy, such as http://127.0.0.1:8000}}\"\n"
                    )
                },
                |port| format!("{variable}=http://127.0.0.1:{port}\n"),
            )
        };
        let addresses: String = shell.services.iter().map(address).collect();
        format!("# Start the services of ecg.ron on throw-away data first.\n{addresses}{}\n", shell.lines.join("\n"))
    }

    fn preview(&self, evidence: &Evidence) -> String {
        self.add(None, &Guard::all(evidence), false).text
    }
}

struct Shell<'a> {
    guards: &'a ServiceGuards,
    talk: &'a Conversation<'a>,
    /// The variables of the steps that are picked from.
    names: Vec<(usize, String)>,
    lines: Vec<String>,
    services: BTreeSet<String>,
}

impl Shell<'_> {
    fn identity(&self, name: &str) -> Option<&settings::Identity> {
        self.guards.settings.identities.iter().find(|it| it.name == name)
    }

    fn log_in(&mut self, name: &str) {
        let requests = self.identity(name).map(|it| it.login.clone()).unwrap_or_default();
        for request in requests {
            let command = self.configured(&request, None);
            self.lines.push(format!("{}=$({command} -b {1} -c {1})", login(name), jar(name)));
        }
    }

    /// A request that ecg.ron spells out.
    fn configured(&mut self, request: &settings::Request, identity: Option<&str>) -> String {
        let first = self.guards.settings.services.iter().find(|it| it.kind == Kind::Http).map(|it| it.name.clone());
        let service = request.service.clone().or(first).unwrap_or_default();
        let (method, target) = request.send.split_once(' ').unwrap_or(("GET", &request.send));
        let mut headers: Vec<_> = request.headers.clone().into_iter().collect();
        if request.body.is_some() && !headers.iter().any(|it| it.0.eq_ignore_ascii_case("content-type")) {
            headers.push(("Content-Type".to_owned(), crate::schema::JSON.to_owned()));
        }
        let command = self.curl(&service, method, target, &headers, request.identity.as_deref().or(identity));
        command + &request.body.as_ref().map(|it| format!(" --data-raw {}", single(it))).unwrap_or_default()
    }

    fn curl(
        &mut self,
        service: &str,
        method: &str,
        target: &str,
        headers: &[(String, String)],
        who: Option<&str>,
    ) -> String {
        self.services.insert(service.to_owned());
        let method = if method == "HEAD" { "-I".to_owned() } else { format!("-X {method}") };
        let mut command = format!("curl -sg {method} \"${}\"{}", variable(service), self.word(target, "@uri"));
        if let Some(identity) = who.and_then(|it| self.identity(it)) {
            for (name, value) in &identity.headers {
                let mut parts = value.split("{/");
                let mut word = single(&format!("{name}: {}", parts.next().unwrap_or_default()));
                for (pointer, rest) in parts.map(|it| it.split_once('}').unwrap_or((it, ""))) {
                    word += &(extract(&login(&identity.name), &format!("/{pointer}"), "") + &single(rest));
                }
                command += &format!(" -H {word}");
            }
            command.extend((!identity.login.is_empty()).then(|| format!(" -b {}", jar(&identity.name))));
        }
        command.extend(headers.iter().map(|(name, it)| format!(" -H {}", self.word(&format!("{name}: {it}"), ""))));
        command
    }

    /// One word of the shell. `filter` is that of jq for each pick, and with `tojson` a pick's quotes are its own.
    fn word(&self, text: &str, filter: &str) -> String {
        let pieces = self.talk.pieces(text);
        let is_pick =
            |at: Option<usize>| filter == "tojson" && matches!(at.and_then(|at| pieces.get(at)), Some(Piece::Pick(..)));
        let piece = |(at, piece): (usize, &Piece)| match *piece {
            Piece::Text(text) => {
                let text = text.strip_prefix('"').filter(|_| is_pick(at.checked_sub(1))).unwrap_or(text);
                single(text.strip_suffix('"').filter(|_| is_pick(Some(at + 1))).unwrap_or(text))
            }
            Piece::Pick(step, pointer) => {
                extract(self.names.iter().find(|it| it.0 == step).map_or("", |it| &it.1), pointer, filter)
            }
        };
        Some(pieces.iter().enumerate().map(piece).collect::<String>())
            .filter(|it| !it.is_empty())
            .unwrap_or("''".into())
    }

    fn request(&mut self, request: &Request, observation: &Observation, is_together: bool) {
        let Request { at, prepared, sending, .. } = request;
        let who = sending.identity.map(|it| it.as_str());
        let seen = status(observation, *at).map(|it| format!(" gave {it}")).unwrap_or_default();
        self.lines.push(format!("\n# {}. {}{seen}", at + 1, request.operation.label().escape_debug()));
        self.lines.extend(circumstances(sending).into_iter().map(|it| format!("# ({it})")));
        let turn = sending.after.zip(who.and_then(|it| self.identity(it)));
        if let Some(turn) =
            turn.and_then(|(turn, it)| if turn == Turn::Logout { it.logout.clone() } else { it.demote.clone() })
        {
            let command = self.configured(&turn, who);
            self.lines.push(command);
        }
        let mut command = self.curl(&prepared.service, &prepared.method, &prepared.target, &prepared.headers, who);
        let filter = if request.json.is_some() { "tojson" } else { "" };
        command.extend(prepared.body.iter().map(|it| format!(" --data-raw {}", self.word(it, filter))));
        self.lines.push(match self.names.iter().find(|it| it.0 == *at) {
            Some((_, name)) => format!("{name}=$({command})"),
            None => format!("{command} -w ' %{{http_code}}\\n'{}", if is_together { " &" } else { "" }),
        });
    }
}

fn single(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

fn extract(variable: &str, pointer: &str, filter: &str) -> String {
    let part = |it: &str| match it.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!("[{}]", super::dialect::quoted(&it.replace("~1", "/").replace("~0", "~"))),
    };
    let path: String = pointer.split('/').skip(1).map(part).collect();
    let program = if filter.is_empty() { format!(".{path}") } else { format!(".{path} | {filter}") };
    format!("\"$(printf %s \"${variable}\" | jq -r {})\"", single(&program))
}

fn variable(service: &str) -> String {
    format!("URL_{}", words(service).join("_").to_uppercase())
}

fn login(identity: &str) -> String {
    format!("login_{}", words(identity).join("_"))
}

fn jar(identity: &str) -> String {
    format!("{}.cookies", login(identity))
}

fn status(observation: &Observation, step: usize) -> Option<String> {
    let status = observation.traffic.as_ref()?.responses.get(step)?.status;
    Some(if status == 0 { "no answer".to_owned() } else { status.to_string() })
}

fn circumstances(sending: &Sending) -> Vec<String> {
    let mut all = Vec::from_iter(sending.restart.map(|name| format!("{name} is restarted first")));
    all.extend(sending.after.zip(sending.identity).map(|(turn, who)| match turn {
        Turn::Logout => format!("{who} logs out first, and keeps the old credentials"),
        Turn::Demotion => format!("{who} is demoted first, and keeps the old credentials"),
    }));
    all.extend(sending.together.then(|| "at the same moment as the request before".to_owned()));
    all.extend(sending.fault.map(|fault| {
        let fate = match fault.trouble {
            Trouble::Delay(milliseconds) => format!("is delayed by {milliseconds} ms"),
            Trouble::Drop => "is dropped".to_owned(),
            Trouble::Duplicate => "is delivered twice".to_owned(),
            Trouble::Fail => "fails with 503".to_owned(),
            Trouble::LoseAnswer => "is carried out, but its answer is lost".to_owned(),
        };
        format!("meanwhile, call {} to {} {fate}", fault.call, fault.callee)
    }));
    all
}

fn expected(expectation: &Expectation) -> String {
    let text = match expectation {
        Expectation::NoServerError(step) => format!("request {} is answered below 500", step + 1),
        Expectation::Succeeds(step) => format!("request {} succeeds", step + 1),
        Expectation::Refused(step) => format!("request {} is refused", step + 1),
        Expectation::Gone(step) => format!("request {} gets 404 or 410", step + 1),
        Expectation::Same(first, second, pointers) => {
            let parts: String =
                pointers.iter().map(|it| format!(" and {}", if it.is_empty() { "body" } else { it })).collect();
            format!("answers {} and {} have the same status{parts}", first + 1, second + 1)
        }
        Expectation::Holds { name, rule, .. } => format!("{name}: {rule}"),
        Expectation::Fits(step, misfit) => {
            let part = match misfit {
                Misfit::Status(all) => format!("has status {}", all.join(" or ")),
                Misfit::ContentType(all) => format!("has content type {}", all.join(" or ")),
                Misfit::NotJson => "is JSON".to_owned(),
                Misfit::Body { pointer, keyword, value } => format!("meets `{keyword}: {value}` at body{pointer}"),
            };
            format!("answer {} {part}", step + 1)
        }
    };
    text.replace(char::is_control, " ")
}
