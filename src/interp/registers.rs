//! A warp's registers, and the reading and writing of operands.

use super::code::{Base, FRAME, Source, Step, Target};
use super::lanes::{Lanes, Row, WARP_SIZE};
use super::memory::Memory;
use crate::ptx::{Axis, ClusterRegister, Space, Special};
use ptxaot_runtime::Dim3;
use ptxaot_runtime::engine::{Launch, services};
use std::array;

/// The rows of a stack of activations, each named by its first row, its `base`. Lanes that are in
/// different functions use the same rows, each in its own column.
pub struct Registers<'a> {
    pub rows: Vec<Row>,
    pub memory: Memory,
    pub block_index: Dim3,
    pub(super) launch: &'a Launch<'a>,
    worker: u32,
    tid: [Dim3; WARP_SIZE],
}

/// The operands of the step that is running.
#[derive(Default)]
pub struct Operands {
    sources: Vec<Row>,
    results: Vec<Row>,
}

impl Operands {
    /// Rows that hold anything.
    #[inline]
    pub fn rows(&mut self, sources: usize, results: usize) -> (&mut [Row], &mut [Row]) {
        for (rows, count) in [(&mut self.sources, sources), (&mut self.results, results)] {
            if rows.len() < count {
                rows.resize(count, [0; WARP_SIZE]);
            }
        }
        (&mut self.sources[..sources], &mut self.results[..results])
    }
}

impl<'a> Registers<'a> {
    pub fn new(launch: &'a Launch<'a>, worker: u32, memory: Memory) -> Self {
        let tid = array::from_fn(|lane| {
            launch.options.block.index_of(u64::from(memory.first_thread) + lane as u64)
        });
        Self { rows: Vec::new(), memory, block_index: Dim3::new(0, 0, 0), launch, worker, tid }
    }

    /// The values of a step's sources in all lanes, and room for its results.
    #[inline]
    pub fn fetch<'o>(
        &self,
        base: usize,
        step: &Step,
        operands: &'o mut Operands,
    ) -> (&'o [Row], &'o mut [Row]) {
        let (sources, results) = operands.rows(step.sources.len(), step.results.len());
        for (source, row) in step.sources.iter().zip(sources.iter_mut()) {
            self.read(base, source, row);
        }
        (sources, results)
    }

    #[inline]
    pub fn read(&self, base: usize, source: &Source, row: &mut Row) {
        let finish = |value: u64| source.extension.apply(value.wrapping_add(source.addend));
        match source.base {
            Base::Zero => row.fill(finish(0)),
            Base::Row(index) => {
                for (to, &from) in row.iter_mut().zip(&self.rows[base + index]) {
                    *to = finish(from);
                }
            }
            Base::Special(special) => *row = self.special(special).map(finish),
            Base::Window(space) => *row = array::from_fn(|lane| finish(self.memory.base(lane, space))),
            Base::GenericShared => {
                row.fill(finish(self.memory.shared.start + u64::from(self.memory.cluster.shared_start)))
            }
            Base::GenericFrame => {
                let frame = &self.rows[base + FRAME];
                *row = array::from_fn(|lane| {
                    finish(self.memory.base(lane, Space::Local).wrapping_add(frame[lane]))
                });
            }
        }
    }

    /// Those of `lanes` that a step's guard lets through.
    #[inline]
    pub fn enabled(&self, base: usize, step: &Step, lanes: Lanes) -> Lanes {
        let Some(guard) = &step.guard else { return lanes };
        let mut row = [0; WARP_SIZE];
        self.read(base, guard, &mut row);
        lanes.filter(|lane| row[lane] != 0)
    }

    #[inline]
    pub fn write(&mut self, base: usize, targets: &[Target], lanes: Lanes, results: &[Row]) {
        for (&Target { row, extension, mask, .. }, values) in targets.iter().zip(results) {
            if let Some(index) = row {
                let register = &mut self.rows[base + index];
                lanes.each(|lane| register[lane] = extension.apply(values[lane]) & mask);
            }
        }
    }

    #[cold]
    pub fn clear(&mut self, base: usize, targets: &[Target], lanes: Lanes) {
        self.write(base, targets, lanes, &vec![[0; WARP_SIZE]; targets.len()]);
    }

    fn special(&self, special: Special) -> Row {
        let (launch, cluster) = (self.launch, &self.memory.cluster);
        let each = |value: fn(usize) -> u64| array::from_fn(value);
        let uniform: u64 = match special {
            Special::Tid(axis) => return self.tid.map(|tid| along(tid, axis)),
            Special::LaneId => return each(|lane| lane as u64),
            Special::LaneMaskEq => return each(|lane| 1 << lane),
            Special::LaneMaskLe => return each(|lane| (2 << lane) - 1),
            Special::LaneMaskLt => return each(|lane| (1 << lane) - 1),
            Special::LaneMaskGe => return each(|lane| (u32::MAX << lane).into()),
            Special::LaneMaskGt => return each(|lane| (u32::MAX << lane << 1).into()),
            Special::Ntid(axis) => along(launch.options.block, axis),
            Special::Ctaid(axis) => along(self.block_index, axis),
            Special::Nctaid(axis) => along(launch.options.grid, axis),
            Special::WarpId => u64::from(self.memory.first_thread) / WARP_SIZE as u64,
            Special::SmId => self.worker.into(),
            Special::NSmId => launch.workers.into(),
            Special::GridId => launch.grid_id,
            Special::Clock => services::clock(),
            Special::ClockHigh => services::clock() >> 32,
            Special::EnvReg(index) => launch.env()[usize::from(index)].into(),
            Special::DynamicSharedSize => launch.options.dynamic_shared as u64,
            Special::TotalSharedSize => launch.shared_size as u64,
            Special::SharedStart => cluster.shared_start.into(),
            Special::Cluster(register) => u64::from(match register {
                ClusterRegister::Index(axis) => cluster.index[axis as usize],
                ClusterRegister::Count(axis) => cluster.count[axis as usize],
                ClusterRegister::BlockIndex(axis) => cluster.block_index[axis as usize],
                ClusterRegister::Shape(axis) => cluster.shape[axis as usize],
                ClusterRegister::Rank => cluster.rank,
                ClusterRegister::Blocks => cluster.blocks,
                ClusterRegister::IsExplicit => cluster.explicit,
            }),
        };
        [uniform; WARP_SIZE]
    }
}

fn along(dim: Dim3, axis: Axis) -> u64 {
    u64::from(match axis {
        Axis::X => dim.x,
        Axis::Y => dim.y,
        Axis::Z => dim.z,
    })
}
