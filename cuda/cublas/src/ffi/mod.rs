//! The exported functions. Every unsafe block here rests on the caller's keeping NVIDIA's contract for the function.

/// Exports each function under each of its names.
///
/// - `export_with_64` adds the twin whose name ends in `_64`, and whose [`Int`]s have 64 bits.
/// - A first parameter `call: &Call` stands for the handle.
/// - `name = value` gives the next parameter that value, as the `S` in `cublasSgemm` gives the type.
macro_rules! functions {
    ($(#[$export:ident($($symbol:ident $(= $variant:expr)?),* $(,)?)]
       fn $function:ident $parameters:tt -> Result $body:block)*) => {$(
        #[allow(clippy::too_many_arguments, reason = "the signatures are NVIDIA's")]
        fn $function $parameters -> Result $body
        $(functions!(@$export $symbol [$($variant)?] $function $parameters);)*
    )*};
    (@export $symbol:ident $($rest:tt)*) => {
        functions!(@decode (stringify!($symbol), i32, I32) $($rest)*);
    };
    (@export_with_64 $symbol:ident $($rest:tt)*) => {
        functions!(@export $symbol $($rest)*);
        functions!(@decode (concat!(stringify!($symbol), "_64"), i64, I64) $($rest)*);
    };
    (@decode $form:tt [] $function:ident (call: &Call, $($rest:tt)*)) => {
        functions!(@define $form $function [handle] [] ($($rest)*));
    };
    (@decode $form:tt [$variant:expr] $function:ident (call: &Call, $_name:tt: $_type:ty, $($rest:tt)*)) => {
        functions!(@define $form $function [handle] [$variant] ($($rest)*));
    };
    (@decode $form:tt [] $function:ident $parameters:tt) => {
        functions!(@define $form $function [] [] $parameters);
    };
    (@decode $form:tt [$variant:expr] $function:ident ($_name:tt: $_type:ty, $($rest:tt)*)) => {
        functions!(@define $form $function [] [$variant] ($($rest)*));
    };
    (@define ($name:expr, $int:ty, $index:ident) $function:ident [$($handle:ident)?] [$($variant:expr)?]
     ($($parameter:ident: $type:ty),* $(,)?)) => {
        const _: () = {
            #[allow(dead_code, reason = "not every function has such a parameter")]
            type Int = $int;

            #[unsafe(export_name = $name)]
            unsafe extern "C" fn exported(
                $($handle: $crate::ffi::handle::Handle,)? $($parameter: $type),*
            ) -> $crate::error::Status {
                $crate::ffi::conclude($name, &|| $function(
                    $(&$handle.call($name, $crate::element::Type::$index)?,)? $($variant,)? $($parameter.into()),*
                ))
            }
        };
    };
}

mod about;
mod arguments;
mod batched;
mod compute;
mod gemm;
mod handle;
mod level1;
mod level2;
mod level3;
mod lt;
mod transfer;
mod unsupported;

use crate::error::{Result, Status};
use std::panic::{self, AssertUnwindSafe};

/// A size, a stride or a count, after it has been widened.
type Int = i64;

/// Reports a failure, and stops a panic.
fn conclude(name: &str, function: &dyn Fn() -> Result) -> Status {
    let outcome = panic::catch_unwind(AssertUnwindSafe(function))
        .unwrap_or_else(|_| Err(Status::INTERNAL_ERROR.because("this is a fault of ptxaot itself")));
    outcome.inspect_err(|error| error.report(name)).map_or_else(|error| error.status, |()| Status::SUCCESS)
}
