//! Splices probes, fuel and switchable mutants into source, without moving a line. worker/probes.cjs is the other end.

mod expressions;
mod feedback;
mod mutate;
mod statements;
mod visit;

use std::ops::RangeInclusive;

use ecg_evidence::{Mutant, Probe};
use ecg_lang::edit::{Splices, edited, tidy, unified_diff};
use ecg_lang::mutants::{IMPORT, MOST_IN_FILE, MutantIds, thin};
use ecg_lang::{Function, ProbeMap};
use oxc::allocator::Allocator;
use oxc::ast_visit::Visit;
use oxc::span::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::names::Names;
use crate::source::Source;

const PROBE_BITS: u32 = 16;
/// A file with more places than this shares its last probes, and has no more mutants.
const LAST: u32 = (1 << PROBE_BITS) - 2;
/// Of the line on each side of a mutant. Minified code has one line.
const MOST_CONTEXT: usize = 120;

#[derive(Default)]
pub struct Instrumented {
    /// With probes, fuel, comparison operands, and every mutant behind a switch. Types are not yet stripped.
    pub full: String,
    pub functions: Vec<Function>,
    pub probes: ProbeMap,
    faults: FxHashMap<String, Fault>,
}

/// A mutant, as an edit of the real file.
struct Fault {
    span: Span,
    text: String,
    switch: u32,
    probe: Probe,
}

impl Instrumented {
    /// What `__ecg.mutant` is set to for a mutant of this file.
    pub fn switch(&self, id: &str) -> Option<u32> {
        self.faults.get(id).map(|fault| fault.switch)
    }
}

/// The text with one of its mutants made real.
pub fn mutated(mutant: &Mutant, source: &Source) -> Option<String> {
    let fault = source.instrumented().faults.get(&mutant.id)?;
    Some(edited(&source.text, [(range(fault.span), fault.text.clone())]))
}

/// A unified diff that makes the real file behave as the mutant does.
pub fn patch(mutant: &Mutant, source: &Source) -> Option<String> {
    let new = mutated(mutant, source)?;
    let is_marked = std::fs::read(&source.file).is_ok_and(|real| real.starts_with("\u{feff}".as_bytes()));
    let mark = if is_marked { "\u{feff}" } else { "" };
    Some(unified_diff(&source.path, &format!("{mark}{}", source.text), &format!("{mark}{new}")))
}

pub fn range(span: Span) -> std::ops::Range<usize> {
    span.start as usize..span.end as usize
}

/// A file that does not parse goes back unchanged, so that loading it says why.
pub fn instrument(source: &Source) -> Instrumented {
    let allocator = Allocator::default();
    let parsed = source.parse(&allocator);
    if parsed.panicked {
        return Instrumented { full: source.text.clone(), ..Instrumented::default() };
    }
    let mut splicer = Splicer {
        source,
        names: &Names::of(&parsed.program),
        marked: mutate::marked(source, &parsed.program),
        splices: Splices::default(),
        probes: 0,
        sites: 0,
        wrappers: 0,
        dominating: 0,
        open: Unit { name: IMPORT.to_owned(), span: parsed.program.span, ..Unit::default() },
        closed: Vec::new(),
        map: ProbeMap::default(),
        wording: Wording::No,
        is_in_loop: false,
        chained: FxHashSet::default(),
        unread: FxHashSet::default(),
        wanted_type: None,
    };
    splicer.visit_program(&parsed.program);
    splicer.finish()
}

/// A function with a name, the callbacks inside it included, or the code that an import runs.
#[derive(Default)]
struct Unit {
    name: String,
    span: Span,
    entry: Probe,
    branches: Vec<Probe>,
    faults: Vec<Fault>,
    left_out: u32,
}

/// Whether the code being visited only words something, so that its mutants are not offered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wording {
    No,
    /// An error's message, or code about modules and the runtime. It is not counted.
    Aside,
    Log,
}

struct Splicer<'s> {
    source: &'s Source,
    names: &'s Names,
    /// The lines on which the user wants no mutants.
    marked: Vec<RangeInclusive<u32>>,
    splices: Splices,
    probes: u32,
    sites: u32,
    /// How many have been entered. The statements inside one count apart.
    wrappers: u32,
    /// The last probe that every path to here has passed.
    dominating: Probe,
    open: Unit,
    closed: Vec<Unit>,
    map: ProbeMap,
    wording: Wording,
    /// Whether a `break` here would leave a loop.
    is_in_loop: bool,
    /// Operands of logical and bitwise operators, which another operator might group otherwise.
    chained: FxHashSet<Span>,
    /// Members that are called or assigned.
    unread: FxHashSet<Span>,
    /// What the next `typeof` is compared with.
    wanted_type: Option<String>,
}

impl<'s> Splicer<'s> {
    fn text(&self, span: Span) -> &'s str {
        &self.source.text[range(span)]
    }

    fn is_on_import(&self) -> bool {
        self.open.entry == 0
    }

    fn probe(&mut self, at: u32) -> Probe {
        self.probes = (self.probes + 1).min(LAST);
        let probe = self.source.index << PROBE_BITS | self.probes;
        self.map.all.push((self.source.line(at), probe));
        probe
    }

    fn branch(&mut self, at: u32) -> Probe {
        let probe = self.probe(at);
        self.open.branches.push(probe);
        probe
    }

    fn site(&mut self) -> u32 {
        self.sites = (self.sites + 1).min(LAST);
        self.source.index << PROBE_BITS | self.sites
    }

    fn insert(&mut self, at: u32, opens: bool, text: &str) {
        self.splices.insert(at as usize, opens, text.to_owned());
    }

    /// Always in brackets, and apart from a keyword before it. Every statement gets its `;`, so a bracket cannot
    /// join two. A parent must be wrapped before its children.
    fn wrap(&mut self, span: Span, before: &str, after: &str) {
        self.insert(span.start, true, &format!(" ({before}"));
        self.insert(span.end, false, &format!("{after})"));
    }

    /// Passes a value through a hook.
    fn hook(&mut self, span: Span, hook: &str, rest: impl std::fmt::Display) {
        self.wrap(span, &format!("__ecg.{hook}(("), &format!("),{rest})"));
    }

    fn under(&mut self, probe: Probe, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.dominating, probe);
        visit(self);
        self.dominating = outer;
    }

    fn worded(&mut self, wording: Wording, visit: impl FnOnce(&mut Self)) {
        let outer = self.wording;
        self.wording = if outer == Wording::No { wording } else { outer };
        visit(self);
        self.wording = outer;
    }

    /// Visits code that is entered at `entry`, as a unit of its own if it has a name.
    fn enter(&mut self, span: Span, entry: Probe, visit: impl FnOnce(&mut Self)) {
        self.map.leading.push((self.source.line(span.start), entry));
        let Some(name) = self.names.get(span) else { return self.under(entry, visit) };
        let outer = std::mem::replace(&mut self.open, Unit { name: name.to_owned(), span, entry, ..Unit::default() });
        let wording = std::mem::replace(&mut self.wording, mutate::wording_of(name));
        self.under(entry, visit);
        self.wording = wording;
        self.closed.push(std::mem::replace(&mut self.open, outer));
    }

    fn finish(mut self) -> Instrumented {
        let mut import = std::mem::take(&mut self.open);
        self.closed.sort_by_key(|unit| unit.span.start);
        if !import.faults.is_empty() {
            let end = self.source.text.len() as u32;
            import.entry = self.probe(end);
            self.map.all.pop();
            self.insert(end, true, &format!("\n;__ecg.hit({});\n", import.entry));
            thin(&mut import.faults, 0, MOST_IN_FILE);
            import.faults.iter_mut().filter(|it| it.probe == 0).for_each(|it| it.probe = import.entry);
            self.closed.push(Unit { branches: Vec::new(), ..import });
        }
        let Self { source, splices, closed, map, .. } = self;
        let (mut ids, mut faults) = (MutantIds::default(), FxHashMap::default());
        let function = |unit: Unit| {
            let mutant = |fault: Fault| {
                let mutant = ids.identify(describe(source, &unit.name, &fault));
                faults.insert(mutant.id.clone(), fault);
                mutant
            };
            Function {
                mutants: unit.faults.into_iter().map(mutant).collect(),
                location: source.location(unit.span.start),
                last_line: source.line(unit.span.end),
                entry: unit.entry,
                branches: unit.branches,
                left_out: unit.left_out,
            }
        };
        let functions = closed.into_iter().map(function).collect();
        Instrumented { full: splices.apply(&source.text), functions, probes: map, faults }
    }
}

fn describe(source: &Source, function: &str, fault: &Fault) -> Mutant {
    let (text, span) = (&source.text, range(fault.span));
    let start = (span.start.saturating_sub(MOST_CONTEXT)..).find(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let end = (span.end..=span.end + MOST_CONTEXT).rfind(|at| text.is_char_boundary(*at)).unwrap_or(span.end);
    let head = text[start..span.start].rsplit('\n').next().unwrap_or_default();
    let tail = text[span.end..end].split('\n').next().unwrap_or_default();
    Mutant {
        id: String::new(),
        location: source.location(fault.span.start),
        function: function.to_owned(),
        before: tidy(&format!("{head}{}{tail}", &text[span])),
        after: tidy(&format!("{head}{}{tail}", fault.text)),
        probe: fault.probe,
        on_import: function == IMPORT,
    }
}
