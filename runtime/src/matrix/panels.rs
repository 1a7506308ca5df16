//! Keeps multiplicands in the form that products want. The warps of a block mostly read the same ones from memory,
//! and then share the work of converting them.

use super::sources::{Multiplicand, Sources};
use super::warp::{Warp, Warps};

/// A type for which any bits are a value.
///
/// # Safety
///
/// That is so, and its alignment is at most a cache line's.
pub unsafe trait Plain {}

// SAFETY: any bits are a float.
unsafe impl Plain for f32 {}
// SAFETY: as above.
unsafe impl Plain for f64 {}
// SAFETY: as above, for an integer.
unsafe impl Plain for u32 {}
// SAFETY: an array has only its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

const CACHE_LINE: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; CACHE_LINE]);

/// The memory for the panels of A and of B. It grows to what the largest product needs.
#[derive(Default)]
pub struct Room([Panels; 2]);

#[derive(Default)]
struct Panels {
    memory: Vec<CacheLine>,
    /// For each panel, the [key](Multiplicand::key) and the index of the warp that it was made for.
    owners: Vec<(u64, usize)>,
}

impl Room {
    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.0.iter().map(|panels| size_of_val(&panels.memory[..])).sum()
    }

    /// Calls `multiply` for each warp, with its panels of A and B. Each has the given length and is filled by the
    /// given function.
    #[inline(always)]
    pub fn for_each_warp<A: Plain, B: Plain>(
        &mut self,
        warps: &Warps<'_>,
        sources: &Sources,
        (length_of_a, make_a): (usize, impl Fn(Warp<'_>, &mut [A])),
        (length_of_b, make_b): (usize, impl Fn(Warp<'_>, &mut [B])),
        mut multiply: impl FnMut(&Warp<'_>, &[A], &[B]),
    ) {
        let [for_a, for_b] = &mut self.0;
        for_a.owners.clear();
        for_b.owners.clear();
        for index in 0..warps.count() {
            let a = for_a.panel(warps, index, &sources.a, length_of_a, &make_a);
            let b = for_b.panel(warps, index, &sources.b, length_of_b, &make_b);
            multiply(&warps.get(index), a, b);
        }
    }
}

impl Panels {
    /// The panel for the warp with this index.
    #[inline(always)]
    fn panel<T: Plain>(
        &mut self,
        warps: &Warps<'_>,
        index: usize,
        matrix: &Multiplicand,
        length: usize,
        make: impl Fn(Warp<'_>, &mut [T]),
    ) -> &[T] {
        let warp = warps.get(index);
        let (mut number, mut is_new) = (0, true);
        if matrix.is_in_memory() {
            let key = matrix.key(&warp);
            for &(known, owner) in &self.owners {
                if known == key && matrix.is_same(&warp, &warps.get(owner)) {
                    is_new = false;
                    break;
                }
                number += 1;
            }
            if is_new {
                self.owners.push((key, index));
            }
        }
        let size = (length * size_of::<T>()).div_ceil(CACHE_LINE);
        if self.memory.len() < (number + 1) * size {
            self.grow((number + 1) * size);
        }
        let start = self.memory[number * size..][..size].as_mut_ptr();
        // SAFETY: those lines are enough, and any bits are a `T`.
        let panel = unsafe { std::slice::from_raw_parts_mut(start.cast(), length) };
        if is_new {
            make(warp, panel);
        }
        panel
    }

    #[cold]
    fn grow(&mut self, length: usize) {
        self.memory.resize(length, CacheLine([0; _]));
    }
}
