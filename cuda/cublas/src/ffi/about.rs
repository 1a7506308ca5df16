//! Versions, and the names of errors.

use super::arguments::Out;
use super::handle::Handle;
use crate::error::{Result, Status, invalid};
use crate::version::Version;
use std::ffi::c_char;

functions! {
    #[export(cublasGetVersion_v2)]
    fn version(_handle: Handle, number: Out<i32>) -> Result {
        number.set(Version::current().number())
    }

    #[export(cublasGetProperty, cublasLtGetProperty)]
    fn property(part: u32, value: Out<i32>) -> Result {
        let found = Version::current().parts.get(part as usize).copied();
        value.set(found.ok_or_else(|| invalid(format_args!("there is no property {part}")))?)
    }
}

/// Exports functions that return no status, under each of their names.
macro_rules! queries {
    ($(fn [$($name:ident)+] $parameters:tt -> $result:ty $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters -> $result $body
    )+)*};
}

queries! {
    fn [cublasLtGetVersion]() -> usize {
        Version::current().number() as usize
    }

    fn [cublasGetCudartVersion cublasLtGetCudartVersion]() -> usize {
        Version::current().runtime
    }

    fn [cublasGetStatusName cublasLtGetStatusName](status: Status) -> *const c_char {
        status.describe().0.as_ptr()
    }

    fn [cublasGetStatusString cublasLtGetStatusString](status: Status) -> *const c_char {
        status.describe().1.as_ptr()
    }
}
