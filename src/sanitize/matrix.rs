//! Checks matrix instructions, by running them on the undefined bits of their operands.

use super::access::peek;
use super::bounds::{Request, Spot};
use super::probe::Probe;
use super::races::{Agent, Class, Record};
use super::shadow::{Shadow, Shadows, Undefined};
use crate::interp::lanes::{Lanes, Row, WARP_SIZE, low_bits};
use crate::interp::matrix::{self, Elements, Medium};
use crate::interp::memory::Intent;
use crate::ptx::matrix::{Product, ProductForm, Scales};
use crate::ptx::{Matrix, Queue, Space};
use ptxaot_runtime::engine::Fault;
use std::array;
use std::ops::Range;

/// Of each row of `ldmatrix`, `stmatrix` and `wgmma`.
const ROW_ALIGN: u64 = 16;
/// `wmma` asks for more, but GPUs do not.
const WMMA_ALIGN: u64 = 4;

/// Checks each read and gives its undefined bits, and only collects the writes.
struct UndefinedBits<'a, 'p> {
    probe: &'a mut Probe<'p>,
    op: &'a Matrix,
    addresses: &'a Shadows,
    /// The first undefined value among the operands.
    undefined: Option<Undefined>,
    writes: Vec<(usize, Spot, Vec<u8>)>,
}

impl UndefinedBits<'_, '_> {
    fn locate(
        &mut self,
        lane: usize,
        space: Space,
        address: u64,
        size: usize,
        intent: Intent,
    ) -> Option<Spot> {
        let (shadow, align) = match self.op {
            Matrix::Load(..) | Matrix::Store(..) => (self.addresses.get(0), WMMA_ALIGN),
            Matrix::Product(_) => (Shadow::Plain, ROW_ALIGN),
            _ => (self.addresses.get(lane), ROW_ALIGN),
        };
        self.probe.locate(lane, Request { space, address, shadow, size: size as u64, align, intent })
    }
}

impl Medium for UndefinedBits<'_, '_> {
    fn read(&mut self, lane: usize, space: Space, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        bytes.fill(0);
        let Some(spot) = self.locate(lane, space, address, bytes.len(), Intent::Read) else { return Ok(()) };
        let agent = if matches!(self.op, Matrix::Product(_)) {
            Agent::of(Queue::Products, false)
        } else {
            Agent::THREAD
        };
        self.probe.record_row(lane, agent, &spot, false);
        for (index, chunk) in bytes.chunks_mut(8).enumerate() {
            let shadow = self.probe.load(lane, &spot, &spot.element(index, 8));
            chunk.copy_from_slice(&shadow.undefined_bits().to_le_bytes()[..chunk.len()]);
            self.undefined = self.undefined.or(shadow.undefined());
        }
        Ok(())
    }

    fn write(&mut self, lane: usize, space: Space, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let spot = self.locate(lane, space, address, bytes.len(), Intent::Write);
        self.writes.extend(spot.map(|spot| (lane, spot, bytes.into())));
        Ok(())
    }

    fn shared_start(&self) -> u32 {
        self.probe.warp.memory.cluster.shared_start
    }

    fn multiply(
        product: &Product,
        [a, b, c]: [&Elements; 3],
        factors: Option<&[Elements; 2]>,
        _: impl Fn(usize, usize) -> usize,
    ) -> Elements {
        let spoiled = |it: &Elements| {
            Vec::from_iter(it.all().chunks(it.length).map(|line| line.iter().any(|&bits| bits != 0)))
        };
        let (rows, columns, all) = (spoiled(a), spoiled(b), low_bits(product.d.bits() as u32));
        let factors = factors.map(|factors| factors.each_ref().map(spoiled));
        Elements::from_fn(c.lines, c.length, |row, column| {
            let has_spoiled_factor = factors.as_ref().is_some_and(|[of_a, of_b]| of_a[row] || of_b[column]);
            if rows[row] || columns[column] || has_spoiled_factor || c[(row, column)] != 0 { all } else { 0 }
        })
    }
}

/// The sources that hold elements. The others say where those are.
fn fragments(op: &Matrix, sources: usize) -> [Range<usize>; 2] {
    match *op {
        Matrix::Load(..) | Matrix::LoadRows(_) => [0..0, 0..0],
        Matrix::Store(..) => [2..sources, 0..0],
        Matrix::StoreRows(_) => [1..sources, 0..0],
        Matrix::Transpose => [0..1, 0..0],
        Matrix::Product(product) => {
            let [a, b, c, _] = product.operand_counts();
            match product.form {
                ProductForm::Warpgroup { shared_a } => [0..if shared_a { 0 } else { a }, a + b..a + b + c],
                _ if product.scales.is_some() => {
                    [0..a + b + c, sources - Scales::SOURCES..sources - Scales::SOURCES + 2]
                }
                _ => [0..a + b + c, 0..0],
            }
        }
    }
}

impl Probe<'_> {
    /// `values` are the step's sources. Returns whether the warp may take it, which it does as a whole or not at all.
    pub fn matrix(&mut self, op: &Matrix, values: &[Row]) -> bool {
        let (sources, first) = (self.sources(), self.thread(0));
        let (mut inputs, mut undefined) = (values.to_vec(), None);
        for (index, (input, shadows)) in inputs.iter_mut().zip(&sources).enumerate() {
            if fragments(op, sources.len()).iter().any(|range| range.contains(&index)) {
                *input = array::from_fn(|lane| shadows.get(lane).undefined_bits());
                undefined =
                    undefined.or_else(|| (0..WARP_SIZE).find_map(|lane| shadows.get(lane).undefined()));
            }
        }
        // The warp as a whole makes the access, so it is ordered with those of all its lanes.
        let is_transfer = !matches!(op, Matrix::Product(_) | Matrix::Transpose);
        self.block.order.begin_access();
        if is_transfer
            || matches!(op, Matrix::Product(it) if matches!(it.form, ProductForm::Warpgroup { .. }))
        {
            self.block.order.synchronize_lanes(first, Lanes::ALL);
        }
        let mut outputs = vec![[0; WARP_SIZE]; self.step().results.len()];
        let mut shadow =
            UndefinedBits { probe: self, op, addresses: &sources[0], undefined, writes: Vec::new() };
        // The interpreter reports what is wrong with the operation itself.
        let _ = matrix::execute(op, &mut shadow, &inputs, &mut outputs);
        let shadow_writes = std::mem::take(&mut shadow.writes);
        if !shadow_writes.is_empty() {
            let _ = matrix::execute(op, &mut shadow, values, &mut []);
        }
        let UndefinedBits { undefined, writes, .. } = shadow;
        let shadow = |bits| undefined.map_or(Shadow::Plain, |undefined| undefined.computed(bits));
        for ((lane, spot, data), (.., bits)) in writes.into_iter().zip(shadow_writes) {
            self.record_row(lane, Agent::THREAD, &spot, data == peek(&spot));
            for (index, chunk) in bits.chunks(8).enumerate() {
                let bits = chunk.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
                self.store(lane, &spot.element(index, 8), shadow(bits), false);
            }
        }
        if is_transfer {
            self.block.order.synchronize_lanes(first, Lanes::ALL);
        }
        let shadows = |bits: &Row| {
            let mut shadows = Shadows::default();
            for (lane, &bits) in bits.iter().enumerate() {
                shadows.set(lane, shadow(bits));
            }
            shadows
        };
        self.write_results(Lanes::ALL, &Vec::from_iter(outputs.iter().map(shadows)));
        self.refused.is_empty()
    }

    /// A write that `repeats` stores what is there already.
    fn record_row(&mut self, lane: usize, agent: Agent, spot: &Spot, repeats: bool) {
        let class = Class { writes: spot.intent == Intent::Write, observes: false, scope: None };
        let actor = self.actor(lane);
        // Several lanes may name one row, and nothing has been stored yet.
        let is_own = |earlier: &Record| earlier.warp() == usize::from(actor.thread) / WARP_SIZE;
        self.record(actor, agent, spot, class, |earlier| repeats || is_own(earlier))
    }
}
