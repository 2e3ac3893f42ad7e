//! Damaged copies of well-formed input. Each crate that has a parser includes this file in its tests.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "", " ", "\n", "\r", "\t", "\0", "(", ")", "[", "]", "{", "}", "<", ">", "\"", "'", "`", "\\", ",", ":", ".", "...",
    "|", "/", "../", "@", "#", "*", "=", "-", "---", "é", "\u{a0}", "\u{2028}", "\u{feff}", "🦀", "null", "None", "[]",
    "{}", "0", "1", "-1", "99", "4294967295", "9223372036854775807", "-9223372036854775808", "1e999",
];

/// Gives `read` the samples, and then copies with a few edits each. PROPTEST_CASES and PROPTEST_RNG_SEED change which.
/// `read` says whether it took the text, which it must for each sample.
pub fn survives(samples: &[&str], read: impl Fn(&str) -> bool) {
    samples.iter().for_each(|sample| assert!(read(sample), "this sample is refused:\n{sample}"));
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let edits = prop::collection::vec((0..6_u8, any::<Index>(), any::<Index>(), select(PIECES)), 1..4);
    let damaged = (0..samples.len(), edits).prop_map(|(sample, edits)| {
        // Whole words and numbers are edited, so that much of the result still parses.
        let letters: Vec<char> = samples[sample].chars().collect();
        let words = letters.chunk_by(|left, right| left.is_alphanumeric() && right.is_alphanumeric());
        let mut words: Vec<String> = words.map(String::from_iter).collect();
        for (edit, at, other, piece) in edits {
            let (at, other) = (at.index(words.len()), other.index(words.len()));
            let number = words[at..].iter().position(|word| word.parse::<u64>().is_ok()).map_or(at, |next| at + next);
            match edit {
                0 => words[at] = piece.to_owned(),
                1 => words[at] += piece,
                2 => words[at] = words[other].clone(),
                3 => words[number] = PIECES[PIECES.len() - 1 - other % 8].to_owned(),
                4 => words[at..].iter_mut().take(other % 40).for_each(String::clear),
                _ => words[at] = words[at..].iter().take(other % 40).cloned().collect::<String>().repeat(2),
            }
        }
        words.concat()
    });
    let outcome = TestRunner::new(config).run(&damaged, |text| {
        read(&text);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
