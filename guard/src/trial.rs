//! Running drafts until every test left in them ends as it should.

use ecg_lang::{Draft, DraftResult, Guard, Guards, LangError, TestResult};
use ecg_sandbox::Sandbox;

use crate::Skipped;

/// The guards that may go into one file.
pub(crate) struct Candidates<'a> {
    pub path: String,
    pub existing: Option<String>,
    pub guards: Vec<Guard<'a>>,
}

pub(crate) struct Trial<'a> {
    pub syntax: &'a dyn Guards,
    pub sandbox: &'a Sandbox,
    pub support: &'a [(String, String)],
    pub failing: bool,
    pub skipped: &'a mut Vec<Skipped>,
}

impl Trial<'_> {
    /// The files that have guards left, each with the very draft that ran. Every round but the last drops a guard
    /// or notes a warning, so this ends.
    pub fn run<'a>(mut self, mut files: Vec<Candidates<'a>>) -> Result<Vec<(Candidates<'a>, Draft)>, LangError> {
        loop {
            let mut drafts = self.draft(&mut files);
            if drafts.is_empty() {
                return Ok(Vec::new());
            }
            let texts = drafts.iter_mut().map(|(path, draft)| (path.as_str(), &mut draft.text));
            self.syntax.format(self.sandbox, texts.collect())?;
            let results = self.syntax.run(self.sandbox, &drafts, self.support)?;
            let mut settled = true;
            for (file, result) in files.iter_mut().zip(results) {
                settled &= self.sift(file, result)?;
            }
            if settled {
                return Ok(files.into_iter().zip(drafts).map(|(file, (_, draft))| (file, draft)).collect());
            }
        }
    }

    /// Leaves in `files` those that have a draft.
    fn draft(&mut self, files: &mut Vec<Candidates>) -> Vec<(String, Draft)> {
        let mut drafts = Vec::new();
        files.retain(|file| !file.guards.is_empty());
        files.retain_mut(|file| {
            match self.syntax.draft(file.existing.as_deref(), &file.guards, self.failing) {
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
                let results = self.run_apart(&file.guards)?;
                self.keep(file, results);
                if file.guards.len() == before {
                    self.drop_all(file, &reason);
                }
            }
        }
        Ok(false)
    }

    /// Gives each guard a file of its own, to tell which of them cannot be loaded.
    fn run_apart(&self, guards: &[Guard]) -> Result<Vec<TestResult>, LangError> {
        let mut drafts = Vec::new();
        for (index, guard) in guards.iter().enumerate() {
            let path = self.syntax.path(&format!("{}.apart{index}", guard.evidence.target.module()));
            drafts.push((path, self.syntax.draft(None, &[*guard], self.failing).map_err(LangError::Worker)?));
        }
        let results = self.syntax.run(self.sandbox, &drafts, self.support)?;
        let flatten = |result| match result {
            DraftResult::Ran(results) => results,
            DraftResult::Unloadable(reason) | DraftResult::Harmful(reason) => vec![TestResult::Unfit(reason)],
        };
        Ok(results.into_iter().flat_map(flatten).collect())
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
