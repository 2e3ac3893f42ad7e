//! `review`: one package at a time, and one key for each decision.

use std::io::{self, IsTerminal};
use std::process::Command;

use console::{Key, Term};
use ecg_evidence::{Evidence, Review, Verdict};

use super::{readable, replay, review};
use crate::failure::{Exit, Failure, Result};
use crate::terminal::{FAINT, Text, card, count};
use crate::workbench::{Context, Workbench};

const KEYS: &str = "[a]ccept [r]eject [s]kip [u]ndo re[p]lay [e]dit [q]uit";

struct Desk<'a> {
    context: &'a Context,
    queue: Vec<Evidence>,
    at: usize,
    /// For each key that moved on: where it was pressed, and the places that it decided.
    done: Vec<(usize, Vec<usize>)>,
}

pub fn review(context: &Context) -> Result<Exit> {
    let mut queue = readable(context.store.list()?);
    queue.retain(|it| it.review.is_none() && (it.survives() || it.is_waiting() || it.verdict == Verdict::Suspect));
    // A suspect bug matters more than a pin, but less than anything that is known to be wrong.
    queue.sort_by_key(|it| it.pins().is_some());
    if queue.is_empty() {
        Text::default().paragraph("Nothing waits for review.").next(&context.command("run")).eprint();
        return Ok(Exit::Clean);
    }
    if context.flags.json || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let hint = "use `ecg list`, `ecg show ID`, `ecg accept ID` and `ecg reject ID --why TEXT`";
        return Err(Failure::usage("`review` needs a terminal, and has no JSON").hint(hint));
    }
    let bench = Workbench::new(context)?;
    let mut desk = Desk { context, queue, at: 0, done: Vec::new() };
    'queue: while let Some(evidence) = desk.queue.get(desk.at).cloned() {
        let mut text = Text::default();
        text.line(FAINT, &format!("\u{2500}\u{2500} {} of {}", desk.at + 1, desk.queue.len()));
        card::describe(&mut text, &*bench.language, &evidence);
        text.print();
        let keys = if evidence.pins().is_some() { format!("{KEYS} [m]odule's pins") } else { KEYS.to_owned() };
        loop {
            if crate::interrupt::happened() {
                break 'queue;
            }
            Text::default().line(FAINT, &keys).print();
            let key = match Term::stdout().read_key_raw().map_err(unreadable)? {
                Key::Char('q' | '\u{4}') | Key::CtrlC | Key::Escape => break 'queue,
                Key::Char(key) => key,
                _ => continue,
            };
            match desk.press(key, &evidence) {
                Ok(true) => break,
                Ok(false) => {}
                Err(failure) => failure.text("error").eprint(),
            }
        }
    }
    let decided: usize = desk.done.iter().map(|(_, places)| places.len()).sum();
    let summary = format!("Decided {} of {}.", decided, count(desk.queue.len(), "package"));
    Text::default().paragraph(&summary).next(&context.command("promote --all")).print();
    Ok(Exit::Clean)
}

impl Desk<'_> {
    /// Says whether to show another package.
    fn press(&mut self, key: char, evidence: &Evidence) -> Result<bool> {
        match key {
            'a' => self.decide(vec![self.at], Review::Accepted)?,
            'm' if evidence.pins().is_some() => {
                // Code that an agent or a model wrote has to be read.
                let is_alike = |it: &Evidence| {
                    it.pins().is_some() && it.target.module() == evidence.target.module() && !it.needs_acceptance()
                };
                let rest = (self.at + 1..self.queue.len()).filter(|at| self.is_open(*at) && is_alike(&self.queue[*at]));
                self.decide([self.at].into_iter().chain(rest).collect(), Review::Accepted)?;
            }
            'r' => {
                Text::default().paragraph("Why is it wrong? An empty line goes back.").print();
                let mut why = String::new();
                io::stdin().read_line(&mut why).map_err(unreadable)?;
                if why.trim().is_empty() {
                    return Ok(false);
                }
                self.decide(vec![self.at], Review::Rejected { why: why.trim().into(), overruled: Verdict::Pending })?;
            }
            's' => self.decide(Vec::new(), Review::Accepted)?,
            'u' => {
                let Some((at, places)) = self.done.pop() else { return Ok(false) };
                places
                    .iter()
                    .try_for_each(|place| review::record(self.context, &self.queue[*place].id, None).map(drop))?;
                self.at = at;
            }
            'p' => return replay::replay(self.context, &evidence.id).map(|_| false),
            'e' => return edit(self.context, evidence).map(|()| false),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn is_open(&self, place: usize) -> bool {
        self.done.iter().all(|(_, places)| !places.contains(&place))
    }

    fn decide(&mut self, places: Vec<usize>, decision: Review) -> Result<()> {
        for place in &places {
            review::record(self.context, &self.queue[*place].id, Some(decision.clone()))?;
        }
        self.done.push((self.at, places));
        self.at = (self.at + 1..self.queue.len()).find(|at| self.is_open(*at)).unwrap_or(self.queue.len());
        Ok(())
    }
}

fn unreadable(error: io::Error) -> Failure {
    Failure::new(Exit::Broken, "cannot read from the terminal").cause(error)
}

fn edit(context: &Context, evidence: &Evidence) -> Result<()> {
    let site = evidence.bug().and_then(|bug| Some(&bug.site.as_ref()?.location));
    let site = site.or_else(|| evidence.change()?.site.as_ref());
    let file = site.and_then(|site| Some((context.project.join(&site.path).canonicalize().ok()?, site.line)));
    let Some((path, line)) = file.filter(|(path, _)| path.starts_with(&context.project)) else {
        return Err(Failure::usage("this package points at no line of the project"));
    };
    let editor = ["VISUAL", "EDITOR"].iter().find_map(|name| shlex::split(&std::env::var(name).ok()?));
    let Some((program, options)) = editor.as_deref().and_then(<[String]>::split_first) else {
        return Err(Failure::usage("no editor is set").hint("set `EDITOR` to one that takes `+LINE FILE`"));
    };
    let status = Command::new(program).args(options).arg(format!("+{line}")).arg(path).status();
    status.map(drop).map_err(|error| Failure::usage(format!("cannot start `{program}`")).cause(error))
}
