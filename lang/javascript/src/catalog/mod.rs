//! A module's targets, and all that is needed to call them.

use std::time::Duration;

use ecg_evidence::{Catalog, Parameter, Selection, Signature};
use ecg_lang::{LangError, Offer};

use crate::Layout;

pub trait Ask {
    /// Runs `handle(request)` of worker/`file`.cjs, with the module loaded.
    fn ask(
        &mut self,
        file: &str,
        request: serde_json::Value,
        deadline: Duration,
    ) -> Result<serde_json::Value, LangError>;
}

pub fn catalog(
    _worker: &mut dyn Ask,
    _layout: &Layout,
    _selection: &Selection,
    _patience: Option<Duration>,
    _suggested: Option<String>,
) -> Result<Catalog, LangError> {
    unimplemented!()
}

pub fn offers(
    _worker: &mut dyn Ask,
    _layout: &Layout,
    _module: &str,
    _sought: &[&str],
) -> Result<Vec<Offer>, LangError> {
    unimplemented!()
}

/// For `Language::maker`.
pub fn maker(_signature: &Signature, _parameter: &Parameter) -> String {
    unimplemented!()
}
