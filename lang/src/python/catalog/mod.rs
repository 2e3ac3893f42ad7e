//! A module's targets and their shapes.

use std::time::Duration;

use ecg_evidence::{Catalog, Selection};

use super::{Layout, link::Ask, source::Sources};
use crate::LangError;

pub fn catalog(
    _: &mut dyn Ask,
    _: &Layout,
    _: &Sources,
    _: &Selection,
    _: Option<Duration>,
) -> Result<Catalog, LangError> {
    Err(LangError::Worker("targets cannot be discovered yet".into()))
}
