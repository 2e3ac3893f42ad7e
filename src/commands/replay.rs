//! `replay`: runs a package again, and changes nothing.

use ecg_converge::Replay;
use ecg_evidence::{Kind, Review};
use serde_json::json;

use super::Entry;
use crate::failure::{Exit, Result};
use crate::terminal::{self, BAD, GOOD, Text, WARY, change, finding};
use crate::workbench::{Context, Workbench};

pub fn replay(context: &Context, id: &str) -> Result<Exit> {
    let evidence = context.store.find(id)?;
    let bench = Workbench::new(context)?;
    let sandbox = bench.sandbox()?;
    let replay = bench.lab(&sandbox, &|_| {}, None).replay(&evidence)?;

    let is_bug = evidence.kind() == Kind::Bug;
    let is_change = evidence.kind() == Kind::Change;
    let (result, detail, exit) = match &replay {
        Replay::Reproduced if is_change => {
            let exit = if evidence.review == Some(Review::Accepted) { Exit::Clean } else { Exit::Findings };
            ("reproduced", "it still behaves in the new way".to_owned(), exit)
        }
        Replay::Changed { now } if is_change && evidence.review != Some(Review::Accepted) => {
            ("changed", now.clone(), Exit::Clean)
        }
        Replay::Reproduced if is_bug => ("reproduced", "it still fails in the same way".to_owned(), Exit::Findings),
        Replay::Reproduced => ("reproduced", "every case gives the same result".to_owned(), Exit::Clean),
        Replay::Changed { now } => ("changed", now.clone(), if is_bug { Exit::Clean } else { Exit::Findings }),
        Replay::Flaky { agreed, runs } => ("flaky", format!("{agreed} of {runs} runs agreed"), Exit::Findings),
        Replay::Blocked { reason } => ("blocked", reason.clone(), Exit::Usage),
    };
    if context.flags.json {
        let mut json = json!(Entry::from(&evidence));
        json["result"] = result.into();
        json["detail"] = detail.into();
        terminal::print_json(&json)?;
        return Ok(exit);
    }
    let mut text = Text::default();
    if matches!(replay, Replay::Reproduced) {
        finding::describe(&mut text, &*bench.language, &evidence);
        change::describe(&mut text, &*bench.language, &evidence);
    }
    let style = match exit {
        Exit::Clean => GOOD,
        Exit::Findings => BAD,
        Exit::Usage | Exit::Broken => WARY,
    };
    text.labelled(style, &format!("{result}: "), &detail);
    if matches!(replay, Replay::Changed { .. }) {
        text.next(&context.command(&format!("converge {}", evidence.id)));
    }
    text.print();
    Ok(exit)
}
