//! How to build the standard library's values. Bounds keep nearly every attempt valid.

use ecg_evidence::{
    Action, Argument, Basis, Catalog, Known, Parameter, Passing, Shape, Signature, Step, Symbol, Value,
};
pub use ecg_lang::catalog::between;
pub use ecg_lang::catalog::{required, signature, texts};

const FILE: &str = "made:file";
const ERRORS: [&str; 6] = ["ValueError", "TypeError", "KeyError", "RuntimeError", "OSError", "Exception"];

pub fn instance(class: &str) -> Shape {
    Shape::Instance(class.into())
}

pub fn named(symbols: &[&str]) -> Vec<Value> {
    symbols.iter().map(|symbol| Value::Named((*symbol).into())).collect()
}

/// The name of a file in the scratch folder, whether or not it is there.
pub fn path_text() -> Shape {
    Shape::Union(vec![Shape::Made(FILE.into()), texts(&["data.txt", "out/report.csv", "archive.tar.gz", "."])])
}

pub fn keyword(name: &str, shape: Shape) -> Parameter {
    Parameter { passing: Passing::Name, ..required(name, shape) }
}

pub fn optional(parameter: Parameter) -> Parameter {
    Parameter { required: false, ..parameter }
}

pub fn call(symbol: &str, arguments: impl IntoIterator<Item = Value>) -> Value {
    Value::make(Step::new(Action::Call(symbol.into()), arguments))
}

/// A small dataclass of no project's, for code that works on any.
pub fn dataclass() -> Value {
    let field = |name: &str, class: &str| Value::Tuple(vec![Value::text(name), Value::Named(class.into())]);
    let fields = Value::List(vec![field("name", "builtins:str"), field("count", "builtins:int")]);
    call("dataclasses:make_dataclass", [Value::text("Item"), fields])
}

pub fn dataclass_instance() -> Value {
    let arguments = [dataclass(), Value::text("pen"), Value::Int(2)].map(Argument::positional).into();
    Value::make(Step { derivation: None, twist: None, action: Action::Invoke, arguments, signature: None })
}

pub fn install(catalog: &mut Catalog) {
    let names = texts(&["data.txt", "data.json", "data.csv", "settings.ini", "module.py"]);
    let content = Shape::Union(vec![Shape::Text, Shape::Bytes]);
    let file = signature(FILE.into(), Action::File, vec![required("name", names), required("content", content)]);
    catalog.signatures.insert(file.symbol, file);

    let mut table = Table(catalog);
    table.moments();
    table.numbers();
    table.containers();
    table.text_and_files();
    for error in ERRORS {
        let ancestors = ["builtins:Exception", "builtins:BaseException"];
        table.class(&format!("builtins:{error}"), &ancestors, vec![required("message", texts(&["failed"]))]);
    }
    let common = ["datetime:date", "datetime:datetime", "datetime:timedelta", "decimal:Decimal"];
    catalog.fallbacks.extend(common.map(instance));
}

struct Table<'a>(&'a mut Catalog);

impl Table<'_> {
    fn class(&mut self, class: &str, ancestors: &[&str], parameters: Vec<Parameter>) {
        self.maker(class, class, ancestors, parameters);
    }

    fn maker(&mut self, callee: &str, class: &str, ancestors: &[&str], parameters: Vec<Parameter>) {
        let mut symbol = Symbol::from(callee);
        while self.0.signatures.contains_key(&symbol) {
            symbol = Symbol::from(format!("{symbol}_").as_str());
        }
        let returns = Some(Known::new(instance(class), Basis::Observed));
        let plain = signature(symbol, Action::Call(callee.into()), parameters);
        self.0.signatures.insert(symbol, Signature { owner: Some(class.into()), returns, ..plain });
        let ancestors: Vec<Symbol> =
            ancestors.iter().filter(|name| **name != class).map(|name| (*name).into()).collect();
        // A datetime is a date by inheritance only: the two cannot be compared or subtracted.
        let served = ancestors.iter().filter(|ancestor| ancestor.as_str() != "datetime:date");
        for class in served.copied().chain([class.into()]) {
            self.0.classes.entry(class).or_default().makers.push(symbol);
        }
        self.0.classes.entry(class.into()).or_default().ancestors = ancestors;
    }

    fn moments(&mut self) {
        let number = |name, min, max| required(name, between(min, max));
        // Mostly recent and past, which reads naturally and stays past. The wide range has the leap centuries.
        let year = || Shape::Union(vec![between(2000, 2020), between(2016, 2020), between(1900, 2100)]);
        let day = || vec![required("year", year()), number("month", 1, 12), number("day", 1, 31)];
        let clock = || [("hour", 23), ("minute", 59), ("second", 59), ("microsecond", 999_999)];
        let time = || Vec::from(clock().map(|(name, most)| optional(number(name, 0, most))));
        let zone = || keyword("tzinfo", instance("datetime:timezone"));
        self.class("datetime:date", &[], day());
        self.class("datetime:datetime", &["datetime:date"], [day(), time()].concat());
        self.class("datetime:datetime", &["datetime:date"], [day(), time(), vec![zone()]].concat());
        self.class("datetime:time", &[], [time(), vec![optional(zone())]].concat());
        let units =
            [("days", 40_000), ("hours", 48), ("minutes", 120), ("seconds", 100_000), ("microseconds", 999_999)];
        let span = units.map(|(name, most)| optional(keyword(name, between(-most, most))));
        self.class("datetime:timedelta", &[], span.into());

        let offset = |unit: &str, count| {
            let argument = Argument { name: Some(unit.into()), value: Value::Int(count) };
            Value::make(Step {
                derivation: None,
                twist: None,
                action: Action::Call("datetime:timedelta".into()),
                arguments: vec![argument],
                signature: None,
            })
        };
        let offsets = vec![offset("hours", 1), offset("hours", -5), offset("minutes", 330), offset("hours", 14)];
        self.class("datetime:timezone", &["datetime:tzinfo"], vec![required("offset", Shape::OneOf(offsets))]);
        for class in ["datetime:timezone", "datetime:tzinfo"] {
            self.0.classes.entry(class.into()).or_default().instances = named(&["datetime:timezone.utc"]);
        }
        let zones = texts(&["UTC", "Europe/Paris", "America/New_York"]);
        self.class("zoneinfo:ZoneInfo", &[], vec![required("key", zones)]);
    }

    fn numbers(&mut self) {
        let decimal = Shape::Pattern(r"^-?(0|[1-9][0-9]{0,6})(\.[0-9]{1,4})?$".to_owned());
        self.class("decimal:Decimal", &[], vec![required("value", Shape::Union(vec![decimal, Shape::INT]))]);
        let parts = vec![required("numerator", between(-1000, 1000)), required("denominator", between(1, 1000))];
        self.class("fractions:Fraction", &[], parts);
        self.class("builtins:complex", &[], vec![required("real", Shape::FLOAT), required("imag", Shape::FLOAT)]);
        let uuid = "^[0-9a-f]{8}-[0-9a-f]{4}-[1-5][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$";
        self.class("uuid:UUID", &[], vec![required("hex", Shape::Pattern(uuid.to_owned()))]);
        let octet = "(25[0-5]|1[0-9]{2}|[1-9]?[0-9])";
        let address = Shape::Pattern(format!(r"^({octet}\.){{3}}{octet}$"));
        self.class("ipaddress:IPv4Address", &[], vec![required("address", address)]);
        self.class("ipaddress:IPv6Address", &[], vec![required("address", texts(&["::1", "2001:db8::1"]))]);
        let networks = texts(&["10.0.0.0/8", "192.0.2.0/24", "192.0.2.4/30"]);
        self.class("ipaddress:IPv4Network", &[], vec![required("address", networks)]);
    }

    fn containers(&mut self) {
        let bounds = || vec![required("start", between(-5, 20)), required("stop", between(-5, 40))];
        self.class("builtins:range", &[], bounds());
        self.class("builtins:slice", &[], bounds());
        self.class("builtins:bytearray", &[], vec![required("source", Shape::Bytes)]);
        self.class("builtins:memoryview", &[], vec![required("source", Shape::Bytes)]);
        for class in ["types:SimpleNamespace", "argparse:Namespace", "threading:Event", "queue:Queue"] {
            self.class(class, &[], Vec::new());
        }
    }

    fn text_and_files(&mut self) {
        let patterns = texts(&[r"\d+", r"(\w+)", r"\s+", "[a-z]+", ",", r"(\d+)-(\d+)"]);
        self.maker("re:compile", "re:Pattern", &[], vec![required("pattern", patterns)]);
        let words = required("string", Shape::Pattern("^[a-z0-9]{1,8} [a-z0-9]{1,8}$".to_owned()));
        self.maker("re:match", "re:Match", &[], vec![required("pattern", texts(&[r"(\w+) (\w+)"])), words]);
        let (text, bytes) = (required("text", Shape::Text), required("bytes", Shape::Bytes));
        self.class("io:StringIO", &["typing:TextIO", "io:TextIOBase", "io:IOBase"], vec![optional(text)]);
        self.class("io:BytesIO", &["typing:BinaryIO", "io:BufferedIOBase", "io:IOBase"], vec![optional(bytes)]);
        let ancestors = ["pathlib:PurePath", "os:PathLike"];
        self.class("pathlib:Path", &ancestors, vec![required("path", path_text())]);
        let relative = Shape::Pattern(r"^[a-z]{1,5}(/[a-z]{1,5}){0,2}(\.[a-z]{1,3})?$".to_owned());
        self.class("pathlib:PurePosixPath", &ancestors[..1], vec![required("path", relative)]);
        self.maker("logging:getLogger", "logging:Logger", &[], vec![required("name", texts(&["example"]))]);
        self.class("random:Random", &[], vec![required("seed", between(0, 100))]);
    }
}
