//! Text that people wrote: its encoding, and how deep it may nest.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Of a syntax tree. Everything that walks one recurses, so a deeper one is not read.
pub const DEEPEST: usize = 5_000;

/// UTF-8, or UTF-16 after a byte-order mark, and whether a part was neither and has been replaced.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (text, is_damaged)
}

/// A file of at most this many MiB, all of which is text.
pub fn read(path: &Path, most: u64) -> io::Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe or a device does not say how long it is.
    if file.metadata()?.len() > most << 20 || file.take((most << 20) + 1).read_to_end(&mut bytes)? as u64 > most << 20 {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {most} MiB")));
    }
    match decode(&bytes) {
        (text, false) => Ok(text.into_owned()),
        (text, true) => {
            let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            Err(io::Error::new(io::ErrorKind::InvalidData, format!("line {line} is not UTF-8")))
        }
    }
}

/// Whether a parser that recurses at each bracket must not be given this. The room above [`DEEPEST`] is for brackets
/// in strings and comments, which count too.
pub fn overwhelms_a_parser(source: &str) -> bool {
    let mut open = 0_usize;
    source.bytes().any(|byte| {
        match byte {
            b'(' | b'[' | b'{' => open += 1,
            b')' | b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        open > 4 * DEEPEST
    })
}

/// How deep a walk of a syntax tree is.
#[derive(Default)]
pub struct Depth {
    now: usize,
    pub is_exceeded: bool,
}

impl Depth {
    /// Walks one level down, unless that is too deep.
    pub fn descend(&mut self, walk: impl FnOnce(&mut Self)) {
        self.is_exceeded |= self.now == DEEPEST;
        if !self.is_exceeded {
            self.now += 1;
            walk(self);
            self.now -= 1;
        }
    }
}
