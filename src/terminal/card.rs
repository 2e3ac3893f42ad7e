//! What a reviewer needs to decide on one package.

use ecg_evidence::{Evidence, Review, Tally};
use ecg_lang::{Guard, Language};

use super::{FAINT, PLAIN, STRONG, Text, WARY, change, clip, count, finding, width};

const GUARD: &str = "  guard     ";
/// Of a guard that does not fit the screen.
const LEAST_GUARD_LINES: usize = 5;

/// In `rows` lines if it can, so that the finding does not scroll away.
pub fn describe(text: &mut Text, language: &dyn Language, evidence: &Evidence, rows: usize) {
    finding::describe(text, language, evidence);
    change::describe(text, language, evidence);
    if let Some(pins) = evidence.pins() {
        let (id, target) = (&evidence.id, evidence.target.label());
        text.parts(&[(STRONG, id), (PLAIN, "  what "), (STRONG, target), (PLAIN, " does today")]);
        let killed =
            |it: Tally| format!("its module's pins kill {} of {} in its reach", it.hit, count(it.total, "mutant"));
        text.labelled(FAINT, "  strength  ", &pins.mutants.map_or("not measured".to_owned(), killed));
    }
    if let Some(bug) = evidence.bug() {
        text.labelled(FAINT, "  rule      ", &bug.rule).labelled(FAINT, "  ground    ", &bug.ground);
    }
    text.labelled(FAINT, "  verdict   ", &format!("{}: {}", evidence.verdict, evidence.reason));
    if let Some(proposed) = &evidence.proposed {
        text.labelled(FAINT, "  proposer  ", &proposed.by);
    }
    if let Some(asked) = &evidence.requested {
        text.labelled(FAINT, "  request   ", &format!("{} asks for its promotion: {}", asked.by, asked.why));
    }
    if let Some(file) = evidence.proposed_file() {
        text.labelled(FAINT, "  file      ", &file.path);
    }
    if evidence.imported {
        text.labelled(WARY, "  imported  ", "Read the guard: it will run outside the sandbox.");
    }
    // Accepting lets someone else's code run outside the sandbox, so none of that is cut.
    let is_whole = evidence.imported || evidence.has_proposed_code();
    let room = rows.saturating_sub(text.0.lines().count() + 1).max(LEAST_GUARD_LINES);
    code(text, language, evidence, (!is_whole).then_some(room));
}

/// The code that an acceptance lets into the project, in at most `room` lines.
pub fn code(text: &mut Text, language: &dyn Language, evidence: &Evidence, room: Option<usize>) {
    let mut lines: Vec<_> = evidence.proposed_file().iter().flat_map(|it| it.text.lines()).map(str::to_owned).collect();
    if evidence.imported || !evidence.has_proposed_code() {
        lines.extend(guard(language, evidence).unwrap_or_else(|reason| vec![format!("none: {reason}")]));
    }
    if let Some(room) = room {
        if lines.len() > room {
            let hidden = lines.split_off(room - 1).len();
            lines.push(format!("({}; [g] shows all)", count(hidden, "more line")));
        }
        lines = lines.iter().map(|line| clip(line, width() - GUARD.len())).collect();
    }
    for (index, line) in lines.iter().enumerate() {
        text.parts(&[(FAINT, &format!("{:1$}", if index == 0 { GUARD } else { "" }, GUARD.len())), (PLAIN, line)]);
    }
    text.gap();
}

/// The tests that `promote` would write after an acceptance. Of an imported package, the header and imports too.
pub fn guard(language: &dyn Language, evidence: &Evidence) -> Result<Vec<String>, String> {
    let (guards, accepted) = (language.guards(), Evidence { review: Some(Review::Accepted), ..evidence.clone() });
    let draft = guards.draft(None, &Guard::all(&accepted), false)?.text;
    let tests = guards.fingerprints(&guards.path(evidence.target.module()), &draft);
    let is_shown = |number: &u32| evidence.imported || tests.iter().any(|test| test.lines.contains(number));
    let shown = (1..).zip(draft.lines()).filter(|(at, line)| is_shown(at) || line.is_empty() && is_shown(&(at + 1)));
    let shown: String = shown.flat_map(|(_, line)| [line, "\n"]).collect();
    Ok(textwrap::dedent(&shown).lines().skip_while(|line| line.is_empty()).map(str::to_owned).collect())
}
