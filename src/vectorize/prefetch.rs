//! Fetches the memory of later groups, or of a later turn, ahead of time.
//!
//! Where a group's lanes touch consecutive elements, the groups after it almost always touch those that follow.
//! A CPU cannot foresee that if each group strides through a loop of its own, or has a row of a tile, or reads more
//! streams than the CPU tracks.

use super::Vectorizer;
use super::address::Address;
use crate::ir::*;
use ptxaot_runtime::abi::{CutKind, WARP_SIZE};
use rustc_hash::FxHashSet;

pub const LINE_BYTES: u32 = 64;

/// Far enough to hide the latency of memory in a loop, and near enough to be the same worker's.
const DISTANCE: i32 = 256;

/// A warp that moves a run of memory in one burst needs it fetched from further ahead: by this many such runs.
const RUNS_AHEAD: i32 = 4;

/// What is fetched from further ahead would leave the first cache before its turn.
const MAX_DISTANCE: i32 = 16 << 10;

/// How many other accesses of a run count.
const MAX_RUN: i32 = 32;

/// In a grid-stride loop the groups that follow may be far away, so each fetches its own memory for a later turn. A turn has
/// at most this many trips.
const TRIPS_AHEAD: i64 = 4;

/// How much arithmetic is looked through for a loop's counter.
const STEP_DEPTH: u32 = 6;

/// The pointer and the offset of each access of a region.
pub type Places = FxHashSet<(Value, i32)>;

pub fn places(source: &Function, cfg: &Cfg) -> Places {
    let place = |value: Value| source[value].op.access().map(|access| (source[value].args[0], access.offset));
    source.instructions(cfg).filter_map(place).collect()
}

impl Vectorizer<'_, '_> {
    /// `access` is a load or a store of the source, and `address` is its own.
    pub(super) fn prefetch(&mut self, access: Value, address: Address) {
        let (Access { space, offset, .. }, pointer) = self.access(access);
        let moves_on = self.loop_of(pointer) == self.loop_of(access);
        // As for a stencil's neighbours, or a store to what was loaded.
        let is_covered =
            self.prefetched.iter().any(|&(other, at)| other == pointer && at.abs_diff(offset) < LINE_BYTES);
        if self.machine.features.prefetch
            && !is_covered
            && matches!(space, Space::Global | Space::Texture)
            && moves_on
            && let Some(linear) = self.linear(address)
            && let Ok(stride @ 1..=LINE_BYTES) = u32::try_from(linear.address.stride)
        {
            self.prefetched.push((pointer, offset));
            let (base, distance) = match self.paced_step(access, pointer) {
                Some(step) => (self.b.add(linear.address.base, self.b.mul(step, TRIPS_AHEAD)), 0),
                None => {
                    let by_runs = RUNS_AHEAD * self.run_bytes(pointer, offset, stride);
                    (linear.address.base, by_runs.clamp(DISTANCE, MAX_DISTANCE))
                }
            };
            for line in (0..stride * self.lanes).step_by(LINE_BYTES as usize) {
                self.b.emit(Op::Prefetch(offset + distance + line as i32), Type::VOID, &[base]);
            }
        }
    }

    /// The bytes by which a pointer moves on each trip of a grid-stride loop whose groups take turns. A constant step is
    /// not the grid's.
    fn paced_step(&self, access: Value, pointer: Value) -> Option<Value> {
        let header = self.loop_of(access).filter(|_| self.region.kind == CutKind::Pace)?;
        self.step(pointer, header, STEP_DEPTH).filter(|&step| self.b.as_constant(step).is_none())
    }

    /// What each trip of a loop adds to a value, in 64 bits, unless something wraps.
    fn step(&self, value: Value, header: Block, depth: u32) -> Option<Value> {
        let (b, Instruction { op, args, .. }) = (&self.b, &self.source[value]);
        let is_invariant =
            |value: Value| self.homes[value].is_none_or(|home| !self.layout.loops.contains(header, home));
        let inner = |index: usize| self.step(args[index], header, depth.checked_sub(1)?);
        match op {
            _ if is_invariant(value) => Some(b.constant(Type::B64, 0)),
            Op::Unary(Unary::SignExtend | Unary::ZeroExtend) => inner(0),
            Op::Binary(Binary::Add) => Some(b.add(inner(0)?, inner(1)?)),
            Op::Binary(op @ (Binary::Mul | Binary::Shl)) => {
                let constant = self.source[args[1]].ty.signed(self.source.as_constant(args[1])?);
                Some(b.binary(*op, inner(0)?, constant))
            }
            Op::Parameter => {
                let index = self.source[header].params.iter().position(|&param| param == value)?;
                let next = &self.source[self.source.edge(self.layout.loop_edges(header).1).args[index]];
                let (Op::Binary(Binary::Add), &[x, y]) = (next.op, &next.args[..]) else { return None };
                let (_, addend) = [(x, y), (y, x)].into_iter().find(|&(counter, _)| counter == value)?;
                (is_invariant(addend) && self.shapes.is_uniform(addend))
                    .then(|| b.resize(self.form(addend), Type::B64, true))
            }
            _ => None,
        }
    }

    /// The bytes that a warp covers with this access and those that adjoin it, or zero if none does.
    fn run_bytes(&self, pointer: Value, offset: i32, stride: u32) -> i32 {
        let size = (stride * WARP_SIZE) as i32;
        let adjoining = |step: i32| {
            let is_accessed = |count: &i32| self.places.contains(&(pointer, offset + count * step));
            (1..=MAX_RUN).take_while(is_accessed).count() as i32
        };
        match adjoining(-size) + adjoining(size) {
            0 => 0,
            others => (others.min(MAX_RUN) + 1) * size,
        }
    }
}
