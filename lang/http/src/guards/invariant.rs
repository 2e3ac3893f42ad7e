//! An invariant in CEL, as an expression in the guard's language.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::operators::{
    ADD, CONDITIONAL, DIVIDE, EQUALS, GREATER, GREATER_EQUALS, IN, INDEX, LESS, LESS_EQUALS, LOGICAL_AND, LOGICAL_NOT,
    LOGICAL_OR, MODULO, MULTIPLY, NEGATE, NOT_EQUALS, SUBSTRACT,
};
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue};
use serde_json::Value as Json;

use super::dialect::{Dialect, quoted};
use super::request::fresh;

/// How tightly an expression binds, the loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Choice,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Atom,
}

type Written = Result<(String, Level), String>;

struct Translator {
    dialect: Dialect,
    /// Each variable with its code, the innermost last.
    bound: Vec<(String, String)>,
    taken: BTreeSet<String>,
}

pub fn translate(
    rule: &str,
    dialect: Dialect,
    bound: Vec<(String, String)>,
    taken: BTreeSet<String>,
) -> Result<String, String> {
    let program = cel::Program::compile(rule).map_err(|error| format!("its invariant does not parse: {error}"))?;
    let written = Translator { dialect, bound, taken }.any(program.expression());
    written.map_err(|what| format!("its invariant uses {what}, which cannot be written in a guard"))
}

fn called<'a>(expression: &'a IdedExpr, name: &str) -> Option<&'a [IdedExpr]> {
    if let Expr::Call(call) = &expression.expr { (call.func_name == name).then_some(&call.args[..]) } else { None }
}

impl Translator {
    fn any(&mut self, expression: &IdedExpr) -> Result<String, String> {
        Ok(self.write(expression)?.0)
    }

    /// In brackets, unless it binds more tightly than `level`.
    fn above(&mut self, level: Level, expression: &IdedExpr) -> Result<String, String> {
        let (code, own) = self.write(expression)?;
        Ok(if own > level { code } else { format!("({code})") })
    }

    fn list<'a>(&mut self, items: impl IntoIterator<Item = &'a IdedExpr>) -> Result<String, String> {
        Ok(items.into_iter().map(|it| self.any(it)).collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    fn write(&mut self, expression: &IdedExpr) -> Written {
        let dialect = self.dialect;
        let code = match &expression.expr {
            Expr::Call(call) => return self.call(call),
            Expr::Comprehension(it) => return self.comprehension(it),
            Expr::Ident(name) => {
                self.bound.iter().rfind(|it| it.0 == *name).ok_or_else(|| format!("`{name}`"))?.1.clone()
            }
            Expr::Select(select) => {
                let (owner, key) = (self.above(Level::Sign, &select.operand)?, quoted(&select.field));
                if select.test {
                    return Ok((format!("{key} in {owner}"), Level::Comparison));
                }
                dialect.field(&owner, &select.field)
            }
            Expr::List(list) => format!("[{}]", self.list(&list.elements)?),
            Expr::Map(map) => {
                let mut fields = Vec::new();
                for entry in &map.entries {
                    let EntryExpr::MapEntry(entry) = &entry.expr else { return Err("a message".to_owned()) };
                    let (key, value) = (self.any(&entry.key)?, self.any(&entry.value)?);
                    fields.push(dialect.either(format!("{key}: {value}"), format!("[{key}]: {value}")));
                }
                return Ok((format!("{{{}}}", fields.join(", ")), Level::Choice));
            }
            Expr::Literal(literal) => {
                let value: Json = match literal {
                    LiteralValue::Boolean(it) => (*it.inner()).into(),
                    LiteralValue::Double(it) => (*it.inner()).into(),
                    LiteralValue::Int(it) => (*it.inner()).into(),
                    LiteralValue::UInt(it) => (*it.inner()).into(),
                    LiteralValue::String(it) => it.inner().into(),
                    LiteralValue::Null => Json::Null,
                    LiteralValue::Bytes(_) => return Err("bytes".to_owned()),
                };
                dialect.literal(&value, &quoted)
            }
            _ => return Err("a message".to_owned()),
        };
        Ok((code, Level::Atom))
    }

    fn infix(&mut self, left: &IdedExpr, sign: &str, right: &IdedExpr, level: Level) -> Written {
        let (code, own) = self.write(left)?;
        let left = if own > level || own == level && level != Level::Comparison { code } else { format!("({code})") };
        Ok((format!("{left} {sign} {}", self.above(level, right)?), level))
    }

    fn call(&mut self, call: &CallExpr) -> Written {
        let (dialect, name) = (self.dialect, call.func_name.as_str());
        let operands: Vec<&IdedExpr> = call.target.as_deref().into_iter().chain(&call.args).collect();
        let is_scalar = |it: &&IdedExpr| matches!(it.expr, Expr::Literal(_));
        let is_plain = dialect.is_python() || operands.iter().any(is_scalar);
        let sign = name.trim_matches('_');
        let function = match (name, &operands[..]) {
            (LOGICAL_AND, [a, b]) => return self.infix(a, dialect.either("and", "&&"), b, Level::And),
            (LOGICAL_OR, [a, b]) => return self.infix(a, dialect.either("or", "||"), b, Level::Or),
            (LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, [a, b]) => {
                return self.infix(a, sign, b, Level::Comparison);
            }
            (EQUALS | NOT_EQUALS, [a, b]) if is_plain => {
                return self.infix(a, &format!("{sign}{}", dialect.either("", "=")), b, Level::Comparison);
            }
            (IN, [a, b]) if dialect.is_python() => return self.infix(a, "in", b, Level::Comparison),
            (ADD, [a, b]) if is_plain => return self.infix(a, sign, b, Level::Sum),
            (SUBSTRACT, [a, b]) => return self.infix(a, sign, b, Level::Sum),
            (MULTIPLY, [a, b]) => return self.infix(a, sign, b, Level::Product),
            (NEGATE, [a]) => return Ok((format!("-{}", self.above(Level::Sign, a)?), Level::Sign)),
            (LOGICAL_NOT, [a]) => {
                let (word, level) = dialect.either(("not ", Level::Not), ("!", Level::Sign));
                return Ok((format!("{word}{}", self.above(Level::Sign, a)?), level));
            }
            (INDEX, [a, b]) => return Ok((format!("{}[{}]", self.above(Level::Sign, a)?, self.any(b)?), Level::Atom)),
            (CONDITIONAL, [test, a, b]) => {
                let [test, a, b] = [test, a, b].map(|it| self.above(Level::Choice, it));
                let (test, a, b) = (test?, a?, b?);
                return Ok((
                    dialect.either(format!("{a} if {test} else {b}"), format!("{test} ? {a} : {b}")),
                    Level::Choice,
                ));
            }
            ("contains", [a, b]) if dialect.is_python() => return self.infix(b, "in", a, Level::Comparison),
            ("contains" | "startsWith" | "endsWith", [a, b]) => {
                let method = dialect.either(name.to_lowercase(), name.replace("contains", "includes"));
                return Ok((format!("{}.{method}({})", self.above(Level::Sign, a)?, self.any(b)?), Level::Atom));
            }
            (EQUALS, _) => "support.equal",
            (NOT_EQUALS, _) => return Ok((format!("!support.equal({})", self.list(operands)?), Level::Sign)),
            (IN, _) => "support.isIn",
            (ADD, _) => "support.add",
            (DIVIDE, _) => "support.divide",
            (MODULO, _) => "support.remainder",
            ("matches", _) => "support.matches",
            ("size", _) => dialect.either("len", "support.size"),
            ("int" | "uint", _) => dialect.either("int", "Math.trunc"),
            ("double", _) => dialect.either("float", "Number"),
            ("string", _) => dialect.either("str", "String"),
            _ => return Err(format!("`{name}`")),
        };
        Ok((format!("{function}({})", self.list(operands)?), Level::Atom))
    }

    /// The parser has already turned each macro into a loop, so this tells them by their steps.
    fn comprehension(&mut self, it: &ComprehensionExpr) -> Written {
        let dialect = self.dialect;
        let unknown = || "a macro other than all, exists, exists_one, map and filter".to_owned();
        if it.iter_var2.is_some() {
            return Err(unknown());
        }
        let range = self.above(Level::Sign, &it.iter_range)?;
        let range = dialect.either(range.clone(), format!("support.items({range})"));
        let item = fresh(&it.iter_var, &mut self.taken);
        self.bound.push((it.iter_var.clone(), item.clone()));
        let each = format!("for {item} in {range}");
        let written = if let Some([_, test]) = called(&it.loop_step, LOGICAL_AND) {
            let test = self.any(test)?;
            (dialect.either(format!("all({test} {each})"), format!("{range}.every(({item}) => {test})")), Level::Atom)
        } else if let Some([_, test]) = called(&it.loop_step, LOGICAL_OR) {
            let test = self.any(test)?;
            (dialect.either(format!("any({test} {each})"), format!("{range}.some(({item}) => {test})")), Level::Atom)
        } else {
            let (step, kept) = match called(&it.loop_step, CONDITIONAL) {
                Some([test, step, _]) => {
                    let test = self.above(Level::Choice, test)?;
                    (step, dialect.either(format!("{each} if {test}"), format!("{range}.filter(({item}) => {test})")))
                }
                _ => (&it.loop_step, dialect.either(each, range)),
            };
            match called(step, ADD).and_then(<[_]>::last).map(|added| &added.expr) {
                Some(Expr::List(added)) => {
                    let new = self.list(&added.elements)?;
                    (dialect.either(format!("[{new} {kept}]"), format!("{kept}.map(({item}) => ({new}))")), Level::Atom)
                }
                Some(Expr::Literal(_)) => {
                    (dialect.either(format!("sum(1 {kept}) == 1"), format!("{kept}.length === 1")), Level::Comparison)
                }
                _ => return Err(unknown()),
            }
        };
        self.bound.pop();
        Ok(written)
    }
}
