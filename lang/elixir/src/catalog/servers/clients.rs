//! The functions through which callers talk to a server.

use ecg_evidence::{Action, Basis, Known, Parameter, Shape, Signature};

use super::{Call, Server, bare, calls, few, tag};
use crate::catalog::module::{Clause, Function, bound};
use crate::catalog::term::Term;

/// How many of the module's own functions a message may pass through.
const DEEPEST: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Address {
    /// The function's first argument.
    Given,
    Name,
}

/// `None` if the function does not talk to the server, or does so by a name that is not among its `names`.
pub fn member(server: &Server, function: &Function, plain: &Signature, names: &[Term]) -> Option<Signature> {
    let address = address(server, function, names, DEEPEST)
        .or_else(|| uses_table(server, function, DEEPEST).then_some(Address::Name))?;
    let mut member = Signature { receiver: Some(0), owner: Some(server.class()), ..plain.clone() };
    let mut is_picky = false;
    for (at, parameter) in member.parameters.iter_mut().enumerate().skip(usize::from(address == Address::Given)) {
        is_picky |= complete(parameter, taken(server, function, at));
    }
    // Then a callback's clauses are all that says which messages are in the interface.
    member.raises.extend(is_picky.then(|| "FunctionClauseError".to_owned()));
    if address == Address::Given {
        member.parameters[0] = server.receiver();
        member.action = Action::Method(function.name.as_str().into());
    } else {
        member.parameters.insert(0, server.receiver());
        member.action = Action::Method(format!("{}!named", function.name).as_str().into());
    }
    Some(member)
}

fn address(server: &Server, function: &Function, names: &[Term], depth: u8) -> Option<Address> {
    let of_term = |clause: &Clause, to: &Term| match clause.patterns.first().and_then(bound) {
        Some(first) if to.is(first) => Some(Address::Given),
        _ => names.contains(to).then_some(Address::Name),
    };
    let of_call = |clause: &Clause, call: Call| {
        if call.callback().is_some() || call.is_gen_server() && call.name == "stop" {
            return of_term(clause, call.arguments.first()?);
        }
        let called = server.module.function(call.name, call.arguments.len()).filter(|_| call.home.is_empty())?;
        match address(server, called, names, depth.checked_sub(1)?)? {
            Address::Given if call.arguments.len() < called.arity() && called.defaults[0].is_some() => {
                of_term(clause, called.defaults[0].as_ref()?)
            }
            Address::Given => of_term(clause, call.arguments.first()?),
            Address::Name => Some(Address::Name),
        }
    };
    function.clauses.iter().find_map(|clause| calls(&clause.body).into_iter().find_map(|call| of_call(clause, call)))
}

/// Whether it goes straight to a named table of the server, which is there only while the server runs.
fn uses_table(server: &Server, function: &Function, depth: u8) -> bool {
    let is_new = |call: &Call| call.home == "ets" && call.name == "new";
    let is_table = |name: &Term| {
        (name.atom().is_some() || server.is_itself(name))
            && server.calls.iter().any(|it| is_new(it) && it.arguments.first() == Some(name))
    };
    let calls: Vec<_> = function.clauses.iter().flat_map(|it| calls(&it.body)).collect();
    let uses = |call: &Call| match call.home {
        "ets" => call.arguments.first().is_some_and(is_table),
        "" if depth > 0 => {
            server.module.function(call.name, call.arguments.len()).is_some_and(|it| uses_table(server, it, depth - 1))
        }
        _ => false,
    };
    !calls.iter().any(is_new) && calls.iter().any(uses)
}

/// What the callbacks' clauses take in the part of a message that a parameter becomes.
fn taken(server: &Server, function: &Function, at: usize) -> Vec<Shape> {
    let mut shapes = Vec::new();
    for (clause, call) in function.clauses.iter().flat_map(|it| calls(&it.body).into_iter().map(move |call| (it, call)))
    {
        let (Some(callback), Some(message)) = (call.callback(), call.arguments.get(1)) else { continue };
        let Some(name) = bound(&clause.patterns[at]) else { continue };
        let handlers = server.clauses(callback).iter();
        if message.is(name) {
            shapes.extend(handlers.map(|it| server.shape(&it.patterns[0], it)));
        } else if let Some(place) = message.parts().iter().position(|it| it.is(name)).filter(|_| tag(message).is_some())
        {
            let handlers = handlers.filter(|it| tag(&it.patterns[0]) == tag(message));
            shapes.extend(handlers.map(|it| server.shape(bare(&it.patterns[0]).parts()[place], it)));
        }
    }
    shapes
}

/// Returns whether the callbacks limit the parameter, and no spec does.
fn complete(parameter: &mut Parameter, taken: Vec<Shape>) -> bool {
    let is_limited = !taken.is_empty() && !taken.contains(&Shape::Any);
    match parameter.shapes.first().map(|it| it.basis) {
        Some(Basis::Declared) => return false,
        _ if is_limited => parameter.shapes = vec![Known::new(Shape::union(taken), Basis::Documented)],
        None | Some(Basis::Guessed) => {
            let guesses = taken.into_iter().filter(|it| *it != Shape::Any).chain([few()]);
            parameter.shapes.extend(guesses.map(|it| Known::new(it, Basis::Guessed)));
        }
        Some(_) => {}
    }
    is_limited
}
