//! Handles over the descriptors in an object file.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::sync::atomic::Ordering;

use crate::abi::device_runtime::{Child, Children};
use crate::engine::device_runtime::{DeviceRuntime, Launchable};
use crate::engine::{Arguments, Launch, Signature};
use crate::{Dim3, Error, ErrorCode, LaunchOptions, Param, abi, native};

/// The descriptor that an object exports as `NAME_module`.
///
/// ```no_run
/// unsafe extern "C" {
///     safe static saxpy_module: ptxaot_runtime::Module;
/// }
/// let kernel = saxpy_module.kernel("saxpy")?;
/// # Ok::<(), ptxaot_runtime::Error>(())
/// ```
#[repr(transparent)]
pub struct Module(abi::Module);

/// A kernel of a [`Module`].
#[repr(transparent)]
pub struct Kernel(abi::Kernel);

/// A `.global` or `.const` variable of a [`Module`].
#[repr(transparent)]
pub struct Global(abi::Global);

// SAFETY: descriptors are never written, but for the module's state, which is atomic.
unsafe impl Sync for Module {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Global {}

/// The values of [`abi::Module::state`], after the zero that it starts with.
mod state {
    pub const READY: u32 = 2;

    /// It names the process, so that a forked child does not wait for a thread of its parent.
    pub fn fixing() -> u32 {
        std::process::id() << 1 | 1
    }
}

impl Module {
    /// Borrows a descriptor that was found at run time.
    ///
    /// # Safety
    ///
    /// `descriptor` is the address of a `NAME_module` symbol that stays loaded for `'a`.
    pub unsafe fn from_ptr<'a>(descriptor: *const c_void) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*descriptor.cast() }
    }

    /// Every kernel. Fails if the object was made for a newer runtime.
    pub fn kernels(&self) -> Result<&[Kernel], Error> {
        self.prepare()?;
        // SAFETY: the descriptor is valid, and `Kernel` is transparent.
        Ok(unsafe { &*(std::ptr::from_ref(self.0.kernels.as_slice()) as *const [Kernel]) })
    }

    /// Every variable. Fails if the object was made for a newer runtime.
    pub fn globals(&self) -> Result<&[Global], Error> {
        self.prepare()?;
        // SAFETY: the descriptor is valid, and `Global` is transparent.
        Ok(unsafe { &*(std::ptr::from_ref(self.0.globals.as_slice()) as *const [Global]) })
    }

    /// The kernel with this PTX (mangled) name.
    pub fn kernel(&self, name: &str) -> Result<&Kernel, Error> {
        self.kernels()?
            .iter()
            .find(|kernel| kernel.name() == name)
            .ok_or_else(|| Error::not_found("kernel", name))
    }

    /// The variable with this PTX (mangled) name.
    pub fn global(&self, name: &str) -> Result<&Global, Error> {
        self.globals()?
            .iter()
            .find(|global| global.name() == name)
            .ok_or_else(|| Error::not_found("global", name))
    }

    /// Checks the version and applies the fixups. Every kernel and global is reached through here.
    fn prepare(&self) -> Result<(), Error> {
        let version = self.0.version;
        if !(1..=abi::VERSION).contains(&version) {
            let message = format!(
                "the object has ABI version {version}, but this runtime reads up to version {}: \
                 link the runtime of the ptxaot that compiled it",
                abi::VERSION
            );
            return Err(Error::new(ErrorCode::IncompatibleObject, message));
        }
        if self.0.fixups.len > 0 {
            self.apply_fixups_once();
        }
        Ok(())
    }

    fn apply_fixups_once(&self) {
        // SAFETY: the descriptor is valid.
        let (progress, fixups) = unsafe { (&*self.0.state, self.0.fixups.as_slice()) };
        while let seen = progress.load(Ordering::Acquire)
            && seen != state::READY
        {
            let fixing = state::fixing();
            if seen == fixing
                || progress.compare_exchange(seen, fixing, Ordering::Acquire, Ordering::Relaxed).is_err()
            {
                std::thread::yield_now();
                continue;
            }
            for fixup in fixups {
                let address = (fixup.target as u64).wrapping_add_signed(fixup.addend).to_le_bytes();
                let bytes = &address[fixup.first_byte as usize..][..fixup.size as usize];
                // SAFETY: the place is writable data of the object, which nothing reads before `READY`.
                unsafe { fixup.place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            }
            progress.store(state::READY, Ordering::Release);
        }
    }
}

impl Kernel {
    /// The PTX (mangled) name.
    pub fn name(&self) -> &str {
        // SAFETY: the descriptor is valid.
        unsafe { identifier(self.0.name) }
    }

    pub(crate) fn c_name(&self) -> *const c_char {
        self.0.name
    }

    /// Where each parameter lies in the parameter space, in NVIDIA's layout.
    pub fn params(&self) -> &[Param] {
        // SAFETY: the descriptor is valid.
        unsafe { self.0.params.as_slice() }
    }

    /// The bytes of shared memory that a block needs before any dynamic shared memory.
    pub fn static_shared(&self) -> usize {
        self.0.static_shared as usize
    }

    /// The block shape that `.reqntid` demands.
    pub fn required_block(&self) -> Option<Dim3> {
        (self.0.required_block != [0; 3]).then(|| self.0.required_block.into())
    }

    /// The most threads in a block that `.maxntid` allows.
    pub fn max_threads(&self) -> Option<u32> {
        (self.0.max_threads != 0).then_some(self.0.max_threads)
    }

    /// Runs the grid to its end. `args[i]` points to the value of parameter `i`.
    ///
    /// # Safety
    ///
    /// Each of `args` points to as many readable bytes as its parameter has. A kernel is native code: all
    /// memory that it reaches must be valid for what it does there, and not otherwise in use.
    pub unsafe fn launch(&self, options: &LaunchOptions, args: &[*const c_void]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with(options, Arguments::Pointers(args)) }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[doc(hidden)]
    pub unsafe fn launch_with(&self, options: &LaunchOptions, args: Arguments<'_>) -> Result<(), Error> {
        // SAFETY: the caller's promise, and the descriptor is valid.
        unsafe {
            let Some(children) = (self.0.extension as *const Children).as_ref() else {
                return self.run_grid(options, args);
            };
            let children = children.kernels.as_slice();
            let kernel = |child: &Child| &*child.kernel.cast::<Self>();
            let launchable = |child: &Child| Launchable::new(child.address, kernel(child).signature());
            let kernels = Vec::from_iter(children.iter().map(kernel));
            DeviceRuntime::serve(
                children.iter().map(launchable).collect(),
                options,
                |options| self.run_grid(options, args),
                |index, options, args| kernels[index].run_grid(options, Arguments::Bytes(args)),
            )
        }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    unsafe fn run_grid(&self, options: &LaunchOptions, args: Arguments<'_>) -> Result<(), Error> {
        // SAFETY: the caller's promise, and the descriptor is valid.
        unsafe { native::run(self.0.variants.as_slice(), &Launch::new(&self.signature(), options, args)?) }
    }

    #[doc(hidden)]
    pub fn signature(&self) -> Signature<'_> {
        Signature {
            name: self.name(),
            params: self.params(),
            param_size: self.0.param_size,
            static_shared: self.0.static_shared,
            required_block: self.required_block(),
            max_threads: self.max_threads(),
            cluster: self.0.cluster,
        }
    }
}

impl Global {
    /// The PTX (mangled) name.
    pub fn name(&self) -> &str {
        // SAFETY: the descriptor is valid.
        unsafe { identifier(self.0.name) }
    }

    pub(crate) fn c_name(&self) -> *const c_char {
        self.0.name
    }

    /// The variable's bytes, which the host may read and write between launches.
    pub fn as_ptr(&self) -> *mut u8 {
        self.0.address
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.size as usize
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("version", &self.0.version).finish_non_exhaustive()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

impl fmt::Debug for Global {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Global").field(&self.name()).finish()
    }
}

/// # Safety
///
/// `name` is a C string that lives for `'a`.
unsafe fn identifier<'a>(name: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(name) }.to_str().expect("PTX identifiers are ASCII")
}
