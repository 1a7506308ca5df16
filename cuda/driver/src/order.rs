//! Keeps the work in a stream from overlapping, whichever threads issue it.
//!
//! A thread does its own work, once it has the stream's turn. Work in the legacy default stream also excludes
//! that in every other blocking stream of its context.

use crate::context::Context;
use crate::driver::Driver;
use crate::error::Result;
use crate::handles::Handle;
use crate::status::Status;
use crate::stream::{NON_BLOCKING, Stream};
use std::cell::Cell;
use std::sync::{Arc, RwLock, TryLockError};

const LEGACY: usize = 1;

thread_local! {
    /// Whether the null stream is the thread's own in the call that it is making, and not the legacy one.
    static NULL_IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
    /// Whether the thread has a turn. A host function that calls the driver must not wait for itself.
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

/// Notes which default stream the exported function of this name has.
pub fn enter_call(name: &str) {
    NULL_IS_PER_THREAD.set(name.ends_with("_ptsz") || name.ends_with("_ptds"));
}

fn is_legacy(stream: Handle<Stream>) -> bool {
    stream.number() == LEGACY || stream.is_null() && !NULL_IS_PER_THREAD.get()
}

impl Driver {
    /// Does `work` in the stream's turn, if its context can still do work.
    pub fn in_order<T>(
        &self,
        handle: Handle<Stream>,
        work: impl FnOnce(&Arc<Context>) -> Result<T>,
    ) -> Result<T> {
        self.in_turn(handle, |context| {
            context.check()?;
            work(context)
        })
    }

    /// Does `work` in the stream's turn, even if a kernel has failed.
    pub fn in_turn<T>(
        &self,
        handle: Handle<Stream>,
        work: impl FnOnce(&Arc<Context>) -> Result<T>,
    ) -> Result<T> {
        struct Turn;
        impl Drop for Turn {
            fn drop(&mut self) {
                HAS_TURN.set(false);
            }
        }

        let Stream { context, flags, turn, .. } = &self.stream(handle)?;
        if HAS_TURN.replace(true) {
            return work(context);
        }
        let _turn = Turn;
        if is_legacy(handle) {
            let _alone = context.blocking_work.write();
            return work(context);
        }
        let _own = turn.as_deref().map(RwLock::write);
        let _shared = (flags & NON_BLOCKING == 0).then(|| context.blocking_work.read());
        work(context)
    }

    /// Waits for the work that other threads are doing in the stream.
    pub fn wait_for_stream(&self, handle: Handle<Stream>) -> Result {
        let Stream { context, turn, .. } = self.stream(handle)?;
        match turn {
            Some(turn) => wait(&turn),
            None if is_legacy(handle) => {
                self.wait_for_streams(&context, |stream| stream.flags & NON_BLOCKING == 0)
            }
            None => wait(&context.blocking_work),
        }
        context.check()
    }

    /// Waits for the work in the context's legacy stream, and in those of its created ones that are `awaited`.
    pub fn wait_for_streams(&self, context: &Context, awaited: impl Fn(&Stream) -> bool) {
        wait(&context.blocking_work);
        let streams =
            self.streams.find_all(|stream| stream.context.handle == context.handle && awaited(stream));
        for turn in streams.iter().filter_map(|stream| stream.turn.as_deref()) {
            wait(turn);
        }
    }

    /// Fails if a thread is working in the stream.
    pub fn check_idle(&self, handle: Handle<Stream>) -> Result {
        let Stream { context, turn, .. } = self.stream(handle)?;
        context.check()?;
        let turn = if is_legacy(handle) { Some(&context.blocking_work) } else { turn.as_deref() };
        let is_busy = matches!(turn.map(RwLock::try_read), Some(Err(TryLockError::WouldBlock)));
        if is_busy { Err(Status::NOT_READY.into()) } else { Ok(()) }
    }
}

fn wait(turn: &RwLock<()>) {
    if !HAS_TURN.get() {
        drop(turn.read());
    }
}
