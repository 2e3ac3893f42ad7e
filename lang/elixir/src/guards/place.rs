//! Where a module's guards go, and what the project around them is like.

use std::collections::BTreeSet;
use std::path::Path;

use ecg_lang::writing::words::snake;
use ecg_sandbox::Snapshot;

use crate::Layout;

const USUAL_WIDTH: usize = 98;

fn read(layout: &Layout, path: &str) -> String {
    std::fs::read_to_string(layout.snapshot().root().join(path)).unwrap_or_default()
}

/// The folder of the application that holds a file in an umbrella, with a slash after it. Otherwise nothing.
pub fn application(layout: &Layout, path: &str) -> String {
    let is_application =
        |it: &&Path| !it.as_os_str().is_empty() && layout.snapshot().root().join(it).join("mix.exs").exists();
    let folders = Path::new(path).ancestors().skip(1).filter(|it| it.is_relative() && !it.starts_with("deps"));
    folders.into_iter().find(is_application).map_or(String::new(), |it| format!("{}/", it.display()))
}

fn application_of(layout: &Layout, module: &str) -> String {
    layout.source_of(module).map(|it| application(layout, &it.path)).unwrap_or_default()
}

pub fn path(layout: &Layout, module: &str) -> String {
    // A guard that is tried by itself has a number after its module.
    let own = module.rfind(".apart").map_or(module, |at| &module[..at]);
    let stem = module.split('.').map(snake).collect::<Vec<_>>().join("/");
    format!("{}test/guard/{stem}_test.exs", application_of(layout, own))
}

/// The script that defines a module, which Mix does not load by itself.
pub fn script_of(layout: &Layout, module: &str) -> Option<String> {
    layout.source_of(module).map(|it| it.path.clone()).filter(|it| it.ends_with(".exs"))
}

/// The statement with which the file at `from` loads a script.
pub fn requirement(from: &str, script: &str) -> String {
    let (from, script): (Vec<_>, Vec<_>) = (from.split('/').collect(), script.split('/').collect());
    let shared = from[..from.len() - 1].iter().zip(&script).take_while(|(a, b)| a == b).count();
    let path = "../".repeat(from.len() - 1 - shared) + &script[shared..].join("/");
    format!("Code.require_file({}, __DIR__)", super::literal::text(&path))
}

/// Whether `mix test` may start servers before any test does.
pub fn starts_an_application(layout: &Layout, module: &str) -> bool {
    let folder = application_of(layout, module);
    !folder.is_empty()
        || read(layout, "mix.exs").contains("mod:")
        || read(layout, "test/test_helper.exs").contains("start_link")
}

pub fn has_logger(layout: &Layout, module: &str) -> bool {
    let settings = read(layout, &format!("{}mix.exs", application_of(layout, module)));
    settings.lines().any(|it| it.split('#').next().is_some_and(|code| code.contains(":logger")))
}

/// How long the formatter lets the lines of a file be.
pub fn width(layout: &Layout, path: &str) -> usize {
    let settings = read(layout, &format!("{}.formatter.exs", application(layout, path)));
    let code = settings.lines().filter(|it| !it.trim_start().starts_with('#'));
    let after = code.filter_map(|it| it.split_once("line_length:")).map(|(_, after)| after.trim_start()).next();
    let digits = after.and_then(|it| it.split(|it: char| !it.is_ascii_digit()).next());
    digits.and_then(|it| it.parse().ok()).unwrap_or(USUAL_WIDTH)
}

/// All that tells ExUnit which tests to run and how.
pub fn settings(snapshot: &Snapshot, overlay: &[(String, String)]) -> String {
    let files = snapshot.files().iter().map(|path| path.to_string_lossy().into_owned());
    let is_setting = |path: &String| {
        ["mix.exs", "test_helper.exs", "config/test.exs"].iter().any(|it| path.ends_with(it))
            && !path.starts_with("deps/")
    };
    let paths: BTreeSet<_> = files.chain(overlay.iter().map(|(path, _)| path.clone())).filter(is_setting).collect();
    let text = |path: String| {
        let text = overlay.iter().find(|(it, _)| *it == path).map(|(_, text)| text.clone());
        let text = text.or_else(|| std::fs::read_to_string(snapshot.root().join(&path)).ok()).unwrap_or_default();
        // A new version or dependency changes no test.
        let lines = text.lines().filter(|line| !path.ends_with("mix.exs") || line.contains("test"));
        lines.fold(path.clone(), |all, line| all + line.trim())
    };
    paths.into_iter().map(text).collect()
}
