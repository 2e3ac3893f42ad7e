//! The lines that would supply a value which the search could not make.

use ecg_evidence::{Parameter, Shape, Signature};

pub fn maker(signature: &Signature, parameter: &Parameter) -> String {
    let module = signature.symbol.module().rsplit('.').next().unwrap_or_default();
    let (import, kind, note) = match parameter.shapes.first().map(|known| &known.shape) {
        Some(Shape::Instance(class)) => {
            let outermost = class.path().split('.').next().unwrap_or_default();
            (format!("from {} import {outermost}\n\n", class.module()), class.path(), String::new())
        }
        _ => (String::new(), "TheType", format!("annotate `{}` with its type, and ", parameter.name)),
    };
    let name = if note.is_empty() { kind.to_lowercase().replace('.', "_") } else { parameter.name.to_string() };
    format!("{note}put a maker in {module}_props.py:\n{import}def make_{name}() -> {kind}:\n    return {kind}(...)")
}
