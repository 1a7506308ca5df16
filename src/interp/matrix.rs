//! Warp-wide matrix instructions.

use super::lanes::Row;
use super::memory::Memory;
use crate::ptx::Matrix;
use ptxaot_runtime::engine::Fault;

/// Runs once all lanes of a warp are at the instruction. There is a row for each of its operands, in order.
pub fn execute(op: &Matrix, _memory: &Memory, _sources: &[Row], _results: &mut [Row]) -> Result<(), Fault> {
    match *op {}
}
