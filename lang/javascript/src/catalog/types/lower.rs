//! From the syntax tree to `Type`.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use ecg_evidence::{Shape, Value};
use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::parser::Parser;
use oxc::span::SourceType;

use super::{Body, Callable, Generic, Reference, Slot, Type};
use crate::catalog::built_ins::undefined;
use crate::catalog::jsdoc;

#[derive(Clone)]
pub struct Lower {
    pub file: Rc<Path>,
    pub(super) within: String,
    /// Block comments, by where the code that follows each begins.
    docs: Rc<HashMap<u32, String>>,
}

type Annotation<'r, 'a> = Option<&'r TSTypeAnnotation<'a>>;

impl Lower {
    pub fn new(file: &Path, program: &Program) -> Self {
        let blocks = program.comments.iter().filter(|it| it.is_block());
        let text = program.source_text;
        let next = |end: u32| (text.len() - text[end as usize..].trim_start().len()) as u32;
        let docs = blocks.map(|it| (next(it.span.end), jsdoc::text(it.content_span().source_text(text))));
        // A line comment, such as a linter's, may stand between the two.
        let leading = program.comments.iter().filter(|it| it.is_jsdoc() && it.is_leading());
        let docs = docs.chain(leading.map(|it| (it.attached_to, jsdoc::text(it.content_span().source_text(text)))));
        Self { file: file.into(), within: String::new(), docs: Rc::new(docs.collect()) }
    }

    pub fn doc(&self, start: u32) -> &str {
        self.docs.get(&start).map_or("", String::as_str)
    }

    pub(super) fn reference(&self, path: &str) -> Rc<Reference> {
        Rc::new(Reference { file: self.file.clone(), within: self.within.clone(), from: None, path: path.to_owned() })
    }

    /// A type in TypeScript's syntax.
    pub fn text(&self, text: &str) -> Type {
        if text.len() > 4 * ecg_lang::text::DEEPEST {
            return Type::Any;
        }
        let (allocator, code) = (Allocator::default(), format!("type T = {text}"));
        match Parser::new(&allocator, &code, SourceType::ts()).parse().program.body.as_slice() {
            [Statement::TSTypeAliasDeclaration(alias)] => self.kind(&alias.type_annotation),
            _ => Type::Any,
        }
    }

    pub(super) fn annotation(&self, annotation: Annotation) -> Type {
        annotation.map_or(Type::Any, |it| self.kind(&it.type_annotation))
    }

    pub(super) fn arguments(&self, arguments: Option<&TSTypeParameterInstantiation>) -> Vec<Type> {
        arguments.iter().flat_map(|it| &it.params).map(|it| self.kind(it)).collect()
    }

    pub(super) fn kind(&self, kind: &TSType) -> Type {
        let all = |kinds: &[TSType]| kinds.iter().map(|it| self.kind(it)).collect();
        let one = |kind: &TSType| Box::new(self.kind(kind));
        let global = |name: &str| Type::Global(name.to_owned(), Vec::new());
        match kind {
            TSType::TSBigIntKeyword(_) => global("BigInt"),
            TSType::TSSymbolKeyword(_) => global("Symbol"),
            TSType::TSObjectKeyword(_) => global("Object"),
            TSType::TSBooleanKeyword(_) => Type::Plain(Shape::Bool),
            TSType::TSNumberKeyword(_) => Type::Plain(Shape::FLOAT),
            TSType::TSStringKeyword(_) => Type::Plain(Shape::Text),
            TSType::TSNullKeyword(_) => Type::Plain(Shape::Null),
            TSType::TSUndefinedKeyword(_) => Type::Literal(undefined()),
            TSType::TSVoidKeyword(_) => Type::Void,
            TSType::TSNeverKeyword(_) => Type::Never,
            TSType::TSThisType(_) => Type::This,
            TSType::TSArrayType(it) => Type::Array(one(&it.element_type)),
            TSType::TSUnionType(it) => Type::Union(all(&it.types)),
            TSType::TSIntersectionType(it) => Type::Intersection(all(&it.types)),
            TSType::TSParenthesizedType(it) => self.kind(&it.type_annotation),
            TSType::TSIndexedAccessType(it) => Type::Index(one(&it.object_type), one(&it.index_type)),
            TSType::TSTupleType(it) => Type::Tuple(it.element_types.iter().map(|it| self.element(it)).collect()),
            TSType::TSTypeLiteral(it) => Type::Object(Rc::new(self.body(&it.members))),
            TSType::TSTypePredicate(it) if it.asserts => Type::Void,
            TSType::TSTypePredicate(_) => Type::Plain(Shape::Bool),
            TSType::TSTypeOperatorType(it) => match it.operator {
                TSTypeOperatorOperator::Keyof => Type::Keys(one(&it.type_annotation)),
                _ => self.kind(&it.type_annotation),
            },
            TSType::TSTypeReference(it) => {
                Type::Name(self.reference(&it.type_name.to_string()), self.arguments(it.type_arguments.as_deref()))
            }
            TSType::TSTypeQuery(it) => {
                it.expr_name.as_ts_type_name().map_or(Type::Any, |name| Type::Query(self.reference(&name.to_string())))
            }
            TSType::TSImportType(it) => {
                let path = it.qualifier.as_ref().map_or("default".to_owned(), qualifier);
                let reference =
                    Reference { from: Some(it.source.value.to_string()), ..(*self.reference(&path)).clone() };
                Type::Name(Rc::new(reference), self.arguments(it.type_arguments.as_deref()))
            }
            TSType::TSFunctionType(it) => {
                Type::function(self.callable(it.type_parameters.as_deref(), &it.params, Some(&it.return_type), ""))
            }
            TSType::TSMappedType(it) if it.name_type.is_none() => {
                let value = it.type_annotation.as_ref().map_or(Box::new(Type::Any), one);
                let optional = it.optional.is_some_and(|it| it != TSMappedTypeModifierOperator::Minus);
                Type::Mapped(it.key.name.to_string(), one(&it.constraint), value, optional)
            }
            TSType::TSTemplateLiteralType(it) => {
                let holes = it.types.iter().map(|it| self.kind(it)).map(Some).chain([None]);
                let fixed = it.quasis.iter().map(|it| Type::Literal(Value::text(it.value.raw.as_str())));
                Type::Template(fixed.zip(holes).flat_map(|(fixed, hole)| [Some(fixed), hole]).flatten().collect())
            }
            TSType::TSLiteralType(it) => match &it.literal {
                TSLiteral::BooleanLiteral(it) => Type::Literal(Value::Bool(it.value)),
                TSLiteral::NumericLiteral(it) => Type::Literal(number(it.value)),
                TSLiteral::StringLiteral(it) => Type::Literal(Value::text(it.value.as_str())),
                TSLiteral::UnaryExpression(it) => negated(it).map_or(Type::Any, Type::Literal),
                _ => Type::Any,
            },
            _ => Type::Any,
        }
    }

    fn element(&self, element: &TSTupleElement) -> Slot {
        match element {
            TSTupleElement::TSOptionalType(it) => Slot::new("", self.kind(&it.type_annotation), true),
            TSTupleElement::TSRestType(it) => {
                Slot { rest: true, ..Slot::new("", self.kind(&it.type_annotation), true) }
            }
            TSTupleElement::TSNamedTupleMember(it) => {
                let inner = self.element(&it.element_type);
                Slot { name: it.label.name.to_string(), optional: it.optional || inner.optional, ..inner }
            }
            _ => Slot::new("", element.as_ts_type().map_or(Type::Any, |it| self.kind(it)), false),
        }
    }

    pub(super) fn body(&self, members: &[TSSignature]) -> Body {
        let mut body = Body::default();
        for member in members {
            let mut add = |key: &PropertyKey, kind, optional, start| {
                let private = jsdoc::is_private(self.doc(start));
                body.members.extend(key.static_name().map(|name| Slot { private, ..Slot::new(&name, kind, optional) }));
            };
            match member {
                TSSignature::TSPropertySignature(it) => {
                    add(&it.key, self.annotation(it.type_annotation.as_deref()), it.optional, it.span.start)
                }
                TSSignature::TSMethodSignature(it) => {
                    let doc = self.doc(it.span.start);
                    let call = self.callable(it.type_parameters.as_deref(), &it.params, it.return_type.as_deref(), doc);
                    match it.kind {
                        TSMethodSignatureKind::Method => add(&it.key, Type::function(call), it.optional, it.span.start),
                        TSMethodSignatureKind::Get => add(&it.key, call.returns, it.optional, it.span.start),
                        TSMethodSignatureKind::Set => {}
                    }
                }
                TSSignature::TSIndexSignature(it) => {
                    let key = self.kind(&it.parameter.type_annotation.type_annotation);
                    body.index = Some((key, self.kind(&it.type_annotation.type_annotation)));
                }
                TSSignature::TSCallSignatureDeclaration(it) => {
                    let (generics, doc) = (it.type_parameters.as_deref(), self.doc(it.span.start));
                    body.calls.push(self.callable(generics, &it.params, it.return_type.as_deref(), doc));
                }
                TSSignature::TSConstructSignatureDeclaration(it) => {
                    let (generics, doc) = (it.type_parameters.as_deref(), self.doc(it.span.start));
                    body.constructs.push(self.callable(generics, &it.params, it.return_type.as_deref(), doc));
                }
            }
        }
        body
    }

    pub(super) fn generics(&self, generics: Option<&TSTypeParameterDeclaration>) -> Vec<Generic> {
        let generic = |it: &TSTypeParameter| Generic {
            name: it.name.name.to_string(),
            constraint: it.constraint.as_ref().map(|it| self.kind(it)),
            default: it.default.as_ref().map(|it| self.kind(it)),
        };
        generics.iter().flat_map(|it| &it.params).map(generic).collect()
    }

    pub fn callable(
        &self,
        generics: Option<&TSTypeParameterDeclaration>,
        parameters: &FormalParameters,
        returns: Annotation,
        doc: &str,
    ) -> Callable {
        let name = |it: &BindingPattern| it.get_identifier_name().map_or(String::new(), |it| it.to_string());
        let is_typed = self.file.extension().is_some_and(|it| it.to_string_lossy().contains("ts"));
        let slot = |it: &FormalParameter| {
            let kind = match (&it.type_annotation, &it.initializer) {
                (None, Some(default)) if is_typed => self.expression(default, false, ""),
                (annotation, _) => self.annotation(annotation.as_deref()),
            };
            Slot::new(&name(&it.pattern), kind, it.optional || it.initializer.is_some())
        };
        let rest = parameters.rest.as_ref().map(|it| Slot {
            rest: true,
            ..Slot::new(&name(&it.rest.argument), self.annotation(it.type_annotation.as_deref()), true)
        });
        Callable {
            generics: self.generics(generics),
            parameters: parameters.items.iter().map(slot).chain(rest).collect(),
            returns: self.annotation(returns),
            doc: doc.to_owned(),
        }
    }

    pub fn function(&self, it: &Function, doc: &str) -> Callable {
        self.callable(it.type_parameters.as_deref(), &it.params, it.return_type.as_deref(), doc)
    }

    pub fn arrow(&self, it: &ArrowFunctionExpression, doc: &str) -> Callable {
        self.callable(it.type_parameters.as_deref(), &it.params, it.return_type.as_deref(), doc)
    }

    /// The type that TypeScript infers, as far as it is plain to see. `exact` is as under `as const`.
    pub(super) fn expression(&self, expression: &Expression, exact: bool, doc: &str) -> Type {
        match expression {
            Expression::TSAsExpression(it) if it.type_annotation.is_const_type_reference() => {
                self.expression(&it.expression, true, doc)
            }
            Expression::TSAsExpression(it) => self.kind(&it.type_annotation),
            Expression::TSSatisfiesExpression(it) => self.expression(&it.expression, exact, doc),
            Expression::FunctionExpression(it) => Type::function(self.function(it, doc)),
            Expression::ArrowFunctionExpression(it) => Type::function(self.arrow(it, doc)),
            Expression::Identifier(it) => Type::Query(self.reference(&it.name)),
            Expression::NewExpression(it) => it.callee.get_identifier_reference().map_or(Type::Any, |class| {
                Type::Name(self.reference(&class.name), self.arguments(it.type_arguments.as_deref()))
            }),
            Expression::ArrayExpression(it) if exact => {
                let item = |it: &ArrayExpressionElement| it.as_expression().map(|it| self.expression(it, true, ""));
                let items = it.elements.iter().map(|it| Some(Slot::new("", item(it)?, false)));
                items.collect::<Option<_>>().map_or(Type::Any, Type::Tuple)
            }
            Expression::ObjectExpression(it) if !it.properties.is_empty() => {
                let member = |it: &ObjectPropertyKind| {
                    let it = it.as_property().filter(|it| it.kind == PropertyKind::Init)?;
                    let kind = self.expression(&it.value, exact, self.doc(it.span.start));
                    Some(Slot::new(&it.key.static_name()?, kind, false))
                };
                it.properties.iter().map(member).collect::<Option<_>>().map_or(Type::Any, Type::object)
            }
            _ => match literal(expression) {
                Some(value) if exact => Type::Literal(value),
                Some(Value::Int(_)) => Type::Plain(Shape::FLOAT),
                Some(value) => Type::Plain(Shape::of(&value)),
                None => Type::Any,
            },
        }
    }
}

fn qualifier(name: &TSImportTypeQualifier) -> String {
    match name {
        TSImportTypeQualifier::Identifier(it) => it.name.to_string(),
        TSImportTypeQualifier::QualifiedName(it) => format!("{}.{}", qualifier(&it.left), it.right.name),
    }
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { Value::Int(value as i64) } else { Value::float(value) }
}

fn negated(it: &UnaryExpression) -> Option<Value> {
    let Expression::NumericLiteral(operand) = &it.argument else { return None };
    (it.operator == UnaryOperator::UnaryNegation).then(|| number(-operand.value))
}

pub(super) fn literal(expression: &Expression) -> Option<Value> {
    match expression {
        Expression::BooleanLiteral(it) => Some(Value::Bool(it.value)),
        Expression::NumericLiteral(it) => Some(number(it.value)),
        Expression::StringLiteral(it) => Some(Value::text(it.value.as_str())),
        Expression::UnaryExpression(it) => negated(it),
        _ => None,
    }
}
