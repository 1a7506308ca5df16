//! `CUresult`.

use std::ffi::CStr;
use std::fmt;

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(u32);

macro_rules! errors {
    ($($name:ident = $code:literal, $meaning:literal;)*) => {
        impl Status {
            pub const SUCCESS: Self = Self(0);
            $(pub const $name: Self = Self($code);)*

            /// The name of the constant and what it means, if CUDA has this code.
            pub fn describe(self) -> Option<(&'static CStr, &'static CStr)> {
                match self {
                    Self::SUCCESS => Some((c"CUDA_SUCCESS", c"no error")),
                    $(Self::$name => {
                        Some((const { c_text(concat!("CUDA_ERROR_", stringify!($name), "\0")) }, $meaning))
                    })*
                    _ => None,
                }
            }
        }
    };
}

const fn c_text(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("the text must end at its only NUL"),
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.describe() {
            Some((name, _)) => name.to_string_lossy().fmt(f),
            None => self.0.fmt(f),
        }
    }
}

errors! {
    INVALID_VALUE = 1, c"invalid argument";
    OUT_OF_MEMORY = 2, c"out of memory";
    NOT_INITIALIZED = 3, c"the driver has not been initialized";
    DEINITIALIZED = 4, c"the driver is shutting down";
    PROFILER_DISABLED = 5, c"the profiler is disabled";
    PROFILER_NOT_INITIALIZED = 6, c"the profiler has not been initialized";
    PROFILER_ALREADY_STARTED = 7, c"the profiler is already running";
    PROFILER_ALREADY_STOPPED = 8, c"the profiler is not running";
    STUB_LIBRARY = 34, c"the driver is a stub library";
    CALL_REQUIRES_NEWER_DRIVER = 36, c"the call needs a newer driver";
    DEVICE_UNAVAILABLE = 46, c"the device is busy or unavailable";
    MULTICAST_RESOURCE_FULL = 47, c"no multicast resources are left";
    NO_DEVICE = 100, c"no CUDA device was found";
    INVALID_DEVICE = 101, c"invalid device ordinal";
    DEVICE_NOT_LICENSED = 102, c"the device has no licence";
    INVALID_IMAGE = 200, c"the module image is invalid";
    INVALID_CONTEXT = 201, c"invalid device context";
    CONTEXT_ALREADY_CURRENT = 202, c"the context is already current";
    MAP_FAILED = 205, c"mapping failed";
    UNMAP_FAILED = 206, c"unmapping failed";
    ARRAY_IS_MAPPED = 207, c"the array is mapped";
    ALREADY_MAPPED = 208, c"the resource is already mapped";
    NO_BINARY_FOR_GPU = 209, c"the image has no code that the device can run";
    ALREADY_ACQUIRED = 210, c"the resource is already acquired";
    NOT_MAPPED = 211, c"the resource is not mapped";
    NOT_MAPPED_AS_ARRAY = 212, c"the resource is not mapped as an array";
    NOT_MAPPED_AS_POINTER = 213, c"the resource is not mapped as a pointer";
    ECC_UNCORRECTABLE = 214, c"uncorrectable ECC error";
    UNSUPPORTED_LIMIT = 215, c"the device does not have this limit";
    CONTEXT_ALREADY_IN_USE = 216, c"another thread is using the context";
    PEER_ACCESS_UNSUPPORTED = 217, c"these devices cannot access each other";
    INVALID_PTX = 218, c"the PTX could not be compiled";
    INVALID_GRAPHICS_CONTEXT = 219, c"invalid graphics context";
    NVLINK_UNCORRECTABLE = 220, c"uncorrectable NVLink error";
    JIT_COMPILER_NOT_FOUND = 221, c"no PTX compiler was found";
    UNSUPPORTED_PTX_VERSION = 222, c"the PTX version is not supported";
    JIT_COMPILATION_DISABLED = 223, c"PTX compilation is disabled";
    UNSUPPORTED_EXEC_AFFINITY = 224, c"the execution affinity is not supported";
    UNSUPPORTED_DEVSIDE_SYNC = 225, c"a kernel may not synchronize the device";
    CONTAINED = 226, c"a device exception was contained";
    INSUFFICIENT_LOADER_VERSION = 227, c"the loader is too old";
    INVALID_SOURCE = 300, c"invalid kernel source";
    FILE_NOT_FOUND = 301, c"file not found";
    SHARED_OBJECT_SYMBOL_NOT_FOUND = 302, c"a shared object lacks a symbol";
    SHARED_OBJECT_INIT_FAILED = 303, c"a shared object could not be initialized";
    OPERATING_SYSTEM = 304, c"a system call failed";
    INVALID_HANDLE = 400, c"invalid resource handle";
    ILLEGAL_STATE = 401, c"the resource is in the wrong state";
    LOSSY_QUERY = 402, c"the query would lose information";
    NOT_FOUND = 500, c"named symbol not found";
    NOT_READY = 600, c"the work has not finished";
    ILLEGAL_ADDRESS = 700, c"a kernel made an illegal memory access";
    LAUNCH_OUT_OF_RESOURCES = 701, c"the launch needs too many resources";
    LAUNCH_TIMEOUT = 702, c"a kernel timed out";
    LAUNCH_INCOMPATIBLE_TEXTURING = 703, c"the launch has an incompatible texturing mode";
    PEER_ACCESS_ALREADY_ENABLED = 704, c"peer access is already enabled";
    PEER_ACCESS_NOT_ENABLED = 705, c"peer access is not enabled";
    PRIMARY_CONTEXT_ACTIVE = 708, c"the primary context is already active";
    CONTEXT_IS_DESTROYED = 709, c"the context has been destroyed";
    ASSERT = 710, c"device-side assert triggered";
    TOO_MANY_PEERS = 711, c"too many peers";
    HOST_MEMORY_ALREADY_REGISTERED = 712, c"the host memory is already registered";
    HOST_MEMORY_NOT_REGISTERED = 713, c"the host memory is not registered";
    HARDWARE_STACK_ERROR = 714, c"a kernel overflowed or damaged its stack";
    ILLEGAL_INSTRUCTION = 715, c"a kernel executed an illegal instruction";
    MISALIGNED_ADDRESS = 716, c"a kernel used a misaligned address";
    INVALID_ADDRESS_SPACE = 717, c"a kernel used an address in the wrong space";
    INVALID_PC = 718, c"a kernel jumped to an invalid address";
    LAUNCH_FAILED = 719, c"a kernel failed";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, c"the cooperative launch has too many blocks";
    TENSOR_MEMORY_LEAK = 721, c"a kernel did not free its tensor memory";
    NOT_PERMITTED = 800, c"operation not permitted";
    NOT_SUPPORTED = 801, c"operation not supported";
    SYSTEM_NOT_READY = 802, c"the system is not ready";
    SYSTEM_DRIVER_MISMATCH = 803, c"the display and CUDA drivers do not match";
    COMPAT_NOT_SUPPORTED_ON_DEVICE = 804, c"the device lacks forward compatibility";
    MPS_CONNECTION_FAILED = 805, c"the MPS server cannot be reached";
    MPS_RPC_FAILURE = 806, c"a call to the MPS server failed";
    MPS_SERVER_NOT_READY = 807, c"the MPS server is not ready";
    MPS_MAX_CLIENTS_REACHED = 808, c"too many MPS clients";
    MPS_MAX_CONNECTIONS_REACHED = 809, c"too many MPS connections";
    MPS_CLIENT_TERMINATED = 810, c"the MPS server ended this client";
    CDP_NOT_SUPPORTED = 811, c"dynamic parallelism is not supported";
    CDP_VERSION_MISMATCH = 812, c"versions of dynamic parallelism are mixed";
    STREAM_CAPTURE_UNSUPPORTED = 900, c"not permitted during stream capture";
    STREAM_CAPTURE_INVALIDATED = 901, c"an earlier error ended the capture";
    STREAM_CAPTURE_MERGE = 902, c"two captures would merge";
    STREAM_CAPTURE_UNMATCHED = 903, c"the capture began in another stream";
    STREAM_CAPTURE_UNJOINED = 904, c"the capture has a fork with no join";
    STREAM_CAPTURE_ISOLATION = 905, c"a dependency would leave the capture";
    STREAM_CAPTURE_IMPLICIT = 906, c"the legacy stream would depend on a capture";
    CAPTURED_EVENT = 907, c"the event was recorded in a capture";
    STREAM_CAPTURE_WRONG_THREAD = 908, c"the capture began in another thread";
    TIMEOUT = 909, c"the wait timed out";
    GRAPH_EXEC_UPDATE_FAILURE = 910, c"the graph cannot be updated";
    EXTERNAL_DEVICE = 911, c"an external device failed";
    INVALID_CLUSTER_SIZE = 912, c"invalid cluster size";
    FUNCTION_NOT_LOADED = 913, c"the function is not loaded";
    INVALID_RESOURCE_TYPE = 914, c"invalid resource type";
    INVALID_RESOURCE_CONFIGURATION = 915, c"invalid resource configuration";
    KEY_ROTATION = 916, c"key rotation failed";
    STREAM_DETACHED = 917, c"the stream is detached";
    GRAPH_RECAPTURE_FAILURE = 918, c"the graph cannot be captured again";
    FABRIC_NOT_READY = 919, c"the fabric is not ready";
    UNKNOWN = 999, c"unknown error";
}
