//! What a reviewer needs to decide on one package.

use ecg_evidence::Evidence;
use ecg_lang::{Guard, Language};

use super::{FAINT, PLAIN, STRONG, Text, change, count, finding};

const MOST_GUARD_LINES: usize = 16;

pub fn describe(text: &mut Text, language: &dyn Language, evidence: &Evidence) {
    finding::describe(text, language, evidence);
    change::describe(text, language, evidence);
    if evidence.pins().is_some() {
        text.parts(&[(STRONG, &evidence.id), (PLAIN, "  "), (STRONG, evidence.target.label())]).gap();
    }
    if let Some(bug) = evidence.bug() {
        text.labelled(FAINT, "  rule      ", &bug.rule).labelled(FAINT, "  ground    ", &bug.ground);
    }
    text.labelled(FAINT, "  verdict   ", &format!("{}: {}", evidence.verdict, evidence.reason));
    if let Some(proposed) = &evidence.proposed {
        text.labelled(FAINT, "  proposer  ", &proposed.by);
    }
    // Accepting proposed code lets it run outside the sandbox, so none of it is cut.
    let mut lines: Vec<String> = match evidence.proposed_file() {
        Some(file) => file.text.lines().map(str::to_owned).collect(),
        None => guard(language, evidence)
            .unwrap_or_else(|reason| vec![format!("none: {reason}")])
            .iter()
            .map(|line| finding::code(line))
            .collect(),
    };
    if evidence.proposed_file().is_none() && lines.len() > MOST_GUARD_LINES {
        let hidden = lines.split_off(MOST_GUARD_LINES - 1).len();
        lines.push(format!("({}; `ecg show {}` has all)", count(hidden, "more line"), evidence.id));
    }
    for (index, line) in lines.iter().enumerate() {
        text.parts(&[(FAINT, if index == 0 { "  guard     " } else { "            " }), (PLAIN, line)]);
    }
    text.gap();
}

/// Its tests, without the file's header and imports.
pub fn guard(language: &dyn Language, evidence: &Evidence) -> Result<Vec<String>, String> {
    let guards = language.guards();
    let draft = guards.draft(None, &Guard::all(evidence), false)?.text;
    let tests = guards.fingerprints(&guards.path(evidence.target.module()), &draft);
    let is_shown = |number: &u32| tests.iter().any(|test| test.lines.contains(number));
    let shown = (1..).zip(draft.lines()).filter(|(at, line)| is_shown(at) || line.is_empty() && is_shown(&(at + 1)));
    Ok(shown.map(|(_, line)| line.to_owned()).skip_while(String::is_empty).collect())
}
