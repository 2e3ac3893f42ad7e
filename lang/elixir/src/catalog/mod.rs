//! A module's targets, and all that is needed to call them.

mod types;

use ecg_evidence::{Catalog, Parameter, Selection, Signature};
use ecg_lang::{LangError, Offer};

use crate::Layout;
pub use types::{Spec, Types};

/// Runs `handle/1` of a worker module, with the target module loaded.
pub type Ask<'a> = &'a mut dyn FnMut(&str, serde_json::Value) -> Result<serde_json::Value, LangError>;

pub fn catalog(
    _ask: Ask,
    _layout: &Layout,
    _selection: &Selection,
    _suggested: Option<String>,
) -> Result<Catalog, LangError> {
    unimplemented!()
}

pub fn offers(_ask: Ask, _layout: &Layout, _module: &str, _sought: &[&str]) -> Result<Vec<Offer>, LangError> {
    unimplemented!()
}

/// The lines that would supply a value which the search could not make.
pub fn maker(_signature: &Signature, _parameter: &Parameter) -> String {
    unimplemented!()
}
