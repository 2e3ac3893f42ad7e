//! Strings that match a regular expression.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};
use rustc_hash::FxHashMap;

use crate::dictionary::pick;

const LONGEST: usize = 300;

#[derive(Default)]
pub struct Patterns(FxHashMap<String, Option<Hir>>);

/// Up to `count` texts that match each pattern.
pub fn pattern_samples(patterns: &[&String], count: usize, seed: u64) -> Vec<String> {
    let (mut parsed, mut rng) = (Patterns::default(), Rng::with_seed(seed));
    (0..count).flat_map(|_| patterns).filter_map(|pattern| parsed.sample(pattern, &mut rng)).collect()
}

impl Patterns {
    /// Anchors and boundaries are ignored, so the result may now and then not match.
    pub fn sample(&mut self, pattern: &str, rng: &mut Rng) -> Option<String> {
        if !self.0.contains_key(pattern) {
            self.0.insert(pattern.to_owned(), regex_syntax::parse(pattern).ok());
        }
        let mut text = String::new();
        // One appetite for the whole string, so that both the barest and the fullest forms come up.
        let appetite = *pick(rng, &[0.15, 0.5, 0.5, 0.85]);
        write(self.0[pattern].as_ref()?, appetite, rng, &mut text);
        Some(text)
    }
}

fn write(hir: &Hir, appetite: f32, rng: &mut Rng, text: &mut String) {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let ranges = class.ranges();
            let holds =
                |letter: &char| ranges.iter().take(40).any(|range| (range.start()..=range.end()).contains(letter));
            let plain =
                (0..3).map(|_| char::from(*pick(rng, b"aabcxyzAB0011123459 "))).find(holds).filter(|_| rng.u8(..3) > 0);
            let printable = || (0..12).map(|_| rng.char(' '..='~')).find(holds);
            let letter = plain.or_else(printable).filter(|_| rng.u8(..60) > 0).or_else(|| {
                let ascii = ranges.iter().take_while(|range| range.start().is_ascii()).count();
                let among = if ascii > 0 && rng.u8(..8) > 0 { &ranges[..ascii] } else { ranges };
                let range = among.get(rng.usize(..among.len().max(1)))?;
                Some(rng.char(range.start()..=range.end()))
            });
            text.extend(letter);
        }
        HirKind::Repetition(repetition) => {
            let (least, most) = (repetition.min, repetition.max.unwrap_or(u32::MAX));
            let mut count = least;
            while count < most.min(least + 6) && rng.f32() < if count == 0 { appetite } else { appetite * 0.7 } {
                count += 1;
            }
            if most < 70 && rng.u8(..8) == 0 {
                count = most;
            }
            for _ in 0..count {
                if text.len() < LONGEST {
                    write(&repetition.sub, appetite, rng, text);
                }
            }
        }
        HirKind::Capture(capture) => write(&capture.sub, appetite, rng, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, appetite, rng, text)),
        HirKind::Alternation(parts) => write(pick(rng, parts), appetite, rng, text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_match_their_pattern() {
        let (mut patterns, mut rng) = (Patterns::default(), Rng::with_seed(1));
        for pattern in [r"^v?\d+(\.\d+){2}(-[a-z]+)?$", r"^(?i)[^@\s]+@\w+\.(com|org)$", r"^[A-Z]{2}[0-9A-Z]{9}\d$"] {
            let regex = regex::Regex::new(pattern).unwrap();
            for _ in 0..300 {
                let sample = patterns.sample(pattern, &mut rng).unwrap();
                assert!(regex.is_match(&sample), "{sample:?} does not match {pattern}");
            }
        }
    }

    #[test]
    fn a_pattern_that_does_not_parse_gives_nothing() {
        assert_eq!(Patterns::default().sample("(", &mut Rng::with_seed(1)), None);
    }
}
