//! What the instances of a class with an invariant depend on: the clock, and the collaborators that they await.

use ecg_evidence::{Action, Catalog, Check, Fault, Mishap, Name, Signature, Surroundings};
use oxc::allocator::Allocator;
use oxc::ast::AstKind;
use oxc::ast::ast::{Expression, TSAccessibility};
use oxc::ast_visit::Visit;
use oxc::span::GetSpan;

use crate::Layout;
use crate::source::Source;

const CLOCKS: [&str; 6] = ["Date.now", "new Date()", "performance.now", "hrtime", "setTimeout", "setInterval"];

#[derive(Default)]
struct Members<'s> {
    text: &'s str,
    /// The methods that give a promise.
    coroutines: Vec<&'s str>,
    /// Each `await this.field.method(…)`.
    awaited: Vec<[&'s str; 2]>,
    /// The fields that a test may not name.
    private: Vec<&'s str>,
}

impl<'a> Visit<'a> for Members<'_> {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        let is_private = |access: Option<TSAccessibility>| access.is_some_and(|it| it != TSAccessibility::Public);
        match kind {
            AstKind::MethodDefinition(method) => {
                let gives = method.value.return_type.as_ref().map_or("", |it| it.span.source_text(self.text));
                if method.value.r#async || gives.contains("Promise<") {
                    self.coroutines.push(method.key.span().source_text(self.text));
                }
            }
            AstKind::PropertyDefinition(field) if is_private(field.accessibility) => {
                self.private.push(field.key.span().source_text(self.text));
            }
            AstKind::FormalParameter(field) if is_private(field.accessibility) => {
                self.private.push(field.pattern.span().source_text(self.text));
            }
            AstKind::AwaitExpression(wait) => {
                if let Expression::CallExpression(call) = &wait.argument
                    && let Expression::StaticMemberExpression(method) = &call.callee
                    && let Expression::StaticMemberExpression(field) = &method.object
                    && matches!(field.object, Expression::ThisExpression(_))
                {
                    let path = [field.property.span, method.property.span].map(|it| it.source_text(self.text));
                    if !self.awaited.contains(&path) {
                        self.awaited.push(path);
                    }
                }
            }
            _ => {}
        }
    }
}

pub fn install(catalog: &mut Catalog, layout: &Layout, module: &str) {
    let is_invariant = |it: &&Signature| matches!(it.action, Action::Check(Check::Invariant(_)));
    let ruled: Vec<_> = catalog.signatures.values().filter(is_invariant).filter_map(|it| it.owner).collect();
    for (symbol, class) in &catalog.classes {
        if !ruled.iter().any(|owner| owner == symbol || class.ancestors.contains(owner)) {
            continue;
        }
        let [makers, members] = [&class.makers, &class.members]
            .map(|symbols| symbols.iter().filter_map(|it| catalog.signatures.get(it)).collect::<Vec<_>>());
        let defines = |source: &Source| members.iter().flat_map(|it| &it.location).any(|it| it.path == source.path);
        let mut around = Surroundings::default();
        for source in layout.own_files(module).iter().filter(|source| defines(source)) {
            add(&mut around, source, &makers, &members);
        }
        catalog.surroundings.insert(*symbol, around);
    }
}

fn add(around: &mut Surroundings, source: &Source, makers: &[&Signature], members: &[&Signature]) {
    let (allocator, mut found) = (Allocator::default(), Members { text: &source.text, ..Members::default() });
    found.visit_program(&source.parse(&allocator).program);
    around.reads_clock |= CLOCKS.iter().any(|words| source.text.contains(words));
    around.coroutines.extend(members.iter().map(|it| it.symbol).filter(|it| found.coroutines.contains(&it.name())));
    // Only what the caller supplies is known to be able to fail.
    let is_supplied = |field: &str| makers.iter().flat_map(|it| &it.parameters).any(|it| it.name == field);
    for path in found.awaited.iter().filter(|[field, _]| is_supplied(field) && !found.private.contains(field)) {
        let fault = |mishap| Fault { module: None, passed: None, path: path.map(Name::from).into(), call: 1, mishap };
        around.faults.extend([Mishap::Raises("globalThis:Error".into()), Mishap::Late(1)].map(fault));
    }
}
