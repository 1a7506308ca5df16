//! The CPU's floating-point mode, which kernels must neither inherit from the host nor leave changed.

use std::marker::PhantomData;

/// Puts this thread in the IEEE default mode. Dropping it brings back the previous mode and status flags.
pub struct FloatEnvironment {
    saved: cpu::State,
    flushing: bool,
    this_thread: PhantomData<*mut ()>,
}

impl FloatEnvironment {
    #[inline]
    pub fn enter() -> Self {
        let saved = cpu::save();
        if !cpu::is_default(saved) {
            cpu::set_mode(false);
        }
        Self { saved, flushing: false, this_thread: PhantomData }
    }

    /// Chooses whether subnormal inputs and results are flushed to zero.
    #[inline]
    pub(crate) fn flush_subnormals(&mut self, flush: bool) {
        if flush != self.flushing {
            self.flushing = flush;
            cpu::set_mode(flush);
        }
    }
}

impl Drop for FloatEnvironment {
    #[inline]
    fn drop(&mut self) {
        // Writing the registers is much slower than reading them.
        if cpu::save() != self.saved {
            cpu::restore(self.saved);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod cpu {
    use std::arch::asm;

    /// MXCSR
    pub type State = u32;

    const STATUS_FLAGS: u32 = 0x3f;
    const DEFAULT: u32 = 0x1f80;
    const FLUSH: u32 = 0x8040;

    #[inline]
    pub fn save() -> State {
        let mut state = 0;
        // SAFETY: it writes only to `state`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack, preserves_flags)) };
        state
    }

    #[inline]
    pub fn restore(state: State) {
        // SAFETY: no reserved bit is set, and the runtime does float arithmetic only in the default mode.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }

    #[inline]
    pub fn is_default(state: State) -> bool {
        state & !STATUS_FLAGS == DEFAULT
    }

    #[inline]
    pub fn set_mode(flush: bool) {
        // Some CPUs take a slow path whenever an instruction raises a flag that was clear.
        restore(DEFAULT | STATUS_FLAGS | if flush { FLUSH } else { 0 });
    }
}

#[cfg(target_arch = "aarch64")]
mod cpu {
    use std::arch::asm;

    /// FPCR and FPSR
    pub type State = (u64, u64);

    const FLUSH: u64 = 1 << 24;

    #[inline]
    pub fn save() -> State {
        let (control, status);
        // SAFETY: it only reads the registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
        (control, status)
    }

    #[inline]
    pub fn restore((control, status): State) {
        // SAFETY: the values came from the registers.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status, options(nostack)) };
    }

    #[inline]
    pub fn is_default((control, _): State) -> bool {
        control == 0
    }

    #[inline]
    pub fn set_mode(flush: bool) {
        // SAFETY: no reserved bit is set, and the runtime does float arithmetic only in the default mode.
        unsafe { asm!("msr fpcr, {}", in(reg) if flush { FLUSH } else { 0 }, options(nostack)) };
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    fn flushes() -> bool {
        black_box(black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits() == 0
    }

    #[test]
    fn the_outer_mode_is_hidden_and_then_restored() {
        let mut outer = FloatEnvironment::enter();
        outer.flush_subnormals(true);
        assert!(flushes());
        let before = cpu::save();

        let inner = FloatEnvironment::enter();
        assert!(!flushes());
        drop(inner);

        assert_eq!(cpu::save(), before);
        drop(outer);
        assert!(!flushes());
    }
}
