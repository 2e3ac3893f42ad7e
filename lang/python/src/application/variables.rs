//! Stand-in values for the variables that a project needs. The real ones are not in the snapshot.

use std::collections::BTreeMap;
use std::fs;

use regex::Regex;

use crate::layout::Layout;

#[rustfmt::skip]
const EXAMPLES: [&str; 10] = [
    ".env.example", ".env.sample", ".env.template", ".env.dist", ".env-example", ".env-sample", ".env_example",
    "env.example", "example.env", "sample.env",
];
/// These belong to the sandbox, or to the world's conditions.
const RESERVED: [&str; 9] = ["PATH", "HOME", "TMPDIR", "USER", "TZ", "LANG", "LC_", "LD_", "PYTHON"];

pub fn of_example(layout: &Layout) -> BTreeMap<String, String> {
    let folders = [layout.home().to_owned(), layout.snapshot().root().to_owned()];
    let mut files = folders.iter().flat_map(|folder| EXAMPLES.map(|name| folder.join(name)));
    files.find_map(|file| fs::read_to_string(file).ok()).map(|text| parse(&text)).unwrap_or_default()
}

fn parse(text: &str) -> BTreeMap<String, String> {
    // The library would fill `$NAME` from ecg's own environment, which may hold secrets.
    const DOLLAR: &str = "\u{e000}";
    let reference = Regex::new(&format!(r"{DOLLAR}\{{(\w+)(?::?-([^}}]*))?\}}")).expect("a valid pattern");
    let text = text.trim_start_matches('\u{feff}').replace('$', DOLLAR);
    let mut found = BTreeMap::<String, String>::new();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        let (name, value) = match entry {
            Ok(entry) => entry,
            // Examples often hold words without quotes.
            Err(dotenvy::Error::LineParse(rest, _)) => match text.lines().find_map(|line| unquoted(line, &rest)) {
                Some(entry) => entry,
                None => continue,
            },
            Err(_) => break,
        };
        let earlier = |named: &regex::Captures| {
            let default = named.get(2).map(|it| it.as_str().to_owned());
            found.get(&named[1]).cloned().or(default).unwrap_or_else(|| stand_in(&named[1]).to_owned())
        };
        let value = reference.replace_all(&value, earlier).replace(DOLLAR, "$").replace('\0', "");
        let is_blank = value.is_empty() || value.starts_with('<') && value.ends_with('>');
        let is_reserved = |it: &&str| name == *it || (it.ends_with('_') || *it == "PYTHON") && name.starts_with(it);
        if !RESERVED.iter().any(is_reserved) {
            let value = if is_blank { stand_in(&name).to_owned() } else { value };
            found.insert(name, value);
        }
    }
    found
}

fn unquoted(line: &str, rest: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=').filter(|(_, value)| value.trim() == rest.trim())?;
    let name = name.trim_start_matches("export ").trim();
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_name.then(|| (name.to_owned(), value.split(" #").next().unwrap_or_default().trim().to_owned()))
}

/// A value that code which reads a variable of this name is likely to accept.
pub fn stand_in(name: &str) -> &'static str {
    let name = name.to_uppercase();
    let words: Vec<_> = name.split('_').collect();
    let has = |some: &[&str]| words.iter().any(|word| some.contains(word));
    let ends = |some: &[&str]| words.last().is_some_and(|word| some.contains(word));
    match () {
        // An empty one turns reporting off.
        _ if has(&["SENTRY"]) && ends(&["DSN"]) => "",
        _ if ends(&["URL", "URI", "DSN", "ENDPOINT", "ORIGIN", "ORIGINS"]) => match () {
            _ if has(&["POSTGRES", "POSTGRESQL", "PG"]) => "postgresql://stand-in@db.invalid/stand-in",
            _ if has(&["DATABASE", "DB", "SQLALCHEMY"]) => "sqlite:///:memory:",
            _ if has(&["REDIS", "CACHE", "BROKER"]) => "redis://redis.invalid:6379/0",
            _ => "https://service.invalid",
        },
        _ if ends(&["PORT"]) => "8000",
        _ if ends(&["HOST", "HOSTS", "HOSTNAME", "DOMAIN", "SERVER"]) => "service.invalid",
        _ if ends(&["KEY", "SECRET", "TOKEN", "PASSWORD", "SALT"]) => "stand-in-0123456789-0123456789-0123456789",
        _ if has(&["DEBUG", "ENABLE", "ENABLED", "DISABLE", "USE", "IS", "TLS", "SSL"]) => "false",
        _ if ends(&["TIMEOUT", "SECONDS", "MINUTES", "DAYS", "TTL", "SIZE", "COUNT", "LIMIT", "RETRIES"]) => "10",
        _ if has(&["MAX", "MIN", "WORKERS"]) || ends(&["ID", "RATE"]) => "1",
        _ if ends(&["EMAIL", "FROM", "SENDER"]) => "someone@example.com",
        _ if ends(&["LEVEL"]) => "INFO",
        _ if ends(&["TIMEZONE", "ZONE"]) => "UTC",
        _ => "stand-in",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_is_completed_without_our_own_environment() {
        let found = parse("A=1 # one\nDB_PORT=\nB=${A}-${HOME}-$PATH\nTITLE=My shop\nPATH=/bin\nexport C='x y'\n");
        let found: Vec<_> = found.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(found, ["A=1", "B=1-stand-in-$PATH", "C=x y", "DB_PORT=8000", "TITLE=My shop"]);
    }
}
