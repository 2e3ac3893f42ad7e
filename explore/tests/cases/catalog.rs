//! A catalog of one function, and the cases that a seeded search makes for it.

use ecg_evidence::{Action, Basis, Case, Catalog, Field, Known, Parameter, Passing, Real, Shape, Signature, Value};
use ecg_evidence::{ColumnShape, Element, TableForm, TableShape};
use ecg_explore::{Generator, Index};

pub fn taking(shapes: &[Shape]) -> Catalog {
    let symbol = "shop:target".into();
    let parameter = |(at, shape): (usize, &Shape)| Parameter {
        name: format!("p{at}").as_str().into(),
        passing: Passing::Position,
        required: true,
        shapes: vec![Known::new(shape.clone(), Basis::Declared)],
        values: Vec::new(),
    };
    let signature = Signature {
        symbol,
        action: Action::Call(symbol),
        parameters: shapes.iter().enumerate().map(parameter).collect(),
        receiver: None,
        owner: None,
        returns: None,
        raises: Vec::new(),
        doc: String::new(),
        location: None,
    };
    Catalog {
        targets: vec![symbol],
        signatures: [(symbol, signature)].into(),
        constants: vec![Value::Int(-7), Value::Int(5000), Value::float(2.5), Value::text("key"), Value::Null],
        ..Catalog::default()
    }
}

pub fn frame() -> Shape {
    let column =
        |(name, element)| ColumnShape { element: Some(element), firm: true, ..ColumnShape::new(Value::text(name)) };
    let columns = [("price", Element::Float), ("name", Element::Text), ("day", Element::Moment)].map(column).into();
    Shape::Table(Box::new(TableShape { columns, ..TableShape::new(TableForm::Frame) }))
}

pub fn shapes() -> Vec<Shape> {
    let field = |name: &str, shape, required| Field { name: name.into(), shape, required, is_atom: false };
    let small = Shape::Int { min: Some(1), max: Some(12) };
    vec![
        Shape::Bool,
        Shape::INT,
        small.clone(),
        Shape::Int { min: Some(0), max: None },
        Shape::Int { min: None, max: Some(-1) },
        Shape::Int { min: Some(i64::MIN), max: Some(i64::MAX) },
        Shape::FLOAT,
        Shape::Float { min: Some(Real(0.0)), max: Some(Real(1.0)) },
        Shape::Text,
        Shape::Bytes,
        Shape::list(small.clone()),
        Shape::list(Shape::list(Shape::Text)),
        Shape::union([Shape::list(Shape::INT), Shape::list(Shape::Text)]),
        Shape::Set(Box::new(Shape::INT)),
        Shape::Repeated(Box::new(Shape::FLOAT)),
        Shape::Tuple(vec![Shape::Text, small.clone(), Shape::Null]),
        Shape::map(Shape::Text, Shape::list(Shape::Bool)),
        Shape::Record(vec![field("month", small.clone(), true), field("note", Shape::Text, false)]),
        Shape::union([Shape::Null, small.clone(), Shape::list(Shape::Text)]),
        Shape::OneOf(vec![Value::text("red"), Value::text("green"), Value::Int(3)]),
        Shape::Callback(Box::new(small)),
        frame(),
        Shape::Table(Box::new(TableShape::new(TableForm::Series))),
        Shape::Table(Box::new(TableShape { any_rank: false, ..TableShape::new(TableForm::Array(vec![0, 2])) })),
    ]
}

/// Of each ten, the first is fresh and the rest are varied from the one before.
pub fn cases<'c>(index: &'c Index<'c>, seed: u64, count: usize) -> Vec<Case> {
    let mut generator = Generator::new(index, seed);
    let target = index.signature(index.catalog.targets[0]).unwrap();
    let mut case = Case::default();
    let next = |nth| {
        match nth % 10 {
            0 => case = generator.case(target).unwrap(),
            _ => generator.vary(&mut case),
        }
        case.clone()
    };
    (0..count).map(next).collect()
}
