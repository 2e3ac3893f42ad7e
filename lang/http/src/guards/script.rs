//! The statements of one test.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Expectation, Fact, Trouble, Turn};
use serde_json::{Value as Json, json};

use super::dialect::{Dialect, quoted};
use super::request::{Conversation, Piece, Request, fresh};
use super::title::words;

/// Leaves room for the indentation.
const WIDTH: usize = 80;

pub struct Script<'a> {
    pub dialect: Dialect,
    pub talk: &'a Conversation<'a>,
    pub taken: BTreeSet<String>,
    /// The variables of the steps whose responses are used.
    names: BTreeMap<usize, String>,
    services: BTreeMap<&'a str, String>,
}

impl<'a> Script<'a> {
    pub fn new(dialect: Dialect, talk: &'a Conversation<'a>) -> Self {
        let (mut taken, mut services) = (BTreeSet::new(), BTreeMap::new());
        for service in talk.requests.iter().map(|it| it.prepared.service.as_str()) {
            services.entry(service).or_insert_with(|| dialect.name(&fresh(&words(service).join("_"), &mut taken)));
        }
        let mut script = Self { dialect, talk, taken, names: BTreeMap::new(), services };
        talk.picks.iter().for_each(|(step, _)| _ = script.name(*step));
        script
    }

    pub fn name(&mut self, step: usize) -> String {
        let new = || self.dialect.name(&fresh(&self.talk.noun(step), &mut self.taken));
        self.names.entry(step).or_insert_with(new).clone()
    }

    /// `attempts` is how often a race is run. `Err` says what cannot be written.
    pub fn write(mut self, facts: &[Fact], attempts: u32) -> Result<Vec<String>, String> {
        let dialect = self.dialect;
        let mut assertions = self.talk.expectation.map(|it| self.expectation(it)).transpose()?.unwrap_or_default();
        for fact in facts {
            assertions.push(self.fact(fact)?);
        }
        if assertions.is_empty() {
            return Err("there is nothing steady to assert".to_owned());
        }
        let mut body: Vec<String> = self.talk.groups().flat_map(|group| self.group(group)).collect();
        body.extend(assertions);
        let service = |(name, variable): (&&str, &String)| {
            dialect.either(
                format!("{variable} = services[{}]", quoted(name)),
                format!("const {variable} = services.get({});", quoted(name)),
            )
        };
        let mut lines: Vec<_> = self.services.iter().map(service).collect();
        if attempts <= 1 {
            lines.extend(body);
            return Ok(lines);
        }
        lines.push(format!("{} A race may be missed, so it is tried several times.", dialect.idiom().comment));
        lines.push(dialect.either(
            format!("for _ in services.attempts({attempts}):"),
            format!("for await (const _ of services.attempts({attempts})) {{"),
        ));
        lines.extend(dialect.indented(&Vec::from_iter(self.warm_up())));
        lines.extend(dialect.indented(&body));
        lines.extend(dialect.either(None, Some("}".to_owned())));
        Ok(lines)
    }

    /// A service that has just started opens its connections one by one, which keeps racing requests apart.
    fn warm_up(&self) -> Option<String> {
        let racer = self.talk.requests.iter().find(|it| it.sending.together)?;
        let is_read = |it: &&Request| {
            let read = &it.prepared;
            let texts = read.headers.iter().map(|it| &it.1).chain([&read.target]).chain(&read.body);
            let has_pick = texts.flat_map(|it| self.talk.pieces(it)).any(|it| matches!(it, Piece::Pick(..)));
            read.method == "GET" && read.service == racer.prepared.service && !has_pick && it.sending.fault.is_none()
        };
        let read = self.send(self.talk.requests.iter().find(is_read)?, 32);
        Some(
            self.dialect
                .either(format!("services.warm_up(lambda: {read})"), format!("await services.warmUp(() => {read});")),
        )
    }

    fn group(&self, group: &[Request]) -> Vec<String> {
        let dialect = self.dialect;
        let order = |verb: &str, name: &str| {
            let call = format!("services.{}({})", dialect.name(verb), quoted(name));
            dialect.either(call.clone(), format!("await {call};"))
        };
        let mut lines = Vec::new();
        for sending in group.iter().map(|it| &it.sending) {
            lines.extend(sending.restart.map(|name| order("restart", name.as_str())));
            let turn = |(turn, who): (Turn, ecg_evidence::Name)| {
                order(if turn == Turn::Logout { "log_out" } else { "demote" }, who.as_str())
            };
            lines.extend(sending.after.zip(sending.identity).map(turn));
        }
        let names: Vec<_> = group.iter().map(|it| self.names.get(&it.at).map(String::as_str)).collect();
        let mut bound = Vec::from_iter(names.iter().map(|it| it.unwrap_or(dialect.either("_", "")))).join(", ");
        if group.len() > 1 && !dialect.is_python() {
            bound = format!("[{}]", bound.trim_end_matches([',', ' ']));
        }
        let start = match names.iter().any(Option::is_some) {
            true => dialect.either(format!("{bound} = "), format!("const {bound} = await ")),
            false => dialect.either("", "await ").to_owned(),
        };
        let end = dialect.either("", ";");
        if let [only] = group {
            lines.push(format!("{start}{}{end}", self.send(only, start.len())));
            return lines;
        }
        let each = |it: &Request| format!("{}{},", dialect.either("lambda: ", ""), self.send(it, 16));
        lines.push(format!("{start}{}", dialect.either("services.together(", "Promise.all([")));
        let calls = Vec::from_iter(group.iter().map(each));
        let repeated = |same: &[String]| {
            let (call, count) = (same[0].trim_end_matches(','), same.len());
            match count {
                1 => same[0].clone(),
                _ => dialect.either(
                    format!("*[{call}] * {count},"),
                    format!("...Array.from({{ length: {count} }}, () => {call}),"),
                ),
            }
        };
        lines.extend(dialect.indented(&Vec::from_iter(calls.chunk_by(|a, b| a == b).map(repeated))));
        lines.push(dialect.either(")", "]);").to_owned());
        lines
    }

    fn pick(&self, step: usize, pointer: &str) -> String {
        format!("{}.pick({})", self.names[&step], quoted(pointer))
    }

    /// A text that may hold picks. If it is one pick and `keeps_type`, it is that value.
    fn text(&self, text: &str, keeps_type: bool) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => quoted(text),
            Piece::Pick(step, pointer) => {
                format!("{}({})", self.dialect.either("str", "String"), self.pick(*step, pointer))
            }
        };
        match &self.talk.pieces(text)[..] {
            [] => quoted(""),
            [Piece::Pick(step, pointer)] if keeps_type => self.pick(*step, pointer),
            pieces => Vec::from_iter(pieces.iter().map(piece)).join(" + "),
        }
    }

    fn options(&self, request: &Request) -> Vec<(&'static str, String)> {
        let (dialect, prepared) = (self.dialect, &request.prepared);
        let json = request.json.as_ref().filter(|it| dialect.is_python() || fits_a_double(it));
        let headers = &prepared.headers[..prepared.headers.len() - usize::from(json.is_some())];
        let mut options = Vec::from_iter(request.sending.identity.map(|it| ("identity", quoted(it.as_str()))));
        if !headers.is_empty() {
            options
                .push(("headers", dialect.object(headers.iter().map(|it| (it.0.as_str(), self.text(&it.1, false))))));
        }
        match (json, &prepared.body) {
            (Some(json), _) => options.push(("json", dialect.literal(json, &|it| self.text(it, true)))),
            (_, Some(text)) => options.push(("text", self.text(text, false))),
            _ => {}
        }
        if let Some(fault) = request.sending.fault {
            let trouble = match fault.trouble {
                Trouble::Delay(milliseconds) => format!("delay {milliseconds} ms"),
                Trouble::Drop => "drop".to_owned(),
                Trouble::Duplicate => "duplicate".to_owned(),
                Trouble::Fail => "fail".to_owned(),
                Trouble::LoseAnswer => "lose the answer".to_owned(),
            };
            let fault = json!({"callee": fault.callee.as_str(), "call": fault.call, "trouble": trouble});
            options.push(("fault", dialect.literal(&fault, &quoted)));
        }
        if self.talk.expectation == Some(&Expectation::Gone(request.at)) {
            options.push(("until", "[404, 410]".to_owned()));
        }
        options
    }

    /// `used` is how much of its first line is taken.
    fn send(&self, request: &Request, used: usize) -> String {
        let dialect = self.dialect;
        let (mut line, mut fills) = (format!("{} ", request.prepared.method), Vec::new());
        for piece in self.talk.pieces(&request.prepared.target) {
            match piece {
                Piece::Text(text) => line += text,
                Piece::Pick(step, pointer) => {
                    line += "{}";
                    fills.push(self.pick(step, pointer));
                }
            }
        }
        let mut options = self.options(request);
        if !fills.is_empty() {
            options.insert(0, ("fill", format!("[{}]", fills.join(", "))));
        }
        let (start, line) = (format!("{}.send(", self.services[request.prepared.service.as_str()]), quoted(&line));
        let options =
            Vec::from_iter(options.iter().map(|(name, code)| format!("{name}{}{code}", dialect.either("=", ": "))));
        if options.is_empty() {
            return format!("{start}{line})");
        }
        let joined = options.join(", ");
        let short = dialect.either(format!("{start}{line}, {joined})"), format!("{start}{line}, {{ {joined} }})"));
        if used + short.len() <= WIDTH {
            return short;
        }
        let each = dialect.either(Some(&line), None).into_iter().chain(&options).map(|it| format!("{it},"));
        let each = dialect.indented(&Vec::from_iter(each)).join("\n");
        dialect.either(format!("{start}\n{each}\n)"), format!("{start}{line}, {{\n{each}\n}})"))
    }
}

fn fits_a_double(value: &Json) -> bool {
    match value {
        Json::Number(number) => number.is_f64() || number.as_i64().is_some_and(|it| it.unsigned_abs() < 1 << 53),
        Json::Array(items) => items.iter().all(fits_a_double),
        Json::Object(fields) => fields.values().all(fits_a_double),
        _ => true,
    }
}
