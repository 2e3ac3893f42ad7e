//! Where a project names its Django settings.

use std::collections::BTreeMap;
use std::fs;

use regex::Regex;

use super::Django;
use crate::layout::Layout;

pub const VARIABLE: &str = "DJANGO_SETTINGS_MODULE";
/// Settings for tests come first: they are the ones that guards will run under.
const PLACES: [&str; 10] = [
    "pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "manage.py",
    "src/manage.py",
    "conftest.py",
    "tests/conftest.py",
    "runtests.py",
];

pub fn find(layout: &Layout, given: Django, variables: &BTreeMap<String, String>) -> Option<Django> {
    if given.settings.is_some() || !given.apps.is_empty() {
        return Some(given);
    }
    let home = layout.home();
    let files = layout.snapshot().files().iter().filter(|file| file.ends_with("manage.py"));
    // One that lies deeper counts only if its folder is imported from, which an example project's is not.
    let deeper = files.map(|file| layout.snapshot().root().join(file));
    let roots = layout.search_path();
    let deeper = deeper.filter(|file| roots.iter().any(|root| file.parent() == Some(root)));
    let mut places = PLACES.iter().map(|place| home.join(place)).chain(deeper);
    let named = places.find_map(|place| named_in(&fs::read_to_string(place).ok()?));
    Some(Django { settings: Some(named.or_else(|| variables.get(VARIABLE).cloned())?), ..given })
}

fn named_in(text: &str) -> Option<String> {
    let assigned = format!(r#"{VARIABLE}(?:["']\]?\s*[,=]\s*["']|[ \t]*[=:][ \t]*["']?)"#);
    let pattern = Regex::new(&format!(r#"(?m)^[^#;\n]*?(?:{assigned}|--ds(?:=| +|", *"))([A-Za-z_][\w.]*)"#));
    Some(pattern.expect("a valid pattern").captures(text)?[1].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_are_found_however_they_are_named() {
        for text in [
            "    os.environ.setdefault(\n  'DJANGO_SETTINGS_MODULE',\n  'shop.test')",
            "os.environ[\"DJANGO_SETTINGS_MODULE\"] = \"shop.test\"",
            "[pytest]\n# DJANGO_SETTINGS_MODULE = old\nDJANGO_SETTINGS_MODULE = shop.test\n",
            "addopts = \"--reuse-db --ds=shop.test\"",
        ] {
            assert_eq!(named_in(text).as_deref(), Some("shop.test"), "{text}");
        }
        assert_eq!(named_in("os.environ.setdefault('DJANGO_SETTINGS_MODULE', chosen)"), None);
    }
}
