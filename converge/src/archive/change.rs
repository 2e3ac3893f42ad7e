//! The pages of a change, and its two sides in words.

use ecg_evidence::{Action, Aspect, Change, Document, Observation, Outcome};
use ecg_lang::Syntax;

use super::markdown::{Page, code, lines, prose};
use super::{document, traces, traffic};
use crate::wording;

/// What the case does before and after, each as a phrase such as `returns 3`. It tells only of what differs.
pub fn sides(syntax: &dyn Syntax, change: &Change) -> [String; 2] {
    let both = [&change.before, &change.after];
    if let Some(fact) = change.old_facts.first().filter(|_| change.before.traffic.is_some()) {
        return both.map(|seen| crate::service::facts::phrase(fact, seen));
    }
    let say = |outcome: &Outcome| {
        let sentence = wording::ending(syntax, outcome);
        sentence.strip_prefix("it ").unwrap_or(&sentence).to_owned()
    };
    let ends = both.map(|seen| match seen.end() {
        Outcome::Returned(_)
            if change.case.steps.last().is_some_and(|step| matches!(step.action, Action::Check(_))) =>
        {
            "passes its checks".to_owned()
        }
        end if !seen.hangs() && seen.outcomes.len() < change.case.steps.len() => {
            format!("{} (in step {})", say(end), seen.outcomes.len())
        }
        end => say(end),
    });
    let left = |seen: &Observation, other: &Observation| {
        let own = seen.after.iter().filter(|it| !other.after.contains(it));
        let name = |at: usize| match (at, change.aspect) {
            (0, Aspect::State) => "the object".to_owned(),
            _ => format!("argument {}", at + 1),
        };
        let phrases: Vec<_> =
            own.map(|(at, value)| format!("leaves {} as {}", name(*at), syntax.value(value))).collect();
        if phrases.is_empty() { "leaves its arguments as they were".to_owned() } else { phrases.join(", and ") }
    };
    let effects = |seen: &Observation, other: &Observation| {
        let own: Vec<_> =
            seen.effects.iter().filter(|it| !other.effects.contains(it)).map(|it| it.to_string()).collect();
        if own.is_empty() { "has no such side effect".to_owned() } else { own.join(", and ") }
    };
    let rows = |seen: &Observation, other: &Observation| {
        let own = seen.rows.iter().filter(|it| other.rows_of(it.model).is_none_or(|other| other.value() != it.value()));
        let phrases: Vec<_> =
            own.map(|it| format!("leaves the rows of {} as {}", it.model.name(), syntax.value(&it.value()))).collect();
        if phrases.is_empty() { "writes no such rows".to_owned() } else { phrases.join(", and ") }
    };
    let [before, after] = both;
    let (left, effects) =
        ([left(before, after), left(after, before)], [effects(before, after), effects(after, before)]);
    let earlier = before.outcomes.iter().zip(&after.outcomes).enumerate().rev().find_map(|(at, (old, new))| {
        (say(old) != say(new)).then(|| [old, new].map(|outcome| format!("{} (in step {})", say(outcome), at + 1)))
    });
    let first = match change.aspect {
        Aspect::Argument | Aspect::State => left.clone(),
        Aspect::Effect => effects.clone(),
        Aspect::Rows => [rows(before, after), rows(after, before)],
        Aspect::Result | Aspect::Error | Aspect::Interface => ends.clone(),
    };
    let mut choices = [Some(first), Some(ends.clone()), earlier, Some(left), Some(effects)].into_iter().flatten();
    choices.find(|[old, new]| old != new).unwrap_or(ends)
}

pub(super) fn hypothesis(page: &mut Page, change: &Change) {
    page.section("What is at risk").block(match change.aspect {
        Aspect::Result => "A caller gets another result than it did.",
        Aspect::Error => "A caller meets an error that it did not, or misses one that it handles.",
        Aspect::Argument => "A caller finds its argument in another state than it did.",
        Aspect::State => "An object is left in another state than it was.",
        Aspect::Rows => "The database is left with other rows than it was.",
        Aspect::Effect => "The code acts otherwise on what is around it.",
        Aspect::Interface => "A call that was written for the old interface no longer does the same.",
    });
    page.section("The rule").block(format!("The case in reproduce.md behaves as it did in {}.", code(&change.base)));
    page.section("Why it should hold").block(
        "Callers may rely on the old behaviour, right or wrong, so its guard asserts that. \
         Once a person accepts the change, the guard asserts the new behaviour.",
    );
}

pub(super) fn reproduce(page: &mut Page, syntax: &dyn Syntax, change: &Change) {
    page.section("The smallest case").fenced(syntax.fence(), &syntax.program(&change.case, change.furthest()));
    if let Some(effect) = change.before.blocked().or(change.after.blocked()) {
        page.block(format!("Take care outside the sandbox: this case {}.", prose(&effect.to_string())));
    }
    let [before, after] = sides(syntax, change);
    page.list([format!("Before, in {}: {}", code(&change.base), prose(&before)), format!("After: {}", prose(&after))]);
    if change.site.is_some() || !change.source_change.is_empty() {
        page.section("Where");
    }
    if let Some(site) = &change.site {
        page.block(code(&format!("{}:{}", site.path, site.line)));
    }
    if !change.source_change.is_empty() {
        page.fenced("diff", &change.source_change);
    }
    page.block("traces/before.txt and traces/after.txt have every step and frame.");
}

pub(super) fn documents(syntax: &dyn Syntax, change: &Change) -> Vec<Document> {
    let documents = vec![
        document("traces/before.txt", traces::trace(syntax, &change.case, &change.before)),
        document("traces/after.txt", traces::trace(syntax, &change.case, &change.after)),
        document("counterexamples/smallest.txt", lines(&syntax.program(&change.case, change.furthest()))),
    ];
    let of_side = |prefix, seen| traffic::documents(prefix, &change.case, seen);
    [documents, of_side("before-", &change.before), of_side("after-", &change.after)].into_iter().flatten().collect()
}
