//! `merge`: takes in evidence from files, packages and other stores.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use ecg_converge::archive::{Origin, admit, has_module};
use ecg_evidence::{Evidence, Joined, Package, Shard, StoreError};
use ecg_lang::Language;
use serde::Serialize;

use crate::failure::{Exit, Failure, Result};
use crate::terminal::{self, GOOD, PLAIN, Text, WARY, count, some_of};
use crate::workbench::{Context, Workbench};

#[derive(Default, Serialize)]
struct Merge {
    merged: Vec<String>,
    /// Ids of which the package that was here stays.
    kept: Vec<String>,
    /// Of the merged ones, those that need a person's acceptance.
    imported: Vec<String>,
    dropped_decisions: BTreeSet<String>,
    cases: usize,
    records: usize,
    refused: Vec<String>,
}

/// Where a package is read from. Only the best of each id is read again, so that none has to stay in memory.
struct Source<'a> {
    path: PathBuf,
    origin: Origin<'a>,
}

pub fn merge(context: &Context, paths: &[PathBuf]) -> Result<Exit> {
    let (mut shards, mut singles) = (Vec::new(), Vec::new());
    for path in paths.iter().map(|typed| context.typed_path(typed)) {
        path.metadata().map_err(|source| refusal(&path, source))?;
        match Shard::at(&path) {
            _ if path.is_file() || Package::is_folder(&path) => singles.push(path),
            Some(shard) if shard.is(&context.store) => {}
            Some(shard) => shards.push(shard),
            None => return Err(refusal(&path, io::Error::other("it holds no package and no `.ecg`")).into()),
        }
    }
    let bench = Workbench::new(context).inspect_err(|failure| {
        if !singles.is_empty() {
            let message = "the documents stay as their sender wrote them, and may not match the case";
            Failure::usage(message).cause(&failure.message).text("warning").gap().eprint();
        }
    });
    let language = bench.as_ref().ok().map(|bench| &*bench.language);
    let stranger = Origin::Stranger(language);
    let mut sources: Vec<_> = singles.into_iter().map(|path| Source { path, origin: stranger }).collect();
    for shard in &shards {
        sources.extend(shard.packages()?.into_iter().map(|path| Source { path, origin: Origin::Shard }));
    }

    let (mut merge, mut joined) = (Merge::default(), Joined::default());
    let mut modules = BTreeMap::new();
    for source in best_of(&sources, &mut merge, &mut joined.refused) {
        let package = context.store.placed(source.read()?.0);
        modules.entry(package.evidence.target.module()).or_insert_with(|| package.evidence.clone());
        let Evidence { id, imported, .. } = &package.evidence;
        let (id, imported) = (id.clone(), *imported);
        let world = language.map(|it| it.project().world(package.evidence.target.module()).digest);
        match context.store.offer(package, world.as_deref()) {
            Ok(Some(_)) => merge.kept.push(id),
            Ok(None) => {
                merge.imported.extend(imported.then(|| id.clone()));
                merge.merged.push(id);
            }
            Err(newer @ StoreError::Newer { .. }) => joined.refused.push(newer),
            Err(error) => return Err(error.into()),
        }
    }
    shards.iter().try_for_each(|shard| context.store.join(shard, &mut joined))?;
    (merge.cases, merge.records) = (joined.cases, joined.records);

    if let Some(language) = language {
        warn_of_missing(language, modules.into_values());
    }
    if joined.torn_records > 0 {
        let message = format!("{} of a journal cannot be read", count(joined.torn_records, "line"));
        Failure::usage(message).cause("a run was killed there").text("warning").gap().eprint();
    }
    for failure in joined.refused.into_iter().map(Failure::from) {
        failure.text("error").gap().eprint();
        merge.refused.push([vec![failure.message], failure.causes].concat().join(": "));
    }
    if context.flags.json {
        terminal::print_json(&merge)?;
    } else {
        describe(context, &merge, !shards.is_empty()).print();
    }
    Ok(if merge.refused.is_empty() { Exit::Clean } else { Exit::Usage })
}

/// A store is taken whole, since it may be older than the code, and its documents are not written anew.
fn warn_of_missing(language: &dyn Language, packages: impl Iterator<Item = Evidence>) {
    let files: BTreeSet<_> = language.project().files("").into_iter().map(|file| file.module).collect();
    let unknown = packages.filter(|it| !files.contains(it.target.module()) && !has_module(language, it));
    let missing: Vec<_> = unknown.map(|it| format!("`{}`", it.target.module())).collect();
    if !missing.is_empty() {
        let message = format!("this project has no module {}, so that evidence cannot be replayed", some_of(&missing));
        Failure::usage(message).hint("merge in a checkout of the code that was run").text("warning").gap().eprint();
    }
}

fn best_of<'s, 'a>(sources: &'s [Source<'a>], merge: &mut Merge, refused: &mut Vec<StoreError>) -> Vec<&'s Source<'a>> {
    let mut rivals = BTreeMap::<_, Vec<&Source>>::new();
    for source in sources {
        match source.read() {
            Ok((Package { evidence, .. }, is_dropped)) => {
                merge.dropped_decisions.extend(is_dropped.then(|| evidence.id.clone()));
                rivals.entry((evidence.id.clone(), evidence.subject())).or_default().push(source);
            }
            Err(error) => refused.push(error),
        }
    }
    let precedence = |source: &&Source| source.read().ok().map(|(it, _)| (it.evidence.precedence(), it.documents));
    let best = |rivals: Vec<&'s Source<'a>>| match rivals[..] {
        [only] => Some(only),
        _ => rivals.into_iter().min_by_key(precedence),
    };
    rivals.into_values().filter_map(best).collect()
}

impl Source<'_> {
    fn read(&self) -> Result<(Package, bool), StoreError> {
        let package = if self.path.is_dir() { Package::of_folder(&self.path) } else { Package::of_bundle(&self.path) };
        admit(package?, self.origin).map_err(|why| refusal(&self.path, io::Error::other(why)))
    }
}

fn refusal(path: &Path, source: io::Error) -> StoreError {
    StoreError::Refused { path: path.to_owned(), source }
}

fn describe(context: &Context, merge: &Merge, has_shards: bool) -> Text {
    let mut text = Text::default();
    if !merge.dropped_decisions.is_empty() {
        let ids = some_of(&Vec::from_iter(merge.dropped_decisions.iter().cloned()));
        text.labelled(WARY, "note: ", &format!("what was decided elsewhere does not count here for {ids}"));
    }
    let mut facts = Vec::new();
    if !merge.kept.is_empty() {
        facts.push(format!("{} here stayed: decided already, or no worse.", count(merge.kept.len(), "package")));
    }
    if has_shards {
        let (cases, records) = (count(merge.cases, "case"), count(merge.records, "record"));
        facts.push(format!("The corpus gained {cases}, and the journal {records}."));
    }
    if !merge.imported.is_empty() {
        let ids = some_of(&merge.imported);
        facts.push(format!(
            "A case can hold code, so no guard is written for {ids} until you have read and accepted it."
        ));
    }
    let style = if merge.merged.is_empty() { PLAIN } else { GOOD };
    text.labelled(style, &format!("Merged {}. ", count(merge.merged.len(), "package")), &facts.join(" "));
    match &merge.merged[..] {
        [] => &mut text,
        [id] => text.next(&context.command(&format!("replay {id}"))),
        _ => text.next(&context.command("list")),
    };
    text
}
