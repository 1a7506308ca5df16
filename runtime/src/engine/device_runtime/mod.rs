//! CUDA's device runtime: launches from kernels, and what goes with them.

mod order;
mod server;
mod transfer;

pub use transfer::Transfer;

use super::{Signature, check_options, cluster_shape};
use crate::abi::device_runtime::{Call, Request};
use crate::{Dim3, LaunchOptions, Param};
use order::{Id, Stream};
use server::{Server, lock};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, slice};

/// `cudaStreamTailLaunch` and `cudaStreamFireAndForget`. Those below stand for the default stream.
const TAIL_STREAM: u64 = 3;
const FIRE_AND_FORGET: u64 = 4;
/// Above the streams that have names.
const FIRST_HANDLE: u64 = 0x100;
const BUFFER_ALIGN: u64 = 64;

// `cudaError_t`
const SUCCESS: u32 = 0;
const INVALID_VALUE: u32 = 1;
const MEMORY_ALLOCATION: u32 = 2;
const INVALID_CONFIGURATION: u32 = 9;

/// The name and the description of each of those, and then of any other.
static TEXTS: &str = "cudaSuccess\0no error\0cudaErrorInvalidValue\0invalid argument\0\
    cudaErrorMemoryAllocation\0out of memory\0cudaErrorInvalidConfiguration\0invalid configuration argument\0\
    cudaErrorUnknown\0unknown error\0";

/// The byte at an address in a result of `cudaGetErrorName` or `cudaGetErrorString`.
pub fn error_text_at(address: u64) -> Option<u8> {
    TEXTS.as_bytes().get((address as usize).wrapping_sub(TEXTS.as_ptr().addr())).copied()
}

/// What `malloc` and `free` use.
pub trait Heap {
    /// Zero if there is no memory.
    fn allocate(&mut self, size: u64, alignment: u64) -> u64;

    /// # Safety
    ///
    /// As for [`services::free`](super::services::free).
    unsafe fn free(&mut self, pointer: u64);
}

/// A kernel that others can launch.
#[derive(Clone)]
pub struct Launchable {
    address: u64,
    params: Vec<Param>,
    /// With no name or parameters.
    limits: Signature<'static>,
}

impl Launchable {
    /// `address` is the value of its name in PTX.
    pub fn new(address: u64, kernel: Signature<'_>) -> Self {
        let Signature { params, param_size, static_shared, required_block, max_threads, cluster, .. } =
            kernel;
        let limits = Signature {
            name: "",
            params: &[],
            param_size,
            static_shared,
            required_block,
            max_threads,
            cluster,
        };
        Self { address, params: params.to_vec(), limits }
    }

    fn admits(&self, options: &LaunchOptions) -> bool {
        check_options(&self.limits, options).is_ok() && cluster_shape(&self.limits.cluster, options).is_ok()
    }
}

/// A launch from a kernel.
struct Child {
    /// An index into [`Server::kernels`].
    kernel: usize,
    options: LaunchOptions,
    params: Vec<u8>,
}

enum Task {
    Launch(Child),
    Transfer(Transfer),
    /// For an event. It waits for all that the grid has asked for before, and so events are mere handles.
    Wait,
}

/// What the calls of a grid's threads have left for their later ones.
#[derive(Default)]
struct Calls {
    /// The buffers that have been handed out, with their sizes, and their launches if those are known.
    buffers: HashMap<u64, (u64, Option<Child>)>,
    last_errors: HashMap<Thread, u32>,
}

/// A block's index, and a thread's in that.
pub type Thread = (Dim3, u32);

/// What one grid calls.
#[derive(Clone)]
pub struct DeviceRuntime {
    server: Arc<Server>,
    grid: Id,
    calls: Arc<Mutex<Calls>>,
}

impl DeviceRuntime {
    /// Gives the function's result, or says why the kernel must fail.
    ///
    /// # Safety
    ///
    /// The arguments are what the function takes.
    pub unsafe fn call(
        &self,
        request: &Request,
        thread: Thread,
        heap: &mut impl Heap,
    ) -> Result<u64, &'static str> {
        let (call, mut arguments) = (request.call, Arguments(&request.arguments));
        let failure = |error: u32| {
            self.calls().last_errors.insert(thread, error);
            error.into()
        };
        let output = |place: u64, value: u64| {
            if place == 0 {
                return failure(INVALID_VALUE);
            }
            // SAFETY: the caller's promise.
            unsafe { (place as *mut u8).copy_from(value.to_le_bytes().as_ptr(), call.output_size()) };
            SUCCESS.into()
        };
        let stream = |handle| self.stream(handle, thread);
        Ok(match call {
            Call::ParameterBuffer | Call::ConfiguredBuffer => {
                let (first, mut child) = (arguments.long(), None);
                let size = if call == Call::ParameterBuffer {
                    arguments.long()
                } else if let Some(configured) = self.configure(first, &mut arguments)? {
                    self.server.kernels[child.insert(configured).kernel].limits.param_size.into()
                } else {
                    failure(INVALID_CONFIGURATION);
                    return Ok(0);
                };
                let buffer = heap.allocate(size.max(1), BUFFER_ALIGN);
                match buffer {
                    0 => _ = failure(MEMORY_ALLOCATION),
                    _ => _ = self.calls().buffers.insert(buffer, (size, child)),
                }
                buffer
            }
            Call::Launch => {
                let (kernel, buffer) = (arguments.long(), arguments.long());
                let (child, entry) =
                    (self.configure(kernel, &mut arguments)?, self.calls().buffers.remove(&buffer));
                let size = entry.map(|(size, _)| size);
                // SAFETY: the buffer has this size, if it is one.
                unsafe { self.launch(child, (buffer, size), stream(arguments.long()), heap) }
                    .map_or_else(failure, |()| 0)
            }
            Call::LaunchConfigured => {
                let buffer = arguments.long();
                let (size, child) = self.calls().buffers.remove(&buffer).unzip();
                // SAFETY: as above.
                unsafe { self.launch(child.flatten(), (buffer, size), stream(arguments.long()), heap) }
                    .map_or_else(failure, |()| 0)
            }
            Call::TakeLastError => self.calls().last_errors.remove(&thread).unwrap_or(SUCCESS).into(),
            Call::PeekAtLastError => self.calls().last_errors.get(&thread).copied().unwrap_or(SUCCESS).into(),
            Call::ErrorName | Call::ErrorString => {
                let (error, known) =
                    (arguments.word(), [SUCCESS, INVALID_VALUE, MEMORY_ALLOCATION, INVALID_CONFIGURATION]);
                let index = known.iter().position(|&it| it == error).unwrap_or(known.len());
                let text = TEXTS.split('\0').nth(2 * index + usize::from(call == Call::ErrorString));
                text.expect("each error has two texts").as_ptr() as u64
            }
            Call::Malloc => match (arguments.long(), arguments.long()) {
                (0, _) => failure(INVALID_VALUE),
                (place, size) => match heap.allocate(size, 1) {
                    0 => failure(MEMORY_ALLOCATION),
                    pointer => output(place, pointer),
                },
            },
            Call::Free => {
                // SAFETY: the caller's promise.
                unsafe { heap.free(arguments.long()) };
                SUCCESS.into()
            }
            Call::CreateHandle => output(arguments.long(), self.new_handle()),
            Call::Copy | Call::CopyRows | Call::Fill | Call::FillRows => match Transfer::of(request) {
                Some(transfer) => {
                    self.submit(Task::Transfer(transfer), stream(transfer.stream));
                    SUCCESS.into()
                }
                None => failure(INVALID_VALUE),
            },
            Call::WaitForEvent => {
                self.submit(Task::Wait, stream(arguments.long()));
                SUCCESS.into()
            }
            Call::Order => SUCCESS.into(),
            Call::Device => output(arguments.long(), 0),
            Call::DeviceCount => output(arguments.long(), 1),
        })
    }

    /// Reads `grid, block, shared bytes`. `None` if they are past a limit.
    fn configure(&self, address: u64, arguments: &mut Arguments) -> Result<Option<Child>, &'static str> {
        let kernel = self.server.kernels.iter().position(|kernel| kernel.address == address);
        let kernel = kernel.ok_or("it launches an address that is no kernel of its module")?;
        let options =
            LaunchOptions::new(arguments.size(), arguments.size()).dynamic_shared(arguments.word() as usize);
        Ok(self.server.kernels[kernel].admits(&options).then_some(Child {
            kernel,
            options,
            params: Vec::new(),
        }))
    }

    /// Frees the buffer, unless it has no size, as one that was not handed out.
    ///
    /// # Safety
    ///
    /// A buffer with a size came from `heap`, and has that many bytes.
    unsafe fn launch(
        &self,
        child: Option<Child>,
        (buffer, size): (u64, Option<u64>),
        stream: Stream,
        heap: &mut impl Heap,
    ) -> Result<(), u32> {
        let mut params = Vec::new();
        if let Some(size) = size {
            // SAFETY: the caller's promise.
            unsafe {
                params.extend(slice::from_raw_parts(buffer as *const u8, size as usize));
                heap.free(buffer);
            }
        }
        let child = child.ok_or(INVALID_CONFIGURATION)?;
        let ends = self.server.kernels[child.kernel].params.iter().map(|param| param.offset + param.size);
        if params.len() < ends.max().unwrap_or(0) as usize {
            return Err(INVALID_VALUE);
        }
        self.submit(Task::Launch(Child { params, ..child }), stream);
        Ok(())
    }

    /// The stream that a thread means by a handle.
    fn stream(&self, handle: u64, (block, _): Thread) -> Stream {
        match handle {
            ..TAIL_STREAM => Stream::Block(block.into()),
            TAIL_STREAM => Stream::Tail,
            FIRE_AND_FORGET => Stream::Named(self.new_handle()),
            _ => Stream::Named(handle),
        }
    }

    fn new_handle(&self) -> u64 {
        FIRST_HANDLE + self.server.order().fresh()
    }

    fn submit(&self, task: Task, stream: Stream) {
        self.server.order().submit(self.grid, stream, matches!(task, Task::Wait), task);
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        lock(&self.calls)
    }
}

impl PartialEq for DeviceRuntime {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.calls, &other.calls)
    }
}

impl Eq for DeviceRuntime {}

impl fmt::Debug for DeviceRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceRuntime").finish_non_exhaustive()
    }
}

/// Those that have not been read yet.
struct Arguments<'a>(&'a [u8]);

impl Arguments<'_> {
    fn word(&mut self) -> u32 {
        let (word, rest) = self.0.split_first_chunk().expect("a request has room for any call's arguments");
        self.0 = rest;
        u32::from_le_bytes(*word)
    }

    fn long(&mut self) -> u64 {
        u64::from(self.word()) | u64::from(self.word()) << 32
    }

    fn size(&mut self) -> Dim3 {
        Dim3::new(self.word(), self.word(), self.word())
    }
}
