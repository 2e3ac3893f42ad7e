//! What the standard library's functions are known to take.

use ecg_evidence::{Shape, Symbol, Value};
use ruff_python_ast::Expr;

use super::{Arguments, MATCHING};
use crate::catalog::code::{dotted, literal};
use crate::catalog::facts::Thing;
use crate::catalog::standard::{between, instance, path_text};
use crate::catalog::usage::walk::Walker;
use crate::catalog::usage::{Id, Part, Trait, add};
use crate::catalog::{hunches, patterns};

impl<'a> Walker<'a, '_> {
    pub(super) fn library(&mut self, callee: Symbol, arguments: &Arguments<'a>) -> Option<Id> {
        let (module, name) = (callee.module().trim_start_matches('_'), callee.name());
        let first = arguments.at(0);
        let mark_all = |walker: &mut Self, mark| arguments.all().for_each(|id| walker.usage.mark(id, mark));
        let item = |walker: &mut Self, index| arguments.at(index).map(|id| walker.usage.part(id, Part::Item));
        let call_with = |walker: &mut Self, arity| first.map(|id| walker.usage.part(id, Part::Result(arity)));
        match (module, name) {
            ("builtins", "isinstance") => self.test_for(first?, &self.classes(arguments.expression(1)?)),
            ("builtins", "issubclass") => {
                let classes = self.classes(arguments.expression(1)?).into_iter();
                self.usage.nodes[first?].values.extend(classes.map(Value::Named));
                self.usage.mark(first?, Trait::Class);
            }
            ("builtins", "getattr" | "hasattr" | "setattr") => {
                arguments.at(1).into_iter().for_each(|name| self.usage.expect(name, Shape::Text));
                let Value::Text(name) = literal(arguments.expression(1)?)? else { return None };
                let part = if name == "__iter__" { Part::Item } else { Part::Attribute(name.as_str().into()) };
                return (name == "__iter__" || !name.starts_with("__")).then_some(self.usage.part(first?, part));
            }
            ("builtins", "len") => mark_all(self, Trait::Sized),

            ("builtins", "range" | "chr" | "hex" | "bin" | "oct") => mark_all(self, Trait::Whole),
            ("builtins", "int" | "float") | ("decimal" | "fractions", _) => {
                self.usage.mark(first?, Trait::Number);
                self.usage.expect(
                    first?,
                    Shape::Pattern(format!("^-?[0-9]{{1,7}}{}$", if name == "int" { "" } else { r"(\.[0-9]{1,3})?" })),
                );
                return first.filter(|_| module == "builtins");
            }
            ("builtins", "round") => {
                arguments.at(1).into_iter().for_each(|digits| self.usage.expect(digits, between(-2, 8)));
                return first.inspect(|id| self.usage.mark(*id, Trait::Number));
            }
            ("builtins", "abs") => return first.inspect(|id| self.usage.mark(*id, Trait::Number)),
            ("builtins", "divmod" | "pow") | ("math", _) if name != "fsum" => mark_all(self, Trait::Number),
            ("builtins", "min" | "max") if arguments.positional.len() > 1 => mark_all(self, Trait::Combined),
            ("builtins", "sum") | ("statistics" | "math", _) => {
                item(self, 0).into_iter().for_each(|id| self.usage.mark(id, Trait::Number))
            }
            ("builtins", "min" | "max") => return item(self, 0).inspect(|id| self.usage.mark(*id, Trait::Combined)),
            ("builtins", "next") => {
                self.usage.mark(first?, Trait::Iterator);
                return item(self, 0);
            }
            ("builtins", "list" | "tuple" | "set" | "frozenset" | "sorted" | "reversed" | "iter" | "any" | "all")
            | ("collections", "deque" | "Counter")
            | (
                "itertools",
                "islice" | "cycle" | "tee" | "groupby" | "accumulate" | "combinations" | "permutations"
                | "from_iterable",
            ) => {
                arguments
                    .at(1)
                    .filter(|_| module == "itertools")
                    .into_iter()
                    .for_each(|id| self.usage.mark(id, Trait::Whole));
                return item(self, 0).map(|item| self.usage.list_of(item));
            }
            ("builtins", "enumerate") => {
                let slots = [None, item(self, 0)];
                return Some(self.usage.rows_of(&slots));
            }
            ("builtins", "zip") | ("itertools", "zip_longest" | "product" | "chain") => {
                let items = arguments.positional.iter().map(|id| id.map(|id| self.usage.part(id, Part::Item)));
                let slots: Vec<_> = items.collect();
                return Some(self.usage.rows_of(&slots));
            }
            ("builtins", "map" | "filter")
            | ("itertools", "takewhile" | "dropwhile" | "filterfalse" | "starmap")
            | ("functools", "reduce") => {
                call_with(
                    self,
                    Some(if matches!(name, "reduce" | "starmap") { 2 } else { arguments.positional.len().max(1) - 1 }),
                );
                let item = item(self, 1)?;
                for (function, bound) in self.callees(arguments.expression(0)?) {
                    let parameter = function.parameters.iter().nth(usize::from(bound))?;
                    let parameter = self.usage.parameter_node(function, parameter.name());
                    self.usage.flow(item, parameter);
                }
            }
            ("builtins", "callable")
            | ("functools", "partial" | "wraps" | "update_wrapper")
            | ("inspect", "signature") => _ = call_with(self, None),
            ("builtins", "dict") | ("collections", "OrderedDict") => {
                return first.inspect(|id| self.usage.mark(*id, Trait::Mapping));
            }
            ("copy", _) => return first,
            ("builtins", "str") => return None,
            ("typing", "cast") => return arguments.at(1),
            ("typing", "get_type_hints" | "get_origin" | "get_args") | ("inspect", "isclass" | "getmro") => {
                mark_all(self, Trait::Class)
            }
            ("dataclasses", "fields" | "asdict" | "astuple" | "is_dataclass" | "replace") => {
                self.usage.mark(first?, Trait::Dataclass)
            }
            ("re", _) if name == "compile" || MATCHING.contains(&name) => return self.regular(name, arguments),
            _ => {
                for (index, shape) in taken_by(module, name).into_iter().enumerate() {
                    arguments.at(index).into_iter().for_each(|id| self.usage.expect(id, shape.clone()));
                }
                // The standard library names its parameters well.
                for (keyword, id) in arguments.call.arguments.keywords.iter().zip(&arguments.named) {
                    let shape = keyword.arg.as_deref().and_then(hunches::of_name);
                    id.zip(shape).into_iter().for_each(|(id, shape)| self.usage.expect(id, shape));
                }
            }
        }
        None
    }

    /// A call to a function of `re`.
    fn regular(&mut self, name: &str, arguments: &Arguments) -> Option<Id> {
        arguments.at(0).into_iter().for_each(|pattern| self.usage.expect(pattern, Shape::Text));
        let subject = arguments.at(1 + usize::from(name.starts_with("sub"))).filter(|_| name != "compile");
        subject.into_iter().for_each(|subject| self.usage.expect(subject, Shape::Text));
        let given = &arguments.call.arguments;
        let flags = given.args.iter().skip(1).chain(given.keywords.iter().map(|keyword| &keyword.value)).map(flags);
        let pattern = arguments.expression(0)?;
        let (pattern, flags) = match (self.constant(pattern), self.thing(pattern)) {
            (Some(Value::Text(pattern)), _) => (pattern, flags.fold(0, |all, flag| all | flag)),
            (_, Some(Thing::Pattern(pattern, flags))) => (pattern.clone(), *flags),
            _ => return None,
        };
        add(&mut self.usage.patterns, (pattern.clone(), flags));
        self.matched(subject, &pattern, flags)
    }
}

fn flags(expression: &Expr) -> u32 {
    match expression {
        Expr::BinOp(both) => flags(&both.left) | flags(&both.right),
        _ => dotted(expression).map_or(0, |name| patterns::flag(name.rsplit('.').next().unwrap_or_default())),
    }
}

/// What a function of the standard library takes, by position.
fn taken_by(module: &str, name: &str) -> Vec<Shape> {
    let numbers = |count| vec![Shape::INT; count];
    match (module, name) {
        ("io" | "builtins" | "codecs", "open")
        | ("posixpath" | "genericpath" | "posix" | "os" | "shutil" | "pathlib" | "glob", _) => {
            vec![path_text()]
        }
        ("datetime", "timedelta") => numbers(7),
        ("datetime", "date" | "datetime") | ("calendar", "monthrange" | "isleap" | "weekday") => {
            ["year", "month", "day", "hour", "minute", "second"].into_iter().filter_map(hunches::of_name).collect()
        }
        (_, "fromtimestamp" | "utcfromtimestamp" | "localtime" | "gmtime" | "sleep") => numbers(1),
        (_, "total_seconds") => vec![instance("datetime:timedelta")],
        (_, "now") => vec![instance("datetime:tzinfo")],
        (_, "strptime" | "fromisoformat" | "ord") | ("unicodedata", _) => vec![Shape::Text, Shape::Text],
        ("json" | "tomllib", "load" | "dump") | ("csv", _) => vec![instance("io:StringIO")],
        ("json", "loads") => vec![Shape::Union(vec![Shape::Text, Shape::OneOf(hunches::texts_for("json"))])],
        ("re" | "urllib.parse" | "textwrap" | "shlex" | "html" | "ast" | "fnmatch" | "ipaddress" | "uuid", _) => {
            vec![Shape::Text]
        }
        ("base64" | "binascii" | "hashlib" | "zlib" | "gzip", _) => vec![Shape::Bytes],
        ("bisect" | "heapq", _) | ("random", "choice" | "shuffle" | "sample") => vec![Shape::list(Shape::INT)],
        _ => Vec::new(),
    }
}
