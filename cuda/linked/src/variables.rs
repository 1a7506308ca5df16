//! A linked unit has one copy of its variables. Modules take turns with it, and each finds the initial values.

use ptxaot_runtime::Global;
use std::collections::HashMap;
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// Large variables are mostly zeros, which need no copy and no memory until they are written.
const CHUNK: usize = 4096;
static ZEROS: [u8; CHUNK] = [0; _];

#[derive(Default)]
pub struct Variables {
    is_taken: AtomicBool,
    /// The chunks that did not start as zeros, by address.
    initial: OnceLock<HashMap<usize, Box<[u8]>>>,
}

impl Variables {
    /// Gives the variables their initial values, unless they are taken.
    ///
    /// # Safety
    ///
    /// These are the unit's variables, and nothing uses them but while they are taken.
    pub unsafe fn take(&self, globals: &[Global]) -> bool {
        if self.is_taken.swap(true, Ordering::Acquire) {
            return false;
        }
        let chunks = globals.iter().filter(|global| global.size() > 0).flat_map(|global| {
            // SAFETY: a variable is writable, and the caller's promise leaves it to this thread.
            unsafe { slice::from_raw_parts_mut(global.as_ptr(), global.size()) }.chunks_mut(CHUNK)
        });
        let Some(initial) = self.initial.get() else {
            let filled = chunks.filter(|chunk| **chunk != ZEROS[..chunk.len()]);
            self.initial
                .get_or_init(|| filled.map(|chunk| (chunk.as_ptr().addr(), (&*chunk).into())).collect());
            return true;
        };
        for chunk in chunks {
            let value = initial.get(&chunk.as_ptr().addr()).map_or(&ZEROS[..chunk.len()], |value| value);
            if chunk != value {
                chunk.copy_from_slice(value);
            }
        }
        true
    }

    pub fn give_back(&self) {
        self.is_taken.store(false, Ordering::Release);
    }
}
