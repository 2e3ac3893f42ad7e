//! Which private names only the project's own code can know.

use std::collections::HashSet;

use ruff_python_stdlib::builtins::is_python_builtin;

use super::survey::{Class, Survey};
use super::{SUFFIX, words};

/// Public by convention, in spite of the underscore.
const CONVENTIONS: &[&str] = &["_asdict", "_replace", "_make", "_fields", "_field_defaults", "_meta"];
/// Ways to reach a name that is computed.
const LOOK_UPS: &[&str] =
    &["getattr", "setattr", "hasattr", "attrgetter", "methodcaller", "__getattribute__", "globals", "eval", "exec"];
/// Ways in which the names of an object's attributes become data.
const STATE: &[&str] = &["__dict__", "vars", "__getstate__", "__setstate__"];
/// Likewise for every name.
const LISTINGS: &[&str] = &["dir", "getmembers"];

/// The classes that share their instances with code from outside: through a base, a subclass or a mixin.
fn open_classes<'s, 'a>(survey: &'s Survey<'a>) -> impl Iterator<Item = &'s Class<'a>> {
    let is_known =
        |base: &Option<&str>| base.is_some_and(|it| survey.has_class(it) || is_python_builtin(it, 13, false));
    let mut open: HashSet<&str> =
        survey.classes.iter().filter(|it| !it.bases.iter().all(is_known)).map(|it| it.name).collect();
    let mut known = 0;
    while known < open.len() {
        known = open.len();
        for class in &survey.classes {
            let family = || class.bases.iter().flatten().copied().filter(|it| survey.has_class(it)).chain([class.name]);
            if family().any(|name| open.contains(name)) {
                open.extend(family());
            }
        }
    }
    survey.classes.iter().filter(move |class| open.contains(class.name))
}

pub fn renamable<'a>(survey: &Survey<'a>, outside: &[String]) -> HashSet<&'a str> {
    let mut kept: HashSet<&str> = survey.shared.iter().chain(CONVENTIONS).copied().collect();
    let texts = survey.strings.iter().chain(&survey.docs).copied().chain(outside.iter().map(String::as_str));
    kept.extend(texts.flat_map(words).filter(|word| word.starts_with('_')));
    kept.extend(open_classes(survey).flat_map(|class| class.members.iter().chain(&class.attributes)));
    let lists = survey.mentions(LISTINGS) || survey.mentions(STATE);
    for class in &survey.classes {
        // A member that the project never reads is there for someone else.
        let is_seen = |name: &&&str| {
            !survey.read.contains(**name) || (class.is_processed || lists) && !survey.functions.contains(**name)
        };
        kept.extend(class.members.iter().filter(is_seen));
    }
    if survey.mentions(STATE) {
        kept.extend(&survey.stored_attributes);
    }
    if survey.attributes.contains("__name__") || survey.attributes.contains("__qualname__") {
        kept.extend(survey.classes.iter().map(|class| class.name));
        kept.extend(survey.functions.intersection(&survey.passed));
    }
    let looks_up = lists || survey.mentions(LOOK_UPS);
    if looks_up && survey.builds_names || survey.mentions(&["co_name"]) {
        return HashSet::new();
    }
    let is_piece = |word: &&str| looks_up && word.contains('_') && word.contains(char::is_alphanumeric);
    let pieces: HashSet<&str> = survey.strings.iter().flat_map(|text| words(text)).filter(is_piece).collect();
    let is_renamable = |name: &&str| {
        let is_mangled = || survey.names.iter().chain(&kept).any(|other| other != name && other.ends_with(name));
        let is_known = || {
            kept.contains(name)
                || survey.names.contains(format!("{name}{SUFFIX}").as_str())
                || name.starts_with("__") && is_mangled()
                || pieces.iter().any(|it| name.starts_with(it) || it.starts_with('_') && name.ends_with(it))
        };
        name.starts_with('_') && !name.ends_with('_') && !is_known()
    };
    survey.defined.iter().copied().filter(is_renamable).collect()
}
