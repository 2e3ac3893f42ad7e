//! What is rewritten, and what must be left alone.

use ecg_evidence::Selection;
use ecg_lang::Rewrite;

use crate::module::Module;

fn rewritten(source: &str, wanted: impl Fn(&Rewrite) -> bool) -> String {
    let (module, targets) = (Module::new(source), [Selection::module("shop")]);
    let rewrites: Vec<Rewrite> = module.project().rewrites(&targets).into_iter().filter(wanted).collect();
    module.project().rewrite(&targets, &rewrites).pop().map_or(source.to_owned(), |(_, text)| text)
}

#[test]
fn names_messages_and_order_are_rewritten() {
    let source = r#"
_RATE = 3

def _fee(weight):
    total = weight * _RATE
    return [total + extra for extra in (1, 2)]

def fee(weight, unit="kg"):
    if weight < 0:
        raise ValueError(f"bad weight: {weight} in %s\n" % unit)
    return _fee(weight)
"#;
    insta::assert_snapshot!(rewritten(source, |_| true).trim(), @r#"
    _RATE_renamed = 3

    def fee(weight, unit="kg"):
        if weight < 0:
            raise ValueError(f"dab weight: {weight} ni %s\n" % unit)
        return _fee_renamed(weight)

    def _fee_renamed(weight):
        total_renamed = weight * _RATE_renamed
        return [total_renamed + extra for extra in (1, 2)]
    "#);
}

#[test]
fn whatever_could_be_seen_from_outside_is_left_alone() {
    let sources = [
        "__all__ = ['_a']\n_a = 1\nb = _a",
        "class A:\n    __slots__ = ('_a',)\n    def f(self): return self._a\n    def g(self): self._a = 1",
        "_a = 1\nb = dict(_a=_a)",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n    _a: int\n    def f(self): return self._a",
        "import textwrap\nclass A(textwrap.TextWrapper):\n    def _split(self, t): return self._split(t)",
        "import x\nclass M:\n    def _a(self): return self._a()\nclass A(M, x.Base): pass",
        "from os import _exit\n_exit = _exit",
        "import sys\n_getframe = sys._getframe",
        "class A:\n    def _hook(self): return 1",
        "class A:\n    def _on_x(self): return self._on_x\n    def f(self, n): return getattr(self, '_on_' + n)",
        "class A:\n    def _x(self): return self._x\n    def f(self, n): return getattr(self, f'_{n}')",
        "class A:\n    def f(self):\n        self._a = 1\n        return vars(self)",
        "class _A: pass\nname = _A.__name__",
        "def f():\n    a = 1\n    return locals()",
        "def f():\n    a = 1\n    return f'{a=}'",
        "a = 1\ndef f():\n    global a\n    a = 2",
        "a = 1\ndef f():\n    return [a for a in ()], a",
        "def f():\n    raise KeyError('two words')",
        "def f():\n    try: raise ValueError('too big')\n    except ValueError as it: return 'big' in str(it)",
        "def f():\n    '''Raises `it is far too big`.'''\n    raise ValueError('it is far too big')",
        "def f(): return 1\ndef g(a=f): return a",
        "def f(): return 1\ndef f(): return 2",
    ];
    for source in sources {
        assert_eq!(rewritten(source, |_| true), source);
    }
}

#[test]
fn a_private_target_that_is_named_keeps_its_name() {
    let module = Module::new("_A = 1\ndef _f(): return _A\n");
    let named = Selection { symbols: vec!["_f".to_owned()], ..Selection::module("shop") };
    assert_eq!(module.project().rewrites(&[named]), [Rewrite::PrivateName("_A".to_owned())]);
}
