//! Rules as templates: each turns an ordinary case into one that ends in checks.
//!
//! A derived case carries its rule and its base, so it is varied and shrunk by deriving it again. In a template, a
//! nested step that fails only discards the case, but a step of its own that fails breaks the rule.

mod atomicity;
mod containers;
pub(crate) mod documented;
mod draft;
mod growth;
mod purity;
mod relations;
pub(crate) mod round_trips;
pub(crate) mod stores;

use ecg_evidence::{Case, Oracle, Rule, Signature};

use crate::Index;
use draft::Draft;
pub(crate) use draft::words;

pub struct Template {
    pub name: &'static str,
    pub oracle: Oracle,
    pub footing: Footing,
    /// `{0}` stands for what the rule is about, and `{1}` for its partner.
    pub rule: &'static str,
    pub ground: &'static str,
    pub risk: &'static str,
    /// The rules to try on cases that end in this signature.
    offer: fn(&Index, &Signature) -> Vec<Offer>,
    derive: fn(&Index, &Rule, Draft) -> Option<Draft>,
}

/// How firm a rule's ground is, the firmest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Footing {
    /// A user wrote it.
    Written,
    /// The language or the docs require it.
    Required,
    /// Names promise it. It counts only if it holds for nearly all inputs.
    Promised,
    /// Much code breaks it by design, so a person has to decide.
    Customary,
}

/// A rule without its template's name.
struct Offer {
    about: ecg_evidence::Symbol,
    partner: Option<ecg_evidence::Symbol>,
    on_result: bool,
    /// Whether it is tried on several items of a container.
    itemwise: bool,
}

impl Offer {
    fn on(signature: &Signature) -> Self {
        Self { about: signature.symbol, partner: None, on_result: true, itemwise: false }
    }
}

fn templates() -> impl Iterator<Item = &'static Template> {
    [
        relations::TEMPLATES,
        containers::TEMPLATES,
        round_trips::TEMPLATES,
        purity::TEMPLATES,
        atomicity::TEMPLATES,
        documented::TEMPLATES,
        growth::TEMPLATES,
        stores::TEMPLATES,
    ]
    .into_iter()
    .flatten()
}

pub fn template(rule: &Rule) -> Option<&'static Template> {
    templates().find(|template| template.name == rule.name.as_str())
}

/// The template that a case was derived by.
pub fn template_of(case: &Case) -> Option<&'static Template> {
    template(&case.derivation()?.rule)
}

pub(crate) fn offered(index: &Index, signature: &Signature) -> Vec<Rule> {
    let mut rules = Vec::new();
    if !index.catalog.properties.is_empty() || index.server_of(signature).is_some() {
        return rules;
    }
    for template in templates() {
        for Offer { about, partner, on_result, itemwise } in (template.offer)(index, signature) {
            let items: &[i64] = if itemwise { &[0, 1, -1] } else { &[0] };
            rules.extend(items.iter().map(|item| Rule {
                name: template.name.into(),
                about,
                partner,
                on_result,
                item: *item,
            }));
        }
    }
    rules
}

/// `None` if the rule does not apply to this case.
pub fn derive(index: &Index, rule: &Rule, base: &Case) -> Option<Case> {
    (template(rule)?.derive)(index, rule, Draft::of(base)).map(|draft| draft.finish(*rule, base))
}

/// Simpler ways to apply the same rule: to an earlier state of the object, or to its first item.
pub(crate) fn simpler(index: &Index, rule: &Rule, base: &Case) -> Vec<Case> {
    let mut ways = vec![(Rule { item: 0, ..*rule }, base.clone())];
    if index.class(rule.about).is_some() {
        for length in 1..base.steps.len() {
            let shorter = Case { steps: base.steps[..length].to_vec() };
            ways.extend([true, false].map(|on_result| (Rule { on_result, ..*rule }, shorter.clone())));
        }
    }
    let is_offered = |rule: &Rule, base: &Case| {
        base.steps
            .last()
            .and_then(|last| index.signature_of(last))
            .is_some_and(|last| offered(index, last).contains(rule))
    };
    ways.iter()
        .filter(|(rule, base)| is_offered(rule, base))
        .filter_map(|(rule, base)| derive(index, rule, base))
        .collect()
}
