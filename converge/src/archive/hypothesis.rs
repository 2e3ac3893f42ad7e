//! hypothesis.md: what is claimed, on what ground, and how far it is believed.

use ecg_evidence::{Basis, Body, Bug, Evidence, Oracle, Pins, Review, Tally};

use super::markdown::{Page, code, prose};

pub fn render(evidence: &Evidence) -> String {
    let mut page = Page::default();
    page.block(format!("# {}: {}", code(evidence.target.as_str()), prose(&evidence.summary)));
    let (verdict, review) = match &evidence.review {
        None => (evidence.verdict, "nobody has reviewed it".to_owned()),
        Some(Review::Accepted) => (evidence.verdict, "a person accepted it".to_owned()),
        Some(Review::Rejected { why, overruled }) => (*overruled, format!("a person rejected it: {}", prose(why))),
    };
    let reason = if evidence.reason.is_empty() { String::new() } else { format!(" ({})", prose(&evidence.reason)) };
    let before = if verdict == evidence.verdict { String::new() } else { format!("; otherwise {verdict}") };
    let label = evidence.bug().and_then(|bug| bug.label.as_deref()).map(|label| format!("Label: {}", prose(label)));
    page.list(
        [
            format!("Evidence: {}", code(&evidence.id)),
            format!("Verdict: {}{before}{reason}", evidence.verdict),
            format!("Review: {review}"),
        ]
        .into_iter()
        .chain(label)
        .chain(evidence.imported.then(|| "Imported: read its case before you accept it, since a guard runs it".into()))
        .chain(evidence.proposed.iter().map(|it| format!("Proposed by: {}", prose(&it.by))))
        .chain(
            evidence.requested.iter().map(|it| format!("Promotion asked for by {}: {}", prose(&it.by), prose(&it.why))),
        ),
    );
    if let Some(file) = evidence.proposed_file() {
        let warning =
            "Read it before you accept it: promotion writes it as it is, and it then runs outside the sandbox.";
        page.section("The proposed code").block(format!("It would be {}. {warning}", code(&file.path)));
        page.fenced("text", &file.text);
    }
    match &evidence.body {
        Body::Pin(pins) if evidence.proposed_test().is_some() => {
            let Tally { hit, total } = pins.mutants.unwrap_or_default();
            page.section("How much it covers").block(format!("It kills {hit} of the {total} mutants that it reaches."));
        }
        Body::Bug(bug) => of_bug(&mut page, bug, evidence.proposed_file().is_some()),
        Body::Change(change) => super::change::hypothesis(&mut page, change),
        Body::Pin(pins) if pins.cases.is_empty() => {
            page.section("What is at risk")
                .block("A test of this result would pass or fail by chance, so none is kept.");
        }
        Body::Pin(pins) => of_pins(&mut page, pins),
    }
    page.finish()
}

fn of_bug(page: &mut Page, bug: &Bug, is_proposed: bool) {
    let (risk, ground) = match bug.cause.oracle {
        Oracle::Property | Oracle::Invariant if is_proposed => (
            "If the proposed rule is right, the code is wrong.",
            "An agent or a model proposed this rule. It counts only once a person accepts it.",
        ),
        _ => (bug.risk.as_str(), bug.ground.as_str()),
    };
    page.section("What is at risk").block(prose(risk));
    page.section("The rule that broke").block(prose(&bug.rule));
    if let Some(site) = &bug.site {
        let place = code(&format!("{}:{}", site.location.path, site.location.line));
        page.block(format!("It broke in {}, at {place}.", code(&site.function)));
    }
    page.section("Why it should hold").block(prose(ground)).block(match bug.basis {
        Basis::Declared if bug.observation.traffic.is_some() => "The schema allows each request.",
        _ if bug.observation.traffic.is_some() => "A request is outside the schema, but any client can send it.",
        Basis::Declared => "The input has the types that the code declares.",
        Basis::Documented => "The input is of a kind that the code documents or handles.",
        Basis::Observed => "The input is like the defaults and the real calls that were seen.",
        Basis::Guessed => "Nothing states what this input may be: its shape was guessed.",
    });
}

fn of_pins(page: &mut Page, pins: &Pins) {
    page.section("What is at risk").block("A later edit could change what this target does, and no test would say so.");
    page.section("The rule").block("Each case in reproduce.md keeps giving the result that it gives today.");
    page.section("Why it should hold")
        .block("Callers may rely on it. This is observed behaviour, not a specification: it can be wrong.");
    let share = |tally: Tally| format!("{} of {}", tally.hit, tally.total);
    // Cases that were found as missing tests come with no score.
    let is_scored = pins.mutants.is_some() || pins.branches.total > 0;
    page.section("How much it covers").list([
        format!("Cases: {}", pins.cases.len()),
        format!("Branches reached: {}", if is_scored { share(pins.branches) } else { "not measured".to_owned() }),
        format!("Mutants killed: {}", pins.mutants.map_or("not measured".to_owned(), share)),
    ]);
    if !pins.survivors.is_empty() {
        page.block("counterexamples/survivors.txt lists the edits that these cases would not notice.");
    }
    if !pins.machine.is_empty() {
        super::machine::section(page, &pins.machine);
    }
}
