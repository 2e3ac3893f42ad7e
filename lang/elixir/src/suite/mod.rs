//! A [`Suite`] under ExUnit.

use ecg_lang::{Draft, DraftResult, LangError, Suite, SuitePlan};
use ecg_sandbox::Sandbox;

use crate::Layout;

pub fn open<'a>(
    _layout: &'a Layout,
    _sandbox: &'a Sandbox,
    _plan: &SuitePlan,
) -> Result<Box<dyn Suite + 'a>, LangError> {
    unimplemented!()
}

/// One result for each draft.
pub fn run_drafts(
    _layout: &Layout,
    _sandbox: &Sandbox,
    _drafts: &[(String, Draft)],
    _support: &[(String, String)],
) -> Result<Vec<DraftResult>, LangError> {
    unimplemented!()
}
