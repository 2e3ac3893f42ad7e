use std::collections::HashSet;

use ecg_evidence::{Shape, Value};
use ecg_explore::Index;

use crate::catalog::{cases, shapes, taking};

#[test]
fn fresh_and_varied_values_fit_their_declared_shapes() {
    let mut misfits = Vec::new();
    for shape in shapes() {
        // The text beside it is there to be borrowed by mistake.
        let catalog = taking(&[shape.clone(), Shape::Text]);
        let index = Index::new(&catalog);
        let cases = cases(&index, 1, 3000);
        assert!(cases.iter().map(|case| case.values().next()).collect::<HashSet<_>>().len() > 1, "{shape:?}");
        let unfit: Vec<_> = cases.iter().filter(|case| index.basis(case).is_none()).collect();
        if let Some(case) = unfit.iter().min_by_key(|case| case.weight()) {
            misfits.push(format!("{shape:?}: {}, such as {:?}", unfit.len(), case.values().collect::<Vec<_>>()));
        }
    }
    assert!(misfits.is_empty(), "{misfits:#?}");
}

#[test]
fn a_value_outside_its_declared_shape_has_no_basis() {
    let catalog = taking(&[Shape::list(Shape::Int { min: Some(1), max: Some(12) })]);
    let index = Index::new(&catalog);
    let mut case = cases(&index, 1, 1).remove(0);
    for (item, fits) in [(Value::Int(12), true), (Value::Int(13), false), (Value::text("1"), false)] {
        case.steps[0].arguments[0].value = Value::List(vec![item]);
        assert_eq!(index.basis(&case).is_some(), fits, "{case:?}");
    }
}

#[test]
fn sets_and_maps_repeat_no_key() {
    let catalog = taking(&[Shape::Set(Box::new(Shape::INT)), Shape::map(Shape::Bool, Shape::Text)]);
    for case in cases(&Index::new(&catalog), 2, 3000) {
        for value in case.values() {
            let keys: Vec<&Value> = match value {
                Value::Map(pairs) => pairs.iter().map(|(key, _)| key).collect(),
                set => set.children(),
            };
            assert_eq!(keys.iter().collect::<HashSet<_>>().len(), keys.len(), "{value:?}");
        }
    }
}

#[test]
fn the_seed_decides_the_cases() {
    let catalog = taking(&shapes());
    let index = Index::new(&catalog);
    assert_eq!(cases(&index, 3, 200), cases(&index, 3, 200));
    assert_ne!(cases(&index, 3, 200), cases(&index, 4, 200));
}
