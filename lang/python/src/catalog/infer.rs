//! From what is done to a value, the shapes that would bear it.

use ecg_evidence::{Action, Field, Name, Shape, Symbol, Value};

use super::facts::Type;
use super::standard::{self, instance, keyword};
use super::usage::{Id, Node, Part, Trait, add};
use super::{Builder, callables, doc_types, hunches};

const DEEPEST: u32 = 3;
const MOST_SHAPES: usize = 6;

/// The public attributes of the standard library's values, by the class to build.
const STANDARD: [(&str, &str); 16] = [
    (
        "builtins:str",
        "capitalize casefold center count encode endswith expandtabs find format index isalnum isalpha \
      isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper join ljust lower \
      lstrip partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split \
      splitlines startswith strip swapcase title translate upper zfill",
    ),
    ("builtins:dict", "clear copy get items keys pop popitem setdefault update values"),
    ("builtins:list", "append clear copy count extend index insert pop remove reverse sort"),
    (
        "builtins:set",
        "add clear copy difference difference_update discard intersection isdisjoint issubset \
      issuperset pop remove symmetric_difference union update",
    ),
    ("builtins:bytes", "decode hex split startswith endswith strip replace find"),
    ("builtins:float", "as_integer_ratio bit_length imag is_integer real to_bytes"),
    (
        "datetime:date",
        "ctime day isocalendar isoformat isoweekday month replace strftime timetuple toordinal weekday year",
    ),
    (
        "datetime:datetime",
        "astimezone ctime date day dst fold hour isocalendar isoformat isoweekday microsecond minute \
      month replace second strftime time timestamp timetuple timetz toordinal tzinfo tzname utcoffset utctimetuple \
      weekday year",
    ),
    ("datetime:timedelta", "days microseconds seconds total_seconds"),
    ("datetime:tzinfo", "dst fromutc tzname utcoffset"),
    (
        "decimal:Decimal",
        "adjusted as_tuple is_finite is_nan is_zero normalize quantize scaleb to_integral to_integral_value",
    ),
    ("fractions:Fraction", "denominator limit_denominator numerator"),
    (
        "pathlib:Path",
        "exists glob is_absolute is_dir is_file iterdir joinpath mkdir name open parent parents parts \
      read_bytes read_text relative_to resolve rglob stat stem suffix suffixes unlink with_name with_suffix \
      write_bytes write_text",
    ),
    ("io:IOBase", "close closed flush getvalue read readline readlines seek tell truncate write writelines"),
    ("re:Pattern", "findall finditer flags fullmatch match pattern search split sub"),
    ("re:Match", "end group groupdict groups span start"),
];

/// A value and all that it flows into.
pub struct Uses<'a>(Vec<&'a Node>);

impl Uses<'_> {
    fn has(&self, mark: Trait) -> bool {
        self.0.iter().any(|node| node.traits.contains(&mark))
    }

    fn parts(&self) -> impl Iterator<Item = (Part, Id)> {
        self.0.iter().flat_map(|node| node.parts.iter().copied())
    }

    pub fn ids(&self, test: impl Fn(Part) -> bool) -> Vec<Id> {
        self.parts().filter(|(part, _)| test(*part)).map(|(_, id)| id).collect()
    }

    fn distinct<T: PartialEq>(&self, pick: impl Fn(Part) -> Option<T>) -> Vec<T> {
        let mut found = Vec::new();
        self.parts().filter_map(|(part, _)| pick(part)).for_each(|item| add(&mut found, item));
        found
    }

    /// The constant keys that it is asked for, each with its nodes.
    pub fn fields(&self) -> Vec<(Name, Vec<Id>)> {
        let names = self.distinct(|part| if let Part::Field(name, _) = part { Some(name) } else { None });
        let nodes = |name| self.ids(|part| matches!(part, Part::Field(key, _) if key == name));
        names.into_iter().take(24).map(|name| (name, nodes(name))).collect()
    }

    /// How many arguments it is called with.
    pub fn arities(&self) -> Vec<Option<usize>> {
        self.distinct(|part| if let Part::Result(arity) = part { Some(arity) } else { None })
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().flat_map(|node| &node.values)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Shape> {
        self.0.iter().flat_map(|node| &node.likely).filter(|shape| matches!(shape, Shape::Pattern(_)))
    }
}

impl<'a> Builder<'a> {
    pub(super) fn uses(&self, ids: &[Id]) -> Uses<'a> {
        Uses(self.usage.reach(ids))
    }

    /// One shape for a part of a value, with the part's name as a last resort.
    pub(super) fn infer_part(&mut self, ids: &[Id], name: &str, depth: u32) -> Shape {
        if depth > DEEPEST {
            return Shape::Any;
        }
        let mut shapes = self.infer(ids, depth);
        if shapes.contains(&Shape::INT) {
            shapes.retain(|shape| !matches!(shape, Shape::Pattern(_)));
        }
        shapes.truncate(3);
        if shapes.is_empty() {
            shapes.extend(hunches::of_name(name));
        }
        let values: Vec<Value> = self.uses(ids).values().take(16).cloned().collect();
        if values.iter().any(|value| *value != Value::Null) {
            shapes.push(Shape::OneOf(values));
        }
        Shape::union(shapes)
    }

    /// The likeliest first.
    pub(super) fn infer(&mut self, ids: &[Id], depth: u32) -> Vec<Shape> {
        // Code that recurses over its input asks the same at every level, for each type that it tests for.
        let key = (ids.to_vec(), depth, self.user_makers.is_empty());
        if let Some(shapes) = self.inferred.get(&key) {
            return shapes.clone();
        }
        let shapes = self.infer_afresh(ids, depth);
        self.inferred.insert(key, shapes.clone());
        shapes
    }

    fn infer_afresh(&mut self, ids: &[Id], depth: u32) -> Vec<Shape> {
        let uses = self.uses(ids);
        let mut shapes = self.by_attributes(&uses, depth);
        let is_text = shapes == [Shape::Text];
        let is_library =
            |shape: &Shape| !matches!(shape, Shape::Made(_) | Shape::Instance(_)) || self.is_standard(shape);
        if shapes.is_empty() || !shapes.iter().all(is_library) {
            shapes.extend(self.by_structure(&uses, depth));
        }
        for node in &uses.0 {
            let written = node.annotation.iter().map(|text| doc_types::parse(text, self.facts));
            let hints: Vec<Type> = written.collect();
            shapes.extend(hints.iter().map(|hint| self.shape(hint, None)));
            shapes.extend(node.tested.iter().map(|(class, _)| self.of_tested(*class, &uses, depth)));
            shapes.extend(node.default.iter().chain(&node.likely).cloned());
        }
        let peers = uses.0.iter().flat_map(|node| &node.peers).map(|peer| self.usage.node(*peer));
        shapes.extend(peers.flat_map(|peer| peer.default.iter().chain(&peer.likely)).take(3).cloned());
        if uses.has(Trait::Whole) {
            shapes.push(Shape::INT);
        } else if (uses.has(Trait::Number) && !is_text) || (uses.has(Trait::Combined) && shapes.is_empty()) {
            shapes.extend([Shape::INT, Shape::FLOAT]);
        }
        if uses.has(Trait::Dataclass) {
            let own =
                self.facts.classes.iter().filter(|class| class.attributes.contains(&"__dataclass_fields__".into()));
            let own: Vec<Symbol> = own.filter(|class| class.public).take(3).map(|class| class.symbol).collect();
            let classes = own.iter().map(|class| Value::Named(*class));
            shapes.push(Shape::OneOf(classes.chain([standard::dataclass(), standard::dataclass_instance()]).collect()));
            shapes.extend(own.into_iter().map(Shape::Instance));
        }
        if uses.has(Trait::Class) {
            shapes.push(Shape::OneOf(self.classes_like(None)));
        }
        shapes.retain(|shape| !matches!(shape, Shape::Instance(class) if is_hidden(*class)));
        // Numeric text is accepted wherever a number is converted, but is seldom what is meant.
        shapes.sort_by_key(|shape| matches!(shape, Shape::Pattern(_)));
        let mut distinct = Vec::new();
        shapes
            .into_iter()
            .filter(|shape| !matches!(shape, Shape::Any | Shape::Null))
            .for_each(|shape| add(&mut distinct, shape));
        distinct.truncate(2 * MOST_SHAPES);
        distinct
    }

    /// An instance of `class`, with what is known of its contents.
    pub(super) fn of_tested(&mut self, class: Symbol, uses: &Uses, depth: u32) -> Shape {
        match self.shape(&Type::named(class.as_str()), None) {
            Shape::List(_) => Shape::list(self.item(uses, depth)),
            Shape::Set(_) => Shape::Set(Box::new(self.item(uses, depth))),
            Shape::Repeated(_) => {
                self.row(uses, depth).unwrap_or_else(|| Shape::Repeated(Box::new(self.item(uses, depth))))
            }
            Shape::Map(..) => self.mapping(uses, depth),
            Shape::Union(_) if class.as_str() == "builtins:float" => Shape::FLOAT,
            shape => shape,
        }
    }

    fn item(&mut self, uses: &Uses, depth: u32) -> Shape {
        self.infer_part(&uses.ids(|part| matches!(part, Part::Item | Part::Element)), "", depth + 1)
    }

    fn row(&mut self, uses: &Uses, depth: u32) -> Option<Shape> {
        let of = *uses.distinct(|part| if let Part::Slot { of, .. } = part { Some(of) } else { None }).first()?;
        let slot = |index| self.infer_part(&uses.ids(|part| part == Part::Slot { index, of }), "", depth + 1);
        Some(Shape::Tuple((0..of).map(slot).collect()))
    }

    fn mapping(&mut self, uses: &Uses, depth: u32) -> Shape {
        let fields = uses.fields();
        if fields.is_empty() {
            let key = self.infer_part(&uses.ids(|part| matches!(part, Part::Key | Part::Item)), "key", depth + 1);
            let is_hashable =
                |shape: &Shape| matches!(shape, Shape::Text | Shape::Int { .. } | Shape::OneOf(_) | Shape::Tuple(_));
            let keys = if let Shape::Union(keys) = key { keys } else { vec![key] };
            let value = self.infer_part(&uses.ids(|part| part == Part::Element), "", depth + 1);
            return Shape::map(Shape::union(keys.into_iter().filter(is_hashable)), value);
        }
        let field = |(name, ids): (Name, Vec<Id>)| {
            let required = uses.ids(|part| part == Part::Field(name, false)).is_empty();
            Field { name, shape: self.infer_part(&ids, &name, depth + 1), required, is_atom: false }
        };
        Shape::Record(fields.into_iter().map(field).collect())
    }

    fn by_structure(&mut self, uses: &Uses, depth: u32) -> Vec<Shape> {
        let has = |wanted: Part| uses.parts().any(|(part, _)| part == wanted);
        let mut shapes = Vec::from_iter(self.row(uses, depth));
        let is_sequence = uses.has(Trait::Sequence);
        if !uses.fields().is_empty() || uses.has(Trait::Mapping) || (has(Part::Element) && !is_sequence) {
            shapes.push(self.mapping(uses, depth));
        }
        if uses.has(Trait::Iterator) {
            let item = self.item(uses, depth);
            shapes.push(self.iterator(item));
        } else if is_sequence || has(Part::Item) || has(Part::Element) || (uses.has(Trait::Sized) && shapes.is_empty())
        {
            let item = self.item(uses, depth);
            let may_be_letters = |shape: &Shape| matches!(shape, Shape::Any | Shape::Text | Shape::Pattern(_));
            let is_text =
                if let Shape::Union(items) = &item { items.iter().any(may_be_letters) } else { may_be_letters(&item) };
            shapes.push(Shape::list(item));
            shapes.extend(is_text.then_some(Shape::Text));
        }
        for arity in uses.arities() {
            let results = uses.ids(|part| part == Part::Result(arity));
            shapes.push(Shape::OneOf(callables::taking(arity)));
            shapes.push(Shape::Callback(Box::new(self.infer_part(&results, "", depth + 1))));
        }
        if uses.has(Trait::Awaited) {
            shapes = vec![self.shape(&Type::named("collections.abc:Awaitable"), None)];
        }
        shapes
    }

    fn by_attributes(&mut self, uses: &Uses, depth: u32) -> Vec<Shape> {
        let names = uses.distinct(|part| if let Part::Attribute(name) = part { Some(name) } else { None });
        let count = |has: &dyn Fn(Name) -> bool| names.iter().filter(|name| has(**name)).count();
        let standard = STANDARD
            .iter()
            .map(|(class, all)| (Symbol::from(*class), count(&|name| all.split(' ').any(|it| name == it))));
        let own = self
            .facts
            .classes
            .iter()
            .filter(|class| class.file.is_some() && !is_hidden(class.symbol) && !names.is_empty())
            .map(|class| {
                let stored = |name| self.usage.fields(class.family).any(|(field, _, stored)| stored && field == name);
                (class.symbol, count(&|name| class.attributes.contains(&name) || stored(name)))
            });
        let scored: Vec<(Symbol, usize)> = standard.chain(own).filter(|(_, score)| *score > 0).collect();
        let best = scored.iter().map(|(_, score)| *score).max().unwrap_or_default();
        // Code that takes several kinds of value uses attributes that no one class has.
        let least = if best == names.len() { best } else { best.div_ceil(2) };
        let mut classes: Vec<_> = scored.into_iter().filter(|(_, score)| *score >= least).collect();
        classes.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
        let is_plain = best == names.len() && classes.first().is_some_and(|(class, _)| class.module() == "builtins");
        if is_plain {
            let first = classes[0].0;

            classes
                .retain(|(class, _)| *class == first || (self.facts.class(*class).is_some() && first.name() != "str"));
            classes.truncate(2);
        }
        let mut shapes: Vec<Shape> = Vec::new();
        for (class, _) in classes.into_iter().take(MOST_SHAPES - 2) {
            shapes.push(match class.as_str() {
                "builtins:float" => Shape::Union(vec![Shape::FLOAT, Shape::INT]),
                name if name.starts_with("builtins:") => self.of_tested(class, uses, depth),
                name => instance(name),
            });
        }
        let is_standard = best == names.len() && shapes.iter().any(|shape| self.is_standard(shape));
        if !names.is_empty() && !is_plain && !is_standard && names.iter().all(|name| !name.starts_with('_')) {
            let members = names.iter().take(12).map(|name| {
                let member = self.member(&uses.ids(|part| part == Part::Attribute(*name)), name, depth + 1);
                keyword(name, member)
            });
            let members = members.collect();
            shapes.push(self.made("duck", Action::Call("types:SimpleNamespace".into()), members));
        }
        shapes
    }

    fn is_standard(&self, shape: &Shape) -> bool {
        matches!(shape, Shape::Instance(class) if self.facts.class(*class).is_none())
    }

    /// An attribute of a made-up object: a method if it is called, else data.
    pub(super) fn member(&mut self, ids: &[Id], name: &str, depth: u32) -> Shape {
        let results = self.uses(ids).ids(|part| matches!(part, Part::Result(_)));
        if results.is_empty() {
            return self.infer_part(ids, name, depth);
        }
        Shape::Callback(Box::new(self.infer_part(&results, "", depth)))
    }
}

/// Whether a class is one that the project keeps to itself.
fn is_hidden(class: Symbol) -> bool {
    class.name().starts_with('_') || class.path().contains('<')
}
