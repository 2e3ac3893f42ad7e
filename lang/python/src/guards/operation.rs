//! Operators and protocols, as Python spells them.

use ecg_evidence::Operation;

use super::writer::{Code, Form, Writer};

impl Writer<'_> {
    pub(super) fn operate(&mut self, operation: Operation, [a, b, c]: [&Code; 3], keep: bool) -> Code {
        let loose = |text: String| Code::new(Form::Loose, text);
        let mut from = |module: &str, function: &str, argument: &str| {
            Code::call(&format!("{}.{function}", self.imports.module(module)), argument)
        };
        let statement = match spelling(operation) {
            Spelling::Binary(sign) => return loose(format!("{} {sign} {}", a.tight(), b.tight())),
            Spelling::Unary(sign) => return loose(format!("{sign}{}", a.tight())),
            Spelling::Builtin(function) => return Code::call(function, &a.text),
            Spelling::InPlace(sign) => {
                let target = if keep || !a.is_variable() { self.assign(a, "result") } else { a.clone() };
                self.lines.push(format!("{} {sign} {}", target.text, b.text));
                return target;
            }
            Spelling::Copy(function) => return from("copy", function, &a.text),
            Spelling::Reload => {
                let stored = from("pickle", "dumps", &a.text);
                return from("pickle", "loads", &stored.text);
            }
            Spelling::Rebuild => {
                let home = from("inspect", "getmodule", &a.text);
                return Code::call("eval", &format!("repr({}), vars({})", a.text, home.text));
            }
            Spelling::Recursions => {
                let helper = self.helper(super::support::Helper::Recursions);
                return Code::call(helper, &format!("{}, {}, limit={}", a.text, b.text, c.text));
            }
            Spelling::Reverse => return Code::call("list", &format!("reversed({})", a.text)),
            Spelling::Contains => return loose(format!("{} in {}", b.tight(), a.tight())),
            Spelling::Index => return Code::new(Form::Atom, format!("{}[{}]", a.tight(), b.text)),
            Spelling::Enter => {
                let entered = self.fresh("entered");
                self.lines.push(format!("with {} as {entered}:\n    pass", a.text));
                return Code::new(Form::Path, entered);
            }
            Spelling::SetIndex => format!("{}[{}] = {}", a.tight(), b.text, c.text),
            Spelling::DeleteIndex => format!("del {}[{}]", a.tight(), b.text),
        };
        self.lines.push(statement);
        Code::new(Form::Path, "None")
    }
}

pub enum Spelling {
    Binary(&'static str),
    InPlace(&'static str),
    Unary(&'static str),
    Builtin(&'static str),
    Copy(&'static str),
    Reload,
    Rebuild,
    Recursions,
    Reverse,
    Contains,
    Index,
    SetIndex,
    DeleteIndex,
    Enter,
}

pub fn spelling(operation: Operation) -> Spelling {
    use Operation::*;
    use Spelling::{Binary, Builtin, InPlace, Unary};
    match operation {
        Equal => Binary("=="),
        Unequal => Binary("!="),
        Less => Binary("<"),
        LessOrEqual => Binary("<="),
        Greater => Binary(">"),
        GreaterOrEqual => Binary(">="),
        Add => Binary("+"),
        Subtract => Binary("-"),
        Multiply => Binary("*"),
        Divide => Binary("/"),
        FloorDivide => Binary("//"),
        Remainder => Binary("%"),
        Power => Binary("**"),
        MatrixMultiply => Binary("@"),
        And => Binary("&"),
        Or => Binary("|"),
        Xor => Binary("^"),
        ShiftLeft => Binary("<<"),
        ShiftRight => Binary(">>"),
        AddInPlace => InPlace("+="),
        SubtractInPlace => InPlace("-="),
        MultiplyInPlace => InPlace("*="),
        AndInPlace => InPlace("&="),
        OrInPlace => InPlace("|="),
        XorInPlace => InPlace("^="),
        Negate => Unary("-"),
        Positive => Unary("+"),
        Invert => Unary("~"),
        Absolute => Builtin("abs"),
        Hash => Builtin("hash"),
        Length => Builtin("len"),
        Truth => Builtin("bool"),
        Text => Builtin("str"),
        Repr => Builtin("repr"),
        ToInt => Builtin("int"),
        ToFloat => Builtin("float"),
        Iterate => Builtin("list"),
        Next => Builtin("next"),
        Copy => Spelling::Copy("copy"),
        DeepCopy => Spelling::Copy("deepcopy"),
        Reload => Spelling::Reload,
        Rebuild => Spelling::Rebuild,
        Recursions => Spelling::Recursions,
        Reverse => Spelling::Reverse,
        Contains => Spelling::Contains,
        Index => Spelling::Index,
        SetIndex => Spelling::SetIndex,
        DeleteIndex => Spelling::DeleteIndex,
        Enter => Spelling::Enter,
    }
}
