//! `submit` and `request_promotion`.

use ecg_converge::proposal::{self, Form, Proposal};
use ecg_evidence::Review;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::evidence::{brief, find};
use super::tool::{Call, Tool};
use crate::failure::{Failure, Result};
use crate::workbench::Workbench;

const LONGEST_WHY: usize = 500;
const MOST: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Submit {
    /// The module or `module:symbol` that the hypothesis is about.
    target: String,
    /// `seeds`: calls of the target, with no expected values. `property`: functions named `prop_*` that assert on
    /// generated arguments. `test`: a file of tests for the project's runner.
    form: Kind,
    /// Source text in the project's language, with its imports. Not a path.
    code: String,
    /// The most time to take. Default: 20.
    #[serde(rename = "seconds")]
    _seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Kind {
    Seeds,
    Property,
    Test,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    /// An evidence id, or any start of it that is unique.
    id: String,
    /// A sentence or two for the person who decides: why it is worth a guard.
    why: String,
}

pub fn tools() -> Vec<Tool> {
    let submits = "Have one hypothesis judged. It is kept as evidence if it survives convergence and adds a branch, \
                   a killed mutant or a bug. Otherwise `turned_away` says why.";
    let requests = "Put confirmed evidence in the queue for a person. It writes no guard, and approves nothing.";
    vec![Tool::new("submit", submits, submit).taking(20), Tool::new("request_promotion", requests, request)]
}

fn submit(call: &Call, Submit { target, form, code, .. }: Submit) -> Result<Value> {
    if code.len() > proposal::LARGEST {
        let message = format!("the code is too large: {} bytes, and the most is {}", code.len(), proposal::LARGEST);
        return Err(Failure::usage(message).hint("a person has to read it: send one small hypothesis at a time"));
    }
    let context = call.context(std::slice::from_ref(&target))?;
    let bench = Workbench::new(&context)?;
    call.select(&context, &bench)?;
    let form = match form {
        Kind::Seeds => Form::Seeds(code),
        Kind::Property => Form::Property(code),
        Kind::Test => Form::Test(code),
    };
    let proposal = Proposal { target, proposer: call.agent.to_owned(), form };
    let judged = call.in_lab(&bench, |lab| Ok(lab.judge(&proposal)?))?;
    let mut kept = Vec::new();
    for id in &judged.evidence {
        kept.extend(context.store.get(id)?);
    }
    crate::commands::record_found(&context, &kept);
    let mut answer = json!(judged);
    answer["evidence"] = kept.iter().take(MOST).map(brief).collect();
    answer["kept"] = json!(kept.len());
    Ok(answer)
}

fn request(call: &Call, Request { id, why }: Request) -> Result<Value> {
    if why.trim().is_empty() || why.chars().count() > LONGEST_WHY {
        return Err(Failure::usage(format!("`why` must give a reason, in at most {LONGEST_WHY} characters")));
    }
    let id = find(call, &id)?.id;
    let evidence = proposal::request(&call.session.context.store, &id, call.agent, why.trim())?
        .map_err(|reason| Failure::usage(reason).hint("`read_evidence` says why, and `converge` judges it again"))?;
    if evidence.review == Some(Review::Accepted) {
        let next =
            format!("a person has accepted it, and `ecg promote {id}` is theirs to run; go on to your next hypothesis");
        return Ok(json!({ "evidence": brief(&evidence), "waiting": false, "then": next }));
    }
    let next =
        format!("a person decides, with `ecg accept {id}` and `ecg promote {id}`; go on to your next hypothesis");
    Ok(json!({ "evidence": brief(&evidence), "waiting": true, "then": next }))
}
