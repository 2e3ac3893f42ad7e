//! `diff`: what behaves differently than in a base.

use std::collections::BTreeMap;
use std::time::Duration;

use ecg_converge::diff::Comparison;
use ecg_evidence::{Event, Evidence, Kind, Review, Status, TargetReport, Verdict};
use ecg_lang::Language;
use serde_json::json;

use super::{Entry, readable};
use crate::args::Diff;
use crate::base::{Sides, Surface};
use crate::ci::{Item, Level};
use crate::failure::{Exit, Result};
use crate::interrupt;
use crate::terminal::progress::Progress;
use crate::terminal::{self, BAD, GOOD, PLAIN, Text, WARY, count};
use crate::workbench::Context;

const USUAL_BUDGET: Option<Duration> = Some(Duration::from_secs(30));
const MOST_FILES: usize = 10;

struct Report {
    label: String,
    comparison: Comparison,
    surface: Surface,
    /// Those of this comparison, the most believable first.
    changes: Vec<Evidence>,
}

pub fn diff(context: &Context, asked: &Diff) -> Result<Exit> {
    let sides @ Sides { old, new, label, .. } = &Sides::open(context, &asked.against)?;
    let mut modules = new.language.project().select(&asked.targets, &new.config.excluded_paths)?;
    // Before the affected ones are picked, which depends on the store.
    let others = crate::shard::split(context, &*new.language, &mut modules)?;
    let (sandbox, old_sandbox) = (new.sandbox()?, old.sandbox_again()?);
    let audience = (!context.flags.json).then_some(&*new.language);
    let progress = Progress::start(audience, new.deadline(&sandbox, USUAL_BUDGET));
    let hear = |event: Event| progress.hear(event);
    let (lab, old_lab) = (new.lab(&sandbox, &hear, USUAL_BUDGET), old.lab(&old_sandbox, &hear, USUAL_BUDGET));
    if asked.targets.is_empty() && asked.against.base.is_some() {
        modules = lab.affected(&old_lab, &modules)?;
    }
    let search = || lab.diff(&old_lab, label, &modules);
    let (mut comparison, mut surface) = Surface::beside(sides, [&old_lab, &lab], &asked.targets, search)?;
    if let Surface::Own(interface) = &mut surface {
        interface.deltas.retain(|it| !others.have(it.symbol.module()));
        lab.record_breaks(interface, label, &|id| progress.stored(id))?
            .iter()
            .for_each(|id| comparison.fixed.retain(|it| it != id));
    }
    progress.finish();

    let mut changes = readable(context.store.list_of(Kind::Change)?);
    changes.retain(|it| progress.stored(&it.id) && it.verdict != Verdict::Fixed);
    let report = Report { label: label.clone(), comparison, surface, changes };
    if context.flags.json {
        let Comparison { fixed, broken, added, changed_lines, unreached, .. } = &report.comparison;
        let [interface, upgrade] = report.surface.json(&*new.language);
        terminal::print_json(&json!({
            "sandbox": sandbox.enforcer(),
            "seed": context.flags.seed,
            "base": label,
            "cases": report.cases(),
            "interrupted": interrupt::happened(),
            "changes": report.changes.iter().map(Entry::from).collect::<Vec<_>>(),
            "interface": interface,
            "upgrade": upgrade,
            "fixed": fixed,
            "broken": broken,
            "added": added,
            "changed_lines": changed_lines,
            "unreached": unreached,
            "targets": report.targets().collect::<Vec<_>>(),
        }))?;
    } else {
        report.print(context, &*new.language);
    }
    super::journal::found(context, &report.changes);
    asked.outputs.publish(context, "diff", || report.items(&*new.language))?;
    Ok(report.exit())
}

impl Report {
    fn targets(&self) -> impl Iterator<Item = &TargetReport> {
        self.comparison.modules.iter().flat_map(|module| &module.targets)
    }

    fn compared(&self) -> usize {
        self.targets().filter(|it| it.status == Status::Explored).count()
    }

    fn cases(&self) -> u64 {
        self.comparison.modules.iter().map(|module| module.cases).sum()
    }

    fn open(&self) -> Vec<&Evidence> {
        self.changes.iter().filter(|it| it.is_open_change()).collect()
    }

    /// A module that is new has nothing to be compared with, which is no failure.
    fn is_all_blocked(&self) -> bool {
        self.compared() == 0 && self.targets().any(|it| !self.comparison.added.contains(&it.target))
    }

    fn exit(&self) -> Exit {
        Exit::of_search(
            !self.open().is_empty() || !self.comparison.broken.is_empty() || self.surface.broken_tests() > 0,
            self.is_all_blocked(),
        )
    }

    fn items(&self, language: &dyn Language) -> Vec<Item> {
        let mut items = Item::of_search(language, self.changes.iter(), self.targets());
        for module in &self.comparison.broken {
            let item = Item::new(Level::Error, "import", module, "it stopped importing");
            let reason = self.targets().find(|it| it.target == *module).and_then(|it| it.reason.clone());
            items.retain(|it| it.name != *module);
            items.push(item.at(crate::ci::file_of(language, module)).showing(reason.unwrap_or_default()));
        }
        if let Surface::Upgrade(upgrade) = &self.surface {
            let broken = upgrade.tests.broken.iter();
            items.extend(
                broken.map(|it| Item::new(Level::Error, "test", &it.test, &it.cause).at(Some(it.location.clone()))),
            );
        }
        for at in &self.comparison.unreached {
            let name = format!("{}:{}", at.path, at.line);
            items.push(
                Item::new(Level::Skipped, "line", name, "no case reached this changed line").at(Some(at.clone())),
            );
        }
        items
    }

    fn unreached(&self, text: &mut Text) {
        let Comparison { unreached, changed_lines, .. } = &self.comparison;
        if unreached.is_empty() {
            return;
        }
        let mut files: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        unreached.iter().for_each(|at| files.entry(&at.path).or_default().push(at.line.to_string()));
        let share = format!("{} of {}", unreached.len(), count(*changed_lines, "changed line"));
        text.labelled(WARY, "not reached: ", &share);
        for (path, lines) in files.iter().take(MOST_FILES) {
            text.labelled(PLAIN, "  ", &terminal::clip(&format!("{path}:{}", lines.join(", ")), 2 * terminal::width()));
        }
        if files.len() > MOST_FILES {
            text.labelled(
                PLAIN,
                "  ",
                &format!("and {}, which --json lists", count(files.len() - MOST_FILES, "more file")),
            );
        }
        text.gap();
    }

    fn print(&self, context: &Context, language: &dyn Language) {
        let mut text = Text::default();
        self.surface.describe(&mut text, language);
        terminal::targets::reasons(&mut text, &self.comparison.modules);
        self.unreached(&mut text);
        let (open, broken, tests) = (self.open(), self.comparison.broken.len(), self.surface.broken_tests());
        let (style, headline) = match open.len() {
            1.. => (BAD, format!("{} from {}", count(open.len(), "change"), self.label)),
            0 if broken > 0 => (BAD, format!("{} stopped importing", count(broken, "module"))),
            0 if tests > 0 => (BAD, format!("{} stopped passing", count(tests, "test"))),
            0 if interrupt::happened() => (WARY, "Interrupted".to_owned()),
            0 if self.is_all_blocked() => (WARY, "Nothing could be compared".to_owned()),
            0 => (GOOD, format!("No change found from {}", self.label)),
        };
        let those = |test: &dyn Fn(&Evidence) -> bool| self.changes.iter().filter(|it| test(it)).count();
        let others = [
            (those(&|it| it.review == Some(Review::Accepted)), "accepted change"),
            (those(&|it| it.verdict == Verdict::Suspect && it.review.is_none()), "suspect change"),
            (self.comparison.fixed.len(), "fixed change"),
        ];
        let mut rest: String =
            others.iter().filter(|it| it.0 > 0).map(|(number, noun)| count(*number, noun) + ". ").collect();
        let seconds = context.started.elapsed().as_secs_f64();
        rest += &match self.comparison.modules.is_empty() {
            true => "No module's code differs.".to_owned(),
            false => format!(
                "Compared {} on {} in {seconds:.1} s.",
                count(self.cases(), "case"),
                count(self.compared(), "target")
            ),
        };
        text.line(style, &format!("{headline}.")).paragraph(&rest);
        if let Some(first) = open.first() {
            for command in ["show", "accept", "promote"] {
                text.next(&context.command(&format!("{command} {}", first.id)));
            }
        } else if others[1].0 > 0 {
            text.next(&context.command("list --all"));
        }
        text.print();
    }
}
