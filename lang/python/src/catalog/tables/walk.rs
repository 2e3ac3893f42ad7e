//! Follows each parameter through a function and its helpers, as if it were a table.

mod calls;

use std::collections::HashMap;

use ecg_evidence::{ColumnShape, Element, Parameter, Symbol, Value};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{CmpOp, Expr, ExprGenerator, ExprListComp, ExprSetComp, Operator, Stmt, UnaryOp};

use super::methods::{self, lists};
use crate::catalog::code::{Code, Definition, dotted, literal};
use crate::catalog::facts::{Facts, Thing};
use crate::catalog::usage::add;

const DEEPEST: usize = 4;
const MOST_CALLS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Unmistakable,
    Frame,
    Pandas,
    Array,
}

/// What is done with one parameter.
pub struct Use {
    pub signs: Vec<Sign>,
    pub columns: Vec<ColumnShape>,
    /// If it is a series or an array.
    pub cells: ColumnShape,
    pub labels: Option<Element>,
    /// The least that an array's dimensions, and its second one, can number.
    pub rank: usize,
    pub width: usize,
    /// The parameters that name one of its columns, each with the name that the column is given.
    pub namers: Vec<(usize, Value)>,
    /// The columns that the code adds itself.
    added: Vec<Value>,
}

/// What an expression stands for. Parameters go by their place.
#[derive(Clone, Default, PartialEq)]
enum It {
    #[default]
    Unknown,
    /// The parameter, some of its rows, or one of them.
    Whole(usize),
    Column(usize, Value),
    Labels(usize),
    Constant(Value),
    Several(Vec<It>),
}

struct Walker<'a> {
    facts: &'a Facts,
    code: &'a Code<'a>,
    parameters: &'a [Parameter],
    uses: Vec<Use>,
    /// Variables, and fields as `self.name`.
    names: HashMap<String, It>,
    stack: Vec<Definition<'a>>,
    calls: usize,
    returned: It,
}

pub fn uses<'a>(
    facts: &'a Facts,
    code: &'a Code<'a>,
    function: Option<Definition<'a>>,
    class: Option<Symbol>,
    parameters: &'a [Parameter],
) -> Vec<Use> {
    let unused = |_| {
        let (signs, columns, labels, rank, width, namers, added) = Default::default();
        Use { signs, columns, cells: ColumnShape::new(Value::Null), labels, rank, width, namers, added }
    };
    let (names, stack, calls, returned) = Default::default();
    let uses = parameters.iter().map(unused).collect();
    let mut walker = Walker { facts, code, parameters, uses, names, stack, calls, returned };
    let given = parameters.iter().enumerate().map(|(at, it)| (it.name.to_string(), It::Whole(at)));
    walker.construct(function, class, given.collect());
    walker.uses
}

impl<'a> Walker<'a> {
    fn construct(&mut self, function: Option<Definition<'a>>, class: Option<Symbol>, given: Vec<(String, It)>) {
        let outer = std::mem::take(&mut self.names);
        match function {
            Some(function) => _ = self.enter(function, given),
            None => self.names.extend(given.into_iter().map(|(name, it)| (format!("self.{name}"), it))),
        }
        let members = class.and_then(|class| self.facts.class(class)).into_iter().flat_map(|class| &class.members);
        let code = self.code;
        for member in members.filter_map(|member| code.function(member.function.code.as_ref()?)) {
            self.enter(member, Vec::new());
        }
        self.names = outer;
    }

    fn enter(&mut self, function: Definition<'a>, given: Vec<(String, It)>) -> It {
        self.calls += 1;
        let is_running = self.stack.iter().any(|it| std::ptr::eq(it.node, function.node));
        if is_running || self.stack.len() > DEEPEST || self.calls > MOST_CALLS {
            return It::Unknown;
        }
        let is_field = |name: &String| name.starts_with("self.");
        let locals: Vec<_> = self.names.extract_if(|name, _| !is_field(name)).collect();
        let returned = std::mem::take(&mut self.returned);
        self.names.extend(given);
        self.stack.push(function);
        self.visit_body(&function.node.body);
        self.stack.pop();
        self.names.retain(|name, _| is_field(name));
        self.names.extend(locals);
        std::mem::replace(&mut self.returned, returned)
    }

    fn global(&self, name: &str) -> Option<&'a Thing> {
        self.facts.scopes.get(self.stack.last()?.file)?.get(name)
    }

    fn cells(&mut self, it: &It) -> Option<&mut ColumnShape> {
        match it {
            It::Whole(at) => Some(&mut self.uses[*at].cells),
            It::Column(at, name) => self.uses[*at].columns.iter_mut().find(|it| it.name == *name),
            _ => None,
        }
    }

    fn holds(&mut self, it: &It, element: Element, firm: bool) {
        if let It::Labels(at) = it {
            self.uses[*at].labels = Some(element).filter(|it| *it == Element::Moment).or(self.uses[*at].labels);
        } else if let Some(cells) = self.cells(it).filter(|it| it.element.is_none() || firm && !it.firm) {
            (cells.element, cells.firm) = (Some(element), firm);
        }
    }

    fn meets(&mut self, it: &It, other: &It) {
        match other {
            It::Several(others) => others.iter().for_each(|other| self.meets(it, other)),
            It::Constant(value) => {
                let Some(element) = Element::of(value) else { return };
                self.holds(it, if element.is_number() { Element::Float } else { element }, element != Element::Moment);
                self.cells(it).into_iter().for_each(|cells| add(&mut cells.values, value.clone()));
            }
            _ => {}
        }
    }

    fn column(&mut self, at: usize, key: &It) -> It {
        let name = match key {
            It::Constant(name @ Value::Text(_)) => name.clone(),
            It::Whole(namer) if *namer != at => {
                let parameter = &self.parameters[*namer];
                let is_text = |shape: &_| format!("{shape:?}").contains("Text");
                let name = match parameter.values.first().filter(|_| !parameter.required) {
                    Some(name @ Value::Text(_)) => name.clone(),
                    _ if parameter.shapes.first().is_some_and(|it| !is_text(&it.shape)) => return It::Whole(at),
                    _ => Value::text(parameter.name.trim_end_matches("_col").trim_end_matches("_column")),
                };
                add(&mut self.uses[at].namers, (*namer, name.clone()));
                name
            }
            It::Several(keys) => {
                keys.iter().for_each(|key| _ = self.column(at, key));
                return It::Whole(at);
            }
            _ => return It::Whole(at),
        };
        let used = &mut self.uses[at];
        if !used.columns.iter().any(|it| it.name == name) {
            if used.added.contains(&name) {
                return It::Unknown;
            }
            used.columns.push(ColumnShape::new(name.clone()));
        }
        It::Column(at, name)
    }

    fn member(&mut self, owner: &It, name: &str, is_called: bool) -> It {
        let (It::Whole(at) | It::Column(at, _) | It::Labels(at)) = *owner else { return It::Unknown };
        let is_whole = *owner == It::Whole(at);
        let signs =
            [(methods::OF_FRAMES, Sign::Frame), (methods::OF_PANDAS, Sign::Pandas), (methods::OF_ARRAYS, Sign::Array)];
        let sign = signs.iter().find(|(names, _)| lists(names, name)).map(|(_, sign)| *sign);
        let sign = if methods::UNMISTAKABLE.contains(&name) { Some(Sign::Unmistakable) } else { sign };
        // A column that has such members is no item of a map.
        self.uses[at].signs.extend(sign.map(|sign| if is_whole || sign != Sign::Array { sign } else { Sign::Pandas }));
        if is_whole && name == "index" && !is_called {
            return It::Labels(at);
        } else if is_whole && !is_called && !methods::is_member(name) {
            return self.column(at, &It::Constant(Value::text(name)));
        } else if name == "resample" {
            self.uses[at].labels = Some(Element::Moment);
        }
        let elements = [
            (methods::ON_NUMBERS, Element::Float),
            (methods::ON_TEXT, Element::Text),
            (methods::ON_MOMENTS, Element::Moment),
        ];
        if let Some((_, element)) = elements.iter().find(|(names, _)| lists(names, name)) {
            self.holds(owner, *element, true);
        }
        if lists(methods::KEEPING, name) { owner.clone() } else { It::Unknown }
    }

    fn value(&mut self, expr: &'a Expr) -> It {
        if let Some(known) = dotted(expr).and_then(|name| self.names.get(&name)) {
            return known.clone();
        }
        let constants = |values: &[Value]| It::Several(values.iter().cloned().map(It::Constant).collect());
        match expr {
            Expr::Name(name) => match self.global(&name.id) {
                Some(Thing::Value(Value::List(keys) | Value::Tuple(keys)) | Thing::Table { keys, .. }) => {
                    constants(keys)
                }
                Some(Thing::Value(value)) => It::Constant(value.clone()),
                _ => It::Unknown,
            },
            Expr::List(list) => It::Several(list.iter().map(|item| self.value(item)).collect()),
            Expr::Tuple(tuple) => It::Several(tuple.iter().map(|item| self.value(item)).collect()),
            Expr::Dict(dict) => {
                dict.iter_values().for_each(|item| _ = self.value(item));
                It::Several(dict.iter_keys().flatten().map(|key| self.value(key)).collect())
            }
            Expr::Attribute(attribute) => {
                let owner = self.value(&attribute.value);
                self.member(&owner, &attribute.attr, false)
            }
            Expr::Subscript(item) => self.item(&item.value, &item.slice),
            Expr::Call(call) => self.call(call),
            Expr::ListComp(ExprListComp { elt, generators, .. })
            | Expr::SetComp(ExprSetComp { elt, generators, .. })
            | Expr::Generator(ExprGenerator { elt, generators, .. }) => {
                for each in generators {
                    let it = self.value(&each.iter);
                    self.assign(&each.target, it);
                    each.ifs.iter().for_each(|test| _ = self.value(test));
                }
                self.value(elt);
                It::Unknown
            }
            Expr::BinOp(both) if !matches!(both.op, Operator::BitAnd | Operator::BitOr) => {
                let (left, right) = (self.value(&both.left), self.value(&both.right));
                for (it, other) in [(&left, &right), (&right, &left)] {
                    let is_text = matches!(other, It::Constant(Value::Text(_)));
                    let is_firm = is_text || !matches!(both.op, Operator::Add | Operator::Sub);
                    self.holds(it, if is_text { Element::Text } else { Element::Float }, is_firm);
                }
                It::Unknown
            }
            Expr::UnaryOp(not) if not.op == UnaryOp::Invert => {
                let it = self.value(&not.operand);
                self.holds(&it, Element::Bool, false);
                It::Unknown
            }
            Expr::Compare(test) if test.ops.len() == 1 => {
                let (left, right) = (self.value(&test.left), self.value(&test.comparators[0]));
                if !matches!((test.ops[0], &right), (CmpOp::In | CmpOp::NotIn, It::Whole(_))) {
                    self.meets(&left, &right);
                    self.meets(&right, &left);
                }
                if let (CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE, It::Column(..)) = (test.ops[0], &left) {
                    self.holds(&left, Element::Float, false);
                }
                It::Unknown
            }
            _ => literal(expr).map(It::Constant).unwrap_or_else(|| {
                visitor::walk_expr(self, expr);
                It::Unknown
            }),
        }
    }

    fn item(&mut self, holder: &'a Expr, slice: &'a Expr) -> It {
        let attribute = holder.as_attribute_expr();
        let through = attribute.map_or("", |it| it.attr.as_str());
        let (owner, key) = (self.value(holder), self.value(slice));
        if let (Some(attribute), "shape", It::Constant(Value::Int(axis @ 1..4))) = (attribute, through, &key)
            && let It::Whole(at) = self.value(&attribute.value)
        {
            self.uses[at].rank = self.uses[at].rank.max(*axis as usize + 1);
        }
        let It::Whole(at) = owner else {
            return if matches!(owner, It::Column(..) | It::Labels(_)) { owner } else { It::Unknown };
        };
        match (through, &key) {
            ("loc" | "at", It::Several(keys)) if slice.is_tuple_expr() && keys.len() == 2 => self.column(at, &keys[1]),
            ("loc" | "at" | "iloc" | "iat", _) => owner,
            (_, It::Several(keys)) if slice.is_tuple_expr() => {
                let used = &mut self.uses[at];
                used.signs.push(Sign::Array);
                // `None` adds a dimension.
                let is_new =
                    |it: &&Expr| it.is_none_literal_expr() || dotted(it).is_some_and(|it| it.ends_with("newaxis"));
                used.rank =
                    used.rank.max(keys.len() - slice.as_tuple_expr().into_iter().flatten().filter(is_new).count());
                if let [_, It::Constant(Value::Int(place @ 0..16))] = keys[..] {
                    used.width = used.width.max(place as usize + 1);
                }
                owner
            }
            (_, It::Column(..)) => {
                self.holds(&key, Element::Bool, false);
                owner
            }
            _ => self.column(at, &key),
        }
    }

    fn assign(&mut self, target: &'a Expr, it: It) {
        match target {
            Expr::Subscript(item) => {
                let key = match self.value(&item.slice) {
                    It::Several(mut keys) if item.slice.is_tuple_expr() => keys.pop().unwrap_or_default(),
                    key => key,
                };
                if let (It::Whole(at), It::Constant(name)) = (self.value(&item.value), key) {
                    self.uses[at].added.push(name);
                }
            }
            // A row or a group comes after its label.
            Expr::Tuple(pair) if pair.len() == 2 && matches!(it, It::Whole(_)) => self.assign(&pair.elts[1], it),
            _ => self.names.extend(dotted(target).map(|name| (name, it))),
        }
    }
}

impl<'a> Visitor<'a> for Walker<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assign(assign) => {
                let it = self.value(&assign.value);
                assign.targets.iter().for_each(|target| self.assign(target, it.clone()));
            }
            Stmt::AnnAssign(assign) => {
                let it = assign.value.as_ref().map(|value| self.value(value)).unwrap_or_default();
                self.assign(&assign.target, it);
            }
            Stmt::For(each) => {
                let it = self.value(&each.iter);
                self.assign(&each.target, it);
                self.visit_body(&each.body);
            }
            Stmt::Return(end) => self.returned = end.value.as_ref().map(|it| self.value(it)).unwrap_or_default(),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.value(expr);
    }
}
