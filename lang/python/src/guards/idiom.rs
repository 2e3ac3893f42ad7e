//! What the shared wording knows of Python.

use ecg_evidence::Symbol;
use ecg_lang::writing::Idiom;
use ecg_lang::writing::words::snake;

use super::change::lacks_a_name;
use super::function::is_written_rule;

pub const IDIOM: Idiom = Idiom {
    comment: "#",
    before_title: "def ",
    assertion: "builtins:AssertionError",
    subject,
    is_written_rule,
    lacks_a_name,
};

pub fn subject(target: Symbol) -> String {
    let words = snake(target.path());
    if words.is_empty() { "test_target".to_owned() } else { format!("test_{words}") }
}
