//! One compiled application, in the form in which it is cached.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::Compiled;

/// Names and contents in turn, each after its length. An entry is a file of `ebin`, or a source file and its error.
pub struct Application(pub Vec<u8>);

impl Application {
    pub fn add(&mut self, name: &[u8], bytes: &[u8]) {
        for part in [name, bytes] {
            self.0.extend((part.len() as u32).to_le_bytes());
            self.0.extend(part);
        }
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let mut rest = &self.0[..];
        let mut part = move || {
            let (length, after) = rest.split_first_chunk()?;
            let (part, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            rest = after;
            Some(part)
        };
        std::iter::from_fn(move || Some((str::from_utf8(part()?).ok()?, part()?)))
    }

    /// Writes it into `library` as OTP expects it, and adds it to `compiled`. The names come from project code.
    pub fn lay(&self, name: &str, library: &Path, private: &Path, compiled: &mut Compiled) -> io::Result<()> {
        let is_plain = |it: &str| !it.is_empty() && !it.contains('/') && !it.starts_with('.');
        if !is_plain(name) {
            return Err(io::Error::other(format!("`{name}` is no name for an application")));
        }
        let ebin = library.join(name).join("ebin");
        fs::create_dir_all(&ebin)?;
        // Workers may run as another user, whatever our umask.
        ebin.ancestors().take(4).try_for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o755)))?;
        let _ = symlink(private, ebin.with_file_name("priv"));
        for (file, bytes) in self.entries() {
            let text = || String::from_utf8_lossy(bytes).into_owned();
            match file.rsplit_once('.') {
                Some((module, "beam")) if is_plain(file) => _ = compiled.beams.insert(module.to_owned(), bytes.into()),
                Some((_, "app")) if is_plain(file) => compiled.applications.push((name.to_owned(), text())),
                _ => {
                    compiled.broken.insert(file.to_owned(), text());
                    continue;
                }
            }
            fs::write(ebin.join(file), bytes)?;
            fs::set_permissions(ebin.join(file), Permissions::from_mode(0o644))?;
        }
        compiled.paths.push(ebin);
        Ok(())
    }
}
