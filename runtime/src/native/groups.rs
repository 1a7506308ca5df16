//! Turns sets of threads into the lists of lane groups that regions take.

use super::threads::{ThreadSet, bits, low_bits};
use crate::Dim3;
use crate::abi::{Group, MAX_WARPS, WARP_SIZE};

const LANE_COUNTS: usize = WARP_SIZE.ilog2() as usize + 1;

/// All that a block's groups depend on, but for the lane count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BlockLayout {
    pub block: Dim3,
    pub frame_size: u32,
}

/// The groups of one shape of block. The table for a lane count is built when a region first needs it.
pub struct Groups {
    shape: BlockLayout,
    everyone: ThreadSet,
    tables: [Table; LANE_COUNTS],
    selection: Vec<Group>,
    /// The latest set that [`Groups::of_survivors`] was given, and its groups for each lane count so far.
    survivors: (ThreadSet, [Vec<Group>; LANE_COUNTS]),
}

impl Groups {
    pub fn new(shape: BlockLayout) -> Self {
        let everyone = ThreadSet::block(shape.block.volume() as u32);
        Self {
            shape,
            everyone,
            tables: Default::default(),
            selection: Vec::new(),
            survivors: Default::default(),
        }
    }

    pub fn shape(&self) -> BlockLayout {
        self.shape
    }

    #[inline]
    pub fn everyone(&self) -> &ThreadSet {
        &self.everyone
    }

    /// The groups of the whole block.
    #[inline]
    pub fn all(&mut self, lanes: u32) -> &[Group] {
        let table = &mut self.tables[lanes.trailing_zeros() as usize];
        if table.groups.is_empty() {
            table.build(self.shape, lanes);
        }
        &table.groups
    }

    /// Like [`Groups::select`], for a set that will be asked for again.
    pub fn of_survivors(&mut self, lanes: u32, threads: &ThreadSet) -> &[Group] {
        if self.survivors.0 != *threads {
            self.survivors.0.clone_from(threads);
            for groups in &mut self.survivors.1 {
                groups.clear();
            }
        }
        let index = lanes.trailing_zeros() as usize;
        if self.survivors.1[index].is_empty() {
            let mut groups = std::mem::take(&mut self.survivors.1[index]);
            groups.extend_from_slice(self.select(lanes, threads));
            self.survivors.1[index] = groups;
        }
        &self.survivors.1[index]
    }

    /// The groups of `threads`, which is not empty.
    pub fn select(&mut self, lanes: u32, threads: &ThreadSet) -> &[Group] {
        self.all(lanes);
        let table = &self.tables[lanes.trailing_zeros() as usize];
        let (first, end) = (threads.warps().trailing_zeros(), threads.warps().ilog2() + 1);
        if (first..end).all(|warp| threads.lanes(warp) == self.everyone.lanes(warp)) {
            return table.warps(first, end);
        }
        self.selection.clear();
        for warp in bits(threads.warps()) {
            // A group's first lane may be as low as -31.
            let lanes = u64::from(threads.lanes(warp)) << WARP_SIZE;
            self.selection.extend(table.warps(warp, warp + 1).iter().filter_map(|group| {
                let mask = group.mask & (lanes >> (group.lane + WARP_SIZE as i32)) as u32;
                (mask != 0).then_some(Group { mask, ..*group })
            }));
        }
        &self.selection
    }
}

/// The groups of a whole block for one lane count, in the order of their threads.
#[derive(Default)]
struct Table {
    groups: Vec<Group>,
    /// For each warp, the index after that of its last group.
    ends: [u16; MAX_WARPS as usize],
}

impl Table {
    #[cold]
    fn build(&mut self, BlockLayout { block, frame_size }: BlockLayout, lanes: u32) {
        for row in 0..block.y * block.z {
            for x in (0..block.x).step_by(lanes as usize) {
                let first = row * block.x + x;
                let count = lanes.min(block.x - x);
                for warp in first / WARP_SIZE..=(first + count - 1) / WARP_SIZE {
                    let lane = first as i32 - (warp * WARP_SIZE) as i32;
                    let before_warp = low_bits((-lane).max(0) as u32);
                    let frame = (warp * frame_size) as i32;
                    self.groups.push(Group {
                        mask: low_bits(count.min((WARP_SIZE as i32 - lane) as u32)) & !before_warp,
                        tid: [x, row % block.y, row / block.y],
                        warp,
                        lane,
                        frame32: frame + lane * 4,
                        frame64: frame + lane * 8,
                    });
                    self.ends[warp as usize] = self.groups.len() as u16;
                }
            }
        }
    }

    fn warps(&self, first: u32, end: u32) -> &[Group] {
        let start = |warp: u32| warp.checked_sub(1).map_or(0, |previous| self.ends[previous as usize].into());
        &self.groups[start(first)..start(end)]
    }
}
