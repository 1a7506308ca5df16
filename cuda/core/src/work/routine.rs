//! Routines: native code of one of ptxaot's libraries, such as cuBLAS, that stands where NVIDIA's would launch a kernel.

use super::fault;
use super::routine_abi::{Code, Operand};
use crate::device::context::Context;
use crate::error::{Result, invalid};
use crate::log::{self, Level};
use crate::memory::mapping::{READ, READ_WRITE};
use crate::memory::{Allocation, Memory};
use crate::observer::{Transfer, observer};
use crate::scheduler::Ticket;
use crate::status::Status;
use ptxaot_runtime::engine::{self, FloatEnvironment};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

impl Operand {
    fn table(&self) -> Range<usize> {
        self.address..self.address.saturating_add(self.count.saturating_mul(size_of::<usize>()))
    }

    /// Gives the allocations that it is in.
    fn check(&self, memory: &Memory) -> Result<Vec<Arc<Allocation>>> {
        if self.is_indirect {
            return Ok(vec![memory.accessible(self.address, self.table().len(), READ)?]);
        }
        let access = if self.is_written { READ_WRITE } else { READ };
        let (size, bytes) = self.extents().ok_or_else(|| invalid("it is past the end of memory"))?;
        match memory.accessible(bytes.start, bytes.len(), access) {
            // A stride may lead from one allocation to another.
            Err(_) if self.count > 1 => {
                self.matrices().map(|address| memory.accessible(address, size, access)).collect()
            }
            whole => Ok(vec![whole?]),
        }
    }

    /// The size of one matrix, and the bytes that all lie in.
    fn extents(&self) -> Option<(usize, Range<usize>)> {
        let size = (self.rows - 1).checked_mul(self.pitch)?.checked_add(self.width)?;
        let last = self.address.checked_add_signed(self.stride.checked_mul((self.count - 1) as isize)?)?;
        Some((size, self.address.min(last)..self.address.max(last).checked_add(size)?))
    }

    fn matrices(&self) -> impl Iterator<Item = usize> {
        (0..self.count).map(|index| match self.is_indirect {
            // SAFETY: the array is in an allocation that is held.
            true => unsafe { (self.address as *const usize).add(index).read_unaligned() },
            false => self.address.wrapping_add_signed(self.stride * index as isize),
        })
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = self
            .matrices()
            .flat_map(move |it| (0..self.rows).map(move |row| it.wrapping_add(row * self.pitch)));
        starts.map(|start| start..start.saturating_add(self.width))
    }
}

pub struct Routine {
    /// That of the library's function.
    pub name: String,
    code: Code,
    operands: Vec<Operand>,
    _held: Vec<Arc<Allocation>>,
}

impl Routine {
    pub fn new(memory: &Memory, name: String, code: Code, operands: &[Operand]) -> Result<Self> {
        let held = operands.iter().map(|operand| operand.check(memory)).collect::<Result<Vec<_>>>();
        let held = held.map_err(|error| {
            let why = error.reason;
            error.status.reporting(format_args!("error: an operand of {name} is not device memory: {why}"))
        })?;
        Ok(Self { name, code, operands: operands.into(), _held: held.concat() })
    }

    pub(super) fn run(&self, context: &Context, ticket: Ticket) {
        if observer().is_some() {
            self.report(ticket);
        }
        fault::watch();
        let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
        engine::share(self.code.tasks, &|| {
            let _mode = FloatEnvironment::enter();
            while let task = next.fetch_add(1, Ordering::Relaxed)
                && task < self.code.tasks
                && failure.get().is_none()
            {
                if let Err(why) = self.run_task(task) {
                    failure.get_or_init(|| why);
                }
            }
        });
        if let Some((status, why)) = failure.into_inner() {
            log::write(Level::Always, format_args!("error: {} failed: {why}", self.name));
            context.fail(status);
        }
    }

    fn run_task(&self, task: usize) -> std::result::Result<(), (Status, String)> {
        let mut is_done = false;
        // SAFETY: the library gave this function with this data, which is not yet released.
        let mut run = || is_done = unsafe { (self.code.run)(self.code.data, task) };
        match engine::GUARD.get() {
            None => run(),
            Some(guard) => guard(&mut run).map_err(|address| {
                (Status::ILLEGAL_ADDRESS, format!("a bad memory access at address {address:#x}"))
            })?,
        }
        if is_done { Ok(()) } else { Err((Status::UNKNOWN, "this is a fault of ptxaot itself".into())) }
    }

    fn report(&self, ticket: Ticket) {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for operand in &self.operands {
            reads.extend(operand.is_indirect.then(|| operand.table()));
            if operand.is_written { &mut writes } else { &mut reads }.extend(operand.runs());
        }
        for runs in [&mut reads, &mut writes] {
            runs.sort_by_key(|run| run.start);
        }
        ticket.report(Transfer::Routine { reads: &reads, writes: &writes });
    }
}
