//! What must happen before a guard imports the application, so that it is green on a fresh machine.

use std::collections::BTreeMap;

use super::dialect::Dialect;
use super::file::Existing;
use super::imports::Imports;
use super::literal;
use super::style::Style;
use crate::application::{Application, Django};

const TEST_DATABASES: &str = r#"# A test database, for a runner that makes none of its own.
if not hasattr(mail, "outbox") and "pytest_django" not in sys.modules:
    utils.setup_test_environment()
    atexit.register(utils.teardown_databases, utils.setup_databases(0, False), 0)
"#;

const TABLE: &str = "STAND_INS = {\n";
const LENDING: &str = r#"@contextlib.contextmanager
def stand_ins():
    with pytest.MonkeyPatch.context() as patch:
        for name in STAND_INS.keys() - os.environ.keys():
            patch.setenv(name, STAND_INS[name])
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    with stand_ins():
        yield


@pytest.fixture(autouse=True)
def with_stand_ins():
    with stand_ins():
        yield
"#;

/// Statements, how to tell that a file has them, and the symbols that they use.
struct Part {
    text: String,
    sign: String,
    symbols: &'static [&'static str],
}

fn variable(name: &str, value: &str) -> Part {
    let sign = format!("os.environ.setdefault({},", literal::text(name, false));
    Part { text: format!("{sign} {})\n", literal::text(value, true)), sign, symbols: &["os:"] }
}

/// The settings that the worker gives to apps that come without a project.
fn settings_for(django: &Django) -> String {
    let usual = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "sites", "humanize"];
    let mut apps = usual.map(|name| format!("django.contrib.{name}")).to_vec();
    apps.extend(django.apps.iter().filter(|app| !apps.contains(app)).cloned().collect::<Vec<_>>());
    let apps = apps.iter().map(|app| literal::text(app, false)).collect::<Vec<_>>().join(", ");
    let urls = django.urls.as_ref().map_or("None".to_owned(), |urls| literal::text(urls, false));
    format!(
        r#"if not settings.configured and "DJANGO_SETTINGS_MODULE" not in os.environ:
    settings.configure(
        SECRET_KEY="stand-in", INSTALLED_APPS=[{apps}], ROOT_URLCONF={urls},
        DATABASES={{"default": {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}}},
        TEMPLATES=[{{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True, "OPTIONS": {{
            "context_processors": ["django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth", "django.contrib.messages.context_processors.messages"]
        }}}}],
        SITE_ID=1, STATIC_URL="/static/", USE_TZ=True,
    )
"#
    )
}

/// The variables, and what comes after them.
fn parts(application: &Application, dialect: Dialect) -> [Vec<Part>; 2] {
    let mut variables: Vec<_> = application.variables.iter().map(|(name, value)| variable(name, value)).collect();
    let mut calls = Vec::new();
    let mut call = |text: String, sign: &str, symbols| calls.push(Part { text, sign: sign.to_owned(), symbols });
    if let Some(django) = &application.django {
        match &django.settings {
            Some(settings) => variables.push(variable("DJANGO_SETTINGS_MODULE", settings)),
            None => call(settings_for(django), "settings.configure(", &["os:", "django.conf:settings"][..]),
        }
        call("if not apps.ready:\n    django.setup()\n".to_owned(), "django.setup()", &["django:", "django.apps:apps"]);
        if dialect == Dialect::Unittest {
            let symbols = &["atexit:", "sys:", "django.core:mail", "django.test:utils"];
            call(TEST_DATABASES.to_owned(), "setup_databases(", symbols);
        }
    }
    if let Some((module, function)) = application.setup.as_ref().and_then(|setup| setup.split_once(':')) {
        let text = format!("importlib.import_module({}).{function}()\n", literal::text(module, false));
        call(text.clone(), &text, &["importlib:"]);
    }
    [variables, calls]
}

/// Sets the variables only while guards are imported or run, or they would win over the `.env` of other tests.
fn lending(text: &str, variables: &BTreeMap<String, String>, style: &Style) -> String {
    let listed = text.split_once(TABLE).map_or("", |(_, rest)| rest);
    let is_new = |name: &str| ['"', '\''].iter().all(|quote| !listed.contains(&format!("{quote}{name}{quote}:")));
    let entry = |(name, value): (&String, &String)| {
        format!("    {}: {},\n", literal::text(name, false), literal::text(value, true))
    };
    let entries: String = variables.iter().filter(|(name, _)| is_new(name)).map(entry).collect();
    if entries.is_empty() || text.contains(TABLE) {
        return text.replacen(TABLE, &format!("{TABLE}{entries}"), 1);
    }
    let mut imports = Imports::default();
    ["contextlib:", "os:", "pytest:"].into_iter().for_each(|module| _ = imports.symbol(module.into()));
    let comment = "# Stand-ins for what importing the project needs. Your other tests do not see them.";
    let added = style.format(&format!("{comment}\n{TABLE}{entries}}}\n\n\n{LENDING}"));
    Existing::importing(&format!("{}\n\n\n{added}", text.trim_end()), imports, style)
}

/// The text of the file that the runner imports first, with whatever it still lacks.
pub fn completed(text: &str, application: &Application, dialect: Dialect, style: &Style) -> String {
    if dialect != Dialect::Unittest && application.django.is_none() && application.setup.is_none() {
        return lending(text, &application.variables, style);
    }
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '"' || c == '\'', "");
    let (known, mut imports) = (bare(text), Imports::default());
    let [variables, calls] = parts(application, dialect).map(|parts| {
        let missing = parts.into_iter().filter(|part| !known.contains(&bare(&part.sign)));
        let source = |part: Part| {
            part.symbols.iter().for_each(|symbol| _ = imports.symbol((*symbol).into()));
            style.format(&part.text)
        };
        missing.map(source).collect::<String>()
    });
    if variables.is_empty() && calls.is_empty() {
        return text.to_owned();
    }
    // Both come before any hook, and a new variable before the calls that may read it.
    let end = text.find("\n\ndef ").unwrap_or(text.len());
    let (head, hooks) = text.split_at(end);
    let first = head.find("\nos.environ.setdefault(").map(|at| at + 1);
    let head = match first {
        Some(at) => [&head[..at], &variables, &head[at..]].concat(),
        None if variables.is_empty() => head.to_owned(),
        None => format!("{head}\n# Stand-ins for what importing the project needs.\n{variables}"),
    };
    let gap = if calls.is_empty() { "" } else { "\n" };
    Existing::importing(&format!("{head}{gap}{calls}{hooks}"), imports, style)
}
