//! What the parts know of a workspace, put together.

use std::collections::BTreeMap;
use std::path::Path;

use ecg_evidence::{Mutant, Selection, Symbol, World};
use globset::{Glob, GlobSet, GlobSetBuilder};

use super::{Part, Workspace};
use crate::{LangError, Needs, Outline, Package, ProbeMap, Project, Rewrite, SourceFile, Use};

impl Workspace {
    /// Each part that has any of the targets, with those.
    fn share(&self, targets: &[Selection]) -> Vec<(&Part, Vec<Selection>)> {
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        targets.iter().for_each(|it| shares.entry(self.owner(&it.module)).or_default().push(it.clone()));
        shares.into_iter().map(|(at, targets)| (&self.parts[at], targets)).collect()
    }

    /// What each part chose. A part that has nothing to offer is an error only if all are like that.
    fn gather(
        &self,
        chosen: impl Iterator<Item = (usize, Result<Vec<Selection>, LangError>)>,
    ) -> Result<Vec<Selection>, LangError> {
        let (mut all, mut refusal) = (Vec::new(), None);
        for (at, selections) in chosen {
            match selections {
                Ok(selections) => {
                    selections.iter().try_for_each(|it| self.claim(at, &it.module))?;
                    all.extend(selections);
                }
                Err(error) => _ = refusal.get_or_insert(error),
            }
        }
        refusal.filter(|_| all.is_empty()).map_or(Ok(all), Err)
    }

    /// Importing a service's script would start its server, and its name is taken.
    fn without_services(&self, at: usize, mut chosen: Vec<Selection>) -> Vec<Selection> {
        let Some(runner) = self.runner("").filter(|runner| *runner != at) else { return chosen };
        let (part, scripts) = (&self.parts[at], self.parts[runner].project().files(""));
        let mut taken = part.project().files("");
        taken.retain(|file| scripts.iter().any(|script| script.path == part.joined(&file.path)));
        let is_free = |module: &str| self.runner(module).is_none() && taken.iter().all(|file| file.module != module);
        chosen.retain(|it| is_free(&it.module));
        chosen.iter_mut().for_each(|it| it.siblings.retain(|sibling| is_free(sibling)));
        chosen
    }

    /// Evidence names a target by its module, so one name cannot stand for two.
    fn claim(&self, at: usize, module: &str) -> Result<(), LangError> {
        let owner = self.owner(module);
        if owner == at || self.parts[at].project().files("").iter().all(|file| file.module != module) {
            return Ok(());
        }
        let [first, second] = [owner, at].map(|at| self.parts[at].name());
        Err(LangError::Usage {
            message: format!("the packages in `{first}` and `{second}` both have a module `{module}`"),
            hint: Some(format!("work on each by itself, as in `ecg -C {second} run`, or exclude one in ecg.ron")),
        })
    }
}

impl Part {
    fn name(&self) -> &str {
        if self.folder.is_empty() { "." } else { &self.folder }
    }

    /// The patterns speak of the project's paths, and the part of its own.
    fn excluded(&self, excluded: &GlobSet) -> GlobSet {
        if self.folder.is_empty() || excluded.is_empty() {
            return excluded.clone();
        }
        let mut set = GlobSetBuilder::new();
        for file in self.project().files("") {
            if Path::new(&self.joined(&file.path)).ancestors().any(|path| excluded.is_match(path)) {
                set.add(Glob::new(&globset::escape(&file.path)).expect("it is escaped"));
            }
        }
        set.build().expect("it holds only literals")
    }

    fn select(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
        let is_whole = targets.iter().any(String::is_empty);
        self.project().select(if is_whole { &[] } else { targets }, &self.excluded(excluded))
    }
}

impl Project for Workspace {
    fn needs(&self) -> Needs {
        let mut all = Needs::default();
        // Each part gives its variables to its own workers.
        for Needs { readable, programs, has_server, notes, .. } in self.parts.iter().map(|part| part.project().needs())
        {
            all.has_server |= has_server;
            all.notes.extend(notes);
            all.notes.dedup();
            for (paths, mut more) in [(&mut all.readable, readable), (&mut all.programs, programs)] {
                more.retain(|path| !paths.contains(path));
                paths.extend(more);
            }
        }
        all
    }

    fn is_code(&self, path: &str) -> bool {
        self.holder(path).is_some()
    }

    fn select(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
        let mut asked = BTreeMap::<_, Vec<_>>::new();
        for target in targets.iter().map(String::as_str).chain(targets.is_empty().then_some(".")) {
            let service =
                if Symbol::new("", target).operation().is_some() { "" } else { Symbol::from(target).module() };
            let runner = self.runner(service).map(|at| vec![(at, target.to_owned())]);
            let mut concerned = runner.unwrap_or_else(|| self.concerned(target));
            if let [(at, _)] = concerned[..]
                && self.parts[at].has_services()
                && target != "."
            {
                self.parts[at].select(&[target.to_owned()], excluded)?;
            }
            if concerned.is_empty() {
                let at = self.owner(target.split(':').next().unwrap_or(target));
                self.parts[at].select(&[target.to_owned()], excluded)?;
                concerned.push((at, target.to_owned()));
            }
            concerned.into_iter().for_each(|(at, inner)| asked.entry(at).or_default().push(inner));
        }
        let choose = |(at, targets): (usize, Vec<String>)| {
            (at, self.parts[at].select(&targets, excluded).map(|chosen| self.without_services(at, chosen)))
        };
        self.gather(asked.into_iter().map(choose))
    }

    fn tested(&self) -> Result<Vec<Selection>, LangError> {
        let mut all = self.gather(
            self.parts
                .iter()
                .enumerate()
                .map(|(at, part)| (at, part.project().tested().map(|it| self.without_services(at, it)))),
        )?;
        let mut seen = std::collections::BTreeSet::new();
        all.retain(|it| seen.insert(it.module.clone()));
        Ok(all)
    }

    fn world(&self, module: &str) -> World {
        self.part(module).project().world(module)
    }

    fn inputs(&self, selection: &Selection) -> Option<String> {
        self.part(&selection.module).project().inputs(selection)
    }

    fn files(&self, module: &str) -> Vec<SourceFile> {
        let parts = if module.is_empty() { &self.parts[..] } else { std::slice::from_ref(self.part(module)) };
        let of = |part: &Part| {
            let files = part.project().files(module).into_iter();
            files.map(|file| SourceFile { path: part.outward(&file.path), ..file }).collect::<Vec<_>>()
        };
        parts.iter().flat_map(of).collect()
    }

    fn source(&self, path: &str) -> Option<String> {
        let inside = self.parts.iter().rev().find_map(|part| part.project().source(part.below(path)?));
        // Else it is installed, and not a file that a part has under the same name.
        let installed = |part: &Part| part.project().source(path).filter(|_| part.outward(path) == path);
        inside.or_else(|| self.parts.iter().find_map(installed))
    }

    fn outlines(&self, module: &str) -> Vec<(String, String, Outline)> {
        let part = self.part(module);
        let outlines = part.project().outlines(module).into_iter();
        outlines.map(|(path, module, outline)| (part.outward(&path), module, outline)).collect()
    }

    fn probes(&self, module: &str, path: &str) -> ProbeMap {
        let part = self.part(module);
        part.project().probes(module, part.inward(path))
    }

    fn patch(&self, mutant: &Mutant) -> Option<String> {
        let path = &mutant.location.path;
        let Some((at, inner)) = self.holder(path) else {
            return self.parts.iter().find_map(|part| part.project().patch(mutant));
        };
        let patch = self.parts[at].project().patch(&self.parts[at].mutant(mutant))?;
        Some(patch.replacen(&format!("/{inner}\n"), &format!("/{path}\n"), 2))
    }

    fn rewrites(&self, targets: &[Selection]) -> Vec<Rewrite> {
        self.share(targets).into_iter().flat_map(|(part, targets)| part.project().rewrites(&targets)).collect()
    }

    fn rewrite(&self, targets: &[Selection], rewrites: &[Rewrite]) -> Vec<(String, String)> {
        let of = |(part, targets): (&Part, Vec<Selection>)| {
            let mut own = part.project().rewrites(&targets);
            own.retain(|it| rewrites.contains(it));
            let files = part.project().rewrite(&targets, &own).into_iter();
            files.map(|(path, text)| (part.outward(&path), text)).collect::<Vec<_>>()
        };
        self.share(targets).into_iter().flat_map(of).collect()
    }

    fn packages(&self) -> Vec<Package> {
        let mut all: Vec<_> = self.parts.iter().flat_map(|part| part.project().packages()).collect();
        all.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
        all.dedup_by(|a, b| (&a.name, &a.version) == (&b.name, &b.version));
        all
    }

    fn uses(&self, symbols: &[Symbol]) -> Vec<Vec<Use>> {
        let mut all = vec![Vec::new(); symbols.len()];
        for part in &self.parts {
            for (all, mut uses) in all.iter_mut().zip(part.project().uses(symbols)) {
                uses.iter_mut().for_each(|it| part.place(&mut it.location));
                all.extend(uses);
            }
        }
        all
    }

    fn describe(&self) -> Vec<(String, String)> {
        let of = |part: &Part| {
            let heading = (!part.has_services()).then(|| ("package".to_owned(), part.name().to_owned()));
            heading.into_iter().chain(part.project().describe())
        };
        self.parts.iter().flat_map(of).collect()
    }
}
