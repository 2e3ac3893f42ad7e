//! Comparison feedback: puts what the code looked for where the input had something else.

use ecg_evidence::{Case, Hint, Shape, Value, Wanted};

use crate::Generator;
use crate::generate::tidy;
use crate::shrink::{is_sound, nodes, replaced};

const LONGEST: usize = 300;

impl Generator<'_> {
    pub(crate) fn note(&mut self, hint: &Hint) {
        match &hint.wanted {
            Wanted::Value(value) | Wanted::Part(value) => self.local.add(value),
            Wanted::Shape(shape) => self.local.add_shape(shape),
        }
    }

    /// The cases that one hint suggests.
    pub fn apply(&mut self, case: &Case, hint: &Hint) -> Vec<Case> {
        let mut cases = Vec::new();
        for (at, node) in nodes(case).into_iter().enumerate() {
            cases.extend(self.answers(node, hint).into_iter().map(|value| replaced(case, at, tidy(value))));
            if cases.len() > 8 {
                break;
            }
        }
        cases.retain(is_sound);
        cases
    }

    fn answers(&mut self, node: &Value, Hint { seen, wanted }: &Hint) -> Vec<Value> {
        let whole = node == seen || seen.as_number().is_some() && node.as_number() == seen.as_number();
        match (wanted, node) {
            (Wanted::Value(wanted), _) if whole => around(wanted, node),
            (Wanted::Shape(shape), _) if whole => (0..4).map(|_| self.value(shape, 0)).collect(),
            (Wanted::Value(wanted), Value::Text(text)) => {
                let mut answers =
                    spelled(wanted).map(|wanted| self.substitute(text, seen, &wanted)).unwrap_or_default();
                let letters: Vec<char> = text.chars().collect();
                answers.extend(
                    resized(&letters, seen, wanted, '1').map(|letters| Value::Text(letters.into_iter().collect())),
                );
                answers
            }
            (Wanted::Shape(shape @ Shape::Pattern(_)), Value::Text(text)) => {
                let samples: Vec<String> = (0..2).filter_map(|_| spelled(&self.value(shape, 0))).collect();
                let mut answers: Vec<Value> =
                    samples.iter().flat_map(|sample| self.substitute(text, seen, sample)).collect();
                answers.truncate(4);
                answers
            }
            (Wanted::Part(Value::Text(part)), Value::Text(text)) => {
                let Value::Text(seen) = seen else { return Vec::new() };
                let Some(start) = text.find(seen.as_str()) else { return Vec::new() };
                let end = start + seen.len();
                let with = |at: usize, more: &str| Value::Text(format!("{}{part}{more}{}", &text[..at], &text[at..]));
                vec![
                    with(start, ""),
                    with(end, ""),
                    with(end, "a"),
                    with(end, seen),
                    with(start + self.place(seen), ""),
                ]
            }
            (Wanted::Part(Value::Bytes(part)) | Wanted::Value(Value::Bytes(part)), Value::Bytes(bytes)) => {
                let over = [part, bytes.get(part.len()..).unwrap_or_default()].concat();
                [over, [&part[..], bytes].concat(), [bytes, &part[..]].concat()].map(Value::Bytes).into()
            }
            (Wanted::Part(key), Value::Map(pairs))
                if whole || !matches!(seen, Value::Map(_) | Value::Text(_) | Value::List(_)) =>
            {
                (0..2).map(|_| Value::Map([pairs.clone(), vec![(key.clone(), self.anything(1))]].concat())).collect()
            }
            (Wanted::Part(name), Value::Table(table)) => self.with_column(table, name),
            (Wanted::Part(item), Value::List(items)) if whole => {
                vec![Value::List([items, std::slice::from_ref(item)].concat())]
            }
            (Wanted::Part(item), Value::Set(items)) if whole => {
                vec![Value::Set([items, std::slice::from_ref(item)].concat())]
            }
            (Wanted::Value(wanted), Value::List(items)) => {
                resized(items, seen, wanted, Value::Int(1)).map(Value::List).collect()
            }
            (Wanted::Value(wanted), Value::Tuple(items)) => {
                resized(items, seen, wanted, Value::Int(1)).map(Value::Tuple).collect()
            }
            (Wanted::Value(wanted), Value::Bytes(bytes)) => {
                resized(bytes, seen, wanted, b'a').map(Value::Bytes).collect()
            }
            // The code may compare a magnitude, or a sum that holds this number.
            (Wanted::Value(Value::Int(wanted)), Value::Int(number)) => match seen {
                Value::Int(seen) if seen.checked_neg() == Some(*number) => {
                    around(&Value::Int(wanted.saturating_neg()), node)
                }
                Value::Int(seen) if seen.unsigned_abs() > 1 || wanted.unsigned_abs() > 1 => {
                    let shifted = number.saturating_add(wanted.saturating_sub(*seen));
                    let scaled = number.checked_mul(*wanted).and_then(|product| product.checked_div(*seen));
                    [Some(shifted), scaled].into_iter().flatten().map(Value::Int).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    /// `text` with `wanted` in place of `seen`: at its first place, its last and one other.
    fn substitute(&mut self, text: &str, seen: &Value, wanted: &str) -> Vec<Value> {
        let Some(seen_text) = spelled(seen) else { return Vec::new() };
        if seen_text.is_empty() {
            // A parser that reads past the end sees nothing, and wants the next token.
            return vec![Value::Text(format!("{text}{wanted}"))];
        }
        let (folded, sought) = (text.to_ascii_lowercase(), seen_text.to_ascii_lowercase());
        let mut places: Vec<usize> = folded.match_indices(&sought).map(|(at, _)| at).collect();
        if places.len() > 3 {
            places = vec![places[0], places[self.rng.usize(1..places.len() - 1)], places[places.len() - 1]];
        }
        let with = |at: &usize| Value::Text(format!("{}{wanted}{}", &text[..*at], &text[at + sought.len()..]));
        let mut answers: Vec<Value> = places.iter().map(with).collect();
        // It may have compared the code of a letter.
        let letter = |code: &str| code.parse().ok().filter(|code| (9..0x3000).contains(code)).and_then(char::from_u32);
        if let (Value::Int(_), Some(seen), Some(wanted)) = (seen, letter(&seen_text), letter(wanted)) {
            answers.extend(self.substitute(text, &Value::text(seen), wanted.encode_utf8(&mut [0; 4])));
        }
        answers
    }
}

fn spelled(value: &Value) -> Option<String> {
    match value {
        Value::Text(text) => Some(text.clone()),
        _ => value.as_integer().map(|number| number.to_string()),
    }
}

/// A value and its neighbours, which between them take every side of an ordering. A float stays a float.
fn around(wanted: &Value, node: &Value) -> Vec<Value> {
    match (wanted.as_integer(), wanted.as_number(), node) {
        (_, Some(number), Value::Float(_)) => [0.0, 0.5, -0.5].map(|step| Value::float(number + step)).into(),
        (Some(number), ..) => [0, 1, -1].map(|step| Value::integer(&number + step)).into(),
        (_, Some(number), _) if number.abs() < 1e18 => {
            vec![
                wanted.clone(),
                Value::Int(number as i64),
                Value::Int(number as i64 + 1),
                Value::Int(number as i64 - 1),
            ]
        }
        _ => vec![wanted.clone()],
    }
}

/// If `seen` was the length of `items`: the same items at the wanted length, and at one more.
fn resized<T: Clone>(items: &[T], seen: &Value, wanted: &Value, filler: T) -> impl Iterator<Item = Vec<T>> {
    let lengths = match (seen, wanted) {
        (Value::Int(seen), Value::Int(wanted))
            if *seen == items.len() as i64 && (0..LONGEST as i64).contains(wanted) =>
        {
            *wanted as usize..*wanted as usize + 2
        }
        _ => 0..0,
    };
    lengths.map(move |length| items.iter().cycle().chain(std::iter::repeat(&filler)).take(length).cloned().collect())
}

/// Every last character for each text that could end in a check digit.
pub(crate) fn check_digits(case: &Case) -> Vec<Case> {
    let mut cases = Vec::new();
    for (at, node) in nodes(case).into_iter().enumerate().take(4) {
        if let Value::Text(text) = node
            && (5..40).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"- ".contains(&byte))
            && text.bytes().any(|byte| byte.is_ascii_digit())
        {
            let endings = ('0'..='9').chain('A'..='Z');
            cases.extend(
                endings.map(|last| replaced(case, at, Value::Text(format!("{}{last}", &text[..text.len() - 1])))),
            );
        }
    }
    cases
}
