//! The built-in containers as references, and the standard classes that compare by value.

use ecg_evidence::{Action, Catalog, Operation, Reference, Symbol};

fn symbols(names: &[&str]) -> Vec<Symbol> {
    names.iter().map(|name| Symbol::from(*name)).collect()
}

fn actions(methods: &str, operations: &[Operation]) -> Vec<Action> {
    let methods = methods.split_whitespace().map(|name| Action::Method(name.into()));
    methods.chain(operations.iter().copied().map(Action::Operate)).collect()
}

pub fn install(catalog: &mut Catalog) {
    use Operation::*;
    catalog.references = vec![
        Reference {
            built_in: "builtins:list".into(),
            claims: symbols(&["builtins:list", "collections.abc:MutableSequence"]),
            keyed: false,
            answering: actions("pop index count", &[Index, Contains, Length]),
            changing: actions("append extend insert remove clear reverse sort", &[SetIndex, DeleteIndex]),
        },
        Reference {
            built_in: "builtins:set".into(),
            claims: symbols(&["builtins:set", "builtins:frozenset", "collections.abc:Set"]),
            keyed: false,
            answering: actions("issubset issuperset isdisjoint", &[Contains, Length]),
            changing: actions(
                "add remove discard clear update difference_update intersection_update symmetric_difference_update",
                &[],
            ),
        },
        Reference {
            built_in: "builtins:dict".into(),
            claims: symbols(&["builtins:dict", "collections.abc:Mapping"]),
            keyed: true,
            answering: actions("get pop", &[Contains, Length]),
            changing: actions("clear", &[DeleteIndex]),
        },
    ];
    catalog.comparable = symbols(&[
        "builtins:range",
        "builtins:frozenset",
        "builtins:bytearray",
        "datetime:date",
        "datetime:datetime",
        "datetime:time",
        "datetime:timedelta",
        "datetime:timezone",
        "decimal:Decimal",
        "fractions:Fraction",
        "uuid:UUID",
    ]);
}
