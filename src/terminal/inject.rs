//! What the guards made of a regression, for people.

use ecg_guard::inject::{Catch, Injection, Turn};

use super::{BAD, FAINT, GOOD, PLAIN, STRONG, Text, WARY, clip, count, width};
use crate::workbench::Context;

/// Of each status. The JSON has them all.
const MOST_GUARDS: usize = 8;

/// The result in a word or two, and the sentences that explain it.
pub fn headline(injection: &Injection) -> (&'static str, String) {
    let [red, already, unrun, green] =
        [Turn::TurnedRed, Turn::AlreadyRed, Turn::NotRun, Turn::Green].map(|it| injection.with(it).count());
    let tried = count(red + green, "guard");
    let (word, mut facts) = match injection.result {
        Catch::Caught => ("Caught.", format!("The edit turned {red} of {tried} red.")),
        Catch::Missed => ("Missed.", format!("The edit got past {tried}.")),
        Catch::NotMeasured => ("Not measured.", "No guard is green without the edit.".to_owned()),
        Catch::DoesNotLoad => return ("The edit does not load.", "That says nothing about the guards.".to_owned()),
    };
    if already > 0 {
        facts += &format!(" Red without it, and not counted: {already}.");
    }
    if unrun > 0 {
        facts += &format!(" Not run: {unrun}.");
    }
    if !injection.promoted {
        facts += " No guard is promoted yet, so these are the ones that would be written.";
    }
    (word, facts)
}

/// The lines that the edit takes away and adds, with their signs.
pub fn changed_lines(injection: &Injection) -> impl Iterator<Item = &str> {
    injection.diff.lines().skip(2).filter(|line| line.starts_with(['-', '+']))
}

pub fn describe(context: &Context, injection: &Injection) -> Text {
    let mut text = Text::default();
    text.line(STRONG, &format!("In a copy of {}:{}", injection.location.path, injection.location.line));
    for line in changed_lines(injection) {
        text.line(if line.starts_with('-') { BAD } else { GOOD }, &format!("  {line}"));
    }
    text.gap();
    for (status, style) in [(Turn::TurnedRed, BAD), (Turn::AlreadyRed, WARY)] {
        for guard in injection.with(status).take(MOST_GUARDS) {
            text.parts(&[(style, &format!("{}: ", status.words())), (STRONG, &guard.test)]);
            text.labelled(PLAIN, "  ", &clip(guard.cause.lines().next().unwrap_or_default(), 2 * width()));
        }
        if let Some(more @ 1..) = injection.with(status).count().checked_sub(MOST_GUARDS) {
            text.line(FAINT, &format!("and {more} more"));
        }
        text.gap();
    }
    if injection.result == Catch::DoesNotLoad {
        text.paragraph(&injection.reason).gap();
    }
    let (word, facts) = headline(injection);
    text.line(if injection.result == Catch::Caught { GOOD } else { WARY }, word).paragraph(&facts);
    match injection.result {
        Catch::NotMeasured => text.next(&context.command(if injection.promoted { "guard check" } else { "run" })),
        Catch::Caught if !injection.promoted => text.next(&context.command("promote --all")),
        _ => &mut text,
    };
    text
}
