//! What a parameter's name suggests.

use ecg_evidence::{Shape, Value};

use super::between;

/// The last word that means something decides: `file_count` is a count. `own` has the words of one language.
pub fn of_name(name: &str, own: fn(&str) -> Option<Shape>) -> Option<Shape> {
    let of_word = |word: &str| own(word).or_else(|| of_word(word));
    let name = name.to_lowercase();
    let words: Vec<&str> =
        name.split('_').map(|word| word.trim_end_matches(|letter: char| letter.is_ascii_digit())).collect();
    match words[..] {
        ["is" | "has" | "use" | "allow" | "with" | "include" | "ignore" | "skip" | "keep" | "no", _, ..] => {
            Some(Shape::Bool)
        }
        ["n" | "num", _, ..] => Some(Shape::INT),
        ["on", _, ..] => of_word("callback"),
        _ => words
            .iter()
            .rev()
            .find_map(|word| of_word(word).or_else(|| Some(Shape::list(of_word(word.strip_suffix('s')?)?)))),
    }
}

fn of_word(word: &str) -> Option<Shape> {
    let any = || Box::new(Shape::Any);
    Some(match word {
        "s" | "str" | "string" | "text" | "name" | "word" | "line" | "label" | "title" | "message" | "msg"
        | "prefix" | "suffix" | "sep" | "separator" | "delimiter" | "char" | "content" | "source" | "description"
        | "token" | "query" | "sentence" | "template" | "tag" | "slug" | "password" | "username" | "expr"
        | "expression" | "html" | "url" | "uri" | "email" | "version" | "format" | "fmt" | "encoding" | "host"
        | "hostname" | "domain" | "ip" | "json" | "locale" | "pattern" | "regex" | "unit" | "doc" | "docstring" => {
            Shape::Text
        }
        "n" | "i" | "count" | "size" | "length" | "index" | "idx" | "width" | "height" | "depth" | "limit"
        | "offset" | "position" | "pos" | "precision" | "digits" | "ndigits" | "level" | "quantity" | "port"
        | "indent" | "seed" | "days" | "hours" | "minutes" | "seconds" | "weeks" | "months" | "years" | "cents"
        | "flags" | "int" | "age" | "capacity" | "retries" | "maxsize" => Shape::INT,
        "year" => between(1900, 2100),
        "month" => between(1, 12),
        "day" => between(1, 31),
        "hour" => between(0, 23),
        "minute" | "second" => between(0, 59),
        "x" | "y" | "z" | "num" | "number" | "amount" | "price" | "rate" | "ratio" | "weight" | "score" | "factor"
        | "threshold" | "percent" | "timeout" | "timestamp" | "total" | "cost" | "radius" | "angle" | "lat" | "lon"
        | "tolerance" | "scale" | "low" | "high" | "probability" => Shape::Union(vec![Shape::INT, Shape::FLOAT]),
        "flag" | "enabled" | "verbose" | "strict" | "reverse" | "force" | "debug" => Shape::Bool,
        "bytes" | "buf" | "buffer" | "blob" => Shape::Bytes,
        "items" | "values" | "seq" | "sequence" | "iterable" | "list" | "lst" | "array" | "arr" | "elements"
        | "keys" | "xs" | "coll" | "collection" | "rows" | "args" => Shape::List(any()),
        "matrix" | "grid" => Shape::list(Shape::list(Shape::INT)),
        "point" | "pair" => Shape::Tuple(vec![Shape::INT, Shape::INT]),
        "d" | "dict" | "dct" | "mapping" | "map" | "config" | "options" | "settings" | "params" | "headers" | "env"
        | "environment" | "attrs" | "context" | "kwargs" | "metadata" | "record" => {
            Shape::Map(Box::new(Shape::Text), any())
        }
        "key" | "id" => Shape::Union(vec![Shape::Text, Shape::INT]),
        "f" | "fn" | "func" | "function" | "callback" | "callable" | "handler" | "getter" | "factory" | "mapper" => {
            Shape::Callback(any())
        }
        _ => return None,
    })
}

/// Realistic text for a word in a parameter's name, or in its function's.
pub fn texts_for(name: &str) -> Vec<Value> {
    let texts = |word: &str| -> &[&str] {
        match word {
            "url" | "uri" | "link" => &["https://example.com/docs?page=2#top", "http://user@example.org:8080/a/b"],
            "email" => &["ada@example.com"],
            "host" | "hostname" | "domain" => &["example.com"],
            "ip" | "ipv4" | "ipv6" => &["192.0.2.1", "2001:db8::1"],
            "version" => &["1.2.3", "2.0.0-rc.1+build.5"],
            "encoding" | "charset" => &["utf-8", "ascii", "latin-1"],
            "json" => &[r#"{"a": [1, 2]}"#, "[]"],
            "html" | "xml" => &[r#"<p class="a">Hi <b>there</b></p>"#],
            "format" | "fmt" => &["%Y-%m-%d", "%.2f", "%s", "{}"],
            "date" | "datetime" | "iso" | "timestamp" => &["2024-02-29", "2024-02-29T13:45:30+01:00"],
            "uuid" | "guid" => &["12345678-1234-4234-8234-123456789abc"],
            "color" | "colour" | "hex" => &["#1a2b3c", "ff"],
            "locale" | "lang" | "language" => &["en", "en_US"],
            "currency" => &["EUR", "USD"],
            "pattern" | "regex" => &[r"\d+", "a*"],
            "sep" | "separator" | "delimiter" => &[",", " "],
            _ => &[],
        }
    };
    name.to_lowercase().split('_').flat_map(texts).map(|text| Value::text(*text)).collect()
}
