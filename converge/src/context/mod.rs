//! What someone needs to know before they propose anything: where the risk is, what a target is, and how code behaves.

mod brief;
pub mod command;
mod risk;
mod snippets;
mod stamp;
mod survey;

pub use brief::{Brief, brief};
pub use risk::{Risk, rank};
pub use snippets::{Ran, Snippets};
pub use stamp::Stamp;
pub use survey::{Sketch, Survey, Surveys};

/// The most characters of one text in an answer.
const ROOM: usize = 6000;

fn clipped(text: &str, room: usize) -> String {
    match text.char_indices().nth(room) {
        Some((end, _)) => format!("{}… (cut after {room} characters)", &text[..end]),
        None => text.to_owned(),
    }
}
