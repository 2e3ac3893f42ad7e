//! JUnit XML, in the dialect that Jenkins and pytest share.

use super::{Item, Level, count};

pub fn render(command: &str, items: &[Item]) -> String {
    let totals = format!(r#"tests="{}" failures="{}" errors="0""#, items.len(), count(items, Level::Error));
    let (skipped, cases) = (count(items, Level::Skipped), items.iter().map(case).collect::<String>());
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="ecg" {totals}>
  <testsuite name="ecg {command}" {totals} skipped="{skipped}">
{cases}  </testsuite>
</testsuites>
"#
    )
}

fn case(item: &Item) -> String {
    let place = item.place.as_ref().map(|at| format!("{}:{}\n", at.path, at.line)).unwrap_or_default();
    let (rule, message, text) = (escaped(&item.rule), escaped(&item.message), escaped(&(place + &item.text())));
    let class = item.place.as_ref().map_or(rule.clone(), |at| escaped(&at.path));
    let inside = match item.level {
        Level::Error => format!(r#"<failure type="{rule}" message="{message}">{text}</failure>"#),
        Level::Warning => format!("<system-out>{text}</system-out>"),
        Level::Skipped => format!(r#"<skipped message="{message}"/>"#),
        Level::Passed => String::new(),
    };
    format!("    <testcase classname=\"{class}\" name=\"{}\">{inside}</testcase>\n", escaped(&item.name))
}

fn escaped(text: &str) -> String {
    let mut xml = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '"' => xml.push_str("&quot;"),
            // XML cannot hold these, not even as references.
            '\0'..='\t' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}' => xml.extend(letter.escape_default()),
            _ => xml.push(letter),
        }
    }
    xml
}
