//! The stand-ins around a case that calls outside. worker/outside.py puts the same in place.

use std::collections::BTreeSet;

use ecg_evidence::{Name, Reply, Subject, Value};

use super::Script;
use super::support::Helper;
use super::writer::{Code, Form, Purpose, Writer};
use ecg_lang::Guard;

const FAKES: &str = include_str!("../worker/stand_ins.py");

pub const STAND_INS: &str = r#"@contextlib.contextmanager
def stand_ins(*fakes, replies=((200, {}),)):
    """Keep these libraries off the network, and yield a list of what they send."""
    sent = []
    with contextlib.ExitStack() as stack:
        for fake in fakes:
            for owner, members in fake(replying(replies, sent)).items():
                stack.enter_context(mock.patch.multiple(owner, create=True, **members))
        yield sent
"#;

/// The name and source of each function that the worker shares with guards.
fn shared() -> impl Iterator<Item = (&'static str, &'static str)> {
    FAKES.split("\n\n\n").filter_map(|source| Some((source.strip_prefix("def ")?.split_once('(')?.0, source)))
}

pub fn source(name: &str) -> &'static str {
    let source = shared().find(|(its, _)| *its == name).map_or("", |(_, source)| source);
    // With the end of its last line.
    let start = FAKES.find(source).unwrap_or_default();
    FAKES.get(start..=start + source.len()).unwrap_or(source)
}

/// Those that any case of the guard's evidence uses: a case that is turned away today may get further one day.
pub fn libraries(guard: Guard) -> BTreeSet<Name> {
    let claims = Guard::all(guard.evidence).into_iter().map(|it| it.claim).chain([guard.claim]);
    let used = claims.flat_map(|claim| claim.observations()).flat_map(|it| &it.outside).map(|call| call.library);
    used.chain(guard.evidence.bug().into_iter().flat_map(|bug| bug.libraries.iter().copied())).collect()
}

impl Writer<'_> {
    /// Puts the stand-ins around the lines from `start` on, and asserts what was sent.
    pub fn stand_ins(&mut self, script: Script, mut start: usize) {
        let used = script.observation.outside.iter().map(|call| call.library);
        let wanted: BTreeSet<String> = used.chain(self.libraries.clone()).map(|it| format!("fake_{it}")).collect();
        let fakes: Vec<_> = shared().filter(|(name, _)| wanted.contains(*name)).collect();
        if fakes.is_empty() {
            return;
        }
        self.helper(Helper::Shared("replying"));
        if fakes.iter().any(|(_, source)| source.contains("http_request(")) {
            self.helper(Helper::Shared("http_request"));
        }
        let mut arguments: Vec<_> =
            fakes.iter().map(|(name, _)| self.helper(Helper::Shared(name)).to_owned()).collect();
        if !script.case.replies().is_empty() {
            let replies = Value::List(script.case.replies().iter().map(Reply::as_value).collect());
            let mut code = self.value(&replies, "replies");
            if self.purpose == Purpose::Test && replies.weight() > 50 {
                code = self.assign(&code, "replies");
                self.lines[start..].rotate_right(1);
                start += 1;
            }
            arguments.push(format!("replies={}", code.text));
        }
        let context = Code::call(self.helper(Helper::StandIns), &arguments.join(", ")).text;
        let facts = script.about(Subject::Sent);
        let sent = (!facts.is_empty()).then(|| self.fresh("sent"));
        let head = format!("with {context}{}", sent.as_ref().map_or(String::new(), |sent| format!(" as {sent}")));
        match &mut self.lines[start..] {
            [only] if only.starts_with("with ") => *only = format!("{head}, {}", &only["with ".len()..]),
            _ => self.enclose(start, &format!("{head}:")),
        }
        if let Some(sent) = sent {
            self.assert_facts(Code::new(Form::Path, sent), false, "sent", "expected_sent", &facts);
        }
    }
}
