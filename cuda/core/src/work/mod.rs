//! Pieces of work. Each is checked when it is made, and owns what it needs, so it can be done at any later
//! time, on any thread, and any number of times.

pub mod copy;
mod fault;
pub mod launch;
pub mod routine;
pub mod routine_abi;
pub mod value;

use crate::device::context::Context;
use crate::observer::Transfer;
use crate::scheduler::Ticket;
use crate::status::Status;
use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

#[derive(Clone)]
pub enum Work {
    /// It only joins its dependencies.
    Nothing,
    /// The same, where the observer is told at once of an allocation or a free.
    Mark,
    /// Tells the observer of the free of this address. Only when it is reached are the signals known that it has waited for.
    Free(usize),
    /// Notes when it is reached.
    Stamp(Arc<OnceLock<Instant>>),
    Launch(Arc<launch::Launch>),
    Routine(Arc<routine::Routine>),
    Copy(Arc<copy::Copy>),
    Fill(Arc<copy::Fill>),
    Values(Arc<value::Batch>),
    Host(HostFunction),
    /// Code of the program's that runs even after a kernel has failed, and is told of that.
    Callback(Arc<dyn Fn(Status) + Send + Sync>),
    /// Sets a graph's conditions, or acts on one. It is given its ticket.
    Steering(Arc<dyn Fn(Ticket) + Send + Sync>),
    /// Keeps something alive until it is reached.
    Release {
        _held: Arc<dyn Send + Sync>,
    },
}

#[derive(Clone, Copy)]
pub struct HostFunction {
    /// It takes `data`, as the program that gave both has promised.
    pub function: extern "C" fn(usize),
    pub data: usize,
}

thread_local!(static IS_IN_HOST_CODE: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is in a host function or a callback.
pub fn is_in_host_code() -> bool {
    IS_IN_HOST_CODE.get()
}

impl Work {
    pub fn release(held: impl Send + Sync + 'static) -> Self {
        Self::Release { _held: Arc::new(held) }
    }

    /// Whether doing and dropping it takes no time and no lock.
    pub fn is_instant(&self) -> bool {
        matches!(self, Self::Nothing | Self::Mark | Self::Stamp(_))
    }

    /// Whether it is reported as a [`Transfer`].
    pub fn is_transfer(&self) -> bool {
        matches!(
            self,
            Self::Mark | Self::Free(_) | Self::Routine(_) | Self::Copy(_) | Self::Fill(_) | Self::Values(_)
        )
    }

    /// Whether it is the program's own code, which must not run on one of the program's threads.
    pub fn is_host_code(&self) -> bool {
        matches!(self, Self::Host(_) | Self::Callback(_))
    }

    /// As on a GPU, the failure of a kernel ends all work in its context.
    pub fn run(&self, context: &Context, ticket: Ticket) {
        match self {
            Self::Nothing | Self::Mark | Self::Release { .. } => {}
            Self::Stamp(time) => _ = time.set(Instant::now()),
            Self::Callback(callback) => {
                as_host_code(|| callback(context.failure().unwrap_or(Status::SUCCESS)))
            }
            _ if context.failure().is_some() => {}
            Self::Free(address) => ticket.report(Transfer::Free(*address)),
            Self::Launch(launch) => launch.run(context, ticket),
            Self::Routine(routine) => routine.run(context, ticket),
            Self::Copy(copy) => copy.run(ticket),
            Self::Fill(fill) => fill.run(ticket),
            Self::Values(batch) => batch.run(context, ticket),
            Self::Steering(steer) => steer(ticket),
            Self::Host(host) => as_host_code(|| (host.function)(host.data)),
        }
    }
}

fn as_host_code(call: impl FnOnce()) {
    IS_IN_HOST_CODE.set(true);
    call();
    IS_IN_HOST_CODE.set(false);
}
