//! Who brought a piece of evidence, and who asks for its promotion.

use serde::{Deserialize, Serialize};

use crate::{Evidence, Kind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposed {
    /// The agent or the model, by the name that it gave.
    pub by: String,
    /// None for seeds, which bring only inputs.
    pub file: Option<ProposedFile>,
}

/// Code that is laid over the snapshot, until a promotion writes it into the project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProposedFile {
    /// Relative to the project.
    pub path: String,
    pub text: String,
    /// Otherwise it holds tests.
    pub states_rules: bool,
    /// The branches that it reaches, so that a later proposal gets no credit for them.
    pub reaches: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromotionRequest {
    pub by: String,
    pub why: String,
}

impl ProposedFile {
    /// Of the package that stands for a file of tests.
    pub fn id(&self) -> String {
        crate::package::id(Kind::Pin, &[&self.path, &self.text])
    }
}

impl Evidence {
    pub fn proposed_file(&self) -> Option<&ProposedFile> {
        self.proposed.as_ref()?.file.as_ref()
    }

    /// Such a package holds no case: the file is its guard.
    pub fn proposed_test(&self) -> Option<&ProposedFile> {
        self.proposed_file().filter(|file| !file.states_rules)
    }
}
