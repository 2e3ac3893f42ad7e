//! What a tool is, what it is given for one call, and how its answers are paged.

use std::path::{Component, Path};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use ecg_converge::Lab;
use ecg_evidence::{Event, Selection};
use rmcp::handler::server::common::schema_for_type;
use rmcp::model::JsonObject;
use rmcp::schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::session::Session;
use crate::args::Flags;
use crate::failure::{Failure, Result};
use crate::workbench::{Context, Workbench};

const PAGE: usize = 20;
const TEXT_PAGE: usize = 6000;

type Run = dyn Fn(&Call, JsonObject) -> Result<Value> + Send + Sync;

pub struct Tool {
    pub listed: rmcp::model::Tool,
    /// For a long call: its time, unless the argument `seconds` says otherwise.
    pub usual: Option<Duration>,
    pub run: Box<Run>,
}

/// One call. It has a thread of its own, and may block.
pub struct Call<'a> {
    pub session: &'a Session,
    pub agent: &'a str,
    pub started: Instant,
    /// The most that it may take.
    pub time: Duration,
    /// Set when it is cancelled, or has overrun its time.
    pub stop: &'a AtomicBool,
    /// Tells the agent what is being done.
    pub say: &'a (dyn Fn(String) + Sync),
}

impl Tool {
    /// The comments on the fields of `A` describe the arguments. The answer is a JSON object.
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        description: &'static str,
        run: fn(&Call, A) -> Result<Value>,
    ) -> Self {
        let schema = schema_for_type::<A>();
        let listed = rmcp::model::Tool::new(name, description, Arc::clone(&schema));
        let run = move |call: &Call, arguments: JsonObject| {
            let arguments = serde_json::from_value(Value::Object(arguments)).map_err(|error| {
                let failure = Failure::usage(format!("the arguments do not suit `{name}`"));
                failure.cause(crate::terminal::clip(&error.to_string(), 300)).hint(takes(&schema))
            })?;
            run(call, arguments)
        };
        Self { listed, usual: None, run: Box::new(run) }
    }

    pub fn taking(self, seconds: u64) -> Self {
        Self { usual: Some(Duration::from_secs(seconds)), ..self }
    }
}

fn takes(schema: &JsonObject) -> String {
    let required = schema.get("required").and_then(Value::as_array);
    let field = |(name, field): (&String, &Value)| {
        let kind = field["type"].as_str().or(field["type"][0].as_str()).unwrap_or("string");
        let is_required = required.is_some_and(|names| names.iter().any(|it| it == name));
        format!("`{name}` ({kind}{})", if is_required { "" } else { ", optional" })
    };
    let fields: Vec<_> = schema.get("properties").and_then(Value::as_object).into_iter().flatten().map(field).collect();
    format!("it takes {}", if fields.is_empty() { "no arguments".to_owned() } else { fields.join(", ") })
}

impl Call<'_> {
    /// What a command that names these targets would have, with this call's time as its budget.
    pub fn context(&self, targets: &[String]) -> Result<Context> {
        targets.iter().try_for_each(|target| self.inside(target))?;
        let flags = Flags { budget: Some(self.time), cases: None, json: true, ..self.session.context.flags.clone() };
        Context::new(flags, targets.to_vec(), self.started)
    }

    /// Refuses a path, or a target that is one, if it leads out of the project.
    pub fn inside(&self, named: &str) -> Result<()> {
        let project = &self.session.context.project;
        let leaves = |path: &str| {
            let whole = project.join(path);
            let real = whole.ancestors().find_map(|it| it.canonicalize().ok());
            Path::new(path).components().any(|it| it == Component::ParentDir)
                || real.is_none_or(|real| !real.starts_with(project))
        };
        if leaves(named) || named.split(':').next().is_some_and(leaves) {
            let hint = "name a module, `module:symbol`, or a path from the project's folder with no `..`";
            return Err(Failure::usage(format!("`{named}` is outside the project")).hint(hint));
        }
        Ok(())
    }

    /// The modules that the context's targets name, unless another agent holds one.
    pub fn select(&self, context: &Context, bench: &Workbench) -> Result<Vec<Selection>> {
        let modules = bench.language.project().select(&context.targets, &bench.config.excluded_paths)?;
        self.session.leases.check(&super::leases::names(&modules))?;
        Ok(modules)
    }

    /// Runs `work` in a lab that reports to this call, and stops with it.
    pub fn in_lab<T>(&self, bench: &Workbench, work: impl FnOnce(&Lab) -> Result<T>) -> Result<T> {
        let sandbox = bench.sandbox_again()?;
        let hear = |event| {
            if let Event::Stage { module, stage } = event {
                (self.say)(format!("{stage:?} ").to_lowercase() + &module);
            }
        };
        work(&Lab { stop: self.stop, ..bench.lab(&sandbox, &hear, None) })
    }
}

/// A hint for the command line, in the tools' terms.
pub fn reworded(hint: &str) -> String {
    hint.replace("`--budget`", "`seconds`").replace("`ecg list --all`", "`list_evidence` with `all`")
}

/// `{items, total, next}`, where `next` is the cursor of the next page, if there is one.
pub fn page<T: Serialize>(items: &[T], cursor: Option<usize>) -> Value {
    let start = cursor.unwrap_or(0).min(items.len());
    let end = (start + PAGE).min(items.len());
    json!({ "items": &items[start..end], "total": items.len(), "next": (end < items.len()).then_some(end) })
}

/// A part of a text, and the cursor of the next part.
pub fn page_of_text(text: &str, cursor: Option<usize>) -> (&str, Option<usize>) {
    let start = text.floor_char_boundary(cursor.unwrap_or(0));
    let mut end = text.floor_char_boundary(start + TEXT_PAGE);
    if end < text.len() {
        end = text[start..end].rfind('\n').map_or(end, |at| start + at + 1);
    }
    (&text[start..end], (end < text.len()).then_some(end))
}
