//! What other versions of its packages mean to a project: their API delta, its uses of that, and its own tests.

use std::collections::{BTreeSet, HashMap};

use ecg_evidence::{Conditions, Location, Symbol};
use ecg_lang::{Build, LangError, Package, Suite, SuitePlan, TestEnd, Use};
use globset::GlobSet;

use crate::budget::Budget;
use crate::interface::{Comparison, Interface};
use crate::{Lab, LabError};

/// How many tests run in one go, so that a budget that ends loses few.
const BATCH: usize = 100;

#[derive(Debug, Default)]
pub struct Upgrade {
    pub versions: Vec<Versions>,
    pub interface: Interface,
    /// For each of the interface's deltas.
    pub uses: Vec<Vec<Use>>,
    pub tests: Tests,
}

/// A package that the two sides do not have alike.
#[derive(Debug)]
pub struct Versions {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Default)]
pub struct Tests {
    pub collected: usize,
    /// How many ran on both sides, and how many of those passed before.
    pub replayed: usize,
    pub passed_before: usize,
    pub broken: Vec<BrokenTest>,
    /// They failed after, but not every time, or before as well when they ran again.
    pub unsteady: Vec<String>,
    /// Why some or all of them were not replayed.
    pub unmeasured: Option<String>,
}

/// It passes before and fails after, twice each.
#[derive(Debug)]
pub struct BrokenTest {
    pub test: String,
    pub location: Location,
    pub cause: String,
}

impl Lab<'_> {
    /// Compares this world's packages with those of `old`, which has the same source. Nothing is stored.
    pub fn upgrade(&self, old: &Lab) -> Result<Upgrade, LabError> {
        let mut upgrade = Upgrade::default();
        let budget = Budget { until: self.until(), stop: self.stop }.share(0.6);
        match replay(old, self, budget, &mut upgrade.tests) {
            Err(error @ LangError::Sandbox(_)) => return Err(error.into()),
            replayed => upgrade.tests.unmeasured = replayed.err().map(|error| error.to_string()),
        }

        let project = self.language.project();
        let (before, after) = (old.language.project().packages(), project.packages());
        let mut modules = BTreeSet::new();
        for name in before.iter().chain(&after).map(|package| &package.name).collect::<BTreeSet<_>>() {
            let [was, now] = [&before, &after].map(|side| side.iter().find(|package| package.name == *name));
            let [before, after] = [was, now].map(|side| side.map(|package: &Package| package.version.clone()));
            if before != after {
                upgrade.versions.push(Versions { name: name.clone(), before, after });
                modules.extend(was.zip(now).into_iter().flat_map(|(was, now)| was.modules.iter().chain(&now.modules)));
            }
        }
        // What the project imports comes first, in case the budget ends.
        let imports = project.uses(&modules.iter().map(|module| Symbol::new(module, "")).collect::<Vec<_>>());
        let (direct, indirect): (Vec<_>, Vec<_>) = modules.into_iter().zip(imports).partition(|it| !it.1.is_empty());
        let mut comparison = Comparison::start(old, self)?;
        for group in [direct, indirect].into_iter().filter(|group| !group.is_empty()) {
            let targets: Vec<String> = group.into_iter().map(|(module, _)| module.clone()).collect();
            let Interface { deltas, unmeasured } = comparison.deltas(&targets, &GlobSet::empty())?;
            upgrade.interface.deltas.extend(deltas);
            upgrade.interface.unmeasured.extend(unmeasured);
        }

        let deltas = std::mem::take(&mut upgrade.interface.deltas);
        let names = deltas.iter().flat_map(|delta| [delta.symbol].into_iter().chain(delta.aliases.iter().copied()));
        let mut found = project.uses(&names.collect::<Vec<_>>()).into_iter();
        let mut used = Vec::new();
        for delta in deltas {
            let mut uses: Vec<Use> = found.by_ref().take(1 + delta.aliases.len()).flatten().collect();
            uses.retain(|_| !delta.difference.is_addition());
            uses.sort_by_key(|it| (it.location.clone(), !it.is_certain));
            uses.dedup_by(|later, first| later.location == first.location);
            used.push((delta, uses));
        }
        used.sort_by_key(|(delta, uses)| (uses.is_empty(), delta.difference.is_addition()));
        (upgrade.interface.deltas, upgrade.uses) = used.into_iter().unzip();
        comparison.illustrate(&mut upgrade.interface.deltas)?;
        Ok(upgrade)
    }
}

fn replay(old: &Lab, new: &Lab, budget: Budget, tests: &mut Tests) -> Result<(), LangError> {
    let (conditions, build) = (Conditions::baseline(), Build::Plain);
    let plan = SuitePlan { tests: Vec::new(), targets: Vec::new(), conditions, build, overlay: Vec::new() };
    let mut before = old.language.suite(old.sandbox, &plan)?;
    before.give_up_at(budget.until);
    let collected = before.collection().tests.clone();
    tests.collected = collected.len();
    if collected.is_empty() {
        return Ok(());
    }
    // A suite that no longer starts fails every test.
    let mut after = match new.language.suite(new.sandbox, &plan) {
        Ok(suite) => Ok(suite),
        Err(error @ (LangError::Usage { .. } | LangError::Blocked { .. })) => Err(error.to_string()),
        Err(error) => return Err(error),
    };
    after.iter_mut().for_each(|suite| suite.give_up_at(budget.until));
    let mut run_after = |batch: &[usize]| match &mut after {
        Ok(suite) => failures(&mut **suite, &batch.iter().map(|at| &*collected[*at].id).collect::<Vec<_>>()),
        Err(reason) => Ok(vec![Some(reason.clone()); batch.len()]),
    };
    for batch in (0..collected.len()).collect::<Vec<_>>().chunks(BATCH) {
        if !budget.lasts() {
            return Err(LangError::OutOfTime);
        }
        let mut passes =
            || Ok::<Vec<_>, LangError>(before.run(batch)?.iter().map(|it| it.end == TestEnd::Passed).collect());
        let (passed, failed) = (passes()?, run_after(batch)?);
        let suspects: Vec<_> = (0..batch.len()).filter(|at| passed[*at] && failed[*at].is_some()).collect();
        if !suspects.is_empty() {
            let (passed, failed) = (passes()?, run_after(batch)?);
            for at in suspects {
                let (test, location) = (collected[batch[at]].id.clone(), collected[batch[at]].location.clone());
                match failed[at].clone().filter(|_| passed[at]) {
                    Some(cause) => tests.broken.push(BrokenTest { test, location, cause }),
                    None => tests.unsteady.push(test),
                }
            }
        }
        tests.replayed += batch.len();
        tests.passed_before += passed.iter().filter(|passed| **passed).count();
    }
    Ok(())
}

/// For each test, why it fails or cannot be collected, if it does.
fn failures(suite: &mut dyn Suite, ids: &[&str]) -> Result<Vec<Option<String>>, LangError> {
    let collection = suite.collection().clone();
    let places: HashMap<&str, usize> = collection.tests.iter().enumerate().map(|(at, it)| (&*it.id, at)).collect();
    let order: Vec<usize> = ids.iter().filter_map(|id| places.get(id).copied()).collect();
    let mut runs = if order.is_empty() { Vec::new() } else { suite.run(&order)? }.into_iter();
    let failure = |id: &&str| match places.get(id).and_then(|_| runs.next()).map(|run| run.end) {
        Some(TestEnd::Failed(cause) | TestEnd::Died(cause)) => Some(cause),
        Some(TestEnd::Hung) => Some("it does not end".to_owned()),
        Some(_) => None,
        None => {
            let holds_it = |part: &String| id.starts_with(part) || collection.tests.is_empty();
            collection.broken.iter().find(|(part, _)| holds_it(part)).map(|(_, cause)| cause.clone())
        }
    };
    Ok(ids.iter().map(failure).collect())
}
