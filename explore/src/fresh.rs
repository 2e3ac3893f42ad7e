//! Ordinary values from proptest, which know nothing of the search. They show how a rule fares in general.

use ecg_evidence::{Shape, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::{Union, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::Generator;
use crate::generate::tidy;

/// `None` for a shape that only the catalog can fill.
fn strategy(shape: &Shape) -> Option<BoxedStrategy<Value>> {
    let items =
        |item: &Shape| strategy(if *item == Shape::Any { &Shape::INT } else { item }).map(|item| vec(item, 1..5));
    Some(match shape {
        Shape::Null => Just(Value::Null).boxed(),
        Shape::Bool => any::<bool>().prop_map(Value::Bool).boxed(),
        Shape::Int { .. } => (1..13i64).prop_map(Value::Int).boxed(),
        Shape::Float { .. } => (1..2000u32).prop_map(|cents| Value::float(f64::from(cents) / 100.0)).boxed(),
        Shape::Text => "[a-z]{1,7}( [a-z]{1,7})?".prop_map(Value::Text).boxed(),
        Shape::Bytes => "[a-z]{1,12}".prop_map(|text| Value::Bytes(text.into_bytes())).boxed(),
        Shape::List(item) => items(item)?.prop_map(Value::List).boxed(),
        Shape::Repeated(item) => items(item)?.prop_map(Value::Tuple).boxed(),
        Shape::Set(item) => items(item)?.prop_map(|items| tidy(Value::Set(items))).boxed(),
        Shape::Tuple(shapes) => shapes.iter().map(strategy).collect::<Option<Vec<_>>>()?.prop_map(Value::Tuple).boxed(),
        Shape::Map(key, item) => {
            let keys = items(if **key == Shape::Any { &Shape::Text } else { key })?;
            (keys, items(item)?)
                .prop_map(|(keys, items)| tidy(Value::Map(keys.into_iter().zip(items).collect())))
                .boxed()
        }
        Shape::Union(shapes) => Union::new(shapes.iter().map(strategy).collect::<Option<Vec<_>>>()?).boxed(),
        _ => return None,
    })
}

impl Generator<'_> {
    /// Fresh values of the same types as `value`. A nested step gets fresh arguments.
    pub fn fresh_like(&mut self, value: &Value, count: usize) -> Vec<Value> {
        if let Some(table) = value.as_table() {
            // Half keep its length, which other arguments may share.
            let rows = |at: usize| if at.is_multiple_of(2) { table.rows().max(1) } else { 2 * at };
            return (0..count).map(|at| Value::table(self.ordinary_like(table, rows(at)))).collect();
        }
        let seed: Vec<u8> = (0..32).map(|_| self.rng.u8(..)).collect();
        let mut runner = TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
        if let Some(strategy) = strategy(&Shape::of(value)) {
            return (0..count).filter_map(|_| strategy.new_tree(&mut runner).ok()).map(|tree| tree.current()).collect();
        }
        let varied = |_| {
            let mut other = value.clone();
            (0..2).for_each(|_| self.vary_value(&mut other, &Shape::of(value), 0));
            other
        };
        (0..count).map(varied).collect()
    }
}
