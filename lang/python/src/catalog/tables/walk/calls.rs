//! Calls: a table's methods, the functions of numpy and pandas, and the project's own helpers.

use ecg_evidence::{Element, Symbol, Value};
use ruff_python_ast::ExprCall;

use super::methods::{self, lists};
use super::{It, Sign, Walker};
use crate::catalog::code::{Definition, dotted};
use crate::catalog::facts::Thing;

impl<'a> Walker<'a> {
    pub(super) fn call(&mut self, call: &'a ExprCall) -> It {
        let method = call.func.as_attribute_expr();
        let (owner, name) = method.map_or((It::Unknown, ""), |it| (self.value(&it.value), it.attr.as_str()));
        // A function that is applied to a table gets its rows, its groups or its cells.
        let lambdas = call.arguments.args.iter().chain(call.arguments.keywords.iter().map(|it| &it.value));
        for first in lambdas.filter_map(|it| it.as_lambda_expr()?.parameters.as_ref()?.args.first()) {
            self.names.insert(first.name().to_string(), owner.clone());
        }
        let given: Vec<It> = call.arguments.args.iter().map(|it| self.value(it)).collect();
        let keywords = call.arguments.keywords.iter();
        let named: Vec<(&str, It)> =
            keywords.filter_map(|it| Some((it.arg.as_ref()?.as_str(), self.value(&it.value)))).collect();
        let first = given.first().cloned().unwrap_or_default();
        if matches!(owner, It::Whole(_) | It::Column(..) | It::Labels(_)) {
            let applied = call.arguments.args.first().and_then(dotted).and_then(|it| self.global(&it));
            if let (Some(Thing::Function(place)), "apply" | "pipe" | "map") = (applied, name) {
                return self.follow(
                    self.code.function(place),
                    None,
                    &[std::slice::from_ref(&owner), &given[1..]].concat(),
                    &named,
                );
            }
            self.arguments(&owner, name, &first, &named);
            return self.member(&owner, name, true);
        }
        let path = dotted(&call.func).unwrap_or_default();
        match (self.global(&path), path.split_once('.').unwrap_or_default()) {
            (Some(Thing::Function(place)), _) => self.follow(self.code.function(place), None, &given, &named),
            (Some(Thing::Class(class)), _) if self.facts.class(*class).is_some_and(|it| it.file.is_some()) => {
                let place = self.facts.class(*class).and_then(|it| it.constructor.as_ref()?.code.as_ref());
                self.follow(place.and_then(|it| self.code.function(it)), Some(*class), &given, &named)
            }
            (_, ("self", name)) => {
                let is_it = |it: &Definition| it.class.is_some() && it.node.name.as_str() == name;
                let found = self
                    .code
                    .functions()
                    .filter(is_it)
                    .min_by_key(|it| self.stack.last().map(|at| at.class != it.class));
                self.follow(found, None, &given, &named)
            }
            (_, ("pd" | "pandas", "merge")) => {
                self.arguments(&first, "merge", given.get(1).unwrap_or(&It::Unknown), &named);
                first
            }
            (_, ("pd" | "pandas", "to_datetime")) => {
                self.holds(&first, Element::Moment, true);
                It::Unknown
            }
            (_, ("np" | "numpy", function)) => {
                if let It::Whole(at) = first {
                    self.uses[at]
                        .signs
                        .extend((!lists("zeros ones empty full arange linspace eye", function)).then_some(Sign::Array));
                }
                self.holds(&first, Element::Float, false);
                if lists("asarray array asanyarray", function) { first } else { It::Unknown }
            }
            _ => {
                if lists("int float round abs", &path) {
                    self.holds(&first, Element::Float, true);
                }
                It::Unknown
            }
        }
    }

    /// The columns that the arguments of a table's method name.
    fn arguments(&mut self, owner: &It, method: &str, first: &It, named: &[(&str, It)]) {
        if lists("isin map eq ne fillna", method) {
            self.meets(owner, first);
        }
        let It::Whole(at) = *owner else { return };
        if lists(methods::TAKING_COLUMNS, method)
            || lists("agg aggregate astype", method) && matches!(first, It::Several(_))
        {
            self.column(at, first);
        }
        for (name, it) in named {
            match (method, it) {
                ("assign", _) => self.uses[at].added.push(Value::text(*name)),
                ("agg" | "aggregate", It::Several(pair)) if pair.len() == 2 => {
                    let column = self.column(at, &pair[0]);
                    if let It::Constant(Value::Text(function)) = &pair[1] {
                        self.member(&column, function, true);
                    }
                    self.uses[at].added.push(Value::text(*name));
                }
                ("reset_index", It::Constant(column)) => self.uses[at].added.push(column.clone()),
                _ if lists(methods::NAMING_COLUMNS, name) => _ = self.column(at, it),
                _ => {}
            }
            if let ("merge", It::Whole(other), "on" | "right_on") = (method, first, *name) {
                self.uses[*other].signs.push(Sign::Frame);
                self.column(*other, it);
            }
        }
    }

    fn follow(
        &mut self,
        function: Option<Definition<'a>>,
        class: Option<Symbol>,
        given: &[It],
        named: &[(&str, It)],
    ) -> It {
        let Some(function) = function else { return It::Unknown };
        let declared = function.node.parameters.iter_non_variadic_params().map(|it| it.name().to_string());
        let names = declared.filter(|name| !["self", "cls"].contains(&name.as_str()));
        let mut bound: Vec<(String, It)> = names.zip(given.iter().cloned()).collect();
        bound.extend(named.iter().map(|(name, it)| ((*name).to_owned(), it.clone())));
        if !bound.iter().any(|(_, it)| matches!(it, It::Whole(_) | It::Column(..))) {
            return It::Unknown;
        }
        if class.is_none() {
            return self.enter(function, bound);
        }
        self.construct(Some(function), class, bound);
        It::Unknown
    }
}
