//! The forms that Elixir builds from calls and operators: blocks, clauses, attributes and modules.

use tree_sitter::Node;

use crate::source::Source;

const LABELS: &[&str] = &["do", "else", "rescue", "catch", "after"];

/// A node's named children, without comments.
pub fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|it| it.kind() != "comment").collect()
}

/// A node and all that is in it, parents first.
pub fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut open = vec![node];
    std::iter::from_fn(move || {
        let node = open.pop()?;
        open.extend(parts(node).into_iter().rev());
        Some(node)
    })
}

pub fn line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

pub fn last_line(node: Node) -> u32 {
    node.end_position().row as u32 + 1
}

pub fn operator(node: Node) -> Option<Node> {
    node.child_by_field_name("operator")
}

pub fn binary<'t>(source: &'t Source, node: Node<'t>) -> Option<(Node<'t>, &'t str, Node<'t>)> {
    let field = |name| node.child_by_field_name(name).filter(|_| node.kind() == "binary_operator");
    Some((field("left")?, source.text_of(field("operator")?), field("right")?))
}

pub fn unary<'t>(source: &'t Source, node: Node<'t>) -> Option<(&'t str, Node<'t>)> {
    let sign = operator(node).filter(|_| node.kind() == "unary_operator")?;
    Some((source.text_of(sign), parts(node).pop()?))
}

/// The name of `@name`, and its value where it is set.
pub fn attribute<'t>(source: &'t Source, node: Node<'t>) -> Option<(&'t str, Option<Node<'t>>)> {
    let (_, operand) = unary(source, node).filter(|it| it.0 == "@")?;
    Some(
        Call::of(source, operand)
            .map_or((source.text_of(operand), None), |it| (it.name, it.arguments.first().copied())),
    )
}

/// The keys and values of `a: 1, b: 2`.
pub fn pairs<'t>(source: &'t Source, node: Node<'t>) -> Vec<(&'t str, Node<'t>)> {
    let pair = |pair: Node<'t>| {
        let key = source.text_of(pair.child_by_field_name("key")?).trim_end().trim_end_matches(':');
        Some((key, pair.child_by_field_name("value")?))
    };
    if node.kind() == "keywords" { parts(node).into_iter().filter_map(pair).collect() } else { Vec::new() }
}

/// Whether its value is written out.
pub fn is_literal(node: Node) -> bool {
    match node.kind() {
        "integer" | "float" | "char" | "boolean" | "nil" | "atom" | "alias" => true,
        "string" | "charlist" | "sigil" => parts(node).iter().all(|it| it.kind() != "interpolation"),
        "list" | "tuple" => parts(node).into_iter().all(is_literal),
        _ => false,
    }
}

pub struct Call<'t> {
    pub node: Node<'t>,
    /// What is before the dot.
    pub owner: Option<Node<'t>>,
    /// Empty for a call of an anonymous function.
    pub name: &'t str,
    pub arguments: Vec<Node<'t>>,
    /// `do`, `else` and their like, in either notation.
    pub sections: Vec<Section<'t>>,
}

pub struct Section<'t> {
    pub label: &'t str,
    /// Expressions, or clauses with arrows.
    pub items: Vec<Node<'t>>,
    /// Whether it is the value of a keyword, and so holds one expression.
    pub is_inline: bool,
}

impl<'t> Call<'t> {
    pub fn of(source: &'t Source, node: Node<'t>) -> Option<Self> {
        let target = node.child_by_field_name("target").filter(|_| node.kind() == "call")?;
        let (owner, name) = match target.kind() {
            "dot" => (target.child_by_field_name("left"), target.child_by_field_name("right")),
            _ => (None, Some(target)),
        };
        let inside = |kind| parts(node).into_iter().find(|it| it.kind() == kind).map(parts);
        let arguments = inside("arguments").unwrap_or_default();
        let keywords = arguments.last().map(|it| pairs(source, *it)).unwrap_or_default();
        let inline = |(label, value): (&'t str, Node<'t>)| {
            let has_arrows = value.kind() == "block" && parts(value).iter().any(|it| it.kind() == "stab_clause");
            Section { label, items: if has_arrows { parts(value) } else { vec![value] }, is_inline: true }
        };
        let mut sections: Vec<_> = keywords.into_iter().filter(|it| LABELS.contains(&it.0)).map(inline).collect();
        if let Some(block) = inside("do_block") {
            let (others, items): (Vec<_>, _) = block.into_iter().partition(|it| it.kind().ends_with("_block"));
            sections.push(Section { label: "do", items, is_inline: false });
            for other in others {
                let label = LABELS.iter().find(|it| other.kind().starts_with(**it))?;
                sections.push(Section { label, items: parts(other), is_inline: false });
            }
        }
        Some(Self { node, owner, name: name.map_or("", |it| source.text_of(it)), arguments, sections })
    }

    /// Whether it is a local call with one of these names.
    pub fn is(&self, names: &[&str]) -> bool {
        self.owner.is_none() && names.contains(&self.name)
    }
}

/// One clause of a function, a macro or a guard, or a head without a body.
pub struct Clause<'t> {
    /// Of `def` or its like.
    pub call: Call<'t>,
    pub name: &'t str,
    pub parameters: Vec<Node<'t>>,
    pub guard: Option<Node<'t>>,
}

impl<'t> Clause<'t> {
    pub fn of(source: &'t Source, node: Node<'t>) -> Option<Self> {
        const KINDS: &[&str] = &["def", "defp", "defmacro", "defmacrop", "defguard", "defguardp", "defdelegate"];
        let call = Call::of(source, node).filter(|it| it.is(KINDS))?;
        let (head, guard) = guarded(source, *call.arguments.first()?);
        let (name, parameters) = match (Call::of(source, head), binary(source, head)) {
            (Some(head), _) => (head.name, head.arguments),
            (_, Some((left, operator, right))) => (operator, vec![left, right]),
            _ => (source.text_of(head), Vec::new()),
        };
        Some(Self { call, name, parameters, guard })
    }

    pub fn is_function(&self) -> bool {
        self.call.is(&["def", "defp"])
    }

    /// Such as `total/2`.
    pub fn title(&self) -> String {
        format!("{}/{}", self.name, self.parameters.len())
    }
}

/// What is before `when`, and what is after it.
pub fn guarded<'t>(source: &'t Source, node: Node<'t>) -> (Node<'t>, Option<Node<'t>>) {
    binary(source, node).filter(|it| it.1 == "when").map_or((node, None), |(head, _, guard)| (head, Some(guard)))
}

/// A module or an implementation, without those inside it.
pub struct Module<'t> {
    pub name: String,
    pub statements: Vec<Node<'t>>,
    /// Those under an `if` or a `for` too, but none that is quoted.
    pub clauses: Vec<Clause<'t>>,
}

impl<'t> Module<'t> {
    pub fn all(source: &'t Source) -> Vec<Self> {
        let mut modules = Vec::new();
        gather(source, source.root(), None, &mut modules);
        modules
    }

    /// The clauses, by name and arity.
    pub fn definitions(&self) -> Vec<Vec<&Clause<'t>>> {
        let mut groups: Vec<Vec<&Clause>> = Vec::new();
        for clause in &self.clauses {
            let is_same = |it: &Clause| it.name == clause.name && it.parameters.len() == clause.parameters.len();
            match groups.iter_mut().rfind(|group| is_same(group[0])) {
                Some(group) => group.push(clause),
                None => groups.push(vec![clause]),
            }
        }
        groups
    }
}

pub const MODULES: &[&str] = &["defmodule", "defimpl", "defprotocol"];

fn gather<'t>(source: &'t Source, node: Node<'t>, mut within: Option<usize>, modules: &mut Vec<Module<'t>>) {
    if let Some(clause) = Clause::of(source, node) {
        return within.into_iter().zip([clause]).for_each(|(at, clause)| modules[at].clauses.push(clause));
    }
    match Call::of(source, node) {
        Some(call) if call.is(&["quote"]) => return,
        Some(call) if call.is(MODULES) => {
            let own = call.arguments.first().map_or("", |it| source.text_of(*it));
            let own = own.trim_start_matches("__MODULE__.");
            let name = within.map_or(own.to_owned(), |at| format!("{}.{own}", modules[at].name));
            let statements = call.sections.into_iter().flat_map(|it| it.items).collect();
            within = Some(modules.len());
            modules.push(Module { name, statements, clauses: Vec::new() });
        }
        _ if attribute(source, node).is_some() => return,
        _ => {}
    }
    parts(node).into_iter().for_each(|part| gather(source, part, within, modules));
}

/// Whether the file has a `use` that may do anything: add clauses, import macros, or call private functions.
pub fn uses_unknown_macros(source: &Source, modules: &[Module]) -> bool {
    const KNOWN: &[&str] = &["GenServer", "Agent", "Task", "Supervisor", "DynamicSupervisor", "Application", "Bitwise"];
    modules.iter().flat_map(|it| &it.statements).any(|node| {
        let used = Call::of(source, *node).filter(|it| it.is(&["use"])).and_then(|it| it.arguments.first().copied());
        used.is_some_and(|it| !KNOWN.contains(&source.text_of(it)))
            || attribute(source, *node).is_some_and(|it| matches!(it.0, "before_compile" | "on_definition"))
    })
}
