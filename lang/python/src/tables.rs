//! Arrays and tables as calls of numpy and pandas. The worker and a guard build them by the same call.

use ecg_evidence::{Action, Argument, Column, Element, Step, Table, TableForm, Value};

fn step(action: Action, positional: Vec<Value>, named: Vec<(&str, Option<Value>)>) -> Value {
    let mut step = Step::new(action, positional);
    let given = named.into_iter().filter_map(|(name, value)| Some(Argument { name: Some(name.into()), value: value? }));
    step.arguments.extend(given);
    Value::make(step)
}

fn call(symbol: &str, data: Value, named: Vec<(&str, Option<Value>)>) -> Value {
    step(Action::Call(symbol.into()), vec![data], named)
}

pub fn construction(table: &Table) -> Value {
    let index = ("index", labels(&table.labels));
    match (&table.form, table.columns.as_slice()) {
        (TableForm::Scalar, [only]) => {
            let usual = match only.element {
                Element::Bool => "bool_",
                Element::Int => "int64",
                _ => "float64",
            };
            let cell = cells(only).pop().unwrap_or(Value::Null);
            call(&format!("numpy:{}", only.storage.as_deref().unwrap_or(usual)), cell, Vec::new())
        }
        (TableForm::Array(inner), [only]) => array(only, inner),
        (TableForm::Series, [only]) => {
            let (data, dtype) = data(only);
            call("pandas:Series", data, vec![index, ("dtype", dtype), ("name", name(only))])
        }
        (TableForm::Labels, [only]) => self::index(only),
        _ => frame(table, index.1),
    }
}

fn frame(table: &Table, index: Option<Value>) -> Value {
    // A series would be aligned with the labels.
    let typed = if index.is_some() { "pandas:Index" } else { "pandas:Series" };
    let column = |it: &Column| match data(it) {
        (data, None) => (it.name.clone(), data),
        (data, dtype) => (it.name.clone(), call(typed, data, vec![("dtype", dtype)])),
    };
    let columns =
        Vec::from_iter((!table.columns.is_empty()).then(|| Value::Map(table.columns.iter().map(column).collect())));
    let frame = step(Action::Call("pandas:DataFrame".into()), columns, vec![("index", index)]);
    match &table.heading {
        Some(it) => step(Action::Method("rename_axis".into()), vec![frame], vec![("columns", Some(Value::text(it)))]),
        None => frame,
    }
}

fn array(column: &Column, inner: &[usize]) -> Value {
    let dtype = match column.element {
        Element::Moment if column.storage.is_none() => Some(Value::text("datetime64[s]")),
        _ => dtype(column),
    };
    if column.cells.is_empty() && !inner.is_empty() {
        let sizes = [0].iter().chain(inner).map(|size| Value::Int(*size as i64));
        return call("numpy:empty", Value::Tuple(sizes.collect()), vec![("dtype", dtype)]);
    }
    let fold =
        |items: Vec<Value>, size: &usize| items.chunks(*size.max(&1)).map(|row| Value::List(row.to_vec())).collect();
    call("numpy:array", Value::List(inner.iter().rev().fold(cells(column), fold)), vec![("dtype", dtype)])
}

fn name(column: &Column) -> Option<Value> {
    Some(column.name.clone()).filter(|name| *name != Value::Null)
}

fn labels(levels: &[Column]) -> Option<Value> {
    let bare = |level: &Column| match data(level) {
        (data, None) if !level.cells.is_empty() => data,
        (data, dtype) => call("pandas:Index", data, vec![("dtype", dtype)]),
    };
    Some(match levels {
        [] => return None,
        [only] if only.name == Value::Null => bare(only),
        [only] => index(only),
        _ => {
            let names = Value::List(levels.iter().map(|it| it.name.clone()).collect());
            let arrays = Value::List(levels.iter().map(bare).collect());
            call("pandas:MultiIndex.from_arrays", arrays, vec![("names", Some(names))])
        }
    })
}

fn index(column: &Column) -> Value {
    let (data, dtype) = data(column);
    call("pandas:Index", data, vec![("dtype", dtype), ("name", name(column))])
}

/// The cells, and their type if pandas would not infer it. What it infers for text and dates depends on its version.
fn data(column: &Column) -> (Value, Option<Value>) {
    let list = Value::List(cells(column));
    match (column.element, column.storage) {
        (Element::Moment, None) => (call("pandas:to_datetime", list, Vec::new()), None),
        _ => (list, dtype(column)),
    }
}

fn dtype(column: &Column) -> Option<Value> {
    let builtin = |name: &str| Some(Value::Named(format!("builtins:{name}").as_str().into()));
    match (column.storage, column.element) {
        (Some(storage), _) => Some(Value::text(storage.as_str())),
        (_, Element::Mixed) => builtin("object"),
        (_, Element::Text) if column.cells.iter().all(|cell| *cell == Value::Null) => builtin("str"),
        _ if !column.cells.is_empty() => None,
        (_, Element::Bool) => builtin("bool"),
        (_, Element::Int) => builtin("int"),
        _ => builtin("float"),
    }
}

fn cells(column: &Column) -> Vec<Value> {
    let has_time = column.cells.iter().any(|cell| matches!(cell, Value::Text(text) if text.len() > 10));
    let cell = |cell: &Value| match (column.element, cell) {
        (Element::Float, Value::Null) => Value::Named("numpy:nan".into()),
        // pandas reads them all in the format of the first.
        (Element::Moment, Value::Text(date)) if has_time && date.len() == 10 => Value::Text(format!("{date} 00:00:00")),
        _ => cell.clone(),
    };
    column.cells.iter().map(cell).collect()
}

/// What the libraries raise on purpose is their way of turning a value away, unless it tells of a slip in the caller.
pub const SLIPS: &[&str] = &[
    "out-of-bounds",
    "out of bounds",
    "truth value of",
    "cannot convert the series",
    "on an axis with duplicate labels",
];

/// The names in an error that says that a data frame lacks them.
pub fn missing_columns<'m>(class: &str, message: &'m str, in_pandas: bool) -> Vec<&'m str> {
    let of_a_row = ["'DataFrame'", "'DataFrameGroupBy'", "'Pandas'"].iter().any(|it| message.starts_with(it));
    let names = match class {
        "KeyError" if in_pandas => message.split("dtype=").next().unwrap_or_default(),
        "AttributeError" if of_a_row => message.split_once("attribute").unwrap_or_default().1,
        _ => "",
    };
    let quoted = names.split('\'').skip(1).step_by(2);
    quoted.map(|name| name.trim_start_matches("Column not found: ").trim_start_matches("Columns not found: ")).collect()
}
