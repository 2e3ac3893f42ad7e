//! What annotations and docstrings say of arrays and tables.

use ecg_evidence::{ColumnShape, Element, Shape, TableForm, TableShape, Value};

use super::table;
use crate::catalog::facts::Type;

const ARRAY_LIKE: &str = "numpy.typing:ArrayLike";

pub fn of_hint(hint: &Type) -> Option<Shape> {
    // The alias is gone by the time that it is read, and may have been merged with others.
    let is_protocol = |it: &Type| it.of.ends_with(":_SupportsArray");
    if hint.of == ARRAY_LIKE || hint.of == "Union" && hint.arguments.iter().any(is_protocol) {
        let null = hint.arguments.iter().any(|it| it.of == "None").then_some(Shape::Null);
        let array = table(TableShape::new(TableForm::Array(Vec::new())));
        return Some(Shape::union([array, Shape::list(Shape::FLOAT)].into_iter().chain(null)));
    }
    let form = match hint.of.as_str() {
        "pandas:DataFrame" => TableForm::Frame,
        "pandas:Series" => TableForm::Series,
        "pandas:Index" | "pandas:DatetimeIndex" => TableForm::Labels,
        "numpy:ndarray" => TableForm::Array(Vec::new()),
        _ => return Some(table(TableShape { columns: vec![cells(hint)?], ..TableShape::new(TableForm::Scalar) })),
    };
    let mut shape = TableShape::new(form);
    let stated =
        hint.arguments.last().map(|it| if it.of == "numpy:dtype" { it.arguments.first().unwrap_or(it) } else { it });
    if let Some((cells, [only])) = stated.and_then(stated_cells).zip(Some(shape.columns.as_mut_slice())) {
        *only = cells;
    }
    if hint.of == "pandas:DatetimeIndex" {
        shape.columns[0] = firmly(Element::Moment);
    }
    if let [sizes, _] = hint.arguments.as_slice()
        && sizes.built_in() == "tuple"
        && sizes.arguments.last().is_some_and(|it| it.of != "...")
    {
        let size = |it: &Type| if let [Value::Int(size)] = it.values[..] { size.clamp(0, 64) as usize } else { 0 };
        (shape.form, shape.any_rank) = (TableForm::Array(sizes.arguments[1..].iter().map(size).collect()), false);
    }
    Some(table(shape))
}

fn firmly(element: Element) -> ColumnShape {
    ColumnShape { element: Some(element), firm: true, ..ColumnShape::new(Value::Null) }
}

fn stated_cells(hint: &Type) -> Option<ColumnShape> {
    match hint.built_in() {
        "float" => Some(firmly(Element::Float)),
        "int" => Some(firmly(Element::Int)),
        "bool" => Some(firmly(Element::Bool)),
        "str" => Some(firmly(Element::Text)),
        _ if hint.of == "numpy:str_" => Some(firmly(Element::Text)),
        _ if hint.of == "numpy:datetime64" => Some(firmly(Element::Moment)),
        _ => cells(hint),
    }
}

/// For one of numpy's types of number.
fn cells(hint: &Type) -> Option<ColumnShape> {
    let name = hint.of.strip_prefix("numpy:")?;
    let element = match name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_') {
        "bool" => Element::Bool,
        "int" | "uint" | "integer" | "signedinteger" => Element::Int,
        "float" | "floating" | "number" => Element::Float,
        _ => return None,
    };
    let is_unusual = name.ends_with(|it: char| it.is_ascii_digit()) && !["int64", "float64"].contains(&name);
    Some(ColumnShape { storage: is_unusual.then(|| name.into()), ..firmly(element) })
}

/// The type that a docstring means by `pd.DataFrame`, `array_like` or `ndarray`.
pub fn of_words(text: &str) -> Option<Type> {
    let lower = text.to_lowercase();
    let mut words = lower.split([' ', '.']);
    let of = words.find_map(|word| match word {
        "dataframe" => Some("pandas:DataFrame"),
        "series" if text.contains("Series") => Some("pandas:Series"),
        "ndarray" => Some("numpy:ndarray"),
        "array" if lower.contains("numpy") || lower.contains("np.") => Some("numpy:ndarray"),
        "array_like" | "array-like" | "arraylike" => Some(ARRAY_LIKE),
        _ => None,
    });
    of.map(Type::named)
}
