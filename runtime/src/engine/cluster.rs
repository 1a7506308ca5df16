//! Runs the blocks of a cluster as one, and keeps its barrier. [`abi::cluster`] describes the layout.
//!
//! [`abi::cluster`]: crate::abi::cluster

use std::array;
use std::borrow::Cow;

use super::{BlockRunner, Buffer, Fault, FloatEnvironment, Launch, MAX_SHARED, Order, Progress, Signature};
use crate::abi::cluster::{ARRIVALS, COUNTED, Demands, EXPLICIT, MAX_BLOCKS, Position, STRIDE};
use crate::abi::{PADDING, WARP_SIZE};
use crate::{Dim3, Error, LaunchOptions};

const _: () = assert!(MAX_SHARED + PADDING <= ARRIVALS as usize);

/// A block that can be part of a cluster.
pub trait Member: BlockRunner {
    /// Comes before each [`start`](BlockRunner::start) in a cluster.
    fn join(&mut self, position: Position);

    /// The lanes of a warp that have not exited, in a block that has yielded.
    fn live_lanes(&self, warp: u32) -> u32;
}

/// The shape of a launch's clusters, if the kernel or the options give one.
pub fn shape(demands: &Demands, options: &LaunchOptions) -> Result<Option<Dim3>, String> {
    let required = (demands.shape != [0; 3]).then(|| Dim3::from(demands.shape));
    let shape = match (options.cluster, required) {
        (Some(given), Some(required)) if given != required => {
            return Err(format!("the cluster is {given}, but `.reqnctapercluster` requires {required}"));
        }
        (Some(shape), _) | (None, Some(shape)) => shape,
        (None, None) if demands.flags & EXPLICIT != 0 => {
            return Err("`.explicitcluster` requires a cluster shape in the launch's options".into());
        }
        (None, None) => return Ok(None),
    };
    let (grid, blocks) = (options.grid, shape.volume());
    if blocks == 0 {
        Err(format!("the cluster {shape} is empty"))
    } else if blocks > MAX_BLOCKS.into() {
        Err(format!("the cluster {shape} is past the limit of {MAX_BLOCKS} blocks"))
    } else if demands.max_blocks != 0 && blocks > demands.max_blocks.into() {
        Err(format!(
            "the cluster {shape} has {blocks} blocks, but `.maxclusterrank` allows {}",
            demands.max_blocks
        ))
    } else if demands.flags & COUNTED == 0
        && combine(grid, shape, |grid, shape| grid % shape) != Dim3::new(0, 0, 0)
    {
        Err(format!("the grid {grid} is not a multiple of the cluster {shape}"))
    } else {
        Ok(Some(shape))
    }
}

/// The options with a grid that counts blocks. Under `.blocksareclusters` it counts clusters, and the block may be
/// left at one thread.
pub(super) fn counting_blocks<'a>(
    kernel: &Signature<'_>,
    options: &'a LaunchOptions,
) -> Cow<'a, LaunchOptions> {
    if kernel.cluster.flags & COUNTED == 0 {
        return Cow::Borrowed(options);
    }
    Cow::Owned(LaunchOptions {
        grid: combine(options.grid, kernel.cluster.shape.into(), u32::saturating_mul),
        block: kernel.required_block.filter(|_| options.block.volume() == 1).unwrap_or(options.block),
        ..options.clone()
    })
}

fn combine(a: Dim3, b: Dim3, operation: impl Fn(u32, u32) -> u32) -> Dim3 {
    let (a, b): ([u32; 3], [u32; 3]) = (a.into(), b.into());
    array::from_fn::<_, 3, _>(|axis| operation(a[axis], b[axis])).into()
}

impl Launch<'_> {
    /// Runs every block, in clusters if the kernel can tell. `new_block` takes the index of the worker that
    /// calls it and, for a block of a cluster, the shared window, which outlives the block.
    pub fn run_blocks<M: Member>(
        &self,
        order: Order,
        new_block: impl Fn(u32, Option<&Buffer>) -> Result<M, Error> + Sync,
    ) -> Result<(), Error> {
        if !self.uses_clusters {
            return self.run(self.options.grid, order, |worker| new_block(worker, None));
        }
        self.run(self.clusters(), order, |worker| self.new_cluster(&|shared| new_block(worker, Some(shared))))
    }

    /// The blocks in each cluster.
    pub fn cluster_shape(&self) -> Dim3 {
        self.cluster.unwrap_or(Dim3::from(1))
    }

    /// The clusters in the grid.
    pub fn clusters(&self) -> Dim3 {
        combine(self.options.grid, self.cluster_shape(), |grid, shape| grid / shape)
    }

    /// A runner of one cluster after another. `new_block` takes the shared window, which outlives the block.
    pub fn new_cluster<M: Member>(
        &self,
        new_block: &dyn Fn(&Buffer) -> Result<M, Error>,
    ) -> Result<impl BlockRunner + use<M>, Error> {
        let (count, shape) = (self.clusters(), self.cluster_shape());
        let blocks = shape.volume() as u32;
        let explicit = self.cluster.is_some().into();
        let position =
            Position { count: count.into(), shape: shape.into(), blocks, explicit, ..Position::default() };
        let shared = Buffer::new((blocks * STRIDE) as usize)?;
        let members = (0..blocks).map(|_| new_block(&shared)).collect::<Result<_, _>>()?;
        Ok(Cluster { members, shared, position, threads: self.threads(), running: 0, current: 0 })
    }
}

struct Cluster<M> {
    /// Dropped before `shared`.
    members: Vec<M>,
    shared: Buffer,
    /// What all members have in common.
    position: Position,
    /// In each block.
    threads: u32,
    /// One bit for each member that is not done.
    running: u32,
    /// The member that ran last.
    current: u32,
}

impl<M: Member> Cluster<M> {
    fn running(&self) -> impl Iterator<Item = u32> + use<M> {
        let running = self.running;
        (0..self.position.blocks).filter(move |rank| running >> rank & 1 != 0)
    }

    fn block_index(&self, cluster: Dim3, rank: u32) -> Dim3 {
        let shape = Dim3::from(self.position.shape);
        combine(combine(cluster, shape, u32::wrapping_mul), shape.index_of(rank.into()), u32::wrapping_add)
    }

    fn arrivals(&self, rank: u32) -> *mut u32 {
        self.shared.as_ptr().wrapping_add((rank * STRIDE + ARRIVALS) as usize).cast()
    }

    fn has_arrived(&self, rank: u32) -> bool {
        (0..self.threads).all(|thread| {
            // SAFETY: the window has a word for each thread, and no member is running.
            let word = unsafe { self.arrivals(rank).add(thread as usize).read() };
            word != 0
                || self.members[rank as usize].live_lanes(thread / WARP_SIZE) >> (thread % WARP_SIZE) & 1 == 0
        })
    }

    fn clear_arrivals(&mut self) {
        for rank in self.running() {
            // SAFETY: as in `has_arrived`.
            unsafe { self.arrivals(rank).write_bytes(0, self.threads as usize) };
        }
    }
}

impl<M: Member> BlockRunner for Cluster<M> {
    fn start(&mut self, index: Dim3) {
        self.running = (1 << self.position.blocks) - 1;
        self.clear_arrivals();
        for rank in self.running() {
            let block_index = Dim3::from(self.position.shape).index_of(rank.into()).into();
            let position = Position {
                index: index.into(),
                block_index,
                rank,
                shared_start: rank * STRIDE,
                ..self.position
            };
            let index = self.block_index(index, rank);
            self.members[rank as usize].join(position);
            self.members[rank as usize].start(index);
        }
    }

    fn resume(&mut self, mode: &mut FloatEnvironment) -> Result<Progress, Fault> {
        let mut progress = Progress::Paused;
        for rank in self.running() {
            self.current = rank;
            match self.members[rank as usize].resume(mode)? {
                Progress::Done => self.running &= !(1 << rank),
                Progress::Yielded => progress = Progress::Yielded,
                Progress::Paused => {}
            }
        }
        if self.running().all(|rank| self.has_arrived(rank)) {
            self.clear_arrivals();
        }
        Ok(if self.running == 0 { Progress::Done } else { progress })
    }

    fn failed_block(&self, index: Dim3) -> Dim3 {
        self.block_index(index, self.current)
    }
}
