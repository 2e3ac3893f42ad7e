//! `list_targets` and `read_target`.

use ecg_converge::context::{brief, rank};
use ecg_evidence::nearest;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::desk;
use super::tool::{Call, Tool, page};
use crate::failure::{Failure, Result};
use crate::git::Repository;
use crate::history::{self, Fix};
use crate::terminal::clip;

const MOST: usize = 8;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Each a path, a module or `module:symbol`. With none, the whole project.
    #[serde(default)]
    targets: Vec<String>,
    /// The `next` of the page before.
    cursor: Option<usize>,
    /// The most time to take. Default: 45.
    #[serde(rename = "seconds")]
    _seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// As `list_targets` names it: `module:symbol`.
    target: String,
}

pub fn tools() -> Vec<Tool> {
    let listing = "Targets, the riskiest first, with the lines that no stored case reaches and the mutants that survive. \
                   Those are known once `explore` has run.";
    let reading =
        "One target's source (`!` marks an unreached line), docs, callers, surviving mutants, past fixes and evidence.";
    vec![Tool::new("list_targets", listing, list).taking(45), Tool::new("read_target", reading, read).taking(45)]
}

fn list(call: &Call, List { targets, cursor, .. }: List) -> Result<Value> {
    targets.iter().try_for_each(|target| call.inside(target))?;
    let fixes = fixes(call);
    desk::at(call, move |desk, errand| {
        let modules = desk.select(&targets)?;
        desk.in_lab(errand, |lab, surveys| {
            let stored = lab.store.list()?.evidence;
            let survey = surveys.of(lab, &modules, &stored)?;
            let mut answer = page(&rank(lab, &survey.sketches, &stored, &|path| of_file(&fixes, path).count()), cursor);
            if !survey.left_out.is_empty() {
                let some =
                    survey.left_out.iter().take(MOST).map(|(module, reason)| clip(&format!("{module}: {reason}"), 400));
                answer["modules_left_out"] =
                    json!({ "total": survey.left_out.len(), "first": some.collect::<Vec<_>>() });
            }
            if survey.sketches.iter().all(|it| it.cases == 0) {
                answer["hint"] = json!("nothing here has been explored: call `explore`, then ask again");
            }
            Ok(answer)
        })
    })
}

fn read(call: &Call, Read { target }: Read) -> Result<Value> {
    call.inside(&target)?;
    let fixes = fixes(call);
    desk::at(call, move |desk, errand| {
        let modules = desk.select(std::slice::from_ref(&target))?;
        desk.in_lab(errand, |lab, surveys| {
            let stored = lab.store.list()?.evidence;
            let survey = surveys.of(lab, &modules, &stored)?;
            let names: Vec<&str> = survey.sketches.iter().map(|it| it.signature.symbol.label()).collect();
            let Some(at) = names.iter().position(|it| *it == target).or((names.len() == 1).then_some(0)) else {
                let failure = Failure::usage(format!("`{target}` does not name one target"));
                let causes = survey.left_out.iter().take(MOST).map(|(module, reason)| format!("{module}: {reason}"));
                let hint = match nearest(&target, names.iter().copied()) {
                    Some(near) => format!("name one such as `{near}`; `list_targets` has them all"),
                    None => "`list_targets` names them".to_owned(),
                };
                return Err(Failure { causes: causes.collect(), ..failure.hint(hint) });
            };
            let sketch = &survey.sketches[at];
            let mut answer = json!(brief(lab, sketch, &stored, &|path| of_file(&fixes, path).count()));
            let past = sketch.signature.location.iter().flat_map(|at| of_file(&fixes, &at.path));
            let past = past.take(MOST).map(|fix| clip(&format!("{} {}", fix.short(), fix.subject), 160));
            answer["latest_fixes_of_its_file"] = past.collect();
            Ok(answer)
        })
    })
}

/// A project without history has none.
fn fixes(call: &Call) -> Vec<Fix> {
    Repository::open(&call.session.context.project).and_then(|it| history::fixes(&it)).unwrap_or_default()
}

fn of_file<'a>(fixes: &'a [Fix], path: &str) -> impl Iterator<Item = &'a Fix> {
    fixes.iter().filter(move |fix| fix.paths.iter().any(|it| it == path))
}
