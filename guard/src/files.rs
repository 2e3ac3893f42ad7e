//! Putting changes into the project, or into a patch.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use similar::TextDiff;

use crate::GuardError;

pub(crate) struct Change {
    /// Relative to the project.
    pub path: String,
    pub before: Option<String>,
    pub after: String,
}

/// `None` if there is no such file.
pub(crate) fn read(project: &Path, path: &str) -> io::Result<Option<String>> {
    match fs::read_to_string(project.join(path)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        text => text.map(Some),
    }
}

/// Every file is written out before the first takes its place, so a full disk changes none.
pub(crate) fn apply(project: &Path, changes: &[Change]) -> Result<(), GuardError> {
    let is_stale = |change: &&Change| read(project, &change.path).ok().as_ref() != Some(&change.before);
    if let Some(change) = changes.iter().find(is_stale) {
        return Err(GuardError::Edited { path: project.join(&change.path) });
    }
    // Of two changes to one file the later counts, and they would share a draft.
    let places = BTreeMap::from_iter(changes.iter().enumerate().map(|(at, change)| (&change.path, at)));
    let last = changes.iter().enumerate().filter(|(at, change)| places[&change.path] == *at);
    let drafts = last.map(|(_, change)| Draft::new(&project.join(&change.path), &change.after));
    drafts.collect::<Result<Vec<_>, _>>()?.into_iter().try_for_each(Draft::publish)
}

/// Readers see the old file or the new one, never a part.
pub(crate) fn write(path: &Path, text: &str) -> Result<(), GuardError> {
    if fs::metadata(path).is_ok_and(|old| !old.is_file()) {
        // A pipe or a device, such as standard output, must not be replaced.
        return fs::write(path, text).map_err(unwritable(path));
    }
    Draft::new(path, text)?.publish()
}

/// A file beside its place. Its name is always the same, so the next write takes away what a kill left.
struct Draft {
    file: PathBuf,
    place: PathBuf,
}

impl Draft {
    fn new(path: &Path, text: &str) -> Result<Self, GuardError> {
        let attempt = || {
            // Through a link, so that the link stays one.
            let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let name = place.file_name().unwrap_or_default().display();
            let draft = Self { file: place.with_file_name(format!(".{name}.ecg-draft")), place };
            draft.place.parent().map_or(Ok(()), fs::create_dir_all)?;
            _ = fs::remove_file(&draft.file);
            // Created as any other file is, so that the umask decides who may read it.
            let mut file = fs::File::create_new(&draft.file)?;
            file.write_all(text.as_bytes())?;
            if let Ok(old) = fs::metadata(&draft.place) {
                file.set_permissions(old.permissions())?;
            }
            Ok(draft)
        };
        attempt().map_err(unwritable(path))
    }

    fn publish(self) -> Result<(), GuardError> {
        fs::rename(&self.file, &self.place).map_err(unwritable(&self.place))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.file);
    }
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> GuardError {
    move |source| GuardError::Unwritable { path: path.to_owned(), source }
}

/// Paths start at the top of the repository, which is how git reads them from any of its folders.
pub(crate) fn patch(project: &Path, changes: &[Change]) -> String {
    let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
    let top = project.ancestors().find(|folder| folder.join(".git").exists());
    let within = top.and_then(|top| project.strip_prefix(top).ok()).unwrap_or(Path::new(""));
    let mut patch = String::new();
    for change in changes {
        let [old, new] = ["a", "b"].map(|side| quoted(&Path::new(side).join(within).join(&change.path)));
        patch += &format!("diff --git {old} {new}\n");
        let old = if change.before.is_some() { &old } else { "/dev/null" };
        if change.before.is_none() {
            patch += "new file mode 100644\n";
        }
        let diff = TextDiff::from_lines(change.before.as_deref().unwrap_or_default(), &change.after);
        patch += &diff.unified_diff().header(old, &new).to_string();
    }
    patch
}

/// A path as git spells it in a patch.
fn quoted(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let spell = |byte: &u8| if is_plain(byte) { char::from(*byte).to_string() } else { format!("\\{byte:03o}") };
    let spelled: String = bytes.iter().map(spell).collect();
    if bytes.iter().all(is_plain) { spelled } else { format!("\"{spelled}\"") }
}
