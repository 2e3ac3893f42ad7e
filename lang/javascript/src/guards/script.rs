//! A whole case as statements, with the assertions that belong after each step.

use ecg_evidence::{Access, Action, Expect, Fault, Mishap, Operation, Step, Subject, Value};
use ecg_lang::writing::{Script, words};

use super::literal;
use super::writer::{Code, Form, Purpose, Typing, Writer};
use crate::Runner;

impl Writer<'_> {
    pub fn script(&mut self, script: Script) {
        let (case, mut at) = (script.case, 0);
        let steps = &case.steps[..case.steps.len() - usize::from(case.invariant().is_some())];
        for group in steps.chunk_by(|_, next| next.twist().overlap.is_some()) {
            if group[0].twist().wait > 0 {
                self.wait(group[0].twist().wait);
            }
            self.group(script, at, group, at + group.len() == steps.len());
            at += group.len();
            // Whoever only reads the case needs no reminder that the invariant held.
            if let Some(invariant) = case.invariant().filter(|_| self.purpose == Purpose::Test || at == steps.len()) {
                let call = Code::call(&self.symbol(invariant), &self.results[0].text);
                self.statement(&if script.observation.awaited.contains(&steps.len()) { call.awaited() } else { call });
            }
        }
    }

    fn wait(&mut self, seconds: u32) {
        self.lines.push(match self.manner.runner {
            _ if self.purpose == Purpose::Display => format!("// {seconds} seconds pass."),
            Runner::Jest => format!("await jest.advanceTimersByTimeAsync({seconds} * 1000);"),
            Runner::Vitest => format!("await vi.advanceTimersByTimeAsync({seconds} * 1000);"),
            Runner::Node => format!("mock.timers.tick({seconds} * 1000);"),
        });
    }

    /// One step, or several that run together.
    fn group(&mut self, script: Script, at: usize, group: &[Step], is_last: bool) {
        let twist = group[0].twist();
        let mut arguments: Vec<_> = group[0].values().map(|value| self.value(value)).collect();
        let is_needed = script.uses(at, 0) > 0 || at == 0 && script.case.invariant().is_some();
        let fault = twist.fault.as_ref().map(|fault| self.fault(fault, &mut arguments));
        let start = self.lines.len();
        if let [step] = group {
            let result = self.step(script, at, step, arguments, is_needed);
            self.results.push(result);
        } else {
            let mut calls = Vec::new();
            for (place, step) in group.iter().enumerate() {
                let given =
                    if place == 0 { arguments.clone() } else { step.values().map(|it| self.value(it)).collect() };
                let call = self.apply(step, given).text;
                calls.push(match step.twist().overlap {
                    Some(turns @ 1..) => format!("{}({turns}, () => {call})", self.helper("afterTurns")),
                    _ => call,
                });
            }
            self.lines.push(format!("await Promise.allSettled([{}]);", calls.join(", ")));
            self.results.extend(group.iter().map(|_| Code::nothing()));
        }
        if let Some(fault) = fault {
            self.within(start, "withFault", &fault);
        }
        // A fix may turn the last call away.
        let may_refuse = self.purpose == Purpose::Test
            && is_last
            && script.case.invariant().is_some()
            && script.observation.returned().is_none();
        let survived = script.observation.survived.iter().any(|(step, _)| *step == at);
        if group.len() == 1 && !is_needed && (twist.must_fail || survived || may_refuse) {
            if twist.must_fail && self.purpose == Purpose::Test {
                self.lines.push("return; // The rest is about a call that fails.".to_owned());
            }
            self.enclose(start, "try {".to_owned(), "} catch {\n  // What counts is the state that it leaves.\n}");
        }
    }

    /// The first arguments of `withFault`.
    fn fault(&mut self, fault: &Fault, arguments: &mut [Code]) -> String {
        let (name, path) = fault.path.split_last().map_or(("", &[][..]), |(name, path)| (name.as_str(), path));
        let root = match (fault.module, arguments.get_mut(fault.passed.map_or(0, |(_, place)| place))) {
            (Some(module), _) => Code::new(Form::Name, self.symbol(module.as_str().into())),
            (_, Some(given)) => {
                *given = self.bind(given.clone(), "collaborator");
                given.clone()
            }
            _ => Code::nothing(),
        };
        let owner = path
            .iter()
            .skip(usize::from(fault.passed.is_some()))
            .fold(root, |owner, name| self.attribute(&owner, name));
        let mishap = match fault.mishap {
            Mishap::Raises(error) => format!("() => {}(new {}())", self.helper("raise"), self.symbol(error)),
            Mishap::TimesOut(error) => {
                format!("async (work) => (await work(), {}(new {}()))", self.helper("raise"), self.symbol(error))
            }
            Mishap::Late(turns) => format!(
                "(work) => work().then((it{}) => {}({turns}, () => it))",
                if self.manner.is_typed { ": unknown" } else { "" },
                self.helper("afterTurns")
            ),
        };
        format!("[{}, {}, {}], {mishap}", owner.text, literal::text(name), fault.call)
    }

    fn step(&mut self, script: Script, index: usize, step: &Step, mut arguments: Vec<Code>, is_needed: bool) -> Code {
        let is_last = index == script.last();
        let mut watched = Vec::new();
        for (position, argument) in arguments.iter_mut().enumerate().filter(|_| is_last) {
            let facts = script.about(Subject::Argument(position));
            if !facts.is_empty() {
                *argument = self
                    .bind(argument.clone(), &words::noun(&step.arguments[position].value).replace("mapping", "object"));
                watched.push((argument.clone(), position, facts));
            }
        }
        let (start, is_awaited) = (self.lines.len(), script.observation.awaited.contains(&index));
        let code = match (&step.action, &arguments[..]) {
            // Its items are not kept, since they have no end.
            (Action::Operate(Operation::Iterate), [source]) if is_last && script.is_endless() => source.clone(),
            _ => self.apply(step, arguments),
        };
        let is_statement = code.text == "undefined" && self.lines.len() > start;
        let code = if is_awaited && !is_statement { code.awaited() } else { code };
        let name = match (&step.action, step.values().next()) {
            (Action::Hold, Some(held)) if !matches!(held, Value::Make(_)) => {
                words::noun(held).replace("mapping", "object")
            }
            _ => words::result(step, script.seen(index), is_last),
        };
        let code = if is_needed { self.bind(code, &name) } else { code };
        let facts = script.about(Subject::Result(index));
        if is_statement {
            // It has no result to assert.
        } else if !facts.is_empty() {
            self.assert_facts(code.clone(), script.seen(index), is_awaited, &name, &facts);
        } else if is_last {
            self.finish(script, &code, is_awaited);
        } else if code.form != Form::Name {
            self.statement(&code);
        }
        let raised =
            script.facts.iter().find_map(|it| if let Expect::Raises(class) = it.expect { Some(class) } else { None });
        if let Some(class) = raised.filter(|_| is_last) {
            let error = self.error(class, script.observation.failure());
            self.assert_throws(start, &error);
        }
        for (argument, position, facts) in watched {
            let seen = script.observation.after.iter().find(|(at, _)| *at == position).map(|(_, it)| it);
            self.assert_facts(argument, seen, false, "value", &facts);
        }
        code
    }

    /// Ends with a result that no fact is about. An iterator does its work only when it is consumed.
    fn finish(&mut self, script: Script, code: &Code, is_async: bool) {
        let views = if let Some(Value::Object(object)) = script.seen(script.last()) { &object.views[..] } else { &[] };
        let consumed = views.iter().map(|(access, _)| access).find(|it| matches!(it, Access::Drain | Access::First(_)));
        if script.is_endless() || script.ends_in_iteration() && script.observation.hangs() && !is_async {
            let head = if is_async { "for await" } else { "for" };
            return self.lines.push(format!("{head} (const item of {}) void item;", self.open(code).text));
        }
        let code = match consumed.or(script.ends_in_iteration().then_some(&Access::Drain)) {
            Some(access) => self.access(&code.clone().typed(Typing::Unknown), None, access, is_async),
            None => code.clone(),
        };
        if code.form != Form::Name || self.lines.is_empty() {
            self.statement(&code);
        }
    }
}
