//! Tries each proof's guard under the project's own runner: it must fail before the fix, and pass with it.

use ecg_evidence::{Evidence, Verdict};
use ecg_lang::{DraftResult, Guard, LangError, TestResult};

use crate::Lab;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Runner {
    RedThenGreen,
    /// The runner cannot be used, for this reason.
    NotMeasured(String),
    Unfit(String),
}

pub fn red_then_green(old: &Lab, new: &Lab, packages: Vec<Evidence>) -> Result<Vec<(Evidence, Runner)>, LangError> {
    if packages.is_empty() {
        return Ok(Vec::new());
    }
    // As an open bug without its mark, it is the same test, and is expected to fail.
    let open: Vec<Evidence> =
        packages.iter().map(|it| Evidence { verdict: Verdict::Confirmed, ..it.clone() }).collect();
    let (red, green) = crate::beside(|| objections(old, &open), || objections(new, &packages));
    let results = match red.and_then(|red| Ok(red.into_iter().zip(green?))) {
        Ok(results) => results.map(|result| match result {
            (Some(why), _) => Runner::Unfit(format!("its guard is not red before the fix: {why}")),
            (_, Some(why)) => Runner::Unfit(format!("its guard is not green after the fix: {why}")),
            (None, None) => Runner::RedThenGreen,
        }),
        Err(LangError::Usage { message, .. }) => {
            return Ok(packages.into_iter().map(|it| (it, Runner::NotMeasured(message.clone()))).collect());
        }
        Err(error) => return Err(error),
    };
    Ok(packages.into_iter().zip(results).collect())
}

/// For each package, why its guard did not end as it should.
fn objections(lab: &Lab, packages: &[Evidence]) -> Result<Vec<Option<String>>, LangError> {
    let syntax = lab.language.guards();
    let mut drafts = Vec::new();
    for (at, package) in packages.iter().enumerate() {
        let guards: Vec<Guard> = Guard::all(package).into_iter().map(|it| Guard { warns: true, ..it }).collect();
        let path = syntax.path(&format!("{}.proof{at}", package.target.module()));
        drafts.push((path, syntax.draft(None, &guards, true).map_err(LangError::Worker)?));
    }
    let paths: Vec<_> = drafts.iter().map(|(path, _)| path.as_str()).collect();
    let support = syntax.support(&paths, &|path| lab.language.project().source(path));
    let objection = |result| match result {
        DraftResult::Ran(results) => match results.into_iter().next() {
            Some(TestResult::AsExpected { .. }) => None,
            Some(TestResult::Unfit(why)) => Some(why),
            None => Some("it did not run".to_owned()),
        },
        DraftResult::Unloadable(why) | DraftResult::Harmful(why) => Some(why),
    };
    Ok(syntax.run(lab.sandbox, &drafts, &support)?.into_iter().map(objection).collect())
}
