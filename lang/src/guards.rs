//! Writing cases as code, and running that code under the project's own runner.

use ecg_evidence::{Bug, Case, Evidence, Observation, Value};

pub trait Guards {
    /// The language's name for a fenced block of Markdown.
    fn fence(&self) -> &'static str;

    /// A value as an expression, on one line. An observed object is shown by its views.
    fn value(&self, value: &Value) -> String;

    /// A case as statements, without imports, for the terminal.
    fn statements(&self, case: &Case, observation: &Observation) -> String;

    /// A bug as a whole program to paste, which fails as the bug does.
    fn reproduction(&self, bug: &Bug) -> String;

    /// A pin package as the tests that would be written.
    fn preview(&self, evidence: &Evidence) -> String;
}
