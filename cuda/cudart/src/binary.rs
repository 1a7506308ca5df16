//! A fat binary that the program has registered. It is loaded when something in it is first used.

use crate::error::{Error, Result};
use crate::types::{Address, Kernel, Library, Linker, Passed, fetch};
use crate::{driver, lock};
use std::ffi::CStr;
use std::sync::Mutex;

/// What nvcc's host code registers.
#[repr(C)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const Header,
    /// In the version for a separately compiled program: the fatbin of each object, then null.
    objects: *const *const Header,
}

const WRAPPER_MAGIC: u32 = 0x4662_43B1;
const WHOLE_PROGRAM: u32 = 1;
const SEPARATELY_COMPILED: u32 = 2;

/// How a fatbin starts.
#[repr(C)]
struct Header {
    magic: u32,
    version: u16,
    own_size: u16,
    content_size: usize,
}

/// `CU_JIT_INPUT_FATBINARY`
const FATBIN_INPUT: u32 = 2;

pub struct Binary {
    wrapper: Address,
    library: Mutex<Option<Result<Library>>>,
}

/// Where a variable is.
#[derive(Clone, Copy)]
pub struct Variable {
    pub address: Address,
    pub size: usize,
}

impl Binary {
    /// # Safety
    ///
    /// The wrapper, and all that it points to, stay valid until `unload`.
    pub unsafe fn new(wrapper: *const Wrapper) -> Self {
        // SAFETY: the caller's promise. What is wrong with a binary is reported when it is used.
        let _ = unsafe { announce(&*wrapper) };
        Self { wrapper: wrapper as Address, library: Mutex::new(None) }
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        let library = self.library()?;
        // SAFETY: the name is a C string.
        fetch(|kernel| unsafe { driver::cuLibraryGetKernel(kernel, library, name.as_ptr()) })
    }

    /// The current context's copy of a variable, or the only copy of a managed one.
    pub fn variable(&self, name: &CStr, is_managed: bool) -> Result<Variable> {
        let library = self.library()?;
        let find = if is_managed { driver::cuLibraryGetManaged } else { driver::cuLibraryGetGlobal };
        let mut size = 0;
        // SAFETY: the name is a C string.
        let address = fetch(|address| unsafe { find(address, &mut size, library, name.as_ptr()) })?;
        Ok(Variable { address, size })
    }

    pub fn unload(&self) {
        if let Some(Ok(library)) = lock(&self.library).replace(Err(Error::CudartUnloading)) {
            // It fails only where nothing is left to free, as in a forked child.
            let _ = driver::cuLibraryUnload(library);
        }
    }

    fn library(&self) -> Result<Library> {
        let mut known = lock(&self.library);
        // SAFETY: nothing is known only before `unload`, which waits for the lock.
        let outcome = known.unwrap_or_else(|| unsafe { load(&*(self.wrapper as *const Wrapper)) });
        // A fault in the code is explained once. Any other failure may pass.
        if let Ok(_) | Err(Error::InvalidKernelImage | Error::InvalidPtx | Error::NoKernelImageForDevice) =
            outcome
        {
            *known = Some(outcome);
        }
        outcome
    }
}

/// # Safety
///
/// All that the wrapper points to is valid.
unsafe fn load(wrapper: &Wrapper) -> Result<Library> {
    match (wrapper.magic, wrapper.version) {
        // SAFETY: the caller's promise.
        (WRAPPER_MAGIC, WHOLE_PROGRAM) => unsafe { load_image(wrapper.fatbin as Address) },
        // nvlink's output is machine code alone. The PTX is in the objects that it was linked from.
        (WRAPPER_MAGIC, SEPARATELY_COMPILED) => {
            let linker = fetch(|linker| driver::cuLinkCreate_v2(0, Passed::NULL, Passed::NULL, linker))?;
            // SAFETY: the caller's promise. The image lives as long as the linker.
            let library = unsafe { link(linker, wrapper.objects).and_then(|image| load_image(image)) };
            driver::cuLinkDestroy(linker).and(library)
        }
        _ => Err(Error::InvalidKernelImage),
    }
}

/// # Safety
///
/// `objects` points to pointers to fatbins, and then to null.
unsafe fn link(linker: Linker, objects: *const *const Header) -> Result<Address> {
    // SAFETY: the caller's promise.
    for (index, header) in unsafe { fatbins(objects) }.enumerate() {
        let (start, size) =
            (&raw const *header as Address, usize::from(header.own_size) + header.content_size);
        let name = format!("object {}\0", index + 1);
        let none = Passed::NULL;
        // SAFETY: a fatbin is as long as its header says, and the name ends with a NUL.
        unsafe {
            driver::cuLinkAddData_v2(linker, FATBIN_INPUT, start, size, name.as_ptr().cast(), 0, none, none)
        }?;
    }
    fetch(|image| driver::cuLinkComplete(linker, image, &mut 0))
}

/// # Safety
///
/// `objects` points to pointers to fatbins that live for `'a`, and then to null.
unsafe fn fatbins<'a>(objects: *const *const Header) -> impl Iterator<Item = &'a Header> {
    // SAFETY: the caller's promise, and the walk stops at null.
    (0..).map_while(move |index| unsafe { objects.add(index).read().as_ref() })
}

/// Lets the driver choose a compute capability that suits the binary, before the program asks for it.
///
/// # Safety
///
/// All that the wrapper points to is valid.
unsafe fn announce(wrapper: &Wrapper) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        match (wrapper.magic, wrapper.version) {
            (WRAPPER_MAGIC, WHOLE_PROGRAM) => driver::ptxaot_expect_image(wrapper.fatbin as Address),
            (WRAPPER_MAGIC, SEPARATELY_COMPILED) => fatbins(wrapper.objects)
                .try_for_each(|header| driver::ptxaot_expect_image(&raw const *header as Address)),
            _ => Err(Error::InvalidKernelImage),
        }
    }
}

/// # Safety
///
/// A whole image lies at the address.
unsafe fn load_image(image: Address) -> Result<Library> {
    let none = Passed::NULL;
    // SAFETY: the caller's promise.
    fetch(|library| unsafe { driver::cuLibraryLoadData(library, image, none, none, 0, none, none, 0) })
}
