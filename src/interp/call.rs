//! Passes arguments and results, and makes the system calls.

use super::code::{ArgumentSlot, Call, FRAME, Passing, Routine, STACK, Step};
use super::device_runtime::Caller;
use super::lanes::{Lanes, Row, WARP_SIZE};
use super::memory::Memory;
use super::monitor::Monitor;
use super::registers::{Operands, Registers};
use super::warp::Path;
use crate::ptx::{Space, SystemCall};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::device_runtime::{self, Request};
use ptxaot_runtime::engine::{Fault, printf, services};
use smallvec::{SmallVec, smallvec};

type Bytes = SmallVec<[u8; 32]>;

impl ArgumentSlot {
    fn read(self, memory: &Memory, rows: &[Row], frame: u64, lane: usize) -> Result<Bytes, Fault> {
        match self {
            ArgumentSlot::Row { index, size } => Ok(rows[index][lane].to_le_bytes()[..size].into()),
            ArgumentSlot::Frame { offset, size } => {
                let mut bytes = smallvec![0; size];
                memory.read(lane, Space::Local, frame + offset, &mut bytes)?;
                Ok(bytes)
            }
        }
    }

    fn write(
        self,
        memory: &Memory,
        rows: &mut [Row],
        frame: u64,
        lane: usize,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        match self {
            ArgumentSlot::Row { index, size } => rows[index][lane] = number(&bytes[..size.min(bytes.len())]),
            ArgumentSlot::Frame { offset, size } => {
                memory.write(lane, Space::Local, frame + offset, &bytes[..size.min(bytes.len())])?
            }
        }
        Ok(())
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
}

impl Registers<'_> {
    /// Gives `lanes` an activation of `callee` after the one at `base`.
    pub fn enter(
        &mut self,
        call: &Call,
        callee: &Routine,
        base: usize,
        lanes: Lanes,
        sources: &[Row],
    ) -> Result<(), Fault> {
        let inner = base + call.caller_rows;
        if self.rows.len() < inner + callee.rows {
            self.rows.resize(inner + callee.rows, [0; WARP_SIZE]);
        }
        for lane in lanes {
            let (frame, top) =
                self.reserve(lane, self.rows[base + STACK][lane], callee.frame_size, callee.frame_align)?;
            (self.rows[inner + FRAME][lane], self.rows[inner + STACK][lane]) = (frame, top);
            for (argument, param) in call.passing.arguments.iter().zip(&callee.params) {
                let bytes = argument.read(&self.memory, sources, self.rows[base + FRAME][lane], lane)?;
                param.write(&self.memory, &mut self.rows[inner..], frame, lane, &bytes)?;
            }
        }
        Ok(())
    }

    /// Hands the results of `callee` to `step`, the call in the activation at `base`.
    pub fn leave(
        &mut self,
        step: &Step,
        call: &Call,
        callee: &Routine,
        base: usize,
        lanes: Lanes,
        operands: &mut Operands,
    ) -> Result<(), Fault> {
        let (_, results) = operands.rows(0, step.results.len());
        let inner = &self.rows[base + call.caller_rows..];
        for lane in lanes {
            for (from, to) in callee.results.iter().zip(&call.passing.results) {
                let bytes = from.read(&self.memory, inner, inner[FRAME][lane], lane)?;
                to.write(&self.memory, results, self.rows[base + FRAME][lane], lane, &bytes)?;
            }
        }
        self.write(base, &step.results, lanes, results);
        Ok(())
    }

    pub fn call_system(
        &mut self,
        system: SystemCall,
        passing: &Passing,
        (step, path): (&Step, &Path),
        lanes: Lanes,
        operands: &mut Operands,
        monitor: &mut impl Monitor,
    ) -> Result<(), Fault> {
        let base = path.base;
        let (sources, results) = self.fetch(base, step, operands);
        for lane in lanes {
            let frame = self.rows[base + FRAME][lane];
            let [a, b, c, d] = self.system_arguments(passing, sources, base, lane)?;
            // SAFETY: the launch's caller vouches for the pointers that its kernel uses.
            let result = unsafe {
                match system {
                    SystemCall::Vprintf => printf::vprintf(a as _, b as _) as u64,
                    SystemCall::Malloc => monitor.allocate(self, path, lane, a, 1),
                    SystemCall::AlignedMalloc => monitor.allocate(self, path, lane, a, b),
                    SystemCall::Free => {
                        monitor.free(self, path, lane, a);
                        0
                    }
                    SystemCall::DeviceRuntime(call) => {
                        let request = self.request(call, passing, sources, base, lane)?;
                        Caller { warp: self, path, lane, monitor }.call(&request)?
                    }
                    SystemCall::Callback => unreachable!("only compiled code has it"),
                    SystemCall::AssertFail => {
                        let message = services::assert_message(a as _, b as _, c as u32, d as _);
                        return Err(self.memory.fault(lane, ErrorCode::Assert, message));
                    }
                }
            };
            for slot in &passing.results {
                slot.write(&self.memory, results, frame, lane, &result.to_le_bytes())?;
            }
        }
        self.write(base, &step.results, lanes, results);
        Ok(())
    }

    /// What a lane asks of the device runtime.
    pub fn request(
        &self,
        call: device_runtime::Call,
        passing: &Passing,
        sources: &[Row],
        base: usize,
        lane: usize,
    ) -> Result<Request, Fault> {
        let mut bytes = Vec::new();
        for argument in &passing.arguments {
            bytes.extend(argument.read(&self.memory, sources, self.rows[base + FRAME][lane], lane)?);
        }
        Ok(Request { call, arguments: std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)) })
    }

    /// A lane's first four arguments.
    pub fn system_arguments(
        &self,
        passing: &Passing,
        sources: &[Row],
        base: usize,
        lane: usize,
    ) -> Result<[u64; 4], Fault> {
        let mut values = [0; 4];
        for (value, argument) in values.iter_mut().zip(&passing.arguments) {
            *value = number(&argument.read(&self.memory, sources, self.rows[base + FRAME][lane], lane)?);
        }
        Ok(values)
    }
}
