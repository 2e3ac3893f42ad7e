//! Projects on disk, and their catalogs as text.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ecg_evidence::{Action, Basis, Case, Catalog, Conditions, Known, Passing, Shape, Signature, Step, Value};
use ecg_lang::{Build, LangError, Language};
use ecg_python::{Environment, Python};
use ecg_sandbox::{Choice, Policy, Sandbox, Snapshot};
use globset::GlobSet;
use tempfile::TempDir;

pub fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), files);
    folder
}

pub fn write(folder: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), text).unwrap();
    }
}

pub fn open(project: &Path, environment: Option<&Path>) -> (Python, Policy) {
    let environment = Environment::find(project, environment, false).unwrap();
    let needs = environment.needs();
    let snapshot = Arc::new(Snapshot::take(project, &needs.readable).unwrap());
    let policy = Policy::new(snapshot.clone());
    let policy = Policy { readable: needs.readable, programs: needs.programs, variables: needs.variables, ..policy };
    (Python::new(project, environment, snapshot), policy)
}

pub fn catalog_in(project: &Path, environment: Option<&Path>, target: &str) -> Result<Catalog, LangError> {
    let (python, policy) = open(project, environment);
    let selection = python.project().select(&[target.to_owned()], &GlobSet::empty())?.remove(0);
    let sandbox = Sandbox::open(Choice::Local, policy)?;
    let mut session = python.start(&sandbox, &Conditions::baseline(), Build::Instrumented)?;
    session.load(&selection)?;
    session.catalog(Some(Duration::from_secs(60)))
}

pub fn catalog_of(source: &str) -> Catalog {
    catalog_in(project(&[("shop.py", source)]).path(), None, "shop").unwrap()
}

/// One line for each target. A shape is marked `doc`, `seen` or `guess` unless it is declared.
pub fn targets(catalog: &Catalog) -> String {
    let lines: Vec<_> = catalog.targets.iter().map(|target| signature(catalog, &catalog.signatures[target])).collect();
    lines.join("\n")
}

pub fn signature(catalog: &Catalog, signature: &Signature) -> String {
    let parameters = signature.parameters.iter().map(|parameter| {
        let stars = match parameter.passing {
            Passing::Rest => "*",
            Passing::NamedRest => "**",
            _ => "",
        };
        let mark = if parameter.required || !stars.is_empty() { "" } else { "?" };
        let mut told: Vec<_> = parameter.shapes.iter().map(|it| known(catalog, it)).collect();
        told.extend((!parameter.values.is_empty()).then(|| format!("try {}", values(&parameter.values))));
        format!("{stars}{}{mark}{}{}", parameter.name, if told.is_empty() { "" } else { ": " }, told.join("; "))
    });
    let returns = signature.returns.as_ref().map(|it| format!(" -> {}", known(catalog, it))).unwrap_or_default();
    let raises = signature.raises.iter().map(|error| format!(" raises {error}")).collect::<String>();
    let how = match &signature.action {
        Action::Call(_) | Action::Method(_) => String::new(),
        Action::Operate(operation) => format!(" as {operation:?}"),
        other => format!(" as {}", format!("{other:?}").split('(').next().unwrap()),
    };
    format!("{}({}){returns}{raises}{how}", signature.symbol.path(), parameters.collect::<Vec<_>>().join(", "))
}

fn known(catalog: &Catalog, known: &Known) -> String {
    let basis = match known.basis {
        Basis::Declared => "",
        Basis::Documented => "doc ",
        Basis::Observed => "seen ",
        Basis::Guessed => "guess ",
    };
    format!("{basis}{}", shape(catalog, &known.shape))
}

fn shape(catalog: &Catalog, it: &Shape) -> String {
    let inner = |it: &Shape| shape(catalog, it);
    let all = |shapes: &[Shape], separator| shapes.iter().map(inner).collect::<Vec<_>>().join(separator);
    let bound = |bound: Option<String>| bound.unwrap_or_default();
    match it {
        Shape::Int { min: None, max: None } => "Int".to_owned(),
        Shape::Int { min, max } => {
            format!("Int({}..{})", bound(min.map(|n| n.to_string())), bound(max.map(|n| n.to_string())))
        }
        Shape::Float { min: None, max: None } => "Float".to_owned(),
        Shape::Float { min, max } => {
            format!("Float({}..{})", bound(min.map(String::from)), bound(max.map(String::from)))
        }
        Shape::Pattern(pattern) => format!("/{pattern}/"),
        Shape::List(item) => format!("[{}]", inner(item)),
        Shape::Set(item) => format!("{{{}}}", inner(item)),
        Shape::Repeated(item) => format!("({}, ...)", inner(item)),
        Shape::Tuple(items) => format!("({})", all(items, ", ")),
        Shape::Map(key, value) => format!("{{{}: {}}}", inner(key), inner(value)),
        Shape::Table(table) => format!("{:?}", table.form),
        Shape::Record(fields) => {
            let fields = fields
                .iter()
                .map(|it| format!("{}{}={}", it.name, if it.required { "" } else { "?" }, inner(&it.shape)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Shape::Union(parts) => all(parts, " | "),
        Shape::OneOf(choices) => format!("<{}>", values(choices)),
        Shape::Instance(class) => class.path().to_owned(),
        Shape::Made(maker) if maker.module() == "made" => {
            let made = signature(catalog, &catalog.signatures[maker]);
            made.replacen(maker.path(), maker.path().split('_').next().unwrap(), 1)
        }
        Shape::Made(maker) => format!("{}()", maker.path()),
        Shape::Callback(result) => format!("fn({})", inner(result)),
        plain => format!("{plain:?}"),
    }
}

pub fn values(all: &[Value]) -> String {
    if all.len() > 6 && all.iter().any(|it| matches!(it, Value::Code(_))) {
        return format!("{} ...", value(&all[0]));
    }
    all.iter().map(value).collect::<Vec<_>>().join(" ")
}

fn value(it: &Value) -> String {
    match it {
        Value::Int(number) => number.to_string(),
        Value::Float(number) => String::from(*number),
        Value::Bool(flag) => flag.to_string(),
        Value::Text(text) => format!("{text:?}"),
        Value::List(items) => format!("[{}]", values(items)),
        Value::Tuple(items) => format!("({})", values(items)),
        Value::Map(pairs) => format!(
            "{{{}}}",
            pairs.iter().map(|(k, v)| format!("{}: {}", value(k), value(v))).collect::<Vec<_>>().join(" ")
        ),
        Value::Named(symbol) => symbol.path().to_owned(),
        Value::Code(code) => format!("`{code}`"),
        Value::Result(index) => format!("#{index}"),
        Value::Make(made) => step(made),
        other => format!("{other:?}"),
    }
}

fn step(step: &Step) -> String {
    let arguments = step
        .arguments
        .iter()
        .map(|it| format!("{}{}", it.name.map(|name| format!("{name}=")).unwrap_or_default(), value(&it.value)));
    let name = match (step.signature, &step.action) {
        (Some(signature), _) => signature.path().to_owned(),
        (None, Action::Call(callee)) => callee.path().to_owned(),
        (None, action) => format!("{action:?}"),
    };
    format!("{name}({})", arguments.collect::<Vec<_>>().join(", "))
}

pub fn examples(catalog: &Catalog) -> String {
    let line = |case: &Case| case.steps.iter().map(step).collect::<Vec<_>>().join("; ");
    catalog.examples.iter().map(line).collect::<Vec<_>>().join("\n")
}
