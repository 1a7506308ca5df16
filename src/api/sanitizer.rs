//! What the host tells the sanitizer.

use crate::sanitize::Environment;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Knows the global memory that kernels may use under [`Engine::Sanitizer`](crate::Engine::Sanitizer): the
/// buffers that it is told of, the variables of its instances, and what kernels allocate. All else is out of bounds.
///
/// A clone is the same sanitizer. Any thread may call any method at any time, and launches take turns. One that
/// polls gives way, so kernels can wait for each other.
///
/// ```
/// use ptxaot_compiler::{Engine, Input, LaunchOptions, Options};
///
/// let ptx = ".version 7.0 .target sm_80 .address_size 64
///            .entry k(.param .u64 out) { .reg .u64 %p; ld.param.u64 %p, [out]; st.u32 [%p+4], 1; }";
/// let instance = Input::new().source("k.ptx", ptx).check()?.load(Engine::Sanitizer, &Options::new())?;
/// let mut out = [0u32];
/// let start = out.as_mut_ptr() as usize;
/// instance.sanitizer().unwrap().allocated("out", start..start + 4);
/// // SAFETY: the one buffer that the sanitizer knows outlives the launch.
/// let outcome = unsafe { instance.launch("k", &LaunchOptions::new(1, 1), &[&start.to_ne_bytes()]) };
/// assert!(outcome.unwrap_err().to_string().contains("offset 4 of buffer `out`"));
/// # Ok::<(), ptxaot_compiler::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Sanitizer(pub(super) Arc<Environment>);

impl Sanitizer {
    /// One that knows no memory yet, with this [seed](Self::set_seed).
    pub fn new(seed: u64) -> Self {
        let sanitizer = Self::default();
        sanitizer.set_seed(seed);
        sanitizer
    }

    /// Each `seed` gives later launches one schedule of blocks, warps and divergent lanes. With 0, the
    /// default, they run in order.
    pub fn set_seed(&self, seed: u64) {
        self.0.set_seed(seed);
    }

    /// Kernels may use `bytes` from now on. Reports call them "buffer `name`".
    pub fn allocated(&self, name: &str, bytes: Range<usize>) {
        self.0.allocated(name, bytes.start as u64..bytes.end as u64);
    }

    /// The buffer at `start` has been freed. A use of it is reported until its addresses are allocated again.
    pub fn released(&self, start: usize) {
        self.0.released(start as u64);
    }
}

impl fmt::Debug for Sanitizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sanitizer").finish_non_exhaustive()
    }
}
