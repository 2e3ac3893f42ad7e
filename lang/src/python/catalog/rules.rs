//! The rules of a props file: they are its only targets.

use ecg_evidence::Catalog;

use super::code::Code;
use super::facts::Facts;
use crate::LangError;
use crate::python::layout::{is_props, is_rule};

pub fn install(catalog: &mut Catalog, facts: &Facts, code: &Code) -> Result<(), LangError> {
    let rules: Vec<_> = catalog.targets.iter().copied().filter(|target| is_rule(target.path())).collect();
    if rules.is_empty() || !facts.file.as_ref().is_some_and(|file| is_props(&file.to_string_lossy())) {
        return Ok(());
    }
    let reached = facts.reached.iter().filter_map(|place| code.function(place)).map(|found| found.location());
    catalog.exercised = reached.filter(|location| !is_props(&location.path)).collect();
    catalog.targets.clone_from(&rules);
    catalog.properties = rules;
    Ok(())
}
