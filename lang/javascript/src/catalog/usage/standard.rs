//! What the language's own types and functions are, and take.

use ecg_evidence::{Shape, Symbol};
use ecg_lang::catalog::hunches;

/// The members of built-in values, by type. Where several fit, the first is the likeliest.
const MEMBERS: [(&str, &str); 9] = [
    (
        "String",
        "at charAt charCodeAt codePointAt concat endsWith includes indexOf lastIndexOf length localeCompare match \
         matchAll normalize padEnd padStart repeat replace replaceAll search slice split startsWith substr substring \
         toLocaleLowerCase toLocaleUpperCase toLowerCase toUpperCase trim trimEnd trimLeft trimRight trimStart",
    ),
    (
        "Array",
        "at concat entries every fill filter find findIndex findLast flat flatMap forEach includes indexOf join keys \
         lastIndexOf length map pop push reduce reduceRight reverse shift slice some sort splice unshift values",
    ),
    ("Number", "toExponential toFixed toPrecision"),
    (
        "Date",
        "getDate getDay getFullYear getHours getMilliseconds getMinutes getMonth getSeconds getTime getTimezoneOffset \
         getUTCDate getUTCDay getUTCFullYear getUTCHours getUTCMinutes getUTCMonth getUTCSeconds setDate setHours \
         setMonth toISOString toUTCString",
    ),
    ("RegExp", "exec flags global ignoreCase lastIndex multiline source test"),
    ("Map", "clear delete entries forEach get has keys set size values"),
    ("Set", "add clear delete forEach has size values"),
    (
        "Buffer",
        "buffer byteLength byteOffset copy equals fill length readInt32BE readUInt16BE readUInt16LE readUInt32BE \
         readUInt32LE readUInt8 set slice subarray writeUInt32BE writeUInt8",
    ),
    ("Promise", "catch finally then"),
];

pub fn instance(class: &str) -> Shape {
    Shape::Instance(Symbol::new("globalThis", class))
}

pub fn number() -> Shape {
    Shape::Union(vec![Shape::INT, Shape::FLOAT])
}

pub fn object() -> Shape {
    Shape::map(Shape::Text, Shape::Any)
}

pub fn callback() -> Shape {
    Shape::Callback(Box::new(Shape::Any))
}

pub fn class(name: &str) -> Option<Shape> {
    Some(match name {
        "String" => Shape::Text,
        "Number" | "Finite" => number(),
        "Integer" | "SafeInteger" => Shape::INT,
        "Boolean" => Shape::Bool,
        "Array" => Shape::list(Shape::Any),
        "Object" | "PlainObject" => object(),
        "Function" => callback(),
        "Set" => Shape::Set(Box::new(Shape::Any)),
        "Buffer" | "Uint8Array" => Shape::Bytes,
        "Date" | "RegExp" | "Map" | "Promise" | "Error" | "BigInt" | "URL" | "ArrayBuffer" | "Float64Array" => {
            instance(name)
        }
        _ => return None,
    })
}

/// What `typeof` or `Object.prototype.toString` calls a type.
pub fn type_named(name: &str) -> Option<Shape> {
    match name.strip_prefix("[object ") {
        Some(rest) => class(rest.trim_end_matches(']')),
        None if name == "bigint" => class("BigInt"),
        None => class(&(name.get(..1)?.to_uppercase() + name.get(1..)?)),
    }
}

pub fn has_member(class: &str, name: &str) -> bool {
    MEMBERS.iter().any(|(it, members)| *it == class && members.split(' ').any(|member| member == name))
}

/// The built-in types that have a member.
pub fn owners(name: &str) -> impl Iterator<Item = &'static str> {
    MEMBERS.iter().filter(move |(_, members)| members.split(' ').any(|it| it == name)).map(|(class, _)| *class)
}

/// Members that any value has.
pub fn is_universal(name: &str) -> bool {
    matches!(
        name,
        "toString"
            | "valueOf"
            | "constructor"
            | "prototype"
            | "__proto__"
            | "hasOwnProperty"
            | "toJSON"
            | "call"
            | "apply"
    ) || name.starts_with('#')
}

/// What a built-in method or function wants first and second.
pub fn wanted(name: &str) -> [Option<Shape>; 2] {
    let (int, text) = (Some(Shape::INT), Some(Shape::Text));
    match name {
        "slice"
        | "substring"
        | "substr"
        | "splice"
        | "subarray"
        | "charAt"
        | "charCodeAt"
        | "codePointAt"
        | "at"
        | "repeat"
        | "toFixed"
        | "toPrecision"
        | "String.fromCharCode"
        | "String.fromCodePoint"
        | "Buffer.alloc"
        | "BigInt" => [int.clone(), int],
        "padStart" | "padEnd" => [int, text],
        "split" | "join" | "startsWith" | "endsWith" | "localeCompare" | "RegExp" | "encodeURIComponent"
        | "decodeURIComponent" | "encodeURI" | "decodeURI" | "escape" | "unescape" | "Buffer.from" => [text, None],
        "replace" | "replaceAll" => [text.clone(), text],
        "parseInt" | "Number.parseInt" => [Some(Shape::Pattern("-?[0-9]{1,6}".into())), int],
        "parseFloat" | "Number.parseFloat" => [Some(Shape::Pattern(r"-?[0-9]{1,4}\.[0-9]{1,3}".into())), None],
        "Number" | "isNaN" | "isFinite" | "Number.isNaN" => [Some(number()), None],
        "JSON.parse" => [Some(Shape::OneOf(hunches::texts_for("json"))), None],
        "URL" => [Some(Shape::OneOf(hunches::texts_for("url"))), None],
        "Date" | "Date.parse" => [Some(Shape::union([Shape::OneOf(hunches::texts_for("date")), Shape::INT])), None],
        "setTimeout" | "setInterval" => [Some(callback()), int],
        _ if name.starts_with("Math.") => [Some(number()), Some(number())],
        _ => [None, None],
    }
}

/// `maxItemCount` as `max_item_count`.
pub fn snake(name: &str) -> String {
    let mut out = String::new();
    let mut was_lower = false;
    for letter in name.trim_start_matches(['_', '$']).chars() {
        if letter.is_uppercase() && was_lower {
            out.push('_');
        }
        was_lower = letter.is_lowercase();
        out.extend(letter.to_lowercase());
    }
    out
}

pub fn hunch(name: &str) -> Option<Shape> {
    hunches::of_name(&snake(name), |word| match word {
        "cb" | "done" | "next" | "listener" | "iteratee" | "predicate" | "comparator" | "compare" | "replacer"
        | "reviver" => Some(callback()),
        "obj" | "object" | "opts" | "props" => Some(object()),
        "date" => Some(instance("Date")),
        "re" | "regexp" => Some(instance("RegExp")),
        "err" | "error" => Some(instance("Error")),
        "ms" | "len" | "radix" | "delay" | "wait" => Some(Shape::INT),
        "path" | "filename" | "input" | "glob" | "css" => Some(Shape::Text),
        _ => None,
    })
}

pub fn is_options(name: &str) -> bool {
    let last = snake(name).rsplit('_').next().unwrap_or_default().to_owned();
    matches!(&*last, "options" | "opts" | "opt" | "option" | "config" | "conf" | "cfg" | "settings" | "params")
}
