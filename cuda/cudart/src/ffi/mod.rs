//! The exported functions.
//!
//! `a | b` gives a function a second name, which `nvcc --default-stream per-thread` makes programs call. Under
//! that name it calls the driver's functions for a per-thread default stream.

#![allow(non_snake_case, reason = "the functions have CUDA's names")]

/// Exports functions whose bodies give a `Result`.
macro_rules! calls {
    ($($(#[doc = $doc:literal])* fn $($name:ident)|+ ($($parameters:tt)*) $body:block)*) => {
        $(calls!(@each [$($name)+] ($($parameters)*) $body);)*
    };
    (@each [$($name:ident)+] $parameters:tt $body:block) => {
        $(calls!(@one $name $parameters $body);)+
    };
    (@one $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $crate::error::Error {
            $crate::ffi::conclude(stringify!($name), || $body)
        }
    };
}

/// Exports functions that pass their arguments to one of the driver's, `after` making the driver ready. A
/// parameter whose type differs there is written `name: Type => conversion`.
macro_rules! forward {
    (after $prepare:path; $($($name:ident)|+ => $driver:ident $parameters:tt;)*) => {
        $(forward!(@one $prepare; $($name)|+ => $driver $parameters);)*
    };
    (@one $prepare:path; $($name:ident)|+ => $driver:ident(
        $($parameter:ident: $type:ty $(=> $convert:ident)?),* $(,)?
    )) => {
        calls! {
            fn $($name)|+($($parameter: $type),*) {
                $prepare()?;
                $($(let $parameter = $parameter.$convert()?;)?)*
                $crate::driver::call!($driver($($parameter: _),*))
            }
        }
    };
}

mod copies;
mod device;
mod function;
mod graph;
mod hooks;
mod memory;
mod stream;
mod texture;
mod unsupported;
mod versions;

use crate::error::{Error, Result};

fn conclude(function: &str, body: impl FnOnce() -> Result) -> Error {
    crate::driver::enter_call(function);
    body().map_or_else(|error| error.record(function), |()| Error::NONE)
}
