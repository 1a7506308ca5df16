//! Accesses of 16 bytes that no other access, of any width, can come between.
//!
//! Rust has no stable `AtomicU128`, and the crates that offer one load by compare-and-swap on some CPUs, which
//! faults on read-only memory.

use std::sync::atomic::{Ordering, fence};

/// Orders nothing else. A misaligned load, which a GPU refuses, may be torn.
///
/// # Safety
///
/// `address` is valid for reading.
#[inline]
pub unsafe fn load(address: *const u128) -> u128 {
    // SAFETY: the caller's promise.
    unsafe { if address.is_aligned() { cpu::load(address) } else { address.read_unaligned() } }
}

/// Orders nothing else. A misaligned store may be torn.
///
/// # Safety
///
/// `address` is valid for reading and writing.
#[inline]
pub unsafe fn store(address: *mut u128, value: u128) {
    // SAFETY: the caller's promise.
    unsafe { if address.is_aligned() { cpu::store(address, value) } else { address.write_unaligned(value) } }
}

/// Stores `new` if `expected` is there or is `None`, and returns what was there. It acquires and releases.
///
/// # Safety
///
/// `address` is valid for reading and writing.
pub unsafe fn compare_and_swap(address: *mut u128, expected: Option<u128>, new: u128) -> u128 {
    loop {
        // SAFETY: the caller's promise.
        let old = unsafe { load(address) };
        if expected.is_some_and(|expected| expected != old) {
            fence(Ordering::Acquire);
            return old;
        }
        if !address.is_aligned() {
            // SAFETY: the caller's promise.
            unsafe { address.write_unaligned(new) };
            return old;
        }
        // SAFETY: the caller's promise, and the address is aligned.
        if unsafe { cpu::try_replace(address, old, new) } {
            return old;
        }
    }
}

/// Intel and AMD guarantee that an aligned vector move is atomic on every CPU with AVX. The older ones of
/// x86-64-v2 have no narrower path to their cache.
#[cfg(target_arch = "x86_64")]
mod cpu {
    use std::arch::asm;
    use std::arch::x86_64::__m128i;
    use std::mem::transmute;

    #[inline]
    pub unsafe fn load(address: *const u128) -> u128 {
        // SAFETY: the address is valid and aligned, and both types are plain bits.
        unsafe {
            let value: __m128i;
            asm!("movdqa {}, [{}]", out(xmm_reg) value, in(reg) address, options(nostack, preserves_flags));
            transmute(value)
        }
    }

    #[inline]
    pub unsafe fn store(address: *mut u128, value: u128) {
        // SAFETY: as in `load`.
        unsafe {
            let value: __m128i = transmute(value);
            asm!("movdqa [{}], {}", in(reg) address, in(xmm_reg) value, options(nostack, preserves_flags));
        }
    }

    pub unsafe fn try_replace(address: *mut u128, old: u128, new: u128) -> bool {
        let replaced: u8;
        // SAFETY: the address is valid and aligned. `rbx`, which cannot be an operand, is put back.
        unsafe {
            asm!(
                "xchg rsi, rbx",
                "lock cmpxchg16b [rdi]",
                "mov rbx, rsi",
                "sete cl",
                in("rdi") address,
                inout("rsi") new as u64 => _,
                in("rcx") (new >> 64) as u64,
                lateout("cl") replaced,
                inout("rax") old as u64 => _,
                inout("rdx") (old >> 64) as u64 => _,
                options(nostack),
            );
        }
        replaced != 0
    }
}

/// With LSE2, from Armv8.4, an aligned pair is atomic.
#[cfg(target_arch = "aarch64")]
mod cpu {
    use std::arch::{asm, is_aarch64_feature_detected};
    use std::sync::atomic::{Ordering, fence};

    #[inline]
    pub unsafe fn load(address: *const u128) -> u128 {
        // SAFETY: the address is valid and aligned.
        let read = || unsafe { load_pair(address) };
        let mut value = read();
        if is_aarch64_feature_detected!("lse2") {
            return value;
        }
        // The only load that such a CPU guarantees also stores. So read until the value holds still.
        loop {
            fence(Ordering::Acquire);
            let again = read();
            if again == value {
                return value;
            }
            value = again;
        }
    }

    #[inline]
    pub unsafe fn store(address: *mut u128, value: u128) {
        let (low, high) = (value as u64, (value >> 64) as u64);
        // SAFETY: the address is valid and aligned.
        unsafe {
            if is_aarch64_feature_detected!("lse2") {
                asm!("stp {}, {}, [{}]", in(reg) low, in(reg) high, in(reg) address, options(nostack));
            } else {
                while !try_replace(address, load_pair(address), value) {}
            }
        }
    }

    /// It may fail even if `old` is there.
    pub unsafe fn try_replace(address: *mut u128, old: u128, new: u128) -> bool {
        let failed: u32;
        // SAFETY: the address is valid and aligned.
        unsafe {
            asm!(
                "mov {failed:w}, #1",
                "ldaxp {low}, {high}, [{address}]",
                "cmp {low}, {old_low}",
                "ccmp {high}, {old_high}, #0, eq",
                "b.ne 2f",
                "stlxp {failed:w}, {new_low}, {new_high}, [{address}]",
                "2:",
                address = in(reg) address,
                old_low = in(reg) old as u64,
                old_high = in(reg) (old >> 64) as u64,
                new_low = in(reg) new as u64,
                new_high = in(reg) (new >> 64) as u64,
                low = out(reg) _,
                high = out(reg) _,
                failed = out(reg) failed,
                options(nostack),
            );
        }
        failed == 0
    }

    #[inline]
    unsafe fn load_pair(address: *const u128) -> u128 {
        let (low, high): (u64, u64);
        // SAFETY: the address is valid.
        unsafe { asm!("ldp {}, {}, [{}]", out(reg) low, out(reg) high, in(reg) address, options(nostack)) };
        u128::from(high) << 64 | u128::from(low)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    use std::thread;

    use super::*;

    const ROUNDS: u64 = 200_000;

    #[derive(Default)]
    #[repr(align(16))]
    struct Word([AtomicU64; 2]);

    impl Word {
        fn address(&self) -> *mut u128 {
            self.0.as_ptr().cast_mut().cast()
        }
    }

    #[test]
    fn a_swap_undoes_no_narrower_atomic() {
        let word = Word::default();
        thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..ROUNDS {
                    word.0[0].fetch_add(1, Relaxed);
                }
            });
            let mut seen = 0;
            while seen >> 64 < u128::from(ROUNDS) {
                // SAFETY: the word is valid.
                seen = unsafe { compare_and_swap(word.address(), Some(seen), seen + (1 << 64)) };
            }
        });
        assert_eq!(word.0.map(AtomicU64::into_inner), [ROUNDS; 2]);
    }

    #[test]
    fn a_load_sees_all_of_a_store_or_none() {
        let word = Word::default();
        thread::scope(|scope| {
            scope.spawn(|| {
                for round in 1..=u128::from(ROUNDS) {
                    // SAFETY: the word is valid.
                    unsafe { store(word.address(), round << 64 | round) };
                }
            });
            let mut seen = 0;
            while seen as u64 != ROUNDS {
                // SAFETY: the word is valid.
                seen = unsafe { load(word.address()) };
                assert_eq!(seen as u64, (seen >> 64) as u64);
            }
        });
    }

    #[test]
    fn read_only_memory_can_be_loaded() {
        static CONSTANT: u128 = 7 << 64 | 9;
        // SAFETY: the constant is valid.
        assert_eq!(unsafe { load(&CONSTANT) }, 7 << 64 | 9);
    }
}
