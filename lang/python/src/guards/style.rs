//! The project's own conventions, as far as its settings state them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use globset::Glob;
use ruff_python_formatter::{PyFormatOptions, QuoteStyle, format_module_source};

const DEFAULT_WIDTH: u16 = 88;
const PYTEST_SETTINGS: [&str; 5] = ["pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];

#[derive(Debug, Default)]
pub struct Style {
    width: Option<u16>,
    single_quotes: bool,
    pub import_a_line: bool,
    /// Otherwise constants come first, then classes, then the rest.
    pub imports_by_name: bool,
    /// The top-level modules whose imports are sorted as the project's own.
    pub own_modules: BTreeSet<String>,
    /// The names of the files that pytest collects, if the project chose them.
    test_files: Vec<String>,
}

impl Style {
    /// Settings that cannot be read are their own tool's business, and leave the defaults.
    pub fn of(root: &Path) -> Self {
        let text = |name: &str| fs::read_to_string(root.join(name)).ok();
        let table = |name: &str| Some(toml::Value::Table(text(name)?.parse().ok()?));
        let tool = |name: &str| table("pyproject.toml")?.get("tool")?.get(name).cloned();
        let settings = table(".ruff.toml").or_else(|| table("ruff.toml")).or_else(|| tool("ruff"));
        let width =
            [settings.clone(), tool("black")].into_iter().find_map(|tool| tool?.get("line-length")?.as_integer());
        let quotes = settings.as_ref().and_then(|settings| settings.get("format")?.get("quote-style")?.as_str());
        let isort = |key: &str| settings.as_ref()?.get("lint")?.get("isort")?.get(key)?.as_bool();
        let entries = [root.to_owned(), root.join("src")].into_iter().flat_map(fs::read_dir).flatten().flatten();
        let module = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            if entry.path().is_dir() { Some(name) } else { name.strip_suffix(".py").map(str::to_owned) }
        };
        Self {
            width: width.and_then(|width| width.try_into().ok()),
            single_quotes: quotes == Some("single"),
            import_a_line: isort("force-single-line") == Some(true),
            imports_by_name: isort("order-by-type") == Some(false),
            own_modules: entries.filter_map(module).collect(),
            test_files: PYTEST_SETTINGS.iter().find_map(|name| test_files(&text(name)?)).unwrap_or_default(),
        }
    }

    pub fn width(&self) -> usize {
        self.width.unwrap_or(DEFAULT_WIDTH).into()
    }

    /// Source that does not parse is left as it is: running it then says what is wrong.
    pub fn format(&self, source: &str) -> String {
        let mut options = PyFormatOptions::default();
        if let Ok(width) = self.width.unwrap_or(DEFAULT_WIDTH).try_into() {
            options = options.with_line_width(width);
        }
        if self.single_quotes {
            options = options.with_quote_style(QuoteStyle::Single);
        }
        let once = |source: &str| format_module_source(source, options.clone()).map(|printed| printed.into_code());
        // The formatter's first result is not always one that it leaves alone.
        once(source).and_then(|first| once(&first)).unwrap_or_else(|_| source.to_owned())
    }

    /// A name that pytest collects here.
    pub fn test_file(&self, stem: &str) -> String {
        let usual = format!("test_{stem}.py");
        let collects = |pattern: &String| Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(&usual));
        let is_simple = |pattern: &&String| pattern.matches('*').count() == 1 && !pattern.contains(['/', '?', '[']);
        match self.test_files.iter().find(is_simple) {
            Some(pattern) if !self.test_files.iter().any(collects) => pattern.replace('*', stem),
            _ => usual,
        }
    }
}

/// The patterns of `python_files`, which is written much alike in INI and TOML.
fn test_files(settings: &str) -> Option<Vec<String>> {
    let mut lines = settings.lines().skip_while(|line| !line.starts_with("python_files"));
    let first = lines.next()?.split_once(['=', ':'])?.1;
    let all = std::iter::once(first).chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
    let words = all.flat_map(|line| line.split([' ', '\t', '"', '\'', ',', '[', ']']));
    Some(words.filter(|word| word.ends_with(".py")).map(str::to_owned).collect())
}
