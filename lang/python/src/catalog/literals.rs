//! The constants, regular expressions and sample text in the code that targets lead to.

use ecg_evidence::{Catalog, Value};
use ecg_lang::catalog::Pool;
use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, InterpolatedStringElement, Stmt};

use super::code::{Code, dotted, literal};
use super::facts::{Facts, Scope, Thing};
use super::patterns;
use super::usage::{Usage, add};

#[derive(Default)]
pub struct Literals<'a> {
    scopes: Vec<&'a Scope>,
    pool: Pool,
    patterns: Vec<(String, u32)>,
}

impl<'a> Literals<'a> {
    /// In the order of the code's distance from the targets.
    pub fn of(facts: &'a Facts, code: &Code<'a>, usage: &Usage) -> Self {
        let mut literals = Self::default();
        for definition in facts.reached.iter().filter_map(|place| code.function(place)) {
            let classes = facts.classes.iter().filter(|class| Some(class.symbol.name()) == definition.class);
            literals.scopes =
                facts.scopes.get(definition.file).into_iter().chain(classes.map(|class| &class.scope)).collect();
            literals.visit_body(&definition.node.body);
        }
        usage.patterns.iter().for_each(|pattern| add(&mut literals.patterns, pattern.clone()));
        let scopes = facts.classes.iter().map(|class| &class.scope).chain(facts.scopes.values());
        scopes.flat_map(Scope::values).for_each(|thing| literals.thing(thing));
        literals.scopes.clear();
        literals
    }

    /// Takes the text that an example or a test spells out.
    pub fn sample_code(&mut self, code: &str) {
        let Some(body) = crate::source::statements(code) else { return };
        let mut inner = Literals::default();
        inner.visit_body(&body);
        self.pool.sample_from(inner.pool);
    }

    pub fn sample(&mut self, text: &str) {
        self.pool.sample(text);
    }

    pub fn fill(self, catalog: &mut Catalog) {
        self.pool
            .fill(catalog, self.patterns.iter().filter_map(|(pattern, flags)| patterns::translate(pattern, *flags)));
    }

    fn constant(&mut self, value: &Value) {
        if !matches!(value, Value::Named(flag) if flag.module() == "re") {
            self.pool.constant(value);
        }
    }

    fn thing(&mut self, thing: &Thing) {
        match thing {
            Thing::Value(value) => self.constant(value),
            Thing::Pattern(pattern, flags) => add(&mut self.patterns, (pattern.clone(), *flags)),
            Thing::Table { keys, inner, patterns } => {
                keys.iter().chain(inner.iter().take(48)).for_each(|value| self.constant(value));
                patterns.iter().for_each(|pattern| add(&mut self.patterns, pattern.clone()));
            }
            _ => {}
        }
    }
}

impl<'b> Visitor<'b> for Literals<'_> {
    fn visit_stmt(&mut self, statement: &'b Stmt) {
        match statement {
            // Docstrings and messages are not what the code looks for.
            Stmt::Expr(alone) if alone.value.is_string_literal_expr() => {}
            Stmt::Raise(_) => {}
            Stmt::Assert(assert) => self.visit_expr(&assert.test),
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'b Expr) {
        if let Some(name) = dotted(expression) {
            let name = name.trim_start_matches("self.").trim_start_matches("cls.");
            let holder = name.rsplit_once('.').map_or(name, |(holder, _)| holder);
            let things = self.scopes.iter().filter_map(|scope| scope.get(name).or(scope.get(holder)));
            things.collect::<Vec<_>>().into_iter().for_each(|thing| self.thing(thing));
        } else if expression.is_literal_expr() || expression.is_unary_op_expr() {
            literal(expression).iter().for_each(|value| self.constant(value));
        }
        walk_expr(self, expression);
    }

    fn visit_interpolated_string_element(&mut self, element: &'b InterpolatedStringElement) {
        match element {
            InterpolatedStringElement::Literal(text) => self.constant(&Value::text(&*text.value)),
            InterpolatedStringElement::Interpolation(field) => self.visit_expr(&field.expression),
        }
    }

    fn visit_annotation(&mut self, _: &'b Expr) {}
}
