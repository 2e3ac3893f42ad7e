//! Splices probes, fuel and switchable mutants into source, without moving a line. worker/probes.ex is the other end.
//!
//! Each clause starts by binding `ecg__m` to the mutant that is on. Nothing is spliced into a pattern, a guard, a
//! quote, a macro or the arguments of what may be a macro, and a tail call stays one.

mod calls;
mod definitions;
mod heads;
mod mutate;
mod visit;

use std::ops::Range;

use ecg_evidence::{Location, Mutant, Probe};
use ecg_lang::edit::{Splices, edited, tidy, unified_diff};
use ecg_lang::mutants::{MOST_IN_FILE, MutantIds, thin};
use ecg_lang::{Function, ProbeMap};
use rustc_hash::FxHashMap;
use tree_sitter::Node;

use crate::source::Source;
use crate::tree::{self, Module};
use calls::Callees;

const PROBE_BITS: u32 = 16;
/// A file with more places than this shares its last probes, and has no more mutants.
const LAST: u32 = (1 << PROBE_BITS) - 2;

#[derive(Default)]
pub struct Instrumented {
    pub text: String,
    pub functions: Vec<Function>,
    pub probes: ProbeMap,
    /// The module of each function.
    pub modules: Vec<String>,
    faults: FxHashMap<String, Fault>,
}

/// How a mutant is switched on.
pub enum Switching {
    /// By this number, given to `Ecg.Probes`.
    Number(u32),
    /// It sits in a guard, a pattern or an attribute, so this text of the whole file is compiled for it. The text has
    /// fuel, but no probes.
    Text(String),
}

/// A mutant, as an edit of the real file.
struct Fault {
    range: Range<usize>,
    line: u32,
    text: String,
    /// None if it is compiled separately.
    switch: Option<u32>,
    probe: Probe,
    /// Whether it changes what the module works out while it is compiled.
    is_doubtful: bool,
}

/// A file that does not parse goes back unchanged, so that compiling it says why.
pub fn instrument(source: &Source) -> Instrumented {
    if source.root().has_error() {
        return Instrumented { text: source.text.clone(), ..Instrumented::default() };
    }
    let modules = Module::all(source);
    let marked = source.text.lines().zip(1..).filter(|it| it.0.contains("# pragma: no mutate"));
    let mut splicer = Splicer {
        source,
        callees: Callees::of(source, &modules),
        marked: marked.map(|it| it.1).collect(),
        splices: Splices::default(),
        places: 0,
        dominating: 0,
        is_in_capture: false,
        open: Unit::default(),
        closed: Vec::new(),
        map: ProbeMap::default(),
    };
    modules.iter().for_each(|module| splicer.module(module));
    splicer.finish()
}

pub fn switching(source: &Source, mutant_id: &str) -> Option<Switching> {
    let fault = source.instrumented().faults.get(mutant_id)?;
    Some(fault.switch.map(Switching::Number).unwrap_or_else(|| {
        Switching::Text(definitions::fuelled(&Source::new(&source.path, &source.file, &fault.apply(source), 0)))
    }))
}

/// Whether the compiler may well turn a mutant away. Such a one is compiled before it is offered: to try them all would
/// cost a compilation for each mutant that no test reaches.
pub fn is_doubtful(source: &Source, mutant: &Mutant) -> bool {
    source.instrumented().faults.get(&mutant.id).is_some_and(|fault| fault.is_doubtful)
}

/// A unified diff that makes the real file behave as the mutant does.
pub fn patch(mutant: &Mutant, source: &Source) -> Option<String> {
    let fault = source.instrumented().faults.get(&mutant.id)?;
    Some(unified_diff(&source.path, &source.text, &fault.apply(source)))
}

impl Fault {
    fn apply(&self, source: &Source) -> String {
        edited(&source.text, [(self.range.clone(), self.text.clone())])
    }

    fn describe(&self, source: &Source, function: &str) -> Mutant {
        let head = source.text[..self.range.start].rsplit('\n').next().unwrap_or_default();
        let tail = source.text[self.range.end..].lines().next().unwrap_or_default();
        let [before, after] =
            [&source.text[self.range.clone()], &self.text].map(|it| tidy(&format!("{head}{it}{tail}")));
        let location = Location { path: source.path.clone(), line: self.line };
        let function = function.to_owned();
        Mutant { id: String::new(), location, function, before, after, probe: self.probe, on_import: false }
    }
}

/// A function, with all its clauses.
#[derive(Default)]
struct Unit {
    module: String,
    name: String,
    lines: (u32, u32),
    entry: Probe,
    branches: Vec<Probe>,
    faults: Vec<Fault>,
    left_out: u32,
}

struct Splicer<'s> {
    source: &'s Source,
    callees: Callees<'s>,
    /// The lines on which the user wants no mutants.
    marked: Vec<u32>,
    splices: Splices,
    /// Probes and switches are counted together, so that one number can be both.
    places: u32,
    /// The last probe that every path to here has passed.
    dominating: Probe,
    is_in_capture: bool,
    open: Unit,
    closed: Vec<Unit>,
    map: ProbeMap,
}

impl<'s> Splicer<'s> {
    fn text(&self, node: Node) -> &'s str {
        self.source.text_of(node)
    }

    fn site(&mut self) -> u32 {
        self.places = (self.places + 1).min(LAST);
        self.source.index << PROBE_BITS | self.places
    }

    fn probe(&mut self, at: Node) -> Probe {
        let probe = self.site();
        self.map.all.push((tree::line(at), probe));
        probe
    }

    fn branch(&mut self, at: Node) -> Probe {
        let probe = self.probe(at);
        self.open.branches.push(probe);
        probe
    }

    /// A parent must be wrapped before its children.
    fn wrap(&mut self, node: Node, before: String, after: String) {
        self.splices.insert(node.start_byte(), true, before);
        self.splices.insert(node.end_byte(), false, after);
    }

    /// Passes a value through a hook.
    fn hook(&mut self, node: Node, hook: &str, rest: impl std::fmt::Display) {
        self.wrap(node, format!("Ecg.Probes.{hook}(("), format!("), {rest}, ecg__m)"));
    }

    fn under(&mut self, probe: Probe, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.dominating, probe);
        visit(self);
        self.dominating = outer;
    }

    /// Whether the fault is offered, and not left out.
    fn offer(&mut self, node: Node, text: impl Into<String>, switch: Option<u32>) -> bool {
        let line = tree::line(node);
        if self.marked.contains(&line) || self.places >= LAST {
            self.open.left_out += 1;
            return false;
        }
        self.open.faults.push(Fault {
            range: node.byte_range(),
            line,
            text: text.into(),
            switch,
            probe: self.dominating,
            is_doubtful: false,
        });
        true
    }

    fn finish(self) -> Instrumented {
        let Self { source, splices, closed, map, .. } = self;
        let mut separate: Vec<usize> =
            (0..closed.iter().flat_map(|it| &it.faults).filter(|it| it.switch.is_none()).count()).collect();
        thin(&mut separate, 0, MOST_IN_FILE);
        let (mut ids, mut faults, mut numbers) = (MutantIds::default(), FxHashMap::default(), 0..);
        let function = |unit: Unit| {
            let mutant = |fault: Fault| {
                let mutant = ids.identify(fault.describe(source, &unit.name));
                let is_kept = fault.switch.is_some() || numbers.next().is_some_and(|it| separate.contains(&it));
                faults.insert(mutant.id.clone(), fault);
                is_kept.then_some(mutant)
            };
            Function {
                mutants: unit.faults.into_iter().filter_map(mutant).collect(),
                location: Location { path: source.path.clone(), line: unit.lines.0 },
                last_line: unit.lines.1,
                entry: unit.entry,
                branches: unit.branches,
                left_out: unit.left_out,
            }
        };
        let modules = closed.iter().map(|it| it.module.clone()).collect();
        let functions = closed.into_iter().map(function).collect();
        Instrumented { text: splices.apply(&source.text), functions, probes: map, modules, faults }
    }
}
