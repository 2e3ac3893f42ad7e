//! A summary for a pull request. All that comes from the project is set as code, where it mentions and links nothing.

use ecg_converge::archive::{Page, code};

use super::{Item, Level, count, notable, severity};

/// GitHub drops a summary of more than 1 MiB.
const MOST: usize = 25;

pub fn render(command: &str, items: &[Item]) -> String {
    let mut page = Page::default();
    let levels = [
        (Level::Error, "failed"),
        (Level::Warning, "to review"),
        (Level::Skipped, "not measured"),
        (Level::Passed, "passed"),
    ];
    let counts = levels.map(|(level, words)| (count(items, level), words));
    let counts: Vec<_> =
        counts.iter().filter(|it| it.0 > 0).map(|(number, words)| format!("{number} {words}")).collect();
    page.section(&format!("ecg {command}"));
    page.block(if counts.is_empty() { "There was nothing to check.".to_owned() } else { counts.join(", ") + "." });
    for item in notable(items).take(MOST) {
        let place = item.place.as_ref().map(|at| format!(" at {}", code(&format!("{}:{}", at.path, at.line))));
        page.block(format!("**{}** {}{}", severity(item), code(&item.name), place.unwrap_or_default()));
        page.fenced("text", &item.text());
    }
    more(&mut page, notable(items).count());
    let skipped = items.iter().filter(|item| item.level == Level::Skipped);
    if skipped.clone().next().is_some() {
        page.block("Not measured:");
        page.list(skipped.take(MOST).map(|item| format!("{}: {}", code(&item.name), code(&item.message))));
        more(&mut page, count(items, Level::Skipped));
    }
    page.finish()
}

fn more(page: &mut Page, all: usize) {
    if all > MOST {
        page.block(format!("And {} more, which `--json` and `--junit` list.", all - MOST));
    }
}
