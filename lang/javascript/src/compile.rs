//! Makes TypeScript and JSX into what Node runs. Imports and exports stay as they are written, so the output has the
//! format that `Layout::format` gives for the file.

use std::path::Path;

use ecg_lang::paths::file_name;
use oxc::allocator::Allocator;
use oxc::ast::ast::{Decorator, JSXElement, JSXFragment};
use oxc::ast_visit::{Visit, walk};
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::diagnostics::Diagnostics;
use oxc::semantic::SemanticBuilder;
use oxc::transformer::{HelperLoaderMode, JsxOptions, JsxRuntime, TransformOptions, Transformer};

use crate::layout::{Format, Layout, kinds};
use crate::source::Source;

const HELPERS: &str = include_str!("compile/helpers.js");
/// What the transformer calls its helpers by.
const CALLED: &str = "babelHelpers.";

pub struct Compiled {
    pub code: String,
    /// For each line of `code`, the user's line, from 1. `None` if no line has moved.
    pub lines: Option<Vec<u32>>,
}

/// `text` is that of `file`, perhaps with probes. Plain JavaScript comes back as it is. `Err` says why it cannot run.
pub fn compile(layout: &Layout, file: &Path, text: &str) -> Result<Compiled, String> {
    let name = file_name(file);
    let unchanged = || Ok(Compiled { code: text.to_owned(), lines: None });
    let is_typed = kinds::is_typescript(name);
    if !kinds::is_script(name) || !(is_typed || name.ends_with(".jsx") || layout.is_in_workspace(file)) {
        return unchanged();
    }
    let path = layout.path_of(file).unwrap_or_else(|| name.to_owned());
    let (source, allocator) = (Source::new(&path, file, text, 0), Allocator::default());
    let check = |diagnostics: &Diagnostics, what: &str| match diagnostics.errors().next() {
        Some(error) => {
            let line = error.labels.first().map_or(1, |label| source.line(label.offset()));
            Err(format!("{what} at {path}:{line}: {error}"))
        }
        None => Ok(()),
    };
    let parsed = source.parse(&allocator);
    check(&parsed.diagnostics, "a syntax error")?;
    let (mut program, mut needs) = (parsed.program, Needs::default());
    needs.visit_program(&program);
    if !is_typed && !needs.has_markup && needs.decorator.is_none() {
        return unchanged();
    }
    let options = options(layout, file);
    if let Some(at) = needs.decorator.filter(|_| !options.decorator.legacy) {
        return Err(format!(
            "the decorator at {path}:{} needs a build step, as ecg compiles only those of `experimentalDecorators` in \
             tsconfig.json: build the project, and name the built file",
            source.line(at)
        ));
    }
    if layout.format(file) == Format::CommonJs {
        program.source_type = program.source_type.with_commonjs(true);
    }
    let semantic = SemanticBuilder::new_compiler().with_excess_capacity(2.0).with_enum_eval(true).build(&program);
    let scoping = semantic.semantic.into_scoping();
    let transformed = Transformer::new(&allocator, file, &options).build_with_scoping(scoping, &mut program);
    check(&transformed.diagnostics, "code that needs a build step")?;

    let comments = CommentOptions::disabled();
    let options = CodegenOptions { source_map_path: Some(file.to_owned()), comments, ..CodegenOptions::default() };
    let written = Codegen::new().with_options(options).build(&program);
    let mut lines = Vec::new();
    for token in written.map.iter().flat_map(|map| map.get_tokens()) {
        let at = token.get_dst_line() as usize;
        if at >= lines.len() {
            lines.resize(at, lines.last().copied().unwrap_or(1));
            lines.push(token.get_src_line() + 1);
        }
    }
    let mut code = written.code;
    if code.contains(CALLED) && !text.contains(CALLED) {
        code = code.replace(CALLED, "__ecgHelpers().") + HELPERS;
    }
    Ok(Compiled { code, lines: Some(lines) })
}

fn options(layout: &Layout, file: &Path) -> TransformOptions {
    let settings = layout.tsconfig(file);
    let unset = oxc_resolver::CompilerOptions::default();
    let set = settings.as_ref().map_or(&unset, |it| &it.compiler_options);
    let mut options = TransformOptions { jsx: JsxOptions::enable(), ..TransformOptions::default() };
    options.helper_loader.mode = HelperLoaderMode::External;
    options.decorator.legacy = set.experimental_decorators == Some(true);
    options.decorator.emit_decorator_metadata = options.decorator.legacy && set.emit_decorator_metadata == Some(true);
    options.decorator.strict_null_checks = set.strict_null_checks.or(set.strict) == Some(true);
    options.typescript.only_remove_type_imports = set.verbatim_module_syntax == Some(true);

    // Before ES2022, TypeScript assigns fields in the constructor, and a field without a value is only a type.
    let is_old = set.target.as_ref().is_some_and(|it| matches!(it.get(2..).map(str::parse::<u32>), Some(Ok(..2022))));
    let assigns = !set.use_define_for_class_fields.unwrap_or(!is_old);
    options.typescript.remove_class_fields_without_initializer = assigns;
    options.assumptions.set_public_class_fields = assigns;

    options.jsx.display_name_plugin = false;
    if set.jsx.as_deref() == Some("react") || set.jsx_factory.is_some() {
        options.jsx.runtime = JsxRuntime::Classic;
        (options.jsx.pragma, options.jsx.pragma_frag) = (set.jsx_factory.clone(), set.jsx_fragment_factory.clone());
        set.jsx_factory.iter().for_each(|it| options.typescript.jsx_pragma = it.clone().into());
        set.jsx_fragment_factory.iter().for_each(|it| options.typescript.jsx_pragma_frag = it.clone().into());
    } else {
        options.jsx.import_source = set.jsx_import_source.clone();
    }
    options
}

#[derive(Default)]
struct Needs {
    has_markup: bool,
    /// Where the first one is.
    decorator: Option<u32>,
}

impl<'a> Visit<'a> for Needs {
    fn visit_decorator(&mut self, decorator: &Decorator<'a>) {
        self.decorator.get_or_insert(decorator.span.start);
    }

    fn visit_jsx_element(&mut self, element: &JSXElement<'a>) {
        self.has_markup = true;
        walk::walk_jsx_element(self, element);
    }

    fn visit_jsx_fragment(&mut self, _: &JSXFragment<'a>) {
        self.has_markup = true;
    }
}
