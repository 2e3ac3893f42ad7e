//! Targets, and the shapes that annotations and makers give.

use ecg_evidence::{Action, Symbol};
use ecg_lang::LangError;
use insta::assert_snapshot;

use crate::fixture::{catalog_in, catalog_of, project, signature, targets, values};

#[test]
fn annotations_become_shapes_and_results_are_exact_or_absent() {
    let catalog = catalog_of(
        r#"
from __future__ import annotations
from typing import Callable, Iterable, Iterator, Literal, NewType, Optional, Protocol, TypedDict, TypeVar
Cents = NewType("Cents", int)
N = TypeVar("N", int, str)
class Line(TypedDict, total=False):
    name: str
    parts: list[Line]
class Priced(Protocol):
    def price(self) -> int: ...
def plain(a: int | None, b: dict[str, tuple[int, ...]], c: Literal["x", 2] = 2) -> float: ...
def named(a: Cents, b: N, *rest: bytes, c: Line) -> Optional[list[str]]: ...
def lazy(a: Iterator[int], b: Callable[[int, int], str]) -> Iterable[int]: ...
async def duck(a: Priced) -> Priced | None: ...
"#,
    );
    assert_snapshot!(targets(&catalog), @r#"
    plain(a: Int | Null, b: {Text: (Int, ...)}, c?: <"x" 2>; try 2) -> Float | Int
    named(a: Int, b: Int | Text, *rest: Bytes, c: {name?=Text, parts?=[Any]}) -> [Text] | Null
    lazy(a: iter(items: [Int]), b: fn(Text); guess <`max` ...>)
    duck(a: Priced)
    "#);
    let maker = catalog.classes[&Symbol::from("shop:Priced")].makers[0];
    assert_snapshot!(signature(&catalog, &catalog.signatures[&maker]), @r"Priced.<stand-in>(price: fn(Int)) -> seen Priced as StandIn");
}

#[test]
fn a_type_checking_import_is_followed_and_an_unknown_name_costs_only_its_parameter() {
    let source = r#"
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from not_installed import Engine
    from money import Money
def charge(amount: "Money", engine: "Engine", times: "int") -> "Engine": ...
"#;
    let folder =
        project(&[("shop.py", source), ("money.py", "class Money:\n    def __init__(self, cents: int): ...\n")]);
    let catalog = catalog_in(folder.path(), None, "shop").unwrap();
    assert_snapshot!(targets(&catalog), @r"charge(amount: Money, engine, times: Int)");
    assert_eq!(catalog.classes[&Symbol::from("money:Money")].makers, [Symbol::from("money:Money")]);
}

#[test]
fn bounds_are_part_of_a_declared_shape_and_one_that_cannot_be_stated_makes_it_a_guess() {
    let catalog = catalog_of(
        r#"
from types import SimpleNamespace as Bound
from typing import Annotated, TypedDict
class Page(TypedDict):
    size: Annotated[int, Bound(gt=0, le=50)]
def fetch(page: Page, code: Annotated[str, Bound(max_length=3)], step: Annotated[int, Bound(multiple_of=5)]): ...
"#,
    );
    assert_snapshot!(targets(&catalog), @r"fetch(page: {size=Int(1..50)}, code: /(?s)^.{0,3}$/, step: guess Int)");
}

#[test]
fn a_class_offers_its_constructor_members_and_operators() {
    let catalog = catalog_of(
        r#"
import functools
class Cart:
    def __init__(self, limit: int = 3): self._limit = limit
    @classmethod
    def empty(cls): return cls(0)
    @property
    def limit(self) -> int: return self._limit
    @limit.setter
    def limit(self, value: int): self._limit = value
    def __radd__(self, other: int): return self
    def __getitem__(self, index: int) -> str: return ""
    def __eq__(self, other: object) -> bool: return True
    def __call__(self, *, twice: bool = False): ...
    def _hidden(self): ...
def _logged(function):
    def wrapper(*args): return str(function(*args))
    return wrapper
@_logged
def total(cents: int) -> int: return cents
def _scale(factor: int, cents: int): ...
double = functools.partial(_scale, 2)
alias = total
"#,
    );
    assert_snapshot!(targets(&catalog), @r"
    Cart(limit?: Int; try 3 0) -> seen Cart
    Cart.empty() -> guess Cart
    Cart.limit(self: Cart) -> Int as Read
    Cart.limit.setter(self: Cart, value: Int) as Write
    Cart.__radd__(other: Int, self: Cart) -> guess Cart as Add
    Cart.__getitem__(self: Cart, index: Int) -> Text as Index
    Cart.__eq__(self: Cart, other: doc Cart) -> guess Bool as Equal
    Cart.__call__(self: Cart, twice?: Bool; try false) as Invoke
    total(cents: Int) -> guess Int
    double(cents: Int)
    ");
    assert_eq!(catalog.signatures[&Symbol::from("shop:Cart.__radd__")].receiver, Some(1));
    assert_eq!(catalog.classes[&Symbol::from("shop:Cart")].makers, ["shop:Cart", "shop:Cart.empty"].map(Symbol::from));
}

#[test]
fn abstract_classes_are_made_by_subclasses_and_enums_by_their_members() {
    let catalog = catalog_of(
        r#"
import abc, enum
class Mode(enum.Flag):
    READ = 1
    WRITE = 2
class Tax(abc.ABC):
    @abc.abstractmethod
    def rate(self) -> int: ...
    def on(self, cents: int, mode: Mode): return cents * self.rate()
class Flat(Tax):
    def rate(self) -> int: return 1
"#,
    );
    assert_snapshot!(targets(&catalog), @r"
    Flat.on(self: Flat, cents: Int, mode: Mode)
    Tax.on(self: Tax, cents: Int, mode: Mode)
    Flat.rate(self: Flat) -> Int
    ");
    let makers = catalog.classes[&Symbol::from("shop:Tax")].makers.iter();
    let actions: Vec<_> = makers.map(|maker| catalog.signatures[maker].action.clone()).collect();
    assert_eq!(actions, [Action::StandIn("shop:Tax".into()), Action::Call("shop:Flat".into())]);
    assert_snapshot!(values(&catalog.classes[&Symbol::from("shop:Mode")].instances), @r"Mode.READ Mode.WRITE Operate(Or)(Mode.READ, Mode.WRITE)");
}

#[test]
fn a_users_maker_comes_first_and_a_broken_one_is_reported() {
    let source =
        "from typing import NewType\nSku = NewType('Sku', str)\nclass Cart: ...\ndef add(cart: Cart, sku: Sku): ...\n";
    let props = "from shop import *\ndef make_cart(n: int) -> Cart: ...\ndef make_sku() -> Sku: ...\n";
    let folder = project(&[("shop.py", source), ("tests/shop_props.py", props)]);
    let catalog = catalog_in(folder.path(), None, "shop").unwrap();
    assert_snapshot!(targets(&catalog), @r"add(cart: Cart, sku: make_sku())");
    assert_eq!(catalog.classes[&Symbol::from("shop:Cart")].makers[0], "tests.shop_props:make_cart".into());

    let folder = project(&[("shop.py", source), ("shop_props.py", "import shop\n1 / 0\ndef make_cart(): ...\n")]);
    assert_snapshot!(catalog_in(folder.path(), None, "shop").unwrap_err(), @r"`shop_props`, which makes values for it, raises ZeroDivisionError: division by zero on import");
}

#[test]
fn a_named_private_symbol_is_a_target_and_an_unknown_one_names_the_nearest() {
    let folder = project(&[("shop.py", "def _round(a: int): ...\ndef refund(a: int): ...\n")]);
    assert_eq!(catalog_in(folder.path(), None, "shop:_round").unwrap().targets, [Symbol::from("shop:_round")]);
    let error = catalog_in(folder.path(), None, "shop:refnud").unwrap_err();
    assert!(matches!(error, LangError::Usage { .. }));
    assert_eq!(error.hint().unwrap(), "did you mean `shop:refund`?");
}

#[test]
fn a_re_export_is_called_by_its_public_name_and_is_one_modules_target() {
    let folder = project(&[
        ("shop/__init__.py", "from ._tax import tax\nfrom .cart import total\n"),
        ("shop/_tax.py", "def tax(a: int): ...\n"),
        ("shop/cart.py", "from ._tax import tax\ndef total(a: int): ...\n"),
    ]);
    assert_eq!(catalog_in(folder.path(), None, "shop").unwrap().targets, [Symbol::from("shop:tax")]);
    let catalog = catalog_in(folder.path(), None, "shop.cart").unwrap();
    assert_eq!(catalog.targets, [Symbol::from("shop.cart:total")]);
    assert_eq!(catalog.signatures[&catalog.targets[0]].action, Action::Call("shop:total".into()));
}

#[test]
fn types_that_refer_to_one_another_are_unfolded_only_so_far() {
    let kinds: Vec<String> = (0..40).map(|n| format!("Kind{n}")).collect();
    let classes = kinds.iter().map(|kind| format!("class {kind}(TypedDict):\n    a: 'Node'\n    b: 'list[Node]'\n"));
    let classes: String = classes.collect();
    let source =
        format!("from typing import *\n{classes}Node = Union[{}]\ndef walk(node: Kind0): ...\n", kinds.join(", "));
    let shown = targets(&catalog_of(&source));
    assert!(shown.starts_with("walk(node: {a=") && shown.len() < 5000, "{shown}");
}

#[test]
fn a_module_behind_a_proxy_keeps_its_targets() {
    let source = r#"
import sys, types
class _Proxy(types.ModuleType):
    def __getattr__(self, name): return getattr(self.module, name)
def refund(cents: int): ...
_proxy = _Proxy(__name__)
_proxy.module, sys.modules[__name__] = sys.modules[__name__], _proxy
"#;
    assert_eq!(targets(&catalog_of(source)), "refund(cents: Int)");
}
