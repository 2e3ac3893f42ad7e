//! A name that is only a type can be imported and exported like any other, but is gone when the code runs.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use oxc::allocator::Allocator;
use oxc::ast::ast::{ImportDeclarationSpecifier, ImportOrExportKind, Program, Statement};
use oxc::semantic::SemanticBuilder;
use oxc::syntax::module_record::ExportImportName;

use crate::layout::{Format, Layout, kinds, read, text_of};
use crate::source::Source;

/// Marks such names as `type`, which the transformer cannot know from one file.
pub fn mark(layout: &Layout, file: &Path, program: &mut Program) {
    let is_type = |specifier: &str, name: &str| types_from(layout, &[file], specifier).contains(name);
    for statement in program.body.iter_mut() {
        match statement {
            Statement::ImportDeclaration(import) => {
                let from = import.source.value;
                for specifier in import.specifiers.iter_mut().flat_map(|all| all.iter_mut()) {
                    if let ImportDeclarationSpecifier::ImportSpecifier(it) = specifier
                        && is_type(&from, &it.imported.name())
                    {
                        it.import_kind = ImportOrExportKind::Type;
                    }
                }
            }
            Statement::ExportFromDeclaration(export) => {
                let from = export.source.value;
                let types = export.specifiers.iter_mut().filter(|it| is_type(&from, &it.local.name()));
                types.for_each(|it| it.export_kind = ImportOrExportKind::Type);
            }
            _ => {}
        }
    }
}

/// What a module exports only as types. `trail` is the files that led here, the importer last.
fn types_from(layout: &Layout, trail: &[&Path], specifier: &str) -> Arc<BTreeSet<String>> {
    let found = trail.last().and_then(|from| layout.resolve(from, specifier, Format::Module).ok()?);
    let file = found.filter(|it| kinds::is_typescript(text_of(it)) && !trail[1..].contains(&it.as_path()));
    let Some(file) = file else { return Arc::default() };
    layout.erased.get(file.clone(), || {
        let (source, allocator) = (Source::new("", &file, &read(&file), 0), Allocator::default());
        let parsed = source.parse(&allocator);
        let scoping = SemanticBuilder::new().build(&parsed.program).semantic.into_scoping();
        let (record, trail) = (&parsed.module_record, [trail, &[file.as_path()]].concat());
        let (mut types, mut values) = (BTreeSet::new(), BTreeSet::new());
        for entry in &record.star_export_entries {
            types.extend(entry.module_request.iter().flat_map(|it| (*types_from(layout, &trail, &it.name)).clone()));
        }
        for entry in record.local_export_entries.iter().chain(&record.indirect_export_entries) {
            let oxc::syntax::module_record::ExportExportName::Name(name) = &entry.export_name else { continue };
            let is_type = match (&entry.module_request, &entry.import_name) {
                (Some(from), ExportImportName::Name(it)) => {
                    types_from(layout, &trail, &from.name).contains(it.name.as_str())
                }
                (Some(_), _) => false,
                (None, _) => entry.local_name.name().is_some_and(|local| {
                    let mut symbols = scoping.iter_bindings_in(scoping.root_scope_id());
                    let symbol = symbols.find(|it| scoping.symbol_name(*it) == local.as_str());
                    symbol.map(|it| scoping.symbol_flags(it)).is_some_and(|it| !it.is_value() && !it.is_import())
                }),
            };
            if is_type || entry.is_type { &mut types } else { &mut values }.insert(name.name.to_string());
        }
        Arc::new(&types - &values)
    })
}
