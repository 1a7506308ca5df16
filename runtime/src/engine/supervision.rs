//! Lets a CUDA driver outlive its kernels' faults, and end kernels that nobody waits for any more.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::Launch;
use crate::{Dim3, Error, ErrorCode};

/// Calls its argument. If that makes an access which the hardware refuses, it is cut short, and the address returned.
type Guard = fn(&mut dyn FnMut()) -> Result<(), usize>;

/// If it is set, every turn of every block runs under it.
pub static GUARD: OnceLock<Guard> = OnceLock::new();

/// Once it is raised, the launches that have a clone of it start no more blocks, and drop those that poll.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl PartialEq for Interrupt {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Interrupt {}

impl Launch<'_> {
    #[cold]
    pub(super) fn bad_access(&self, block: Dim3, address: usize) -> Error {
        // The system gives zero where the CPU could not even translate the address.
        let place = if address == 0 {
            "at a null or wild address".into()
        } else {
            format!("at address {address:#x}")
        };
        let message = format!(
            "kernel `{}` failed in block {block}: a bad memory access {place}\n\
             help: `ptxaot exec --sanitize` finds the thread and the line, in a program that plain nvcc has built",
            self.kernel
        );
        Error::new(ErrorCode::BadAccess, message)
    }
}
