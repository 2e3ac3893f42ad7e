//! Ranges that docs state, such as "between 0 and 1", as the bounds of shapes.

use std::sync::LazyLock;

use ecg_evidence::{Basis, Known, Parameter, Real, Shape};
use regex::Regex;

use super::docs::words;
use super::parameters::parts;

/// Rounding may carry a computed float just past a bound.
const SLACK: f64 = 1e-9;
/// With one of these, the range is not the whole truth.
#[rustfmt::skip]
const HEDGES: &[&str] = &[
    "usually", "typically", "normally", "generally", "often", "commonly", "recommended", "good", "if", "or", "when",
    "unless", "otherwise", "except", "not", "outside", "for", "e", "example", "times", "multiplied", "length", "digits",
];

static RANGE: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"`*(-?\d+(?:\.\d+)?)`*";
    let lead = r"\b(?:between|ranging from|(?:in|within) (?:the )?(?:range|interval)(?: of| from)?)";
    let pattern = format!(r"{lead} [\[(]?{number}(?: and | to |, |\.\.){number}(?:[\s)\];]|[.,](?:\s|$)|$)");
    Regex::new(&pattern).expect("the pattern is valid")
});

fn stated(text: &str) -> Option<(f64, f64)> {
    let text = text.to_lowercase();
    let [found] = &RANGE.captures_iter(&text).collect::<Vec<_>>()[..] else { return None };
    let (low, high) = (found[1].parse().ok()?, found[2].parse().ok()?);
    (low < high && !words(&text).any(|word| HEDGES.contains(&word))).then_some((low, high))
}

/// `None` unless the shape is one of numbers with no bounds yet.
fn bounded(shape: &Shape, (low, high): (f64, f64), slack: f64) -> Option<Shape> {
    let part = |part: &Shape| match part {
        _ if *part == Shape::FLOAT => {
            Some(Shape::Float { min: Some(Real(low - slack)), max: Some(Real(high + slack)) })
        }
        _ if *part == Shape::INT => {
            (low.ceil() <= high).then(|| Shape::Int { min: Some(low.ceil() as i64), max: Some(high.floor() as i64) })
        }
        Shape::Null => Some(Shape::Null),
        _ => None,
    };
    parts(shape).iter().map(part).collect::<Option<Vec<_>>>().map(Shape::union).filter(|new| new != shape)
}

/// Values outside the range are still tried, to see them turned away, but no user is taken to pass them.
pub fn bound_parameter(parameter: &mut Parameter, text: &str) {
    let Some(range) = stated(text) else { return };
    let mut beyond = None;
    for known in parameter.shapes.iter_mut().filter(|known| known.basis < Basis::Guessed) {
        if let Some(shape) = bounded(&known.shape, range, 0.0) {
            beyond.get_or_insert(std::mem::replace(&mut known.shape, shape));
        }
    }
    parameter.shapes.extend(beyond.map(|shape| Known::new(shape, Basis::Guessed)));
}

/// `text` is what the docs say of the result. Without that, a first line that starts with "Return" says it.
pub fn bound_result(result: Known, text: &str, doc: &str) -> Known {
    let summary = doc.lines().next().filter(|line| line.starts_with("Return") && text.trim().is_empty());
    let shape = stated(summary.unwrap_or(text)).and_then(|range| bounded(&result.shape, range, SLACK));
    shape.map_or(result.clone(), |shape| Known::new(shape, result.basis.max(Basis::Documented)))
}

#[cfg(test)]
mod tests {
    use super::stated;

    #[test]
    fn only_a_plain_statement_is_a_range() {
        assert_eq!(stated("A score between 0 and 1."), Some((0.0, 1.0)));
        assert_eq!(stated("in the range [-1.5, 2]"), Some((-1.5, 2.0)));
        for text in ["usually between 0 and 1", "between 0 and 9, or -1", "between 0 and 2**32", "between 1 and 1,000"]
        {
            assert_eq!(stated(text), None, "{text}");
        }
    }
}
