//! Real calls, from doctests, READMEs and tests.

use insta::assert_snapshot;

use crate::fixture::{catalog_in, catalog_of, examples, project, targets};

const SHOP: &str = r#"
class Cart:
    def __init__(self): self.lines = []
    def add(self, a): self.lines.append(a)
    def size(self): return len(self.lines)
def total(a, b=None):
    """
    >>> cart = Cart()
    >>> cart.add(Decimal("1.50"))
    >>> cart.size()
    1
    >>> total(cart, b=lambda x: x * 2)
    """
    return a.size()
"#;

#[test]
fn a_doctest_gives_cases_with_the_steps_that_changed_their_objects() {
    let catalog = catalog_of(SHOP);
    assert_snapshot!(examples(&catalog), @r#"
    Cart()
    Cart(); Cart.add(#0, Decimal("1.50"))
    Cart(); Cart.add(#0, Decimal("1.50")); Cart.size(#0)
    Cart(); Cart.add(#0, Decimal("1.50")); total(#0, b=`lambda x: x * 2`)
    "#);
    assert_snapshot!(targets(&catalog), @r"
    Cart() -> seen Cart
    Cart.add(self: Cart, a: seen Decimal)
    Cart.size(self: Cart)
    total(a: seen Cart; guess duck(size: fn(Any)), b?: seen Null; seen <`lambda x: x * 2`>; guess Any; try Null)
    ");
}

#[test]
fn readmes_and_tests_give_cases_but_a_call_that_raises_gives_no_shape() {
    let tests = r#"
import pytest, unittest, not_installed
from shop import twice
@pytest.fixture
def word(): return "fixture"
@pytest.mark.parametrize("a", [1.5, pytest.param([2], id="list")])
def test_rows(a): assert twice(a) == 0
def test_fixture(word):
    with pytest.raises(TypeError):
        twice(None)
    twice(word)
class Suite(unittest.TestCase):
    def setUp(self): self.value = (3,)
    def test_it(self): self.assertEqual(twice(self.value), (3, 3))
"#;
    let folder = project(&[
        ("shop.py", "def twice(a): return [a + a]\n"),
        ("README.md", "```sh\npip install shop\n```\n\n```python\nshop.twice(21)\n```\n"),
        ("tests/test_shop.py", tests),
        ("tests/guard/test_shop_guard.py", "from shop import twice\ndef test_it(): twice(99)\n"),
    ]);
    let catalog = catalog_in(folder.path(), None, "shop").unwrap();
    assert_snapshot!(examples(&catalog), @r#"
    twice(21)
    twice(1.5)
    twice([2])
    twice(Null)
    twice("fixture")
    twice((3))
    "#);
    assert_snapshot!(targets(&catalog), @r"twice(a: seen Int; seen Float; seen [Int]; seen Text; seen (Int))");
}

#[test]
fn an_example_that_hangs_exits_or_dies_costs_no_more_than_its_group() {
    let source = r#"
def spin(a):
    """
    >>> spin(True)
    >>> while True: pass
    >>> raise SystemExit
    >>> spin(0)
    """
    while a: pass
"#;
    let folder = project(&[("shop.py", source), ("test_shop.py", "import os, shop\nshop.spin('')\nos._exit(1)\n")]);
    assert_eq!(examples(&catalog_in(folder.path(), None, "shop").unwrap()), "spin(0)");
}

#[test]
fn the_same_source_gives_the_same_catalog() {
    assert_eq!(format!("{:?}", catalog_of(SHOP)), format!("{:?}", catalog_of(SHOP)));
}
