//! Which parts of responses feed which parameters. Names and paths suggest a link, and statuses confirm it.

use ecg_evidence::{Name, Symbol};
use ecg_lang::Api;
use fastrand::Rng;
use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::slots::{Slot, outline, path_slots};

const MOST_FIELDS: usize = 48;
const KEYS: &[&str] = &["id", "uuid", "uid", "key", "slug", "pk", "name", "code", "token", "ref"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// A pointer into the producer's response.
    Field(Name),
    /// The name that the producer's own request gave to the thing.
    Argument(Name),
}

#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub producer: Symbol,
    pub feed: Feed,
    affinity: f64,
    tries: u32,
    wins: u32,
}

/// A link that a request used: its slot, and its place among that slot's.
pub type Choice = (Slot, usize);

#[derive(Default)]
pub struct Links {
    /// Each with the name of its field.
    feeds: Vec<(Symbol, Feed, String)>,
    /// With how many of the feeds have been considered.
    known: FxHashMap<(Symbol, Slot), (Vec<Link>, usize)>,
}

/// `productId`, `product_ids` and `Product-ID` are one word.
fn stem(word: &str) -> String {
    let word: String = word.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect();
    match word.strip_suffix("ies") {
        Some(start) => format!("{start}y"),
        None => word.trim_end_matches('s').trim_end_matches('e').to_owned(),
    }
}

fn fields(json: &Json, pointer: String, word: &str, found: &mut Vec<(String, String)>) {
    match json {
        _ if found.len() >= MOST_FIELDS || pointer.matches('/').count() > 4 => {}
        Json::Object(members) => members.iter().for_each(|(key, item)| {
            fields(item, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), key, found);
        }),
        Json::Array(items) => items.iter().take(1).for_each(|item| fields(item, format!("{pointer}/0"), word, found)),
        Json::String(_) | Json::Number(_) => found.push((pointer, word.to_owned())),
        _ => {}
    }
}

fn affinity(consumer: Symbol, slot: &Slot, producer: Symbol, feed: Feed, field: &str) -> Option<f64> {
    let ((_, template), (method, source)) = (consumer.operation()?, producer.operation()?);
    let before = path_slots(template).into_iter().find(|it| it.0 == slot.argument).map(|it| it.1);
    let (source, word) = (outline(source), stem(slot.word()));
    let Feed::Field(pointer) = feed else { return (format!("{}/{{}}", before?) == source).then_some(5.0) };
    // A thing is made before it is used, and what lies under it cannot come first.
    if method == "DELETE" || before.as_ref().is_some_and(|it| source.starts_with(&format!("{it}/{{}}"))) {
        return None;
    }
    let noun = source.rsplit('/').find(|it| *it != "{}").unwrap_or_default();
    let key = KEYS.iter().position(|key| field.trim_start_matches('_').eq_ignore_ascii_case(key));
    let (is_parent, is_same) = (before.is_some_and(|it| it == source), stem(field) == word);
    let names_it = word == stem(noun) || word.strip_suffix(&stem(field)).is_some_and(|it| stem(it) == stem(noun));
    let is_reference = slot.is_in_path() || word.len() > 2 && KEYS.iter().any(|key| word.ends_with(key));
    let score = match key {
        _ if is_parent && is_same => 10.0,
        Some(rank) if is_parent || names_it => 8.0 / (1.0 + rank as f64 / 4.0),
        None if is_same && is_reference => 2.0,
        Some(_) if is_same && slot.is_in_path() => 0.5,
        _ => return None,
    };
    // What a list holds may be gone in a clean state.
    let making = match method {
        "POST" => 1.0,
        "GET" => 0.2,
        _ => 0.1,
    };
    Some(score * making / (1.0 + pointer.matches('/').count() as f64 / 8.0))
}

impl Links {
    /// From a request that succeeded.
    pub fn learn(&mut self, producer: Symbol, body: Option<&Json>) {
        let mut found = Vec::new();
        body.into_iter().for_each(|body| fields(body, String::new(), "id", &mut found));
        let mut feeds: Vec<_> = found.into_iter().map(|(at, word)| (Feed::Field(Name::from(&at)), word)).collect();
        if let Some(("PUT" | "POST", template)) = producer.operation().filter(|it| it.1.ends_with('}')) {
            feeds.extend(path_slots(template).pop().map(|(name, _)| (Feed::Argument(name), String::new())));
        }
        for (feed, word) in feeds {
            let own: Vec<Feed> = self.feeds.iter().filter(|it| it.0 == producer).map(|it| it.1).collect();
            if own.len() < 2 * MOST_FIELDS && !own.contains(&feed) {
                self.feeds.push((producer, feed, word));
            }
        }
    }

    /// Mostly the link that has worked best.
    pub fn choose(&mut self, api: &dyn Api, consumer: Symbol, slot: &Slot, rng: &mut Rng) -> Option<(usize, Link)> {
        let (links, seen) = self.known.entry((consumer, slot.clone())).or_default();
        for (producer, feed, word) in self.feeds[*seen..].iter().filter(|it| it.0 != consumer) {
            let is_documented = api
                .operation(*producer)
                .into_iter()
                .flat_map(|it| &it.links)
                .any(|it| it.1 == consumer && Slot::of(it.2) == *slot && *feed == Feed::Field(Name::from(&it.0)));
            let affinity = if is_documented { Some(20.0) } else { affinity(consumer, slot, *producer, *feed, word) };
            links.extend(affinity.map(|affinity| Link {
                producer: *producer,
                feed: *feed,
                affinity,
                tries: 0,
                wins: 0,
            }));
        }
        *seen = self.feeds.len();
        let worth = |at: &usize| links[*at].affinity * f64::from(links[*at].wins + 1) / f64::from(links[*at].tries + 2);
        let best = (0..links.len()).max_by(|a, b| worth(a).total_cmp(&worth(b)))?;
        let at = if rng.u8(..12) == 0 { rng.usize(..links.len()) } else { best };
        Some((at, links[at]))
    }

    pub fn reward(&mut self, consumer: Symbol, (slot, at): &Choice, worked: bool) {
        if let Some(link) = self.known.get_mut(&(consumer, slot.clone())).and_then(|it| it.0.get_mut(*at)) {
            link.tries += 1;
            link.wins += u32::from(worked);
        }
    }
}
