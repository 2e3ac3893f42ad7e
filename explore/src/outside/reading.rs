//! Replies that follow from what a traced case did with the ones it had.

use ecg_evidence::{Case, Category, Hint, Observation, Origin, Reply, Shape, Value, Wanted};

use super::{MOST_REPLIES, held, is_nested, last_answered, released, with_body, with_reply};
use crate::Generator;
use crate::shrink::{nodes, replaced};

/// One value of each kind that a field may hold.
fn kinds() -> [Value; 9] {
    let (map, text) = (Value::Map(Vec::new()), Value::text("a"));
    let lists = [&map, &text, &Value::Int(2)].map(|item| Value::List(vec![item.clone()]));
    let [maps, texts, numbers] = lists;
    [Value::Int(2), text, map, maps, texts, numbers, Value::text("2"), Value::text("2020-01-02"), Value::Null]
}

/// The keys that the code looked for, or that its error misses, each with the place of a map that lacks it.
pub(crate) fn sought(case: &Case, observation: &Observation) -> Vec<(usize, Value)> {
    let Some(holder) = last_answered(case, observation).and_then(|call| case.reply(call).body()).map(held) else {
        return Vec::new();
    };
    let all = nodes(&holder);
    let maps = || all.iter().enumerate().rev().filter(|(_, node)| matches!(node, Value::Map(_)));
    let holds = |map: &Value, key: &Value| matches!(map, Value::Map(pairs) if pairs.iter().any(|it| it.0 == *key));
    let (mut found, mut homeless) = (Vec::new(), Vec::new());
    for hint in &observation.hints {
        let Wanted::Part(key @ Value::Text(_)) = &hint.wanted else { continue };
        found.extend(maps().filter(|it| **it.1 == hint.seen && !holds(it.1, key)).map(|(at, _)| (at, key.clone())));
        // A large or nested map is not described.
        homeless.extend(matches!(hint.seen, Value::Tuple(_)).then(|| (key.clone(), true)));
    }
    if let Some(failure) = observation.failure()
        && (failure.category == Category::Lookup || failure.message.contains("missing"))
    {
        let lines = failure.message.lines().filter_map(|line| line.rsplit('.').next());
        let quoted = failure.message.split('\'').skip(1).step_by(2).filter(|_| !failure.message.contains('\n'));
        let is_name = |name: &&str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || it == '_');
        homeless.extend(quoted.chain(lines).filter(is_name).take(1).map(|name| (Value::text(name), false)));
    }
    for (key, is_undescribed) in homeless {
        if !maps().any(|(_, map)| holds(map, &key)) && found.iter().all(|it| it.1 != key) {
            let is_large = |map: &Value| map.children().len() > 16 || map.children().into_iter().any(is_nested);
            found.extend(maps().filter(|it| !is_undescribed || is_large(it.1)).map(|(at, _)| (at, key.clone())));
        }
    }
    found.dedup();
    found
}

/// The same case with each of its calls going wrong.
pub(crate) fn mishaps(case: &Case, observation: &Observation) -> Vec<Case> {
    let mut cases = Vec::new();
    for (at, call) in observation.outside.iter().enumerate().take(MOST_REPLIES) {
        let Reply::Answers { status, body } = case.reply(at) else { continue };
        let compared = observation.hints.iter().filter_map(|hint| match (&hint.seen, &hint.wanted) {
            (Value::Int(seen), Wanted::Value(Value::Int(wanted @ 200..600))) if *seen == i64::from(*status) => {
                Some(*wanted as u16)
            }
            _ => None,
        });
        let answers = compared.chain([500]).map(|status| Reply::Answers { status, body: body.clone() });
        let refusal = Reply::Answers { status: 500, body: Value::Map(Vec::new()) };
        let answers = answers.chain([refusal]).filter(|_| call.is_request);
        for reply in [Reply::Fails, Reply::TimesOut].into_iter().chain(answers) {
            cases.extend([true, false].map(|onwards| with_reply(case, at, reply.clone(), onwards)));
        }
    }
    cases
}

impl Generator<'_> {
    /// The same case with bodies that are closer to what the code reads.
    pub(crate) fn better_answered(&mut self, case: &Case, observation: &Observation) -> Vec<Case> {
        let Some(call) = last_answered(case, observation) else { return Vec::new() };
        let Some(holder) = case.reply(call).body().map(held) else { return Vec::new() };
        let (all, mut bodies) = (nodes(&holder), Vec::new());
        for (at, key) in sought(case, observation).into_iter().take(4) {
            let Value::Map(pairs) = all[at] else { continue };
            let with = |value| Value::Map([pairs.clone(), vec![(key.clone(), value)]].concat());
            bodies.extend(kinds().map(|value| replaced(&holder, at, with(value))));
        }
        let mut cases = Vec::new();
        if bodies.is_empty() && observation.failure().is_some_and(|it| it.origin != Origin::Outside) {
            let is_key = |node: &Value| {
                let holds =
                    |it: &&Value| matches!(it, Value::Map(map) if map.iter().any(|it| std::ptr::eq(&it.0, node)));
                all.iter().any(holds)
            };
            for (at, _) in all.iter().enumerate().rev().filter(|(_, node)| !is_key(node)).take(5) {
                bodies.extend(kinds().map(|value| replaced(&holder, at, value)));
            }
        }
        // Calls share a body for as long as one serves them all.
        if (1..MOST_REPLIES).contains(&call) {
            cases.extend(kinds()[2..4].iter().map(|body| with_reply(case, call, Reply::ok(body.clone()), true)));
        }
        let is_compared = |hint: &&Hint| matches!(hint.wanted, Wanted::Value(_) | Wanted::Shape(Shape::Pattern(_)));
        for hint in observation.hints.iter().filter(is_compared).filter(|it| all.contains(&&it.seen)).take(6) {
            bodies.extend(self.apply(&holder, hint));
        }
        cases.extend(bodies.into_iter().filter_map(released).map(|body| with_body(case, call, body)));
        cases
    }
}
