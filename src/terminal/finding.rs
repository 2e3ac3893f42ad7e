//! One bug, as it is announced: what broke, where, and on what input.

use ecg_evidence::Evidence;
use ecg_lang::Language;

use super::{BAD, FAINT, PLAIN, STRONG, Text, clip, count, width};

/// Of a longer case only the end is shown, where it fails.
const MOST_STATEMENTS: usize = 12;

pub fn describe(text: &mut Text, language: &dyn Language, evidence: &Evidence) {
    let Some(bug) = evidence.bug() else { return };
    text.parts(&[
        (BAD, &evidence.id),
        (PLAIN, "  "),
        (STRONG, evidence.oracle()),
        (PLAIN, " in "),
        (STRONG, evidence.target.label()),
    ]);
    if let Some(label) = &bug.label {
        text.labelled(FAINT, "  label     ", &code(label));
    }
    if let Some(site) = &bug.site {
        let (path, line) = (&site.location.path, site.location.line);
        let source = language.project().source(path).unwrap_or_default();
        let statement = source.lines().nth((line as usize).wrapping_sub(1)).or(site.statement.lines().next());
        text.parts(&[(FAINT, "  at        "), (PLAIN, &format!("{path}:{line}"))]);
        text.line(PLAIN, &format!("            {}", code(statement.unwrap_or_default().trim())));
    }
    case(text, &language.syntax(evidence.target.module()).statements(&bug.case, &bug.observation));
    text.labelled(FAINT, "  expected  ", &code(&bug.expected))
        .labelled(FAINT, "  actual    ", &code(&bug.actual))
        .gap();
}

pub fn case(text: &mut Text, statements: &str) {
    let mut lines: Vec<String> = statements.lines().map(code).collect();
    if lines.len() > MOST_STATEMENTS {
        let hidden = lines.len() - MOST_STATEMENTS + 1;
        lines.splice(..hidden, [format!("({} first)", count(hidden, "more line"))]);
    }
    for (index, line) in lines.iter().enumerate() {
        text.parts(&[(FAINT, if index == 0 { "  case      " } else { "            " }), (PLAIN, line)]);
    }
}

/// Code is not wrapped, so that it can be copied.
pub fn code(line: &str) -> String {
    clip(&line.replace('\t', "    "), 3 * width())
}
