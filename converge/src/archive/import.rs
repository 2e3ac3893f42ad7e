//! What is believed of a package that was made elsewhere.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ecg_evidence::{Body, Evidence, Package, Review, World};
use ecg_lang::Language;

use super::{HYPOTHESIS, document, documents, hypothesis, reviewed};

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// Another run of the same project, by the same people.
    Shard,
    /// Anyone. With no language here, its documents cannot be written anew.
    Stranger(Option<&'a dyn Language>),
}

/// The package as it is stored here, and whether a decision on it was dropped.
pub fn admit(package: Package, origin: Origin) -> Result<(Package, bool), String> {
    let Package { mut evidence, documents: mut texts } = package;
    evidence.world.mark_as_elsewhere();
    if let Origin::Stranger(_) = origin {
        (evidence.imported, evidence.requested) = (true, None);
    }
    let lets_code_out = evidence.imported || evidence.has_proposed_code();
    let counts = |review: &Review| matches!(origin, Origin::Shard) && (*review != Review::Accepted || !lets_code_out);
    let is_dropped = evidence.review.as_ref().is_some_and(|review| !counts(review));
    if is_dropped {
        evidence = reviewed(evidence, None);
    }
    if let Origin::Stranger(language) = origin {
        check(&evidence)?;
        if let Body::Bug(bug) = &mut evidence.body {
            // A reviewer reads only the smallest case, so no other may take its place.
            bug.original = bug.case.clone();
        }
        // What a reviewer reads must be what would run. The renderers are made for cases that ecg built.
        if let Some(language) = language {
            if !has_module(language, &evidence) {
                let (module, runtime) = (evidence.target.module(), &evidence.world.runtime);
                return Err(format!("it is about `{module}` ({runtime}), and this project has no such module"));
            }
            texts = catch_unwind(AssertUnwindSafe(|| documents(language, &evidence)))
                .map_err(|_| "its case is malformed".to_owned())?;
        }
    }
    texts.retain(|it| it.path != HYPOTHESIS);
    texts.push(document(HYPOTHESIS, hypothesis::render(&evidence)));
    Ok((Package { evidence, documents: texts }, is_dropped))
}

/// Any other module would be taken for one of the project's first language, and written in its syntax.
pub fn has_module(language: &dyn Language, evidence: &Evidence) -> bool {
    let (project, module) = (language.project(), evidence.target.module());
    let selected = || project.select(&[module.to_owned()], &Default::default()).unwrap_or_default();
    let runtime = |world: &World| world.runtime.split(' ').next().map(str::to_owned);
    // Proposed code brings its module with it.
    (evidence.proposed_file().is_some() || selected().iter().any(|it| it.module == module))
        && runtime(&project.world(module)) == runtime(&evidence.world)
}

/// Convergence stores what it finds under these ids, and the mark of an import has to stay with it.
fn check(evidence: &Evidence) -> Result<(), String> {
    let id = match (&evidence.body, evidence.proposed_test()) {
        (Body::Pin(_), Some(file)) => file.id(),
        (Body::Pin(_), None) => ecg_evidence::Pins::id(evidence.target),
        (Body::Bug(bug), _) if bug.broke_in.is_none() => bug.cause.id(),
        _ => return Ok(()),
    };
    if evidence.goes_by(&id) { Ok(()) } else { Err(format!("it is called `{}`, but holds `{id}`", evidence.id)) }
}
