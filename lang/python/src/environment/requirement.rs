//! What a distribution requires on Linux, and which versions the project's lock file holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::minor_version;
use super::packages::{Distribution, normal};
use crate::install::REQUIREMENTS;

/// Nothing matches that an installer could take for an option, a path or an address.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\w[\w.-]*)\s*(?:\[[^\]]*\])?\s*\(?([<>=!~][\w.*+!<>=~, ]*)?\)?\s*(?:;(.*))?$").unwrap()
});
static COMPARISON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^(\w+)\s*([<>=!]=?|not in|in)\s*['"](.*)['"]$"#).unwrap());
const SYSTEM: [(&str, &str); 4] = [
    ("sys_platform", "linux"),
    ("platform_system", "Linux"),
    ("os_name", "posix"),
    ("platform_machine", std::env::consts::ARCH),
];

pub struct Requirement {
    pub name: String,
    pub versions: String,
    marker: String,
}

impl Requirement {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = REQUIREMENT.captures(text.trim())?;
        let part = |at| parts.get(at).map_or("", |it| it.as_str().trim());
        Some(Self { name: normal(part(1)), versions: part(2).replace(' ', ""), marker: part(3).to_owned() })
    }

    pub fn of(distribution: &Distribution) -> impl Iterator<Item = Self> {
        let head = distribution.metadata.lines().take_while(|line| !line.is_empty());
        head.filter_map(|line| Self::parse(line.strip_prefix("Requires-Dist:")?))
    }

    pub fn depends_on_system(&self) -> bool {
        SYSTEM.iter().any(|(name, _)| self.marker.contains(name))
    }

    /// On Linux, under this version of CPython, with no extra.
    pub fn holds(&self, python: (u32, u32)) -> bool {
        self.marker.is_empty() || holds(&self.marker, python)
    }
}

fn holds(marker: &str, python: (u32, u32)) -> bool {
    let marker = marker.trim();
    let split = |word: &str| {
        let is_outermost = |at: &usize| marker[..*at].matches('(').count() == marker[..*at].matches(')').count();
        let at = marker.match_indices(word).map(|it| it.0).find(is_outermost)?;
        Some([&marker[..at], &marker[at + word.len()..]].map(|side| holds(side, python)))
    };
    if let Some([left, right]) = split(" or ") {
        return left || right;
    }
    if let Some([left, right]) = split(" and ") {
        return left && right;
    }
    if let Some(inner) = marker.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
        return holds(inner, python);
    }
    let Some((_, [name, sign, given])) = COMPARISON.captures(marker).map(|it| it.extract()) else { return false };
    let runtime = [("platform_python_implementation", "CPython"), ("implementation_name", "cpython")];
    let order = match SYSTEM.iter().chain(&runtime).find(|it| it.0 == name) {
        Some((_, ours)) if sign.ends_with("in") => return given.contains(ours) == (sign == "in"),
        Some((_, ours)) => Some((*ours).cmp(given)),
        None => minor_version(given).filter(|_| name.starts_with("python_")).map(|given| python.cmp(&given)),
    };
    order.is_some_and(|order| match sign {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => false,
    })
}

/// `==VERSION` for each name that the nearest uv.lock, poetry.lock or pinned requirements hold at one version.
pub fn locked(workspace: &Path, project: &Path) -> BTreeMap<String, String> {
    let of_lock = |file| {
        let lock: toml::Value = toml::from_str(&fs::read_to_string(file).ok()?).ok()?;
        let pin = |it: &toml::Value| Some(format!("{}=={}", it.get("name")?.as_str()?, it.get("version")?.as_str()?));
        Some(lock.get("package")?.as_array()?.iter().filter_map(pin).collect::<Vec<_>>().join("\n"))
    };
    let folders = project.ancestors().take_while(|it| it.starts_with(workspace));
    let lock = folders.flat_map(|it| ["uv.lock", "poetry.lock"].map(|name| it.join(name))).find_map(of_lock);
    let listed = || REQUIREMENTS.map(|name| fs::read_to_string(project.join(name)).unwrap_or_default()).join("\n");
    let text = lock.unwrap_or_else(listed);
    let pins = text.lines().filter_map(|line| Requirement::parse(line.split([';', '#', '\\']).next()?));
    let pins: Vec<_> = pins.filter(|it| it.versions.starts_with("==")).collect();
    let is_only = |pin: &&Requirement| pins.iter().all(|it| it.name != pin.name || it.versions == pin.versions);
    pins.iter().filter(is_only).map(|pin| (pin.name.clone(), pin.versions.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_read_for_linux() {
        for (marker, expected) in [
            (r#"sys_platform == "linux""#, true),
            ("platform_system=='Darwin'", false),
            ("sys_platform != 'win32' and (python_version < '3.9' or os_name == 'posix')", true),
            ("(sys_platform == 'linux' or os_name == 'nt') and (python_full_version >= '3.12.0')", false),
            ("sys_platform not in 'win32 darwin'", true),
            ("sys_platform == 'linux' and extra == 'fast'", false),
        ] {
            let requirement = Requirement::parse(&format!("Some_Name[all] (>=1, <2) ; {marker}")).unwrap();
            assert_eq!((&*requirement.name, &*requirement.versions), ("some-name", ">=1,<2"));
            assert_eq!(requirement.holds((3, 11)), expected, "{marker}");
        }
        assert!(["name @ file:///name.whl", "--index-url x"].iter().all(|it| Requirement::parse(it).is_none()));
    }

    #[test]
    fn a_lock_file_goes_before_pinned_requirements() {
        let home = tempfile::tempdir().unwrap();
        let pins = || Vec::from_iter(locked(home.path(), home.path()).into_iter().map(|(name, pin)| name + &pin));
        fs::write(home.path().join("requirements.txt"), "A==1 \\\r\n  --hash=sha256:00\r\nb>=2\r\n").unwrap();
        assert_eq!(pins(), ["a==1"]);
        let entry = |(name, version)| format!("[[package]]\nname = '{name}'\nversion = '{version}'\n");
        fs::write(home.path().join("uv.lock"), [("a", 3), ("b", 1), ("b", 2)].map(entry).concat()).unwrap();
        assert_eq!(pins(), ["a==3"]);
    }
}
