//! The faults in patterns, guards, defaults and attributes. No call compiles there, so each is compiled separately.

use ecg_lang::mutants::{MOST_IN_STATEMENT, thin};
use tree_sitter::Node;

use super::Splicer;
use super::mutate::{other_literal, other_operator, past_boundary};
use crate::tree::{self, binary, parts, unary};

impl<'s> Splicer<'s> {
    pub(super) fn mutate_head(&mut self, patterns: &[Node<'s>], guard: Option<Node<'s>>) {
        let start = self.open.faults.len();
        patterns.iter().for_each(|pattern| self.mutate_constants(*pattern));
        guard.into_iter().for_each(|guard| self.mutate_guard(guard));
        thin(&mut self.open.faults, start, MOST_IN_STATEMENT);
    }

    fn mutate_constants(&mut self, node: Node<'s>) {
        if let Some(other) = other_literal(self.source, node) {
            // A sentence is taken for a message.
            if other.split_whitespace().count() < 3 {
                self.offer(node, other, None);
            }
            return;
        }
        match (node.kind(), binary(self.source, node)) {
            (_, Some((_, "=>", value))) => self.mutate_constants(value),
            (_, Some((_, "/" | "//" | "|>", _))) => {}
            ("unary_operator", _) if unary(self.source, node).is_some_and(|it| it.0 != "-") => {}
            ("list" | "tuple" | "map" | "map_content" | "keywords" | "pair" | "block" | "unary_operator", _)
            | (_, Some(_)) => {
                parts(node).into_iter().for_each(|part| self.mutate_constants(part));
            }
            _ => {}
        }
    }

    fn mutate_guard(&mut self, node: Node<'s>) {
        let Some((left, sign, right)) = binary(self.source, node) else {
            return match node.kind() {
                "block" => parts(node).into_iter().for_each(|part| self.mutate_guard(part)),
                _ => self.mutate_constants(node),
            };
        };
        match (sign, other_operator(sign).zip(tree::operator(node))) {
            // Only a value of the wrong type could tell these apart.
            ("and" | "or", _) if self.text(node).contains("is_") => {}
            ("and" | "or", Some((other, _))) => _ = self.offer(node, self.regrouped(node, [left, right], other), None),
            (_, Some((other, operator))) => _ = self.offer(operator, other, None),
            _ => {}
        }
        past_boundary(self.source, sign, right).into_iter().for_each(|other| _ = self.offer(right, other, None));
        [left, right].into_iter().for_each(|side| self.mutate_guard(side));
    }
}
