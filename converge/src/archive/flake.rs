//! Both outcomes of a case that varies, as a diff.

use ecg_evidence::Flake;
use similar::TextDiff;

use super::markdown::{Page, prose};

pub fn section(page: &mut Page, fence: &str, flake: &Flake) {
    page.section("What varies").block(prose(&format!("This case varies with {}:", flake.cause)));
    page.fenced(fence, &flake.code).fenced("diff", &diff(flake));
}

fn diff(Flake { usual, other, .. }: &Flake) -> String {
    let lines = TextDiff::from_lines(&usual.outcome, &other.outcome);
    let changes: String = lines.iter_all_changes().map(|change| format!("{}{change}", change.tag())).collect();
    format!("--- {}\n+++ {}\n{changes}", usual.under, other.under)
}
