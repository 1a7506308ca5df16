//! Switches the CPU's modes of rounding and flushing as late as it can. Between blocks, they are the region's own.
//!
//! Nothing after selection moves arithmetic, so each instruction runs in the mode that it was selected in.

use super::*;

/// `MXCSR` with all exceptions masked. The status flags are set, as it is slow to raise one anew.
const CONTROL: u64 = 0x1fbf;
const ROUNDING_SHIFT: u32 = 13;
/// For subnormal arguments and results.
const FLUSH: u64 = 0x8040;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CpuMode {
    pub rounding: Rounding,
    pub flushes: bool,
}

impl Selector<'_> {
    /// Sets as much of the mode as matters to an operation.
    pub(super) fn prepare_mode(&mut self, op: Op) {
        let rounding = match op {
            Op::Directed(_, rounding) => rounding,
            Op::Routine { .. } => return self.set_mode(self.region_mode),
            Op::Float(Float::Neg | Float::Abs | Float::Lesser | Float::Greater | Float::Round(_), _) => {
                self.mode.rounding
            }
            Op::Float(..) | Op::Convert(..) => Rounding::NearestEven,
            _ => self.mode.rounding,
        };
        let flushes = match op.subnormals() {
            Subnormals::Keep => false,
            Subnormals::Flush => self.region_mode.flushes,
            Subnormals::Any => self.mode.flushes,
        };
        self.set_mode(CpuMode { rounding, flushes });
    }

    pub(super) fn set_mode(&mut self, mode: CpuMode) {
        if std::mem::replace(&mut self.mode, mode) != mode {
            let rounding = u64::from(rounding_field(mode.rounding)) << ROUNDING_SHIFT;
            let control =
                self.repeated(Element::B32, CONTROL | rounding | if mode.flushes { FLUSH } else { 0 });
            self.emit(Role::Hint, VEX_Vldmxcsr_m32, [control]);
        }
    }
}

/// As `MXCSR` and the instructions that round encode it.
pub(super) fn rounding_field(rounding: Rounding) -> u8 {
    match rounding {
        Rounding::NearestEven => 0,
        Rounding::Down => 1,
        Rounding::Up => 2,
        Rounding::Zero => 3,
        Rounding::NearestAway => unreachable!("the IR does not round ties away"),
    }
}
