//! `init --agent`: the MCP entry, and the guide that teaches an agent the loop.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::failure::{Exit, Failure, Result};
use crate::mcp::GUIDE;
use crate::terminal::{self, Text};
use crate::workbench::Context;

const SERVERS: &str = ".mcp.json";
const GUIDE_FILE: &str = "ecg-agent.md";

pub fn init(context: &Context) -> Result<Exit> {
    let mut words = vec!["mcp".to_owned()];
    if let Some(environment) = context.environment() {
        let whole = std::path::absolute(&environment).unwrap_or(environment);
        let path = whole.strip_prefix(&context.project).ok().filter(|it| !it.as_os_str().is_empty()).unwrap_or(&whole);
        words.extend(["--env".to_owned(), path.to_string_lossy().into_owned()]);
    }
    let entry = json!({ "command": "ecg", "args": words });
    let path = context.project.join(SERVERS);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.map_err(|error| cannot("read", SERVERS, error))?,
    };
    let merged = merged(&text, &entry)?;
    if let Some(text) = &merged {
        replace(&path, text).map_err(|error| cannot("write", SERVERS, error))?;
    }
    let guide = File::create_new(context.project.join(GUIDE_FILE)).and_then(|mut it| it.write_all(GUIDE.as_bytes()));
    let is_guide_new = match guide {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
        written => written.map(|()| true).map_err(|error| cannot("write", GUIDE_FILE, error))?,
    };

    if context.flags.json {
        let guide = json!({ "path": GUIDE_FILE, "created": is_guide_new });
        terminal::print_json(&json!({ "path": SERVERS, "created": merged.is_some(), "guide": guide }))?;
        return Ok(Exit::Clean);
    }
    let mut text = Text::default();
    text.paragraph(&match merged {
        Some(_) => format!("Added the server `ecg` to {SERVERS}."),
        None => format!("{SERVERS} has a server `ecg` already, which stays as it is."),
    });
    text.paragraph(&match is_guide_new {
        true => format!("Wrote {GUIDE_FILE}. Start your agent in this folder, and ask it to follow that guide."),
        false => format!("{GUIDE_FILE} is there already, and stays as it is."),
    });
    text.print();
    Ok(Exit::Clean)
}

/// The text with the entry spliced in, so that every byte of it stays. Nothing if it has the entry.
fn merged(text: &str, entry: &Value) -> Result<Option<String>> {
    if text.trim().is_empty() {
        return Ok(Some(format!("{:#}\n", json!({ "mcpServers": { "ecg": entry } }))));
    }
    let refuse = |cause: String| {
        let hint = format!("it stays as it is: mend it, or add `\"ecg\": {entry}` to its `mcpServers`");
        Failure::usage(format!("cannot add to `{SERVERS}`")).cause(cause).hint(hint)
    };
    let parse = |text: &str| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}'));
    let mut wanted = parse(text).map_err(|error| refuse(error.to_string()))?;
    let (member, is_first) = match wanted.as_object().map(|top| (top.get("mcpServers"), top.is_empty())) {
        Some((Some(Value::Object(servers)), _)) if servers.contains_key("ecg") => return Ok(None),
        Some((Some(Value::Object(servers)), _)) => (format!("\n    \"ecg\": {entry}"), servers.is_empty()),
        Some((None, is_empty)) => (format!("\n  \"mcpServers\": {{\n    \"ecg\": {entry}\n  }}"), is_empty),
        _ => return Err(refuse("it and its `mcpServers` must be JSON objects".to_owned())),
    };
    wanted["mcpServers"]["ecg"] = entry.clone();
    let end = if is_first { "\n" } else { "," };
    let spliced = text.match_indices('{').map(|(at, _)| format!("{}{member}{end}{}", &text[..=at], &text[at + 1..]));
    let found = spliced.into_iter().find(|text| parse(text).is_ok_and(|it| it == wanted));
    found.map(Some).ok_or_else(|| refuse("there is no place for the entry".to_owned()))
}

/// Atomic, through a link, and with the same permissions: the file may hold other servers' keys.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let Ok(real) = path.canonicalize() else { return fs::write(path, text) };
    let mut draft = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(real.metadata()?.permissions())?;
    draft.persist(real).map(drop).map_err(|it| it.error)
}

fn cannot(action: &str, name: &str, error: io::Error) -> Failure {
    Failure::new(Exit::Broken, format!("cannot {action} `{name}`"))
        .cause(error)
        .hint("check who owns it and its folder")
}
