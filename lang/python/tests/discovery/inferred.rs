//! Shapes without annotations.

use insta::assert_snapshot;

use crate::fixture::{catalog_of, targets, values};

#[test]
fn docstrings_give_types_choices_and_errors_in_each_style() {
    let catalog = catalog_of(
        r#"
def google(a, b=None):
    """Rounds.

    Args:
        a (list of int): The amounts.
        b (str, optional): Either "up" or "down".

    Returns:
        bool: Whether it worked.

    Raises:
        Refused: If it did not.
    """
def numpy(a, b, c):
    """Sums.

    Parameters
    ----------
    a, b : float
        The ends.
    c : {'left', 'right'}

    Returns
    -------
    list of str
    """
def sphinx(a, b):
    """Counts.

    :param datetime.date a: the day
    :type b: Dict[str, int] or None
    :raises ValueError: never
    :rtype: int
    """
"#,
    );
    assert_snapshot!(targets(&catalog), @r#"
    google(a: doc [Int], b?: doc Text; seen Null; try Null "up" "down") -> doc Bool raises Refused
    numpy(a: doc Float; doc Int, b: doc Float; doc Int, c: doc <"left" "right">) -> guess [Text]
    sphinx(a: doc date, b: doc {Text: Int}; doc Null) -> doc Int raises ValueError
    "#);
}

#[test]
fn the_body_shows_what_a_value_must_be() {
    let catalog = catalog_of(
        r#"
RATES = {"EUR": 1, "USD": 2}
def text(a): return a.strip().startswith("x")
def record(a): return a["price"] * 2 + len(a.get("note", ""))
def rows(a): return [name.upper() * (count - 1) for name, count in a]
def called(a): return a(1, 2) / 3
def choice(a, b): return RATES[a] if b in (3, 7) else 0
def tested(a):
    if isinstance(a, bytes):
        raise TypeError
    return isinstance(a, int)
def moment(a): return a.weekday()
def duck(a): return a.fetch().lower() + a.title_of_page
def options(**kwargs): return range(kwargs.pop("pages", 1))
def by_name(user_name, is_open, created_date): ...
"#,
    );
    assert_snapshot!(targets(&catalog), @r#"
    text(a: guess Text)
    record(a: guess {price=Int | Float, note?=[Any] | Text})
    rows(a: guess [(Text, Int | Float)])
    called(a: guess <`max` ...>; guess fn(Int | Float))
    choice(a: guess Text; try "EUR" "USD", b: guess Int; try 3 7)
    tested(a: doc Int; guess Bytes)
    moment(a: guess date; guess datetime)
    duck(a: guess duck(fetch: fn(Text), title_of_page: Int | Float))
    options(pages?: guess Int, **kwargs)
    by_name(user_name: guess Text, is_open: guess Bool, created_date: guess date)
    "#);
}

#[test]
fn a_value_takes_on_what_helpers_fields_and_call_sites_imply() {
    let catalog = catalog_of(
        r#"
class Account:
    def __init__(self, a):
        self.entries = a
    def balance(self):
        return sum(self.entries)
def _shout(a): return a.upper()
def greet(a): return _shout(a)
def owes(a): return a.balance() < 0
def keep(a): return a
def _use(): return keep((1, "x"))
def run(): return _use()
"#,
    );
    assert_snapshot!(targets(&catalog), @r#"
    Account(a: guess [Int | Float]) -> seen Account
    Account.balance(self: Account)
    greet(a: guess Text)
    owes(a: guess Account; guess duck(balance: fn(Int | <0>)))
    keep(a: seen (Int, Text); try (1 "x"))
    run()
    "#);
}

#[test]
fn constants_and_patterns_come_from_the_code_that_targets_reach() {
    let catalog = catalog_of(
        r#"
import re
LIMIT = 250
UNUSED = 999
CODE = re.compile(r"(?P<area> [A-Z]{2} ) (?!0) \d+  # the number", re.VERBOSE)
def check(a):
    """Not a constant."""
    if len(a) > LIMIT:
        raise ValueError("not a constant either")
    return CODE.match(a) or re.search("^x", a, re.I) or a == "none"
"#,
    );
    assert_snapshot!(values(&catalog.constants), @r#"250 "^x" "none""#);
    assert_eq!(catalog.patterns, [r"([A-Z]{2})(?:)\d+", "(?i)^x"]);
}

#[test]
fn a_generated_constructor_learns_from_reads_of_its_fields_but_not_from_a_method_of_that_name() {
    let catalog = catalog_of(
        r#"
from collections import namedtuple
Part = namedtuple("Part", "title kind")
def _show(part, text): return text.title() if part.kind == 7 else ""
def show(): return _show(Part("", 0), "")
"#,
    );
    let shown = targets(&catalog);
    assert!(shown.contains("Part(title: guess Text, kind: guess Int; try 7)"), "{shown}");
}
