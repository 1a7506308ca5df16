//! The driver's functions, each found at its first call.

#![allow(non_snake_case, reason = "the functions have the driver's names")]

use crate::array::Shape;
use crate::copy::DriverCopy;
use crate::error::{Error, Result};
use crate::graph::{AnyNode, KernelNode};
use crate::launch::DriverConfiguration;
use crate::lookup::find;
use crate::texture::{DriverResource, DriverSampling, DriverView};
use crate::types::{
    Address, Array, Context, Device, Event, Executable, Function, Graph, Kernel, Library, Linker, Node,
    Object, Out, Passed, Stream,
};
use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

thread_local! {
    /// Whether the default stream is the thread's own in the call that it is making, and not the legacy one.
    static IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// How the name of a function for a per-thread default stream ends.
const PER_THREAD_SUFFIXES: [&str; 2] = ["_ptsz", "_ptds"];

/// Notes which default stream the exported function of this name has.
pub fn enter_call(name: &str) {
    IS_PER_THREAD.set(PER_THREAD_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)));
}

/// The addresses of a function, for each kind of default stream.
#[derive(Clone, Copy)]
pub struct Variants {
    legacy: Address,
    per_thread: Address,
}

impl Variants {
    pub fn find(name: &str) -> Result<Self> {
        let variant = |suffix| find(&format!("{name}{suffix}"));
        let legacy = variant("")?;
        let per_thread = PER_THREAD_SUFFIXES.into_iter().find_map(|suffix| variant(suffix).ok());
        Ok(Self { legacy, per_thread: per_thread.unwrap_or(legacy) })
    }

    pub fn for_this_call(self) -> Address {
        if IS_PER_THREAD.get() { self.per_thread } else { self.legacy }
    }
}

/// Calls a function of the driver's. The types must be those of its C declaration.
macro_rules! call {
    ($name:ident($($argument:ident: $type:ty),*)) => {{
        use $crate::error::{Error, Result};
        use $crate::driver::Variants;
        static VARIANTS: std::sync::LazyLock<Result<Variants>> =
            std::sync::LazyLock::new(|| Variants::find(stringify!($name)));
        // SAFETY: this is the function's signature. Its arguments are values, references, handles that the
        // driver checks, and pointers that the program or the caller of an unsafe function vouches for.
        VARIANTS.map(Variants::for_this_call).and_then(|address| unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> Error>(address)($($argument),*)
                .into_result()
        })
    }};
}
pub(crate) use call;

/// Declares functions as `safe` or `unsafe`, as an `extern` block would.
macro_rules! declare {
    ($($safety:ident fn $name:ident $parameters:tt;)*) => { $(declare!($safety $name $parameters);)* };
    (safe $name:ident $parameters:tt) => { declare!([] $name $parameters); };
    (unsafe $name:ident $parameters:tt) => { declare!([unsafe] $name $parameters); };
    ([$($safety:tt)?] $name:ident($($argument:ident: $type:ty),* $(,)?)) => {
        #[allow(clippy::too_many_arguments, reason = "the driver has them")]
        pub $($safety)? fn $name($($argument: $type),*) -> Result {
            call!($name($($argument: $type),*))
        }
    };
}

// Those that a runtime call only forwards to are declared with that call.
declare! {
    safe fn cuInit(flags: u32);
    safe fn cuGetErrorString(error: Error, meaning: Out<*const c_char>);
    safe fn cuDriverGetVersion(version: Out<i32>);
    safe fn cuGetProcAddress_v2(
        name: Passed, address: Out<Address>, version: u32, flags: u64, status: Out<u32>,
    );

    safe fn cuDeviceGet(device: Out<Device>, ordinal: i32);
    safe fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: Device);
    safe fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: Device);
    safe fn cuDeviceTotalMem_v2(size: Out<usize>, device: Device);
    unsafe fn cuDeviceGetName(name: *mut u8, size: i32, device: Device);

    safe fn cuDevicePrimaryCtxRetain(context: Out<Context>, device: Device);
    safe fn cuDevicePrimaryCtxRelease_v2(device: Device);
    safe fn cuDevicePrimaryCtxReset_v2(device: Device);
    safe fn cuDevicePrimaryCtxGetState(device: Device, flags: &mut u32, is_active: &mut i32);
    safe fn cuDevicePrimaryCtxSetFlags_v2(device: Device, flags: u32);
    safe fn cuCtxGetCurrent(context: Out<Context>);
    safe fn cuCtxSetCurrent(context: Context);
    safe fn cuCtxGetFlags(flags: Out<u32>);
    safe fn cuStreamCreate(stream: Out<Stream>, flags: u32);
    safe fn cuCtxGetCacheConfig(config: Out<u32>);
    safe fn cuEventCreate(event: Out<Event>, flags: u32);

    safe fn cuMemAlloc_v2(address: Out<Address>, size: usize);
    safe fn cuMemAllocManaged(address: Out<Address>, size: usize, flags: u32);
    safe fn cuMemAllocPitch_v2(
        address: Out<Address>, pitch: &mut usize, width: usize, height: usize, element: u32,
    );
    safe fn cuMemHostAlloc(address: Out<Address>, size: usize, flags: u32);
    safe fn cuMemFree_v2(address: Address);
    safe fn cuMemFreeHost(address: Address);
    unsafe fn ptxaot_expect_image(image: Address);
    safe fn cuMemsetD8_v2(to: Address, value: u8, size: usize);
    safe fn cuMemsetD2D8_v2(to: Address, pitch: usize, value: u8, width: usize, height: usize);
    safe fn cuMemsetD8Async(to: Address, value: u8, size: usize, stream: Stream);
    safe fn cuMemsetD2D8Async(
        to: Address, pitch: usize, value: u8, width: usize, height: usize, stream: Stream,
    );
    unsafe fn cuPointerGetAttributes(
        count: u32, attributes: *const u32, values: *const *mut c_void, of: Address,
    );
    unsafe fn cuMemcpy3D_v2(copy: &DriverCopy);
    unsafe fn cuMemcpy3DAsync_v2(copy: &DriverCopy, stream: Stream);

    safe fn cuArray3DCreate_v2(array: Out<Array>, shape: &Shape);
    safe fn cuArray3DGetDescriptor_v2(shape: Out<Shape>, array: Array);
    safe fn cuArrayDestroy(array: Array);
    safe fn cuMipmappedArrayCreate(array: Out<Array>, shape: &Shape, levels: u32);
    safe fn cuMipmappedArrayGetLevel(level: Out<Array>, array: Array, index: u32);
    safe fn cuMipmappedArrayDestroy(array: Array);
    safe fn cuDeviceGetTexture1DLinearMaxWidth(width: Passed, format: u32, channels: u32, device: Device);
    safe fn cuTexObjectCreate(
        texture: Passed, resource: &DriverResource, sampling: &DriverSampling, view: Option<&DriverView>,
    );
    safe fn cuTexObjectGetResourceDesc(resource: Out<DriverResource>, texture: Object);
    safe fn cuTexObjectGetTextureDesc(sampling: Out<DriverSampling>, texture: Object);
    safe fn cuTexObjectGetResourceViewDesc(view: Out<DriverView>, texture: Object);
    safe fn cuSurfObjectCreate(surface: Passed, resource: &DriverResource);
    safe fn cuSurfObjectGetResourceDesc(resource: Out<DriverResource>, surface: Object);

    safe fn cuLinkCreate_v2(count: u32, options: Passed, values: Passed, linker: Out<Linker>);
    safe fn cuLinkComplete(linker: Linker, image: Out<Address>, size: &mut usize);
    safe fn cuLinkDestroy(linker: Linker);
    unsafe fn cuLinkAddData_v2(
        linker: Linker, kind: u32, image: Address, size: usize, name: *const c_char,
        count: u32, options: Passed, values: Passed,
    );
    unsafe fn cuLibraryLoadData(
        library: Out<Library>, image: Address, jit_options: Passed, jit_values: Passed, jit_count: u32,
        options: Passed, values: Passed, count: u32,
    );
    safe fn cuLibraryUnload(library: Library);
    unsafe fn cuLibraryGetKernel(kernel: Out<Kernel>, library: Library, name: *const c_char);
    unsafe fn cuLibraryGetGlobal(
        address: Out<Address>, size: &mut usize, library: Library, name: *const c_char,
    );
    unsafe fn cuLibraryGetManaged(
        address: Out<Address>, size: &mut usize, library: Library, name: *const c_char,
    );

    safe fn cuKernelGetFunction(function: Out<Function>, kernel: Kernel);
    safe fn cuKernelSetAttribute(attribute: u32, value: i32, kernel: Kernel, device: Device);
    safe fn cuFuncGetName(name: Out<Address>, function: Function);
    safe fn cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Function);
    safe fn cuFuncSetAttribute(function: Function, attribute: u32, value: i32);
    safe fn cuLaunchKernelEx(
        configuration: &DriverConfiguration, function: Function, arguments: Passed, extra: Passed,
    );
    safe fn cuLaunchCooperativeKernel(
        function: Function, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: Stream, arguments: Passed,
    );
    safe fn cuOccupancyMaxPotentialClusterSize(
        size: Out<i32>, function: Function, configuration: &DriverConfiguration,
    );
    safe fn cuOccupancyMaxActiveClusters(
        count: Out<i32>, function: Function, configuration: &DriverConfiguration,
    );

    // A description is made only from the program's own, whose pointers it vouches for.
    safe fn cuGraphAddKernelNode(node: Passed, graph: Graph, after: Passed, count: usize, kernel: &KernelNode);
    safe fn cuGraphKernelNodeGetParams(node: Node, kernel: &mut MaybeUninit<KernelNode>);
    safe fn cuGraphKernelNodeSetParams(node: Node, kernel: &KernelNode);
    safe fn cuGraphExecKernelNodeSetParams(executable: Executable, node: Node, kernel: &KernelNode);
    safe fn cuGraphAddMemcpyNode(
        node: Passed, graph: Graph, after: Passed, count: usize, copy: &DriverCopy, context: Passed,
    );
    safe fn cuGraphMemcpyNodeGetParams(node: Node, copy: &mut MaybeUninit<DriverCopy>);
    safe fn cuGraphMemcpyNodeSetParams(node: Node, copy: &DriverCopy);
    safe fn cuGraphExecMemcpyNodeSetParams(
        executable: Executable, node: Node, copy: &DriverCopy, context: Passed,
    );
    safe fn cuGraphAddMemsetNode(
        node: Passed, graph: Graph, after: Passed, count: usize, fill: Passed, context: Passed,
    );
    safe fn cuGraphExecMemsetNodeSetParams(executable: Executable, node: Node, fill: Passed, context: Passed);
    safe fn cuGraphAddNode_v2(
        node: Passed, graph: Graph, after: Passed, data: Passed, count: usize, any: &mut AnyNode,
    );
    safe fn cuGraphConditionalHandleCreate(
        handle: Passed, graph: Graph, context: Passed, default: u32, flags: u32,
    );
    safe fn cuGraphNodeGetParams(node: Node, any: &mut MaybeUninit<AnyNode>);
    safe fn cuGraphNodeSetParams(node: Node, any: &mut AnyNode);
    safe fn cuGraphExecNodeSetParams(executable: Executable, node: Node, any: &mut AnyNode);
}

pub fn device_name(device: Device) -> Result<[u8; 256]> {
    let mut name = [0; _];
    // SAFETY: the buffer has this size.
    unsafe { cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device) }?;
    Ok(name)
}

/// The driver's static text for an error.
pub fn meaning(error: Error) -> Option<*const c_char> {
    let mut meaning = ptr::null();
    cuGetErrorString(error, Some(&mut meaning)).ok().map(|()| meaning)
}
