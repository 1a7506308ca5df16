//! The IR as text, for `--emit`.

use super::*;
use std::fmt::{self, Display, Formatter};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_vector() { "v" } else { "" };
        match self.bits() {
            1 => write!(f, "{prefix}pred"),
            bits => write!(f, "{prefix}b{bits}"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.{:?}", self.space, self.element)?;
        if self.ordering != crate::ptx::Ordering::Weak {
            write!(f, ".{:?}", self.ordering)?;
        }
        write!(f, "{:+}", self.offset)
    }
}

impl Display for Lanes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Lanes { element, fields, offset, stride, scale, teams, .. } = self;
        let lane = teams.map_or("lane".into(), |it| format!("(lane/{}%{})", 1 << it.first_bit, it.count()));
        write!(f, "{element:?}x{fields}{offset:+}{stride:+}*{lane}{scale:+}*index")
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Op::Unary(op) => write!(f, "{op:?}"),
            Op::Binary(op) => write!(f, "{op:?}"),
            Op::Packed(op, element) => write!(f, "Packed{op:?}.{element:?}"),
            Op::DotProduct(DotProduct { element, first_byte, signed }) => {
                let [a, b] = signed.map(|signed| if signed { "S" } else { "U" });
                write!(f, "DotProduct.{a}{}.{b}8+{first_byte}", element.bits())
            }
            Op::GuardedDivision(op) => write!(f, "Guarded{op:?}"),
            Op::Compare(condition) => write!(f, "{condition:?}"),
            Op::Float(op, mode) => write!(f, "Float{op:?}.{:?}", mode.subnormals),
            Op::FloatCompare(condition, mode) => write!(f, "Float{condition:?}.{mode:?}"),
            Op::Convert(op, mode) => write!(f, "{op:?}.{mode:?}"),
            Op::Load(access) => write!(f, "Load.{access}"),
            Op::Store(access) => write!(f, "Store.{access}"),
            Op::Atomic(op, access) => write!(f, "Atomic{op:?}.{access}"),
            Op::Routine { id, .. } => write!(f, "Routine({id:?})"),
            Op::Meet { kind, .. } => write!(f, "Meet({kind:?})"),
            Op::LoadLanes(lanes) => write!(f, "LoadLanes.{lanes}"),
            Op::StoreLanes(lanes) => write!(f, "StoreLanes.{lanes}"),
            Op::EachLane(op) => write!(f, "EachLane.{}", Op::from(op)),
            op => write!(f, "{op:?}"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, |value| self[value].ty.to_string())
    }
}

impl Function {
    /// The function's text, with a note after the type of each value.
    pub fn annotated(&self, note: impl Fn(Value) -> String) -> impl Display {
        fmt::from_fn(move |f| self.write(f, |value| format!("{} {}", self[value].ty, note(value))))
    }

    fn write(&self, f: &mut Formatter<'_>, describe: impl Fn(Value) -> String) -> fmt::Result {
        for &block in Cfg::new(self).order() {
            let BlockData { params, body, terminator, cold } = &self[block];
            let params: Vec<_> =
                params.iter().map(|&param| format!("{param}: {}", describe(param))).collect();
            writeln!(f, "{block}({}){}:", params.join(", "), if *cold { " cold" } else { "" })?;
            for &value in body {
                let Instruction { op, ty, args, .. } = &self[value];
                let result = if *ty == Type::VOID {
                    format!("{value}:")
                } else {
                    format!("{value}: {} =", describe(value))
                };
                writeln!(f, "{}", format!("    {result} {op} {}", self.list(args)).trim_end())?;
            }
            let edge = |edge: &Edge| format!("{}({})", edge.target, self.list(&edge.args));
            match terminator {
                Terminator::Jump(only) => writeln!(f, "    jump {}", edge(only)),
                Terminator::Branch(condition, [yes, no]) => {
                    writeln!(f, "    branch {}, {}, {}", self.list(&[*condition]), edge(yes), edge(no))
                }
                Terminator::Exit => writeln!(f, "    exit"),
                Terminator::Fail(fault, _) => writeln!(f, "    fail {fault}"),
                Terminator::Wait(cut) => writeln!(f, "    wait at cut {cut}"),
                Terminator::Return(value) => writeln!(f, "    return {}", self.list(&[*value])),
            }?;
        }
        Ok(())
    }

    fn list(&self, values: &[Value]) -> String {
        let text = |&value: &Value| match self[value].op {
            Op::Constant(bits @ ..4096) => bits.to_string(),
            Op::Constant(bits) => format!("{bits:#x}"),
            Op::Undefined => "_".into(),
            _ => value.to_string(),
        };
        values.iter().map(text).collect::<Vec<_>>().join(", ")
    }
}
