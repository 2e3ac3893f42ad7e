//! Fresh and varied numbers: mostly small, often at a boundary, now and then huge.

use ecg_evidence::{Real, Value};
use num_bigint::BigInt;

use crate::Generator;
use crate::dictionary::pick;

const ROUND: &[i64] = &[12, 15, 16, 20, 24, 25, 30, 32, 50, 60, 64, 99, 100, 128, 255, 256, 365, 500, 999, 1000, 1024];
const FRACTIONS: &[f64] =
    &[0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 0.25, 0.75, 0.01, 0.001, 3.75, 9.99, 0.999, 12.5, 99.5, 1234.5];
const EXTREMES: &[f64] = &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1e300, 1e-300, 1e16];

impl Generator<'_> {
    /// Huge numbers can make a case slow, so they get rarer for targets where they did.
    fn is_bold(&mut self) -> bool {
        self.rng.u32(..1024) < self.boldness
    }

    fn known_number(&mut self) -> Option<Value> {
        let dictionary = if self.rng.bool() { &self.local } else { &self.shared };
        let number = dictionary.numbers.pick(&mut self.rng)?.clone();
        (number.as_number()?.abs() <= 2000.0 || self.is_bold()).then_some(number)
    }

    fn any_integer(&mut self) -> Value {
        let number = match self.rng.u8(..20) {
            0..=7 => self.rng.i64(0..=5),
            8..=9 => self.rng.i64(0..=40),
            10..=11 => -self.rng.i64(1..=4),
            12 => *pick(&mut self.rng, ROUND),
            13 => self.rng.i64(-200..=1000),
            14..=16 => match self.known_number() {
                Some(Value::Int(number)) => number.saturating_add(*pick(&mut self.rng, &[0, 0, 1, -1])),
                Some(big @ Value::Big(_)) => return big,
                _ => self.rng.i64(0..=12),
            },
            _ if !self.is_bold() => self.rng.i64(0..=100),
            17 => self.rng.i64(1..=999) * 10i64.pow(self.rng.u32(1..=7)),
            18 => self.rng.i64(..) >> self.rng.u32(20..60),
            _ => {
                let base = BigInt::from(*pick(&mut self.rng, &[2, 10, 10]));
                let exponent = if self.rng.u8(..8) == 0 { self.rng.u32(40..120) } else { self.rng.u32(3..40) };
                return Value::integer(
                    (base.pow(exponent) - self.rng.i64(0..=1)) * *pick(&mut self.rng, &[1, 1, 1, -1]),
                );
            }
        };
        Value::Int(number)
    }

    pub(crate) fn integer(&mut self, min: Option<i64>, max: Option<i64>) -> Value {
        let value = self.any_integer();
        self.bounded_integer(value, min, max)
    }

    fn bounded_integer(&mut self, value: Value, min: Option<i64>, max: Option<i64>) -> Value {
        let (low, high) = (min.unwrap_or(i64::MIN), max.unwrap_or(i64::MAX));
        let wide = min.is_some() && max.is_some() && self.rng.u8(..3) == 0;
        match value {
            Value::Int(number) if (low..=high).contains(&number) && !wide => value,
            Value::Big(_) if min.is_none() && max.is_none() => value,
            _ => Value::Int(match (min, max) {
                (Some(min), Some(max)) if min < max && self.rng.u8(..5) > 0 => self.rng.i64(min..=max),
                (Some(min), Some(max)) => *pick(&mut self.rng, &[min, max]),
                (Some(min), None) => min.saturating_add(self.rng.i64(0..4)),
                _ => high.saturating_sub(self.rng.i64(0..4)),
            }),
        }
    }

    pub(crate) fn vary_integer(&mut self, value: &Value, min: Option<i64>, max: Option<i64>) -> Value {
        let varied = match (value, self.rng.u8(..12)) {
            (Value::Int(number), 0..=3) => {
                Value::Int(number.saturating_add(*pick(&mut self.rng, &[1, -1, 1, -1, 2, -2])))
            }
            (Value::Int(number), 4) => Value::Int(number.saturating_add(self.rng.i64(-20..=20))),
            (Value::Int(number), 5) => Value::Int(number.saturating_neg()),
            (Value::Int(number), 6) => Value::Int(number / *pick(&mut self.rng, &[2, 10])),
            (Value::Int(number), 7) if number.unsigned_abs() < 200 || self.is_bold() => {
                Value::integer(BigInt::from(*number) * *pick(&mut self.rng, &[2, 3, 10, 10, 1000]))
            }
            (Value::Big(big), 0..=3) => Value::integer(&*big.0 + self.rng.i64(-1..=1)),
            (Value::Big(big), 4..=6) => Value::integer(&*big.0 / *pick(&mut self.rng, &[-1, 2, 10, 1000])),
            _ => self.any_integer(),
        };
        self.bounded_integer(varied, min, max)
    }

    pub(crate) fn float(&mut self, min: Option<Real>, max: Option<Real>) -> Value {
        let number = match self.rng.u8(..20) {
            0..=5 => *pick(&mut self.rng, FRACTIONS),
            6..=7 => -*pick(&mut self.rng, &FRACTIONS[1..]),
            8..=10 => self.rng.i64(0..2000) as f64 / *pick(&mut self.rng, &[10.0, 100.0, 1000.0]),
            11..=12 => self.known_number().and_then(|number| number.as_number()).unwrap_or(2.0),
            13 if self.is_bold() => *pick(&mut self.rng, EXTREMES),
            14..=15 if self.is_bold() => {
                let digits = *pick(&mut self.rng, &["1", "2.5", "9.999", "1.234", "-5"]);
                format!("{digits}e{}", self.rng.i32(-36..36)).parse().unwrap_or_default()
            }
            _ => self.any_integer().as_number().unwrap_or_default(),
        };
        self.bounded_float(number, min, max)
    }

    fn bounded_float(&mut self, number: f64, min: Option<Real>, max: Option<Real>) -> Value {
        Value::float(match (min, max) {
            _ if min.is_none_or(|min| number >= min.0) && max.is_none_or(|max| number <= max.0) => number,
            (Some(Real(min)), Some(Real(max))) => (min + (max - min) * self.rng.i64(0..=20) as f64 / 20.0).min(max),
            (Some(Real(bound)), None) | (None, Some(Real(bound))) => bound,
            (None, None) => number,
        })
    }

    pub(crate) fn vary_float(&mut self, number: f64, min: Option<Real>, max: Option<Real>) -> Value {
        let varied = match self.rng.u8(..8) {
            0..=1 => number + *pick(&mut self.rng, &[1.0, -1.0, 0.5, -0.5, 0.1, -0.1, 0.001, -0.001]),
            2 => number * *pick(&mut self.rng, &[2.0, 0.5, 10.0, 0.1]),
            3 => -number,
            4 => number.round(),
            _ => return self.float(min, max),
        };
        // Without the noise in the last bits, which nobody wants to read in a test.
        self.bounded_float(format!("{varied:.9e}").parse().unwrap_or(varied), min, max)
    }
}
