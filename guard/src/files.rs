//! Putting changes into the project, or into a patch.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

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

pub(crate) fn apply(project: &Path, changes: &[Change]) -> Result<(), GuardError> {
    let is_stale = |change: &&Change| read(project, &change.path).ok().as_ref() != Some(&change.before);
    if let Some(change) = changes.iter().find(is_stale) {
        return Err(GuardError::Edited { path: project.join(&change.path) });
    }
    changes.iter().try_for_each(|change| write(&project.join(&change.path), &change.after))
}

/// Readers see the old file or the new one, never a part.
pub(crate) fn write(path: &Path, text: &str) -> Result<(), GuardError> {
    let attempt = || {
        // Through a link, so that the link stays one.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let old = fs::metadata(&path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            // A pipe or a device, such as standard output, must not be replaced.
            return fs::write(&path, text);
        }
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        // Created as any other file is, so that the umask decides who may read it.
        let mut file = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
        file.write_all(text.as_bytes())?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    attempt().map_err(|source| GuardError::Unwritable { path: path.to_owned(), source })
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
