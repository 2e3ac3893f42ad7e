//! Imports and exports, which are reads from and stores to one object for each file.

use ecg_evidence::Name;
use oxc::ast::ast::*;
use oxc::ast_visit::Visit;

use super::graph::Id;
use super::walk::Walker;

fn name(name: &ModuleExportName) -> Name {
    name.name().as_str().into()
}

impl Walker<'_> {
    pub fn imported(&mut self, specifier: &str) -> Id {
        (self.import)(specifier).unwrap_or_else(|| self.graph.fresh())
    }

    pub fn module_declaration(&mut self, it: &ModuleDeclaration) {
        match it {
            ModuleDeclaration::ImportDeclaration(import) => {
                let module = self.imported(import.source.value.as_str());
                for specifier in import.specifiers.iter().flatten() {
                    let value = match specifier {
                        ImportDeclarationSpecifier::ImportSpecifier(it) => self.graph.part(module, name(&it.imported)),
                        ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => module,
                        ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => {
                            let default = self.graph.part(module, "default".into());
                            self.graph.either(&[default, module])
                        }
                    };
                    self.declare(specifier.local(), value);
                }
            }
            ModuleDeclaration::ExportDeclaration(export) => {
                self.visit_declaration(&export.declaration);
                let names = match &export.declaration {
                    Declaration::VariableDeclaration(it) => {
                        it.declarations.iter().flat_map(|it| it.id.get_binding_identifiers()).collect()
                    }
                    other => Vec::from_iter(other.id()),
                };
                for name in names {
                    let nothing = self.graph.fresh();
                    let value = self.declare(name, nothing);
                    self.graph.store(value, name.name.as_str().into(), self.exports);
                }
            }
            ModuleDeclaration::ExportNamedDeclaration(export) => {
                for specifier in &export.specifiers {
                    if let ModuleExportName::IdentifierReference(local) = &specifier.local
                        && let Some(value) = self.named(local)
                    {
                        self.graph.store(value, name(&specifier.exported), self.exports);
                    }
                }
            }
            ModuleDeclaration::ExportFromDeclaration(export) => {
                let module = self.imported(export.source.value.as_str());
                for specifier in &export.specifiers {
                    let value = self.graph.part(module, name(&specifier.local));
                    self.graph.store(value, name(&specifier.exported), self.exports);
                }
            }
            ModuleDeclaration::ExportAllDeclaration(export) => {
                let module = self.imported(export.source.value.as_str());
                match &export.exported {
                    Some(exported) => self.graph.store(module, name(exported), self.exports),
                    None => self.graph.flow(module, self.exports),
                }
            }
            ModuleDeclaration::ExportDefaultDeclaration(export) => {
                let value = match &export.declaration {
                    ExportDefaultDeclarationKind::FunctionDeclaration(it) => {
                        self.function(it, it.span.start, None, None)
                    }
                    ExportDefaultDeclarationKind::ClassDeclaration(it) => self.class(it),
                    other => self.value_or_fresh(other.as_expression()),
                };
                self.graph.store(value, "default".into(), self.exports);
            }
            _ => {}
        }
    }
}
