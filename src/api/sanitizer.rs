//! What the host tells the sanitizer.

use crate::sanitize::{Environment, Finding, Policy, Transfer};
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

    /// One that checks only what `policy` asks for.
    pub fn with_policy(policy: Policy) -> Self {
        Self(Environment::new(policy).into())
    }

    /// Each `seed` gives later launches one schedule of blocks, warps and divergent lanes. With 0, the
    /// default, they run in order.
    pub fn set_seed(&self, seed: u64) {
        self.0.set_seed(seed);
    }

    /// Kernels may use `bytes` from now on. Reports call them "buffer `name`".
    pub fn allocated(&self, name: &str, bytes: Range<usize>) {
        self.0.allocated(name, bytes.start as u64..bytes.end as u64, true);
    }

    /// The same for bytes that are undefined until a kernel or a [`Transfer`] writes them. The host must write them in no
    /// other way.
    pub fn allocated_uninitialized(&self, name: &str, bytes: Range<usize>) {
        self.0.allocated(name, bytes.start as u64..bytes.end as u64, false);
    }

    /// The buffer at `start` has been freed. A use of it is reported until its addresses are allocated again.
    pub fn released(&self, start: usize) {
        self.0.released(start as u64);
    }

    /// The host has refused its program a copy or a fill of `bytes`. That is a finding if they start in a buffer or a
    /// variable and leave it, or if that has been freed.
    pub fn refused_access(&self, bytes: Range<usize>, writes: bool) {
        self.0.refused_access(bytes.start as u64..bytes.end as u64, writes);
    }

    /// The same for a free, which is a finding if `address` is in a buffer or a variable, freed or not.
    pub fn refused_free(&self, address: usize) {
        self.0.refused_free(address as u64);
    }

    /// Those that have been made since the last call, at places that had none before. Suppressed ones are among them.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.0.editor.take()
    }

    /// Whether any kernel that the policy chooses has been launched.
    pub fn has_checked(&self) -> bool {
        self.0.has_checked()
    }
}

/// A host with streams says in which order the program has asked for its *tasks*. Two that use the same memory race
/// unless one is after the other, whenever they happen to run.
impl Sanitizer {
    /// `task` comes after the tasks `after`, and after all that the host has [awaited](Self::awaited). Its number is
    /// greater than zero and than all before it. It `is_transfer` if it will be [`transferred`](Self::transferred).
    pub fn submitted(&self, task: u64, context: u64, after: &[u64], is_transfer: bool) {
        self.0.submitted(task, context, after, is_transfer);
    }

    /// The host has learned that `tasks` are done.
    pub fn awaited(&self, tasks: &[u64]) {
        self.0.timeline().awaited(tasks);
    }

    /// Whether the host has learned that of `task`, or of one after it.
    pub fn is_awaited(&self, task: u64) -> bool {
        self.0.timeline().is_awaited(task)
    }

    /// Tasks that are after all of `context` that the host has not awaited.
    pub fn unawaited(&self, context: u64) -> Vec<u64> {
        self.0.timeline().unawaited(context)
    }

    /// Comes before `task` does that.
    pub fn transferred(&self, task: u64, transfer: Transfer) {
        self.0.transferred(task, transfer);
    }
}

impl fmt::Debug for Sanitizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sanitizer").finish_non_exhaustive()
    }
}
