//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Item, notable, severity};

pub fn render(command: &str, items: &[Item]) -> String {
    let rules: BTreeSet<&String> = notable(items).map(|item| &item.rule).collect();
    let rules: Vec<Value> =
        rules.into_iter().map(|id| json!({ "id": id, "shortDescription": { "text": id } })).collect();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "ecg", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            // Without a category for each command, one upload would close the alerts of another.
            "automationDetails": { "id": format!("ecg-{}/", command.replace(' ', "-")) },
            "results": notable(items).map(result).collect::<Vec<_>>(),
        }],
    });
    format!("{log:#}\n")
}

fn result(item: &Item) -> Value {
    let locations = item.place.iter().map(|at| {
        let file = json!({ "uri": uri(&at.path), "uriBaseId": "%SRCROOT%" });
        json!({ "physicalLocation": { "artifactLocation": file, "region": { "startLine": at.line } } })
    });
    // In a message, brackets make a link and braces a placeholder.
    let text = format!("{}: {}", item.name, item.text()).replace('\\', r"\\");
    let text = text.replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    json!({
        "ruleId": item.rule,
        "level": severity(item),
        "message": { "text": text },
        "locations": locations.collect::<Vec<_>>(),
        "partialFingerprints": { "ecgName/v1": item.name },
    })
}

fn uri(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}
