//! One module, as one side of a fix has it.

use std::time::{Duration, Instant};

use ecg_evidence::{Case, Catalog, Selection, Step};
use ecg_explore::{Effort, Explorer, Generator, Index};
use ecg_lang::{Function, LangError, Loaded};

use crate::budget::Budget;
use crate::job::{self, Module};
use crate::scout::{self, Searched};
use crate::worlds::Worlds;
use crate::{Lab, LabError, Limit, recorded};

/// How long the project's own tests and examples may run, at most.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Side {
    pub catalog: Catalog,
    functions: Vec<Function>,
    loaded: Loaded,
    recorded: Vec<Step>,
}

impl Side {
    pub fn load(
        worlds: &mut Worlds,
        selection: &Selection,
        reproducer: Option<&str>,
        budget: Budget,
    ) -> Result<Self, LangError> {
        let lab = worlds.lab;
        let loaded = worlds.load(selection)?;
        worlds.probed.suggest(reproducer);
        let patience = budget.left().map_or(PATIENCE, |left| (left / 12).min(PATIENCE));
        let mut catalog = job::catalog(lab, worlds, Some(patience))?;
        let recorded = recorded::learn(&mut catalog, &lab.settings.recorded);
        let functions = job::functions(lab, worlds, &catalog, &loaded, selection);
        Ok(Self { catalog, functions, loaded, recorded })
    }

    pub fn module<'m>(&'m self, lab: &'m Lab<'m>, index: &'m Index<'m>, selection: &'m Selection) -> Module<'m> {
        let world = lab.language.project().world(&selection.module);
        Module {
            lab,
            index,
            functions: &self.functions,
            loaded: &self.loaded,
            selection,
            world: world.loaded(&self.loaded.dependencies, &self.loaded.effects),
            seed: job::seed_of(lab, &selection.module),
            searched: true,
            converge: true,
        }
    }

    /// Stores nothing.
    pub fn search<'m>(
        &self,
        module: &Module<'m>,
        worlds: &mut Worlds,
        seeds: &[Case],
        budget: Budget,
    ) -> Result<(Searched, Generator<'m>), LabError> {
        let effort = match module.lab.settings.limit {
            Limit::Cases(count) => Effort::Cases(count),
            _ => Effort::Until(budget.until.unwrap_or_else(|| Instant::now() + Duration::from_secs(10))),
        };
        let seeds = [&recorded::seeds(module.index, &self.recorded, module.seed), seeds].concat();
        let mut explorer = Explorer::new(module.index, module.functions, module.seed, &seeds);
        let searched =
            scout::search(module.lab, &module.selection.module, worlds, &mut explorer, effort, |_, _, finding| {
                Ok(Some(finding))
            })?;
        Ok((searched, explorer.into_generator()))
    }
}
