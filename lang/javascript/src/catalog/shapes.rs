//! From types to shapes: what to pass for one, and what a result must look like.

use ecg_evidence::{Action, Field, Shape, Symbol, Value};

use super::Builder;
use super::built_ins::{self, TYPED_ARRAYS, global, instance, number, required, undefined};
use super::types::{Body, Place, Reference, Slot, Type, parts};

const DEEPEST: usize = 7;
const MOST_PARTS: u32 = 1500;

/// The state of one parameter's translation.
#[derive(Default)]
pub struct Walk {
    open: Vec<String>,
    depth: usize,
    parts: u32,
    /// The class that `this` means.
    pub this: Option<Symbol>,
    /// Whether the shape allows more than the type does.
    pub is_vague: bool,
}

impl Builder<'_> {
    /// `None` if it has no value, or none within reach of a recursive type.
    pub(super) fn shape(&mut self, kind: &Type, walk: &mut Walk) -> Option<Shape> {
        walk.parts += 1;
        if let Type::Name(name, _) = kind {
            if let Some(shape) = self.supplied(name) {
                return Some(shape);
            }
            let is_far = walk.depth > DEEPEST || walk.parts > MOST_PARTS;
            if is_far || walk.open.iter().filter(|it| **it == name.path).count() >= 2 {
                return None;
            }
            walk.open.push(name.path.clone());
        }
        let shape = match kind {
            Type::Union(parts) => self.any_of(parts, walk),
            _ => self.head_shape(&self.types.head(kind), walk),
        };
        if matches!(kind, Type::Name(..)) {
            walk.open.pop();
        }
        shape
    }

    /// A user's maker for the type, or the class that an interface in a file of declarations stands for.
    fn supplied(&self, name: &Reference) -> Option<Shape> {
        let place = self.types.find(name)?;
        let made = self.user_types.iter().find(|(made, _)| *made == place).map(|(_, maker)| Shape::Made(*maker));
        made.or_else(|| self.class_named(place.last_name()).filter(|_| !place.is_source()).map(Shape::Instance))
    }

    fn any_of(&mut self, parts: &[Type], walk: &mut Walk) -> Option<Shape> {
        let (mut values, mut shapes) = (Vec::new(), Vec::new());
        for shape in parts.iter().filter_map(|part| self.shape(part, walk)) {
            if let Shape::OneOf(more) = shape { values.extend(more) } else { shapes.push(shape) }
        }
        shapes.extend((!values.is_empty()).then_some(Shape::OneOf(values)));
        (!shapes.is_empty()).then(|| Shape::union(shapes))
    }

    fn inner(&mut self, kind: &Type, walk: &mut Walk) -> Option<Shape> {
        walk.depth += 1;
        let shape = (walk.depth <= 2 * DEEPEST).then(|| self.shape(kind, walk)).flatten();
        walk.depth -= 1;
        shape
    }

    fn list(&mut self, item: &Type, walk: &mut Walk) -> Shape {
        self.inner(item, walk).map_or(Shape::OneOf(vec![Value::List(Vec::new())]), Shape::list)
    }

    fn head_shape(&mut self, head: &Type, walk: &mut Walk) -> Option<Shape> {
        Some(match head {
            Type::Never => return None,
            Type::Union(parts) => return self.any_of(parts, walk),
            // Inside a container, a type parameter really does stand for anything.
            Type::Free if walk.depth > 0 => Shape::Union(vec![Shape::INT, Shape::Text, Shape::Any]),
            Type::Void => Shape::OneOf(vec![undefined()]),
            Type::Plain(Shape::Float { .. }) => number(),
            Type::Plain(shape) => shape.clone(),
            Type::Member(_, Some(name)) => Shape::OneOf(vec![Value::Named(*name)]),
            Type::Literal(value) | Type::Member(value, None) => Shape::OneOf(vec![value.clone()]),
            Type::This => walk.this.map_or(Shape::Any, Shape::Instance),
            Type::Array(item) => self.list(item, walk),
            Type::Tuple(items) => return self.tuple(items, walk),
            Type::Template(parts) => self.template(parts),
            Type::Global(name, arguments) => return self.global(name, arguments, walk),
            Type::Instance(place, _) => self.class_at(place).map_or(Shape::Any, Shape::Instance),
            Type::Object(body) => return self.object(body, walk),
            _ => Shape::Any,
        })
    }

    pub(super) fn class_at(&mut self, place: &Place) -> Option<Symbol> {
        let known = self.classes.iter().find(|it| it.places.contains(place)).map(|it| it.facts.symbol);
        let known = known.or_else(|| self.class_named(place.last_name()));
        if known.is_none() {
            self.wanted.extend(self.types.module_of(place));
        }
        known
    }

    fn tuple(&mut self, items: &[Slot], walk: &mut Walk) -> Option<Shape> {
        let (mut shapes, mut lengths) = (Vec::new(), Vec::new());
        for item in items {
            if item.optional {
                lengths.push(Shape::Tuple(shapes.clone()));
            }
            shapes.push(self.inner(&if item.rest { self.item_of(&item.kind) } else { item.kind.clone() }, walk)?);
        }
        Some(Shape::union(lengths.into_iter().chain([Shape::Tuple(shapes)])))
    }

    pub(super) fn item_of(&self, list: &Type) -> Type {
        if let Type::Array(item) = self.types.head(list) { *item } else { Type::Any }
    }

    /// Texts that surely fit, and a pattern for the rest.
    fn template(&self, pieces: &[Type]) -> Shape {
        let (mut texts, mut pattern, mut is_finite) = (vec![String::new()], String::new(), true);
        for piece in pieces {
            let (mut samples, mut choices) = (Vec::new(), Vec::new());
            for part in parts(self.types.head(piece)) {
                let (some, open): (Vec<String>, _) = match part {
                    Type::Literal(Value::Text(text)) | Type::Member(Value::Text(text), _) => (vec![text], None),
                    Type::Literal(Value::Int(number)) => (vec![number.to_string()], None),
                    Type::Plain(Shape::Float { .. }) => {
                        (["1", "0", "2.5"].map(String::from).into(), Some(r"-?[0-9]{1,4}(\.[0-9]{1,2})?"))
                    }
                    Type::Plain(Shape::Text) => (["a", ""].map(String::from).into(), Some("[ -~]{0,8}")),
                    _ => return Shape::Pattern(".*".to_owned()),
                };
                is_finite &= open.is_none();
                choices.push(open.map_or_else(|| regex::escape(&some[0]), str::to_owned));
                samples.extend(some);
            }
            pattern += &format!("(?:{})", choices.join("|"));
            is_finite &= texts.len() * samples.len() <= 200;
            texts = texts
                .iter()
                .flat_map(|start| samples.iter().map(move |end| format!("{start}{end}")))
                .take(200)
                .collect();
        }
        let sure = Shape::OneOf(texts.into_iter().map(Value::Text).collect());
        if is_finite { sure } else { Shape::Union(vec![sure, Shape::Pattern(pattern)]) }
    }

    fn object(&mut self, body: &Body, walk: &mut Walk) -> Option<Shape> {
        if let Some(call) = body.calls.last() {
            return Some(Shape::Callback(Box::new(self.inner(&call.closed().returns, walk).unwrap_or(Shape::Any))));
        }
        if body.members.is_empty() {
            let Some((key, value)) = &body.index else { return Some(Shape::Any) };
            let key = match self.types.head(key) {
                Type::Plain(Shape::Float { .. }) => Shape::OneOf(["0", "1", "2", "10"].map(Value::text).into()),
                Type::Template(pieces) => self.template(&pieces),
                _ => Shape::Text,
            };
            let empty = Shape::OneOf(vec![Value::Map(Vec::new())]);
            return Some(self.inner(value, walk).map_or(empty, |value| Shape::map(key, value)));
        }
        let mut fields: Vec<Field> = Vec::new();
        for member in body.members.iter().filter(|it| !(it.private && it.optional)) {
            walk.is_vague |= member.name.is_empty();
            if member.name.is_empty() || fields.iter().any(|it| it.name == member.name) {
                continue;
            }
            match self.inner(&member.kind, walk) {
                Some(shape) => {
                    let shape = whole_if_counted(&member.name, shape);
                    fields.push(Field {
                        name: member.name.as_str().into(),
                        shape,
                        required: !member.optional,
                        is_atom: false,
                    })
                }
                None if member.optional => {}
                None => return None,
            }
        }
        Some(Shape::Record(fields))
    }

    fn global(&mut self, name: &str, arguments: &[Type], walk: &mut Walk) -> Option<Shape> {
        let argument = |at: usize| arguments.get(at).cloned().unwrap_or(Type::Any);
        if let Some(class) = self.class_named(name.rsplit('.').next().unwrap_or(name)) {
            return Some(Shape::Instance(class));
        }
        Some(match name {
            "Object" | "PlainObject" => Shape::map(Shape::Text, Shape::Any),
            "Function" | "CallableFunction" => Shape::Callback(Box::new(Shape::Any)),
            "Symbol" => Shape::OneOf(built_ins::code(&["Symbol(\"a\")"])),
            "Buffer" | "Uint8Array" | "ArrayBufferView" | "BufferSource" => Shape::Bytes,
            "BufferEncoding" => Shape::OneOf(["utf8", "hex", "base64", "latin1"].map(Value::text).into()),
            "TypedArray" => Shape::union(TYPED_ARRAYS.map(|(name, ..)| instance(name))),
            "Iterable" | "ArrayLike" => self.list(&argument(0), walk),
            "Set" | "ReadonlySet" => Shape::Set(Box::new(self.inner(&argument(0), walk)?)),
            "Map" | "ReadonlyMap" => {
                let pair = Type::Tuple(vec![Slot::new("", argument(0), false), Slot::new("", argument(1), false)]);
                let entries = self.list(&pair, walk);
                self.made("Map.new", entries)
            }
            "Promise" | "PromiseLike" => {
                let value = self.inner(&argument(0), walk)?;
                self.made("Promise.resolve", value)
            }
            "date" => instance("Date"),
            "Regex" | "Regexp" | "regexp" => instance("RegExp"),
            _ if self.catalog.classes.contains_key(&global(name)) => instance(name),
            _ => Shape::Any,
        })
    }

    /// What a built-in makes of one such argument.
    fn made(&mut self, callee: &str, argument: Shape) -> Shape {
        let next = Symbol::new("made", &format!("{}_{}", callee.replace('.', "_"), self.recipes.len()));
        let symbol = *self.recipes.entry((global(callee), argument.clone())).or_insert(next);
        let signature = built_ins::signature(symbol, Action::Call(global(callee)), vec![required("content", argument)]);
        self.catalog.signatures.insert(symbol, signature);
        Shape::Made(symbol)
    }

    /// What no result of this type can fail to fit. Types are structural, so any object may pass for any other.
    pub(super) fn promised(&self, kind: &Type, depth: usize) -> Option<Shape> {
        let part = |part: Type| match part {
            Type::Plain(Shape::Int { .. }) => Some(Shape::FLOAT),
            Type::Plain(shape) => Some(shape),
            Type::Template(_) => Some(Shape::Text),
            Type::Literal(value) | Type::Member(value @ Value::Text(_), _) => Some(Shape::OneOf(vec![value])),
            Type::Array(item) if depth < 2 => Some(Shape::list(self.promised(&item, depth + 1).unwrap_or(Shape::Any))),
            Type::Array(_) | Type::Tuple(_) => Some(Shape::list(Shape::Any)),
            _ => None,
        };
        let shapes: Vec<_> = parts(self.types.head(kind)).into_iter().map(part).collect::<Option<_>>()?;
        let absent = (!self.is_strict).then(|| [Shape::Null, Shape::OneOf(vec![undefined()])]);
        (!shapes.is_empty()).then(|| Shape::union(shapes.into_iter().chain(absent.into_iter().flatten())))
    }
}

/// `number` is all that a count can be declared as, but nobody passes half of one.
pub fn whole_if_counted(name: &str, shape: Shape) -> Shape {
    const COUNTS: [&str; 14] = [
        "count",
        "size",
        "length",
        "index",
        "idx",
        "depth",
        "limit",
        "offset",
        "position",
        "precision",
        "digits",
        "quantity",
        "capacity",
        "radix",
    ];
    let name = name.to_lowercase();
    let is_count = ["n", "i", "len"].contains(&name.as_str()) || COUNTS.iter().any(|it| name.ends_with(it));
    match shape {
        Shape::Union(parts) if is_count => Shape::union(parts.into_iter().filter(|it| *it != Shape::FLOAT)),
        _ => shape,
    }
}
