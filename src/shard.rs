//! `--shard K/N`: which modules are this machine's.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use ecg_evidence::Selection;
use ecg_lang::Language;

use crate::failure::Result;
use crate::terminal::{FAINT, Text, count};
use crate::workbench::Context;

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 1.
    number: u32,
    of: u32,
}

/// What is left to other shards.
#[derive(Default)]
pub struct Others {
    pub modules: BTreeSet<String>,
    /// What belongs to no module that was split is the first shard's. A later one knows those that are its own.
    own: Option<BTreeSet<String>>,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').and_then(|(number, of)| number.parse().ok().zip(of.parse().ok())) {
            None => Err("give this shard's number and how many there are, such as 2/4".to_owned()),
            Some((_, 0)) => Err("there must be at least one shard, as in 1/1".to_owned()),
            Some((number, of)) if (1..=of).contains(&number) => Ok(Self { number, of }),
            Some((_, of)) => Err(format!("shards count from 1/{of} to {of}/{of}")),
        }
    }
}

impl Others {
    pub fn have(&self, module: &str) -> bool {
        self.own.as_ref().map_or_else(|| self.modules.contains(module), |own| !own.contains(module))
    }
}

/// Keeps this shard's modules. They still know their siblings, so a re-exported name stays with its own module.
pub fn split(context: &Context, language: &dyn Language, modules: &mut Vec<Selection>) -> Result<Others> {
    let Some(Shard { number, of }) = context.flags.shard else { return Ok(Others::default()) };
    // The services form one system.
    let unit = |it: &Selection| if language.services(&it.module).is_some() { String::new() } else { it.module.clone() };
    let places = deal(modules.iter().map(unit).collect(), of);
    let others: BTreeSet<_> =
        modules.extract_if(.., |it| places[&unit(it)] + 1 != number).map(|it| it.module).collect();
    let all = count(modules.len() + others.len(), "module");
    Text::default().line(FAINT, &format!("shard {number}/{of}: {} of {all}", modules.len())).eprint();
    context.store.mark_as_shard()?;
    Ok(Others { modules: others, own: (number > 1).then(|| modules.iter().map(|it| it.module.clone()).collect()) })
}

/// Each unit goes where its name's hash points, or to the next shard with room. So no shard has more than its share,
/// and a new module takes few others away from the corpus that their shard has kept.
fn deal(units: BTreeSet<String>, shards: u32) -> BTreeMap<String, u32> {
    let room = units.len().div_ceil(shards as usize);
    let hash = |unit: &str| {
        let bytes = *blake3::hash(unit.as_bytes()).as_bytes();
        u64::from_le_bytes(*bytes.first_chunk().expect("a hash has 32 bytes"))
    };
    let mut loads = BTreeMap::<u32, usize>::new();
    let place = |(hash, unit): (u64, String)| {
        let mut at = (hash % u64::from(shards)) as u32;
        while loads.get(&at) == Some(&room) {
            at = (at + 1) % shards;
        }
        *loads.entry(at).or_default() += 1;
        (unit, at)
    };
    units.into_iter().map(|unit| (hash(&unit), unit)).collect::<BTreeSet<_>>().into_iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dealt(modules: usize, shards: u32) -> BTreeMap<String, u32> {
        deal((0..modules).map(|it| format!("shop.part{it}")).collect(), shards)
    }

    #[test]
    fn no_shard_has_more_than_its_share() {
        for (modules, shards) in [(1, 1), (3, 8), (4, 4), (13, 4), (1000, 7)] {
            let places = dealt(modules, shards);
            let loads: Vec<_> = (0..shards).map(|at| places.values().filter(|it| **it == at).count()).collect();
            assert_eq!(loads.iter().sum::<usize>(), modules);
            assert_eq!(loads.iter().max(), Some(&modules.div_ceil(shards as usize)));
        }
    }

    #[test]
    fn a_new_module_moves_few_others() {
        let (before, after) = (dealt(400, 4), dealt(401, 4));
        assert!(before.iter().filter(|(unit, at)| after[*unit] != **at).count() < 20);
    }
}
