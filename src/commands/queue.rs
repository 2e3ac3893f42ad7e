//! `review`: one package at a time, and one key for each decision.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::process::Command;

use console::{Key, Term};
use ecg_evidence::{Evidence, Review, Summary, Verdict};
use ecg_lang::Language;

use super::{replay, review};
use crate::failure::{Exit, Failure, Result};
use crate::terminal::{FAINT, Text, WARY, card, count};
use crate::workbench::{Context, Workbench};

const KEYS: &str = "[a]ccept [r]eject [s]kip [u]ndo re[p]lay [g]uard [e]dit [q]uit";

struct Desk<'a> {
    context: &'a Context,
    language: &'a dyn Language,
    queue: Vec<Summary>,
    at: usize,
    done: Vec<Move>,
}

/// A key that moved on.
struct Move {
    at: usize,
    /// The packages that it decided, each with the decision as it was stored.
    decided: Vec<(String, Option<Review>)>,
}

pub fn review(context: &Context) -> Result<Exit> {
    let queue = review::queue(context)?;
    if queue.is_empty() {
        Text::default().paragraph("Nothing waits for review.").next(&context.command("run")).eprint();
        return Ok(Exit::Clean);
    }
    if context.flags.json || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let hint = "use `ecg list`, `ecg show ID`, `ecg accept ID` and `ecg reject ID --why TEXT`";
        return Err(Failure::usage("`review` needs a terminal, and has no JSON").hint(hint));
    }
    let bench = Workbench::new(context)?;
    let mut desk = Desk { context, language: &*bench.language, queue, at: 0, done: Vec::new() };
    'queue: while let Some(evidence) = desk.next() {
        let mut text = Text::default();
        let place = format!("\u{2500}\u{2500} {} of {} ", desk.at + 1, desk.queue.len());
        text.line(FAINT, &format!("{place:\u{2500}<width$}", width = crate::terminal::width()));
        // The keys and the cursor take a row each.
        card::describe(&mut text, desk.language, &evidence, usize::from(Term::stdout().size().0).saturating_sub(2));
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
    let summary = format!("Decided {} of {}.", desk.decided().len(), count(desk.queue.len(), "package"));
    Text::default().paragraph(&summary).next(&context.command("promote --all")).print();
    Ok(Exit::Clean)
}

impl Desk<'_> {
    /// The next package that is still undecided, as it is now.
    fn next(&mut self) -> Option<Evidence> {
        let decided = self.decided();
        while let Some(Summary { id, .. }) = self.queue.get(self.at) {
            if !decided.contains(id) {
                match self.context.store.get(id) {
                    Ok(Some(now)) if now.awaits_review() => return Some(now),
                    Ok(Some(now)) if now.is_accepted() => meanwhile(&format!("{id} was accepted elsewhere.")),
                    Ok(Some(now)) if now.review.is_some() => meanwhile(&format!("{id} was rejected elsewhere.")),
                    Ok(Some(now)) => meanwhile(&format!("{id} has become {}.", now.verdict)),
                    Ok(None) => meanwhile(&format!("{id} was removed.")),
                    Err(error) => Failure::from(error).text("warning").eprint(),
                }
            }
            self.at += 1;
        }
        None
    }

    fn decided(&self) -> BTreeSet<String> {
        self.done.iter().flat_map(|it| &it.decided).map(|(id, _)| id.clone()).collect()
    }

    /// Says whether to show a package anew.
    fn press(&mut self, key: char, evidence: &Evidence) -> Result<bool> {
        match key {
            'a' => self.decide(evidence, Review::Accepted, false)?,
            'm' if evidence.pins().is_some() => self.decide(evidence, Review::Accepted, true)?,
            'r' => {
                Text::default().paragraph("Why is it wrong? An empty line goes back.").print();
                let mut why = String::new();
                io::stdin().read_line(&mut why).map_err(unreadable)?;
                if why.trim().is_empty() {
                    return Ok(false);
                }
                self.decide(evidence, Review::Rejected { why: why.trim().into(), overruled: Verdict::Pending }, false)?;
            }
            's' => self.move_on(Vec::new()),
            'g' => {
                let mut text = Text::default();
                card::code(&mut text, self.language, evidence, None);
                text.print();
                return Ok(false);
            }
            'u' => return self.undo(),
            'p' => return replay::replay(self.context, &evidence.id).map(|_| false),
            'e' => return edit(self.context, evidence).map(|()| false),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A key decides on what was shown, so it does nothing if the package has changed since.
    fn decide(&mut self, shown: &Evidence, decision: Review, with_module: bool) -> Result<()> {
        let Some(stored) = review::record_if(self.context, &shown.id, Some(decision), |now| now == shown)? else {
            meanwhile(&format!("{} changed while you read it, so your key did nothing.", shown.id));
            return Ok(());
        };
        let mut said = format!("{} {}", if stored.is_accepted() { "Accepted" } else { "Rejected" }, stored.id);
        let mut decided = vec![(stored.id, stored.review)];
        if with_module {
            let others = review::accept_module(self.context, shown.target.module())?;
            said += &format!(" and {} of {}", count(others.len(), "more pin"), shown.target.module());
            decided.extend(others.into_iter().map(|id| (id, Some(Review::Accepted))));
        }
        Text::default().paragraph(&format!("{said}.")).gap().print();
        self.move_on(decided);
        Ok(())
    }

    fn move_on(&mut self, decided: Vec<(String, Option<Review>)>) {
        self.done.push(Move { at: self.at, decided });
        self.at += 1;
    }

    fn undo(&mut self) -> Result<bool> {
        let Some(Move { at, decided }) = self.done.pop() else {
            Text::default().paragraph("There is nothing to undo.").print();
            return Ok(false);
        };
        for (id, ours) in decided {
            review::record_if(self.context, &id, None, |now| now.review == ours)?;
        }
        self.at = at;
        Ok(true)
    }
}

fn meanwhile(news: &str) {
    Text::default().labelled(WARY, "meanwhile: ", news).print();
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
