//! A snapshot, its sandbox and its workers, kept warm on a thread of their own until the project changes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use ecg_converge::context::{Snippets, Stamp, Surveys};
use ecg_converge::{Lab, Limit};
use ecg_evidence::{Event, Selection};
use ecg_sandbox::Sandbox;

use super::tool::Call;
use crate::failure::{Exit, Failure, Result};
use crate::workbench::{Context, Workbench};

const TICK: Duration = Duration::from_millis(50);

/// Gives whether the desk is still fit for use.
type Job = Box<dyn FnOnce(Result<&mut Desk>) -> bool + Send>;

static JOBS: Mutex<Option<Sender<Job>>> = Mutex::new(None);

pub struct Desk<'a> {
    pub bench: &'a Workbench<'a>,
    pub snippets: Snippets<'a>,
    surveys: Surveys,
    sandbox: &'a Arc<Sandbox>,
    selected: BTreeMap<Vec<String>, Vec<Selection>>,
}

/// A call, as the desk's thread knows it.
pub struct Errand {
    until: Instant,
    stop: Arc<AtomicBool>,
    say: Box<dyn Fn(String) + Send + Sync>,
}

enum News<T> {
    Began(Weak<Sandbox>),
    Doing(String),
    Done(Result<T>),
}

impl Desk<'_> {
    pub fn select(&mut self, targets: &[String]) -> Result<Vec<Selection>> {
        if !self.selected.contains_key(targets) {
            let modules = self.bench.language.project().select(targets, &self.bench.config.excluded_paths)?;
            self.selected.insert(targets.to_vec(), modules);
        }
        Ok(self.selected[targets].clone())
    }

    pub fn in_lab<T>(&mut self, errand: &Errand, work: impl FnOnce(&Lab, &mut Surveys) -> Result<T>) -> Result<T> {
        let hear = |event| {
            if let Event::Stage { module, .. } = event {
                (errand.say)(format!("loading {module}"));
            }
        };
        let mut lab = Lab { stop: &errand.stop, ..self.bench.lab(self.sandbox, &hear, None) };
        lab.settings.limit = Limit::Until(errand.until);
        work(&lab, &mut self.surveys)
    }
}

/// Runs `work` at a desk that holds the project as it is now. Calls take turns.
pub fn at<T: Send + 'static>(
    call: &Call,
    work: impl FnOnce(&mut Desk, &Errand) -> Result<T> + Send + 'static,
) -> Result<T> {
    let ((tell, news), stop) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
    let says = tell.clone();
    let say = Box::new(move |doing| drop(says.send(News::Doing(doing))));
    let errand = Errand { until: call.started + call.time.mul_f64(0.9), stop: stop.clone(), say };
    let job = move |desk: Result<&mut Desk>| {
        let is_stopped = || errand.stop.load(Ordering::SeqCst);
        if is_stopped() {
            return true;
        }
        let done = desk.and_then(|desk| {
            drop(tell.send(News::Began(Arc::downgrade(desk.sandbox))));
            work(desk, &errand)
        });
        drop(tell.send(News::Done(done)));
        !is_stopped()
    };
    hand_over(call, Box::new(job))?;
    let mut sandbox = Weak::new();
    loop {
        match news.recv_timeout(TICK) {
            Ok(News::Done(done)) => return done,
            Ok(News::Began(begun)) => sandbox = begun,
            Ok(News::Doing(doing)) => (call.say)(doing),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Failure::new(Exit::Broken, "ecg crashed; the server's stderr says where"));
            }
            Err(RecvTimeoutError::Timeout) if call.stop.load(Ordering::SeqCst) => {
                stop.store(true, Ordering::SeqCst);
                if let Some(sandbox) = sandbox.upgrade() {
                    // Whenever the work ended, no later call may meet this sandbox.
                    hand_over(call, Box::new(|_| false))?;
                    sandbox.shutdown();
                }
                return Err(Failure::usage("the call was cancelled, or its time ran out"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

fn hand_over(call: &Call, job: Job) -> Result<()> {
    let mut jobs = JOBS.lock().unwrap_or_else(PoisonError::into_inner);
    let job = match jobs.as_ref() {
        Some(sender) => match sender.send(job) {
            Ok(()) => return Ok(()),
            Err(unsent) => unsent.0,
        },
        None => job,
    };
    let (context, (sender, queue)) = (call.context(&[])?, mpsc::channel());
    let thread = std::thread::Builder::new().spawn(move || {
        let mut waiting = Some(job);
        while let Some(job) = waiting.take().or_else(|| queue.recv().ok()) {
            waiting = sit(&context, job, &queue);
        }
    });
    thread.map_err(|error| Failure::new(Exit::Broken, "cannot start a thread").cause(error))?;
    *jobs = Some(sender);
    Ok(())
}

/// Serves jobs from one snapshot. Gives back the first that it is too old for.
fn sit(context: &Context, mut job: Job, queue: &Receiver<Job>) -> Option<Job> {
    let began = SystemTime::now();
    let (bench, sandbox) = match Workbench::new(context).and_then(|bench| Ok((bench.sandbox_again()?, bench))) {
        Ok((sandbox, bench)) => (bench, Arc::new(sandbox)),
        Err(failure) => {
            job(Err(failure));
            return None;
        }
    };
    let (stamp, snippets) = (Stamp::of(&bench.policy.snapshot, began), Snippets::new(&*bench.language, &sandbox));
    let mut desk =
        Desk { bench: &bench, snippets, surveys: Surveys::default(), sandbox: &sandbox, selected: BTreeMap::new() };
    while job(Ok(&mut desk)) {
        job = queue.recv().ok()?;
        if !stamp.is_current() {
            return Some(job);
        }
    }
    None
}
