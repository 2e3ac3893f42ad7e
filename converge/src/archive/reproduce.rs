//! reproduce.md: the code to paste, what it should do, and where it was seen to do otherwise.

use ecg_evidence::{Body, Bug, Condition, Evidence};
use ecg_lang::{Language, Syntax};

use super::markdown::{Page, code, prose};

/// Lines of source shown before and after the failing one.
const CONTEXT: (u32, u32) = (12, 6);

pub fn render(language: &dyn Language, evidence: &Evidence) -> String {
    let mut page = Page::default();
    page.block(format!("# Reproduce {}", code(&evidence.id)));
    let syntax = language.syntax(evidence.target.module());
    match &evidence.body {
        Body::Bug(bug) => of_bug(&mut page, language, syntax, bug),
        Body::Change(change) => super::change::reproduce(&mut page, syntax, change),
        Body::Pin(pins) if pins.cases.is_empty() => {}
        Body::Pin(_) => {
            page.section("The cases, as tests").fenced(syntax.fence(), &syntax.preview(evidence));
        }
    }

    if let Some(flake) = evidence.bug().map_or_else(|| evidence.pins()?.flake.as_deref(), |bug| bug.flake.as_ref()) {
        super::flake::section(&mut page, syntax.fence(), flake);
    }

    let world = &evidence.world;
    let packages = world.dependencies.iter().map(|(name, version)| prose(&format!("{name} {version}")));
    page.section("Dependencies").list([prose(&world.runtime)].into_iter().chain(packages));

    page.section("Stability");
    if evidence.proposed_test().is_some() {
        page.block("It is vetted as any test is, in other worlds and orders.");
    } else if evidence.steady_under.is_empty() {
        page.block("It has not been seen to replay steadily.");
    } else if language.services(evidence.target.module()).is_some() {
        let runs = evidence.steady_under.len();
        let rate = evidence.bug().and_then(|bug| bug.observation.traffic.as_ref()?.rate);
        page.block(match rate {
            Some((shown, runs)) => format!("It is a race, and showed in {shown} of {runs} runs from the seed data."),
            None => format!("It gave the same result in {runs} runs, starting from the seed data."),
        });
    } else {
        page.block("It gave the same result in a fresh, uninstrumented process under each of these conditions:");
        let shown = [Condition::HashSeed, Condition::Clock, Condition::Zone];
        page.list(evidence.steady_under.iter().map(|conditions| prose(&crate::flake::describe(conditions, &shown))));
    }
    page.block(format!("{} runs it again, in the sandbox.", code(&format!("ecg replay {}", evidence.id))));
    page.finish()
}

fn of_bug(page: &mut Page, language: &dyn Language, syntax: &dyn Syntax, bug: &Bug) {
    page.section("The smallest case").fenced(syntax.fence(), &syntax.reproduction(bug));
    if let Some(effect) = bug.observation.blocked() {
        page.block(format!("Take care outside the sandbox: this case {}.", prose(&effect.to_string())));
    }
    page.list([format!("Expected: {}", prose(&bug.expected)), format!("Actual: {}", prose(&bug.actual))]);
    if let Some(site) = &bug.site {
        let (path, line) = (&site.location.path, site.location.line);
        let source = language.project().source(path).and_then(|source| excerpt(&source, line));
        page.section("Where").block(format!("{}, in {}:", code(&format!("{path}:{line}")), code(&site.function)));
        page.fenced("text", source.as_deref().unwrap_or(&site.statement));
    }
    if bug.observation.traffic.is_some() {
        page.block("traces/sequence.md is a diagram of the requests. The services' logs lie beside it.");
    }
    page.block(
        "traces/smallest.txt has every step and frame. counterexamples/ has the case before and after shrinking.",
    );
}

fn excerpt(source: &str, line: u32) -> Option<String> {
    let shown = line.saturating_sub(CONTEXT.0)..=line.saturating_add(CONTEXT.1);
    let lines: Vec<(u32, &str)> = (1..).zip(source.lines()).filter(|(number, _)| shown.contains(number)).collect();
    let width = lines.last().filter(|(last, _)| *last >= line)?.0.to_string().len();
    let numbered = |(number, text): &(u32, &str)| {
        let mark = if *number == line { '>' } else { ' ' };
        format!("{mark} {number:width$} | {text}").trim_end().to_owned() + "\n"
    };
    Some(lines.iter().map(numbered).collect())
}
