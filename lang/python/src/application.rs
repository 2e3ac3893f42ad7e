//! What a project needs before it can be imported: settings, variables, a set-up function and a database server.

mod django;
mod postgres;
pub(super) mod remedy;
mod variables;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::layout::Layout;
use ecg_lang::Needs;

/// What the user said of it.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub django: Django,
    /// `module:function`.
    pub function: Option<String>,
    /// The runtime is an image's, where this machine's programs do not run.
    pub in_image: bool,
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Django {
    /// The settings module. With none, Django gets the settings of a new project that has `apps` and `urls`.
    pub settings: Option<String>,
    pub apps: Vec<String>,
    pub urls: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Application {
    pub django: Option<Django>,
    /// Stand-ins, from the project's example file and then the user's settings.
    pub variables: BTreeMap<String, String>,
    /// `module:function`.
    pub setup: Option<String>,
    /// The folder of PostgreSQL's programs, if the project speaks of it and it is installed.
    pub postgres: Option<PathBuf>,
    /// Whether the project speaks of PostgreSQL.
    pub wants_postgres: bool,
}

impl Application {
    pub(super) fn find(layout: &Layout, setup: Setup) -> Self {
        let mut variables = variables::of_example(layout);
        variables.extend(setup.variables);
        let django = django::find(layout, setup.django, &variables);
        let settings = django.as_ref().and_then(|django| django.settings.as_deref());
        let wants_postgres = postgres::is_wanted(layout, settings, &variables);
        let postgres = (wants_postgres && !setup.in_image).then(postgres::installed).flatten();
        Self { django, variables, setup: setup.function, postgres, wants_postgres }
    }

    /// Whether some of the project's code runs before any module is imported.
    pub(super) fn has_setup(&self) -> bool {
        self.django.is_some() || self.setup.is_some()
    }

    pub(super) fn added_to(&self, mut needs: Needs) -> Needs {
        needs.variables.extend(self.variables.clone());
        if let Some(settings) = self.django.as_ref().and_then(|django| django.settings.clone()) {
            needs.variables.insert(django::VARIABLE.to_owned(), settings);
        }
        if let Some(folder) = &self.postgres {
            postgres::add(folder, &mut needs);
        } else if self.wants_postgres {
            needs
                .notes
                .push(format!("SQLite stands in for PostgreSQL, which may behave otherwise: {}", remedy::NO_SERVER));
        }
        needs
    }

    /// Labelled facts for `ecg doctor`.
    pub(super) fn describe(&self) -> Vec<(&'static str, String)> {
        let django = self.django.as_ref().map(|it| it.settings.clone().unwrap_or_else(|| it.apps.join(", ")));
        let variables = Vec::from_iter(self.variables.keys().map(String::as_str)).join(", ");
        let server = self.postgres.as_ref().map(|folder| folder.display().to_string());
        let facts = [
            ("Django", django),
            ("stand-in variables", Some(variables).filter(|it| !it.is_empty())),
            ("set-up", self.setup.clone()),
            ("PostgreSQL", server.or_else(|| self.wants_postgres.then(|| "not installed".to_owned()))),
        ];
        facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))).collect()
    }
}
