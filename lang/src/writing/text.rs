//! The text of a file of guards.

/// Edits see `\n` alone, and the file gets its own line ends back.
pub fn with_line_ends_of(original: &str, text: &str) -> String {
    if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text.to_owned() }
}

pub fn digest(text: &str, length: usize) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..length].to_owned()
}
