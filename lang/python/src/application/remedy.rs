//! What would let a blocked import through.

use super::variables::stand_in;
use ecg_lang::LangError;

const NO_SETTINGS: &str = "name the settings in ecg.ron: `django: (settings: \"mysite.settings\")`, or for an app \
                           that has none: `django: (apps: [\"its_name\"])`";
pub const NO_SERVER: &str = "install PostgreSQL's server (`apt install postgresql`) or put its `postgres` on PATH; ecg \
                         starts its own, but not in an `image`";
/// By words of the reason. The first that fits counts.
const REMEDIES: [(&str, &str); 8] = [
    ("settings are not configured", NO_SETTINGS),
    ("AppRegistryNotReady", NO_SETTINGS),
    ("in INSTALLED_APPS", "add its app to INSTALLED_APPS, or to `django: (apps: [..])` in ecg.ron"),
    ("whose server ecg did not find", NO_SERVER),
    ("PostgreSQL does not start", "it needs version 13 or later, 100 MB of `disk_mb` and a temp folder open to all"),
    ("`setup` function", "mend it, or change `setup` in ecg.ron"),
    ("No module named", "install it in the project's environment, or name the right one with `--env DIR`"),
    ("Django cannot be set up", "name settings that work in a sandbox: `django: (settings: \"..\")` in ecg.ron"),
];

pub fn blocked(reason: String) -> LangError {
    let hint = REMEDIES.iter().find(|(words, _)| reason.contains(words)).map(|(_, hint)| (*hint).to_owned());
    LangError::Blocked { reason, hint }
}

pub fn lacking(mut variables: Vec<String>) -> LangError {
    variables.sort();
    let entries: Vec<_> = variables.iter().map(|name| format!("{name:?}: {:?}", stand_in(name))).collect();
    let lines = format!("sandbox: (variables: {{{}}})", entries.join(", "));
    LangError::Blocked {
        reason: format!("its import needs variables that the sandbox does not have: {}", variables.join(", ")),
        hint: Some(format!("list them in .env.example, or give stand-ins in ecg.ron: `{lines}`")),
    }
}
