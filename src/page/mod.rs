//! The views of `ecg serve` and of `ecg report --html`. They know no server, and hold no logic of their own.
//!
//! What comes from the project goes through [`text`], so it stays text.

mod actions;
mod diagram;
mod diff;
mod document;
pub mod figures;
mod frame;
mod funnel;
pub mod inject;
mod job;
pub mod package;
mod plot;
pub mod promote;
pub mod queue;
pub mod replay;
pub mod report;
pub mod run;
pub mod source;
pub mod text;
mod timeline;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use ecg_lang::Language;

pub use self::frame::content_policy;
pub use self::queue::Filter;
use crate::failure::Result;
use crate::workbench::{Context, Workbench};

pub struct Site<'a> {
    pub context: &'a Context,
    /// Without one, this is the read-only report in one file.
    pub token: Option<&'a str>,
    bench: OnceCell<Workbench<'a>>,
    /// The anchors of the packages and files that the report holds.
    held: RefCell<BTreeSet<String>>,
}

/// The pairs of a query string.
pub type Query = Vec<(&'static str, String)>;

#[derive(Clone)]
pub enum View {
    Queue(Filter),
    Package(String),
    Files,
    File(String),
    Figures,
    Run,
    Inject(Query),
    Promote,
}

impl<'a> Site<'a> {
    pub fn new(context: &'a Context, token: Option<&'a str>) -> Self {
        Self { context, token, bench: OnceCell::new(), held: RefCell::default() }
    }

    pub fn is_live(&self) -> bool {
        self.token.is_some()
    }

    /// Made at first use, since it reads the whole project.
    pub fn bench(&self) -> Result<&Workbench<'a>> {
        if let Some(bench) = self.bench.get() {
            return Ok(bench);
        }
        let bench = Workbench::new(self.context)?;
        Ok(self.bench.get_or_init(|| bench))
    }

    pub fn language(&self) -> Result<&dyn Language> {
        Ok(&*self.bench()?.language)
    }

    /// Whether a link to this package or file leads anywhere.
    fn holds(&self, view: &View) -> bool {
        self.is_live() || self.held.borrow().contains(&view.anchor())
    }

    fn hold(&self, views: impl Iterator<Item = View>) {
        self.held.borrow_mut().extend(views.map(|view| view.anchor()));
    }

    pub fn href(&self, view: &View) -> String {
        if self.is_live() { self.action(&view.path()) } else { format!("#{}", view.anchor()) }
    }

    /// A command to type. A report travels, so it names no folder.
    pub fn command(&self, rest: &str) -> String {
        if self.is_live() { self.context.command(rest) } else { format!("ecg {rest}") }
    }

    /// A path, which may have a query, with the token.
    pub fn action(&self, path: &str) -> String {
        format!("{path}{}token={}", if path.contains('?') { '&' } else { '?' }, self.token.unwrap_or_default())
    }
}

impl View {
    fn path(&self) -> String {
        let (path, query) = match self {
            Self::Queue(filter) => ("/", filter.query()),
            Self::Package(id) => return format!("/package/{id}"),
            Self::Files => ("/files", Vec::new()),
            Self::File(path) => ("/file", vec![("path", path.clone())]),
            Self::Figures => ("/figures", Vec::new()),
            Self::Run => ("/run", Vec::new()),
            Self::Inject(query) => ("/inject", query.clone()),
            Self::Promote => ("/promote", Vec::new()),
        };
        match serde_urlencoded::to_string(query) {
            Ok(query) if !query.is_empty() => format!("{path}?{query}"),
            _ => path.to_owned(),
        }
    }

    /// Its element's id in the report.
    pub fn anchor(&self) -> String {
        match self {
            Self::Queue(_) => "queue".to_owned(),
            Self::Package(id) => id.clone(),
            _ => self.path()[1..].replace("?path=", "/").replace("%2F", "/"),
        }
    }
}
