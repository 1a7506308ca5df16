//! Switches the CPU's rounding mode as late as it can. Between blocks, the mode is to nearest.
//!
//! Nothing after selection moves arithmetic, so each instruction runs in the mode that it was selected in.

use super::*;

/// `MXCSR` with all exceptions masked. A region with [`Op::Directed`] flushes nothing. The status flags are set, as it
/// is slow to raise one anew.
const CONTROL: u64 = 0x1fbf;
const ROUNDING_SHIFT: u32 = 13;

impl Selector<'_> {
    /// Sets the mode that an operation needs, if it matters.
    pub(super) fn prepare_rounding(&mut self, op: Op) {
        match op {
            Op::Directed(_, rounding) => self.set_rounding(rounding),
            Op::Float(Float::Neg | Float::Abs | Float::Lesser | Float::Greater | Float::Round(_), _) => {}
            Op::Float(..) | Op::Convert(..) | Op::Routine { .. } => self.set_rounding(Rounding::NearestEven),
            _ => {}
        }
    }

    pub(super) fn set_rounding(&mut self, rounding: Rounding) {
        if std::mem::replace(&mut self.rounding, rounding) != rounding {
            let control = CONTROL | u64::from(rounding_field(rounding)) << ROUNDING_SHIFT;
            let control = self.repeated(Element::B32, control);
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
