//! Occupancy, as a GPU's limits on threads and shared memory would have it. Programs size their grids by it.

use super::arguments::{Out, null_pointer};
use super::function::find;
use super::launch::Config;
use crate::code::function::Function;
use crate::driver::driver;
use crate::error::{Result, check_flags, require};
use crate::handles::Handle;
use crate::status::Status;
use ptxaot_runtime::abi::WARP_SIZE;

const DISABLE_CACHING_OVERRIDE: u32 = 1;

/// The dynamic shared memory that a block of so many threads needs.
type SharedForThreads = unsafe extern "C" fn(i32) -> usize;

entry_points!(
    #[export(cuOccupancyMaxActiveBlocksPerMultiprocessor = 6050)]
    fn blocks(blocks: Out<u32>, function: Handle<Function>, threads: i32, shared: usize) -> Result {
        blocks_with(blocks, function, threads, shared, 0)
    }

    #[export(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags = 7000)]
    fn blocks_with(
        blocks: Out<u32>,
        function: Handle<Function>,
        threads: i32,
        shared: usize,
        flags: u32,
    ) -> Result {
        let function = find(function)?;
        check_flags(flags, DISABLE_CACHING_OVERRIDE)?;
        require(threads > 0, "the block is empty")?;
        blocks.set(function.attributes(&driver()?.device)?.resident_blocks(threads as u32, shared))
    }

    #[export(cuOccupancyMaxPotentialBlockSize = 6050)]
    fn best_block(
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle<Function>,
        shared_for: Option<SharedForThreads>,
        shared: usize,
        limit: i32,
    ) -> Result {
        best_block_with(grid, block, function, shared_for, shared, limit, 0)
    }

    #[export(cuOccupancyMaxPotentialBlockSizeWithFlags = 7000)]
    fn best_block_with(
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle<Function>,
        shared_for: Option<SharedForThreads>,
        shared: usize,
        limit: i32,
        flags: u32,
    ) -> Result {
        let (device, function) = (&driver()?.device, find(function)?);
        let attributes = function.attributes(device)?;
        check_flags(flags, DISABLE_CACHING_OVERRIDE)?;
        require(limit >= 0, "the limit is negative")?;
        let limit = attributes.max_threads().min(if limit == 0 { u32::MAX } else { limit as u32 });
        let sizes = (1..=limit.div_ceil(WARP_SIZE)).map(|warps| limit.min(warps * WARP_SIZE));
        let candidates = sizes.map(|threads| {
            // SAFETY: the callback takes a block's size.
            let shared = shared_for.map_or(shared, |shared_for| unsafe { shared_for(threads as i32) });
            (threads, attributes.resident_blocks(threads, shared))
        });
        // Of equally full multiprocessors this takes the last, which has the largest blocks.
        let best =
            candidates.filter(|&(_, blocks)| blocks > 0).max_by_key(|(threads, blocks)| threads * blocks);
        let (threads, blocks) = best.unwrap_or_default();
        grid.set(blocks * device.multiprocessors)?;
        block.set(threads)
    }

    #[export(cuOccupancyAvailableDynamicSMemPerBlock = 10020)]
    fn available_shared(shared: Out<usize>, function: Handle<Function>, blocks: i32, threads: i32) -> Result {
        let (device, function) = (&driver()?.device, find(function)?);
        let attributes = function.attributes(device)?;
        let fits = blocks > 0 && blocks as u32 <= attributes.resident_blocks(threads as u32, 0);
        require(fits, "a multiprocessor does not hold those blocks")?;
        let available = device.shared_for_each(blocks as u32).saturating_sub(function.entry()?.static_shared);
        shared.set(available.min(attributes.max_dynamic_shared()))
    }

    #[export(cuOccupancyMaxPotentialClusterSize = 11070)]
    fn largest_cluster(blocks: Out<u32>, function: Handle<Function>, config: Option<&Config>) -> Result {
        let function = find(function)?;
        let attributes = function.attributes(&driver()?.device)?;
        let (launch, _) = config.ok_or_else(null_pointer)?.read()?;
        let largest = match (attributes.cluster(), function.entry()?.cluster.max_blocks) {
            (Some(shape), _) => shape.volume() as u32,
            (None, 0) => launch.max_cluster(&attributes),
            (None, declared) => launch.max_cluster(&attributes).min(declared),
        };
        blocks.set(largest)
    }

    /// A cluster runs on one worker, so each multiprocessor holds at least one.
    #[export(cuOccupancyMaxActiveClusters = 11070)]
    fn clusters(clusters: Out<u32>, function: Handle<Function>, config: Option<&Config>) -> Result {
        let (driver, function) = (driver()?, find(function)?);
        let (launch, _) = config.ok_or_else(null_pointer)?.read()?;
        let options = launch.resolve(&driver.device, &function)?;
        let size = options.cluster.ok_or(Status::INVALID_CLUSTER_SIZE)?.volume() as u32;
        let threads = options.block.volume().try_into().unwrap_or(u32::MAX);
        let blocks = function.attributes(&driver.device)?.resident_blocks(threads, options.dynamic_shared);
        clusters.set(blocks.div_ceil(size) * driver.device.multiprocessors)
    }
);
