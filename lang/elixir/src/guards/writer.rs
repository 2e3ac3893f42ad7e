//! A case as statements.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Check, Expect, Operation, Step, Subject, Symbol, Value};
use ecg_lang::writing::{Script, words};

use super::literal::{self, joined};
use super::servers::{is_one_way, is_server};
use crate::Layout;

pub struct Writer<'a> {
    pub layout: &'a Layout,
    /// Whether it writes for the terminal, where nothing is set up or waited for.
    pub is_display: bool,
    pub lines: Vec<String>,
    pub helpers: BTreeSet<&'static str>,
    /// The scripts that define what it calls, such as a user's rules.
    pub scripts: BTreeSet<String>,
    /// For each step so far: its variable, and the line that binds it.
    pub results: Vec<(String, usize)>,
    used: BTreeSet<usize>,
    names: BTreeSet<String>,
    /// The steps that started a server, each with its module.
    pub servers: Vec<(usize, &'static str)>,
    /// The modules of the servers that are running, those that the case needs beside its own too.
    pub running: Vec<&'static str>,
    /// Whether a function that it calls may be missing, of which the compiler must not warn.
    pub is_wary: bool,
    /// Whether it runs in another process than the test's.
    pub is_apart: bool,
    /// Whether the step being written may make a list from a map with atom keys.
    pub order: super::order::Risk,
}

impl<'a> Writer<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            is_display: false,
            lines: Vec::new(),
            helpers: BTreeSet::new(),
            scripts: BTreeSet::new(),
            results: Vec::new(),
            used: BTreeSet::new(),
            names: BTreeSet::new(),
            servers: Vec::new(),
            running: Vec::new(),
            is_wary: false,
            is_apart: false,
            order: Default::default(),
        }
    }

    pub fn helper(&mut self, name: &'static str, arguments: &str) -> String {
        self.helpers.insert(name);
        format!("{name}({arguments})")
    }

    pub fn fresh(&mut self, name: &str) -> String {
        let mut choices = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}{number}")));
        choices.find(|choice| self.names.insert(choice.clone())).unwrap_or_default()
    }

    /// A variable that holds what the code gives.
    pub fn bind(&mut self, code: String, name: &str) -> String {
        if self.names.contains(&code) {
            return code;
        }
        let name = self.fresh(name);
        self.lines.push(format!("{name} = {code}"));
        name
    }

    /// Takes the lines from `start` on, as a function.
    pub fn block(&mut self, start: usize) -> String {
        let code = self.lines.split_off(start).join("\n");
        let code = code.trim_matches('\n');
        if code.contains('\n') || code.starts_with("assert") {
            format!("fn ->\n{}\nend", indented(code))
        } else {
            format!("fn -> {code} end")
        }
    }

    pub fn result(&mut self, step: usize) -> String {
        self.used.insert(step);
        self.results.get(step).map_or_else(|| format!("result{step}"), |(name, _)| name.clone())
    }

    pub fn value(&mut self, value: &Value) -> String {
        literal::spell(value, &mut |inner| match inner {
            Value::Result(step) => self.result(*step),
            Value::Make(step) if self.starts_server(step) => self.start(step),
            Value::Make(step) => self.expression(step),
            Value::Callback(result) => format!("fn _ -> {} end", self.value(result)),
            Value::Code(code) if code.starts_with('&') && !code.starts_with("&(") => format!("({code})"),
            Value::Code(code) => code.to_string(),
            Value::Named(symbol) if symbol.path().contains('/') => {
                format!("(&{}.{})", literal::module(symbol.module()), symbol.path())
            }
            Value::Object(object) if !object.callable => {
                let name = if is_server(inner) { "PID" } else { super::titles::error_name(object.class) };
                format!("#{name}<...>")
            }
            Value::Named(symbol) => literal::module(symbol.module()),
            _ => "#Function<...>".to_owned(),
        })
    }

    pub fn call(&mut self, symbol: Symbol, arguments: &[String]) -> String {
        let (module, name) = (symbol.module(), literal::function(symbol));
        self.scripts.extend(super::place::script_of(self.layout, module));
        match self.is_wary {
            true => format!("apply({}, {}, [{}])", literal::module(module), literal::atom(name), arguments.join(", ")),
            false => literal::call(module, name, arguments),
        }
    }

    pub fn expression(&mut self, step: &Step) -> String {
        if let Some(code) = self.message(step) {
            return code;
        }
        let given: Vec<_> = step.values().map(|it| self.value(it)).collect();
        let first = given.first().cloned().unwrap_or_default();
        match (&step.action, step.values().next()) {
            (Action::Call(symbol), Some(Value::Int(arity))) if symbol.as_str() == "Ecg:constant" => {
                let blanks = joined((0..*arity).map(|_| "_".to_owned()));
                format!("fn {blanks} -> {} end", given.last().unwrap_or(&first))
            }
            (Action::Call(symbol) | Action::StandIn(symbol), _) => self.call(*symbol, &given),
            (Action::Read(name) | Action::Method(name), _) => format!("Map.fetch!({first}, {})", literal::atom(name)),
            (Action::Invoke, _) => format!("({first}).({})", given[1..].join(", ")),
            (Action::Operate(operation), _) => operate(*operation, &given),
            (Action::File, _) => self.helper("write_file", &given.join(", ")),
            _ => first,
        }
    }

    pub fn script(&mut self, script: Script) {
        let (steps, invariant) = (&script.case.steps, script.case.invariant());
        let steps = &steps[..steps.len() - usize::from(invariant.is_some())];
        for (at, step) in steps.iter().enumerate() {
            self.results.push((String::new(), self.lines.len()));
            if at > 0 && !self.is_display && (at + 1 == steps.len() || self.servers.iter().any(|it| it.0 + 1 == at)) {
                self.lines.push(String::new());
            }
            self.step(script, at, step);
            if let Some(rule) = invariant {
                let server = self.result(0);
                let check = self.call(rule, &[server]);
                self.lines.push(check);
            }
        }
        for (place, value) in steps.last().into_iter().flat_map(Step::values).enumerate() {
            let facts = script.about(Subject::Argument(place));
            // Nothing but a server can be changed by a call.
            if let (Value::Result(step), false) = (value, facts.is_empty()) {
                let seen = script.observation.after.iter().find(|it| it.0 == place).map(|it| &it.1);
                let code = self.result(*step);
                self.assert_facts(code, seen.or(script.seen(*step)), &facts);
            }
        }
        // The compiler warns of a variable that nothing reads.
        for (at, (name, line)) in self.results.iter().enumerate() {
            if let Some(line) = self.lines.get_mut(*line).filter(|_| !name.is_empty() && !self.used.contains(&at)) {
                match line.strip_prefix(&format!("{name} = ")) {
                    Some(code) if code.starts_with("start_") => *line = code.to_owned(),
                    _ => *line = line.replacen(name, &format!("_{name}"), 1),
                }
            }
        }
    }

    fn step(&mut self, script: Script, at: usize, step: &Step) {
        let (start, subject) = (self.lines.len(), Subject::Result(at));
        let raises = script.facts.iter().find_map(|fact| match fact.expect {
            Expect::Raises(class) if fact.subject == subject => Some(class),
            _ => None,
        });
        let survives = script.observation.survived.iter().any(|it| it.0 == at) || step.twist().must_fail;
        let mut facts = script.about(subject);
        let is_unanswered = is_one_way(step) && self.is_message(step) && !facts.is_empty();
        facts.retain(|_| !is_unanswered);
        self.order = super::order::Risk::of(self.layout, script.case, step);
        if let Action::Check(check) = &step.action {
            let given: Vec<_> = step.values().map(|it| self.value(it)).collect();
            return self.check(check, &given);
        }
        let is_unknown = script.observation.outcomes.len() <= at || script.observation.hangs() && at < script.last();
        if self.starts_server(step) && (is_unknown || script.seen(at).is_some_and(is_server)) {
            return self.start_step(script, at, step, &facts);
        }
        let mut code = self.expression(step);
        if self.starts_server(step) && !self.is_display {
            // It does not start, and must not take the test down with it.
            match script.seen(at) {
                None => code = self.helper("started", &format!("fn -> {code} end")),
                Some(_) => self.lines.push("Process.flag(:trap_exit, true)".to_owned()),
            }
        }
        let must_wait = self.must_wait(script, at);
        if raises.is_none() && !survives && script.uses(at, at + 1) > 0 {
            let next = script.case.steps.get(at + 1).map(|it| &it.action);
            let noun = script.seen(at).filter(|_| !matches!(next, Some(Action::Check(Check::Fits(_)))));
            code = self.bind(code, variable(noun));
            self.results[at] = (code.clone(), if self.lines.len() > start { self.lines.len() - 1 } else { usize::MAX });
            self.used.extend((!facts.is_empty()).then_some(at));
        } else if facts.is_empty() {
            // The compiler warns of an operator or a built-in whose result is dropped.
            let is_call = matches!(step.action, Action::Method(_) | Action::File)
                || matches!(step.action, Action::Call(it) if !["erlang", "Kernel", "Map", "maps"].contains(&it.module()) || it.path() == "send");
            self.lines.push(if is_call || self.is_display { code.clone() } else { format!("_ = {code}") });
        }
        self.assert_facts(code, script.seen(at), &facts);
        if must_wait {
            self.wait(step);
        }
        if let Some(server) = step.values().next().filter(|_| is_unanswered && must_wait) {
            let verb = if script.observation.states.len() > at { "assert" } else { "refute" };
            let line = format!("{verb} Process.alive?({})", self.value(server));
            self.lines.push(line);
        }
        match raises {
            Some(class) => self.assert_raises(start, class, script.observation.failure(), step),
            None if survives && !self.is_display => {
                let block = self.block(start);
                let code = self.helper("failure", &block);
                self.lines.push(code);
            }
            None => {}
        }
    }
}

fn variable(seen: Option<&Value>) -> &'static str {
    let noun = seen.map(words::noun).unwrap_or_default();
    ["items", "text", "number"]
        .into_iter()
        .find(|it| *it == noun && !matches!(seen, Some(Value::Tuple(_))))
        .unwrap_or("result")
}

pub fn indented(code: &str) -> String {
    let indent = |line: &str| if line.is_empty() { String::new() } else { format!("  {line}") };
    code.lines().map(indent).collect::<Vec<_>>().join("\n")
}

fn operate(operation: Operation, given: &[String]) -> String {
    use Operation::*;
    let infix = |sign: &str| format!("({})", given.join(&format!(" {sign} ")));
    let function = match operation {
        Equal => return infix("==="),
        Unequal => return infix("!=="),
        Less => return infix("<"),
        LessOrEqual => return infix("<="),
        Greater => return infix(">"),
        GreaterOrEqual => return infix(">="),
        Add | AddInPlace => return infix("+"),
        Subtract | SubtractInPlace => return infix("-"),
        Multiply | MultiplyInPlace => return infix("*"),
        Divide => return infix("/"),
        FloorDivide => "Integer.floor_div",
        Remainder => "Integer.mod",
        Negate => "-",
        Absolute => "abs",
        Truth => "!!",
        Hash => ":erlang.phash2",
        Length => "Enum.count",
        Text => "to_string",
        Repr => "inspect",
        Iterate => "Enum.to_list",
        Reverse => "Enum.reverse",
        Index => "Access.get",
        Contains => "Enum.member?",
        // A value is its own copy, and the language offers none of the others.
        _ => "Function.identity",
    };
    format!("{function}({})", given.join(", "))
}
