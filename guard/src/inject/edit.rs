//! A regression, as the new text of one source file.

use std::collections::BTreeSet;

use ecg_evidence::{Location, Mutant};
use ecg_lang::{LangError, Project, usage};
use similar::TextDiff;

#[derive(Clone, Debug)]
pub struct Edit {
    /// As in a `Location`.
    pub path: String,
    pub before: String,
    pub after: String,
}

/// The only files that may be edited or shown: the project's own source, as the snapshot has it.
pub fn source_paths(project: &dyn Project) -> BTreeSet<String> {
    project.files("").into_iter().filter(|it| !it.states_rules).map(|it| it.path).collect()
}

impl Edit {
    /// An id outlasts edits elsewhere, so the mutant is looked for in today's source.
    pub fn of_mutant(project: &dyn Project, id: &str) -> Result<Self, LangError> {
        let edit = |path: String| {
            let (function, before, after, probe, on_import) = Default::default();
            let location = Location { path: path.clone(), line: 1 };
            let patch =
                project.patch(&Mutant { id: id.to_owned(), location, function, before, after, probe, on_import })?;
            let before = project.source(&path)?;
            Some(Self { after: patched(&before, &patch)?, path, before })
        };
        source_paths(project).into_iter().find_map(edit).ok_or_else(|| {
            let hint = "a mutant's id changes with its line: `ecg run --json` and `ecg serve` list those of today";
            usage(format!("the project's source has no mutant `{id}`"), hint)
        })
    }

    /// `text` takes the line's indentation and line end.
    pub fn of_line(project: &dyn Project, path: &str, line: u32, text: &str) -> Result<Self, LangError> {
        let Some(before) = source_paths(project).get(path).and_then(|path| project.source(path)) else {
            let hint = "give its path from the project's folder; tests, rules and installed code cannot be edited";
            return Err(usage(format!("`{path}` is not a source file of the project"), hint));
        };
        match with_line(&before, line, text) {
            None => {
                let hint = format!("its lines are 1 to {}", before.lines().count());
                Err(usage(format!("`{path}` has no line {line}"), hint))
            }
            Some(after) if after == before => {
                Err(usage(format!("line {line} of `{path}` says that already"), "change something in it"))
            }
            Some(after) => Ok(Self { path: path.to_owned(), before, after }),
        }
    }

    /// The first line that differs.
    pub fn line(&self) -> u32 {
        self.before.lines().zip(self.after.lines()).take_while(|(old, new)| old == new).count() as u32 + 1
    }

    pub fn diff(&self) -> String {
        let diff = TextDiff::from_lines(&self.before, &self.after);
        diff.unified_diff().header(&format!("a/{}", self.path), &format!("b/{}", self.path)).to_string()
    }
}

fn with_line(source: &str, line: u32, text: &str) -> Option<String> {
    let mut lines: Vec<&str> = source.split_inclusive('\n').collect();
    let slot = lines.get_mut(line.checked_sub(1)? as usize)?;
    let (code, end) = slot.split_at(slot.trim_end_matches(['\r', '\n']).len());
    let indent = &code[..code.len() - code.trim_start_matches(['\u{feff}', ' ', '\t']).len()];
    let between = format!("{}{}", if end.is_empty() { "\n" } else { end }, indent.trim_start_matches('\u{feff}'));
    let new = format!("{indent}{}{end}", Vec::from_iter(text.trim_start().lines()).join(&between));
    *slot = &new;
    Some(lines.concat())
}

/// Applies a unified diff that was made from `source`.
fn patched(source: &str, patch: &str) -> Option<String> {
    let old: Vec<&str> = source.split_inclusive('\n').collect();
    let (mut new, mut done, mut was_added) = (String::new(), 0, false);
    for line in patch.split_inclusive('\n').skip(2) {
        let (mark, rest) = line.split_at_checked(1)?;
        match mark {
            "@" => {
                let start =
                    rest.strip_prefix("@ -")?.split([',', ' ']).next()?.parse::<usize>().ok()?.checked_sub(1)?;
                new += &old.get(done..start)?.concat();
                done = start;
            }
            " " => {
                new += old.get(done)?;
                done += 1;
            }
            "-" => done += 1,
            "+" => new += rest,
            // The line before has no line end.
            _ => new.truncate(new.len() - usize::from(was_added)),
        }
        was_added = mark == "+";
    }
    Some(new + &old.get(done..)?.concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_edited_line_keeps_its_indentation_and_its_end() {
        assert_eq!(with_line("a\r\n\t b\r\nc", 2, "  x\ny").unwrap(), "a\r\n\t x\r\n\t y\r\nc");
        assert_eq!(with_line("\u{feff}a\n  c", 1, "x").unwrap(), "\u{feff}x\n  c");
        assert_eq!(with_line("a\n  c", 2, "x").unwrap(), "a\n  x");
        assert_eq!([0, 2].map(|line| with_line("a\n", line, "x")), [None, None]);
    }

    proptest! {
        #[test]
        fn a_diff_gives_the_text_that_it_was_made_for(before in "a(\n|\r\n|[ab@+-]){0,60}", at in 0..60usize, new in "[c\n]{1,4}") {
            let (head, tail) = before.split_at(before.split_inclusive('\n').take(at % 20).map(str::len).sum());
            let edit = Edit { path: "a".into(), after: format!("{head}{new}{tail}"), before: before.clone() };
            prop_assert_eq!(patched(&before, &edit.diff()), Some(edit.after));
        }
    }
}
