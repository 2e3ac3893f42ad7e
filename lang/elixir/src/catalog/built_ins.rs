//! The language's own types, and how to build their values.

use ecg_evidence::{Action, Basis, Catalog, Field, Known, Parameter, Passing, Shape, Signature, Step, Symbol, Value};
use ecg_lang::catalog::{between, parts};

use super::types::Way;

/// Atoms are never freed, so none is made up: these and the module's own are all that a case passes.
const ATOMS: [&str; 4] = ["a", "b", "ok", "error"];
const MOST_ATOMS: usize = 24;
const ANY_ATOM: &str = "Kernel:atom";

/// The structs that are built by a call, and the sigil that writes each.
const CALLED: [(&str, &str, &str); 7] = [
    ("Date", "from_iso8601!", "~D"),
    ("Time", "from_iso8601!", "~T"),
    ("NaiveDateTime", "from_iso8601!", "~N"),
    ("DateTime", "from_unix!", ""),
    ("Range", "new", ""),
    ("Regex", "compile!", "~r"),
    ("Decimal", "new", ""),
];

pub fn one(value: Value) -> Shape {
    if value == Value::Null { Shape::Null } else { Shape::OneOf(vec![value]) }
}

pub fn atoms() -> Shape {
    Shape::Instance(ANY_ATOM.into())
}

pub fn at_least(min: i64) -> Shape {
    Shape::Int { min: Some(min), max: None }
}

fn code<T: AsRef<str>>(expressions: impl IntoIterator<Item = T>) -> Vec<Value> {
    expressions.into_iter().map(|it| Value::Code(it.as_ref().into())).collect()
}

pub fn field(key: &Value, shape: Shape, required: bool) -> Option<Field> {
    let name = if let Value::Text(text) = key { text.as_str() } else { key.as_atom()? };
    Some(Field { name: name.into(), shape, required, is_atom: key.as_atom().is_some() })
}

/// The union, with its listed values together. `None` of no shapes.
pub fn either(shapes: impl IntoIterator<Item = Shape>) -> Option<Shape> {
    let shapes: Vec<Shape> = shapes.into_iter().collect();
    let (mut listed, mut others) = (Vec::new(), Vec::new());
    for part in shapes.iter().flat_map(parts) {
        match part {
            Shape::OneOf(values) => values.iter().for_each(|it| ecg_lang::catalog::add(&mut listed, it.clone())),
            _ => others.push(part.clone()),
        }
    }
    others.extend((!listed.is_empty()).then_some(Shape::OneOf(listed)));
    (!others.is_empty()).then(|| Shape::union(others))
}

/// The shape of values like this one.
pub fn like(value: &Value) -> Shape {
    let keyed = |(key, item): &(Value, Value)| field(key, like(item), true).filter(|it| it.is_atom);
    match value {
        Value::List(items) if items.is_empty() => Shape::list(Shape::Any),
        Value::List(items) => Shape::list(either(items.iter().map(like)).unwrap_or(Shape::Any)),
        Value::Tuple(items) => Shape::Tuple(items.iter().map(like).collect()),
        Value::Map(pairs) if !pairs.is_empty() => {
            pairs.iter().map(keyed).collect::<Option<_>>().map_or_else(|| Shape::of(value), Shape::Record)
        }
        _ => Shape::of(value),
    }
}

/// A few values of a shape.
fn samples(shape: &Shape) -> Vec<Value> {
    let rows = |columns: Vec<Vec<Value>>| -> Vec<Vec<Value>> {
        let row =
            |at: usize| columns.iter().map(|it| it.get(at % it.len().max(1)).cloned()).collect::<Option<Vec<_>>>();
        (0..4).filter_map(row).collect()
    };
    match shape {
        Shape::Null => vec![Value::Null],
        Shape::Bool => [true, false].map(Value::Bool).into(),
        Shape::Any => samples(&Shape::INT),
        Shape::Int { min, max } => {
            let within = |it: i64| it.max(min.unwrap_or(it)).min(max.unwrap_or(i64::MAX));
            [1, 2, 0, 10, -1, 100].map(within).map(Value::Int).into()
        }
        Shape::Float { .. } => [1.5, 0.0, 10.0, -2.5].map(Value::float).into(),
        Shape::Text => ["a", "", "hello world", "é"].map(Value::text).into(),
        Shape::OneOf(values) => values.clone(),
        Shape::Union(shapes) => shapes.iter().flat_map(|it| samples(it).into_iter().take(4)).collect(),
        Shape::List(item) => [0, 1, 3].map(|count| Value::List(samples(item).into_iter().take(count).collect())).into(),
        Shape::Map(..) => vec![Value::Map(Vec::new())],
        Shape::Tuple(items) => rows(items.iter().map(samples).collect()).into_iter().map(Value::Tuple).collect(),
        Shape::Record(fields) => {
            let map = |row: Vec<Value>| Value::Map(fields.iter().map(Field::key).zip(row).collect());
            rows(fields.iter().map(|it| samples(&it.shape)).collect()).into_iter().map(map).collect()
        }
        _ if *shape == atoms() => ATOMS.map(Value::atom).into(),
        _ => Vec::new(),
    }
}

/// A list that is not empty. No shape says that, so some such lists are spelled out.
pub fn filled(item: Shape, way: Way) -> Shape {
    let items = samples(&item);
    if way == Way::Out || items.is_empty() {
        return if way == Way::Out { Shape::list(item) } else { Shape::Any };
    }
    let list =
        |start: usize, length: usize| Value::List(items.iter().cycle().skip(start).take(length).cloned().collect());
    Shape::OneOf((0..items.len().min(8)).flat_map(|start| [1, 2, 3, 8].map(|length| list(start, length))).collect())
}

/// As source, if it is plain enough to need no escapes.
fn spell(value: &Value) -> Option<String> {
    let all = |items: &[Value]| Some(items.iter().map(spell).collect::<Option<Vec<_>>>()?.join(", "));
    match value {
        Value::Null => Some("nil".to_owned()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Int(number) => Some(number.to_string()),
        Value::Float(number) => Some(format!("{:?}", number.0)),
        Value::Text(text) if text.chars().all(char::is_alphanumeric) => Some(format!("{text:?}")),
        Value::List(items) => Some(format!("[{}]", all(items)?)),
        Value::Tuple(items) => Some(format!("{{{}}}", all(items)?)),
        _ => value
            .as_atom()
            .filter(|it| it.chars().all(|it| it.is_ascii_lowercase() || it == '_'))
            .map(|it| format!(":{it}")),
    }
}

/// Functions of one arity, whose results have this shape.
pub fn functions(arity: usize, result: &Shape) -> Shape {
    let head = format!("fn {} ->", vec!["_"; arity].join(", ")).replace("  ", " ");
    let mut bodies: Vec<String> = parts(result)
        .iter()
        .flat_map(|it| samples(it).into_iter().take(3))
        .filter_map(|it| spell(&it))
        .map(|it| format!("{head} {it} end"))
        .collect();
    let computed: &[&str] = match (arity, result) {
        (1, Shape::Any) => &["& &1", "&(&1 > 1)", "&[&1]"],
        (1, Shape::Bool) => &["&(&1 > 1)", "&is_integer/1"],
        (2, Shape::Any) => &["&{&1, &2}", "fn _, acc -> acc end", "&max/2"],
        (2, Shape::Bool) => &["&<=/2", "&>=/2"],
        _ => &[],
    };
    bodies.splice(..0, computed.iter().map(|it| (*it).to_owned()));
    if bodies.is_empty() { Shape::Any } else { Shape::OneOf(code(bodies)) }
}

/// A type that needs no module. `None` is the one without values.
pub fn local(name: &str, arguments: &[Option<Shape>], way: Way) -> Option<Shape> {
    let (is_in, first) = (way == Way::In, arguments.first().cloned().unwrap_or(Some(Shape::Any)));
    let list = |item: Option<Shape>| item.map_or(one(Value::List(Vec::new())), Shape::list);
    Some(match name {
        "none" | "no_return" => return None,
        "integer" => Shape::INT,
        "pos_integer" => at_least(1),
        "non_neg_integer" => at_least(0),
        "neg_integer" => Shape::Int { min: None, max: Some(-1) },
        "byte" | "arity" => between(0, 255),
        "char" => between(0, if is_in { 0xd7ff } else { 0x10_ffff }),
        "float" => Shape::FLOAT,
        "number" => Shape::Union(vec![Shape::INT, Shape::FLOAT]),
        "boolean" => Shape::Bool,
        "timeout" => Shape::Union(vec![at_least(0), one(Value::atom("infinity"))]),
        "atom" if is_in => atoms(),
        "atom" | "module" | "node" if !is_in => Shape::Union(vec![atoms(), Shape::Bool, Shape::Null]),
        "binary" => Shape::Union(vec![Shape::Text, Shape::Bytes]),
        "list" => list(first),
        "nonempty_list" => filled(first?, way),
        "keyword" => list(first.map(|item| Shape::Tuple(vec![if is_in { atoms() } else { Shape::Any }, item]))),
        "charlist" => Shape::list(if is_in { between(32, 126) } else { at_least(0) }),
        "tuple" => Shape::Repeated(Box::new(Shape::Any)),
        "map" if !is_in => Shape::Union(vec![Shape::map(Shape::Any, Shape::Any), Shape::Set(Box::new(Shape::Any))]),
        _ if !is_in => Shape::Any,
        "map" => Shape::map(Shape::Union(vec![atoms(), Shape::Any]), Shape::Any),
        "bitstring" => Shape::Union(vec![Shape::Text, Shape::Bytes]),
        "iodata" => Shape::Union(vec![Shape::Text, Shape::list(Shape::Text)]),
        "iolist" => Shape::list(Shape::Text),
        "as_boolean" => Shape::Bool,
        "reference" => Shape::OneOf(code(["make_ref()"])),
        "pid" => Shape::OneOf(code(["self()"])),
        "fun" | "function" => functions(1, &Shape::Any),
        _ => Shape::Any,
    })
}

/// The standard library's types that say less, or more, than their values hold.
pub fn remote(module: &str, name: &str, arguments: &[Option<Shape>], way: Way) -> Option<Shape> {
    let item = || arguments.first().cloned().flatten().unwrap_or(Shape::Any);
    Some(match (module, name, way) {
        ("String", "t", Way::In) => Shape::Text,
        ("String", "grapheme" | "codepoint", Way::In) => Shape::OneOf(["a", " ", "é", "0"].map(Value::text).into()),
        ("String", "t" | "grapheme" | "codepoint", _) => return local("binary", &[], way),
        ("Keyword", "t", _) => return local("keyword", arguments, way),
        ("MapSet", "t", Way::In) => Shape::Set(Box::new(item())),
        ("Enumerable" | "Enum", "t", Way::In) => Shape::list(item()),
        ("Path", "t", Way::In) | ("IO", "chardata", Way::In) => Shape::Text,
        (_, "t", Way::In) if CALLED.iter().any(|it| it.0 == module) => Shape::Instance(Symbol::new(module, name)),
        (_, "t", _) if module == "MapSet" || CALLED.iter().any(|it| it.0 == module) => Shape::Any,
        ("GenServer" | "Supervisor" | "Agent" | "Macro" | "Path" | "IO" | "Exception", ..) => Shape::Any,
        _ => return None,
    })
}

/// The call that builds one of those structs, by its module or its sigil.
pub fn built(kind: &str, arguments: Vec<Value>) -> Option<Value> {
    let (module, name, _) = CALLED.iter().find(|it| it.0 == kind || it.2 == kind)?;
    let signature = Some(Symbol::new(module, &format!("{name}/{}", arguments.len())));
    Some(Value::make(Step { signature, ..Step::new(Action::Call(Symbol::new(module, name)), arguments) }))
}

pub fn install(catalog: &mut Catalog) {
    let texts = |texts: &[&str]| vec![Shape::OneOf(texts.iter().map(|it| Value::text(*it)).collect())];
    for (module, name, _) in CALLED {
        let shapes = match module {
            "Date" => texts(&["2020-01-15", "2020-02-29", "2019-12-31", "2019-01-31", "2000-01-01", "1970-01-01"]),
            "Time" => texts(&["10:30:00", "00:00:00", "23:59:59.999999", "12:00:00"]),
            "NaiveDateTime" => texts(&["2020-01-15 10:30:00", "2020-02-29 00:00:00", "2019-12-31 23:59:59.999"]),
            "DateTime" => vec![between(0, 1_600_000_000)],
            "Range" => vec![between(-3, 10), between(-3, 10), Shape::OneOf([1, 2, -1].map(Value::Int).into())],
            "Regex" => texts(&["a", "^a", r"\d+", r"\s+", "[a-z]+", ","]),
            _ => texts(&["0", "1", "0.1", "19.99", "-2.5", "1000"]),
        };
        let (symbol, callee) = (Symbol::new(module, &format!("{name}/{}", shapes.len())), Symbol::new(module, name));
        let parameter = |shape: Shape| {
            let shapes = vec![Known::new(shape, Basis::Declared)];
            Parameter { name: "value".into(), passing: Passing::Position, required: true, shapes, values: Vec::new() }
        };
        let (receiver, owner, returns, raises, doc, location) = Default::default();
        let (action, parameters) = (Action::Call(callee), shapes.into_iter().map(parameter).collect());
        catalog
            .signatures
            .insert(symbol, Signature { symbol, action, parameters, receiver, owner, returns, raises, doc, location });
        catalog.classes.entry(Symbol::new(module, "t")).or_default().makers.push(symbol);
        catalog.comparable.push(callee);
    }
    let own = catalog
        .constants
        .iter()
        .filter(|it| it.as_atom().is_some_and(|it| !it.starts_with("Elixir.") && !ATOMS.contains(&it)));
    let instances = ATOMS.map(Value::atom).into_iter().chain(own.cloned()).take(MOST_ATOMS).collect();
    catalog.classes.entry(ANY_ATOM.into()).or_default().instances = instances;
    catalog.callables = code(["& &1", "&(&1 > 1)", "&[&1]", "&{&1, &2}", "fn -> :ok end"]);
    catalog.fallbacks.extend([
        atoms(),
        atoms(),
        Shape::list(Shape::Tuple(vec![atoms(), Shape::Any])),
        Shape::map(atoms(), Shape::Any),
    ]);
    catalog.is_strict = true;
}
