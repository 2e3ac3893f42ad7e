//! Rules that users write, and the bugs that need an order of calls, a fault, a race or a wait.

use crate::harness::{Project, text};

const RUN: &str = "run --cases 3000";

/// The summaries of the confirmed bugs, sorted.
fn summaries(project: &Project) -> Vec<String> {
    let bugs = project.evidence().into_iter().filter(|it| it["kind"] == "bug" && it["verdict"] == "confirmed");
    let mut all: Vec<_> = bugs.map(|bug| text(&bug["summary"]).replace("breaks the rule: ", "")).collect();
    all.sort();
    all
}

/// The guards fail for the bugs, and pass once `edits` have mended them. The mended code raises no alarm.
fn guards_follow_the_fix(project: &Project, bugs: usize, edits: &[(&str, &str, &str)]) {
    let confirmed = project.bugs("confirmed");
    assert_eq!(confirmed.len(), bugs);
    let promotion = project.ecg("promote --all --kind bug --failing --json").exits(0).json();
    assert_eq!(promotion["skipped"], serde_json::json!([]));
    project.pytest("").exits(1).says(&format!("{bugs} failed"));
    project.plain("ruff", "check --no-cache tests").exits(0);
    edits.iter().for_each(|(path, before, after)| project.edit(path, before, after));
    project.pytest("").exits(0).says(&format!("{bugs} passed"));
    project.ecg(RUN).exits(0);
    // A suspect finding may go with them.
    let fixed = project.bugs("fixed");
    assert!(confirmed.iter().all(|bug| fixed.contains(bug)), "{confirmed:?} {fixed:?}");
    let promotion = project.ecg("promote --all --json").exits(0).json();
    assert_eq!(promotion["skipped"], serde_json::json!([]));
    project.pytest("-k holds").exits(0);
}

#[test]
fn the_payments_example_has_a_repeat_a_retry_and_a_race() {
    let project = Project::copy_of("examples/payments");
    project.ecg(RUN).exits(1);
    let expected = [
        "invariant_charged_once holds when gateway.charge fails.",
        "invariant_credited_once holds after Wallet.on_payment_confirmed.",
        "invariant_never_overdrawn holds when calls overlap.",
    ];
    assert_eq!(summaries(&project), expected);
    let store = ecg_evidence::Store::open(&project.root());
    for evidence in store.list().unwrap().evidence.iter().filter(|it| it.is_open_bug()) {
        assert!(evidence.bug().unwrap().case.steps.len() <= 5, "{evidence:#?}");
    }
    let transfer = "await self.bank.transfer(cents)";
    let debit = "self.available -= cents";
    let refusal = "if payment in self.top_ups:\n            raise KeyError(payment)\n        self.top_ups[payment] =";
    guards_follow_the_fix(
        &project,
        3,
        &[
            ("payments/wallet.py", "self.top_ups[payment] =", refusal),
            ("payments/checkout.py", "charge(order, cents)", "charge(order, cents, key=order)"),
            ("payments/payouts.py", &format!("{transfer}\n        {debit}"), &format!("{debit}\n        {transfer}")),
        ],
    );
}

#[test]
fn one_invariant_tells_a_lapse_of_time_from_a_failing_module() {
    let props = "from seats import Hall\n\n\ndef invariant_seats(hall: Hall):\n    \
                 assert hall.free + hall.sold + len(hall.holds) == 3\n";
    let project = Project::with(&[("seats.py", include_str!("fixtures/seats.py")), ("tests/seats_props.py", props)]);
    project.ecg(&format!("{RUN} tests/seats_props.py")).exits(1);
    let expected = [
        "invariant_seats holds after Hall.sweep, once time has passed.",
        "invariant_seats holds when mailer.send fails.",
    ];
    assert_eq!(summaries(&project), expected);
    let (mail, sale) = ("mailer.send(\"your ticket\")", "self.sold += 1");
    guards_follow_the_fix(
        &project,
        2,
        &[
            ("seats.py", &format!("{mail}\n        {sale}"), &format!("{sale}\n        {mail}")),
            ("seats.py", "hours=2):\n", "hours=2):\n                self.free += 1\n"),
        ],
    );
}

#[test]
fn stand_ins_race_and_fail_where_no_real_collaborator_exists() {
    let props = "from cache import Pool\n\n\ndef invariant_bounded(pool: Pool):\n    assert len(pool.open) <= 2\n";
    let project = Project::with(&[("cache.py", include_str!("fixtures/cache.py")), ("cache_props.py", props)]);
    project.ecg(RUN).exits(1);
    let expected = ["Roster.enrol changes nothing when it fails.", "invariant_bounded holds when calls overlap."];
    assert_eq!(summaries(&project), expected);
    let (add, save) = ("self.names.append(name)", "self.store.save(name)");
    let late_check = "one = await self._backend.open()\n            self.open = [*self.open, one][:2]";
    guards_follow_the_fix(
        &project,
        2,
        &[
            ("cache.py", &format!("{add}\n        {save}"), &format!("{save}\n        {add}")),
            ("cache.py", "self.open.append(await self._backend.open())", late_check),
        ],
    );
}

const MONEY: &str = "\
def refund(cents: int, percent: int) -> int:
    if not 0 <= percent <= 100:
        raise ValueError('not a percentage')
    return cents * percent // 100 + (cents > 5000)


def double(number: int) -> int:
    if number > 10:
        return number * 2
    return number + number
";

const MONEY_PROPS: &str = "\
from shop.money import double, refund


def at_most(amount, limit):
    assert amount <= limit


def prop_refund_is_bounded(cents: int, percent: int):
    if cents < 0:
        return
    at_most(refund(cents, percent), cents)


def prop_doubles_agree(number: int):
    assert double(number) == number << 1
";

#[test]
fn properties_are_found_and_guarded_wherever_they_lie() {
    for path in ["tests/money_props.py", "house-rules/money_props.py", "src/shop/money_props.py"] {
        let project = Project::with(&[("src/shop/__init__.py", ""), ("src/shop/money.py", MONEY)]);
        project.ecg("run --cases 200").exits(0);
        project.ecg("promote --all").exits(0);
        project.write(path, MONEY_PROPS);
        project.ecg("run --cases 200 shop.money:double").exits(0).says("prop_doubles_agree");
        project.ecg(RUN).exits(1);
        assert_eq!(summaries(&project), ["The assertions of prop_refund_is_bounded hold."]);
        project.ecg("promote --all").exits(0);
        project.pytest("-k prop_").exits(0).says("1 xfailed");
        project.edit("src/shop/money.py", "number * 2", "number * 3");
        project.pytest("-k prop_doubles_agree").exits(1).says("1 failed");
    }
}

#[test]
fn an_invariant_without_a_class_is_reported() {
    let project = Project::with(&[("money.py", MONEY), ("money_props.py", "def invariant_sane(it):\n    assert it\n")]);
    project.ecg("run --cases 50").says("`invariant_sane` does not say which class it is about");
}

const INVOICE: &str = "\
class Mailer:
    def send(self, text: str) -> None:
        pass


class Invoice:
    def __init__(self):
        self._begun = self._sent = 0

    def remind(self, mailer: Mailer) -> None:
        self._begun += 1
        mailer.send('please pay')
        self._sent += 1

    def unsent(self) -> int:
        return self._begun - self._sent
";

#[test]
fn a_collaborator_that_is_passed_to_a_method_fails() {
    let props = "from bills import Invoice\n\n\ndef invariant_sent(it: Invoice):\n    assert it.unsent() == 0\n";
    let project = Project::with(&[("bills.py", INVOICE), ("bills_props.py", props)]);
    project.ecg(RUN).exits(1);
    assert_eq!(summaries(&project), ["invariant_sent holds when mailer.send fails."]);
    let (count, mail) = ("self._begun += 1", "mailer.send('please pay')");
    let swap = [format!("{count}\n        {mail}"), format!("{mail}\n        {count}")];
    guards_follow_the_fix(&project, 1, &[("bills.py", &swap[0], &swap[1])]);
}

/// Local time runs backwards only in the night on which summer time ends.
const JOURNAL: &str = "\
import datetime


class Journal:
    def __init__(self):
        self.stamps = []

    def note(self) -> None:
        self.stamps.append(datetime.datetime.now())
";

#[test]
fn the_clock_jumps_over_the_end_of_summer_time() {
    let props = "from journal import Journal\n\n\ndef invariant_in_order(it: Journal):\n    \
                 assert it.stamps == sorted(it.stamps)\n";
    let project = Project::with(&[("journal.py", JOURNAL), ("journal_props.py", props)]);
    project.ecg(RUN).exits(1);
    assert_eq!(summaries(&project), ["invariant_in_order holds after Journal.note, once time has passed."]);
    guards_follow_the_fix(&project, 1, &[("journal.py", "now()", "now(datetime.timezone.utc)")]);
}
