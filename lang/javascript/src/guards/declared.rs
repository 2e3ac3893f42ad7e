//! What TypeScript will accept as it stands. A value that is not known to fit its parameter gets a cast.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{Discriminant, discriminant};

use ecg_evidence::{Action, Symbol, Value};
use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::ast_visit::Visit;

use crate::source::Source;

#[derive(Clone, Debug)]
enum Type {
    Any,
    /// Nothing is known to fit it.
    Opaque,
    Number,
    Text,
    Bool,
    Is(Value),
    List(Box<Type>),
    Tuple(Vec<Type>),
    Dictionary(Box<Type>),
    /// With whether each field is optional.
    Record(Vec<(String, bool, Type)>),
    Union(Vec<Type>),
    Named(String),
    /// A type parameter with no constraint.
    Free(String),
}

struct Signature {
    parameters: Vec<Type>,
    required: usize,
    rest: Option<Type>,
    result: Type,
}

/// By name: `total`, `Cart.add`, `Cart.new`.
#[derive(Default)]
pub struct Declared {
    signatures: BTreeMap<String, Signature>,
    types: BTreeMap<String, Type>,
    classes: BTreeSet<String>,
    /// The public attributes of classes.
    attributes: BTreeSet<String>,
    free: Vec<String>,
}

impl Declared {
    /// Of two declarations of one name, the later file's counts.
    pub fn read<'a>(files: impl Iterator<Item = &'a Source>) -> Self {
        let mut declared = Self::default();
        for file in files {
            let allocator = Allocator::default();
            declared.visit_program(&file.parse(&allocator).program);
        }
        declared
    }

    /// For each argument, whether it fits. Nothing if the call itself may not compile.
    pub fn fits(&self, name: &str, arguments: &[&Value]) -> Option<Vec<bool>> {
        let signature = self.signatures.get(name).filter(|it| it.required <= arguments.len())?;
        let mut bound = BTreeMap::new();
        let fits = |(at, value): (usize, &&Value)| {
            let is_skipped = at >= signature.required && at < signature.parameters.len() && is_undefined(value);
            Some(
                self.admits(signature.parameters.get(at).or(signature.rest.as_ref())?, value, &mut bound, 0)
                    || is_skipped,
            )
        };
        arguments.iter().enumerate().map(fits).collect()
    }

    /// The class that a call is declared to give.
    pub fn class_from(&self, name: &str) -> Option<String> {
        let Type::Named(class) = &self.signatures.get(name)?.result else { return None };
        self.classes.get(class).cloned()
    }

    pub fn has_attribute(&self, class: &str, name: &str) -> bool {
        self.attributes.contains(&format!("{class}.{name}"))
    }

    fn admits(
        &self,
        wanted: &Type,
        value: &Value,
        bound: &mut BTreeMap<String, Discriminant<Value>>,
        depth: u8,
    ) -> bool {
        let mut admits = |wanted: &Type, value: &Value| depth < 16 && self.admits(wanted, value, bound, depth + 1);
        match (wanted, value) {
            (Type::Any, _) | (Type::Text, Value::Text(_)) | (Type::Bool, Value::Bool(_)) => true,
            (Type::Number, _) => value.as_number().is_some(),
            (Type::Is(only), _) => only == value || only.as_number().is_some_and(|it| Some(it) == value.as_number()),
            (Type::List(item), Value::List(items) | Value::Tuple(items)) => items.iter().all(|it| admits(item, it)),
            (Type::Tuple(parts), Value::List(items) | Value::Tuple(items)) => {
                parts.len() == items.len() && parts.iter().zip(items).all(|(part, item)| admits(part, item))
            }
            (Type::Dictionary(item), Value::Map(pairs)) => pairs.iter().all(|(_, it)| admits(item, it)),
            (Type::Record(fields), Value::Map(pairs)) => {
                let is_key = |key: &Value, name: &str| matches!(key, Value::Text(key) if key == name);
                pairs.iter().all(|(key, _)| fields.iter().any(|(name, ..)| is_key(key, name)))
                    && fields.iter().all(|(name, is_optional, field)| {
                        pairs
                            .iter()
                            .find(|(key, _)| is_key(key, name))
                            .map_or(*is_optional, |(_, it)| admits(field, it))
                    })
            }
            (Type::Union(choices), _) => choices.iter().any(|choice| admits(choice, value)),
            (Type::Named(name), _) if self.types.contains_key(name) => admits(&self.types[name], value),
            (Type::Named(name), Value::Make(step)) => {
                matches!(step.action, Action::Call(maker) if maker.path().trim_end_matches(".new") == name)
            }
            (Type::Named(name), Value::Named(member)) => member.path().split('.').next() == Some(name),
            (Type::Named(name), Value::Result(_)) => self.classes.contains(name),
            (Type::Free(name), Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Text(_)) => {
                let kind = discriminant(if value.as_number().is_some() { &Value::Int(0) } else { value });
                *bound.entry(name.clone()).or_insert(kind) == kind
            }
            _ => false,
        }
    }

    fn annotated(&self, annotation: Option<&TSTypeAnnotation>) -> Type {
        annotation.map_or(Type::Opaque, |it| self.kind(&it.type_annotation))
    }

    fn kind(&self, written: &TSType) -> Type {
        match written {
            TSType::TSAnyKeyword(_) | TSType::TSUnknownKeyword(_) => Type::Any,
            TSType::TSNumberKeyword(_) => Type::Number,
            TSType::TSStringKeyword(_) => Type::Text,
            TSType::TSBooleanKeyword(_) => Type::Bool,
            TSType::TSBigIntKeyword(_) => Type::Named("BigInt".to_owned()),
            TSType::TSNullKeyword(_) => Type::Is(Value::Null),
            TSType::TSUndefinedKeyword(_) => Type::Is(Value::Named(Symbol::from(UNDEFINED))),
            TSType::TSLiteralType(it) => match &it.literal {
                TSLiteral::StringLiteral(text) => Type::Is(Value::text(text.value.as_str())),
                TSLiteral::NumericLiteral(number) => Type::Is(Value::float(number.value)),
                TSLiteral::BooleanLiteral(flag) => Type::Is(Value::Bool(flag.value)),
                _ => Type::Opaque,
            },
            TSType::TSArrayType(it) => Type::List(Box::new(self.kind(&it.element_type))),
            TSType::TSTupleType(it) => Type::Tuple(
                it.element_types.iter().map(|it| it.as_ts_type().map_or(Type::Opaque, |it| self.kind(it))).collect(),
            ),
            TSType::TSUnionType(it) => Type::Union(it.types.iter().map(|it| self.kind(it)).collect()),
            TSType::TSParenthesizedType(it) => self.kind(&it.type_annotation),
            TSType::TSTypeOperatorType(it) if it.operator == TSTypeOperatorOperator::Readonly => {
                self.kind(&it.type_annotation)
            }
            TSType::TSTypeLiteral(it) => self.record(&it.members),
            TSType::TSTypeReference(it) => {
                let given: Vec<_> =
                    it.type_arguments.iter().flat_map(|it| &it.params).map(|it| self.kind(it)).collect();
                match (it.type_name.to_string().as_str(), &given[..]) {
                    ("Array" | "ReadonlyArray" | "Iterable", [item]) => Type::List(Box::new(item.clone())),
                    ("Record", [Type::Text, item]) => Type::Dictionary(Box::new(item.clone())),
                    ("Readonly", [inner]) => inner.clone(),
                    (name, []) if self.free.iter().any(|it| it == name) => Type::Free(name.to_owned()),
                    (name, []) => Type::Named(name.to_owned()),
                    _ => Type::Opaque,
                }
            }
            _ => Type::Opaque,
        }
    }

    fn record(&self, members: &[TSSignature]) -> Type {
        let field = |member: &TSSignature| {
            let TSSignature::TSPropertySignature(it) = member else { return None };
            Some((it.key.static_name()?.into_owned(), it.optional, self.annotated(it.type_annotation.as_deref())))
        };
        members.iter().map(field).collect::<Option<_>>().map_or(Type::Opaque, Type::Record)
    }

    fn declare(
        &mut self,
        name: String,
        generics: Option<&TSTypeParameterDeclaration>,
        given: &FormalParameters,
        result: Option<&TSTypeAnnotation>,
    ) {
        let generics = generics.iter().flat_map(|it| &it.params);
        self.free = generics.filter(|it| it.constraint.is_none()).map(|it| it.name.name.to_string()).collect();
        let kind = |it: &FormalParameter| match (it.type_annotation.as_deref(), it.initializer.as_deref()) {
            (None, Some(Expression::NumericLiteral(_))) => Type::Number,
            (None, Some(Expression::StringLiteral(_))) => Type::Text,
            (None, Some(Expression::BooleanLiteral(_))) => Type::Bool,
            (annotation, _) => self.annotated(annotation),
        };
        let rest = given.rest.as_ref().map(|rest| match self.annotated(rest.type_annotation.as_deref()) {
            Type::List(item) => *item,
            _ => Type::Opaque,
        });
        let required =
            given.items.iter().rposition(|it| !it.optional && it.initializer.is_none()).map_or(0, |at| at + 1);
        let signature = Signature {
            parameters: given.items.iter().map(kind).collect(),
            required,
            rest,
            result: self.annotated(result),
        };
        self.signatures.insert(name, signature);
        self.free.clear();
    }

    fn function(&mut self, name: String, function: &Function) {
        // Callers see the overloads, and not what implements them.
        let overloaded = format!("{name} overloaded");
        if function.body.is_none() {
            self.attributes.insert(overloaded);
        } else if self.attributes.contains(&overloaded) {
            return;
        }
        self.declare(name, function.type_parameters.as_deref(), &function.params, function.return_type.as_deref());
    }
}

pub const UNDEFINED: &str = "globalThis:undefined";

pub fn is_undefined(value: &Value) -> bool {
    matches!(value, Value::Named(symbol) if symbol.as_str() == UNDEFINED)
}

impl<'a> Visit<'a> for Declared {
    fn visit_function(&mut self, function: &Function<'a>, _: oxc::semantic::ScopeFlags) {
        self.function(function.id.as_ref().map_or("default", |id| id.name.as_str()).to_owned(), function);
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        if let (Some(name), Some(Expression::ArrowFunctionExpression(arrow)), None) =
            (it.id.get_identifier_name(), &it.init, &it.type_annotation)
        {
            self.declare(
                name.to_string(),
                arrow.type_parameters.as_deref(),
                &arrow.params,
                arrow.return_type.as_deref(),
            );
        }
    }

    fn visit_ts_type_alias_declaration(&mut self, it: &TSTypeAliasDeclaration<'a>) {
        self.types.insert(it.id.name.to_string(), self.kind(&it.type_annotation));
    }

    fn visit_ts_interface_declaration(&mut self, it: &TSInterfaceDeclaration<'a>) {
        self.types.insert(
            it.id.name.to_string(),
            if it.extends.is_empty() { self.record(&it.body.body) } else { Type::Opaque },
        );
    }

    fn visit_class(&mut self, class: &Class<'a>) {
        let name = class.id.as_ref().map_or("default", |id| id.name.as_str());
        let is_public = |access: Option<TSAccessibility>| access.is_none_or(|it| it == TSAccessibility::Public);
        self.classes.insert(name.to_owned());
        if !class.r#abstract && class.heritage.is_none() {
            let plain = Signature { parameters: Vec::new(), required: 0, rest: None, result: Type::Opaque };
            self.signatures.insert(format!("{name}.new"), plain);
        }
        for element in &class.body.body {
            let member = format!("{name}.{}", element.static_name().unwrap_or_default());
            match element {
                ClassElement::MethodDefinition(it) if it.kind.is_constructor() => {
                    self.function(format!("{name}.new"), &it.value);
                    if class.r#abstract || !is_public(it.accessibility) {
                        self.signatures.remove(&format!("{name}.new"));
                    }
                    let kept =
                        it.value.params.items.iter().filter(|it| is_public(it.accessibility) && it.has_modifier());
                    self.attributes
                        .extend(kept.filter_map(|it| Some(format!("{name}.{}", it.pattern.get_identifier_name()?))));
                }
                _ if !is_public(element.accessibility()) => {}
                ClassElement::MethodDefinition(it) if it.kind.is_method() => self.function(member, &it.value),
                _ => _ = self.attributes.insert(member),
            }
        }
    }
}
