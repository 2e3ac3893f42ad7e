//! The body of one guard: its case, what it claims, and the surroundings that it sets up.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Bug, Case, Category, Change, Effect, Lapse, Observation, Oracle, Outcome, Side, Value};
use ecg_lang::writing::Script;
use ecg_lang::writing::claim::{asserted, side_as_pin, warning};
use ecg_lang::{Claim, Guard, TestEnding};

use super::literal;
use super::titles::{IDIOM, is_written_rule, lacks_a_name};
use super::writer::{Code, Writer, arrow};

/// How the engine words the errors that nobody meant to throw.
const ACCIDENTS: [&str; 17] = [
    "Cannot read propert",
    "Cannot set propert",
    "Cannot destructure",
    "Cannot convert undefined or null",
    "Cannot assign to read only",
    "Cannot create property",
    "Cannot use 'in' operator",
    "is not a function",
    "is not a constructor",
    "is not iterable",
    "is not defined",
    "before initialization",
    "Assignment to constant",
    "Reduce of empty array",
    "Maximum call stack",
    "Invalid regular expression",
    "Invalid array length",
];

pub fn accident(message: &str) -> Option<&'static str> {
    ACCIDENTS.into_iter().find(|words| message.contains(words))
}

/// What tells a crash from an error of its class that a fix throws on purpose: its words, less the values in them.
fn wording(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default();
    let start = line.split(|it: char| "'\"`:(".contains(it) || it.is_ascii_digit()).next().unwrap_or_default().trim();
    let words = accident(message).unwrap_or(if start.len() < 10 { line } else { start });
    literal::pattern(&words.chars().take(40).collect::<String>()).replace("propert/", "propert(y|ies)/")
}

impl Writer<'_> {
    /// Returns how it ends without a mark.
    pub fn guard(&mut self, guard: &Guard) -> TestEnding {
        let target = guard.evidence.target;
        self.meets_clones = self.tests.module(target.module()).gives_clones;
        let (ending, waits) = match guard.claim {
            Claim::Pin(pin) => {
                // A rule makes its own assertions.
                let facts = if is_written_rule(target) { Vec::new() } else { asserted(pin) };
                self.script(Script { case: &pin.case, observation: &pin.observation, facts: &facts });
                (TestEnding::Pass, false)
            }
            Claim::Change(change, side) => {
                self.change(change, side);
                let waits = guard.claim.observations().any(is_endless);
                (if side == change.current() { TestEnding::Pass } else { TestEnding::Failure(None) }, waits)
            }
            Claim::Bug(bug) => {
                let error = self.bug(bug);
                let waits = is_endless(&bug.observation) || bug.cause.oracle == Oracle::Unhandled;
                (if guard.evidence.proves_a_fix() { TestEnding::Pass } else { TestEnding::Failure(error) }, waits)
            }
        };
        let mut effects: BTreeSet<_> = guard.claim.observations().flat_map(|seen| &seen.effects).collect();
        // Its helper has a limit in real time.
        effects.retain(|effect| !waits || **effect != Effect::Sleep);
        self.surround(guard.claim.case(), &effects);
        let pollutes =
            |seen: &Observation| seen.effects.iter().any(|it| matches!(it, Effect::Lapse(Lapse::Polluted(_))));
        if guard.claim.observations().any(pollutes) {
            let is_claimed = match guard.claim {
                Claim::Bug(bug) => bug.cause.oracle == Oracle::Pollution,
                claim => !pollutes(claim.observation()),
            };
            self.undo_pollution(is_claimed);
        }
        ending
    }

    pub fn undo_pollution(&mut self, is_claimed: bool) {
        self.within(0, "builtInChanges", "");
        if is_claimed {
            let changes = self.fresh("changes");
            self.lines[0].insert_str(0, &format!("const {changes} = "));
            self.assert_equal(&Code::new(super::writer::Form::Name, changes), &Value::List(Vec::new()));
        }
    }

    /// Returns the class of the error with which it fails while the bug is there, if that is the bug's own.
    fn bug(&mut self, bug: &Bug) -> Option<String> {
        let (failure, script) =
            (bug.observation.failure(), Script { case: &bug.case, observation: &bug.observation, facts: &[] });
        if bug.cause.oracle == Oracle::Nonsense {
            self.nonsense(bug);
        } else {
            self.script(script);
        }
        match (bug.cause.oracle, failure) {
            (Oracle::Hang | Oracle::Unsettled, _) => self.within(0, "timeLimit", ""),
            (Oracle::Unhandled, _) => self.within(0, "nothingUnhandled", ""),
            (Oracle::Crash, Some(failure)) => {
                let class = failure.lineage.first().map_or(failure.class.name(), String::as_str);
                self.within(0, "noCrash", &format!("{}, {}", literal::text(class), wording(&failure.message)));
                return failure.lineage.iter().any(|it| it == "Error").then(|| class.to_owned());
            }
            (Oracle::Property, Some(failure)) if failure.category != Category::Assertion => {}
            (Oracle::ReturnType | Oracle::Property | Oracle::Nonsense | Oracle::Pollution, _) => {
                self.within(0, "unlessRejected", "")
            }
            _ => {}
        }
        None
    }

    pub fn nonsense(&mut self, bug: &Bug) {
        // A further step keeps the last result under a name.
        let mut case = bug.case.clone();
        let last = case.steps.len().saturating_sub(1);
        case.steps.push(ecg_evidence::Step::new(Action::Hold, [Value::Result(last)]));
        self.script(Script { case: &case, observation: &bug.observation, facts: &[] });
        let (result, word) = (self.results[last].text.clone(), &bug.cause.error);
        // A field that is undefined is no leak, and JSON has no NaN.
        let text = match word.as_str() {
            "undefined" => format!("JSON.stringify([{result}])"),
            _ => format!("{}({result}, {{ depth: 9 }})", self.built_in("node:util", "inspect")),
        };
        self.compare(&text, "not.toMatch", "doesNotMatch", &literal::pattern(word));
    }

    fn change(&mut self, change: &Change, side: Side) {
        let pin = side_as_pin(change, side, &IDIOM);
        let is_doubtful = |side| lacks_a_name(change, side) || *change.observation(side).end() == Outcome::Discarded;
        let names_a_class = |fact: &ecg_evidence::Fact| matches!(fact.expect, ecg_evidence::Expect::Instance(it) | ecg_evidence::Expect::Raises(it) if it.module() != "globalThis");
        self.is_wary = is_doubtful(Side::Old) || is_doubtful(Side::New) || pin.facts.iter().any(names_a_class);
        // An invariant is checked after every step, so its error belongs to no one line.
        let is_spread = pin.case.invariant().is_some() && pin.observation.returned().is_none();
        let throws = lacks_a_name(change, side) || is_spread || matches!(pin.observation.end(), Outcome::Broken(_));
        let is_bare = throws || is_endless(&pin.observation) || pin.facts.is_empty();
        let facts = if is_bare { Vec::new() } else { asserted(&pin) };
        // Only the side that ended knows which results must be awaited or consumed.
        let mut observation =
            change.observation(if *pin.observation.end() == Outcome::Stalled { side.other() } else { side }).clone();
        if pin.observation.failure().is_none() {
            observation.awaited.extend(change.observation(side.other()).awaited.iter().filter(|_| is_bare));
        }
        self.script(Script { case: &pin.case, observation: &observation, facts: &facts });
        if let Some(warns) = warning(change, side) {
            let warned = self.fresh("warned");
            self.within(0, "warns", "");
            self.lines[0].insert_str(0, &format!("const {warned} = "));
            self.compare(&warned, "toBe", "equal", &warns.to_string());
        }
        if is_endless(&pin.observation) {
            self.within(0, "timeLimit", "");
        } else if is_endless(change.observation(side.other())) {
            let head = format!("await {}(", self.helper("timeLimit"));
            self.pass(0, &head, arrow(&self.lines), ", { mayThrow: false });");
        }
        if throws || is_endless(&pin.observation) {
            self.assert_throws(0, "");
        }
    }

    /// Sets up what the case read from around it.
    pub fn surround(&mut self, case: &Case, effects: &BTreeSet<&Effect>) {
        let start = case.steps.first().and_then(|step| step.twist().start);
        if start.is_some() || effects.contains(&Effect::Sleep) || case.steps.iter().any(|step| step.twist().wait > 0) {
            let now = start.map_or("Date.now()".to_owned(), |it| format!("Date.parse({})", literal::text(&it.at)));
            self.within(0, "fakeClock", &now);
        }
        if effects.contains(&Effect::Random) {
            self.within(0, "seededRandom", "");
        }
        let variable = |effect: &&Effect| match effect {
            Effect::Variable(name, Some(_)) if ["HOME", "TMPDIR"].contains(&name.as_str()) => {
                Some((name.clone(), "process.cwd()".to_owned()))
            }
            Effect::Variable(name, seen) => {
                Some((name.clone(), seen.as_deref().map_or("undefined".to_owned(), literal::text)))
            }
            _ => None,
        };
        let mut variables: Vec<_> = effects.iter().filter_map(variable).collect();
        // Windows would otherwise take the real home.
        let home = variables.iter().find(|it| it.0 == "HOME").map(|it| ("USERPROFILE".to_owned(), it.1.clone()));
        variables.extend(home);
        variables.extend(
            start.filter(|it| !it.zone.starts_with("UTC")).map(|it| ("TZ".to_owned(), literal::text(&it.zone))),
        );
        variables.dedup_by(|a, b| a.0 == b.0);
        if !variables.is_empty() {
            let fields: Vec<_> =
                variables.iter().map(|(name, value)| format!("{}: {value}", literal::key(name))).collect();
            self.within(0, "withVariables", &format!("{{ {} }}", fields.join(", ")));
        }
        let makes_file = |value: &Value| matches!(value, Value::Make(step) if step.action == Action::File);
        if effects.contains(&Effect::Scratch)
            || variables.iter().any(|(_, value)| value == "process.cwd()")
            || case.steps.iter().any(|step| step.action == Action::File || step.values().any(|it| it.any(&makes_file)))
        {
            self.within(0, "inTempFolder", "");
        }
    }
}

fn is_endless(seen: &Observation) -> bool {
    seen.hangs() || seen.effects.contains(&Effect::Lapse(Lapse::Unsettled))
}
