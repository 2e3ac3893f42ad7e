//! Running drafts until every test left in them ends as it should.

use ecg_evidence::map_in_parallel;
use ecg_lang::{Draft, DraftResult, Guard, LangError, Language, TestResult};
use ecg_sandbox::Sandbox;

use crate::Skipped;

/// Fewer do not repay the start of another runner.
pub(crate) const TESTS_FOR_A_JOB: usize = 100;
/// If so many guards from all over a file cannot be loaded, each by itself and for one reason, none can.
const SAMPLE: usize = 8;

/// The guards that may go into one file.
pub(crate) struct Candidates<'a> {
    pub path: String,
    pub existing: Option<String>,
    pub guards: Vec<Guard<'a>>,
}

pub(crate) struct Trial<'a> {
    pub language: &'a dyn Language,
    pub sandbox: &'a Sandbox,
    pub support: &'a [(String, String)],
    pub failing: bool,
    pub jobs: usize,
    pub skipped: &'a mut Vec<Skipped>,
}

impl Trial<'_> {
    /// The files that have guards left, each with the very draft that ran. Every round but the last drops a guard
    /// or notes a warning, so this ends.
    pub fn run<'a>(mut self, mut files: Vec<Candidates<'a>>) -> Result<Vec<(Candidates<'a>, Draft)>, LangError> {
        let (syntax, mut proven) = (self.language.guards(), Vec::new());
        loop {
            let mut drafts = self.draft(&mut files);
            if drafts.is_empty() {
                proven.sort_by(|(a, _): &(Candidates, _), (b, _)| a.path.cmp(&b.path));
                return Ok(proven);
            }
            let texts = drafts.iter_mut().map(|(path, draft)| (path.as_str(), &mut draft.text));
            syntax.format(self.sandbox, texts.collect())?;
            let results = files.iter_mut().zip(self.results(&drafts)?);
            let settled = results.map(|(file, result)| self.sift(file, result)).collect::<Result<Vec<_>, _>>()?;
            let are_all = !settled.contains(&false);
            for ((file, (_, draft)), is_settled) in std::mem::take(&mut files).into_iter().zip(drafts).zip(settled) {
                if are_all || is_settled && syntax.is_isolated(&file.path) {
                    proven.push((file, draft));
                } else {
                    files.push(file);
                }
            }
        }
    }

    /// One for each draft. Those that need not run together are shared among the jobs.
    fn results(&self, drafts: &[(String, Draft)]) -> Result<Vec<DraftResult>, LangError> {
        let Self { language, sandbox, support, .. } = *self;
        let size = |at: &usize| drafts[*at].1.tests.len();
        let (apart, together): (Vec<usize>, _) =
            (0..drafts.len()).partition(|at| language.guards().is_isolated(&drafts[*at].0));
        let mut shares = vec![together];
        shares.resize(self.jobs.min(apart.iter().map(size).sum::<usize>() / TESTS_FOR_A_JOB).max(1), Vec::new());
        for at in apart {
            shares.iter_mut().min_by_key(|it| it.iter().map(size).sum::<usize>()).expect("there is one").push(at);
        }
        let run = |share: &Vec<usize>| {
            let own: Vec<_> = share.iter().map(|at| drafts[*at].clone()).collect();
            let results = language.guards().run(sandbox, &own, support)?;
            Ok(Vec::from_iter(share.iter().copied().zip(results)))
        };
        let ran: Result<Vec<_>, LangError> = map_in_parallel(self.jobs, &shares, run).into_iter().collect();
        let mut results = ran?.concat();
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Leaves in `files` those that have a draft.
    fn draft(&mut self, files: &mut Vec<Candidates>) -> Vec<(String, Draft)> {
        let mut drafts = Vec::new();
        files.retain(|file| !file.guards.is_empty());
        files.retain_mut(|file| {
            match self.language.guards().draft(file.existing.as_deref(), &file.guards, self.failing) {
                Ok(draft) => drafts.push((file.path.clone(), draft)),
                Err(reason) => self.drop_all(file, &format!("cannot add to {}: {reason}", file.path)),
            }
            !file.guards.is_empty()
        });
        drafts
    }

    /// Drops the guards that the result speaks against. Returns whether the file is good as it ran.
    fn sift(&mut self, file: &mut Candidates, result: DraftResult) -> Result<bool, LangError> {
        match result {
            DraftResult::Ran(results) => return Ok(self.keep(file, results)),
            DraftResult::Harmful(reason) => self.drop_all(file, &reason),
            DraftResult::Unloadable(reason) => {
                let before = file.guards.len();
                let sample: Vec<_> = file.guards.iter().copied().step_by((before / SAMPLE).max(1)).collect();
                let mut results = self.run_apart(&sample)?;
                if sample.len() < before {
                    if matches!(results[0], DraftResult::Unloadable(_)) && results.iter().all(|it| *it == results[0]) {
                        self.drop_all(file, &reason);
                        return Ok(false);
                    }
                    results = self.run_apart(&file.guards)?;
                }
                self.keep(file, results.into_iter().flat_map(of_its_tests).collect());
                if file.guards.len() == before {
                    self.drop_all(file, &reason);
                }
            }
        }
        Ok(false)
    }

    /// Gives each guard a file of its own, to tell which of them cannot be loaded.
    fn run_apart(&self, guards: &[Guard]) -> Result<Vec<DraftResult>, LangError> {
        let mut drafts = Vec::new();
        for (index, guard) in guards.iter().enumerate() {
            let path = self.language.guards().path(&format!("{}.apart{index}", guard.evidence.target.module()));
            drafts
                .push((path, self.language.guards().draft(None, &[*guard], self.failing).map_err(LangError::Worker)?));
        }
        let mut results = self.results(&drafts)?;
        for ((path, _), result) in drafts.iter().zip(&mut results) {
            if let DraftResult::Unloadable(reason) = result {
                *reason = reason.replace(path, "its file");
            }
        }
        Ok(results)
    }

    fn keep(&mut self, file: &mut Candidates, results: Vec<TestResult>) -> bool {
        let mut settled = true;
        let mut results = results.into_iter();
        file.guards.retain_mut(|guard| {
            match results.next().unwrap_or_else(|| TestResult::Unfit("its test did not run".to_owned())) {
                TestResult::AsExpected { warned } => {
                    settled &= guard.warns || !warned;
                    guard.warns |= warned;
                    true
                }
                TestResult::Unfit(reason) => {
                    self.skipped.push(Skipped::new(guard.evidence, reason));
                    settled = false;
                    false
                }
            }
        });
        settled
    }

    fn drop_all(&mut self, file: &mut Candidates, reason: &str) {
        self.skipped.extend(file.guards.drain(..).map(|guard| Skipped::new(guard.evidence, reason)));
    }
}

fn of_its_tests(result: DraftResult) -> Vec<TestResult> {
    match result {
        DraftResult::Ran(results) => results,
        DraftResult::Unloadable(reason) | DraftResult::Harmful(reason) => vec![TestResult::Unfit(reason)],
    }
}
