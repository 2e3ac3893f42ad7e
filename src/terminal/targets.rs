//! The table by target, and the reasons for what is missing from it.

use std::collections::BTreeSet;

use ecg_evidence::{Evidence, ModuleReport, Status, Tally, TargetReport};

use super::{BAD, FAINT, PLAIN, STRONG, Text, WARY, clip, count, some_of, width};

/// With more targets than this in several modules, only those with a bug get a row of their own.
const MOST_ROWS: usize = 40;
const MOST_REASONS: usize = 10;
const HEADINGS: [&str; 5] = ["target", "status", "branches", "mutants killed", "pins"];

pub fn table(text: &mut Text, modules: &[ModuleReport], open_bugs: &[&Evidence]) {
    let is_brief = modules.len() > 1 && modules.iter().map(|module| module.targets.len()).sum::<usize>() > MOST_ROWS;
    let mut rows = vec![(FAINT, HEADINGS.map(str::to_owned).to_vec())];
    let (shown, folded) = most_telling(modules, open_bugs);
    for module in shown {
        let explored = module.targets.iter().filter(|target| target.status == Status::Explored).count();
        let status = match explored {
            0 => "blocked".to_owned(),
            all if all == module.targets.len() => "explored".to_owned(),
            some => format!("{some} of {}", module.targets.len()),
        };
        let pins = module.targets.iter().map(|target| target.pins).sum();
        rows.push((
            STRONG,
            row(&module.module, &status, (explored > 0).then_some((module.branches, module.mutants, pins))),
        ));

        for target in module.targets.iter().filter(|target| target.target != module.module) {
            let bugs = open_bugs
                .iter()
                .filter(|bug| {
                    bug.target.module() == module.module && bug.target.label() == target.target
                        || bug.target.as_str() == target.target
                })
                .count();
            let (style, status) = match target.status {
                _ if bugs > 0 => (BAD, count(bugs, "bug")),
                _ if is_brief => continue,
                Status::Blocked => (WARY, "blocked".to_owned()),
                Status::Explored => (PLAIN, "explored".to_owned()),
            };
            let name = target.target.strip_prefix(&format!("{}:", module.module)).unwrap_or(&target.target);
            let figures = (target.status == Status::Explored).then_some((target.branches, target.mutants, target.pins));
            rows.push((style, row(&format!("  {name}"), &status, figures)));
        }
    }
    if rows.len() == 1 {
        return;
    }
    let column = |index: usize| rows.iter().map(|(_, row)| row[index].len() + 2).max().unwrap_or_default();
    let room = width().saturating_sub((1..HEADINGS.len()).map(column).sum());
    rows.iter_mut().for_each(|(_, row)| row[0] = clip(&row[0], room));
    text.table(rows, 2);
    if folded > 0 {
        text.line(FAINT, &format!("And {}, explored or blocked, with no open bug.", count(folded, "more module")));
    }
    if is_brief {
        text.line(FAINT, "Name one module, or add --json, to see each of its targets.");
    }
    text.gap();
}

/// The modules that get a row, and how many do not. Those with a bug always do, and then those with the most pins.
fn most_telling<'m>(modules: &'m [ModuleReport], open_bugs: &[&Evidence]) -> (Vec<&'m ModuleReport>, usize) {
    let buggy: BTreeSet<&str> = open_bugs.iter().map(|bug| bug.target.module()).collect();
    let mut shown: Vec<_> = modules.iter().filter(|module| !module.targets.is_empty()).collect();
    let all = shown.len();
    if all > MOST_ROWS {
        let pins = |module: &ModuleReport| module.targets.iter().map(|target| target.pins).sum::<usize>();
        let has_run = |module: &ModuleReport| module.targets.iter().any(|target| target.status == Status::Explored);
        shown.retain(|module| has_run(module) || buggy.contains(&*module.module));
        shown.sort_by_key(|module| std::cmp::Reverse((buggy.contains(&*module.module), pins(module))));
        shown.truncate(buggy.len().max(MOST_ROWS / 2));
        shown.sort_by_key(|module| &module.module);
    }
    let folded = all - shown.len();
    (shown, folded)
}

fn row(name: &str, status: &str, figures: Option<(Option<Tally>, Option<Tally>, usize)>) -> Vec<String> {
    let share = |tally: Option<Tally>| match tally {
        None => "not measured".to_owned(),
        Some(Tally { total: 0, .. }) => "-".to_owned(),
        Some(Tally { hit, total }) => format!("{hit}/{total}"),
    };
    let figures = figures.map(|(branches, mutants, pins)| [share(branches), share(mutants), pins.to_string()]);
    [name.to_owned(), status.to_owned()].into_iter().chain(figures.unwrap_or_default()).collect()
}

/// The blocked targets, then the explored ones that have no pin, each grouped by reason.
pub fn reasons(text: &mut Text, modules: &[ModuleReport]) {
    for (status, label) in [(Status::Blocked, "blocked: "), (Status::Explored, "no pin: ")] {
        let mut groups: Vec<(&str, Vec<&TargetReport>)> = Vec::new();
        for target in modules.iter().flat_map(|module| &module.targets).filter(|target| target.status == status) {
            let Some(reason) = target.reason.as_deref() else { continue };
            match groups.iter_mut().find(|group| group.0 == reason) {
                Some(group) => group.1.push(target),
                None => groups.push((reason, vec![target])),
            }
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.1.len()));
        for (reason, targets) in groups.iter().take(MOST_REASONS) {
            let names: Vec<String> = targets.iter().map(|target| target.target.clone()).collect();
            // A service's log follows its reason, indented.
            let mut lines = reason.split("\n  ");
            text.labelled(WARY, label, &clip(lines.next().unwrap_or_default(), 5 * width()));
            for line in lines.take(MOST_ROWS) {
                text.labelled(FAINT, "  | ", &clip(line, 5 * width()));
            }
            text.labelled(PLAIN, "  ", &some_of(&names));
            if let Some(hint) = targets.iter().find_map(|target| target.hint.as_ref()) {
                text.labelled(FAINT, "  hint: ", hint);
            }
            text.gap();
        }
        let rest: usize = groups.iter().skip(MOST_REASONS).map(|group| group.1.len()).sum();
        if rest > 0 {
            text.labelled(WARY, label, &format!("{}, for reasons that --json lists", count(rest, "more target"))).gap();
        }
    }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    fn explored(target: String, mutants: Option<Tally>) -> TargetReport {
        let branches = Some(Tally { hit: 3, total: 4 });
        TargetReport {
            target,
            status: Status::Explored,
            reason: None,
            hint: None,
            cases: 9,
            branches,
            mutants,
            pins: 2,
        }
    }

    fn shown(modules: Vec<(String, Vec<TargetReport>)>) -> String {
        let module = |(module, targets)| ModuleReport { module, targets, ..ModuleReport::default() };
        let modules: Vec<ModuleReport> = modules.into_iter().map(module).collect();
        let mut text = Text::default();
        table(&mut text, &modules, &[]);
        reasons(&mut text, &modules);
        text.plain()
    }

    #[test]
    fn what_was_not_measured_says_so() {
        let blocked = |name: &str| TargetReport::blocked(name, "it needs `redis`", Some("install it".to_owned()));
        let cart = vec![
            explored("cart:total".to_owned(), Some(Tally { hit: 5, total: 6 })),
            explored("cart:Cart.add".to_owned(), None),
            blocked("cart:save"),
        ];
        assert_snapshot!(shown(vec![("cart".to_owned(), cart), ("cache".to_owned(), vec![blocked("cache")])]), @r"
        target      status        branches  mutants killed  pins
        cart        2 of 3    not measured    not measured     4
          total     explored           3/4             5/6     2
          Cart.add  explored           3/4    not measured     2
          save      blocked
        cache       blocked

        blocked: it needs `redis`
          cart:save, cache
          hint: install it
        ");
    }

    #[test]
    fn three_hundred_targets_with_long_names_fit_a_screen() {
        let module = |index: usize| {
            let name = format!("warehouse.logistics.international.customs_declarations_{index}");
            let target = |at: usize| match format!("{name}:compute_{at}") {
                target if at < 10 => TargetReport::blocked(target, "it uses the network", None),
                target => explored(target, None),
            };
            (name.clone(), (0..30).map(target).collect())
        };
        let shown = shown((0..10).map(module).collect());
        assert!(shown.lines().count() <= 24 && shown.lines().all(|line| line.len() <= 80), "{shown}");
        assert!(shown.contains("declarations_9  20 of 30") && shown.contains("94 more"), "{shown}");
    }
}
