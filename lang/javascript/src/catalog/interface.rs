//! A module's public names, as another version of it would have to keep them.

use ecg_evidence::Passing;
use ecg_lang::{LangError, Offer, Slot};

use super::code::{Code, Found};
use super::facts::{Facts, Role};
use super::{Ask, is_private_name};
use crate::Layout;

pub fn offers(worker: &mut dyn Ask, layout: &Layout, module: &str, sought: &[&str]) -> Result<Vec<Offer>, LangError> {
    let facts = Facts::of(worker, &[module.to_owned()], sought)?;
    let code = Code::of(&facts, layout, module);
    let is_listed = |path: &str| !path.split('.').any(is_private_name) || sought.contains(&path);
    let offer = |path: String, home: &str, found: Option<Found>, is_code: bool| Offer {
        home: format!("{}:{home}", found.map_or(module.to_owned(), |it| it.location().path)),
        is_promised: !path.split('.').any(is_private_name) && !found.is_some_and(Found::is_hidden),
        is_code,
        slots: found.and_then(Found::constructor).and_then(slots),
        path,
    };
    let mut offers = Vec::new();
    for export in facts.exports.iter().filter(|it| is_listed(&it.path)) {
        let home = export.function.and_then(|it| facts.export_of(it)).map_or(&export.path, |it| &it.path);
        offers.push(offer(
            export.path.clone(),
            home,
            export.function.and_then(|it| code.function(it)),
            export.function.is_some(),
        ));
        let members = facts.classes.iter().filter(|it| Some(it.function) == export.function).flat_map(|it| &it.members);
        for member in members.filter(|it| matches!(it.role, Role::Method | Role::Getter)) {
            let path = format!("{}.{}", export.path, member.name);
            if let Some(found) = code.function(member.function).filter(|_| is_listed(&path)) {
                let member_offer = offer(path, &format!("{home}.{}", member.name), Some(found), true);
                offers.push(Offer {
                    slots: member_offer.slots.clone().filter(|_| member.role == Role::Method),
                    ..member_offer
                });
            }
        }
    }
    Ok(offers)
}

/// Only a compiler holds a caller to a parameter: elsewhere one that is left out is undefined.
fn slots(found: Found) -> Option<Vec<Slot>> {
    let is_typed = found.file.source.source_type().is_typescript();
    let slot = |(at, it): (usize, &super::types::Slot)| Slot {
        name: if it.name.is_empty() { "options".into() } else { it.name.as_str().into() },
        passing: if it.rest { Passing::Rest } else { Passing::Position },
        default: found
            .defaults
            .get(at)
            .cloned()
            .flatten()
            .or((!it.rest && (it.optional || !is_typed)).then(|| "undefined".to_owned())),
    };
    let reads_arguments = found.words.iter().any(|it| it == "arguments");
    found.callable.as_ref().filter(|_| !reads_arguments).map(|it| it.parameters.iter().enumerate().map(slot).collect())
}
