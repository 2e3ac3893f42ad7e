//! The modules that a file defines and mentions. Lines are enough for that, even in a file that does not parse.

use std::collections::BTreeSet;

/// Without comments and the text of heredocs.
fn code(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    text.trim_start_matches('\u{feff}').lines().filter(move |line| {
        let (was_inside, line) = (is_inside, line.trim());
        let is_comment = line.starts_with('#');
        let is_edge = |quotes: &&str| if was_inside { line.starts_with(quotes) } else { line.ends_with(quotes) };
        is_inside ^= !is_comment && ["\"\"\"", "'''"].iter().any(is_edge);
        if was_inside { line.contains("#{") } else { !is_comment }
    })
}

fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split(|it: char| !it.is_alphanumeric() && !"_.".contains(it)).filter_map(|word| {
        let word = word.strip_prefix("__MODULE__.").unwrap_or(word);
        let parts = word.split('.').take_while(|it| it.starts_with(|it: char| it.is_ascii_uppercase()));
        Some(&word[..parts.map(|it| it.len() + 1).sum::<usize>().checked_sub(1)?])
    })
}

/// In source order, nested ones by their full names.
pub fn defined(text: &str) -> Vec<String> {
    defined_in(code(text))
}

fn defined_in<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let (mut all, mut open) = (Vec::new(), Vec::<(usize, String)>::new());
    for line in lines {
        let trimmed = line.trim_start();
        let Some(rest) = ["defmodule", "defprotocol"].iter().find_map(|it| trimmed.strip_prefix(it)) else { continue };
        let Some(rest) = rest.strip_prefix([' ', '(']) else { continue };
        let is_plain = |name: &&str| rest.trim_start().trim_start_matches("__MODULE__.").starts_with(name);
        let Some(name) = names(rest).next().filter(is_plain) else { continue };
        let depth = line.len() - trimmed.len();
        open.retain(|it| it.0 < depth);
        let name = match (name.strip_prefix("Elixir."), open.last()) {
            (None, Some((_, outer))) => format!("{outer}.{name}"),
            (absolute, _) => absolute.unwrap_or(name).to_owned(),
        };
        open.push((depth, name.clone()));
        all.push(name);
    }
    all
}

/// The modules that have a line with one of these starts, before any module that is nested in them.
pub fn defined_with(text: &str, starts: &[&str]) -> Vec<String> {
    let lines: Vec<_> = code(text).collect();
    let marked = (0..lines.len()).filter(|at| starts.iter().any(|it| lines[*at].trim_start().starts_with(it)));
    marked.filter_map(|at| defined_in(lines[..at].iter().copied()).pop()).collect()
}

/// Every module that a name in the file could mean, given its aliases.
pub fn mentioned(text: &str) -> BTreeSet<String> {
    let aliased = code(text).filter(|it| it.trim_start().starts_with("alias ")).flat_map(names);
    let own = defined(text);
    let mut prefixes: BTreeSet<&str> = aliased.chain(own.iter().map(String::as_str)).collect();
    prefixes.extend(prefixes.clone().iter().filter_map(|it| Some(it.rsplit_once('.')?.0)));
    let used: BTreeSet<_> = code(text).flat_map(names).collect();
    let joined = used.iter().flat_map(|name| prefixes.iter().map(move |prefix| format!("{prefix}.{name}")));
    joined.chain(used.iter().map(|it| (*it).to_owned())).collect()
}

pub fn has_line_with(text: &str, starts: &[&str]) -> bool {
    code(text).any(|line| starts.iter().any(|it| line.trim_start().starts_with(it)))
}

pub fn atom(module: &str) -> String {
    if module.starts_with(|it: char| it.is_ascii_uppercase()) { format!("Elixir.{module}") } else { module.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_and_aliases_count_but_docs_do_not() {
        let text = "defmodule A.B do\n  @moduledoc \"\"\"\n  defmodule Doc do\n  \"\"\"\n  alias X.{Y, Z}\n  \
                    defmodule C do\n    def f, do: Y.W.g()\n  end\n  defmodule unquote(D) do\n  end\nend\n\
                    defmodule E do\nend\n";
        assert_eq!(defined(text), ["A.B", "A.B.C", "E"]);
        assert_eq!(defined_with(text, &["def f"]), ["A.B.C"]);
        let mentioned = mentioned(text);
        assert!(mentioned.contains("X.Y.W") && mentioned.contains("X.Z") && !mentioned.contains("Doc"));
    }
}
