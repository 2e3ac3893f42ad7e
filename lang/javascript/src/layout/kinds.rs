//! What a file is for, by its path in its package.

use ecg_lang::workspace::{VENDORED, is_generated};

pub const EXTENSIONS: [&str; 8] = [".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts"];

const TEST_FOLDERS: [&str; 9] =
    ["test", "tests", "__tests__", "__mocks__", "__fixtures__", "spec", "e2e", "cypress", "test-d"];
const TEST_WORDS: [&str; 6] = ["test", "spec", "e2e-spec", "test-d", "cy", "guard"];
/// Anywhere, these hold what is served, shown or made.
#[rustfmt::skip]
const ASIDE: &[&str] = &[
    "dist", "coverage", "generated", "__generated__", "migrations", "fixtures", "examples", "example", "static",
    "staticfiles", "bower_components", "storybook-static", "htmlcov", "_static", "_build",
];
/// Deeper down, these may be parts of the code.
#[rustfmt::skip]
const ASIDE_AT_TOP: &[&str] = &[
    "build", "out", "target", "public", "assets", "templates", "scripts", "script", "tools", "bin", "docs", "doc",
    "demo", "demos", "bench", "benchmark", "benchmarks", "perf", "website", "site", "tmp",
];
const TOOLING_WORDS: [&str; 7] = ["config", "conf", "setup", "workspace", "preset", "bench", "build"];
const TOOLING_STEMS: [&str; 7] = ["gulpfile", "gruntfile", "jakefile", "dangerfile", "build", "bench", "benchmark"];

/// Code or declarations.
pub fn is_script(path: &str) -> bool {
    EXTENSIONS.iter().any(|extension| path.ends_with(extension))
}

pub fn is_typescript(path: &str) -> bool {
    [".ts", ".tsx", ".mts", ".cts"].iter().any(|extension| path.ends_with(extension))
}

pub fn is_declaration(path: &str) -> bool {
    is_typescript(path) && stem(path).ends_with(".d")
}

pub fn is_code(path: &str) -> bool {
    is_script(path) && !is_declaration(path)
}

pub fn is_props(path: &str) -> bool {
    is_code(path) && stem(path).ends_with(".props")
}

pub fn is_test(path: &str) -> bool {
    let (folders, name) = parts(path);
    let stem = stem(name);
    folders.split('/').any(|folder| TEST_FOLDERS.contains(&folder))
        || stem.split('.').skip(1).any(|word| TEST_WORDS.contains(&word))
        || matches!(stem, "test" | "tests" | "setupTests")
        || stem.starts_with("test-")
        || stem.ends_with("_test")
        || stem.ends_with("-test")
}

/// Whether it is in a place for what is not the package's own source.
pub fn is_aside(path: &str) -> bool {
    let folders = parts(path).0;
    let is_aside = |folder: &str| folder.starts_with('.') || ASIDE.contains(&folder) || VENDORED.contains(&folder);
    folders.split('/').any(is_aside) || folders.split('/').next().is_some_and(|top| ASIDE_AT_TOP.contains(&top))
}

/// Whether it is a module that people wrote for the package to run.
pub fn is_source(path: &str) -> bool {
    let (folders, name) = parts(path);
    let has_word = |words: &[&str]| stem(name).split('.').skip(1).any(|word| words.contains(&word));
    let is_tooling = has_word(&TOOLING_WORDS) || TOOLING_STEMS.contains(&stem(name).to_lowercase().as_str());
    is_code(path)
        && !(is_test(path) || is_props(path) || is_aside(path) || name.starts_with('.'))
        && !has_word(&["min", "bundle", "stories", "story", "gen", "generated", "bench"])
        && !(is_tooling && folders.is_empty())
}

/// Whether a tool wrote this text.
pub fn is_made(text: &str) -> bool {
    let is_mapped = text.trim_end().lines().next_back().is_some_and(|it| it.starts_with("//# sourceMappingURL="));
    is_generated(text) || is_mapped || text.len() > 2000 && text.len() / text.lines().count() > 400
}

/// The path without its last extension.
pub fn stem(path: &str) -> &str {
    EXTENSIONS.iter().find_map(|extension| path.strip_suffix(extension)).unwrap_or(path)
}

fn parts(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
