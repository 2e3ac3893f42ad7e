//! Runs snippets in workers that stay warm.

use std::time::{Duration, Instant};

use ecg_evidence::{Conditions, Selection};
use ecg_lang::{Build, LangError, Language, Played, Session, Snippet};
use ecg_sandbox::Sandbox;
use serde::{Deserialize, Serialize};

use super::{ROOM, clipped};

/// Each holds one module.
const MOST_WARM: usize = 3;
/// How many modules are tried for a snippet that names none.
const MOST_TRIED: usize = 4;
/// Beyond a snippet's own time, for importing again and for a worker that has to be ended.
const GRACE: Duration = Duration::from_secs(10);

/// What came of a snippet or a command.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ran {
    pub stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub timed_out: bool,
    /// What it did that no guard may do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub side_effects: Vec<String>,
}

impl Ran {
    /// Short, and with paths as the project has them.
    pub(super) fn tidied(self, sandbox: &Sandbox, limit: Duration) -> Self {
        let root = format!("{}/", sandbox.policy().snapshot.root().display());
        let tidy = |text: String| clipped(&text, ROOM).replace(&format!("file://{root}"), "").replace(&root, "");
        let late = self.timed_out.then(|| format!("it was stopped at its time limit of {limit:?}"));
        let (value, error) = (self.value.map(|it| clipped(&it, ROOM)), self.error.map(tidy).or(late));
        Self { stdout: tidy(self.stdout), stderr: tidy(self.stderr), value, error, ..self }
    }
}

pub struct Snippets<'a> {
    language: &'a dyn Language,
    sandbox: &'a Sandbox,
    /// The last used is last.
    warm: Vec<(String, Box<dyn Session + 'a>)>,
}

impl<'a> Snippets<'a> {
    pub fn new(language: &'a dyn Language, sandbox: &'a Sandbox) -> Self {
        Self { language, sandbox, warm: Vec::new() }
    }

    /// Runs code beside the first of these modules that loads. With `opens`, that module's names are in scope.
    pub fn run(&mut self, modules: &[Selection], opens: bool, code: &str, limit: Duration) -> Result<Ran, LangError> {
        let (module, mut session) = self.take(modules)?;
        session.give_up_at(Some(Instant::now() + limit + GRACE));
        let milliseconds = (limit.as_millis() as u64).max(1);
        let played = match session.snippet(&Snippet { code, milliseconds, opens, room: ROOM + 1 }) {
            Err(LangError::OutOfTime) => Played { timed_out: true, ..Played::default() },
            played => played.inspect(|_| self.warm.push((module, session)))?,
        };
        let Played { stdout, stderr, value, error, timed_out, effects } = played;
        let side_effects = effects.iter().filter(|it| it.is_blocked()).map(|it| format!("it {it}")).collect();
        Ok(Ran { stdout, stderr, value, status: None, error, timed_out, side_effects }.tidied(self.sandbox, limit))
    }

    fn take(&mut self, modules: &[Selection]) -> Result<(String, Box<dyn Session + 'a>), LangError> {
        let libraries = || modules.iter().filter(|it| self.language.services(&it.module).is_none()).take(MOST_TRIED);
        if let Some(at) = libraries().find_map(|it| self.warm.iter().position(|warm| warm.0 == it.module)) {
            return Ok(self.warm.remove(at));
        }
        self.warm.drain(..self.warm.len().saturating_sub(MOST_WARM - 1));
        let mut refusal = None;
        for Selection { module, .. } in libraries() {
            let mut session = self.language.start(self.sandbox, &Conditions::baseline(), Build::Plain)?;
            match session.load(&Selection::module(module)) {
                Ok(_) => return Ok((module.clone(), session)),
                Err(LangError::Blocked { reason, hint }) => {
                    refusal.get_or_insert(LangError::Blocked {
                        reason: format!("`{module}` cannot be loaded: {reason}"),
                        hint,
                    });
                }
                Err(error) => return Err(error),
            }
        }
        Err(refusal.unwrap_or_else(|| LangError::Usage {
            message: "a snippet runs beside a module of source code, and there is none here".to_owned(),
            hint: Some("a service takes no snippets: explore it, and read the evidence".to_owned()),
        }))
    }
}
