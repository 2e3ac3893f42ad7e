//! Code spelled by its tree alone, with each name replaced by what it stands for. Locks hold digests of this.

pub use ecg_lang::writing::text::digest;
use std::collections::BTreeMap;
use std::sync::Arc;

use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor, TraversalSignal};
use ruff_python_ast::{
    AnyNodeRef, BoolOp, CmpOp, Expr, Identifier, InterpolatedStringElement, Keyword, Number, Operator, Stmt, UnaryOp,
};

#[derive(Clone, Default)]
pub struct Names {
    /// The name that each has where it comes from.
    imported: Arc<BTreeMap<String, String>>,
    /// `Spelling::text` and `Spelling::exact`.
    values: BTreeMap<String, Arc<(String, String)>>,
}

impl Names {
    /// Whether it is an import.
    pub fn import(&mut self, statement: &Stmt) -> bool {
        let aliases = match statement {
            Stmt::Import(it) => &it.names,
            Stmt::ImportFrom(it) => &it.names,
            _ => return false,
        };
        for alias in aliases {
            let local = alias.asname.as_ref().unwrap_or(&alias.name).split('.').next().unwrap_or_default();
            Arc::make_mut(&mut self.imported).insert(local.to_owned(), alias.name.to_string());
        }
        true
    }

    pub fn bind(&mut self, name: &str, value: &Spelling) {
        // Variables that are built from each other would otherwise double at each step.
        let short = |text: &String| if text.len() > 1 << 16 { digest(text, 16) } else { text.clone() };
        self.values.insert(name.to_owned(), Arc::new((short(&value.text), short(&value.exact))));
    }

    pub fn define(&mut self, statement: &Stmt) {
        let name = match statement {
            Stmt::Assign(it) => {
                if let [Expr::Name(name)] = &it.targets[..] {
                    self.bind(&name.id, &Spelling::of(self, &it.value));
                }
                return;
            }
            Stmt::FunctionDef(it) => &it.name,
            Stmt::ClassDef(it) => &it.name,
            _ => return,
        };
        let text = digest(&Spelling::of_statement(self, statement).text, 16);
        self.bind(name, &Spelling { exact: text.clone(), text, ..Spelling::default() });
    }

    fn is_imported(&self, expression: &Expr) -> bool {
        match expression {
            Expr::Name(it) => self.imported.contains_key(it.id.as_str()) && !self.values.contains_key(it.id.as_str()),
            Expr::Attribute(it) => self.is_imported(&it.value),
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Spelling {
    /// Takes a number and one that is approximately it for the same.
    pub text: String,
    pub exact: String,
    /// The variables that it reads.
    pub read: Vec<String>,
    /// The `text` of each call in it.
    pub calls: Vec<String>,
    pub returns: bool,
}

impl Spelling {
    pub fn of(names: &Names, expression: &Expr) -> Self {
        Self::without(names, expression, "")
    }

    /// As if a keyword argument were not there.
    pub fn without(names: &Names, expression: &Expr, keyword: &str) -> Self {
        let mut speller = Speller { names, keyword, spelling: Self::default() };
        speller.visit_expr(expression);
        speller.spelling
    }

    pub fn of_statement(names: &Names, statement: &Stmt) -> Self {
        let mut speller = Speller { names, keyword: "", spelling: Self::default() };
        speller.visit_stmt(statement);
        speller.spelling
    }
}

struct Speller<'a> {
    names: &'a Names,
    keyword: &'a str,
    spelling: Spelling,
}

impl Speller<'_> {
    fn put(&mut self, word: &str) {
        for text in [&mut self.spelling.text, &mut self.spelling.exact] {
            text.push_str(word);
            text.push(' ');
        }
    }
}

impl<'a> SourceOrderVisitor<'a> for Speller<'_> {
    fn enter_node(&mut self, node: AnyNodeRef<'a>) -> TraversalSignal {
        self.put(&format!("({:?}", node.kind()));
        TraversalSignal::Traverse
    }

    fn leave_node(&mut self, _: AnyNodeRef<'a>) {
        self.put(")");
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.spelling.returns |= statement.is_return_stmt();
        match statement {
            Stmt::Expr(it) if it.value.is_string_literal_expr() => {}
            Stmt::Expr(it) => self.visit_expr(&it.value),
            _ => source_order::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let names = self.names;
        match expression {
            Expr::Name(it) => match names.values.get(it.id.as_str()) {
                Some(value) => {
                    self.spelling.text += &value.0;
                    self.spelling.exact += &value.1;
                    self.spelling.read.push(it.id.to_string());
                }
                None => self.put(names.imported.get(it.id.as_str()).map_or(it.id.as_str(), String::as_str)),
            },
            Expr::Attribute(it) if names.is_imported(expression) => self.put(&it.attr),
            Expr::StringLiteral(it) => self.put(&serde_json::Value::from(it.value.to_str()).to_string()),
            Expr::BytesLiteral(it) => self.put(&format!("b{:?}", it.value.bytes().collect::<Vec<_>>())),
            Expr::BooleanLiteral(it) => self.put(if it.value { "True" } else { "False" }),
            Expr::NumberLiteral(it) => self.put(&match &it.value {
                Number::Int(whole) => whole.to_string().replace('_', ""),
                Number::Float(real) => format!("{real:?}"),
                Number::Complex { real, imag } => format!("{real:?}+{imag:?}j"),
            }),
            Expr::Call(it) if it.arguments.len() == 1 && Spelling::of(names, &it.func).text == "approx " => {
                self.spelling.exact += "approx ";
                it.arguments.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            _ => {
                let start = self.spelling.text.len();
                source_order::walk_expr(self, expression);
                if expression.is_call_expr() {
                    self.spelling.calls.push(self.spelling.text[start..].to_owned());
                }
            }
        }
    }

    fn visit_keyword(&mut self, keyword: &'a Keyword) {
        if keyword.arg.as_ref().is_none_or(|name| name.as_str() != self.keyword) {
            source_order::walk_keyword(self, keyword);
        }
    }

    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        match element {
            InterpolatedStringElement::Literal(it) => self.put(&it.value),
            InterpolatedStringElement::Interpolation(it) => self.visit_expr(&it.expression),
        }
    }

    fn visit_identifier(&mut self, identifier: &'a Identifier) {
        self.put(identifier);
    }

    fn visit_operator(&mut self, operator: &'a Operator) {
        self.put(operator.as_str());
    }

    fn visit_bool_op(&mut self, operator: &'a BoolOp) {
        self.put(operator.as_str());
    }

    fn visit_unary_op(&mut self, operator: &'a UnaryOp) {
        self.put(operator.as_str());
    }

    fn visit_cmp_op(&mut self, operator: &'a CmpOp) {
        self.put(operator.as_str());
    }
}
