//! What untyped code tells of its values by how it uses them.
//!
//! `walk` reads every file into one `graph`, `trace` follows a value through it, and `infer` turns what it meets into
//! shapes. `examples` adds what real calls show.

mod calls;
mod conditions;
mod containers;
mod examples;
mod expressions;
mod graph;
mod infer;
mod literals;
mod modules;
pub mod patterns;
mod standard;
mod syntax;
mod trace;
mod walk;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use ecg_evidence::{Basis, Catalog, Known, Name, Shape, Symbol, Value};
use ecg_lang::catalog::{Pool, add, hunches, parts};
use oxc::allocator::Allocator;
use oxc::ast_visit::Visit;
use oxc::semantic::SemanticBuilder;

use crate::layout::Layout;
use crate::source::Source;
use graph::{Graph, Id, Parameter};
use infer::Inference;
use literals::Literals;
use trace::Place;

/// Files are read in the order of their distance from the module, up to this many bytes.
const MOST_BYTES: usize = 1_500_000;
const MOST_VALUES: usize = 64;

/// What is known of one parameter.
#[derive(Clone, Debug)]
pub struct Facts {
    pub name: Name,
    pub is_rest: bool,
    /// Whether the code has no default for it and never asks if it is there.
    pub required: bool,
    /// The firmest first. Built-in classes are `Instance("globalThis:Date")` and the like.
    pub shapes: Vec<Known>,
    pub values: Vec<Value>,
}

pub struct Usage {
    graph: Graph,
    /// The module's own file, then those that it leads to. `Function::file` is a place in this list.
    files: Vec<(Arc<Source>, Literals)>,
}

impl Usage {
    /// Reads the module's file, and those of the project that it leads to.
    pub fn of(layout: &Layout, module: &str) -> Self {
        let own = layout.own_files(module);
        let mut usage = Self { graph: Graph::default(), files: Vec::new() };
        let exports: Vec<Id> = own.iter().map(|_| usage.graph.fresh()).collect();
        let place = |file: &PathBuf| own.iter().position(|source| source.file == *file);
        let order = std::cell::RefCell::new(Vec::from_iter(layout.entry(module).and_then(|entry| place(&entry.file))));
        let mut bytes = 0;
        while bytes < MOST_BYTES {
            let Some(at) = order.borrow().get(usage.files.len()).copied() else { break };
            let (source, format) = (&own[at], layout.format(&own[at].file));
            let import = |specifier: &str| {
                let at = place(&layout.resolve(&source.file, specifier, format).ok()??)?;
                add(&mut order.borrow_mut(), at);
                Some(exports[at])
            };
            bytes += source.text.len();
            usage.read(source, exports[at], &import);
        }
        usage.graph.link();
        usage
    }

    fn read(&mut self, source: &Arc<Source>, exports: Id, import: &dyn Fn(&str) -> Option<Id>) {
        let allocator = Allocator::default();
        let program = source.parse(&allocator).program;
        let scoping = &SemanticBuilder::new().build(&program).semantic.into_scoping();
        let (graph, file, (variables, frame)) = (&mut self.graph, self.files.len() as u32, Default::default());
        walk::Walker { graph, scoping, file, exports, import, variables, frame }.visit_program(&program);
        let mut literals = Literals::default();
        literals.visit_program(&program);
        self.files.push((source.clone(), literals));
    }

    /// The parameters of the function, method or class whose text starts at (or in the head of which lies) this byte,
    /// with those that it reads from `arguments`. `classes` are those of the catalog, with the name each has in source.
    pub fn parameters(&self, source: &Source, offset: u32, classes: &[(Name, Symbol)]) -> Vec<Facts> {
        let Some(file) = self.files.iter().position(|(it, _)| it.file == source.file) else { return Vec::new() };
        let functions = || self.graph.functions.iter().enumerate();
        let here = || functions().filter(|(_, it)| it.file as usize == file);
        let around = here().filter(|(_, it)| (it.head.0..=it.head.1).contains(&offset)).max_by_key(|(_, it)| it.head.0);
        let next = || here().find(|(_, it)| it.head.0 > offset && source.line(it.head.0) == source.line(offset));
        let Some((index, _)) = around.or_else(next) else { return Vec::new() };
        let members = |(name, class): &(Name, Symbol)| {
            let (index, function) = functions().find(|(_, it)| it.name == Some(*name))?;
            Some((*class, index, self.graph.keys(Place::of(function.this))))
        };
        let classes: Vec<_> = classes.iter().filter_map(members).collect();
        let function = &self.graph.functions[self.graph.constructor(index)];
        let all = function.parameters.iter().map(|it| (it, false)).chain(function.rest.iter().map(|it| (it, true)));
        let facts = |(at, (parameter, is_rest))| {
            facts(&Inference::new(&self.graph, &classes), parameter, at, is_rest, function.name.unwrap_or_default())
        };
        let mut all: Vec<Facts> = all.enumerate().map(facts).collect();
        // Whatever comes before a parameter that must be given must be given too.
        let needed = all.iter().rposition(|it| it.required).unwrap_or_default();
        all[..needed].iter_mut().for_each(|it| it.required = true);
        all
    }

    /// Once signatures, classes and targets are complete: adds constants, patterns, samples, recursive,
    /// examples with the shapes that they show, and the calls of `suggested`.
    pub fn install(&self, catalog: &mut Catalog, layout: &Layout, module: &str, suggested: Option<&str>) {
        let mut pool = Pool::default();
        catalog.constants.iter().for_each(|value| pool.constant(value));
        self.files.iter().for_each(|(_, literals)| literals.pour(&mut pool));
        let sources: Vec<&Source> = self.files.iter().map(|(source, _)| &**source).collect();
        examples::install(catalog, &mut pool, layout, module, &sources, suggested);
        pool.fill(catalog, self.files.iter().flat_map(|(_, literals)| literals.patterns.iter().cloned()));

        // Whatever calls none of those that are left comes to an end.
        let functions = &self.graph.functions;
        let mut left: BTreeSet<usize> = (0..functions.len()).collect();
        while let ended = Vec::from_iter(
            left.iter().filter(|it| !functions[**it].callees.iter().any(|it| left.contains(it))).copied(),
        ) && !ended.is_empty()
        {
            ended.iter().for_each(|it| _ = left.remove(it));
        }
        for function in left.into_iter().map(|it| &functions[it]) {
            let source = sources[function.file as usize];
            [function.head.0, function.start]
                .into_iter()
                .for_each(|at| add(&mut catalog.recursive, source.location(at)));
        }
    }
}

fn facts(inference: &Inference, parameter: &Parameter, at: usize, is_rest: bool, function: Name) -> Facts {
    let written = parameter.name.unwrap_or_default();
    let about = if is_rest { written.strip_suffix('s').unwrap_or(&written) } else { &written };
    let mut found = inference.of(&[Place::of(parameter.node)], Vec::new(), about, 0);
    let takes = |test: fn(&Shape) -> bool| found.shapes.iter().any(|known| parts(&known.shape).iter().any(test));
    let name = parameter.name.unwrap_or_else(|| match takes(|it| matches!(it, Shape::Record(_))) {
        true => "options".into(),
        false => format!("argument{}", at + 1).as_str().into(),
    });
    let mut values = Vec::new();
    found.defaults.iter().chain(&found.choices).for_each(|value| add(&mut values, value.clone()));
    if found.shapes.is_empty() || takes(|it| *it == Shape::Text) {
        let about = [written, if at == 0 { function } else { Name::default() }];
        values.extend(
            about.iter().flat_map(|name| hunches::texts_for(standard::snake(name).trim_start_matches("format"))),
        );
    }
    values.truncate(MOST_VALUES);
    if found.takes_null && !found.shapes.is_empty() {
        found.shapes.push(Known::new(Shape::Null, Basis::Guessed));
    }
    Facts { name, is_rest, required: !parameter.is_optional && !found.is_optional, shapes: found.shapes, values }
}
