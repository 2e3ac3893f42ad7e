//! Annotations, as the workflow commands of GitHub Actions.

use super::{Item, notable, severity};

pub fn render(items: &[Item]) -> String {
    let command = |item: &Item| {
        let place = item.place.as_ref().map(|at| format!("file={},line={},", property(&at.path), at.line));
        let (place, title) = (place.unwrap_or_default(), property(&item.name));
        format!("::{} {place}title={title}::{}\n", severity(item), data(&item.text()))
    };
    notable(items).map(command).collect()
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
