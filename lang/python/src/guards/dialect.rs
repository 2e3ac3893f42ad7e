//! The two ways to write a test.
//!
//! Every body is written once, in pytest's words, and put into unittest's afterwards. So a body may hold any plain
//! statement, `assert` and `with mock.patch(..)` among them, and call any `Helper`, but of pytest it may use only:
//!
//! - `pytest.raises`, `pytest.warns`, `pytest.fail` and `pytest.approx`
//! - `tmp_path`, and `monkeypatch.chdir`, `setenv`, `delenv` and `setattr("dotted.name", value)` outside any block
//!
//! What a fixture would give, such as a session, is a `Helper` that is a context manager, around the lines by
//! `Writer::enclose`. A case with `Effect::Database` gets Django's test database, where the project has one.

use ruff_python_ast::{CmpOp, Expr, Stmt, StmtClassDef, UnaryOp};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::splice::{self, Parts};

/// pytest's words, and what a method of a `TestCase` says for each. `approx` becomes a helper.
const WORDS: [(&str, &str); 4] = [
    ("pytest.raises", "self.assertRaises"),
    ("pytest.warns", "self.assertWarns"),
    ("pytest.fail", "self.fail"),
    ("pytest.approx", "approx"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Pytest,
    Unittest,
}

impl Dialect {
    /// That of a guard file, if it shows one.
    pub fn of(text: &str) -> Option<Self> {
        let body = splice::parse(text).body;
        let names = Parts::of(&body).names;
        let has_case = body.iter().filter_map(Stmt::as_class_def_stmt).any(is_test_case);
        let uses_pytest = names.iter().any(|name| name.id == "pytest");
        if has_case && !names.iter().any(|name| name.id == "pytestmark") {
            Some(Self::Unittest)
        } else {
            uses_pytest.then_some(Self::Pytest)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
        }
    }
}

pub fn is_test_case(class: &StmtClassDef) -> bool {
    let name = |base: &'_ Expr| match base {
        Expr::Attribute(member) => member.attr.ends_with("TestCase"),
        other => other.as_name_expr().is_some_and(|name| name.id.ends_with("TestCase")),
    };
    class.bases().iter().any(name)
}

/// What follows `self.assert` in a statement, and the arguments.
pub fn assertion(statement: &Stmt) -> Option<(&str, &[Expr])> {
    let call = statement.as_expr_stmt()?.value.as_call_expr()?;
    let member = call.func.as_attribute_expr()?;
    let name = member.attr.strip_prefix("assert")?;
    (member.value.as_name_expr()?.id == "self").then_some((name, &call.arguments.args[..]))
}

/// Statements in pytest's words, as a method of a `TestCase` has them.
pub fn translated(text: &str) -> String {
    let source = splice::parse(text);
    let restate = |statement: &&Stmt| {
        let check = statement.as_assert_stmt()?;
        let (name, mut arguments) = method(text, &check.test);
        arguments.extend(check.msg.iter().map(|message| format!("msg={}", &text[message.range()])));
        Some((statement.range(), format!("self.assert{name}({})", arguments.join(", "))))
    };
    let text = splice::apply(text, Parts::of(&source.body).statements.iter().filter_map(restate).collect());
    let reword = |place: TextRange| {
        let (old, new) = WORDS.iter().find(|(old, _)| text[place.start().into()..].starts_with(old))?;
        Some((TextRange::at(place.start(), TextSize::of(*old)), (*new).to_owned()))
    };
    splice::apply(&text, Parts::of(&splice::parse(&text).body).uses("pytest").into_iter().filter_map(reword).collect())
}

/// The end of the method's name that asserts `test`, and its arguments.
fn method(text: &str, test: &Expr) -> (&'static str, Vec<String>) {
    let spell = |expression: &Expr| text[expression.range()].to_owned();
    match test {
        Expr::Compare(compare) if compare.ops.len() == 1 => {
            let (left, right) = (spell(&compare.left), spell(&compare.comparators[0]));
            let near = right.strip_prefix("pytest.approx(").and_then(|rest| rest.strip_suffix(')'));
            if let (CmpOp::Eq, Some(near)) = (compare.ops[0], near)
                && let Ok(number) = near.replace('_', "").parse::<f64>()
            {
                // As wide as `approx` is, rounded up to a power of ten.
                let delta = format!("delta=1e{}", (number.abs() * 1e-6).max(1e-12).log10().ceil() as i32);
                return ("AlmostEqual", vec![left, near.to_owned(), delta]);
            }
            let name = match compare.ops[0] {
                CmpOp::Is if right == "None" => return ("IsNone", vec![left]),
                CmpOp::Eq => "Equal",
                CmpOp::NotEq => "NotEqual",
                CmpOp::Lt => "Less",
                CmpOp::LtE => "LessEqual",
                CmpOp::Gt => "Greater",
                CmpOp::GtE => "GreaterEqual",
                CmpOp::Is => "Is",
                CmpOp::IsNot => "IsNot",
                CmpOp::In => "In",
                CmpOp::NotIn => "NotIn",
            };
            (name, vec![left, right])
        }
        Expr::UnaryOp(negation) if negation.op == UnaryOp::Not => ("False", vec![spell(&negation.operand)]),
        Expr::Call(call) if spell(&call.func) == "isinstance" => {
            ("IsInstance", call.arguments.args.iter().map(spell).collect())
        }
        _ => ("True", vec![spell(test)]),
    }
}
