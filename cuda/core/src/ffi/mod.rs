//! The exported functions.
//!
//! Each name is written once, with the version of CUDA that brought it. That both exports it and lists it for
//! `cuGetProcAddress`. Every unsafe block here rests on the caller's keeping NVIDIA's contract for the function.

/// Exports each function under each of its names, and lists those as `SYMBOLS`.
///
/// The variants for a per-thread default stream need no code of their own: [`call`] tells them by their names.
macro_rules! entry_points {
    ($($(#[doc = $doc:literal])* #[export($($symbol:ident = $version:literal),* $(,)?)]
       fn $function:ident $params:tt -> $result:ty $body:block)*) => {
        $(
            $(#[doc = $doc])*
            #[allow(clippy::too_many_arguments, reason = "the signatures are NVIDIA's")]
            fn $function $params -> $result $body
            $(entry_points!(@export $symbol $function $params);)*
        )*
        pub const SYMBOLS: &[$crate::ffi::Symbol] = &[$($($crate::ffi::Symbol {
            name: stringify!($symbol),
            version: $version,
            address: $symbol as *const (),
        },)*)*];
    };
    (@export $symbol:ident $function:ident ($($param:ident: $type:ty),* $(,)?)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol($($param: $type),*) -> $crate::status::Status {
            $crate::ffi::call(stringify!($symbol), || self::$function($($param),*))
        }
    };
}

mod arguments;
mod array;
mod capture;
mod context;
mod copy;
mod device;
mod event;
mod executable;
mod fill;
mod function;
mod graph;
mod jit;
mod launch;
mod library;
mod lookup;
mod managed;
mod mapping;
mod memory;
mod module;
mod node;
mod node_params;
mod occupancy;
mod ocelot;
mod pointer;
mod pool;
mod routine;
mod staged;
mod static_runtime;
mod stream;
mod tensor_map;
mod texture;
mod texture_reference;
mod unsupported;

use crate::error::Result;
use crate::log::{self, Level};
use crate::status::Status;
use std::panic::{self, AssertUnwindSafe};

const SYMBOLS: &[&[Symbol]] = &[
    array::SYMBOLS,
    capture::SYMBOLS,
    context::SYMBOLS,
    copy::SYMBOLS,
    device::SYMBOLS,
    event::SYMBOLS,
    executable::SYMBOLS,
    fill::SYMBOLS,
    function::SYMBOLS,
    graph::SYMBOLS,
    launch::SYMBOLS,
    library::SYMBOLS,
    lookup::SYMBOLS,
    managed::SYMBOLS,
    mapping::SYMBOLS,
    memory::SYMBOLS,
    module::SYMBOLS,
    node::SYMBOLS,
    occupancy::SYMBOLS,
    pointer::SYMBOLS,
    pool::SYMBOLS,
    routine::SYMBOLS,
    staged::SYMBOLS,
    stream::SYMBOLS,
    tensor_map::SYMBOLS,
    texture::SYMBOLS,
    texture_reference::SYMBOLS,
    unsupported::SYMBOLS,
];

pub struct Symbol {
    /// Such as `cuMemcpyHtoD_v2_ptds`.
    name: &'static str,
    version: i32,
    address: *const (),
}

/// The address of the function that is exported under this name.
pub fn exported_function(name: &str) -> Option<usize> {
    SYMBOLS.iter().copied().flatten().find(|symbol| symbol.name == name).map(|symbol| symbol.address.addr())
}

/// Logs the outcome of an exported function, and stops a panic.
#[inline]
fn call(name: &str, function: impl FnOnce() -> Result) -> Status {
    stream::enter_call(name);
    let outcome = panic::catch_unwind(AssertUnwindSafe(function))
        .unwrap_or_else(|_| Err(Status::UNKNOWN.reporting("error: this is a fault of ptxaot itself")));
    conclude(name, outcome)
}

fn conclude(name: &str, outcome: Result) -> Status {
    match outcome {
        Ok(()) => {
            log::write(Level::Calls, name);
            Status::SUCCESS
        }
        Err(error) => {
            error.log(name);
            error.status
        }
    }
}
