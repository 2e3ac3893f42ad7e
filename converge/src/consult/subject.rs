//! What is worth asking of each target, and what a model is shown of it.

use std::collections::BTreeSet;

use ecg_evidence::{Evidence, ModuleReport, Pins, Status, Symbol, TargetReport};
use ecg_explore::model::{Subject, Wish};
use ecg_lang::{Definition, Outline};

use crate::Lab;

/// In bytes, so that a question fits a small model's window.
const LONGEST_SOURCE: usize = 4000;
const LONGEST_EXAMPLE: usize = 800;
const LONGEST_LINE: usize = 160;

/// Path, module and outline.
type File = (String, String, Outline);

pub struct Question {
    pub wish: Wish,
    pub target: Symbol,
    pub prompt: String,
}

/// The targets with the most missed lines come first, and the three wishes take turns, so that a cap starves none.
pub fn questions(lab: &Lab, reports: &[ModuleReport]) -> Vec<Question> {
    let project = lab.language.project();
    let mut subjects = Vec::new();
    for report in reports.iter().filter(|it| !lab.is_service(&it.module)) {
        if project.files(&report.module).iter().any(|file| file.states_rules && file.module == report.module) {
            continue;
        }
        let mut files = project.outlines(&report.module);
        files.sort_by_key(|(_, module, _)| *module != report.module);
        subjects.extend(report.targets.iter().filter_map(|it| Some((subject(lab, report, it, &files)?, it))));
    }
    subjects.sort_by_key(|(it, _)| std::cmp::Reverse((it.missed.len(), it.survivors.len(), it.source.len())));
    let mut questions = Vec::new();
    for wish in [Wish::Inputs, Wish::Property, Wish::Test] {
        let is_due = |(subject, report): &&(Subject, &TargetReport)| {
            let is_stalled = !subject.missed.is_empty() || report.branches.is_none_or(|it| it.hit < it.total);
            match wish {
                Wish::Inputs => is_stalled,
                Wish::Property => report.status == Status::Explored,
                Wish::Test => is_stalled || !subject.survivors.is_empty(),
            }
        };
        let question = |(it, _): &(Subject, _)| Question { wish, target: it.target, prompt: it.prompt(wish) };
        questions.extend(subjects.iter().filter(is_due).map(question).enumerate());
    }
    questions.sort_by_key(|(turn, _)| *turn);
    questions.into_iter().map(|(_, question)| question).collect()
}

fn subject(lab: &Lab, module: &ModuleReport, report: &TargetReport, files: &[File]) -> Option<Subject> {
    let target = Symbol::from(report.target.as_str());
    if report.cases == 0 || target.path().is_empty() {
        return None;
    }
    let ((path, _, outline), shown) = files.iter().find_map(|file| Some((file, definitions(target, &file.2)?)))?;
    let text = lab.language.project().source(path)?;
    let lines: Vec<&str> = text.lines().collect();
    let line = |number: u32| lines.get((number as usize).checked_sub(1)?).copied();
    let (mut source, mut numbers) = (String::new(), BTreeSet::new());
    // Docs and types may stand right above a definition.
    let is_note = |at: &u32| {
        line(*at).is_some_and(|it| !it.trim().is_empty())
            && !outline.definitions.iter().any(|it| (it.line..=it.last_line).contains(at))
    };
    let first_line = |it: &Definition| (1..it.line).rev().take_while(is_note).last().unwrap_or(it.line);
    for number in shown.iter().flat_map(|it| first_line(it)..=it.last_line) {
        let Some(line) = line(number).filter(|line| source.len() + line.len() < LONGEST_SOURCE) else { break };
        if numbers.insert(number) {
            source.extend([line, "\n"]);
        }
    }
    let near = module.fates.iter().filter(|it| it.location.path == *path && numbers.contains(&it.location.line));
    // A line is missed if none of its mutants was reached.
    let is_missed = |at: &u32| near.clone().filter(|it| it.location.line == *at).all(|it| it.fate == "not-reached");
    let missed: BTreeSet<u32> = near.clone().map(|it| it.location.line).filter(is_missed).collect();
    let clipped = |text: &str| text.trim().chars().take(LONGEST_LINE).collect::<String>();
    let survivors = near.filter(|it| matches!(&*it.fate, "survived" | "no-difference"));

    let syntax = lab.language.syntax(target.module());
    let pinned = lab.store.pins_of(target).ok().flatten().filter(Evidence::survives);
    let first = pinned.as_ref().and_then(|it| it.pins()?.cases.first());
    let short = |example: &String| example.len() <= LONGEST_EXAMPLE;
    let test = pinned.clone().zip(first).map(|(evidence, pin)| {
        let body = ecg_evidence::Body::Pin(Pins { cases: vec![pin.clone()], ..Pins::default() });
        let (id, file) = (evidence.id.clone(), syntax.preview(&Evidence { body, ..evidence }));
        // A model would copy the header, which says that ecg wrote the file.
        let tests = file.split_once(&id).and_then(|(_, rest)| rest.split_once("\n\n"));
        tests.map_or(file.as_str(), |(_, tests)| tests).to_owned()
    });
    Some(Subject {
        target,
        fence: syntax.fence(),
        source,
        missed: missed.into_iter().filter_map(line).map(clipped).collect(),
        survivors: survivors
            .map(|it| {
                it.diff.lines().map(|side| clipped(side.get(2..).unwrap_or(side))).collect::<Vec<_>>().join("  ->  ")
            })
            .collect(),
        call: first.map(|pin| syntax.program(&pin.case, &pin.observation)).filter(short),
        test: test.filter(short),
    })
}

/// The target, or a class's members, and then what those mention in the same file.
fn definitions(target: Symbol, outline: &Outline) -> Option<Vec<&Definition>> {
    let bare = |name: &str| name.split('/').next().unwrap_or_default().to_owned();
    let (path, members) = (bare(target.path()), format!("{}.", target.path()));
    let is_own = |it: &&Definition| it.is_function && (bare(&it.name) == path || it.name.starts_with(&members));
    let own: Vec<&Definition> = outline.definitions.iter().filter(is_own).collect();
    let is_mentioned = |it: &&Definition| {
        let name = bare(it.name.rsplit('.').next().unwrap_or_default());
        own.iter().any(|user| user.mentions.contains(&name))
    };
    (!own.is_empty()).then(|| own.iter().copied().chain(outline.definitions.iter().filter(is_mentioned)).collect())
}
