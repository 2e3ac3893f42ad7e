//! From what two sides offer to how they differ. Nothing runs here.

use std::collections::HashMap;
use std::fmt;

use ecg_evidence::{Name, Passing, Symbol};
use ecg_lang::{Offer, Slot};

use super::{Delta, Offers};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Difference {
    Removed,
    Moved(Symbol),
    Added,
    ParameterRemoved(Name),
    ParameterRenamed(Name, Name),
    ParameterAdded {
        name: Name,
        required: bool,
    },
    /// It takes another place among the positional ones.
    Reordered(Name),
    /// Whether it can now be passed by position, and by name.
    Passing {
        name: Name,
        by_position: bool,
        by_name: bool,
    },
    Default {
        name: Name,
        before: Option<String>,
        after: Option<String>,
    },
}

impl Difference {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Removed => "removed",
            Self::Moved(_) => "moved",
            Self::Added => "added",
            Self::Default { .. } => "default",
            _ => "parameter",
        }
    }

    /// Whether it only allows what was not possible before.
    pub fn is_addition(&self) -> bool {
        matches!(
            self,
            Self::Added
                | Self::ParameterAdded { required: false, .. }
                | Self::Passing { by_position: true, by_name: true, .. }
                | Self::Default { before: None, .. }
        )
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Removed => write!(f, "was removed"),
            Self::Moved(to) => write!(f, "moved to {to}"),
            Self::Added => write!(f, "was added"),
            Self::ParameterRemoved(name) => write!(f, "lost the parameter `{name}`"),
            Self::ParameterRenamed(from, to) => write!(f, "renamed the parameter `{from}` to `{to}`"),
            Self::ParameterAdded { name, required: true } => write!(f, "has a new required parameter `{name}`"),
            Self::ParameterAdded { name, .. } => write!(f, "has a new optional parameter `{name}`"),
            Self::Reordered(name) => write!(f, "takes `{name}` in another position"),
            Self::Passing { name, by_position: false, .. } => write!(f, "takes `{name}` only by name"),
            Self::Passing { name, by_name: false, .. } => write!(f, "takes `{name}` only by position"),
            Self::Passing { name, .. } => write!(f, "takes `{name}` by position or by name"),
            Self::Default { name, after: None, .. } => write!(f, "now requires `{name}`"),
            Self::Default { name, before: None, after: Some(after) } => write!(f, "gives `{name}` the default {after}"),
            Self::Default { name, before: Some(before), after: Some(after) } => {
                write!(f, "changed the default of `{name}` from {before} to {after}")
            }
        }
    }
}

pub(super) fn deltas(offers: &Offers, is_wanted: &dyn Fn(Symbol) -> bool) -> Vec<Delta> {
    let mut found: Vec<(Symbol, &Offer, Difference)> = Vec::new();
    let mut tops: Vec<(Symbol, &Offer, bool)> = Vec::new();
    for (module, (old, new)) in offers {
        let [before, after] = [old, new].map(|side| side.iter().map(|it| (&*it.path, it)).collect::<HashMap<_, _>>());
        // The members of a class that came or went are not news of their own.
        let has_class =
            |side: &HashMap<&str, _>, it: &Offer| it.path.split_once('.').is_none_or(|it| side.contains_key(it.0));
        for was in old.iter().filter(|it| it.is_promised && has_class(&after, it)) {
            let differences = match after.get(&*was.path) {
                Some(now) => was.slots.as_ref().zip(now.slots.as_ref()).map_or(Vec::new(), |(a, b)| slots(a, b)),
                None => vec![Difference::Removed],
            };
            found.extend(differences.into_iter().map(|difference| (Symbol::new(module, &was.path), was, difference)));
        }
        for now in new.iter().filter(|it| it.is_promised && has_class(&before, it)) {
            let (symbol, is_new) = (Symbol::new(module, &now.path), !before.contains_key(&*now.path));
            found.extend(is_new.then_some((symbol, now, Difference::Added)));
            tops.extend((!now.path.contains('.')).then_some((symbol, now, is_new)));
        }
    }
    let mut arrivals = Vec::new();
    for (symbol, was, difference) in found.iter_mut().filter(|it| it.2 == Difference::Removed) {
        let places =
            tops.iter().filter(|(to, now, is_new)| to.path() == symbol.path() && (*is_new || now.home == was.home));
        if let Some((to, ..)) = places.min_by_key(|(to, ..)| to.as_str().len()) {
            *difference = Difference::Moved(*to);
            arrivals.push(*to);
        }
    }
    found.retain(|(symbol, _, it)| is_wanted(*symbol) && !(*it == Difference::Added && arrivals.contains(symbol)));
    // A thing with several names goes by its own, in the outermost module.
    found.sort_by_key(|(symbol, it, _)| (!it.home.ends_with(&format!(":{}", it.path)), symbol.module().len()));
    let (mut deltas, mut places) = (Vec::<Delta>::new(), HashMap::new());
    for (symbol, offer, difference) in found {
        let at = *places.entry((&offer.home, difference.clone())).or_insert(deltas.len());
        match deltas.get_mut(at) {
            Some(delta) => delta.aliases.push(symbol),
            None => {
                deltas.push(Delta { symbol, aliases: Vec::new(), difference, example: None, is_code: offer.is_code })
            }
        }
    }
    deltas.sort_by_key(|delta| (delta.difference.is_addition(), delta.symbol));
    deltas
}

fn slots(old: &[Slot], new: &[Slot]) -> Vec<Difference> {
    let by_position = |it: &Slot| matches!(it.passing, Passing::Position | Passing::Either);
    let by_name = |it: &Slot| matches!(it.passing, Passing::Name | Passing::Either);
    let is_rest = |it: &Slot| !by_position(it) && !by_name(it);
    let is_public = |it: &Slot| !it.name.starts_with('_');
    let partner = |at: usize, was: &Slot| {
        let is_same =
            |now: &Slot| if is_rest(was) { now.passing == was.passing } else { now.name == was.name && !is_rest(now) };
        let takes_over = |now: &Slot| by_position(was) && by_position(now) && old.iter().all(|it| it.name != now.name);
        new.iter().position(is_same).or(new.get(at).is_some_and(takes_over).then_some(at))
    };
    let (mut differences, mut kept) = (Vec::new(), Vec::new());
    for (at, was) in old.iter().enumerate() {
        let Some(place) = partner(at, was) else {
            differences.extend(is_public(was).then_some(Difference::ParameterRemoved(was.name)));
            continue;
        };
        kept.push(place);
        let (now, name) = (&new[place], was.name);
        if !is_public(was) {
            continue;
        }
        if by_name(was) && now.name != name {
            differences.push(Difference::ParameterRenamed(name, now.name));
        } else if now.passing != was.passing {
            differences.push(Difference::Passing { name, by_position: by_position(now), by_name: by_name(now) });
        } else if by_position(was)
            && place != at
            && !differences.iter().any(|it| matches!(it, Difference::Reordered(_) | Difference::ParameterRemoved(_)))
        {
            differences.push(Difference::Reordered(name));
        }
        if now.default != was.default {
            differences.push(Difference::Default { name, before: was.default.clone(), after: now.default.clone() });
        }
    }
    for (_, now) in new.iter().enumerate().filter(|(at, now)| !kept.contains(at) && is_public(now)) {
        differences
            .push(Difference::ParameterAdded { name: now.name, required: now.default.is_none() && !is_rest(now) });
    }
    differences
}
