//! Works a type out until its outermost form is known.

use std::rc::Rc;

use ecg_evidence::{Shape, Value};

use super::{Body, Callable, Place, Slot, Type, Types};

/// Aliases can go round in a circle.
const DEEPEST: u32 = 14;

impl Types<'_> {
    /// Neither a name nor an operation on types. A union is flat, and its parts are worked out too.
    pub fn head(&self, kind: &Type) -> Type {
        self.reduce(kind, 0)
    }

    fn reduce(&self, kind: &Type, depth: u32) -> Type {
        let reduce = |kind: &Type| self.reduce(kind, depth + 1);
        match kind {
            _ if depth > DEEPEST => Type::Any,
            Type::Name(name, arguments) => match self.find(name).and_then(|place| self.as_type(&place, arguments)) {
                Some(found) => reduce(&found),
                None => match self.utility(&name.path, arguments, depth + 1) {
                    Some(found) => reduce(&found),
                    None => Type::Global(name.path.clone(), arguments.clone()),
                },
            },
            Type::Query(name) => self.find(name).and_then(|it| self.as_value(&it)).map_or(Type::Any, |it| reduce(&it)),
            Type::Union(parts) => union(parts.iter().map(reduce)),
            Type::Intersection(parts) => {
                parts.iter().map(reduce).reduce(|left, right| self.both(left, right, depth + 1)).unwrap_or(Type::Any)
            }
            Type::Keys(of) => self.body_of(&reduce(of), depth).map_or(Type::Any, |body| {
                let named = body.members.iter().map(|it| Type::Literal(Value::text(&it.name)));
                union(named.chain(body.index.iter().map(|(key, _)| reduce(key))))
            }),
            Type::Index(of, key) => {
                let of = reduce(of);
                union(parts(reduce(key)).iter().map(|key| reduce(&self.item(&of, key, depth))))
            }
            Type::Mapped(name, keys, value, optional) => {
                let is_optional = |key: &str| match &**keys {
                    Type::Keys(of) => (self.body_of(&reduce(of), depth).iter())
                        .any(|body| body.members.iter().any(|it| it.name == key && it.optional)),
                    _ => false,
                };
                let keys = reduce(keys);
                let value = |key: &Type| value.with(&[(name.as_str(), key.clone())]);
                let member =
                    |key: &Type| key_of(key).map(|it| Slot::new(&it, value(key), *optional || is_optional(&it)));
                match parts(keys.clone()).iter().map(member).collect() {
                    Some(members) => Type::object(members),
                    None if keys == Type::Any => Type::Any,
                    None => Type::dictionary(keys.clone(), value(&keys)),
                }
            }
            _ => kind.clone(),
        }
    }

    fn body_of(&self, head: &Type, depth: u32) -> Option<Rc<Body>> {
        match head {
            Type::Object(body) => Some(body.clone()),
            Type::Instance(_, members) => self.body_of(&self.reduce(members, depth + 1), depth + 1),
            _ => None,
        }
    }

    pub fn body(&self, kind: &Type) -> Option<Rc<Body>> {
        self.body_of(&self.head(kind), 0)
    }

    fn item(&self, of: &Type, key: &Type, depth: u32) -> Type {
        match (of, key) {
            (Type::Array(item), Type::Plain(Shape::Float { .. })) => (**item).clone(),
            (Type::Tuple(items), Type::Plain(Shape::Float { .. })) => {
                Type::Union(items.iter().map(|it| it.kind.clone()).collect())
            }
            (Type::Tuple(items), Type::Literal(Value::Int(at))) => {
                items.get(*at as usize).map_or(Type::Any, |it| it.kind.clone())
            }
            (Type::Union(parts), _) => Type::Union(parts.iter().map(|it| self.item(it, key, depth)).collect()),
            _ => self.body_of(of, depth).map_or(Type::Any, |body| {
                let named = key_of(key).and_then(|key| body.members.iter().find(|it| it.name == key));
                named.map(|it| it.kind.clone()).or(body.index.clone().map(|it| it.1)).unwrap_or(Type::Any)
            }),
        }
    }

    /// The left one's members hide the right one's.
    fn both(&self, left: Type, right: Type, depth: u32) -> Type {
        let is_empty = |it: &Type| matches!(it, Type::Object(body) if **body == Body::default());
        match (left, right) {
            (only, other) | (other, only) if is_empty(&other) => only,
            (Type::Union(parts), other) | (other, Type::Union(parts)) if parts.len() < 40 => {
                union(parts.into_iter().map(|part| self.both(part, other.clone(), depth)))
            }
            // A brand exists for the compiler alone.
            (plain @ (Type::Literal(_) | Type::Member(..)), _) | (_, plain @ (Type::Literal(_) | Type::Member(..))) => {
                plain
            }
            (plain @ (Type::Plain(_) | Type::Template(_)), _) | (_, plain @ (Type::Plain(_) | Type::Template(_))) => {
                plain
            }
            (left, right) => match (self.body_of(&left, depth), self.body_of(&right, depth)) {
                (Some(left), Some(right)) => {
                    let is_new = |it: &&Slot| left.members.iter().all(|own| own.name != it.name);
                    Type::Object(Rc::new(Body {
                        members: left.members.iter().chain(right.members.iter().filter(is_new)).cloned().collect(),
                        index: left.index.clone().or(right.index.clone()),
                        calls: [&left.calls[..], &right.calls[..]].concat(),
                        constructs: [&left.constructs[..], &right.constructs[..]].concat(),
                    }))
                }
                // What is known of it is not all that it needs, which this member stands for.
                (Some(known), None) | (None, Some(known)) => {
                    let mut body = (*known).clone();
                    body.members.push(Slot::new("", Type::Any, false));
                    Type::Object(Rc::new(body))
                }
                (None, None) => Type::Any,
            },
        }
    }

    /// The types that the language itself derives from others, and JSDoc's names for the plain ones.
    fn utility(&self, name: &str, arguments: &[Type], depth: u32) -> Option<Type> {
        let argument = |at: usize| arguments.get(at).cloned().unwrap_or(Type::Any);
        let each = |at: usize| parts(self.reduce(&argument(at), depth));
        let edited = |edit: &dyn Fn(&mut Vec<Slot>)| {
            Type::Union(Vec::from_iter(each(0).iter().map(|part| match self.body_of(part, depth) {
                Some(body) => {
                    let mut body = (*body).clone();
                    edit(&mut body.members);
                    Type::Object(Rc::new(body))
                }
                None if *part == Type::Free => Type::Any,
                None => part.clone(),
            })))
        };
        let call = || self.body_of(&self.reduce(&argument(0), depth), depth)?.calls.last().map(Callable::closed);
        Some(match name {
            "String" | "str" => Type::Plain(Shape::Text),
            "Number" | "float" | "Float" | "double" => Type::Plain(Shape::FLOAT),
            "int" | "Int" | "integer" | "Integer" => Type::Plain(Shape::INT),
            "Boolean" | "bool" | "Bool" => Type::Plain(Shape::Bool),
            "PropertyKey" => Type::Union(vec![Type::Plain(Shape::Text), Type::Plain(Shape::INT)]),
            "Array" | "array" | "ReadonlyArray" => Type::Array(Box::new(argument(0))),
            "Readonly" | "NoInfer" => argument(0),
            "Object" if arguments.len() == 2 => Type::dictionary(argument(0), argument(1)),
            "Record" => match self.reduce(&argument(0), depth) {
                Type::Any | Type::Free => Type::dictionary(Type::Plain(Shape::Text), argument(1)),
                keys => Type::Mapped(String::new(), Box::new(keys), Box::new(argument(1)), false),
            },
            "Partial" | "Required" => {
                edited(&|members| members.iter_mut().for_each(|it| it.optional = name == "Partial"))
            }
            "Pick" | "Omit" => match each(1).iter().map(key_of).collect::<Option<Vec<_>>>() {
                Some(keys) => edited(&|members| members.retain(|it| keys.contains(&it.name) == (name == "Pick"))),
                None => Type::Any,
            },
            "NonNullable" => Type::Union(each(0).into_iter().filter(|it| !is_absent(it)).collect()),
            "Exclude" | "Extract" => {
                let (all, named) = (each(0), each(1));
                let is_simple = |it: &Type| matches!(it, Type::Literal(_) | Type::Member(..) | Type::Plain(_));
                let is_named = |it: &Type| {
                    named.contains(it)
                        || matches!(it, Type::Literal(Value::Text(_))) && named.contains(&Type::Plain(Shape::Text))
                };
                match named.iter().all(is_simple) {
                    true => Type::Union(all.into_iter().filter(|it| is_named(it) == (name == "Extract")).collect()),
                    false => Type::Any,
                }
            }
            "Awaited" => self.awaited(&argument(0), depth),
            "ReturnType" => call().map_or(Type::Any, |it| it.returns),
            "Parameters" => call().map_or(Type::Any, |it| Type::Tuple(it.parameters)),
            _ => return None,
        })
    }

    pub fn awaited(&self, kind: &Type, depth: u32) -> Type {
        union(parts(self.reduce(kind, depth)).into_iter().map(|part| match part {
            Type::Global(name, arguments) if name.starts_with("Promise") => {
                arguments.first().map_or(Type::Any, |it| self.awaited(it, depth + 1))
            }
            part => part,
        }))
    }

    /// With all its overloads.
    pub fn member(&self, of: &Type, name: &str) -> Option<Slot> {
        let body = self.body(of)?;
        let named: Vec<_> = body.members.iter().filter(|it| it.name == name).collect();
        match named[..] {
            [] => None,
            [only] => Some(only.clone()),
            [first, ..] => Some(Slot {
                kind: Type::Intersection(named.iter().map(|it| it.kind.clone()).collect()),
                ..first.clone()
            }),
        }
    }

    /// The type of the export at `path`, or of a member of one.
    pub fn export(&self, module: &Place, path: &str) -> Option<Slot> {
        let declared = self.at(module, path).and_then(|place| self.as_value(&place));
        declared.map(|kind| Slot::new(path, kind, false)).or_else(|| {
            let (outer, name) = path.rsplit_once('.').unwrap_or(("default", path));
            let outer_type = Some(outer).filter(|it| *it != path).and_then(|it| self.export(module, it));
            let within = outer_type.and_then(|it| self.member(&it.kind, name));
            // What hangs on `module.exports` may be declared as an export of its own.
            within.or_else(|| {
                self.as_value(&self.at(module, name).filter(|_| outer == "default")?)
                    .map(|it| Slot::new(name, it, false))
            })
        })
    }
}

fn is_absent(kind: &Type) -> bool {
    matches!(kind, Type::Plain(Shape::Null) | Type::Literal(Value::Named(_)) | Type::Void)
}

pub fn parts(kind: Type) -> Vec<Type> {
    match kind {
        Type::Union(parts) => parts,
        Type::Never => Vec::new(),
        _ => vec![kind],
    }
}

fn union(kinds: impl Iterator<Item = Type>) -> Type {
    let mut flat: Vec<_> = kinds.flat_map(parts).collect();
    flat.dedup();
    if flat.len() > 1 { Type::Union(flat) } else { flat.pop().unwrap_or(Type::Never) }
}

fn key_of(kind: &Type) -> Option<String> {
    match kind {
        Type::Literal(Value::Text(key)) | Type::Member(Value::Text(key), _) => Some(key.clone()),
        Type::Literal(Value::Int(key)) | Type::Member(Value::Int(key), _) => Some(key.to_string()),
        _ => None,
    }
}
