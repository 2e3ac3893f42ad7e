//! The walk through a function's body, and the probes of its branches.

use ecg_evidence::Probe;
use tree_sitter::Node;

use super::Splicer;
use super::definitions::prefix;
use crate::tree::{self, Call, Section, binary, guarded, is_literal, pairs, parts, unary};

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    /// The function returns it.
    Result,
    Ignored,
}

/// How a body is entered.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Branch,
    /// It spends fuel, and asks which mutant is on.
    Turn,
}

impl Entry {
    pub(super) fn code(self, probe: Probe) -> String {
        match self {
            Self::Branch => format!("Ecg.Probes.hit({probe}); "),
            Self::Turn => turn(probe, &[]),
        }
    }
}

pub(super) fn turn(probe: Probe, implied: &[Probe]) -> String {
    format!("ecg__m = Ecg.Probes.enter({probe}, {implied:?}); _ = ecg__m; ")
}

fn body_of(clause: Node) -> Vec<Node> {
    clause.child_by_field_name("right").map(parts).unwrap_or_default()
}

impl<'s> Splicer<'s> {
    pub(super) fn statements(&mut self, items: &[Node<'s>], role: Role) {
        for (at, item) in items.iter().enumerate() {
            self.map.leading.push((tree::line(*item), self.dominating));
            self.visit(*item, if at + 1 == items.len() { role } else { Role::Ignored });
        }
    }

    pub(super) fn values(&mut self, nodes: &[Node<'s>]) {
        nodes.iter().for_each(|node| self.visit(*node, Role::Value));
    }

    pub(super) fn visit(&mut self, node: Node<'s>, role: Role) {
        if matches!(node.kind(), "integer" | "binary_operator") && self.is_wait(node) {
            return self.open.left_out += 1;
        }
        if let Some(call) = Call::of(self.source, node) {
            return self.call(&call, role, false);
        }
        if node.kind() == "block" {
            let items = parts(node);
            return if items.iter().all(|it| it.kind() != "stab_clause") {
                self.statements(&items, role)
            };
        }
        if role == Role::Result {
            self.mutate_result(node);
        }
        match node.kind() {
            "integer" | "float" | "boolean" => self.mutate_literal(node),
            "binary_operator" => self.binary(node, role),
            "unary_operator" => self.unary(node),
            "anonymous_function" => self.arrows(&parts(node), Entry::Turn, Role::Value, true),
            "keywords" => pairs(self.source, node).into_iter().for_each(|it| self.visit(it.1, Role::Value)),
            "map" => {
                self.mutate_update(node);
                parts(node).into_iter().filter(|it| it.kind() == "map_content").for_each(|it| self.values(&parts(it)));
            }
            "access_call" => {
                let [container, key] = parts(node)[..] else { return };
                if !is_literal(key) {
                    self.seek(key, container);
                }
                self.values(&[container, key]);
            }
            "list" | "tuple" | "string" | "interpolation" => self.values(&parts(node)),
            _ => {}
        }
    }

    fn unary(&mut self, node: Node<'s>) {
        match unary(self.source, node) {
            Some(("&", operand)) => {
                let names_function = binary(self.source, operand)
                    .is_some_and(|(left, sign, _)| sign == "/" && left.kind() != "unary_operator");
                if operand.kind() != "integer" && !names_function {
                    let outer = std::mem::replace(&mut self.is_in_capture, true);
                    self.visit(operand, Role::Value);
                    self.is_in_capture = outer;
                }
            }
            Some((sign @ ("!" | "not" | "-"), operand)) => {
                if !is_literal(operand) || sign != "-" {
                    self.replace(node, self.text(operand));
                }
                self.visit(operand, Role::Value);
            }
            _ => {}
        }
    }

    fn binary(&mut self, node: Node<'s>, role: Role) {
        let Some((left, sign, right)) = binary(self.source, node) else { return };
        match sign {
            "=" | "<-" => return self.visit(right, Role::Value),
            "|>" => {
                self.visit(left, Role::Value);
                let role = if role == Role::Result { role } else { Role::Value };
                return Call::of(self.source, right).into_iter().for_each(|call| self.call(&call, role, true));
            }
            // The compiler reads `not a in b` as `not (a in b)`.
            "in" if unary(self.source, left).is_some_and(|it| matches!(it.0, "not" | "!")) => return,
            "::" | "when" | "\\\\" => return,
            "==" | "!=" | "===" | "!==" | "<" | "<=" | ">" | ">=" => self.comparison(node, left, right),
            _ => self.mutate_operator(node),
        }
        match sign {
            "in" | "not in" => self.seek(left, right),
            "=~" if right.kind() == "string" => self.seek(right, left),
            "=~" => self.seek(left, right),
            // A step needs its range as it is written.
            "//" => return parts(left).into_iter().for_each(|end| self.visit(end, Role::Value)),
            _ => {}
        }
        self.values(&[left, right]);
    }

    /// Clauses with arrows, or else one body. Each gets a probe.
    pub(super) fn section(&mut self, section: &Section<'s>, entry: Entry, role: Role) {
        match section.items.first() {
            Some(first) if first.kind() == "stab_clause" => {
                self.arrows(&section.items, entry, role, matches!(section.label, "do" | "else"));
            }
            Some(first) => {
                let probe = self.branch(*first);
                prefix(&mut self.splices, section, &entry.code(probe));
                self.under(probe, |this| this.statements(&section.items, role));
            }
            None => {}
        }
    }

    fn arrows(&mut self, clauses: &[Node<'s>], entry: Entry, role: Role, has_patterns: bool) {
        for clause in clauses {
            let head = clause.child_by_field_name("left").filter(|_| has_patterns).map(|it| guarded(self.source, it));
            if let Some((patterns, guard)) = head {
                self.mutate_head(&parts(patterns), guard);
            }
            let body = body_of(*clause);
            let Some(first) = body.first() else { continue };
            let probe = self.branch(*clause);
            let start = entry.code(probe) + &self.traced_guard(head.and_then(|it| it.1));
            self.splices.insert(first.start_byte(), true, start);
            self.under(probe, |this| this.statements(&body, role));
        }
    }

    /// The probes of a condition's two outcomes.
    fn condition(&mut self, test: Node<'s>) -> [Probe; 2] {
        let probes = [self.branch(test), self.branch(test)];
        self.mutate_test(test, probes[0]);
        self.hook(test, "test", probes[0]);
        self.visit(test, Role::Value);
        probes
    }

    /// Visits `if`, `case` and their like, and says whether it was one. A pipe gives the first argument.
    pub(super) fn control(&mut self, call: &Call<'s>, role: Role, is_piped: bool) -> bool {
        if !call.is(&["if", "unless", "case", "cond", "with", "for", "try", "receive"]) {
            return false;
        }
        let subject = call.arguments.first().copied().filter(|_| !is_piped);
        match (call.name, subject) {
            ("if" | "unless", Some(test)) => {
                let probes = self.condition(test);
                for section in &call.sections {
                    let probe = probes[usize::from((section.label == "do") != (call.name == "if"))];
                    self.under(probe, |this| this.statements(&section.items, role));
                }
                return true;
            }
            ("cond", _) => {
                call.sections.iter().flat_map(|it| &it.items).for_each(|clause| self.cond_clause(*clause, role));
                return true;
            }
            ("case", Some(subject)) => {
                let heads = call.sections.iter().flat_map(|it| &it.items).flat_map(|it| it.child_by_field_name("left"));
                let labels =
                    heads.flat_map(parts).filter(|it| matches!(it.kind(), "integer" | "string") && is_literal(*it));
                let labels: Vec<&str> = labels.map(|it| self.text(it)).filter(|it| !it.contains('\n')).collect();
                if !labels.is_empty() {
                    let site = self.site();
                    self.hook(subject, "seek", format_args!("[{}], {site}", labels.join(", ")));
                }
                self.visit(subject, Role::Value);
            }
            ("with" | "for", _) => call.arguments.iter().for_each(|it| self.generator(*it)),
            _ => {}
        }
        for section in &call.sections {
            match (call.name, section.label) {
                ("for", _) => self.section(section, Entry::Turn, Role::Value),
                ("try", "do") => self.statements(&section.items, role),
                ("try", "after") => self.statements(&section.items, Role::Ignored),
                _ => self.section(section, Entry::Branch, role),
            }
        }
        true
    }

    fn cond_clause(&mut self, clause: Node<'s>, role: Role) {
        let test = clause.child_by_field_name("left").filter(|_| clause.kind() == "stab_clause");
        match test.filter(|it| it.kind() == "arguments").map(parts).as_deref() {
            Some([test]) if is_literal(*test) => self.arrows(&[clause], Entry::Branch, role, false),
            Some([test]) => {
                let [probe, _] = self.condition(*test);
                self.under(probe, |this| this.statements(&body_of(clause), role));
            }
            _ => {}
        }
    }

    /// An argument of `with` or `for`.
    fn generator(&mut self, node: Node<'s>) {
        if node.kind() == "keywords" {
            let starts = pairs(self.source, node).into_iter().filter(|it| it.0 == "reduce");
            return starts.for_each(|it| self.visit(it.1, Role::Value));
        }
        if let Some((left, "<-", _)) = binary(self.source, node) {
            let (pattern, guard) = guarded(self.source, left);
            self.mutate_head(&[pattern], guard);
        }
        self.visit(node, Role::Value);
    }
}
