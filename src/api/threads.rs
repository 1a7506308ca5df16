//! The threads that parse, check and compile.
//!
//! The caller's thread will not do. Its floating-point mode would reach folded constants, and its stack may be
//! small, or a coroutine's, which the parser takes for one that has run out.

use super::Error;
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::engine::FloatEnvironment;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{Mutex, PoisonError};
use std::{mem, process};

const STACK_SIZE: usize = 8 << 20;

/// Does `work`, and every parallel job that it starts, on the compiler's own threads.
pub fn run<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    pool()?.install(work)
}

fn pool() -> Result<&'static ThreadPool, Error> {
    /// With the process that it belongs to, as a forked child has none of the threads.
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

    let mut known = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((owner, pool)) = *known
        && owner == process::id()
    {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new()
        .stack_size(STACK_SIZE)
        // A thread starts in the mode of the one that made it.
        .start_handler(|_| mem::forget(FloatEnvironment::enter()))
        .build()
        .map_err(|why| {
            let message = format!("cannot start the compiler's threads: {why}");
            ptxaot_runtime::Error::new(ErrorCode::OutOfMemory, message)
        })?;
    let pool = Box::leak(Box::new(pool));
    *known = Some((process::id(), pool));
    Ok(pool)
}
