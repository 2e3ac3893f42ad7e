//! Source as plain terms, with aliases, attributes and pipes resolved. Types, patterns and code share this form.

use std::collections::HashMap;

use ecg_evidence::Value;
use num_bigint::BigInt;
use tree_sitter::Node;

use crate::source::Source;

/// Deeper code is left unread, so that generated source cannot use up the stack.
const DEEPEST: usize = 120;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Literal(Value),
    Variable(String),
    List(Vec<Term>),
    Tuple(Vec<Term>),
    /// With the module, if it is a struct.
    Map(Option<String>, Vec<(Term, Term)>),
    /// (module, name, arguments). An operator is a local call, as are `<<>>`, `[]`, `.`, `~r` and the like.
    /// `->` has the patterns as a list, the guard and the body. `fn` has its own text first.
    Call(Option<String>, String, Vec<Term>),
    /// Anything else, with what it holds.
    Other(Vec<Term>),
}

/// What names mean at one place in a module.
#[derive(Clone, Default)]
pub struct Scope {
    pub module: String,
    pub aliases: HashMap<String, String>,
    pub attributes: HashMap<String, Term>,
}

pub const TRUE: Term = Term::Literal(Value::Bool(true));

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|it| it.kind() != "comment").collect()
}

/// The atom that names a module.
pub fn alias(module: &str) -> Value {
    let prefix = if module.starts_with(char::is_uppercase) { "Elixir." } else { "" };
    Value::atom(&format!("{prefix}{module}"))
}

fn atom(name: &str) -> Term {
    Term::Literal(match name {
        "nil" => Value::Null,
        "true" | "false" => Value::Bool(name == "true"),
        _ => Value::atom(name),
    })
}

fn local(name: &str, arguments: Vec<Term>) -> Term {
    Term::Call(None, name.to_owned(), arguments)
}

impl Term {
    /// The name and arguments of a local call or an operator.
    pub fn local(&self) -> Option<(&str, &[Term])> {
        if let Self::Call(None, name, arguments) = self { Some((name, arguments)) } else { None }
    }

    pub fn atom(&self) -> Option<&'static str> {
        if let Self::Literal(value) = self { value.as_atom() } else { None }
    }

    pub fn module(&self) -> Option<&'static str> {
        self.atom().map(|name| name.strip_prefix("Elixir.").unwrap_or(name))
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Literal(Value::Int(number)) = self { Some(*number) } else { None }
    }

    pub fn is(&self, variable: &str) -> bool {
        matches!(self, Self::Variable(name) if name == variable)
    }

    /// The pairs of a keyword list.
    pub fn keywords(&self) -> Vec<(&'static str, &Term)> {
        let Self::List(items) = self else { return Vec::new() };
        let pairs = items.iter().filter_map(|item| if let Self::Tuple(pair) = item { Some(pair) } else { None });
        pairs.filter_map(|pair| Some((pair.first()?.atom()?, pair.get(1)?))).collect()
    }

    pub fn parts(&self) -> Vec<&Term> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Call(.., items) | Self::Other(items) => {
                items.iter().collect()
            }
            Self::Map(_, pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Literal(_) | Self::Variable(_) => Vec::new(),
        }
    }

    /// Visits this term and all inside it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        visit(self);
        self.parts().into_iter().for_each(|part| part.walk(visit));
    }

    /// Its value, if it is plain data.
    pub fn value(&self) -> Option<Value> {
        let all = |items: &[Term]| items.iter().map(Term::value).collect::<Option<Vec<_>>>();
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::List(items) => all(items).map(Value::List),
            Self::Tuple(items) => all(items).map(Value::Tuple),
            Self::Map(None, pairs) => {
                pairs.iter().map(|(key, it)| Some((key.value()?, it.value()?))).collect::<Option<_>>().map(Value::Map)
            }
            _ => None,
        }
    }
}

impl Scope {
    pub fn of(module: &str) -> Self {
        Self { module: module.to_owned(), ..Self::default() }
    }

    pub fn read(&self, source: &Source, node: Node) -> Term {
        self.term(source, node, 0)
    }

    /// Takes note of an `alias`, by its arguments.
    pub fn add_alias(&mut self, arguments: &[Term]) {
        let renamed = arguments.get(1).and_then(|it| it.keywords().first()?.1.module());
        let named = arguments
            .first()
            .into_iter()
            .flat_map(|it| if let Term::Other(all) = it { &all[..] } else { std::slice::from_ref(it) });
        for module in named.filter_map(Term::module) {
            let short = renamed.unwrap_or(module).rsplit('.').next().unwrap_or_default();
            self.aliases.insert(short.to_owned(), module.to_owned());
        }
    }

    fn resolve(&self, written: &str) -> String {
        let written = written.strip_prefix("Elixir.").unwrap_or(written);
        let (first, rest) = written.split_at(written.find('.').unwrap_or(written.len()));
        format!("{}{rest}", self.aliases.get(first).map_or(first, String::as_str))
    }

    fn term(&self, source: &Source, node: Node, depth: usize) -> Term {
        if depth > DEEPEST {
            return Term::Other(Vec::new());
        }
        let read = |node: Node| self.term(source, node, depth + 1);
        let field = |name: &str| node.child_by_field_name(name).map_or(Term::Other(Vec::new()), read);
        let all = |node: Node| children(node).into_iter().map(read).collect::<Vec<_>>();
        // Within brackets, trailing keywords are items like the others.
        let flat = |node: Node| -> Vec<Term> {
            children(node)
                .into_iter()
                .flat_map(|it| if it.kind() == "keywords" { all(it) } else { vec![read(it)] })
                .collect()
        };
        let text = source.text_of(node);
        let operator = node.child_by_field_name("operator").map_or("", |it| source.text_of(it));
        let or_parts = |term: Option<Term>| term.unwrap_or_else(|| Term::Other(all(node)));
        match node.kind() {
            "identifier" if text == "__MODULE__" => Term::Literal(alias(&self.module)),
            "identifier" => Term::Variable(text.to_owned()),
            "alias" => Term::Literal(alias(&self.resolve(text))),
            "nil" | "boolean" => atom(text),
            "atom" => atom(&text[1..]),
            "keyword" => atom(text.trim_end().strip_suffix(':').unwrap_or(text)),
            "quoted_atom" | "quoted_keyword" => or_parts(quoted(source, node, true).map(|it| atom(&it))),
            "integer" => or_parts(integer(text).map(Term::Literal)),
            "float" => or_parts(text.replace('_', "").parse().ok().map(|it| Term::Literal(Value::float(it)))),
            "char" => or_parts(letter(&text[1..]).map(|it| Term::Literal(Value::Int(it as i64)))),
            "string" => {
                quoted(source, node, true).map_or_else(|| local("#{}", all(node)), |it| Term::Literal(Value::Text(it)))
            }
            "charlist" => or_parts(quoted(source, node, true).map(|it| charlist(&it))),
            "sigil" => or_parts(sigil(source, node)),
            "list" => Term::List(flat(node)),
            "keywords" => Term::List(all(node)),
            "tuple" | "pair" => Term::Tuple(all(node)),
            "bitstring" => local("<<>>", all(node)),
            "map" => {
                let part = |kind: &str| children(node).into_iter().find(|it| it.kind() == kind);
                let items = part("map_content").map(flat).unwrap_or_default();
                let pair = |item: &Term| match (item, item.local()) {
                    (Term::Tuple(pair), _) => Some((pair.first()?.clone(), pair.get(1)?.clone())),
                    (_, Some(("=>", [key, value]))) => Some((key.clone(), value.clone())),
                    _ => None,
                };
                let module = part("struct").and_then(|it| all(it).first()?.module());
                let pairs = items.iter().map(pair).collect::<Option<_>>();
                pairs.map_or(Term::Other(items), |pairs| Term::Map(module.map(str::to_owned), pairs))
            }
            "block" | "body" if children(node).len() == 1 => read(children(node)[0]),
            "access_call" => local("[]", vec![field("target"), field("key")]),
            "anonymous_function" => local("fn", [vec![Term::Literal(Value::Code(text.into()))], all(node)].concat()),
            "arguments" => Term::List(all(node)),
            "stab_clause" => match field("left") {
                Term::Call(_, _, guarded) => local("->", [guarded, vec![field("right")]].concat()),
                Term::List(patterns) => local("->", vec![Term::List(patterns), TRUE, field("right")]),
                _ => local("->", vec![Term::List(Vec::new()), TRUE, field("right")]),
            },
            "unary_operator" => match (operator, field("operand")) {
                ("@", Term::Variable(name)) => self.attributes.get(&name).cloned().unwrap_or(Term::Other(Vec::new())),
                ("-", Term::Literal(Value::Float(number))) => Term::Literal(Value::float(-number.0)),
                ("-", operand) if operand.integer().is_some() => operate("-", Term::Literal(Value::Int(0)), operand),
                ("&", operand) if operand.integer().is_none() => {
                    local("fn", vec![Term::Literal(Value::Code(text.into())), operand])
                }
                (_, operand) => local(operator, vec![operand]),
            },
            "binary_operator" => operate(operator, field("left"), field("right")),
            "dot" => {
                let inner = |outer: &str, it: Node| Term::Literal(alias(&format!("{outer}.{}", source.text_of(it))));
                or_parts(field("left").module().zip(node.child_by_field_name("right")).map(|(outer, right)| {
                    match right.kind() {
                        "tuple" => Term::Other(children(right).into_iter().map(|it| inner(outer, it)).collect()),
                        _ => inner(outer, right),
                    }
                }))
            }
            "call" => {
                let parts = children(node);
                let spread = |it: &Node| if it.kind() == "arguments" { all(*it) } else { vec![read(*it)] };
                let arguments: Vec<Term> = parts[1..].iter().flat_map(spread).collect();
                let side = |name: &str| parts[0].child_by_field_name(name);
                match (parts[0].kind(), side("left").map(read), side("right").map(|it| source.text_of(it))) {
                    ("identifier", ..) => local(source.text_of(parts[0]), arguments),
                    (_, Some(left), Some(name)) => match left.module() {
                        Some(module) => Term::Call(Some(module.to_owned()), name.to_owned(), arguments),
                        None if parts.len() == 1 => local(".", vec![left, atom(name)]),
                        None => local("apply", vec![left, atom(name), Term::List(arguments)]),
                    },
                    (_, Some(left), None) => local(".()", [vec![left], arguments].concat()),
                    _ => Term::Other(arguments),
                }
            }
            _ => Term::Other(all(node)),
        }
    }
}

fn operate(operator: &str, left: Term, right: Term) -> Term {
    let folded = left.integer().zip(right.integer()).and_then(|(a, b)| match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        _ => None,
    });
    match (folded, right) {
        (Some(number), _) => Term::Literal(Value::Int(number)),
        (_, Term::Call(module, name, mut arguments)) if operator == "|>" => {
            arguments.insert(0, left);
            Term::Call(module, name, arguments)
        }
        (_, right) => local(operator, vec![left, right]),
    }
}

fn integer(text: &str) -> Option<Value> {
    let digits = text.replace('_', "");
    let based = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(mark, base)| Some((digits.strip_prefix(mark)?, base)));
    let (digits, base) = based.unwrap_or((&digits, 10));
    BigInt::parse_bytes(digits.as_bytes(), base).map(Value::integer)
}

/// One character, or an escape that stands for one.
fn letter(written: &str) -> Option<char> {
    let Some(escape) = written.strip_prefix('\\').filter(|it| !it.is_empty()) else { return written.chars().next() };
    if let Some(digits) = escape.strip_prefix(['x', 'u']) {
        let code = u32::from_str_radix(digits.trim_matches(['{', '}']), 16).ok();
        return char::from_u32(code.filter(|it| *it < 128 || escape.starts_with('u'))?);
    }
    let first = escape.chars().next()?;
    Some("0abdefnrstv".find(first).map_or(first, |at| b"\0\x07\x08\x7f\x1b\x0c\n\r \t\x0b"[at].into()))
}

fn charlist(text: &str) -> Term {
    Term::Literal(Value::List(text.chars().map(|it| Value::Int(it as i64)).collect()))
}

/// What stands between the quotes, unless some of it is computed.
fn quoted(source: &Source, node: Node, has_escapes: bool) -> Option<String> {
    let mut text = String::new();
    for part in children(node) {
        match (part.kind(), source.text_of(part)) {
            ("interpolation", _) => return None,
            ("escape_sequence", "\\\n") if has_escapes => {}
            ("escape_sequence", escape) if has_escapes => text.push(letter(escape)?),
            ("escape_sequence" | "quoted_content", content) => text.push_str(content),
            _ => {}
        }
    }
    if node.child_by_field_name("quoted_end").is_none_or(|it| source.text_of(it).trim().len() < 3) {
        return Some(text);
    }
    let indent = source.text_of(node).rsplit('\n').next().map_or(0, |last| last.len() - last.trim_start().len());
    let lines = text.split_inclusive('\n').skip(1);
    Some(lines.map(|line| &line[indent.min(line.len() - line.trim_start_matches(' ').len())..]).collect())
}

fn sigil(source: &Source, node: Node) -> Option<Term> {
    let part = |kind: &str| children(node).into_iter().find(|it| it.kind() == kind).map_or("", |it| source.text_of(it));
    let (name, modifiers) = (part("sigil_name"), part("sigil_modifiers"));
    let text = quoted(source, node, ["s", "c", "w"].contains(&name))?;
    let word = |it: &str| if modifiers == "a" { atom(it) } else { Term::Literal(Value::text(it)) };
    Some(match name {
        "s" | "S" => Term::Literal(Value::Text(text)),
        "c" | "C" => charlist(&text),
        "w" | "W" => Term::List(text.split_whitespace().map(word).collect()),
        _ => local(&format!("~{name}"), [Value::Text(text), Value::text(modifiers)].map(Term::Literal).into()),
    })
}
