//! What a docstring says of parameters, results and errors, in Google, NumPy or Sphinx style.

use std::collections::BTreeMap;

use ecg_evidence::Value;

#[derive(Debug, Default)]
pub struct Docs {
    pub parameters: BTreeMap<String, Entry>,
    pub returns: Entry,
    pub raises: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Entry {
    pub kind: String,
    pub text: String,
}

#[derive(Clone, Copy)]
enum Section {
    Parameters,
    Returns,
    Raises,
}

impl Docs {
    pub fn parse(doc: &str) -> Self {
        let mut docs = Self::default();
        let lines: Vec<&str> = doc.lines().collect();
        for (at, line) in lines.iter().enumerate() {
            let (trimmed, after) = (line.trim(), &lines[at + 1..]);
            if let Some(field) = trimmed.strip_prefix([':', '@']) {
                docs.field(&joined(field, indent(line), after));
            } else if let Some(section) = section(trimmed.trim_end_matches(':')) {
                if after.first().is_some_and(|next| is_underline(next)) {
                    let end = after[1..].iter().position(|line| is_underline(line)).unwrap_or(after.len());
                    entries(&after[1..end.max(1)]).for_each(|(head, text)| docs.numpy(section, head, text));
                } else if trimmed.ends_with(':') {
                    let inside = |next: &&&str| next.trim().is_empty() || indent(next) > indent(line);
                    let end = after.iter().take_while(inside).count();
                    entries(&after[..end]).for_each(|(head, text)| docs.google(section, head, text));
                }
            }
        }
        let is_error = |word: &&str| ["Error", "Exception"].iter().any(|end| word.ends_with(end) && word != end);
        docs.errors(words(doc).filter(is_error));
        docs
    }

    fn errors<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        for name in names.filter(|name| name.starts_with(char::is_uppercase)) {
            if !self.raises.iter().any(|known| known == name) {
                self.raises.push(name.to_owned());
            }
        }
    }

    fn parameter(&mut self, name: &str, kind: &str, text: &str) {
        let name = name.trim_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let entry = self.parameters.entry(name.to_owned()).or_default();
        if !kind.trim().is_empty() {
            entry.kind = kind.trim().to_owned();
        }
        entry.text += text.trim();
    }

    /// `param int count: how many`
    fn field(&mut self, field: &str) {
        let Some((head, text)) = field.split_once(':') else { return };
        let (tag, rest) = head.split_once(' ').unwrap_or((head, ""));
        let (kind, name) = rest.trim().rsplit_once(' ').unwrap_or(("", rest));
        match tag {
            "param" | "parameter" | "arg" | "argument" | "key" | "keyword" => self.parameter(name, kind, text),
            "type" => self.parameter(name, text, ""),
            "rtype" => self.returns.kind = text.trim().to_owned(),
            "return" | "returns" => self.returns.text = text.trim().to_owned(),
            "raise" | "raises" | "except" | "exception" => {
                self.errors(words(rest).chain(words(text).take(usize::from(rest.is_empty()))));
            }
            _ => {}
        }
    }

    /// `count (int): how many`
    fn google(&mut self, section: Section, head: &str, more: String) {
        let split = head.find("):").map(|at| at + 1).or_else(|| head.find(": ")).or_else(|| head.rfind(':'));
        let (label, text) = split.map_or(("", head), |at| (&head[..at], &head[at + 1..]));
        let text = format!("{text} {more}");
        match section {
            Section::Parameters => {
                let (name, kind) = label.split_once('(').unwrap_or((label, ""));
                self.parameter(name, kind.strip_suffix(')').unwrap_or(kind), &text);
            }
            Section::Returns => self.result(label, &text),
            Section::Raises => self.errors(words(label)),
        }
    }

    /// `count : int`, with the description below.
    fn numpy(&mut self, section: Section, head: &str, text: String) {
        let (names, kind) = head.split_once(':').unwrap_or((head, ""));
        match section {
            Section::Parameters => names.split(',').for_each(|name| self.parameter(name, kind, &text)),
            Section::Returns => self.result(if kind.is_empty() { names } else { kind }, &text),
            Section::Raises => self.errors(words(names)),
        }
    }

    /// Several entries describe the parts of a tuple, or alternatives, so no one of them is the type.
    fn result(&mut self, kind: &str, text: &str) {
        let is_first = self.returns.kind.is_empty() && self.returns.text.is_empty();
        self.returns.kind = if is_first { kind.trim().to_owned() } else { String::new() };
        self.returns.text = format!("{} {text}", self.returns.text);
    }
}

impl Entry {
    /// The values that it quotes.
    pub fn choices(&self) -> Vec<Value> {
        let text = format!("{} {}", self.kind, self.text).replace("``", "`");
        let mut choices = Vec::new();
        let mut rest = text.as_str();
        while let Some(at) = rest.find(['\'', '"', '`']) {
            let (quote, after) = (&rest[at..=at], &rest[at + 1..]);
            let opens =
                !rest[..at].ends_with(|before: char| before.is_alphanumeric() || (before == ':' && quote == "`"));
            rest = after;
            if let Some((inside, tail)) = after.split_once(quote).filter(|(inside, _)| opens && inside.len() <= 40) {
                rest = tail;
                choices.extend(if quote == "`" {
                    super::doc_types::spelled(inside)
                } else {
                    Some(Value::text(inside))
                });
            }
        }
        choices
    }
}

fn section(title: &str) -> Option<Section> {
    match title.to_lowercase().as_str() {
        "args" | "arguments" | "parameters" | "params" | "keyword args" | "keyword arguments" | "kwargs"
        | "other parameters" | "attributes" => Some(Section::Parameters),
        "returns" | "return" => Some(Section::Returns),
        "raises" | "raise" | "throws" => Some(Section::Raises),
        _ => None,
    }
}

/// Each least indented line, with the text that hangs below it.
fn entries<'a>(lines: &'a [&'a str]) -> impl Iterator<Item = (&'a str, String)> {
    let margin = lines.iter().find(|line| !line.trim().is_empty()).map_or(0, |line| indent(line));
    let heads = lines.iter().enumerate().filter(move |(_, line)| !line.trim().is_empty() && indent(line) == margin);
    heads.map(move |(at, line)| (line.trim(), joined("", margin, &lines[at + 1..])))
}

fn joined(first: &str, margin: usize, after: &[&str]) -> String {
    let hanging = after.iter().filter(|line| !line.trim().is_empty()).take_while(|line| indent(line) > margin);
    let hanging =
        hanging.map(|line| line.trim()).take_while(|line| !line.starts_with(":param") && !line.starts_with(":type"));
    std::iter::once(first).chain(hanging).collect::<Vec<_>>().join(" ")
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_underline(line: &str) -> bool {
    line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-')
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
