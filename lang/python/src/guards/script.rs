//! A whole case as statements, with the assertions that belong after each step.

use ecg_evidence::{Access, Action, Check, Expect, Operation, Outcome, Step, Subject, Value};

use super::assertion::is_async_iterator;
use super::operation::{Spelling, spelling};
use super::words;
use super::writer::{Code, Form, Purpose, Writer};
use ecg_lang::writing::{Remainder, Script};

/// An iterator that gives this many items from a small input is taken to be endless.
const ENDLESS: usize = 100_000;

/// A table that a check was given, or that it found to differ.
fn table_in<'a>(script: Script<'a>, check: &'a Step) -> Option<&'a ecg_evidence::Table> {
    let broken = if let Outcome::Broken(values) = script.observation.end() { &values[..] } else { &[] };
    check.values().chain(broken).find_map(Value::as_table)
}

/// Whether a step consumes an asynchronous iterator.
fn iterates_async(script: Script, step: &Step) -> bool {
    let is_async = |source: &Value| matches!(source, Value::Result(made) if is_async_iterator(script.seen(*made)));
    step.action == Action::Operate(Operation::Iterate) && step.values().any(is_async)
}

/// Whether a step is an operation that only the coming check uses, so that it reads best inside that check.
fn belongs_in_check(script: Script, index: usize) -> bool {
    let is_pure = |step: &Step| match step.action {
        Action::Operate(operation) => matches!(
            spelling(operation),
            Spelling::Binary(_) | Spelling::Unary(_) | Spelling::Contains | Spelling::Builtin("hash" | "len")
        ),
        _ => false,
    };
    let rest = &script.case.steps[index..];
    let run = rest.iter().take_while(|step| is_pure(step)).count();
    let ends_in_check = rest.get(run).is_some_and(|step| matches!(step.action, Action::Check(_)));
    run > 0 && ends_in_check && script.uses(index, 0) == 1 && script.uses(index, index + run + 1) == 0
}

impl Writer<'_> {
    pub fn script(&mut self, script: Script) {
        let start = self.lines.len();
        self.in_coroutine = script.observation.awaited.len() > usize::from(!script.case.is_scenario())
            || is_async_iterator(script.seen(script.last()))
            || script.case.steps.iter().any(|step| iterates_async(script, step));
        if script.case.is_scenario() {
            self.scenario(script);
        } else {
            let tables = self.watch_rows(script);
            for (index, step) in script.case.steps.iter().enumerate() {
                let result = self.step(script, index, step);
                self.results.push(result);
            }
            self.assert_rows(script, &tables);
        }
        while let Some((from, condition)) = self.assumed.pop() {
            self.enclose(from, &format!("if {condition}:"));
        }
        if std::mem::take(&mut self.in_coroutine) {
            let name = self.fresh("scenario");
            self.enclose(start, &format!("async def {name}():"));
            let asyncio = self.imports.module("asyncio");
            self.lines.push(format!("{asyncio}.run({name}())"));
        }
        self.stand_ins(script, start);
    }

    pub fn step(&mut self, script: Script, index: usize, step: &Step) -> Code {
        let is_last = index == script.last();
        let mut arguments = self.arguments(step);
        let mut watched = Vec::new();
        for (position, argument) in arguments.iter_mut().enumerate().filter(|_| is_last) {
            let facts = script.about(Subject::Argument(position));
            if !facts.is_empty() {
                *argument = self.bind(argument.clone(), &self.argument_name(step, position));
                watched.push((argument.clone(), facts));
            }
        }
        let is_reused = |value: &Value| matches!(value, Value::Result(first) if script.uses(*first, index + 1) > 0);
        let keep = !script.about(Subject::Argument(0)).is_empty() || step.values().next().is_some_and(is_reused);
        let facts = script.about(Subject::Result(index));
        let is_needed = script.uses(index, 0) > 0;
        let start = self.lines.len();
        let code = match (&step.action, arguments.as_slice()) {
            (Action::Operate(Operation::Enter), [context]) if facts.is_empty() && !is_needed => {
                self.enclose(start, &format!("with {}:", context.text));
                Code::new(Form::Path, "None")
            }
            // Its items are counted below, where they are bounded.
            (Action::Operate(Operation::Iterate), [source]) if is_last && script.is_endless() => source.clone(),
            (_, [source]) if iterates_async(script, step) => self.access(source.clone(), &Access::Drain, true),
            (Action::Check(Check::Equal), [first, second]) if table_in(script, step).is_some() => {
                table_in(script, step).into_iter().for_each(|like| self.assert_same_table(first, second, like));
                Code::new(Form::Path, "None")
            }
            _ => self.apply(step, arguments, keep),
        };
        let code = self.awaited(code, script.observation.awaited.contains(&index));

        let name = words::result(step, script.seen(index), is_last);
        let code = match code.form {
            Form::Path => code,
            _ if is_needed && !(facts.is_empty() && belongs_in_check(script, index)) => self.assign(&code, &name),
            _ => code,
        };
        if code.text == "None" {
            // A statement has no result to assert.
        } else if !facts.is_empty() {
            self.assert_result(&code, is_async_iterator(script.seen(index)), &name, &facts);
        } else if is_last {
            self.finish(script, code.clone());
        } else if !is_needed {
            self.discard(code.clone());
        }
        if is_last {
            self.expect_error(script, start);
        }
        for (argument, facts) in watched {
            let column = format!("expected_{}", argument.text);
            self.assert_facts(argument, false, "value", &column, &facts);
        }
        code
    }

    /// A call gets a line of its own where the formatter would otherwise tear its assertion apart.
    fn assert_result(&mut self, code: &Code, is_async: bool, name: &str, facts: &[Remainder]) {
        let (start, scope) = (self.lines.len(), self.scope.clone());
        self.assert_facts(code.clone(), is_async, name, "expected", facts);
        let is_crowded =
            matches!(&self.lines[start..], [line] if line.len() > self.room) && code.text.len() > self.room / 4;
        if is_crowded {
            self.lines.truncate(start);
            self.scope = scope;
            let result = self.bind(code.clone(), name);
            self.assert_facts(result, is_async, name, "expected", facts);
        }
    }

    pub fn awaited(&mut self, code: Code, is_awaited: bool) -> Code {
        match (is_awaited, self.in_coroutine) {
            (false, _) => code,
            (true, true) => Code::new(Form::Await, format!("await {}", code.tight())),
            (true, false) => Code::call(&format!("{}.run", self.imports.module("asyncio")), &code.text),
        }
    }

    /// Ends with a result that no fact is about. An iterator does its work only when it is consumed.
    fn finish(&mut self, script: Script, code: Code) {
        let seen = script.seen(script.last());
        let is_async =
            is_async_iterator(seen) || script.case.steps.last().is_some_and(|step| iterates_async(script, step));
        let views = if let Some(Value::Object(object)) = seen { object.views.as_slice() } else { &[] };
        let consumed =
            views.iter().map(|(access, _)| access).find(|view| matches!(view, Access::Drain | Access::First(_)));
        if script.is_endless() && self.purpose != Purpose::Display {
            let count = if is_async {
                let (stream, count) =
                    (self.bind(code, "stream"), self.assign(&Code::new(Form::Atom, "0"), "count").text);
                let test = format!("assert {count} < {ENDLESS}, \"it never ends\"");
                return self.lines.push(format!("async for _ in {}:\n    {count} += 1\n    {test}", stream.text));
            } else {
                let islice = self.imports.symbol("itertools:islice".into());
                self.assign(&Code::call("sum", &format!("1 for _ in {islice}({}, {ENDLESS})", code.text)), "count")
            };
            return self.lines.push(format!("assert {} < {ENDLESS}, \"it never ends\"", count.text));
        }
        let consumed = consumed.or((script.ends_in_iteration() || script.is_endless()).then_some(&Access::Drain));
        let code = match consumed {
            Some(access) => self.access(code, access, is_async),
            None => code,
        };
        self.discard(code);
    }

    fn expect_error(&mut self, script: Script, start: usize) {
        let raised = script
            .facts
            .iter()
            .find_map(|fact| if let Expect::Raises(class) = fact.expect { Some(class) } else { None });
        let Some(class) = raised else { return };
        let raises = format!("{}.raises({})", self.imports.module("pytest"), self.imports.symbol(class));
        let is_blind = ["builtins:Exception", "builtins:BaseException"].contains(&class.as_str());
        let comment = if is_blind { "  # noqa: B017" } else { "" };
        match self.lines[start..].first().and_then(|line| line.strip_prefix("with ")) {
            Some(rest) => self.lines[start] = format!("with {raises}, {rest}"),
            None => self.enclose(start, &format!("with {raises}:{comment}")),
        }
    }
}
