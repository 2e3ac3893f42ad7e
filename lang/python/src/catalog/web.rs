//! The objects that FastAPI hands to a route.

use ecg_evidence::{Action, Basis, Catalog, Field, Known, Parameter, Shape, Signature, Symbol, Value};

use super::facts::Type;
use super::standard::{self, instance, keyword, required, texts};

pub fn install(catalog: &mut Catalog) {
    let mut class = |name: &str, parameters: Vec<Parameter>| {
        let symbol = Symbol::from(name);
        let returns = Some(Known::new(instance(name), Basis::Observed));
        let plain = standard::signature(symbol, Action::Call(symbol), parameters);
        catalog.signatures.insert(symbol, Signature { owner: Some(symbol), returns, ..plain });
        catalog.classes.entry(symbol).or_default().makers.push(symbol);
        catalog.ordinary.push(symbol);
    };
    let only = |value| Shape::OneOf(vec![value]);
    let scope = [
        ("type", texts(&["http"])),
        ("method", texts(&["GET", "POST"])),
        ("path", texts(&["/"])),
        ("query_string", only(Value::Bytes(Vec::new()))),
        ("headers", only(Value::List(Vec::new()))),
        ("client", only(Value::Tuple(vec![Value::text("192.0.2.1"), Value::Int(50000)]))),
    ];
    let scope = scope.map(|(name, shape)| Field { name: name.into(), shape, required: true, is_atom: false });
    class("starlette.requests:Request", vec![required("scope", Shape::Record(scope.into()))]);
    for plain in ["starlette.responses:Response", "fastapi:BackgroundTasks", "starlette.background:BackgroundTasks"] {
        class(plain, Vec::new());
    }
    let upload = vec![keyword("file", instance("io:BytesIO")), keyword("filename", texts(&["data.txt", "photo.png"]))];
    class("fastapi:UploadFile", upload);
}

/// Pydantic's types that are text of some form.
pub fn text_of(hint: &Type) -> Option<Shape> {
    let pattern = match hint.of.strip_prefix("pydantic")?.rsplit(':').next()? {
        "EmailStr" => r"^[a-z]{1,8}@example\.com$",
        "AnyUrl" | "AnyHttpUrl" | "HttpUrl" => r"^https://example\.com/[a-z]{0,8}$",
        "StrictStr" => return Some(Shape::Text),
        _ => return None,
    };
    Some(Shape::Pattern(pattern.to_owned()))
}
