//! Results in the forms that CI systems read. A command fills one neutral list, and each writer words it.

mod github;
pub mod guards;
mod junit;
pub mod kubernetes;
mod markdown;
mod sarif;
pub mod workflow;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use ecg_converge::archive::{self, printable};
use ecg_evidence::{Evidence, Location, Status, TargetReport, Verdict};
use ecg_lang::Language;

use crate::failure::{Exit, Failure, Result};
use crate::git::Repository;
use crate::terminal::clip;
use crate::workbench::Context;

const LONGEST_LINE: usize = 400;
const MOST_LINES: usize = 40;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Outputs {
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the results as SARIF
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Add a Markdown summary to the end of this file
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// Print annotations for GitHub Actions, on stderr
    #[arg(long)]
    pub github: bool,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// It makes the command exit with 1.
    Error,
    /// A person should look at it.
    Warning,
    /// It was not measured, which is no pass.
    Skipped,
    Passed,
}

#[derive(Clone, Debug)]
pub struct Item {
    /// The sort of result, in our own words.
    pub rule: String,
    /// The same in every run.
    pub name: String,
    pub place: Option<Location>,
    pub level: Level,
    pub message: String,
    pub detail: String,
}

impl Item {
    pub fn new(level: Level, rule: impl ToString, name: impl ToString, message: impl ToString) -> Self {
        let (rule, name, message) = (rule.to_string(), name.to_string(), message.to_string());
        Self { rule, name, place: None, level, message, detail: String::new() }
    }

    pub fn at(self, place: Option<Location>) -> Self {
        Self { place, ..self }
    }

    pub fn showing(self, detail: String) -> Self {
        Self { detail, ..self }
    }

    /// Nothing for what was refuted, rejected or fixed. Suspects stay out of the way.
    fn of_evidence(language: &dyn Language, evidence: &Evidence) -> Option<Self> {
        let level = match evidence.verdict {
            _ if evidence.is_open_bug() && evidence.needs_acceptance() => Level::Skipped,
            _ if evidence.is_open_bug() || evidence.is_open_change() => Level::Error,
            Verdict::Pending => Level::Skipped,
            _ => return None,
        };
        let guards = language.syntax(evidence.target.module());
        let (site, detail) = if let Some(bug) = evidence.bug() {
            let case = guards.statements(&bug.case, &bug.observation);
            let detail = format!("{}\n\nexpected: {}\nactual: {}", case.trim_end(), bug.expected, bug.actual);
            (bug.site.as_ref().map(|site| site.location.clone()), detail)
        } else {
            let change = evidence.change()?;
            let (case, [before, after]) =
                (guards.statements(&change.case, change.furthest()), archive::sides(guards, change));
            (change.site.clone(), format!("{}\n\nbefore: {before}\nafter: {after}", case.trim_end()))
        };
        let place = site.or_else(|| file_of(language, evidence.target.module()));
        let rule = format!("{}/{}", evidence.kind(), evidence.oracle());
        let pending = if level == Level::Skipped { "pending: " } else { "" };
        let name = format!("{} in {}", evidence.id, evidence.target.label());
        Some(Self::new(level, rule, name, format!("{pending}{}", evidence.summary)).at(place).showing(detail))
    }

    /// The findings, and the targets that have none.
    pub fn of_search<'a>(
        language: &dyn Language,
        evidence: impl Iterator<Item = &'a Evidence>,
        targets: impl Iterator<Item = &'a TargetReport>,
    ) -> Vec<Self> {
        let (blamed, mut items): (Vec<_>, Vec<_>) =
            evidence.filter_map(|it| Some((it.target.label(), Self::of_evidence(language, it)?))).unzip();
        for target in targets.filter(|it| !blamed.contains(&it.target.as_str())) {
            items.push(match target.status {
                Status::Explored => Self::new(Level::Passed, "target", &target.target, "nothing was confirmed"),
                Status::Blocked => {
                    Self::new(Level::Skipped, "target", &target.target, target.reason.as_deref().unwrap_or("blocked"))
                }
            });
        }
        items
    }

    /// Leaves no control character but the line ends of the detail, so a writer escapes only its own syntax.
    fn tidy(&mut self, project: &Path, prefix: &str) {
        let line = |text: &str| clip(&text.replace('\t', "    "), LONGEST_LINE);
        self.name = printable(&self.name);
        let (first, rest) = self.message.trim().split_once('\n').unwrap_or((self.message.trim(), ""));
        let mut lines: Vec<String> = rest.lines().chain(self.detail.lines()).map(line).collect();
        if lines.len() > MOST_LINES {
            lines.splice(MOST_LINES / 2..lines.len() - MOST_LINES / 2, ["...".to_owned()]);
        }
        (self.message, self.detail) = (line(first), lines.join("\n"));
        // A file of an installed package has no place in the repository.
        self.place = self.place.take().filter(|place| project.join(&place.path).is_file());
        if let Some(place) = &mut self.place {
            *place = Location { path: format!("{prefix}{}", place.path), line: place.line.max(1) };
        }
    }

    fn text(&self) -> String {
        format!("{}\n\n{}", self.message, self.detail).trim_end().to_owned()
    }
}

impl Outputs {
    /// `command` is the one that has the results, such as `guard check`.
    pub fn publish(&self, context: &Context, command: &str, items: impl FnOnce() -> Vec<Item>) -> Result<()> {
        if self.junit.is_none() && self.sarif.is_none() && self.markdown.is_none() && !self.github {
            return Ok(());
        }
        let mut items = items();
        if crate::interrupt::happened() {
            items.push(Item::new(Level::Warning, "unfinished", command, "it was interrupted before the end"));
        }
        let prefix = prefix(&context.project);
        items.iter_mut().for_each(|item| item.tidy(&context.project, &prefix));
        items.sort_by_key(|item| item.level);
        if self.github {
            // With stderr gone there is nowhere to say so.
            let _ = std::io::stderr().lock().write_all(github::render(&items).as_bytes());
        }
        let written = [
            self.junit.as_ref().map(|path| write(path, &junit::render(command, &items), false)),
            self.sarif.as_ref().map(|path| write(path, &sarif::render(command, &items), false)),
            self.markdown.as_ref().map(|path| append(path, &markdown::render(command, &items))),
        ];
        written.into_iter().flatten().collect()
    }
}

pub fn file_of(language: &dyn Language, module: &str) -> Option<Location> {
    let file = language.project().files(module).into_iter().find(|file| file.module == module)?;
    Some(Location { path: file.path, line: 1 })
}

/// The way from the top of the repository to the project, with its last slash.
fn prefix(project: &Path) -> String {
    let prefix = Repository::open(project).and_then(|repository| repository.read(&["rev-parse", "--show-prefix"]));
    prefix.unwrap_or_default().trim_end_matches('\n').to_owned()
}

/// Between empty lines, which keep it apart from what other steps write there.
pub fn append(path: &Path, markdown: &str) -> Result<()> {
    write(path, &format!("\n{markdown}\n"), true)
}

pub fn write(path: &Path, text: &str, appends: bool) -> Result<()> {
    let open = |()| File::options().create(true).write(true).append(appends).truncate(!appends).open(path);
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(open);
    written.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        let failure = Failure::new(Exit::Broken, format!("cannot write `{}`", path.display()));
        failure.cause(error).hint("name a file in a folder that you can write to")
    })
}

fn count(items: &[Item], level: Level) -> usize {
    items.iter().filter(|item| item.level == level).count()
}

/// Those that someone must look at.
fn notable(items: &[Item]) -> impl Iterator<Item = &Item> {
    items.iter().filter(|item| item.level <= Level::Warning)
}

fn severity(item: &Item) -> &'static str {
    if item.level == Level::Error { "error" } else { "warning" }
}
