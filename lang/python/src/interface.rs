//! Which of a module's names are its own to keep.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use ecg_evidence::{Name, Passing};
use ruff_python_ast::Stmt;
use serde::Deserialize;
use serde_json::json;

use super::link::Ask;
use super::source::Sources;
use ecg_lang::{LangError, Offer, Slot};

const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Listing {
    file: Option<PathBuf>,
    /// Its `__all__`.
    listed: Option<Vec<String>>,
    /// A class comes before its members.
    entries: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    path: String,
    /// The module and the path of its definition. Data has none.
    home: Option<(String, String)>,
    own: bool,
    slots: Option<Vec<(Name, String, Option<String>)>>,
}

pub fn offers(worker: &mut dyn Ask, sources: &Sources, module: &str, sought: &[&str]) -> Result<Vec<Offer>, LangError> {
    let answer = worker.ask("interface", json!({ "module": module, "sought": sought }), DEADLINE)?;
    let Listing { file, listed, entries } = serde_json::from_value(answer)
        .map_err(|error| LangError::Worker(format!("its report cannot be read: {error}")))?;
    let is_package = file.as_ref().is_some_and(|file| file.ends_with("__init__.py"));
    let source = file.and_then(|file| sources.get(&file));
    let assigned: BTreeSet<&str> = source.iter().flat_map(|source| &source.body).filter_map(assigned).collect();
    let mut promised = BTreeSet::new();
    let offer = |Entry { path, home, own, slots }: Entry| {
        let is_assigned = assigned.contains(path.as_str());
        let is_promised = match (path.split_once('.'), &home, &listed) {
            (Some((class, _)), ..) => own && promised.contains(class),
            (.., Some(listed)) if listed.contains(&path) => true,
            (_, Some((home, _)), _) => own && (home == module || listed.is_none() && (is_package || is_assigned)),
            _ => listed.is_none() && is_assigned && path.len() > 2 && !path.contains(char::is_lowercase),
        };
        promised.extend(is_promised.then(|| path.clone()));
        let slots: Option<Vec<_>> = slots.filter(|_| own).map(|slots| slots.into_iter().map(slot).collect());
        // A wrapper that hands everything on says nothing of what it takes.
        let is_opaque = |slots: &Vec<Slot>| slots.iter().map(|it| it.passing).eq([Passing::Rest, Passing::NamedRest]);
        Offer {
            is_promised,
            is_code: home.is_some(),
            home: match home.filter(|(_, name)| !name.contains('<')) {
                Some((home, name)) => format!("{home}:{name}"),
                None => format!("{module}:{path}"),
            },
            slots: slots.filter(|slots| !is_opaque(slots)),
            path,
        }
    };
    Ok(entries.into_iter().map(offer).collect())
}

fn assigned(statement: &Stmt) -> Option<&str> {
    let target = match statement {
        Stmt::Assign(assignment) => assignment.targets.first()?,
        Stmt::AnnAssign(assignment) => &assignment.target,
        _ => return None,
    };
    Some(target.as_name_expr()?.id.as_str())
}

fn slot((name, passing, default): (Name, String, Option<String>)) -> Slot {
    let passing = match passing.as_str() {
        "Position" => Passing::Position,
        "Rest" => Passing::Rest,
        "Name" => Passing::Name,
        "NamedRest" => Passing::NamedRest,
        _ => Passing::Either,
    };
    Slot { name, passing, default }
}
