//! The API delta: how the public names of two worlds differ, each with a call that shows it.

mod compare;
mod example;

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Aspect, Body, Change, Evidence, FORMAT, Kind, Selection, Symbol, Verdict};
use ecg_lang::{LangError, Offer};
use globset::GlobSet;

use crate::budget::Budget;
use crate::worlds::{self, Worlds};
use crate::{Lab, LabError};
pub use compare::Difference;
pub use example::Example;

#[derive(Debug, Default)]
pub struct Interface {
    pub deltas: Vec<Delta>,
    /// The modules that could not be compared, each with the reason.
    pub unmeasured: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Delta {
    pub symbol: Symbol,
    /// Other public names of the same thing, which changed in the same way.
    pub aliases: Vec<Symbol>,
    pub difference: Difference,
    /// `None` for data, and where no call was found that returns.
    pub example: Option<Example>,
    is_code: bool,
}

/// Each side's offers, by module. A module that a side lacks has none there.
type Offers = BTreeMap<String, (Vec<Offer>, Vec<Offer>)>;

impl Delta {
    pub fn summary(&self) -> String {
        format!("{} {}", self.symbol.path(), self.difference)
    }

    /// Whether a call that worked now fails.
    pub fn breaks(&self) -> bool {
        self.example.as_ref().is_some_and(|example| example.breaks)
    }
}

impl Lab<'_> {
    /// Compares what the targets offer here and in `old`. With none, the whole project. Nothing is stored.
    pub fn interface(&self, old: &Lab, targets: &[String], excluded: &GlobSet) -> Result<Interface, LabError> {
        let mut comparison = Comparison::start(old, self)?;
        let mut interface = comparison.deltas(targets, excluded)?;
        comparison.illustrate(&mut interface.deltas)?;
        Ok(interface)
    }

    /// Stores each delta that breaks a call, unless a change that `was_reported` shows that. Returns the ids.
    pub fn record_breaks(
        &self,
        interface: &Interface,
        base: &str,
        was_reported: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<String>, LabError> {
        let (mut reported, mut stored) = (self.store.list_of(Kind::Change)?.evidence, Vec::new());
        reported.retain(|it| was_reported(&it.id));
        for delta in interface.deltas.iter().filter(|delta| delta.breaks()) {
            let Some(Example { case, before, after, .. }) = delta.example.clone() else { continue };
            let is_about = |evidence: &Evidence| {
                let Body::Change(change) = &evidence.body else { return false };
                let is_named = evidence.target == delta.symbol || delta.aliases.contains(&evidence.target);
                is_named && evidence.verdict == Verdict::Confirmed && example::is_refusal(&change.after)
            };
            if reported.iter().any(is_about) {
                continue;
            }
            let (mut old_facts, mut new_facts) = (before.facts(), after.facts());
            old_facts.retain(|fact| fact.holds(&before) && !fact.holds(&after));
            new_facts.retain(|fact| !fact.holds(&before));
            let steady = delta.example.iter().flat_map(|example| &example.steady_facts);
            old_facts.retain(|fact| steady.clone().any(|steady| steady == fact));
            old_facts.truncate(3);
            let id = Change::id(delta.symbol, Aspect::Interface, &delta.difference.to_string());
            let (base, aspect, source_change) = (base.to_owned(), Aspect::Interface, String::new());
            let change = Change {
                base,
                aspect,
                case,
                before,
                after,
                old_facts,
                new_facts,
                site: None,
                source_change,
                rank: 0,
                to_come: false,
            };
            let evidence = Evidence {
                version: FORMAT,
                id,
                target: delta.symbol,
                summary: delta.summary(),
                verdict: Verdict::Confirmed,
                reason: "the call returns before and is refused after, in fresh processes on both sides".to_owned(),
                review: None,
                proposed: None,
                requested: None,
                imported: false,
                world: self.language.project().world(delta.symbol.module()),
                steady_under: (0..example::REPLAYS).map(worlds::conditions).collect(),
                body: Body::Change(Box::new(change)),
            };
            stored.push(evidence.id.clone());
            reported.push(evidence.clone());
            self.record(evidence)?;
        }
        Ok(stored)
    }
}

pub(crate) struct Comparison<'a> {
    old: Worlds<'a>,
    new: Worlds<'a>,
    budget: Budget<'a>,
    /// For each side, the modules that import there.
    loadable: [BTreeSet<String>; 2],
}

impl<'a> Comparison<'a> {
    pub fn start(old: &'a Lab<'a>, new: &'a Lab<'a>) -> Result<Self, LangError> {
        let budget = Budget { until: new.until(), stop: new.stop }.share(0.9);
        let (old, new) = (Worlds::start(old, budget.until)?, Worlds::start(new, budget.until)?);
        Ok(Self { old, new, budget, loadable: Default::default() })
    }

    pub fn deltas(&mut self, targets: &[String], excluded: &GlobSet) -> Result<Interface, LangError> {
        let mut sizes: BTreeMap<String, (Selection, [Option<u64>; 2])> = BTreeMap::new();
        for (side, worlds) in [&self.old, &self.new].into_iter().enumerate() {
            // A target that only one side has is no mistake here.
            let groups: Vec<&[String]> = if targets.is_empty() { vec![&[]] } else { targets.chunks(1).collect() };
            for it in
                groups.iter().flat_map(|it| worlds.lab.language.project().select(it, excluded).unwrap_or_default())
            {
                let (known, sizes) = sizes.entry(it.module.clone()).or_insert((it.clone(), [None; 2]));
                known.symbols = if known.symbols.is_empty() || it.symbols.is_empty() {
                    Vec::new()
                } else {
                    [&known.symbols[..], &it.symbols].concat()
                };
                sizes[side] = Some(it.size);
            }
        }
        sizes.retain(|module, _| !self.old.lab.is_service(module) && !self.new.lab.is_service(module));
        let mut modules: Vec<_> = sizes.values().collect();
        modules.sort_by_key(|(_, [old, new])| old == new);

        let (mut offers, mut interface) = (Offers::new(), Interface::default());
        let listing = self.budget.share(0.6);
        for (Selection { module, .. }, _) in modules {
            let project = |worlds: &Worlds| worlds.lab.language.project().world(module).digest;
            if project(&self.old) == project(&self.new) {
                continue;
            }
            match if listing.lasts() { self.offers(module) } else { Err(LangError::OutOfTime) } {
                Ok(both) => _ = offers.insert(module.clone(), both),
                Err(error @ LangError::Sandbox(_)) => return Err(error),
                Err(error) => interface.unmeasured.push((module.clone(), error.to_string())),
            }
        }
        let is_wanted = |symbol: Symbol| {
            let is_excluded = self.new.lab.settings.excluded_symbols.is_match(symbol.as_str());
            !is_excluded && sizes[symbol.module()].0.includes(symbol.path())
        };
        interface.deltas = compare::deltas(&offers, &is_wanted);
        Ok(interface)
    }

    fn offers(&mut self, module: &str) -> Result<(Vec<Offer>, Vec<Offer>), LangError> {
        let list = |worlds: &mut Worlds, loadable: &mut BTreeSet<String>, sought: &[&str]| {
            let found = worlds.lab.language.project().select(&[module.to_owned()], &GlobSet::empty());
            if found.is_err() {
                return Ok(Vec::new());
            }
            worlds.load(&Selection::module(module))?;
            loadable.insert(module.to_owned());
            worlds.probed.offers(sought)
        };
        let old = list(&mut self.old, &mut self.loadable[0], &[])?;
        let sought: Vec<_> = old.iter().filter(|it| it.is_promised).map(|it| it.path.as_str()).collect();
        let new = list(&mut self.new, &mut self.loadable[1], &sought)?;
        Ok((old, new))
    }
}
