//! Whether responses meet an expectation.

use std::collections::HashMap;
use std::sync::Arc;

use ecg_evidence::{Category, Expectation, Failure, Misfit, Name, Origin, Outcome, Response, Symbol, Value};
use serde_json::{Value as Json, json};

use crate::schema::essence;

const SHOWN: usize = 2000;

pub struct Judge {
    library: Arc<cel::Env>,
    programs: HashMap<String, Result<cel::Program, String>>,
}

impl Default for Judge {
    fn default() -> Self {
        Self { library: Arc::new(cel::Env::stdlib()), programs: HashMap::new() }
    }
}

enum Verdict {
    Holds,
    /// With what was seen.
    Broken(Vec<Json>),
    /// The user's rule is at fault.
    Unusable(String),
}

fn verdict(holds: bool, seen: impl IntoIterator<Item = Json>) -> Verdict {
    if holds { Verdict::Holds } else { Verdict::Broken(seen.into_iter().collect()) }
}

impl Judge {
    /// `is_troubled` if the case has a fault or a restart. An invariant that cannot be evaluated is `Raised`.
    pub fn outcome(
        &mut self,
        expectation: &Expectation,
        responses: &[Response],
        is_troubled: bool,
        redact: &dyn Fn(&str) -> String,
    ) -> Outcome {
        let shown = |text: &str| redact(text).chars().take(SHOWN).collect::<String>();
        let value = |seen: &Json| seen.as_i64().map_or_else(|| Value::Text(shown(&seen.to_string())), Value::Int);
        match self.verdict(expectation, responses, is_troubled) {
            None => Outcome::Discarded,
            Some(Verdict::Holds) => Outcome::Returned(Value::Null),
            Some(Verdict::Broken(seen)) => Outcome::Broken(seen.iter().map(value).collect()),
            Some(Verdict::Unusable(why)) => Outcome::Raised(Box::new(Failure {
                class: Symbol::new("cel", "Error"),
                lineage: Vec::new(),
                message: shown(&why),
                frames: Vec::new(),
                category: Category::Other,
                origin: Origin::Caller,
            })),
        }
    }

    /// `None` if the responses say nothing about it.
    fn verdict(&mut self, expectation: &Expectation, responses: &[Response], is_troubled: bool) -> Option<Verdict> {
        let is_honest = |it: &Response| is_troubled && (502..=504).contains(&it.status);
        let is_sandboxed = |it: &Response| !it.blocked.is_empty() && !it.succeeded();
        let telling =
            |at: &usize| responses.get(*at).filter(|it| it.status != 429 && !is_honest(it) && !is_sandboxed(it));
        let status = |it: &Response, holds: bool| verdict(holds, [it.status.into()]);
        Some(match expectation {
            Expectation::NoServerError(at) => {
                let it = responses.get(*at)?;
                let holds = (1..500).contains(&it.status) || is_honest(it);
                (holds || !is_sandboxed(it)).then(|| status(it, holds))?
            }
            Expectation::Succeeds(at) => telling(at).map(|it| status(it, it.succeeded()))?,
            Expectation::Refused(at) => telling(at).map(|it| status(it, (400..500).contains(&it.status)))?,
            Expectation::Gone(at) => telling(at).map(|it| status(it, matches!(it.status, 404 | 410)))?,
            Expectation::Fits(at, misfit) => fits(telling(at).filter(|it| !it.is_astray && it.status != 0)?, misfit)?,
            Expectation::Same(first, second, pointers) => same(telling(first)?, telling(second)?, pointers)?,
            Expectation::Holds { name, rule, variables } => {
                let read = |(name, at): &(Name, usize)| Some((*name, body(telling(at).filter(|it| it.succeeded())?)?));
                let bodies = variables.iter().map(read).collect::<Option<Vec<_>>>()?;
                match self.evaluate(rule, &bodies) {
                    Ok(holds) => verdict(holds, bodies.into_iter().map(|it| it.1)),
                    Err(why) => Verdict::Unusable(format!("the invariant `{name}` cannot be evaluated: {why}")),
                }
            }
        })
    }

    fn evaluate(&mut self, rule: &str, bodies: &[(Name, Json)]) -> Result<bool, String> {
        let compile = || cel::Program::compile(rule).map_err(|error| error.to_string());
        let program = self.programs.entry(rule.into()).or_insert_with(compile).as_ref().map_err(String::clone)?;
        let mut context = cel::Context::with_env(self.library.clone());
        for (name, body) in bodies {
            context.add_variable_from_value(name.as_str(), cel_of(body));
        }
        match program.execute(&context).map_err(|error| error.to_string())? {
            cel::Value::Bool(holds) => Ok(holds),
            _ => Err("it gives neither true nor false".into()),
        }
    }
}

/// Whole numbers are signed, as CEL's literals are: it does no arithmetic across types.
fn cel_of(value: &Json) -> cel::Value {
    match value {
        Json::Null => cel::Value::Null,
        Json::Bool(flag) => cel::Value::Bool(*flag),
        Json::Number(it) => {
            it.as_i64().map_or_else(|| cel::Value::Float(it.as_f64().unwrap_or(f64::NAN)), cel::Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(cel_of).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            fields.iter().map(|(key, it)| (key.clone(), cel_of(it))).collect::<HashMap<_, _>>().into()
        }
    }
}

/// One that is not JSON is its text.
fn body(response: &Response) -> Option<Json> {
    (!response.is_cut).then(|| serde_json::from_str(&response.text).unwrap_or_else(|_| response.text.as_str().into()))
}

/// What is at a pointer in which `*` is every item.
fn parts<'a>(body: &'a Json, pointer: &str) -> Vec<&'a Json> {
    pointer.split('/').skip(1).fold(vec![body], |found, token| {
        let inside = |part: &'a Json| match part {
            Json::Array(items) if token == "*" => items.iter().collect(),
            Json::Object(fields) if token == "*" => fields.values().collect(),
            _ => Vec::from_iter(part.pointer(&format!("/{token}"))),
        };
        found.into_iter().flat_map(inside).collect()
    })
}

fn same(first: &Response, second: &Response, pointers: &[String]) -> Option<Verdict> {
    if first.status != second.status || pointers.is_empty() {
        return Some(verdict(first.status == second.status, [first.status.into(), second.status.into()]));
    }
    let (first, second) = (body(first)?, body(second)?);
    let seen = |parts: Vec<&Json>| if let [one] = parts[..] { one.clone() } else { json!(parts) };
    let differing = pointers.iter().map(|it| (parts(&first, it), parts(&second, it))).find(|(a, b)| a != b);
    Some(differing.map_or(Verdict::Holds, |(a, b)| Verdict::Broken(vec![seen(a), seen(b)])))
}

fn fits(response: &Response, misfit: &Misfit) -> Option<Verdict> {
    Some(match misfit {
        Misfit::Status(documented) => {
            let (status, class) = (response.status.to_string(), format!("{}XX", response.status / 100));
            let allows = |it: &String| *it == status || it == "default" || it.eq_ignore_ascii_case(&class);
            verdict(documented.iter().any(allows), [response.status.into()])
        }
        Misfit::ContentType(documented) => {
            let given = response.headers.iter().find(|(name, _)| name == "content-type");
            let given = given.map(|it| essence(&it.1)).unwrap_or_default();
            let allows =
                |it: String| it == given || it == "*/*" || it.strip_suffix('*').is_some_and(|it| given.starts_with(it));
            verdict(documented.iter().map(|it| essence(it)).any(allows), [given.as_str().into()])
        }
        _ if response.is_cut => return None,
        Misfit::NotJson => verdict(serde_json::from_str::<Json>(&response.text).is_ok(), body(response)),
        Misfit::Body { pointer, keyword, value } => {
            let body: Json = serde_json::from_str(&response.text).ok()?;
            let schema = json!({ keyword: serde_json::from_str::<Json>(value).ok()? });
            let validator = jsonschema::options().should_validate_formats(true).build(&schema).ok()?;
            let wrong = parts(&body, pointer).into_iter().find(|part| !validator.is_valid(part));
            verdict(wrong.is_none(), wrong.cloned())
        }
    })
}
