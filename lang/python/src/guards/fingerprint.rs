//! What a test does and asserts, whatever its name, layout, variables and place in a table.

use std::collections::BTreeMap;

use ruff_python_ast::{BoolOp, CmpOp, Decorator, Expr, ExprCall, Stmt, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::dialect;
use super::spelling::{Names, Spelling, digest};
use crate::source::Source;
use ecg_lang::Fingerprint;

/// The values of one row's parameters.
type Row<'a> = Vec<(String, &'a Expr)>;

struct File<'a> {
    source: &'a Source,
    names: Names,
    tables: BTreeMap<&'a str, &'a Expr>,
    tests: Vec<&'a StmtFunctionDef>,
    surroundings: String,
}

pub fn fingerprints(text: &str) -> Vec<Fingerprint> {
    let source = Source::parse("", text.trim_start_matches('\u{feff}').replace("\r\n", "\n"), 0);
    let (names, tables, tests, surroundings) = Default::default();
    let mut file = File { source: &source, names, tables, tests, surroundings };
    source.body.iter().for_each(|statement| _ = file.names.import(statement));
    file.read(&source.body);
    file.tests.iter().flat_map(|test| file.rows(test)).collect()
}

impl<'a> File<'a> {
    fn read(&mut self, body: &'a [Stmt]) {
        for statement in body {
            match statement {
                Stmt::Import(_) | Stmt::ImportFrom(_) => {}
                Stmt::Expr(text) if text.value.is_string_literal_expr() => {}
                Stmt::FunctionDef(test) if test.name.starts_with("test") => self.tests.push(test),
                Stmt::ClassDef(class) if class.name.starts_with("Test") || dialect::is_test_case(class) => {
                    self.read(&class.body)
                }
                _ => {
                    self.surroundings += &Spelling::of_statement(&self.names, statement).text;
                    self.names.define(statement);
                    if let Stmt::Assign(assignment) = statement
                        && let [Expr::Name(name)] = &assignment.targets[..]
                    {
                        self.tables.insert(name.id.as_str(), &assignment.value);
                    }
                }
            }
        }
    }

    fn items(&self, list: &'a Expr) -> Option<&'a [Expr]> {
        match list.as_name_expr().and_then(|name| self.tables.get(name.id.as_str()).copied()).unwrap_or(list) {
            Expr::List(list) => Some(&list.elts),
            Expr::Tuple(tuple) => Some(&tuple.elts),
            _ => None,
        }
    }

    /// Nothing, unless the table is written out.
    fn table(&self, call: &'a ExprCall) -> Option<Vec<Row<'a>>> {
        let text = |name: &Expr| Some(name.as_string_literal_expr()?.value.to_str().to_owned());
        let heading = call.arguments.find_argument_value("argnames", 0)?;
        let names: Vec<String> = match text(heading) {
            Some(names) => names.split(',').map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect(),
            None => self.items(heading)?.iter().map(text).collect::<Option<_>>()?,
        };
        let row = |row: &'a Expr| {
            let cells = match called(row, "param") {
                Some(call) => &call.arguments.args[..],
                None if names.len() == 1 && heading.is_string_literal_expr() => std::slice::from_ref(row),
                None => self.items(row)?,
            };
            Some(names.iter().cloned().zip(cells).collect())
        };
        self.items(call.arguments.find_argument_value("argvalues", 1)?)?.iter().map(row).collect()
    }

    fn rows(&self, test: &'a StmtFunctionDef) -> Vec<Fingerprint> {
        let tables = test.decorator_list.iter().filter_map(|it| called(&it.expression, "parametrize"));
        let tables: Vec<_> = tables.map(|call| self.table(call)).collect::<Option<_>>().unwrap_or_default();
        let rows = tables.iter().fold(vec![Row::new()], |rows, table| {
            rows.iter().flat_map(|row| table.iter().map(move |more| [&row[..], more].concat())).collect()
        });
        let print = |(at, row): (usize, &Row)| {
            let mut walk = Walk { names: self.names.clone(), ..Walk::default() };
            for (name, cell) in row {
                walk.names.bind(name, &Spelling::of(&self.names, cell));
            }
            let marks = test.decorator_list.iter().filter_map(|decorator| walk.decorator(decorator));
            let marks: String = marks.collect();
            walk.body(&test.body);
            std::mem::take(&mut walk.unused).into_values().for_each(|claim| walk.claims.push(claim));
            walk.implied.extend(walk.claims.iter().cloned());
            walk.claims.sort();
            walk.claims.dedup();
            Fingerprint {
                name: test.name.to_string(),
                row: (!tables.is_empty()).then_some(at),
                lines: self.source.line(test.start())..=self.source.line(test.end()),
                whole: digest(&format!("{}{}", walk.whole, walk.claims.concat()), 8),
                claims: walk.claims,
                implied: walk.implied,
                expected_failure: (!marks.is_empty()).then(|| digest(&marks, 5)),
                surroundings: digest(&self.surroundings, 8),
            }
        };
        rows.iter().enumerate().map(print).collect()
    }
}

fn last_name(expression: &Expr) -> &str {
    match expression {
        Expr::Name(name) => &name.id,
        Expr::Attribute(attribute) => &attribute.attr,
        Expr::Call(call) => last_name(&call.func),
        _ => "",
    }
}

fn called<'a>(expression: &'a Expr, name: &str) -> Option<&'a ExprCall> {
    expression.as_call_expr().filter(|call| last_name(&call.func) == name)
}

#[derive(Default)]
struct Walk {
    names: Names,
    whole: String,
    claims: Vec<String>,
    implied: Vec<String>,
    /// The claim of each variable that nothing has read yet: that its value can be computed.
    unused: BTreeMap<String, String>,
    /// The errors that the statements in hand must raise.
    awaited: String,
    /// What could excuse the statements in hand: a condition, a handler, a context manager or an earlier return.
    excuses: String,
    has_returned: bool,
}

impl Walk {
    /// Gives the spelling of an expected-failure mark.
    fn decorator(&mut self, Decorator { expression, .. }: &Decorator) -> Option<String> {
        let function = expression.as_call_expr().map_or(expression, |call| &call.func);
        let is_mark = function.as_attribute_expr().is_some_and(|it| last_name(&it.value) == "mark");
        match last_name(expression) {
            "parametrize" | "guard" => {}
            "xfail" | "expectedFailure" => return Some(Spelling::without(&self.names, expression, "reason").text),
            _ if is_mark => self.whole += &Spelling::of(&self.names, expression).text,
            _ => self.excuses += &Spelling::of(&self.names, expression).text,
        }
        None
    }

    fn claim(&self, text: &str) -> String {
        let excuses = format!("{}{}", self.excuses, if self.has_returned { "return" } else { "" });
        let excuse = if excuses.is_empty() { String::new() } else { format!("~{}", digest(&excuses, 3)) };
        digest(&format!("{}{text}", self.awaited), 5) + &excuse
    }

    fn note(&mut self, spelling: Spelling) -> String {
        self.unused.retain(|name, _| !spelling.read.contains(name));
        let calls: Vec<_> = spelling.calls.iter().map(|call| self.claim(call)).collect();
        self.implied.extend(calls);
        spelling.text
    }

    fn spell(&mut self, expression: &Expr) -> String {
        self.note(Spelling::of(&self.names, expression))
    }

    fn assert(&mut self, test: &Expr) {
        match test {
            Expr::BoolOp(all) if all.op == BoolOp::And => all.values.iter().for_each(|it| self.assert(it)),
            Expr::Compare(it) if matches!(*it.ops, [CmpOp::Eq | CmpOp::Is]) => {
                self.equate([&it.left, &it.comparators[0]])
            }
            _ => {
                let text = format!("assert {}", self.spell(test));
                self.claims.push(self.claim(&text));
            }
        }
    }

    fn equate(&mut self, sides: [&Expr; 2]) {
        let mut sides = sides.map(|side| self.spell(side));
        sides.sort();
        self.claims.push(self.claim(&sides.join("=")));
    }

    fn within(&mut self, excuse: &str, body: &[Stmt]) {
        let length = self.excuses.len();
        self.excuses += excuse;
        self.body(body);
        self.excuses.truncate(length);
    }

    fn body(&mut self, body: &[Stmt]) {
        for statement in body {
            if self.names.import(statement) {
                continue;
            }
            match statement {
                Stmt::Pass(_) => {}
                Stmt::Expr(it) if it.value.is_string_literal_expr() => {}
                Stmt::Assign(it) if matches!(it.targets[..], [Expr::Name(_)]) => {
                    let text = self.spell(&it.value);
                    let earlier = self.unused.insert(last_name(&it.targets[0]).to_owned(), self.claim(&text));
                    self.claims.extend(earlier);
                    self.names.define(statement);
                }
                Stmt::With(it) => {
                    let (length, mut excuse) = (self.awaited.len(), String::new());
                    for item in &it.items {
                        let manager = &item.context_expr;
                        self.whole += &Spelling::of(&self.names, manager).exact;
                        let text = self.note(Spelling::without(&self.names, manager, "match"));
                        let is_awaited =
                            matches!(last_name(manager), "raises" | "warns" | "assertRaises" | "assertWarns");
                        *(if is_awaited { &mut self.awaited } else { &mut excuse }) += &text;
                        if let Some(name) = &item.optional_vars {
                            self.names.bind(last_name(name), &Spelling::of(&self.names, manager));
                        }
                    }
                    self.within(&excuse, &it.body);
                    self.awaited.truncate(length);
                }
                Stmt::If(it) if it.elif_else_clauses.is_empty() => {
                    let condition = self.spell(&it.test);
                    self.within(&condition, &it.body);
                }
                _ => {
                    let spelling = Spelling::of_statement(&self.names, statement);
                    self.whole += &spelling.exact;
                    let defines = matches!(statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_));
                    self.has_returned |= spelling.returns && !defines;
                    match (statement, dialect::assertion(statement)) {
                        (Stmt::Assert(it), _) => self.assert(&it.test),
                        (_, Some(("Equal" | "Is", [first, second, ..]))) => self.equate([first, second]),
                        (_, Some(("True", [test, ..]))) => self.assert(test),
                        _ if defines => _ = self.note(spelling),
                        _ => {
                            let text = self.note(spelling);
                            self.claims.push(self.claim(&text));
                        }
                    }
                    self.names.define(statement);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    fn last(body: &str) -> ecg_lang::Fingerprint {
        super::fingerprints(&format!("import pytest\nimport shop\nfrom shop import f\n{body}\n")).pop().unwrap()
    }

    const PLAIN: &str = "def test_a():\n    assert f('a', 1) == [2.5]";

    #[test]
    fn only_what_a_test_does_counts() {
        for same in [
            "def test_b():\n    'Why.'\n    assert shop.f(\n        \"a\", 0x1,  # so\n    ) == [2.50]",
            "class TestIt:\n    def test_a(self):\n        got = f('a', 1)\n        assert got == [2.5]",
            "@pytest.mark.parametrize('a, b', [(0, 0), pytest.param(1, [2.5])])\ndef test_a(a, b):\n    assert f('a', a) == b",
        ] {
            assert_eq!(last(same).whole, last(PLAIN).whole, "{same}");
        }
    }

    #[test]
    fn a_claim_outlasts_only_what_implies_it() {
        let claim = &last(PLAIN).claims[0];
        for (body, is_kept) in [
            ("assert [pytest.approx(2.5)] == f('a', 1) and f(), 'why'", true),
            ("assert f('a', 1) == [3.5]", false),
            ("assert f('a', 1) == [pytest.approx(2.5, rel=1)]", false),
            ("assert f('a', 1) == [2.5] or True", false),
            ("return\n    assert f('a', 1) == [2.5]", false),
            ("if f():\n        assert f('a', 1) == [2.5]", false),
            ("try:\n        assert f('a', 1) == [2.5]\n    except Exception:\n        pass", false),
        ] {
            assert_eq!(last(&format!("def test_a():\n    {body}")).upholds(claim), is_kept, "{body}");
        }
        assert!(last(PLAIN).upholds(&last("def test_a():\n    with no_crash(E):\n        f('a', 1)").claims[0]));
    }
}
