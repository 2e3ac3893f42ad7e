//! What reaches a server without a client function: bare calls and casts, timers, and what any process may get.

use ecg_evidence::{Basis, Shape, Signature, Value};
use ecg_lang::catalog::add;

use super::{Call, Server, Tag, calls, few, parameter, tag};
use crate::catalog::module::Clause;
use crate::catalog::term::{TRUE, Term};

const SENDERS: [(&str, &str); 3] =
    [("handle_call", "GenServer:call"), ("handle_cast", "GenServer:cast"), ("handle_info", "Kernel:send")];
/// The runtime sends these, with addresses that a case cannot spell.
const OF_THE_RUNTIME: &[&str] =
    &["DOWN", "EXIT", "timeout", "tcp", "tcp_closed", "tcp_error", "udp", "ssl", "ssl_closed", "ssl_error"];

pub struct Message {
    pub signature: Signature,
    /// Nothing that comes after it would be news.
    pub is_last: bool,
    /// Other code sends it, and nothing shows when.
    pub is_foreign: bool,
}

pub fn all(server: &Server, has_clients: bool) -> Vec<Message> {
    let mut messages = Vec::new();
    for (callback, callee) in SENDERS {
        let mut tags = Vec::new();
        server.clauses(callback).iter().filter_map(|it| tag(&it.patterns[0])).for_each(|it| add(&mut tags, it));
        for tag in tags {
            let is_due = callback == "handle_info" && is_timed(server, tag);
            if is_due || !is_sent(server, callback, tag) {
                // Where there are client functions, they are the interface.
                let is_foreign = !is_due && (has_clients || callback == "handle_info");
                let signature = tagged(server, callback, callee, tag, is_due);
                messages.push(Message { signature, is_last: false, is_foreign });
            }
        }
    }
    let mut last = |path: &str, callee: &str, message: Option<Value>, at: Option<&Clause>| {
        let message = message.map(|it| parameter("message", Shape::OneOf(vec![it]), Basis::Declared));
        let parameters = [server.receiver()].into_iter().chain(message).collect();
        let signature = at.map(|at| server.signature(path, callee, parameters, at));
        messages.extend(signature.map(|signature| Message { signature, is_last: true, is_foreign: false }));
    };
    last(
        "handle_info(:unexpected)",
        "Kernel:send",
        Some(Value::atom("unexpected")),
        server.clauses("handle_info").last(),
    );
    // A clause for one old version expects that version's state, which no case has.
    let takes_any = |it: &&Clause| it.guard == TRUE && it.patterns.iter().all(|it| matches!(it, Term::Variable(_)));
    last("code_change/3", "Ecg:code_change", None, server.clauses("code_change").iter().find(takes_any));
    let starts_another = |it: &Call| {
        it.name == "spawn" || it.name == "start" && !it.arguments.first().is_some_and(|it| server.is_itself(it))
    };
    let mut clauses = server.module.functions.iter().flat_map(|it| &it.clauses);
    let leaky = clauses.find(|it| calls(&it.body).iter().any(starts_another));
    last("terminate/2", "GenServer:stop", None, server.clauses("terminate").first().or(leaky));
    messages
}

fn passes(call: &Call, wanted: Tag) -> bool {
    call.arguments.iter().any(|it| tag(it) == Some(wanted))
}

fn is_own_function(server: &Server, call: &Call) -> bool {
    call.home.is_empty() && server.module.function(call.name, call.arguments.len()).is_some()
}

/// Whether a timer or a timeout brings it.
fn is_timed(server: &Server, wanted: Tag) -> bool {
    let is_timer = |it: &Call| ["send_after", "send_interval"].contains(&it.name);
    let takes_any = |it: &Call| is_timer(it) && it.arguments.iter().all(|it| tag(it).is_none());
    let has_helper = server.calls.iter().any(takes_any);
    wanted == ("timeout", None)
        || server
            .calls
            .iter()
            .any(|it| passes(it, wanted) && (is_timer(it) || has_helper && is_own_function(server, it)))
}

/// Whether a client function sends it, or the server itself, or the runtime.
fn is_sent(server: &Server, callback: &str, wanted: Tag) -> bool {
    let sends = |it: &Call| it.callback() == Some(callback) || is_own_function(server, it);
    callback == "handle_info" && OF_THE_RUNTIME.contains(&wanted.0)
        || server.calls.iter().any(|it| sends(it) && passes(it, wanted))
}

fn tagged(server: &Server, callback: &str, callee: &str, wanted: Tag, is_due: bool) -> Signature {
    let clauses: Vec<&Clause> =
        server.clauses(callback).iter().filter(|it| tag(&it.patterns[0]) == Some(wanted)).collect();
    // A timer's message counts only if it is the one that was set, so any will do.
    let free = if is_due { Shape::union([few(), Shape::INT, Shape::Text]) } else { few() };
    let (mut shapes, mut basis) = (Vec::new(), Basis::Declared);
    for clause in &clauses {
        let mut shape = server.shape(&clause.patterns[0], clause);
        if let Shape::Tuple(parts) = &mut shape {
            for part in parts.iter_mut().filter(|it| **it == Shape::Any) {
                (*part, basis) = (free.clone(), if is_due { basis } else { Basis::Guessed });
            }
        }
        shapes.push(shape);
    }
    let written = match wanted {
        (name, Some(size)) => format!("{{:{name}{}}}", ", _".repeat(size - 1)),
        (name, None) => format!(":{name}"),
    };
    // worker/server_timers.ex looks for this ending.
    let path = format!("{callback}({written}{})", if is_due { ", when due" } else { "" });
    let parameters = vec![server.receiver(), parameter("message", Shape::union(shapes), basis)];
    let mut signature = server.signature(&path, callee, parameters, clauses[0]);
    let is_picky = !is_due && wanted.1.is_some() && clauses.iter().all(|it| it.guard != TRUE);
    signature.raises.extend(is_picky.then(|| "FunctionClauseError".to_owned()));
    signature
}
