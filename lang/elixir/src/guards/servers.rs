//! Starting a server, talking to it and waiting for it.

use ecg_evidence::{Action, Step, Symbol, Value};
use ecg_lang::writing::{Remainder, Script};

use super::literal;
use super::writer::Writer;

/// With one of these a server may still be at work, or be seen from outside, when it has taken the next message.
const SIDE_DOORS: [&str; 8] =
    ["send(self()", "cast(self()", "self() |>", ":ets.", ":persistent_term.", "Registry.", ":counters.", ":atomics."];

/// Whether a step gives the same whatever its server does.
pub fn is_one_way(step: &Step) -> bool {
    matches!(step.action, Action::Call(it) if ["Kernel:send", "GenServer:cast"].contains(&it.as_str()))
}

pub fn is_server(value: &Value) -> bool {
    matches!(value, Value::Object(object) if object.class.path() == "server")
}

impl Writer<'_> {
    fn mentions(&self, module: &str, words: &[&str]) -> bool {
        self.layout.source_of(module).is_none_or(|source| words.iter().any(|it| source.text.contains(it)))
    }

    /// Whether `start_link()` is short for `start_link([])`, which is how a supervisor starts a bare module.
    fn takes_options(&self, module: &str) -> bool {
        let Some(source) = self.layout.source_of(module) else { return false };
        let heads = source.text.split("def start_link(").skip(1).map(|it| it.split(')').next().unwrap_or_default());
        matches!(Vec::from_iter(heads)[..], [only] if only.ends_with("\\\\ []") && !only.contains(','))
    }

    pub fn starts_server(&self, step: &Step) -> bool {
        matches!(step.action, Action::Call(it) if ["start_link", "start"].contains(&literal::function(it)))
            && step.signature.is_none_or(|it| self.mentions(it.module(), &["GenServer", "gen_server"]))
    }

    /// An expression that gives the server's pid.
    pub fn start(&mut self, step: &Step) -> String {
        let Action::Call(symbol) = step.action else { return self.expression(step) };
        let given: Vec<_> = step.values().map(|it| self.value(it)).collect();
        self.supervised(symbol, &given)
    }

    fn supervised(&mut self, start: Symbol, given: &[String]) -> String {
        let (module, name) = (start.module(), literal::function(start));
        if self.is_display {
            return format!("elem({}, 1)", self.call(start, given));
        }
        let namesakes = self.running.iter().filter(|it| **it == module).count();
        self.running.push(module);
        let has_plain_spec = self.mentions(module, &["use GenServer"])
            && !self.mentions(module, &["child_spec"])
            && self.layout.source_of(module).is_some();
        let alias = literal::module(module);
        let child = match given {
            [only] if name == "start_link" && has_plain_spec && namesakes == 0 => format!("{{{alias}, {only}}}"),
            [] if name == "start_link" && has_plain_spec && namesakes == 0 && self.takes_options(module) => alias,
            _ => {
                let id = if namesakes == 0 { alias.clone() } else { format!("{{{alias}, {}}}", namesakes + 1) };
                format!("%{{id: {id}, start: {{{alias}, {}, [{}]}}}}", literal::atom(name), given.join(", "))
            }
        };
        let is_named = self.mentions(module, &["name:", ":name"]) || given.iter().any(|it| it.contains("name:"));
        if is_named && super::place::starts_an_application(self.layout, module) {
            return self.helper("start_in_place!", &child);
        }
        // A restart would hide a crash.
        format!("start_supervised!({child}, restart: :temporary)")
    }

    /// Starts a server that the case calls by name.
    pub fn start_collaborator(&mut self, start: Symbol) {
        let arity = start.path().rsplit('/').next().and_then(|it| it.parse().ok()).unwrap_or(1);
        let code = self.supervised(start, &vec!["[]".to_owned(); arity]);
        self.lines.push(code);
    }

    pub fn start_step(&mut self, script: Script, at: usize, step: &Step, facts: &[Remainder]) {
        let module = match (script.seen(at), step.signature, &step.action) {
            (Some(Value::Object(server)), ..) => server.class.module(),
            (_, Some(symbol), _) | (_, _, &Action::Call(symbol)) => symbol.module(),
            _ => "",
        };
        let name = self.fresh("server");
        let line = match self.is_display {
            true => format!("{{:ok, {name}}} = {}", self.expression(step)),
            false => format!("{name} = {}", self.start(step)),
        };
        self.results[at] = (name, self.lines.len());
        self.lines.push(line);
        self.servers.push((at, module));
        if !self.is_apart && (at + 1..script.case.steps.len()).any(|later| self.must_wait(script, later)) {
            let server = self.result(at);
            self.lines.push(format!("Process.monitor({server})"));
        }
        if !facts.is_empty() {
            let server = self.result(at);
            self.assert_facts(server, script.seen(at), facts);
        }
    }

    fn receiver(&self, step: &Step) -> Option<(usize, &'static str)> {
        let Value::Result(maker) = step.values().next()? else { return None };
        self.servers.iter().copied().find(|(at, _)| at == maker)
    }

    /// A call of one of a server's client functions.
    pub fn client(
        &mut self,
        module: &str,
        name: &str,
        server: &mut dyn FnMut(&mut Self) -> String,
        rest: &[&Value],
    ) -> String {
        let plain = name.strip_suffix("!named");
        let mut given = Vec::from_iter(plain.is_none().then(|| server(self)));
        given.extend(rest.iter().map(|it| self.value(it)));
        self.call(Symbol::new(module, plain.unwrap_or(name)), &given)
    }

    /// The step as an expression, if it speaks to a server in a way of its own.
    pub fn message(&mut self, step: &Step) -> Option<String> {
        let values: Vec<_> = step.values().collect();
        let (first, rest) = values.split_first()?;
        let module = self.receiver(step).map(|it| it.1).or(step.signature.map(Symbol::module))?;
        match &step.action {
            Action::Method(name) => {
                let is_made_here = matches!(first, Value::Make(_)) && name.ends_with("!named");
                let start = is_made_here.then(|| self.value(first));
                self.lines.extend(start);
                Some(self.client(module, name, &mut |writer| writer.value(first), rest))
            }
            Action::Call(symbol) if symbol.as_str() == "Kernel:send" => {
                Some(format!("send({})", literal::joined(values.iter().map(|it| self.value(it)))))
            }
            Action::Call(symbol) if symbol.as_str() == "Ecg:code_change" => {
                let given = format!("{}, {}", self.value(first), literal::module(module));
                Some(match self.is_display {
                    true => format!(":sys.change_code({given}, :undefined, [])"),
                    false => self.helper("change_code", &given),
                })
            }
            _ => None,
        }
    }

    /// Whether the server must be seen to have done a step's work. Mostly the next message comes after it anyway.
    pub fn must_wait(&self, script: Script, at: usize) -> bool {
        let step = &script.case.steps[at];
        let Some((maker, module)) = self.receiver(step).filter(|_| !self.is_display) else { return false };
        let is_stop = matches!(step.action, Action::Call(it) if it.as_str() == "GenServer:stop");
        let is_last = !script.case.steps[at + 1..].iter().any(|it| it.values().next() == Some(&Value::Result(maker)));
        let has_company = self.running.len() > 1;
        // An answer comes after the work, unless more was put off.
        let is_answered = script.seen(at).is_some_and(|it| it.as_atom() != Some("ok"))
            && !is_one_way(step)
            && !self.mentions(module, &[":continue", "GenServer.reply", ":stop"]);
        let is_message = matches!(step.action, Action::Call(_) | Action::Method(_));
        is_message && !is_stop && (is_last && !is_answered || has_company || self.mentions(module, &SIDE_DOORS))
    }

    pub fn wait(&mut self, step: &Step) {
        let Some((maker, _)) = self.receiver(step) else { return };
        let server = self.result(maker);
        let line = if self.is_apart { format!(":sys.get_state({server})") } else { self.helper("settle", &server) };
        self.lines.push(line);
    }

    pub fn is_message(&self, step: &Step) -> bool {
        self.receiver(step).is_some() || self.starts_server(step) || !self.running.is_empty()
    }
}
