//! A case with twists or an invariant, as statements. worker/scenario.py runs the same.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Fault, Mishap, Moment, Outcome, Step, Symbol, Value};

use super::Script;
use super::imports::{attribute, top_level};
use super::literal;
use super::support::Helper;
use super::writer::{Code, Form, Purpose, Writer};

impl Writer<'_> {
    pub fn scenario(&mut self, script: Script) {
        let (case, start) = (script.case, self.lines.len());
        let steps = &case.steps[..case.steps.len() - usize::from(case.invariant().is_some())];
        let clock = steps.first().and_then(|first| first.twist().start).map(|moment| (moment, self.fresh("advance")));
        let mut at = 0;
        for group in steps.chunk_by(|_, next| next.twist().overlap.is_some()) {
            if let Some((_, advance)) = clock.as_ref().filter(|_| group[0].twist().wait > 0) {
                self.lines.push(format!("{advance}({})", span(group[0].twist().wait)));
            }
            self.group(script, at, group, at + group.len() == steps.len());
            at += group.len();
            // Whoever only reads the case needs no reminder that the invariant held.
            if let Some(invariant) = case.invariant().filter(|_| self.purpose == Purpose::Test || at == steps.len()) {
                let call = Code::call(&self.imports.symbol(invariant), &self.results[0].text);
                let call = self.awaited(call, script.observation.awaited.contains(&steps.len()));
                self.lines.push(call.text);
            }
        }
        if let Some((moment, advance)) = clock {
            let waits = steps.iter().any(|step| step.twist().wait > 0);
            let name = if waits { format!(" as {advance}") } else { String::new() };
            let head = format!("with {}{name}:", self.clock(script, moment));
            self.enclose(start, &head);
        }
    }

    /// One step, or several that run together.
    fn group(&mut self, script: Script, at: usize, group: &[Step], is_last: bool) {
        let twist = group[0].twist();
        let (known, mut group) = (self.results.len(), group.to_vec());
        // A collaborator that is passed in needs a name, to be patched before the call.
        if let Some((_, place)) = twist.fault.as_ref().and_then(|fault| fault.passed) {
            let (given, name) = (self.argument(&group[0], place), self.argument_name(&group[0], place));
            let named = self.bind(given, &name);
            self.results.push(named);
            group[0].arguments[place].value = Value::Result(known);
        }
        let (group, start) = (group.as_slice(), self.lines.len());
        let mut contexts = Vec::from_iter(twist.fault.as_ref().map(|fault| self.fault(fault, &group[0])));
        if let [step] = group {
            let result = self.step(script, at, step);
            self.results.truncate(known);
            self.results.push(result);
            let survived = script.observation.survived.iter().find(|(step, _)| *step == at).map(|(_, error)| *error);
            // A fix may turn the last call away, or fail in another way than the bug does.
            let is_open = self.purpose == Purpose::Test && script.observation.returned().is_none();
            let may_refuse = is_open && (survived.is_some() || is_last && at > 0 && script.case.invariant().is_some());
            if let Some(error) = may_refuse.then(|| Symbol::from("builtins:Exception")).or(survived) {
                contexts.push(format!(
                    "{}.suppress({})",
                    self.imports.module("contextlib"),
                    self.imports.symbol(error)
                ));
            }
            if twist.must_fail && self.purpose == Purpose::Test {
                self.lines.push("return  # The rest is about a call that fails.".to_owned());
            }
        } else {
            let calls: Vec<_> = group.iter().map(|step| self.started(step)).collect();
            let asyncio = self.imports.module("asyncio");
            self.lines.push(format!("await {asyncio}.gather({}, return_exceptions=True)", calls.join(", ")));
            self.results.truncate(known);
            self.results.extend(group.iter().map(|_| Code::new(Form::Path, "None")));
        }
        if !contexts.is_empty() {
            self.enclose(start, &format!("with {}:", contexts.join(", ")));
        }
    }

    fn started(&mut self, step: &Step) -> String {
        let arguments = self.arguments(step);
        let call = self.apply(step, arguments, true).text;
        match step.twist().overlap {
            Some(turns @ 1..) => format!("{}({turns}, {call})", self.helper(Helper::AfterTurns)),
            _ => call,
        }
    }

    fn fault(&mut self, fault: &Fault, step: &Step) -> String {
        let (name, path) = fault.path.split_last().map_or(("", &[][..]), |(name, path)| (name.as_str(), path));
        let root = match fault.module {
            Some(module) => self.imports.module(&module),
            None => self.argument(step, fault.passed.map_or(0, |(_, place)| place)).tight(),
        };
        let owner =
            path.iter().skip(usize::from(fault.passed.is_some())).fold(root, |owner, name| attribute(&owner, name));
        let (helper, detail) = match fault.mishap {
            Mishap::Raises(error) => (Helper::Failing, self.imports.symbol(error)),
            Mishap::TimesOut(error) => (Helper::Failing, format!("{}, after_work=True", self.imports.symbol(error))),
            Mishap::Late(turns) => (Helper::AnsweringLate, format!("turns={turns}")),
        };
        let call = if fault.call > 1 { format!(", on_call={}", fault.call) } else { String::new() };
        format!("{}({owner}, {}, {detail}{call})", self.helper(helper), literal::text(name, false))
    }

    fn clock(&mut self, script: Script, moment: Moment) -> String {
        let mut packages = BTreeSet::new();
        if let Some(Outcome::Returned(Value::Object(made))) = script.observation.outcomes.first() {
            packages.insert(top_level(made.class.module()));
        }
        if let Action::Call(maker) | Action::StandIn(maker) = script.case.steps[0].action {
            packages.insert(top_level(maker.module()));
        }
        let packages: Vec<_> = packages.into_iter().map(|name| literal::text(name, false)).collect();
        let [at, zone] = [moment.at, moment.zone].map(|text| literal::text(&text, false));
        format!("{}({at}, {zone}, [{}])", self.helper(Helper::FakeClock), packages.join(", "))
    }

    pub fn helper(&mut self, helper: Helper) -> &'static str {
        for import in helper.imports() {
            self.imports.symbol((*import).into());
        }
        self.helpers.insert(helper);
        helper.name()
    }
}

/// As the argument of a `timedelta`.
fn span(seconds: u32) -> String {
    let units = [("days", 86_400), ("hours", 3600), ("minutes", 60)];
    let (unit, size) = units.into_iter().find(|(_, size)| seconds.is_multiple_of(*size)).unwrap_or(("seconds", 1));
    format!("{unit}={}", seconds / size)
}

pub const FAILING: &str = r#"def failing(owner, name, error, after_work=False, on_call=1):
    """Make one call of a collaborator raise, perhaps after it has done its work."""
    real, calls = getattr(owner, name), itertools.count(1)

    async def finish(pending):
        await pending
        raise error

    def stand_in(*args, **kwargs):
        if next(calls) != on_call:
            return real(*args, **kwargs)
        if after_work and inspect.isawaitable(pending := real(*args, **kwargs)):
            return finish(pending)
        raise error

    return mock.patch.object(owner, name, stand_in)
"#;

pub const ANSWERING_LATE: &str = r#"def answering_late(owner, name, turns, on_call=1):
    """Hold back one answer of a collaborator for some turns of the event loop."""
    real, calls = getattr(owner, name), itertools.count(1)

    async def late(pending):
        result = await pending
        for _ in range(turns):
            await asyncio.sleep(0)
        return result

    def stand_in(*args, **kwargs):
        is_late = next(calls) == on_call
        return late(real(*args, **kwargs)) if is_late else real(*args, **kwargs)

    return mock.patch.object(owner, name, stand_in)
"#;

pub const AFTER_TURNS: &str = r#"async def after_turns(turns, call):
    """Start a call once the event loop has gone round this often."""
    for _ in range(turns):
        await asyncio.sleep(0)
    return await call
"#;

// It imports `datetime` and `time` for itself, since the file may need those names for their classes.
pub const FAKE_CLOCK: &str = r#"@contextlib.contextmanager
def fake_clock(start, zone, packages):
    """Stop the clock for these packages, and yield a function that moves it on."""
    import datetime as dates
    import time as clocks

    if not hasattr(clocks, "tzset"):
        pytest.skip("needs to set the time zone")
    began, passed = dates.datetime.fromisoformat(start).timestamp(), []
    monotonic = clocks.monotonic

    def now():
        return began + sum(passed)

    class LikeItsBase(type):
        def __instancecheck__(cls, value):
            return isinstance(value, cls.__base__)

    class Date(dates.date, metaclass=LikeItsBase):
        today = classmethod(lambda cls: cls.fromtimestamp(now()))

    class Datetime(dates.datetime, metaclass=LikeItsBase):
        today = now = classmethod(lambda cls, tz=None: cls.fromtimestamp(now(), tz))
        utcnow = classmethod(lambda cls: cls(*clocks.gmtime(now())[:6]))

    fakes = {
        id(clocks.time): now,
        id(clocks.time_ns): lambda: int(now() * 1e9),
        id(clocks.monotonic): lambda: monotonic() + sum(passed),
        id(clocks.sleep): passed.append,
        id(dates.date): Date,
        id(dates.datetime): Datetime,
    }
    own = [it for name, it in sys.modules.items() if name.split(".")[0] in packages]
    with contextlib.ExitStack() as stack:
        stack.callback(clocks.tzset)
        stack.enter_context(mock.patch.dict("os.environ", TZ=zone))
        clocks.tzset()
        for module in [clocks, dates, *own]:
            for name, value in list(vars(module).items()):
                if id(value) in fakes:
                    stack.enter_context(mock.patch.object(module, name, fakes[id(value)]))
                elif isinstance(value, type) and inspect.isfunction(init := value.__init__):
                    # A clock is often a constructor's default.
                    given = tuple(fakes.get(id(it), it) for it in init.__defaults__ or ())
                    named = {key: fakes.get(id(it), it) for key, it in (init.__kwdefaults__ or {}).items()}
                    stack.enter_context(mock.patch.multiple(init, __defaults__=given, __kwdefaults__=named))
        yield lambda **span: passed.append(dates.timedelta(**span).total_seconds())
"#;
