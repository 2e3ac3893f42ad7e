//! Calls: which of them may be macros, and the hooks that tell the search what was looked for.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::Splicer;
use super::visit::Role;
use crate::source::Source;
use crate::tree::{self, Call, Module, attribute, binary, descendants, is_literal, pairs, parts};

/// What `Kernel` and `Bitwise` offer that takes its arguments as plain values.
#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "abs", "apply", "band", "binary_part", "binary_slice", "bit_size", "bnot", "bor", "bsl", "bsr", "bxor", "byte_size",
    "ceil", "div", "elem", "floor", "get_in", "hd", "inspect", "is_atom", "is_binary", "is_boolean", "is_float",
    "is_integer", "is_list", "is_map", "is_map_key", "is_nil", "is_number", "is_tuple", "length", "map_size", "max",
    "min", "put_elem", "rem", "round", "send", "spawn", "spawn_link", "spawn_monitor", "struct", "struct!", "tap", "then",
    "throw", "tl", "to_charlist", "to_string", "trunc", "tuple_size",
];
/// Their first argument is a pattern or a path.
const AFTER_FIRST: &[&str] = &["match?", "put_in", "update_in", "get_and_update_in", "destructure"];
/// They look for their second argument in their first.
#[rustfmt::skip]
const SEARCHES: &[&str] = &[
    "Map.get", "Map.fetch", "Map.fetch!", "Map.has_key?", "Map.pop", "Map.update", "Map.update!", "MapSet.member?",
    "Enum.member?", "String.starts_with?", "String.ends_with?", "String.contains?", "String.split", "String.replace",
    "Regex.match?", "Regex.run", "Regex.scan", "Regex.named_captures",
];

/// The calls that wait, and which argument says how long.
#[rustfmt::skip]
const WAITS: &[(&str, usize)] = &[
    ("Process.send_after", 2), ("Process.sleep", 0), ("GenServer.call", 2), ("Task.await", 1), (":timer.sleep", 0),
    (":timer.send_after", 0), (":timer.send_interval", 0), (":erlang.send_after", 0), (":erlang.start_timer", 0),
];

/// What a file says about the names that it calls.
pub(super) struct Callees<'s> {
    functions: FxHashSet<&'s str>,
    macros: FxHashSet<&'s str>,
    /// The last parts of the names of modules whose macros it may call.
    required: FxHashSet<&'s str>,
    /// What it does not import from `Kernel`, and may define otherwise.
    excepted: FxHashSet<&'s str>,
    pub(super) has_unknown_macros: bool,
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl<'s> Callees<'s> {
    pub(super) fn of(source: &'s Source, modules: &[Module<'s>]) -> Self {
        let clauses = || modules.iter().flat_map(|it| &it.clauses);
        let (mut required, mut excepted) = (FxHashSet::from_iter(["Kernel"]), FxHashSet::default());
        for call in descendants(source.root()).filter_map(|it| Call::of(source, it)) {
            let inside = || call.arguments.iter().flat_map(|it| descendants(*it));
            if call.is(&["require", "import", "use"]) {
                required.extend(inside().filter(|it| it.kind() == "alias").map(|it| last_part(source.text_of(it))));
            }
            if call.is(&["import"]) && call.arguments.first().is_some_and(|it| source.text_of(*it) == "Kernel") {
                excepted.extend(inside().flat_map(|it| pairs(source, it)).map(|it| it.0));
            }
        }
        let is_macro = |name: &str| name.starts_with("defmacro") || name.starts_with("defguard");
        Self {
            functions: clauses().filter(|it| !is_macro(it.call.name)).map(|it| it.name).collect(),
            macros: clauses().filter(|it| is_macro(it.call.name)).map(|it| it.name).collect(),
            required,
            excepted,
            has_unknown_macros: tree::uses_unknown_macros(source, modules),
        }
    }

    /// Whether a name or an operator means what it usually does.
    pub(super) fn is_usual(&self, name: &str) -> bool {
        !self.excepted.contains(name) && !self.functions.contains(name) && !self.macros.contains(name)
    }
}

impl<'s> Splicer<'s> {
    /// Such as `Map.put`, or `min`.
    pub(super) fn path(&self, call: &Call) -> String {
        call.owner.map_or(call.name.to_owned(), |owner| format!("{}.{}", self.text(owner), call.name))
    }

    fn is_function(&self, call: &Call) -> bool {
        let Callees { functions, macros, required, .. } = &self.callees;
        match call.owner {
            _ if !call.sections.is_empty() => false,
            Some(owner) => !required.contains(last_part(self.text(owner))),
            None => !macros.contains(call.name) && (functions.contains(call.name) || BUILT_IN.contains(&call.name)),
        }
    }

    /// With a pipe before it, the call must stay as it is written, and lacks its first argument.
    pub(super) fn call(&mut self, call: &Call<'s>, role: Role, is_piped: bool) {
        let path = self.path(call);
        if path.starts_with("Logger.") || path.starts_with(":logger.") || path == "IO.warn" {
            return self.open.left_out += 1;
        }
        if self.callees.is_usual(call.name) && self.control(call, role, is_piped) {
            return;
        }
        if call.is(&["raise", "reraise", "exit"]) {
            return if !is_piped {
                self.mutate_raise(call)
            };
        }
        let is_function = self.is_function(call) && !call.name.starts_with("unquote");
        if !is_piped {
            match role {
                Role::Result => self.mutate_result(call.node),
                Role::Ignored if is_function => self.replace(call.node, "nil"),
                _ => {}
            }
        }
        if !is_function {
            let skipped = if call.is(AFTER_FIRST) { usize::from(!is_piped) } else { usize::MAX };
            return self.values(call.arguments.get(skipped..).unwrap_or_default());
        }
        if !is_piped {
            self.mutate_call(call, &path);
            if let ([container, item, ..], true) = (&call.arguments[..], SEARCHES.contains(&path.as_str())) {
                self.seek(*item, *container);
                self.mutate_text(*item);
            }
        }
        self.values(call.owner.as_slice());
        self.values(&call.arguments);
    }

    /// Whether it says how long to wait. No steady test can tell one millisecond more.
    pub(super) fn is_wait(&self, node: Node<'s>) -> bool {
        let Some(parent) = node.parent() else { return false };
        let items = parts(parent);
        let at = items.iter().position(|it| *it == node).unwrap_or_default();
        match parent.kind() {
            "tuple" => matches!((self.text(items[0]), at), (":noreply", 2) | (":reply", 3)),
            "arguments" => {
                let call = parent.parent().and_then(|it| Call::of(self.source, it));
                call.is_some_and(|it| WAITS.contains(&(&self.path(&it), at)))
            }
            _ => false,
        }
    }

    /// Whether evaluating it once more changes nothing.
    pub(super) fn is_repeatable(&self, node: Node<'s>) -> bool {
        let is_field = |it: Call<'s>| {
            parts(node).len() == 1 && it.owner.is_some_and(|owner| !is_literal(owner) && self.is_repeatable(owner))
        };
        let is_range = |(left, sign, right)| sign == ".." && is_literal(left) && is_literal(right);
        !self.text(node).contains('\n')
            && (is_literal(node)
                || node.kind() == "identifier"
                || attribute(self.source, node).is_some()
                || binary(self.source, node).is_some_and(is_range)
                || Call::of(self.source, node).is_some_and(is_field))
    }

    pub(super) fn seek(&mut self, item: Node<'s>, container: Node<'s>) {
        if self.is_repeatable(container) && item.kind() != "keywords" {
            let site = self.site();
            self.hook(item, "seek", format_args!("{}, {site}", self.text(container)));
        }
    }

    /// Statements that repeat a guard's comparisons where a hook can be called.
    pub(super) fn traced_guard(&mut self, guard: Option<Node<'s>>) -> String {
        let source = self.source;
        let is_safe =
            |it: Node| matches!(it.kind(), "identifier" | "integer" | "float") || attribute(source, it).is_some();
        let mut open = Vec::from_iter(guard);
        let mut code = String::new();
        while let Some(node) = open.pop() {
            match binary(source, node) {
                Some((left, "and" | "or" | "when", right)) => open.extend([left, right]),
                Some((left, "<" | "<=" | ">" | ">=" | "!=" | "!==", right)) if is_safe(left) && is_safe(right) => {
                    let site = self.site();
                    code += &format!(
                        "Ecg.Probes.compare({}, {}, :==, {site}, ecg__m); ",
                        self.text(left),
                        self.text(right)
                    );
                }
                _ => {}
            }
        }
        code
    }
}
