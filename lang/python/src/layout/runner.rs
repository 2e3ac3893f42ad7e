//! What a project runs its tests with.

use super::Layout;
use ecg_lang::Project;

impl Layout {
    /// By the name of its distribution, in lower case and with underscores.
    pub(crate) fn has_installed(&self, name: &str) -> bool {
        // Nothing is known of what an image holds.
        self.environment.in_image && self.environment.sites.is_empty()
            || self.distributions().iter().any(|it| it.to_lowercase().split(['-', '.']).next() == Some(name))
    }

    /// The uppermost manage.py, if Django's settings are known.
    pub(crate) fn manager(&self) -> Option<&str> {
        self.application().django.as_ref()?.settings.as_ref()?;
        let managers = self.files.iter().filter(|file| file.rsplit('/').next() == Some("manage.py"));
        managers.min_by_key(|file| file.len()).map(String::as_str)
    }

    /// Whether its tests are run by `manage.py test`, even if pytest is installed. `added` are files to come.
    pub(crate) fn tests_with_manager(&self, added: &[(String, String)]) -> bool {
        let speaks_of_pytest = |file: &String| match file.rsplit('/').next().unwrap_or_default() {
            "conftest.py" | "pytest.ini" | "pytest.toml" => true,
            "pyproject.toml" | "setup.cfg" | "tox.ini" => self
                .source(file)
                .is_some_and(|text| text.lines().any(|line| line.starts_with('[') && line.contains("pytest"))),
            _ => false,
        };
        self.manager().is_some() && !self.files.iter().chain(added.iter().map(|(path, _)| path)).any(speaks_of_pytest)
    }

    /// Whether `tests/__init__.py` would hide a tests.py, or change the names that other tests are imported by.
    pub(crate) fn has_loose_tests(&self, guards: &str) -> bool {
        let is_loose = |file: &String| {
            file == "tests.py" || file.starts_with("tests/") && file.ends_with(".py") && !file.starts_with(guards)
        };
        !self.files.iter().any(|file| file == "tests/__init__.py") && self.files.iter().any(is_loose)
    }
}
