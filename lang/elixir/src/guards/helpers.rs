//! The private functions that a file of guards holds if its tests call them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

/// Each by its name, with its comment.
static HELPERS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let named = |code: &'static str| Some((code.split_once("defp ")?.1.split(['(', ' ']).next()?, code));
    include_str!("helpers.exs.txt").split_inclusive("\n  end\n").filter_map(named).collect()
});

pub fn is_helper(name: &str) -> bool {
    HELPERS.iter().any(|(it, _)| *it == name)
}

/// The code of these helpers and of those that they call, but for the ones that are `present`.
pub fn code(mut wanted: BTreeSet<&'static str>, present: &[&str]) -> String {
    let mut count = 0;
    while count != wanted.len() {
        count = wanted.len();
        let code: String = HELPERS.iter().filter(|(name, _)| wanted.contains(name)).map(|(_, code)| *code).collect();
        wanted.extend(HELPERS.iter().map(|(name, _)| *name).filter(|name| code.contains(&format!(" {name}("))));
    }
    let missing = HELPERS.iter().filter(|(name, _)| wanted.contains(name) && !present.contains(name));
    missing.map(|(_, code)| format!("\n{}", code.trim_start_matches('\n'))).collect()
}
