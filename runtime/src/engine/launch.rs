//! Checks a launch against CUDA's limits and the kernel's, and packs its parameters.

use std::borrow::Cow;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::{Buffer, Fault, cluster, process};
use crate::abi::cluster::Demands;
use crate::abi::{MAX_WARPS, WARP_SIZE, WINDOW_ALIGN};
use crate::{Dim3, Error, ErrorCode, LaunchOptions, Param};

const MAX_GRID: Dim3 = Dim3::new(i32::MAX as u32, 65535, 65535);
const MAX_BLOCK: Dim3 = Dim3::new(1024, 1024, 64);
const MAX_THREADS: u32 = MAX_WARPS * WARP_SIZE;
/// More than any GPU holds at once.
pub const MAX_COOPERATIVE_BLOCKS: u64 = 16384;
/// The most shared memory that any GPU gives a block.
pub const MAX_SHARED: usize = 227 * 1024;
/// The most stack that a GPU gives a thread.
pub const MAX_STACK: usize = 512 * 1024;

/// What a launch must know of its kernel.
#[derive(Clone, Copy, Debug)]
pub struct Signature<'a> {
    pub name: &'a str,
    pub params: &'a [Param],
    pub param_size: u32,
    /// Where dynamic shared memory starts.
    pub static_shared: u32,
    pub required_block: Option<Dim3>,
    pub max_threads: Option<u32>,
    pub cluster: Demands,
}

/// One value for each parameter.
#[derive(Clone, Copy, Debug)]
pub enum Arguments<'a> {
    Pointers(&'a [*const c_void]),
    /// Each is checked against the size of its parameter.
    Bytes(&'a [&'a [u8]]),
}

/// A launch that has passed its checks.
pub struct Launch<'a> {
    pub kernel: &'a str,
    /// Its grid counts blocks.
    pub options: Cow<'a, LaunchOptions>,
    /// The parameter space.
    pub params: Buffer,
    /// The bytes of static and dynamic shared memory.
    pub shared_size: usize,
    /// `%gridid`
    pub grid_id: u64,
    /// `%nsmid`: every worker's index is less than this.
    pub workers: u32,
    /// The shape of the clusters, if one was given.
    pub(super) cluster: Option<Dim3>,
    /// Whether the kernel can tell its cluster, whose blocks then run together.
    pub uses_clusters: bool,
    /// What `grid.sync()` counts in: the workspace's size, then the barrier.
    grid_workspace: Option<Box<[AtomicU32; 2]>>,
}

impl<'a> Launch<'a> {
    /// # Safety
    ///
    /// Each of [`Arguments::Pointers`] is null or points to as many readable bytes as its parameter has.
    pub unsafe fn new(
        kernel: &Signature<'a>,
        options: &'a LaunchOptions,
        args: Arguments<'_>,
    ) -> Result<Self, Error> {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);

        let refuse = |error| refusal(kernel.name, &error);
        let cluster = check_options(kernel, options)
            .and_then(|()| cluster::shape(&kernel.cluster, options))
            .map_err(|why| refuse(Error::new(ErrorCode::InvalidConfiguration, why)))?;
        let params = Buffer::for_parameters(kernel.param_size as usize).map_err(refuse)?;
        // SAFETY: the caller's promise.
        unsafe { pack(kernel.params, args, &params) }
            .map_err(|why| refuse(Error::new(ErrorCode::InvalidArgument, why)))?;
        Ok(Self {
            kernel: kernel.name,
            options: cluster::counting_blocks(kernel, options),
            params,
            shared_size: kernel.static_shared as usize + options.dynamic_shared,
            grid_id: LAUNCHES.fetch_add(1, Ordering::Relaxed) + 1,
            workers: process::get().pool.workers().map_err(refuse)?,
            cluster,
            uses_clusters: kernel.cluster.is_used(),
            grid_workspace: options.cooperative.then(|| Box::new([8, 0].map(AtomicU32::new))),
        })
    }

    /// The threads in each block.
    pub fn threads(&self) -> u32 {
        self.options.block.volume() as u32
    }

    /// The bytes for each thread's recursion and `alloca`, beyond one frame of each function.
    pub fn stack_size(&self) -> u32 {
        // Arguments that a GPU passes in registers make frames larger here.
        const GROWTH: usize = 4;
        const LEAST: usize = 32 * 1024;
        // An offset into the stacks of a whole block must fit in 31 bits.
        const MOST: usize = 3 * MAX_STACK;
        (GROWTH * self.options.stack_size).clamp(LEAST, MOST).next_multiple_of(WINDOW_ALIGN) as u32
    }

    /// `%envreg0` to `%envreg31`. Cooperative groups find their workspace in numbers 1 and 2.
    pub fn env(&self) -> [u32; 32] {
        let mut env = [0; 32];
        if let Some(workspace) = &self.grid_workspace {
            let address = workspace.as_ptr() as u64;
            (env[1], env[2]) = ((address >> 32) as u32, address as u32);
        }
        env
    }

    /// Says which launch `error` kept from starting.
    pub fn refusal(&self, error: &Error) -> Error {
        refusal(self.kernel, error)
    }

    /// Says where in the launch `fault` happened.
    pub fn failure(&self, block: Dim3, fault: Fault) -> Error {
        let Fault { code, thread, line, message } = fault;
        let (kernel, thread) = (self.kernel, self.options.block.index_of(thread.into()));
        let line = if line == 0 { String::new() } else { format!(", at PTX line {line}") };
        Error::new(
            code,
            format!("kernel `{kernel}` failed in block {block}, thread {thread}{line}: {message}"),
        )
    }
}

fn refusal(kernel: &str, error: &Error) -> Error {
    Error::new(error.code(), format!("cannot launch kernel `{kernel}`: {error}"))
}

/// Says which limit of CUDA or of the kernel the options are past.
pub fn check_options(kernel: &Signature<'_>, options: &LaunchOptions) -> Result<(), String> {
    let &LaunchOptions { grid, block, dynamic_shared, cooperative, stack_size, .. } =
        &*cluster::counting_blocks(kernel, options);
    for (what, size, limit) in [("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)] {
        if size.volume() == 0 {
            return Err(format!("the {what} {size} is empty"));
        }
        if size.x > limit.x || size.y > limit.y || size.z > limit.z {
            return Err(format!("the {what} {size} is past the limit of {limit}"));
        }
    }
    let threads = block.volume() as u32;
    if threads > MAX_THREADS {
        return Err(format!("the block {block} has {threads} threads, and the limit is {MAX_THREADS}"));
    }
    if let Some(required) = kernel.required_block.filter(|&required| required != block) {
        return Err(format!("the block is {block}, but `.reqntid` requires {required}"));
    }
    if let Some(limit) = kernel.max_threads.filter(|&limit| threads > limit) {
        return Err(format!("the block {block} has {threads} threads, but `.maxntid` allows {limit}"));
    }
    if dynamic_shared.saturating_add(kernel.static_shared as usize) > MAX_SHARED {
        return Err(format!(
            "{} static and {dynamic_shared} dynamic bytes of shared memory are past the limit of {MAX_SHARED}",
            kernel.static_shared
        ));
    }
    if stack_size > MAX_STACK {
        return Err(format!("a stack of {stack_size} bytes is past the limit of {MAX_STACK}"));
    }
    if cooperative && grid.volume() > MAX_COOPERATIVE_BLOCKS {
        return Err(format!(
            "the cooperative grid {grid} is past the limit of {MAX_COOPERATIVE_BLOCKS} blocks"
        ));
    }
    Ok(())
}

/// # Safety
///
/// As for [`Launch::new`].
unsafe fn pack(params: &[Param], args: Arguments<'_>, space: &Buffer) -> Result<(), String> {
    let count = match args {
        Arguments::Pointers(pointers) => pointers.len(),
        Arguments::Bytes(values) => values.len(),
    };
    if count != params.len() {
        return Err(format!("it takes {} argument(s), not {count}", params.len()));
    }
    for (i, param) in params.iter().enumerate() {
        let (offset, size) = (param.offset as usize, param.size as usize);
        let value = match args {
            Arguments::Pointers(pointers) if pointers[i].is_null() => {
                return Err(format!("the pointer to argument {i} is null"));
            }
            Arguments::Bytes(values) if values[i].len() != size => {
                return Err(format!("argument {i} must have {size} bytes, not {}", values[i].len()));
            }
            Arguments::Pointers(pointers) => pointers[i].cast(),
            Arguments::Bytes(values) => values[i].as_ptr(),
        };
        assert!(offset + size <= space.size(), "a parameter lies outside the parameter space");
        // SAFETY: the value has `size` bytes, by the check or the caller's promise, and the space is new.
        unsafe { space.as_ptr().add(offset).copy_from_nonoverlapping(value, size) };
    }
    Ok(())
}
