//! Turns the event stream into a progress bar, and announces each bug or change as soon as it is confirmed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use ecg_evidence::{Event, Evidence, Stage};
use ecg_lang::Language;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Text, change, count, finding};
use crate::served::{self, Counts, News};

const STEPS: u64 = 1000;
const BETWEEN_COUNTS: Duration = Duration::from_millis(200);

pub struct Progress<'a> {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    /// `None` when stdout is not for people, or bugs are not the command's business.
    language: Option<&'a dyn Language>,
    span: Option<(Instant, Instant)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    modules: usize,
    finished: usize,
    cases: u64,
    /// By module: the most that any one search of it has reached.
    branches: BTreeMap<String, usize>,
    told: Option<Instant>,
    doing: String,
    stored: BTreeSet<String>,
    announced: BTreeSet<String>,
}

impl State {
    fn counts(&self) -> Counts {
        let branches = self.branches.values().copied().reduce(|a, b| a + b);
        Counts { modules: self.modules, finished: self.finished, cases: self.cases, branches }
    }
}

impl<'a> Progress<'a> {
    pub fn start(language: Option<&'a dyn Language>, deadline: Option<Instant>) -> Self {
        let style = ProgressStyle::with_template("[{bar:20}] {elapsed:>3}  {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new(STEPS).with_style(style.progress_chars("=> "));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, language, span: deadline.map(|deadline| (Instant::now(), deadline)), state: Mutex::default() }
    }

    pub fn hear(&self, event: Event) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let is_frequent = matches!(event, Event::Cases(_));
        match event {
            Event::Started { modules } => (state.modules, state.finished) = (modules, 0),
            Event::Stage { module, stage } => {
                let verb = match stage {
                    Stage::Loading => "loading",
                    Stage::Exploring => "exploring",
                    Stage::Converging => "converging",
                };
                state.doing = format!("{verb} {}", super::clip(&module, 60));
                served::tell(|| News::Doing(state.doing.clone()));
            }
            Event::Cases(cases) => state.cases += cases,
            Event::Branches { module, reached } => {
                let most = state.branches.entry(module).or_default();
                *most = reached.max(*most);
            }
            Event::Stored(evidence) => {
                served::tell(|| News::Found((&*evidence).into()));
                state.stored.insert(evidence.id.clone());
                self.announce_once(&mut state, &evidence);
            }
            Event::ModuleFinished(_) => state.finished += 1,
        }
        if !is_frequent || state.told.is_none_or(|told| told.elapsed() > BETWEEN_COUNTS) {
            state.told = Some(Instant::now());
            served::tell(|| News::Counts(state.counts()));
        }
        if !self.bar.is_hidden() {
            let by_work = state.finished as f64 / state.modules.max(1) as f64;
            let by_time = self.span.map_or(0.0, |(start, end)| start.elapsed().div_duration_f64(end - start).min(1.0));
            self.bar.set_position((by_work.max(by_time) * STEPS as f64) as u64);
            self.bar.set_message(format!("{}, {}", count(state.cases, "case"), state.doing));
        }
    }

    /// Announces an open bug or change, unless that has been done.
    pub fn announce(&self, evidence: &Evidence) {
        served::tell(|| News::Found(evidence.into()));
        self.announce_once(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner), evidence);
    }

    /// Whether this command stored the package.
    pub fn stored(&self, id: &str) -> bool {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).stored.contains(id)
    }

    pub fn say(&self, doing: &'static str) {
        served::tell(|| News::Doing(doing.to_owned()));
        self.bar.set_message(doing);
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    fn announce_once(&self, state: &mut State, evidence: &Evidence) {
        if let Some(language) = self.language
            && (evidence.is_open_bug() || evidence.is_open_change())
            && state.announced.insert(evidence.id.clone())
        {
            let mut text = Text::default();
            finding::describe(&mut text, language, evidence);
            change::describe(&mut text, language, evidence);
            self.bar.suspend(|| text.print());
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.finish();
    }
}
