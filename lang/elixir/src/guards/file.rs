//! A whole guard file: a new one, or an existing one that gains guards.

use std::collections::BTreeSet;

use ecg_evidence::Side;
use ecg_lang::edit::Splices;
use ecg_lang::writing::text::with_line_ends_of;
use ecg_lang::writing::{claim, header};
use ecg_lang::{Claim, Draft, Guard, Test, TestEnding};

use super::contents::{Contents, MARK, source, without};
use super::fingerprint::fingerprints;
use super::titles::{IDIOM, group, titles};
use super::writer::{Writer, indented};
use super::{Tests, helpers, literal, place, properties};

const HEADER_WIDTH: usize = 98;

fn empty(module: &str, has_logger: bool) -> String {
    let preamble = header::preamble(module);
    let preamble: String = preamble.lines().map(|it| format!("# {it}").trim_end().to_owned() + "\n").collect();
    let name = match literal::module(module) {
        alias if alias == module => alias,
        _ => format!("Erlang_{}", ecg_lang::writing::words::snake(module)),
    };
    // Up to Elixir 1.14 the tag fails every test if the project does not start Logger.
    let capture = if has_logger { "  @moduletag :capture_log\n" } else { "" };
    format!(
        "{preamble}#\n# {}\n\ndefmodule Guard.{name}Test do\n  use ExUnit.Case, async: false\n\n  \
         @moduletag :guard\n{capture}end\n",
        header::INTRODUCTION
    )
}

impl Tests {
    pub(super) fn add(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        let module = guards.first().map_or("Any", |guard| guard.evidence.target.module());
        let original = existing.filter(|text| !text.trim().is_empty());
        let source = source(&match original {
            Some(text) => self.without_outdated(source(text).text, guards)?,
            None => empty(module, place::has_logger(&self.layout, module)),
        });
        let contents = Contents::read(&source)?;
        let titles = titles(guards, contents.tests.iter().map(|it| it.name.clone()).collect());
        let (mut needed, mut scripts, mut tests) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut groups: Vec<(String, Vec<String>)> = Vec::new();
        for (guard, title) in guards.iter().zip(titles) {
            let (mut writer, group) = (Writer::new(&self.layout), group(guard.evidence.target));
            let (code, ending) = test(&mut writer, guard, &title, failing);
            needed.extend(writer.helpers);
            scripts.extend(writer.scripts);
            tests.push(Test { name: format!("{group} {title}"), row: None, ending });
            match groups.iter_mut().find(|(it, _)| *it == group) {
                Some((_, all)) => all.push(code),
                None => groups.push((group, vec![code])),
            }
        }
        let mut splices = Splices::default();
        let has_properties = groups.iter().flat_map(|it| &it.1).any(|it| it.starts_with("property"));
        if let Some(at) = source.text.find("  use ExUnit.Case").filter(|_| has_properties)
            && !source.text.contains("ExUnitProperties")
        {
            let end = at + source.text[at..].find('\n').unwrap_or_default();
            splices.insert(end, true, "\n  use ExUnitProperties".to_owned());
        }
        for (group, code) in groups {
            let code = indented(&code.join("\n\n"));
            let (block, code) = match contents.group(&group) {
                Some(block) => (block, code),
                None => (contents.module, format!("describe \"{group}\" do\n{code}\nend")),
            };
            splices.insert(contents.end_of(block), true, format!("\n{}\n", indented(&code)));
        }
        let present: Vec<_> = contents.rest.iter().filter_map(|it| contents.defined(*it)).collect();
        splices.insert(contents.module.end_byte() - "end".len(), true, helpers::code(needed, &present));
        let (path, start) =
            (place::path(&self.layout, module), contents.module.parent().map_or(0, |it| it.start_byte()));
        for line in scripts.iter().map(|it| place::requirement(&path, it)).filter(|it| !source.text.contains(it)) {
            splices.insert(start, true, format!("{line}\n\n"));
        }
        let mut text = splices.apply(&source.text);
        let entries = header::entries(guards, HEADER_WIDTH, &IDIOM);
        match header::end_of_entries(&text) {
            Some(end) => text.insert_str(end, &entries),
            None => text += &format!("\n{entries}"),
        }
        Ok(Draft { text: with_line_ends_of(original.unwrap_or_default(), &text), tests })
    }

    /// The file without the guards of old behaviour that accepted changes replace. One that a person edited stays.
    fn without_outdated(&self, mut text: String, guards: &[Guard]) -> Result<String, String> {
        for guard in guards {
            let Claim::Change(change, Side::New) = guard.claim else { continue };
            let old = self.add(None, &[Guard { claim: Claim::Change(change, Side::Old), ..*guard }], false)?;
            let old = fingerprints(&old.text);
            if let Some(print) = fingerprints(&text).iter().find(|it| old.iter().any(|old| old.whole == it.whole)) {
                text = header::without(&without(&text, &[&print.name])?, &guard.evidence.id);
            }
        }
        Ok(text)
    }
}

fn test(writer: &mut Writer, guard: &Guard, title: &str, failing: bool) -> (String, TestEnding) {
    let ending = match writer.guard(guard) {
        TestEnding::Failure(_) if !failing => TestEnding::ExpectedFailure,
        ending => ending,
    };
    let mut head = String::new();
    if ending != TestEnding::Pass {
        let reason = claim::reason(guard);
        head = format!(
            "# {}\n",
            reason.replace(|it: char| !it.is_alphanumeric() && !it.is_ascii_graphic(), " ").trim_end()
        );
    }
    if ending == TestEnding::ExpectedFailure {
        head += &format!("{MARK}\n");
        let block = writer.block(0);
        let code = writer.helper("expected_failure", &block);
        writer.lines.push(code);
    }
    let kind = if properties::extend(writer, guard) { "property" } else { "test" };
    (format!("{head}{kind} \"{title}\" do\n{}\nend", indented(&writer.lines.join("\n"))), ending)
}
