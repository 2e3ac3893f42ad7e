//! The faults that are switched inside a running function. Most are a `case` between another text and the original.

use ecg_evidence::Probe;
use tree_sitter::Node;

use super::Splicer;
use crate::source::Source;
use crate::tree::{self, Call, binary, is_literal, parts, unary};

/// Of a text that is written a second time.
const LONGEST_COPY: usize = 160;
#[rustfmt::skip]
const OPPOSITES: &[(&str, &str)] = &[
    ("min", "max"), ("div", "rem"), ("floor", "ceil"), ("Enum.min", "Enum.max"), ("Enum.filter", "Enum.reject"),
    ("Enum.all?", "Enum.any?"), ("Enum.take", "Enum.drop"), ("Map.put", "Map.put_new"), ("List.first", "List.last"),
    ("String.upcase", "String.downcase"), ("String.starts_with?", "String.ends_with?"),
];
/// They give a changed copy of their first argument.
#[rustfmt::skip]
const CHANGES: &[&str] = &[
    "Map.put", "Map.delete", "Map.update", "Map.update!", "Map.merge", "Map.drop", "MapSet.put", "MapSet.delete",
    "Keyword.put", "Keyword.delete", "List.delete", "Enum.reverse", "Enum.sort", "Enum.uniq", "String.trim", "abs",
];

/// The operator that a mutant has in the place of this one.
pub(super) fn other_operator(sign: &str) -> Option<&'static str> {
    #[rustfmt::skip]
    const PAIRS: &[(&str, &str)] = &[
        ("==", "!="), ("===", "!=="), ("<", "<="), (">", ">="), ("+", "-"), ("*", "/"), ("and", "or"), ("&&", "||"),
        ("in", "not in"), ("<<<", ">>>"), ("&&&", "|||"), ("++", "--"),
    ];
    opposite(PAIRS, sign)
}

fn opposite(pairs: &[(&'static str, &'static str)], name: &str) -> Option<&'static str> {
    pairs.iter().find_map(|&(a, b)| (a == name).then_some(b).or((b == name).then_some(a)))
}

/// What a mutant has in the place of a number, a boolean or a text.
pub(super) fn other_literal(source: &Source, node: Node) -> Option<String> {
    let text = source.text_of(node);
    match node.kind() {
        "boolean" => Some((text != "true").to_string()),
        "integer" => Some(integer(text)?.checked_add(1)?.to_string()),
        "float" => {
            text.replace('_', "").parse::<f64>().ok().filter(|it| *it < 1e15).map(|it| format!("{:?}", it + 1.0))
        }
        "string" if is_literal(node) && !text.contains('\n') => Some(format!("\"XX{}", &text[1..])),
        _ => None,
    }
}

fn integer(text: &str) -> Option<i128> {
    let text = text.replace('_', "");
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|it| text.starts_with(it.0));
    radix.map_or(text.parse(), |it| i128::from_str_radix(&text[2..], it.1)).ok()
}

/// Making an ordering strict or lax moves its boundary one way. This moves it the other way, where raising the
/// literal does not.
pub(super) fn past_boundary(source: &Source, sign: &str, limit: Node) -> Option<String> {
    let lowers = matches!(sign, "<" | ">=") && limit.kind() == "integer";
    Some((integer(source.text_of(limit)).filter(|_| lowers)? - 1).to_string())
}

/// Whether it binds a variable that outlives it, which a `case` around it would hide.
fn binds(source: &Source, node: Node) -> bool {
    match node.kind() {
        "anonymous_function" | "do_block" => false,
        "identifier" => matches!(source.text_of(node), "unquote_splicing" | "destructure" | "var!"),
        _ => binary(source, node).is_some_and(|it| it.1 == "=") || parts(node).into_iter().any(|it| binds(source, it)),
    }
}

impl<'s> Splicer<'s> {
    /// Offers another expression in the place of one.
    pub(super) fn replace(&mut self, node: Node, other: &str) {
        let drops_argument = self.is_in_capture && other.matches('&').count() < self.text(node).matches('&').count();
        if other.contains('\n') || other.len() > LONGEST_COPY || drops_argument || binds(self.source, node) {
            return;
        }
        let switch = self.site();
        if self.offer(node, other, Some(switch)) {
            self.wrap(node, format!("(case ecg__m do {switch} -> {other}; _ -> "), " end)".to_owned());
        }
    }

    pub(super) fn mutate_literal(&mut self, node: Node) {
        other_literal(self.source, node).into_iter().for_each(|other| self.replace(node, &other));
    }

    pub(super) fn mutate_text(&mut self, node: Node) {
        if node.kind() == "string" {
            self.mutate_literal(node);
        }
    }

    pub(super) fn mutate_result(&mut self, node: Node<'s>) {
        let items = if node.kind() == "tuple" { parts(node) } else { Vec::new() };
        match (node.kind(), items.first().map(|it| self.text(*it))) {
            // What a server makes of a callback's result is not the project's to test.
            (_, Some(":noreply" | ":stop")) => {}
            (_, Some(":reply")) => items.iter().skip(1).take(1).for_each(|it| self.mutate_result(*it)),
            ("tuple", _) => items.iter().skip(usize::from(items.len() > 1)).for_each(|it| self.mutate_result(*it)),
            ("atom", _) => self.replace(node, ":mutated"),
            ("keywords", _) => {}
            _ if is_literal(node) => self.mutate_text(node),
            _ => self.replace(node, "nil"),
        }
    }

    /// `%{state | a: 1}` changes nothing.
    pub(super) fn mutate_update(&mut self, map: Node<'s>) {
        let first = parts(map).pop().filter(|it| it.kind() == "map_content").and_then(|it| parts(it).first().copied());
        if let Some((old, "|", _)) = first.and_then(|it| binary(self.source, it))
            && self.is_repeatable(old)
        {
            self.replace(map, self.text(old));
        }
    }

    pub(super) fn mutate_operator(&mut self, node: Node<'s>) {
        let Some((left, sign, right)) = binary(self.source, node) else { return };
        let Some(other) = other_operator(sign).filter(|it| self.callees.is_usual(it)) else { return };
        let text = self.regrouped(node, [left, right], other);
        self.replace(node, &text);
    }

    /// With another operator, and brackets where its precedence might differ.
    pub(super) fn regrouped(&self, node: Node<'s>, operands: [Node<'s>; 2], other: &str) -> String {
        let is_logical = |sign: &str| matches!(sign, "and" | "or" | "&&" | "||" | "&&&" | "|||");
        let is_chain = |it: Node<'s>| is_logical(other) && binary(self.source, it).is_some_and(|it| is_logical(it.1));
        let [left, right] =
            operands.map(|it| if is_chain(it) { format!("({})", self.text(it)) } else { self.text(it).to_owned() });
        if node.parent().is_some_and(is_chain) {
            format!("({left} {other} {right})")
        } else {
            format!("{left} {other} {right}")
        }
    }

    /// It becomes a call of a hook, which keeps the operands and knows the other operator.
    pub(super) fn comparison(&mut self, node: Node<'s>, left: Node<'s>, right: Node<'s>) {
        let Some(operator) = tree::operator(node).filter(|it| self.callees.is_usual(self.text(*it))) else { return };
        let (sign, site) = (self.text(operator), self.site());
        other_operator(sign).into_iter().for_each(|other| _ = self.offer(operator, other, Some(site)));
        self.hook(node, "compare", format_args!(":{sign}, {site}"));
        self.splices.insert(left.end_byte(), false, "), (".to_owned());
        self.splices.replace(operator.byte_range(), String::new());
        past_boundary(self.source, sign, right).into_iter().for_each(|other| self.replace(right, &other));
        [left, right].into_iter().for_each(|side| self.mutate_text(side));
    }

    /// Nothing where the test's own mutant is the same fault.
    pub(super) fn mutate_test(&mut self, test: Node<'s>, switch: Probe) {
        let has_own = is_literal(test)
            || unary(self.source, test).is_some_and(|it| matches!(it.0, "!" | "not"))
            || binary(self.source, test)
                .is_some_and(|it| matches!(it.1, "==" | "!=" | "===" | "!==" | "in" | "not in"));
        if !has_own {
            self.offer(test, format!("!({})", self.text(test)), Some(switch));
        }
    }

    pub(super) fn mutate_call(&mut self, call: &Call<'s>, path: &str) {
        let (node, is_usual) = (call.node, call.owner.is_some() || self.callees.is_usual(call.name));
        let other = opposite(OPPOSITES, path).filter(|it| is_usual && self.callees.is_usual(it));
        if let Some((other, rest)) = other.zip(self.text(node).strip_prefix(path)) {
            self.replace(node, &format!("{other}{rest}"));
        }
        match call.arguments[..] {
            [first, ..] if is_usual && CHANGES.contains(&path) && self.is_repeatable(first) => {
                self.replace(node, self.text(first));
            }
            // Swapped arguments of a library's function mostly fail whatever a test asserts.
            [first, second, ..] if !is_usual && [first, second].iter().all(|it| it.kind() == "identifier") => {
                let (text, a, b) = (&self.source.text, self.text(first), self.text(second));
                let (head, tail) =
                    (&text[node.start_byte()..first.start_byte()], &text[second.end_byte()..node.end_byte()]);
                if a != b {
                    self.replace(node, &format!("{head}{b}, {a}{tail}"));
                }
            }
            _ => {}
        }
    }

    pub(super) fn mutate_raise(&mut self, call: &Call<'s>) {
        // These mark code that is not meant to run.
        let text = self.text(call.node).to_lowercase();
        if !text.contains("not implemented") && !text.contains("unreachable") {
            self.replace(call.node, "nil");
        }
        if let ("raise", [class, message]) = (call.name, &call.arguments[..])
            && (class.kind(), message.kind()) == ("alias", "string")
            && self.text(*class) != "RuntimeError"
        {
            self.replace(*class, "RuntimeError");
        }
    }
}
