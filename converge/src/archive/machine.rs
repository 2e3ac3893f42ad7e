//! A server's state machine, drawn in Mermaid.

use std::collections::BTreeMap;
use std::fmt::Write;

use ecg_evidence::Transition;

use super::markdown::Page;

const MOST_STATES: usize = 16;

pub fn section(page: &mut Page, machine: &[Transition]) {
    // Breadth first, so that the states that are left out are the farthest.
    let mut states: Vec<Option<&str>> = vec![None];
    let mut next = 0;
    while let Some(from) = states.get(next).copied() {
        for to in machine.iter().filter(|it| it.from.as_deref() == from).map(|it| it.to.as_deref()) {
            if !states.contains(&to) {
                states.push(to);
            }
        }
        next += 1;
    }
    let (found, drawn) = (states.len() - 1, &states[..states.len().min(MOST_STATES + 1)]);
    let place = |state: &Option<String>| drawn.iter().position(|it| *it == state.as_deref());
    let mut arrows: BTreeMap<(usize, usize), Vec<&str>> = BTreeMap::new();
    for transition in machine {
        if let Some(ends) = place(&transition.from).zip(place(&transition.to)).filter(|(from, to)| from != to) {
            arrows.entry(ends).or_default().push(&transition.by);
        }
    }
    let mut text = "stateDiagram-v2\n".to_owned();
    for (at, state) in drawn.iter().enumerate().skip(1) {
        let _ = writeln!(text, "    s{at} : {}", escaped(state.unwrap_or_default()));
    }
    let node = |at: usize| if at == 0 { "[*]".to_owned() } else { format!("s{at}") };
    for ((from, to), steps) in arrows {
        let _ = writeln!(text, "    {} --> {} : {}", node(from), node(to), escaped(&steps.join(", ")));
    }
    let share = if found > MOST_STATES {
        format!(" Of {found} states, these are the nearest to the start.")
    } else {
        String::new()
    };
    page.section("The state machine that was found")
        .block(format!(
            "A state keeps the server's atoms and rough sizes. Steps that stay in a state are not drawn.{share}"
        ))
        .fenced("mermaid", &text);
}

/// Mermaid reads `#58;` as a colon, and gives it no meaning.
fn escaped(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || " _,.()/+=?!".contains(letter);
    text.chars().map(|it| if is_plain(it) { it.to_string() } else { format!("#{};", u32::from(it)) }).collect()
}
