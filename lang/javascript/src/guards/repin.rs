//! Rewriting one failing test, so that it expects what the code did.

use std::ops::Range;

use ecg_evidence::{Expect, Observation, Outcome, Value};
use ecg_lang::Course;
use oxc::ast::ast::{Argument, Expression, Statement};
use oxc::span::{GetSpan, Span};
use serde::Deserialize;

use super::body::accident;
use super::contents::{Found, body, called, chain, edited, range};
use super::helpers::is_helper;
use super::wrap::wrap;
use super::writer::{Code, Form, Typing, Writer, awaits};

const WATCH: &str = include_str!("watch.js.txt");
const ERRORS: [&str; 6] = ["Error", "TypeError", "RangeError", "SyntaxError", "URIError", "EvalError"];

pub type Edit = (Range<usize>, String);

/// Where a test failed, and how.
#[derive(Deserialize)]
pub struct Stop {
    /// Among the parts of the test.
    place: Option<usize>,
    seen: Option<Value>,
    raised: Raised,
    pub text: String,
}

#[derive(Deserialize)]
struct Raised {
    lineage: Vec<String>,
    message: String,
    /// Whether it came from the test's own line, and not from anything that it called.
    is_own: bool,
}

impl Stop {
    pub fn of(failure: &str) -> Option<Self> {
        serde_json::Deserializer::from_str(failure.split_once("ecg-stop:")?.1).into_iter().next()?.ok()
    }
}

/// A statement of a test, or the expression that is all of a function.
struct Part {
    whole: Span,
    /// Where its block's last statement ends.
    end: u32,
    /// What it asserts something about, or else what it computes.
    subject: Span,
    role: Role,
}

#[derive(PartialEq)]
enum Role {
    Value,
    /// With the function that must throw.
    Throws(Span),
    Other,
}

fn only<'a>(function: &'a Expression<'a>) -> Option<&'a Expression<'a>> {
    if let Expression::ArrowFunctionExpression(arrow) = function { arrow.get_expression() } else { None }
}

fn parts<'a>(function: &'a Expression<'a>, all: &mut Vec<Part>) {
    let statements = body(function).map_or(&[][..], |body| &body.statements);
    let each = statements.iter().filter_map(|statement| match statement {
        Statement::ExpressionStatement(it) => Some((it.span, &it.expression)),
        Statement::VariableDeclaration(it) => Some((it.span, it.declarations.first()?.init.as_ref()?)),
        _ => None,
    });
    for (whole, expression) in each.chain(only(function).map(|it| (it.span(), it))) {
        let end = statements.last().map_or(whole.end, |last| last.span().end);
        let call = called(expression);
        let mut arguments = call.iter().flat_map(|call| &call.arguments).filter_map(Argument::as_expression);
        let names: Vec<_> = call.iter().flat_map(|call| chain(&call.callee)).map(|(name, _)| name).collect();
        let subject = match names[..] {
            ["assertAlike"] | ["assert", "equal" | "deepEqual" | "throws" | "rejects"] => arguments.next(),
            [name] if is_helper(name) && name != "itemsOf" => {
                arguments.rev().find(|it| it.is_function()).into_iter().for_each(|action| parts(action, all));
                continue;
            }
            ["", ..] => {
                let mut owner = call.map(|call| &call.callee);
                while let Some(Expression::StaticMemberExpression(member)) = owner {
                    owner = Some(&member.object);
                }
                owner
                    .and_then(called)
                    .filter(|it| it.callee.is_specific_id("expect"))
                    .and_then(|it| it.arguments.first()?.as_expression())
            }
            _ => None,
        };
        let (subject, role) = match subject {
            Some(subject) if subject.is_function() => match only(subject) {
                Some(attempt) => (attempt.span(), Role::Throws(subject.span())),
                None => (expression.span(), Role::Other),
            },
            Some(subject) => (subject.span(), Role::Value),
            None => (expression.span(), Role::Other),
        };
        all.push(Part { whole, end, subject, role });
    }
}

/// The file with these tests telling where they fail, and what they saw there.
pub fn watched<'a>(text: &str, tests: impl Iterator<Item = &'a Found<'a>>) -> String {
    let mut edits = Vec::new();
    for test in tests {
        let mut around = |span: Span, head: String, tail: &str| {
            let Range { start, end } = range(span);
            edits.extend([(start..start, head), (end..end, tail.to_owned())]);
        };
        let mut all = Vec::new();
        parts(test.function, &mut all);
        for (place, part) in all.iter().enumerate() {
            match part.role {
                Role::Value => around(part.subject, format!("(ecgWatch().at({place}), ecgWatch().see("), "))"),
                Role::Throws(function) => {
                    around(function, format!("(ecgWatch().at({place}), ecgWatch().attempt("), "))")
                }
                Role::Other => around(part.subject, format!("(ecgWatch().at({place}), "), ")"),
            }
        }
        around(test.function.span(), "ecgWatch().test(".to_owned(), ")");
    }
    format!("// @ts-nocheck\n{}\n{WATCH}", edited(text, edits))
}

/// One failure is followed, so the result must be run again.
pub fn rewrite<'a>(writer: &mut Writer, text: &str, test: &'a Found<'a>, stop: &Stop) -> Result<Edit, Course> {
    let (mut all, raised) = (Vec::new(), &stop.raised);
    parts(test.function, &mut all);
    let error = format!(
        "{}: {}",
        raised.lineage.first().map_or("Error", String::as_str),
        raised.message.lines().next().unwrap_or_default()
    );
    let Some(part) = stop.place.and_then(|place| all.get(place)) else { return Err(Course::Left(error)) };
    let subject = &text[range(part.subject)];
    let lead =
        if matches!(part.role, Role::Throws(_)) && text[range(part.whole)].starts_with("await ") && !awaits(subject) {
            "await "
        } else {
            ""
        };
    // Its layout is made anew.
    let flat = subject.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    let flat = if subject.contains('\n') {
        [(", )", ")"), (", ]", "]"), (", }", " }"), ("( ", "("), ("[ ", "[")]
            .iter()
            .fold(flat, |it, (a, b)| it.replace(a, b))
    } else {
        flat
    };
    let code = Code::new(Form::Loose, format!("{lead}{flat}")).typed(Typing::Any);
    let mut place = range(part.whole);
    writer.lines.clear();
    if let Some(seen) = &stop.seen {
        let facts = Observation { outcomes: vec![Outcome::Returned(seen.clone())], ..Observation::default() }.facts();
        if !matches!(&facts[..], [fact] if fact.path.is_empty() && matches!(fact.expect, Expect::Equal(_))) {
            return Err(Course::Left("it now gives a value that no single assertion can state".to_owned()));
        }
        writer.assert_equal(&code, seen);
    } else {
        let is_assertion = raised.lineage.iter().any(|name| name.contains("Assertion"));
        match accident(&raised.message) {
            Some("is not a function" | "is not a constructor") if raised.is_own => return Err(Course::Gone(error)),
            Some(_) if !raised.is_own => {
                return Err(Course::Left(format!("it now crashes, which is never pinned: {error}")));
            }
            None if !raised.is_own && !is_assertion => {}
            _ => return Err(Course::Left(error)),
        }
        let class =
            raised.lineage.iter().find(|name| ERRORS.contains(&name.as_str()) || writer.imports.bound.contains(*name));
        writer.statement(&code);
        writer.assert_throws(0, class.map_or("", String::as_str));
        // What follows in its block can no longer run.
        place.end = part.end as usize;
    }
    let line = text[..place.start].rsplit('\n').next().unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    let lines = wrap(&writer.lines.iter().map(|it| format!("{indent}{it}\n")).collect::<String>());
    let is_statement = line == indent && text[range(part.whole)].ends_with(';');
    Ok((place, if is_statement { lines.trim() } else { lines.trim().trim_end_matches(';') }.to_owned()))
}
