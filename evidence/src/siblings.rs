//! The other modules of a run. All selections share one set, or memory would grow with the square of their number.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Siblings {
    all: Arc<BTreeSet<String>>,
    own: Option<String>,
}

impl Siblings {
    pub fn without(&self, module: &str) -> Self {
        Self { all: self.all.clone(), own: Some(module.to_owned()) }
    }

    pub fn contains(&self, module: &str) -> bool {
        self.own.as_deref() != Some(module) && self.all.contains(module)
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.all.iter().filter(|it| self.own.as_ref() != Some(it))
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn retain(&mut self, keeps: impl Fn(&String) -> bool) {
        if !self.iter().all(&keeps) {
            *self = self.iter().filter(|it| keeps(it)).cloned().collect();
        }
    }
}

impl FromIterator<String> for Siblings {
    fn from_iter<I: IntoIterator<Item = String>>(modules: I) -> Self {
        Self { all: Arc::new(modules.into_iter().collect()), own: None }
    }
}

impl From<Vec<String>> for Siblings {
    fn from(modules: Vec<String>) -> Self {
        modules.into_iter().collect()
    }
}

impl From<Siblings> for Vec<String> {
    fn from(siblings: Siblings) -> Self {
        siblings.iter().cloned().collect()
    }
}
