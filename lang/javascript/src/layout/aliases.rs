//! The aliases in Jest's and Vite's settings. These are programs, so they are read and never run.

use std::fs;
use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::{Expression, ObjectExpression, ObjectProperty, ObjectPropertyKind, StringLiteral, TemplateElement};
use oxc::ast_visit::{Visit, walk};
use regex::Regex;

use super::kinds::EXTENSIONS;
use crate::manifest::Manifest;
use crate::source::Source;

pub struct Alias {
    pattern: Regex,
    /// With `$1` for a group.
    meanings: Vec<String>,
    /// Jest replaces the whole specifier, and Vite what matched.
    is_whole: bool,
}

impl Alias {
    pub fn apply(&self, specifier: &str) -> Vec<String> {
        let Some(found) = self.pattern.captures(specifier) else { return Vec::new() };
        let meant = |meaning: &String| {
            let group = |at| found.get(at).map_or("", |it| it.as_str());
            let meant = (1..10).fold(meaning.clone(), |text, at| text.replace(&format!("${at}"), group(at)));
            if self.is_whole { meant } else { self.pattern.replace(specifier, regex::NoExpand(&meant)).into_owned() }
        };
        self.meanings.iter().map(meant).collect()
    }
}

pub fn read(folder: &Path) -> Vec<Alias> {
    let mut files = Vec::new();
    for tool in ["vitest", "vite", "jest"] {
        for file in EXTENSIONS.map(|extension| folder.join(format!("{tool}.config{extension}"))) {
            files.extend(fs::read_to_string(&file).map(|text| (file, text)));
        }
    }
    let json = fs::read_to_string(folder.join("jest.config.json")).ok();
    let json = json.or_else(|| Manifest::of(folder).0.get("jest").map(ToString::to_string));
    files.extend(json.map(|text| (folder.join("jest.config.js"), format!("({text})"))));
    let mut all = Vec::new();
    for (file, text) in files {
        let (source, allocator) = (Source::new("", &file, &text, 0), Allocator::default());
        let mut reader = Reader { folder, root: None, found: Vec::new() };
        reader.visit_program(&source.parse(&allocator).program);
        let root = folder.join(reader.root.unwrap_or_default()).display().to_string();
        for (pattern, meanings, is_whole) in reader.found {
            let meanings = meanings.iter().map(|it| it.replace("<rootDir>", root.trim_end_matches('/'))).collect();
            all.extend(Regex::new(&pattern).map(|pattern| Alias { pattern, meanings, is_whole }));
        }
    }
    all
}

struct Reader<'a> {
    folder: &'a Path,
    root: Option<String>,
    found: Vec<(String, Vec<String>, bool)>,
}

impl Reader<'_> {
    fn vite(&mut self, pattern: Result<&str, String>, meaning: &Expression) {
        let pieces = Pieces::of(meaning);
        let path =
            pieces.iter().map(|it| it.trim_start_matches('/')).fold(self.folder.to_owned(), |all, it| all.join(it));
        // Plain text is a package, unless it starts as a path does. Anything computed starts from this folder.
        let is_package = meaning.is_string_literal() && !pieces.concat().starts_with(['.', '/']);
        let meaning = if is_package { pieces.concat() } else { path.display().to_string() };
        self.found.push(match pattern {
            Ok(name) => {
                let pattern = format!("^{}(/|$)", regex::escape(name.trim_end_matches('/')));
                (pattern, vec![format!("{}$1", meaning.trim_end_matches('/'))], false)
            }
            Err(pattern) => (pattern.replace("\\/", "/"), vec![meaning], false),
        });
    }
}

impl<'a> Visit<'a> for Reader<'_> {
    fn visit_object_property(&mut self, property: &ObjectProperty<'a>) {
        match (property.key.static_name().as_deref(), property.value.get_inner_expression()) {
            (Some("rootDir"), Expression::StringLiteral(root)) => self.root = Some(root.value.to_string()),
            (Some("moduleNameMapper"), Expression::ObjectExpression(map)) => {
                self.found.extend(pairs(map).map(|(pattern, meanings)| (pattern, Pieces::of(meanings), true)));
            }
            (Some("alias"), Expression::ObjectExpression(map)) => {
                pairs(map).for_each(|(name, meaning)| self.vite(Ok(&name), meaning));
            }
            (Some("alias"), Expression::ArrayExpression(list)) => {
                for item in list.elements.iter().filter_map(|it| it.as_expression()) {
                    let Expression::ObjectExpression(item) = item else { continue };
                    let field = |name: &str| pairs(item).find(|it| it.0 == name).map(|it| it.1);
                    match (field("find"), field("replacement")) {
                        (Some(Expression::StringLiteral(name)), Some(meaning)) => self.vite(Ok(&name.value), meaning),
                        (Some(Expression::RegExpLiteral(it)), Some(meaning)) => {
                            self.vite(Err(it.regex.pattern.text.to_string()), meaning);
                        }
                        _ => {}
                    }
                }
            }
            _ => walk::walk_object_property(self, property),
        }
    }
}

fn pairs<'a, 'b>(object: &'b ObjectExpression<'a>) -> impl Iterator<Item = (String, &'b Expression<'a>)> {
    object.properties.iter().filter_map(|property| match property {
        ObjectPropertyKind::ObjectProperty(it) => Some((it.key.static_name()?.into_owned(), &it.value)),
        ObjectPropertyKind::SpreadProperty(_) => None,
    })
}

/// The literal text in an expression, such as `path.resolve(__dirname, "src")`.
struct Pieces(Vec<String>);

impl Pieces {
    fn of(expression: &Expression) -> Vec<String> {
        let mut pieces = Self(Vec::new());
        pieces.visit_expression(expression);
        pieces.0.into_iter().filter(|piece| !piece.is_empty()).collect()
    }
}

impl<'a> Visit<'a> for Pieces {
    fn visit_string_literal(&mut self, text: &StringLiteral<'a>) {
        self.0.push(text.value.to_string());
    }

    fn visit_template_element(&mut self, text: &TemplateElement<'a>) {
        self.0.push(text.value.raw.to_string());
    }
}
