//! What nvcc's generated host code calls.

use crate::binary::{Binary, Wrapper};
use crate::error::Error;
use crate::launch::Configuration;
use crate::registry::{self, BinaryId, Entry, Kind};
use crate::types::{Address, Dim3, Out, Stream, required};
use std::ffi::{CStr, c_char};

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFatBinary(wrapper: *const Wrapper) -> BinaryId {
    // SAFETY: the wrapper is static data of the code that registers it, which unregisters it before it goes.
    registry::add_binary(unsafe { Binary::new(wrapper) })
}

/// Loading waits for the binary's first use.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_: BinaryId) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(binary: BinaryId) {
    registry::remove_binary(binary);
}

/// Their further parameters say nothing that the PTX does not.
macro_rules! registrations {
    ($($function:ident => $kind:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(binary: BinaryId, stand_in: Address, _: Address, name: *const c_char) {
            // SAFETY: the name is a C string, and a managed variable's pointer is the binary's static data.
            unsafe { registry::add_symbol(binary, stand_in, CStr::from_ptr(name).into(), Kind::$kind) };
        }
    )*};
}

registrations! {
    __cudaRegisterFunction => Kernel;
    __cudaRegisterVar => Variable;
    __cudaRegisterManagedVar => ManagedPointer;
}

/// Called before host code first uses one of the binary's managed variables.
#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(binary: BinaryId) -> bool {
    super::conclude("__cudaInitModule", || registry::place_managed(binary)) == Error::NONE
}

/// It finds private functions, and there are none.
#[unsafe(no_mangle)]
extern "C" fn __cudaGetProcAddress() -> Address {
    0
}

calls! {
    fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared: usize, stream: Stream) {
        Configuration::new(grid, block, shared, stream).push();
        Ok(())
    }

    fn __cudaPopCallConfiguration(
        grid: &mut Dim3, block: &mut Dim3, shared: &mut usize, stream: &mut Stream,
    ) {
        let top = Configuration::pop()?;
        (*grid, *block, *shared, *stream) = (top.grid, top.block, top.shared, top.stream);
        Ok(())
    }

    /// A launch site calls this once, ignores a failure, and gives the handle only to `__cudaLaunchKernel`.
    /// So the stand-in is the handle, and each launch finds the kernel or the reason why there is none.
    fn __cudaGetKernel(handle: Out<Entry>, entry: Entry) {
        *required(handle)? = entry;
        Ok(())
    }
}
