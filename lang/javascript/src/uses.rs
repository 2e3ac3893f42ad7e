//! Where a file mentions what another package offers, from its syntax alone.

use std::collections::HashMap;

use ecg_evidence::Symbol;
use ecg_lang::Use;
use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::GetSpan;

use crate::names::required;
use crate::source::Source;

/// A module, and a path in it. A module and its default export both have the empty path.
type Meaning = (String, String);

#[derive(Default)]
struct Mentions {
    imported: HashMap<String, Meaning>,
    /// The modules that are imported, and where.
    modules: Vec<(String, u32)>,
    meant: Vec<(Meaning, u32)>,
    /// Members of something that no import explains.
    members: Vec<(String, u32)>,
}

fn member((module, path): Meaning, name: &str) -> Meaning {
    let parts = [path.as_str(), name].into_iter().flat_map(|it| it.split('.'));
    (module, parts.filter(|it| !["", "default", "prototype", "new"].contains(it)).collect::<Vec<_>>().join("."))
}

/// `name` of `@scope/name/lib/x` too.
fn package(specifier: &str) -> String {
    specifier.split('/').take(if specifier.starts_with('@') { 2 } else { 1 }).collect::<Vec<_>>().join("/")
}

impl Mentions {
    fn resolve(&self, expr: &Expression) -> Option<Meaning> {
        match expr.get_inner_expression() {
            Expression::Identifier(it) => self.imported.get(it.name.as_str()).cloned(),
            Expression::CallExpression(it) => Some((required(it)?.to_owned(), String::new())),
            Expression::AwaitExpression(it) => self.resolve(&it.argument),
            Expression::ImportExpression(it) => match &it.source {
                Expression::StringLiteral(module) => Some((module.value.to_string(), String::new())),
                _ => None,
            },
            Expression::StaticMemberExpression(it) => Some(member(self.resolve(&it.object)?, &it.property.name)),
            _ => None,
        }
    }

    fn bind(&mut self, name: &BindingIdentifier, meaning: Meaning) {
        self.modules.push((meaning.0.clone(), name.span.start));
        self.meant.extend((!meaning.1.is_empty()).then(|| (meaning.clone(), name.span.start)));
        self.imported.insert(name.name.to_string(), meaning);
    }

    fn bind_pattern(&mut self, pattern: &BindingPattern, meaning: Meaning) {
        let BindingPattern::ObjectPattern(pattern) = pattern else {
            return pattern.get_binding_identifier().into_iter().for_each(|name| self.bind(name, meaning.clone()));
        };
        for property in &pattern.properties {
            if let Some(key) = property.key.static_name() {
                self.bind_pattern(&property.value, member(meaning.clone(), &key));
            }
        }
    }
}

impl<'a> Visit<'a> for Mentions {
    fn visit_import_declaration(&mut self, it: &ImportDeclaration<'a>) {
        let module = (it.source.value.to_string(), String::new());
        self.modules.push((module.0.clone(), it.span.start));
        for specifier in it.specifiers.iter().flatten().filter(|_| !it.import_kind.is_type()) {
            let name = match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(it) => it.imported.name().as_str(),
                _ => "",
            };
            self.bind(specifier.local(), member(module.clone(), name));
        }
    }

    fn visit_export_from_declaration(&mut self, it: &ExportFromDeclaration<'a>) {
        let module = (it.source.value.to_string(), String::new());
        self.modules.push((module.0.clone(), it.span.start));
        self.meant.extend(it.specifiers.iter().map(|it| (member(module.clone(), &it.local.name()), it.span.start)));
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        match it.init.as_ref().and_then(|value| self.resolve(value)) {
            Some(meaning) => self.bind_pattern(&it.id, meaning),
            None => walk::walk_variable_declarator(self, it),
        }
    }

    fn visit_expression(&mut self, it: &Expression<'a>) {
        let Some(meaning) = self.resolve(it) else { return walk::walk_expression(self, it) };
        self.modules.push((meaning.0.clone(), it.span().start));
        self.meant.push((meaning, it.span().start));
    }

    fn visit_static_member_expression(&mut self, it: &StaticMemberExpression<'a>) {
        self.members.push((it.property.name.to_string(), it.property.span.start));
        walk::walk_static_member_expression(self, it);
    }
}

/// For each symbol, its uses in the files.
pub fn uses(files: impl IntoIterator<Item = Source>, symbols: &[Symbol]) -> Vec<Vec<Use>> {
    let packages: Vec<String> = symbols.iter().map(|it| package(it.module())).collect();
    let mut found = vec![Vec::new(); symbols.len()];
    for source in files.into_iter().filter(|it| packages.iter().any(|name| it.text.contains(name))) {
        let (allocator, mut mentions) = (Allocator::default(), Mentions::default());
        mentions.visit_program(&source.parse(&allocator).program);
        for ((symbol, name), found) in symbols.iter().zip(&packages).zip(&mut found) {
            let wanted = member((symbol.module().to_owned(), String::new()), symbol.path());
            let is_meant = |(module, path): &Meaning| {
                *module == wanted.0 && (*path == wanted.1 || path.starts_with(&format!("{}.", wanted.1)))
            };
            let mut places: Vec<(u32, bool)> = match symbol.path() {
                "" => mentions.modules.iter().filter(|it| it.0 == wanted.0).map(|it| (it.1, true)).collect(),
                _ => mentions.meant.iter().filter(|it| is_meant(&it.0)).map(|it| (it.1, true)).collect(),
            };
            if symbol.path().contains('.') && mentions.modules.iter().any(|it| package(&it.0) == *name) {
                places.extend(mentions.members.iter().filter(|it| it.0 == symbol.name()).map(|it| (it.1, false)));
            }
            found.extend(places.into_iter().map(|(at, is_certain)| Use { location: source.location(at), is_certain }));
            found.dedup();
        }
    }
    found
}
