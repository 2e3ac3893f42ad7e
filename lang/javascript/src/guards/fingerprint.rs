//! What a test does and asserts, whatever its title, layout, types and variables.

use std::collections::BTreeMap;

use ecg_lang::Fingerprint;
use ecg_lang::writing::text::digest;
use oxc::allocator::Allocator;
use oxc::ast::AstKind;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};

use super::contents::{Contents, body, called, chain, source};
use super::helpers::is_helper;
use super::imports::Binding;

pub fn fingerprints(text: &str) -> Vec<Fingerprint> {
    let (source, allocator) = (source("", text), Allocator::default());
    let Ok(contents) = Contents::read(&source, &allocator) else { return Vec::new() };
    let mut file = Walk::default();
    for ((specifier, binding), local) in contents.locals() {
        // A file may move, and the runner's names may be globals.
        let module = specifier.trim_start_matches(['.', '/']);
        let meaning = match binding {
            _ if ["vitest", "@jest/globals", "node:test"].contains(&module) || module.contains("node:assert") => {
                continue;
            }
            Binding::Named(name) => format!(" {module}.{name}"),
            _ => format!(" {module}"),
        };
        file.names.insert(local.clone(), meaning);
    }
    let surroundings: String =
        contents.rest.iter().map(|it| file.clone().spell(|walk| walk.visit_statement(it))).collect();
    let print = |test: &super::contents::Found| {
        let mut walk = file.clone();
        walk.function(test.function);
        std::mem::take(&mut walk.unused).into_values().for_each(|claim| walk.claims.push(claim));
        let whole = digest(&format!("{}{}", test.modifiers.join("."), walk.claims.concat()), 8);
        walk.implied.extend(walk.claims.iter().cloned());
        walk.claims.sort();
        walk.claims.dedup();
        Fingerprint {
            name: test.title.clone(),
            row: None,
            lines: source.line(test.statement.start)..=source.line(test.statement.end),
            whole,
            claims: walk.claims,
            implied: walk.implied,
            expected_failure: (!test.mark.is_empty()).then(|| digest("failing", 5)),
            surroundings: digest(&surroundings, 8),
        }
    };
    contents.tests.iter().map(print).collect()
}

#[derive(Clone, Default)]
struct Walk {
    /// What each import and constant stands for.
    names: BTreeMap<String, String>,
    text: String,
    claims: Vec<String>,
    implied: Vec<String>,
    /// The claim of each constant that nothing has read yet: that its value can be computed.
    unused: BTreeMap<String, String>,
    /// What could excuse the statements in hand: a helper around them, or an earlier return.
    excuses: String,
    has_returned: bool,
    /// How deep inside functions, conditions and handlers the walk is, where a call may not happen or not count.
    depth: usize,
}

impl Walk {
    fn spell(&mut self, visit: impl FnOnce(&mut Self)) -> String {
        let outer = std::mem::take(&mut self.text);
        visit(self);
        std::mem::replace(&mut self.text, outer)
    }

    fn claim(&self, text: &str) -> String {
        let excuses = format!("{}{}", self.excuses, if self.has_returned { "return" } else { "" });
        digest(text, 5) + &if excuses.is_empty() { String::new() } else { format!("~{}", digest(&excuses, 3)) }
    }

    fn function(&mut self, function: &Expression) {
        match (body(function), function) {
            (Some(body), _) => body.statements.iter().for_each(|it| self.statement(it)),
            (_, Expression::ArrowFunctionExpression(arrow)) => {
                arrow.get_expression().into_iter().for_each(|it| self.expression(it))
            }
            _ => self.expression(function),
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::EmptyStatement(_) => {}
            Statement::ExpressionStatement(it) => self.expression(&it.expression),
            Statement::VariableDeclaration(all)
                if all.declarations.iter().all(|it| it.id.is_binding_identifier() && it.init.is_some()) =>
            {
                for it in &all.declarations {
                    let text = self.spell(|walk| it.init.iter().for_each(|value| walk.visit_expression(value)));
                    let name = it.id.get_identifier_name().map(|name| name.to_string()).unwrap_or_default();
                    let earlier = self.unused.insert(name.clone(), self.claim(&text));
                    self.claims.extend(earlier);
                    self.names.insert(name, text);
                }
            }
            _ => {
                self.depth += 1;
                let text = self.spell(|walk| walk.visit_statement(statement));
                self.depth -= 1;
                self.claims.push(self.claim(&text));
                self.has_returned |= text.contains("ReturnStatement");
            }
        }
    }

    fn expression(&mut self, expression: &Expression) {
        let helped =
            called(expression).filter(|call| matches!(chain(&call.callee)[..], [(name, _)] if is_helper(name)));
        let arguments: Vec<_> =
            helped.iter().flat_map(|call| &call.arguments).filter_map(Argument::as_expression).collect();
        if let (Some(call), Some(action)) = (helped, arguments.iter().rposition(|it| it.is_function())) {
            let others = arguments.iter().enumerate().filter(|(at, _)| *at != action).map(|(_, it)| *it);
            let excuse = self.spell(|walk| others.chain([&call.callee]).for_each(|it| walk.visit_expression(it)));
            let length = self.excuses.len();
            self.excuses += &excuse;
            self.function(arguments[action]);
            return self.excuses.truncate(length);
        }
        let text = self.spell(|walk| walk.visit_expression(expression));
        self.claims.push(self.claim(&text));
    }
}

impl<'a> Visit<'a> for Walk {
    fn visit_expression(&mut self, expression: &Expression<'a>) {
        match expression.get_inner_expression() {
            Expression::Identifier(name) => {
                self.unused.remove(name.name.as_str());
                match self.names.get(name.name.as_str()) {
                    Some(meaning) => self.text += meaning,
                    None => self.text += &format!(" {}", name.name),
                }
            }
            Expression::StaticMemberExpression(member) => {
                self.visit_expression(&member.object);
                self.text += &format!(".{}", member.property.name);
            }
            call @ Expression::CallExpression(_) => {
                let text = self.spell(|walk| walk::walk_expression(walk, call));
                if self.depth == 0 {
                    self.implied.push(self.claim(&text));
                }
                self.text += &text;
            }
            other => {
                let is_doubtful = other.is_function()
                    || matches!(other, Expression::LogicalExpression(_) | Expression::ConditionalExpression(_));
                self.depth += usize::from(is_doubtful);
                walk::walk_expression(self, other);
                self.depth -= usize::from(is_doubtful);
            }
        }
    }

    fn visit_property_key(&mut self, key: &PropertyKey<'a>) {
        match key.static_name() {
            Some(name) => self.text += &format!("{name:?}"),
            None => walk::walk_property_key(self, key),
        }
    }

    fn visit_ts_type_annotation(&mut self, _: &TSTypeAnnotation<'a>) {}

    fn enter_node(&mut self, kind: AstKind<'a>) {
        let detail = match kind {
            AstKind::StringLiteral(it) => format!("{:?}", it.value.as_str()),
            AstKind::NumericLiteral(it) => it.value.to_string(),
            AstKind::BooleanLiteral(it) => it.value.to_string(),
            AstKind::BigIntLiteral(it) => it.value.to_string(),
            AstKind::RegExpLiteral(it) => it.regex.to_string(),
            AstKind::TemplateElement(it) => it.value.raw.to_string(),
            AstKind::IdentifierReference(it) => it.name.to_string(),
            AstKind::IdentifierName(it) => it.name.to_string(),
            AstKind::BindingIdentifier(it) => it.name.to_string(),
            AstKind::BinaryExpression(it) => it.operator.as_str().to_owned(),
            AstKind::LogicalExpression(it) => it.operator.as_str().to_owned(),
            AstKind::UnaryExpression(it) => it.operator.as_str().to_owned(),
            AstKind::UpdateExpression(it) => it.operator.as_str().to_owned(),
            AstKind::AssignmentExpression(it) => it.operator.as_str().to_owned(),
            _ => String::new(),
        };
        self.text += &format!("{:?}({detail}", kind.ty());
    }

    fn leave_node(&mut self, _: AstKind<'a>) {
        self.text.push(')');
    }
}

#[cfg(test)]
mod tests {
    fn last(body: &str) -> ecg_lang::Fingerprint {
        super::fingerprints(&format!("import * as shop from '../shop';\nimport {{ f }} from '../shop';\n{body}\n"))
            .pop()
            .unwrap()
    }

    const PLAIN: &str = "test('a', () => { expect(f('a', { b: 1 })).toBe(2.5); });";

    #[test]
    fn only_what_a_test_does_counts() {
        for same in [
            "it(\"b\", function () {\n  // So.\n  expect(f(\"a\", {\n 'b': 0x1,\n })).toBe(2.50)\n})",
            "describe('all', () => { test('a', () => { const got: any = f('a' as never, { b: 1 }); expect(got).toBe(2.5); }); });",
            "test.failing('a', () => expect(f('a', { b: 1 })).toBe(2.5));",
        ] {
            assert_eq!(last(same).whole, last(PLAIN).whole, "{same}");
        }
        assert_ne!(last(&PLAIN.replace("test", "test.skip")).whole, last(PLAIN).whole);
    }

    #[test]
    fn a_claim_outlasts_only_what_implies_it() {
        let claim = &last(PLAIN).claims[0];
        for (body, is_kept) in [
            ("expect(f()).toBe(1); expect(f('a', { b: 1 })).toBe(2.5)", true),
            ("expect(f('a', { b: 1 })).toBe(3.5)", false),
            ("expect(f('a', { b: 1 })).not.toBe(2.5)", false),
            ("return; expect(f('a', { b: 1 })).toBe(2.5)", false),
            ("f() && expect(f('a', { b: 1 })).toBe(2.5)", false),
            ("try { expect(f('a', { b: 1 })).toBe(2.5) } catch {}", false),
        ] {
            assert_eq!(last(&format!("test('a', () => {{ {body} }})")).upholds(claim), is_kept, "{body}");
        }
        assert!(
            last(PLAIN)
                .upholds(&last("test('a', async () => { await noCrash('E', /a/, () => f('a', { b: 1 })) })").claims[0])
        );
    }
}
