//! The two sides of a comparison: the project as it is, and as it was or will be.

mod export;
mod surface;

use std::path::{Path, PathBuf};

use ecg_sandbox::Snapshot;

use crate::failure::{Failure, Result};
use crate::git::Repository;
use crate::terminal::{FAINT, Text};
use crate::workbench::{Context, Workbench};
pub use surface::Surface;

#[derive(clap::Args, Clone, Debug, Default)]
#[group(required = true, multiple = false)]
pub struct Against {
    /// Compare with the project at this branch, tag or commit
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Compare with the same code in this older environment
    #[arg(long, value_name = "DIR")]
    pub base_env: Option<PathBuf>,
    /// Compare with the same code after this upgrade, which is made in ecg's cache
    #[arg(long, value_name = "NAME@VERSION")]
    pub upgrade: Option<String>,
}

pub struct Sides<'a> {
    pub old: Workbench<'a>,
    pub new: Workbench<'a>,
    /// What was compared with, as the user named it.
    pub label: String,
    /// The source is the same, and the installed packages differ.
    pub is_upgrade: bool,
}

impl<'a> Sides<'a> {
    pub fn open(context: &'a Context, against: &Against) -> Result<Self> {
        let (old, new, label) = match against {
            Against { base: Some(revision), .. } => {
                (at(context, revision)?, Workbench::new(context)?, revision.clone())
            }
            Against { base_env: Some(folder), .. } => {
                let old = in_environment(context, folder)?;
                (old, Workbench::new(context)?, folder.display().to_string())
            }
            Against { upgrade: Some(wanted), .. } => {
                let new = Workbench::upgraded(context, wanted)?;
                (Workbench::new(context)?, new, format!("before {wanted}"))
            }
            _ => {
                let hint = "name one with `--base REV`, `--base-env DIR` or `--upgrade NAME@VERSION`";
                return Err(Failure::usage("there is nothing to compare with").hint(hint));
            }
        };
        Ok(Self { old, new, label, is_upgrade: against.base.is_none() })
    }
}

/// The project as a revision has it, with today's settings and environment.
pub fn at<'a>(context: &'a Context, revision: &str) -> Result<Workbench<'a>> {
    at_with(context, revision, &[])
}

/// Likewise, with these texts in place of the files at their paths.
pub fn at_with<'a>(context: &'a Context, revision: &str, files: &[(String, String)]) -> Result<Workbench<'a>> {
    let commit = Repository::open(&context.project)?.commit(revision)?;
    Workbench::of(context, context.environment().as_deref(), |source| {
        Snapshot::stand_in(source, |folder, present| {
            for note in export::export(&context.project, &commit, revision, present, folder)? {
                Text::default().line(FAINT, &note).eprint();
            }
            for (path, text) in files {
                let file = folder.join(path);
                // A link of that revision may lead out of the copy.
                if !file.ancestors().take_while(|it| *it != folder).any(Path::is_symlink) {
                    let made = file.parent().map_or(Ok(()), std::fs::create_dir_all);
                    made.and_then(|()| std::fs::write(&file, text)).map_err(|error| {
                        Failure::new(crate::failure::Exit::Broken, format!("cannot add `{path}` to {revision}"))
                            .cause(error)
                    })?;
                }
            }
            Ok(())
        })
    })
}

fn in_environment<'a>(context: &'a Context, typed: &Path) -> Result<Workbench<'a>> {
    let bench = Workbench::in_environment(context, Some(&context.typed_path(typed)));
    bench.map_err(|failure| Failure { hint: failure.hint.map(|hint| hint.replace("`--env", "`--base-env")), ..failure })
}
