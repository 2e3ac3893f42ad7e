//! Each part's guards go in its own folder, and run under its own runner.

use std::collections::BTreeMap;

use ecg_sandbox::Sandbox;

use super::{Workspace, by_part};
use crate::{Draft, DraftResult, Fingerprint, Followed, Guard, Guarded, Guards, LangError};

impl Workspace {
    fn holder_or_first<'a>(&self, path: &'a str) -> (usize, &'a str) {
        self.holder(path).unwrap_or((0, path))
    }

    fn guards_at(&self, at: usize) -> &dyn Guards {
        self.parts[at].language.guards()
    }

    fn guards_of(&self, guard: Option<&Guard>) -> &dyn Guards {
        self.guards_at(guard.map_or(0, |guard| self.owner(guard.evidence.target.module())))
    }
}

impl Guards for Workspace {
    fn prefer(&self, runner: &str) {
        self.parts.iter().for_each(|part| part.language.guards().prefer(runner));
    }

    fn command(&self, path: &str) -> String {
        let (at, inner) = self.holder_or_first(path);
        let command = self.guards_at(at).command(inner);
        match path.strip_suffix(inner).unwrap_or_default().trim_end_matches('/') {
            "" => command,
            folder => format!("cd {folder} && {command}"),
        }
    }

    fn path(&self, module: &str) -> String {
        let part = self.part(module);
        part.joined(&part.language.guards().path(module))
    }

    fn proposal_path(&self, module: &str, mark: &str, states_rules: bool) -> Option<String> {
        let part = self.part(module);
        Some(part.joined(&part.language.guards().proposal_path(module, mark, states_rules)?))
    }

    fn holds(&self, path: &str) -> bool {
        self.holder(path).is_some_and(|(at, inner)| self.guards_at(at).holds(inner))
    }

    fn was_written(&self, text: &str, guard: &Guard) -> bool {
        self.guards_of(Some(guard)).was_written(text, guard)
    }

    fn draft(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        self.guards_of(guards.first()).draft(existing, guards, failing)
    }

    fn format(&self, sandbox: &Sandbox, files: Vec<(&str, &mut String)>) -> Result<(), LangError> {
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for (path, text) in files {
            let (at, inner) = self.holder_or_first(path);
            shares.entry(at).or_default().push((inner, text));
        }
        shares.into_iter().try_for_each(|(at, files)| self.guards_at(at).format(sandbox, files))
    }

    fn without(&self, path: &str, text: &str, tests: &[(String, Option<usize>)]) -> Result<String, String> {
        let (at, inner) = self.holder_or_first(path);
        self.guards_at(at).without(inner, text, tests)
    }

    fn follow(&self, sandbox: &Sandbox, files: &[Guarded]) -> Result<Vec<Followed>, LangError> {
        let files = files.iter().map(|file| {
            let (at, inner) = self.holder_or_first(&file.path);
            (at, Guarded { path: inner.to_owned(), ..file.clone() })
        });
        by_part(files, |at, files| {
            let mut all = self.guards_at(at).follow(sandbox, &files)?;
            all.iter_mut().flat_map(|it| it.ids.values_mut()).for_each(|id| *id = self.parts[at].joined(id));
            Ok(all)
        })
    }

    fn support(&self, paths: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for (at, inner) in paths.iter().map(|path| self.holder_or_first(path)) {
            shares.entry(at).or_default().push(inner);
        }
        let of = |(at, paths): (usize, Vec<&str>)| {
            let part = &self.parts[at];
            let files = self.guards_at(at).support(&paths, &|path| read(&part.joined(path)));
            files.into_iter().map(|(path, text)| (part.joined(&path), text))
        };
        shares.into_iter().flat_map(of).collect()
    }

    fn companions(&self, guards: &[Guard], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        let of = |(at, part): (usize, &super::Part)| {
            let own = guards.iter().filter(|guard| self.owner(guard.evidence.target.module()) == at).copied();
            let files = self.guards_at(at).companions(&Vec::from_iter(own), &|path| read(&part.joined(path)));
            files.into_iter().map(|(path, text)| (part.joined(&path), text)).collect::<Vec<_>>()
        };
        self.parts.iter().enumerate().flat_map(of).collect()
    }

    fn fingerprints(&self, path: &str, text: &str) -> Vec<Fingerprint> {
        let (at, inner) = self.holder_or_first(path);
        self.guards_at(at).fingerprints(inner, text)
    }

    fn settings(&self, overlay: &[(String, String)]) -> String {
        let all = self.parts.iter().map(|part| part.language.guards().settings(&part.texts(overlay, self)));
        all.collect::<Vec<_>>().join(" ")
    }

    fn is_isolated(&self, path: &str) -> bool {
        let (at, inner) = self.holder_or_first(path);
        self.guards_at(at).is_isolated(inner)
    }

    fn run(
        &self,
        sandbox: &Sandbox,
        drafts: &[(String, Draft)],
        support: &[(String, String)],
    ) -> Result<Vec<DraftResult>, LangError> {
        let drafts = drafts.iter().map(|(path, draft)| {
            let (at, inner) = self.holder_or_first(path);
            (at, (inner.to_owned(), draft.clone()))
        });
        by_part(drafts, |at, drafts| self.guards_at(at).run(sandbox, &drafts, &self.parts[at].texts(support, self)))
    }
}
