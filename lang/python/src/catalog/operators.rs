//! The special methods, and the step that reaches each as a user would.

use ecg_evidence::{Action, Operation};

pub struct Operator {
    pub action: Action,
    /// How many arguments it takes beside the instance. `None` is whatever the method takes.
    pub arity: Option<usize>,
    /// Whether the instance comes second.
    pub reflected: bool,
    /// Whether another instance is a likely operand.
    pub symmetric: bool,
}

pub fn operator(method: &str) -> Option<Operator> {
    use Operation::*;
    let name = method.strip_prefix("__")?.strip_suffix("__")?;
    let plain = |action, arity| Some(Operator { action, arity, reflected: false, symmetric: false });
    let two_sided = |operation, reflected| {
        Some(Operator { action: Action::Operate(operation), arity: Some(1), reflected, symmetric: !reflected })
    };
    if let Some(operation) = arithmetic(name) {
        return two_sided(operation, false);
    }
    if let Some(operation) = name.strip_prefix('r').and_then(arithmetic) {
        return two_sided(operation, true);
    }
    let (operation, arity) = match name {
        "eq" => return two_sided(Equal, false),
        "ne" => return two_sided(Unequal, false),
        "lt" => return two_sided(Less, false),
        "le" => return two_sided(LessOrEqual, false),
        "gt" => return two_sided(Greater, false),
        "ge" => return two_sided(GreaterOrEqual, false),
        "iadd" => return two_sided(AddInPlace, false),
        "isub" => return two_sided(SubtractInPlace, false),
        "imul" => return two_sided(MultiplyInPlace, false),
        "iand" => return two_sided(AndInPlace, false),
        "ior" => return two_sided(OrInPlace, false),
        "ixor" => return two_sided(XorInPlace, false),
        "call" => return plain(Action::Invoke, None),
        "round" | "format" | "divmod" | "bytes" | "complex" => {
            return plain(Action::Call(format!("builtins:{name}").as_str().into()), None);
        }
        "floor" | "ceil" | "trunc" => return plain(Action::Call(format!("math:{name}").as_str().into()), Some(0)),
        "fspath" => return plain(Action::Call("os:fspath".into()), Some(0)),
        "neg" => (Negate, 0),
        "pos" => (Positive, 0),
        "invert" => (Invert, 0),
        "abs" => (Absolute, 0),
        "hash" => (Hash, 0),
        "len" => (Length, 0),
        "bool" => (Truth, 0),
        "str" => (Text, 0),
        "repr" => (Repr, 0),
        "int" | "index" => (ToInt, 0),
        "float" => (ToFloat, 0),
        "iter" => (Iterate, 0),
        "reversed" => (Reverse, 0),
        "next" => (Next, 0),
        "getitem" | "missing" => (Index, 1),
        "setitem" => (SetIndex, 2),
        "delitem" => (DeleteIndex, 1),
        "contains" => (Contains, 1),
        "copy" => (Copy, 0),
        "deepcopy" => (DeepCopy, 0),
        "getstate" | "setstate" | "reduce" | "reduce_ex" | "getnewargs" => (Reload, 0),
        "enter" => (Enter, 0),
        _ => return None,
    };
    plain(Action::Operate(operation), Some(arity))
}

fn arithmetic(name: &str) -> Option<Operation> {
    use Operation::*;
    Some(match name {
        "add" => Add,
        "sub" => Subtract,
        "mul" => Multiply,
        "truediv" => Divide,
        "floordiv" => FloorDivide,
        "mod" => Remainder,
        "pow" => Power,
        "matmul" => MatrixMultiply,
        "and" => And,
        "or" => Or,
        "xor" => Xor,
        "lshift" => ShiftLeft,
        "rshift" => ShiftRight,
        _ => return None,
    })
}
