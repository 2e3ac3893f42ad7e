//! Leaves alone the modules that have given all their news, while nothing that bears on them has changed.

use std::collections::{BTreeMap, HashMap};

use ecg_evidence::{Kind, ModuleReport, Selection, Summary, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Lab, LabError, Limit};

pub struct Request<'r> {
    pub converge: bool,
    /// Whether to explore finished modules too.
    pub again: bool,
    /// Stands for all that bears on a search and that the lab cannot see: the settings, and ecg itself.
    pub circumstances: &'r str,
}

#[derive(Serialize, Deserialize)]
struct Finished {
    inputs: String,
    /// Its own and those of the bugs that it shares with other modules.
    packages: Packages,
    report: ModuleReport,
}

/// By id: the verdict, and whether it was imported.
type Packages = BTreeMap<String, (Verdict, bool)>;

/// The readable pins and bugs in the store.
struct Shelf {
    by_id: HashMap<String, Summary>,
    by_module: HashMap<String, Vec<String>>,
}

impl Shelf {
    fn read(lab: &Lab) -> Result<Self, LabError> {
        let mut shelf = Self { by_id: HashMap::new(), by_module: HashMap::new() };
        for summary in lab.store.summaries()?.0.into_iter().filter(|it| it.kind != Kind::Change) {
            shelf.by_module.entry(summary.target.module().to_owned()).or_default().push(summary.id.clone());
            shelf.by_id.insert(summary.id.clone(), summary);
        }
        Ok(shelf)
    }

    fn packages(&self, selection: &Selection, report: &ModuleReport) -> Packages {
        let own = self.by_module.get(&selection.module).into_iter().flatten().map(|id| &self.by_id[id]);
        let own = own.filter(|it| selection.includes(it.target.path()));
        let all = own.chain(report.bugs.iter().filter_map(|id| self.by_id.get(id)));
        all.map(|it| (it.id.clone(), (verdict(it), it.imported))).collect()
    }
}

/// A rejection is no news for the search.
fn verdict(summary: &Summary) -> Verdict {
    match &summary.review {
        Some(ecg_evidence::Review::Rejected { overruled, .. }) => *overruled,
        _ => summary.verdict,
    }
}

fn slot(selection: &Selection) -> String {
    let name = format!("{:?}", (&selection.module, &selection.symbols));
    format!("finished-{}.json", &blake3::hash(name.as_bytes()).to_hex()[..16])
}

impl Lab<'_> {
    /// Like `run` or `explore`, but a finished module gives its last report, marked `was_left_alone`.
    pub fn search_due(&self, modules: &[Selection], request: &Request) -> Result<Vec<ModuleReport>, LabError> {
        if matches!(self.settings.limit, Limit::Cases(_)) {
            return self.search(modules, modules, request.converge);
        }
        let recorded: Vec<String> = self.settings.recorded.iter().map(|call| call.digest()).collect();
        let common = blake3::hash(format!("{:?}", (request.circumstances, self.settings.seed, recorded)).as_bytes());
        let inputs = |selection: &Selection| Some(format!("{common}{}", self.language.project().inputs(selection)?));
        let inputs: HashMap<&str, String> = modules.iter().filter_map(|it| Some((&*it.module, inputs(it)?))).collect();
        let recall = |selection: &Selection| {
            let finished: Finished = serde_json::from_str(&self.store.cached(&slot(selection))?).ok()?;
            (!request.again && Some(&finished.inputs) == inputs.get(&*selection.module)).then_some(finished)
        };
        let mut resting: Vec<(&Selection, Option<Finished>)> = modules.iter().map(|it| (it, recall(it))).collect();

        let mut reports = Vec::new();
        let mut shelf = Shelf::read(self)?;
        // Work on one module can change a bug that it shares with another, which is then due as well.
        for round in 0.. {
            let is_due = |(selection, finished): &mut (&Selection, Option<Finished>)| {
                finished.as_ref().is_none_or(|it| it.packages != shelf.packages(selection, &it.report))
            };
            let due: Vec<Selection> = resting.extract_if(.., is_due).map(|it| it.0.clone()).collect();
            if due.is_empty() && round > 0 {
                break;
            }
            reports.extend(self.search(modules, &due, request.converge)?);
            shelf = Shelf::read(self)?;
        }

        let selections: HashMap<&str, &Selection> = modules.iter().map(|it| (&*it.module, it)).collect();
        for report in reports.iter().filter(|it| it.is_finished) {
            let Some((selection, inputs)) = selections.get(&*report.module).zip(inputs.get(&*report.module)) else {
                continue;
            };
            let packages = shelf.packages(selection, report);
            let is_whole = report.bugs.iter().all(|id| packages.contains_key(id));
            if is_whole && packages.values().all(|(verdict, _)| *verdict != Verdict::Pending) {
                let finished = Finished { inputs: inputs.clone(), packages, report: at_rest(report.clone()) };
                serde_json::to_string(&finished).map_or(Ok(()), |text| self.store.cache(&slot(selection), &text))?;
            }
        }
        reports.extend(resting.into_iter().filter_map(|(_, finished)| Some(finished?.report)));
        reports.sort_by(|a, b| a.module.cmp(&b.module));
        Ok(reports)
    }
}

/// Without the figures of work, of which a later run does none.
fn at_rest(mut report: ModuleReport) -> ModuleReport {
    report.targets.iter_mut().for_each(|target| target.cases = 0);
    ModuleReport { was_left_alone: true, cases: 0, funnel: Default::default(), seconds_to_finding: None, ..report }
}
