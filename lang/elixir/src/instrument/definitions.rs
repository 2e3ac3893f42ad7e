//! The probes and fuel at the start of a function's clauses.

use std::collections::BTreeSet;

use ecg_evidence::Probe;
use ecg_lang::edit::Splices;
use tree_sitter::Node;

use super::visit::{Entry, Role, turn};
use super::{Splicer, Unit};
use crate::source::Source;
use crate::tree::{self, Call, Clause, Module, Section, attribute, descendants};

/// An attribute that functions read, and the probe that each of them hits.
struct Setting<'s> {
    name: &'s str,
    readers: Vec<usize>,
    probe: Probe,
}

/// Puts statements before those of a section.
pub(super) fn prefix(splices: &mut Splices, section: &Section, statements: &str) {
    let Some(first) = section.items.first() else { return };
    splices.insert(first.start_byte(), true, format!("{}{statements}", if section.is_inline { "(" } else { "" }));
    if section.is_inline {
        splices.insert(first.end_byte(), false, ")".to_owned());
    }
}

/// The text with fuel alone, which compiles as fast as the original.
pub(super) fn fuelled(source: &Source) -> String {
    let mut splices = Splices::default();
    for clause in Module::all(source).iter().flat_map(|it| &it.clauses).filter(|it| it.is_function()) {
        let bodies = clause.call.sections.iter().filter(|it| it.label == "do");
        bodies.for_each(|body| prefix(&mut splices, body, "Ecg.Probes.burn(); "));
    }
    splices.apply(&source.text)
}

impl<'s> Splicer<'s> {
    pub(super) fn module(&mut self, module: &Module<'s>) {
        let source = self.source;
        let mut functions = module.definitions();
        functions.retain(|clauses| clauses.iter().any(|it| it.is_function() && !it.call.sections.is_empty()));
        let read = |clauses: &Vec<&Clause<'s>>| -> BTreeSet<&'s str> {
            let nodes = clauses.iter().flat_map(|it| descendants(it.call.node));
            nodes.filter_map(|it| attribute(source, it).filter(|_| !self.is_wait(it))).map(|it| it.0).collect()
        };
        let reads: Vec<_> = functions.iter().map(read).collect();
        let values: Vec<_> = module.statements.iter().filter_map(|it| attribute(source, *it)).collect();
        let body = module.statements.iter().filter(|it| Clause::of(source, **it).is_none());
        let in_body = body.flat_map(|it| descendants(*it)).filter_map(|it| attribute(source, it));
        let read_in_body: BTreeSet<_> = in_body.filter(|it| it.1.is_none()).map(|it| it.0).collect();
        let mut settings = Vec::new();
        for name in reads.iter().flatten().copied().collect::<BTreeSet<_>>() {
            if values.iter().any(|it| it.0 == name) {
                let readers = (0..reads.len()).filter(|at| reads[*at].contains(name)).collect();
                settings.push(Setting { name, readers, probe: self.site() });
            }
        }
        for (at, clauses) in functions.iter().enumerate() {
            let (first, last) = (clauses[0], clauses[clauses.len() - 1]);
            let (lines, entry) =
                ((tree::line(first.call.node), tree::last_line(last.call.node)), self.probe(first.call.node));
            self.open = Unit { module: module.name.clone(), name: first.title(), lines, entry, ..Unit::default() };
            let mut hits = vec![entry];
            for setting in settings.iter().filter(|it| it.readers.contains(&at)) {
                let is_shared = setting.readers.len() > 1;
                if is_shared {
                    hits.push(setting.probe);
                }
                let start = self.open.faults.len();
                for value in
                    values.iter().filter(|it| it.0 == setting.name && setting.readers[0] == at).flat_map(|it| it.1)
                {
                    self.under(if is_shared { setting.probe } else { entry }, |this| this.mutate_head(&[value], None));
                }
                let is_doubtful = read_in_body.contains(setting.name);
                self.open.faults[start..].iter_mut().for_each(|fault| fault.is_doubtful = is_doubtful);
            }
            if self.may_refuse(module, clauses) {
                self.refusal(first, last, &hits);
            }
            let has_many = clauses.iter().filter(|it| !it.call.sections.is_empty()).count() > 1;
            self.under(entry, |this| clauses.iter().for_each(|clause| this.clause(clause, has_many, &hits)));
            self.closed.push(std::mem::take(&mut self.open));
        }
    }

    fn clause(&mut self, clause: &Clause<'s>, has_siblings: bool, hits: &[Probe]) {
        let (node, entry) = (clause.call.node, self.open.entry);
        self.mutate_head(&clause.parameters, clause.guard);
        if clause.call.sections.iter().all(|it| it.items.is_empty()) {
            return self.map.leading.push((tree::line(node), entry));
        }
        let probe = if has_siblings { self.branch(node) } else { entry };
        self.map.leading.push((tree::line(node), probe));
        let sees_variables =
            descendants(node).any(|it| Call::of(self.source, it).is_some_and(|it| it.is(&["binding"])));
        // Nobody reads what `terminate` gives.
        let role = if clause.name == "terminate" { Role::Value } else { Role::Result };
        for section in &clause.call.sections {
            match section.label {
                "do" if sees_variables => {
                    prefix(&mut self.splices, section, &format!("Ecg.Probes.enter({probe}, {hits:?}); "))
                }
                "do" => {
                    let start = turn(probe, hits) + &self.traced_guard(clause.guard);
                    prefix(&mut self.splices, section, &start);
                    self.under(probe, |this| this.statements(&section.items, role));
                }
                _ if sees_variables => {}
                // The body's variables are out of scope here.
                label => self.under(probe, |this| {
                    this.section(section, Entry::Turn, if label == "after" { Role::Value } else { role })
                }),
            }
        }
    }

    /// Whether a call can match no clause, and no macro could add one.
    fn may_refuse(&self, module: &Module, clauses: &[&Clause]) -> bool {
        let last = clauses[clauses.len() - 1];
        let Some(at) = module.statements.iter().position(|it| *it == last.call.node) else { return false };
        let is_plain = |node: &Node| {
            let declares = |it: Call| it.is(tree::MODULES) || it.is(&["alias", "import", "require", "defstruct"]);
            attribute(self.source, *node).is_some()
                || Clause::of(self.source, *node).is_some_and(|it| !it.name.contains("unquote"))
                || Call::of(self.source, *node).is_some_and(declares)
        };
        let is_variable = |it: &Node| {
            tree::binary(self.source, *it).filter(|it| it.1 == "\\\\").map_or(*it, |it| it.0).kind() == "identifier"
        };
        // A longer head's defaults add a clause to this function.
        let adds_clause = |it: &Clause| {
            it.name == last.name
                && it.parameters.len() > last.parameters.len()
                && it.parameters.iter().any(|it| self.text(*it).contains("\\\\"))
        };
        (last.guard.is_some() || !last.parameters.iter().all(is_variable))
            && !module.clauses.iter().any(adds_clause)
            && !self.callees.has_unknown_macros
            && last.name.starts_with(char::is_alphabetic)
            && !self.text(last.call.arguments[0]).contains("unquote")
            && module.statements[at + 1..].iter().take(1).all(is_plain)
    }

    /// Adds a last clause that fails as the function would, so that a refused call still reaches the mutants of the
    /// heads.
    fn refusal(&mut self, first: &Clause, last: &Clause, hits: &[Probe]) {
        let arguments = (0..last.parameters.len()).map(|at| format!("a{at}")).collect::<Vec<_>>().join(", ");
        let (kind, name, line) = (last.call.name, last.name, tree::line(first.call.node));
        let clause = format!(
            "; {kind} {name}({arguments}) do try do :erlang.error(:function_clause, [{arguments}]) \
             catch _, _ -> Ecg.Probes.refuse({hits:?}, {line}, __STACKTRACE__) end end"
        );
        self.splices.insert(last.call.node.end_byte(), false, clause);
    }
}
