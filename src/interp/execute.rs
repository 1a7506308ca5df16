//! The steps after which every lane goes on to the next one.

use super::alu::Alu;
use super::code::{STACK, Step};
use super::lanes::Lanes;
use super::mbarrier::{self, Mbarrier};
use super::registers::{Operands, Registers};
use super::{atomic, cluster, copies, texture};
use crate::ptx::Op;
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::engine::Fault;
use std::sync::atomic::{Ordering, fence};

impl Registers<'_> {
    #[inline]
    pub fn execute(
        &mut self,
        op: &Op,
        step: &Step,
        base: usize,
        active: Lanes,
        operands: &mut Operands,
    ) -> Result<(), Fault> {
        let (sources, results) = self.fetch(base, step, operands);
        let memory = &self.memory;
        match *op {
            Op::Compute(compute) => Alu { step, active, sources, results }.compute(compute),
            Op::Load(access) => memory.load(access, active, &sources[0], results)?,
            Op::Store(access) => memory.store(access, active, &sources[0], &sources[1..])?,
            Op::Atomic(op, access) => atomic::execute(op, access, memory, active, sources, results)?,
            Op::Fence(_) => fence(Ordering::SeqCst),
            Op::AsyncCopy(copy) => copies::execute(copy, step, memory, active, sources)?,
            Op::Mbarrier(op, space) => mbarrier::execute(op, space, memory, active, sources, results)?,
            Op::PendingCount => {
                results[0] = sources[0].map(|state| Mbarrier::from_bits(state).pending as u64)
            }
            Op::Cluster(op) => cluster::execute(op, memory, active, sources, results)?,
            Op::Texture(op) => texture::execute(op, memory, active, sources, results)?,
            Op::ToGeneric(space) => {
                active
                    .each(|lane| results[0][lane] = sources[0][lane].wrapping_add(memory.base(lane, space)));
            }
            Op::FromGeneric(space) => {
                active
                    .each(|lane| results[0][lane] = sources[0][lane].wrapping_sub(memory.base(lane, space)));
            }
            Op::InSpace(space) => {
                active.each(|lane| results[0][lane] = memory.contains(lane, space, sources[0][lane]).into());
            }
            Op::Alloca { align } => {
                for lane in active {
                    let top = self.rows[base + STACK][lane];
                    (results[0][lane], self.rows[base + STACK][lane]) =
                        self.reserve(lane, top, sources[0][lane], align.into())?;
                }
            }
            Op::StackSave => results[0] = self.rows[base + STACK],
            Op::StackRestore => {
                active.each(|lane| self.rows[base + STACK][lane] = u64::from(sources[0][lane] as u32))
            }
            Op::Trap => return Err(memory.fault(active.first(), ErrorCode::Trap, "trap")),
            Op::Nop | Op::Group(..) => {}
            Op::Branch(_)
            | Op::BranchIndexed(_)
            | Op::Call(_)
            | Op::Return
            | Op::Exit
            | Op::Sleep
            | Op::Barrier { .. }
            | Op::Warp { .. }
            | Op::Matrix(_) => unreachable!("{op:?} is not a plain step"),
        }
        self.write(base, &step.results, active, results);
        Ok(())
    }

    /// The start and the end of `size` bytes of a lane's stack, at `top` or above.
    pub fn reserve(&self, lane: usize, top: u64, size: u64, align: u64) -> Result<(u64, u64), Fault> {
        let start = top.next_multiple_of(align);
        match start.checked_add(size).filter(|&end| end <= self.memory.local.size) {
            Some(end) => Ok((start, end)),
            None => Err(self.memory.fault(lane, ErrorCode::StackOverflow, "stack overflow")),
        }
    }
}
