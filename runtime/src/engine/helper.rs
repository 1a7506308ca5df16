//! The threads of the pool.
//!
//! On Unix they are made without [`std::thread`], which leaves a thread-local destructor in the thread that
//! spawns. Until that thread ended, `dlclose` could not unload a library that holds the runtime.

use std::mem;
use std::panic::{self, AssertUnwindSafe};

use crate::{Error, ErrorCode};

/// Generated code can have big frames. Only the pages that it touches cost memory.
const STACK_SIZE: usize = 64 << 20;

pub use os::Helper;

/// Makes a launch that may need more stack than this thread has, on a new thread in its place.
pub fn on_large_stack(launch: impl FnOnce() -> Result<(), Error> + Send) -> Result<(), Error> {
    type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

    let mut outcome = None;
    let job: Job<'_> = Box::new(|| outcome = Some(panic::catch_unwind(AssertUnwindSafe(launch))));
    // SAFETY: the job is dropped if no thread starts, and else joined before anything that it borrows is used.
    if let Some(helper) = Helper::spawn(0, unsafe { mem::transmute::<Job<'_>, Job<'static>>(job) }) {
        helper.join();
    }
    match outcome {
        Some(Ok(result)) => result,
        Some(Err(payload)) => panic::resume_unwind(payload),
        None => Err(Error::new(ErrorCode::OutOfMemory, "cannot start a thread for the launch")),
    }
}

#[cfg(unix)]
mod os {
    use std::ffi::{c_int, c_void};
    use std::mem::MaybeUninit;
    use std::ptr;

    /// Room for any system's `pthread_attr_t`.
    type Attributes = MaybeUninit<[u128; 16]>;

    unsafe extern "C" {
        fn pthread_attr_init(attributes: *mut Attributes) -> c_int;
        fn pthread_attr_setstacksize(attributes: *mut Attributes, size: usize) -> c_int;
        fn pthread_attr_destroy(attributes: *mut Attributes) -> c_int;
        fn pthread_create(
            thread: *mut usize,
            attributes: *const Attributes,
            main: unsafe extern "C" fn(*mut c_void) -> *mut c_void,
            argument: *mut c_void,
        ) -> c_int;
        fn pthread_join(thread: usize, result: *mut *mut c_void) -> c_int;
        #[cfg(target_os = "linux")]
        fn pthread_setname_np(thread: usize, name: *const u8) -> c_int;
    }

    /// A `pthread_t`, which has the size of a pointer on every 64-bit system.
    pub struct Helper(usize);

    impl Helper {
        pub fn spawn<F: FnOnce() + Send + 'static>(index: u32, work: F) -> Option<Self> {
            unsafe extern "C" fn main<F: FnOnce()>(work: *mut c_void) -> *mut c_void {
                // SAFETY: `spawn` gave this thread the box.
                (unsafe { Box::from_raw(work.cast::<F>()) })();
                ptr::null_mut()
            }
            let (work, mut thread, mut attributes) = (Box::into_raw(Box::new(work)), 0, Attributes::uninit());
            // SAFETY: the attributes are used between their `init` and their `destroy`. The box goes to the new
            // thread, and is taken back only if there is none.
            unsafe {
                let attributes = &raw mut attributes;
                let mut status = pthread_attr_init(attributes);
                if status == 0 {
                    pthread_attr_setstacksize(attributes, super::STACK_SIZE);
                    status = pthread_create(&raw mut thread, attributes, main::<F>, work.cast());
                    pthread_attr_destroy(attributes);
                }
                if status != 0 {
                    drop(Box::from_raw(work));
                    return None;
                }
            }
            let helper = Self(thread);
            helper.name(index);
            Some(helper)
        }

        /// For debuggers and profilers.
        #[cfg(target_os = "linux")]
        fn name(&self, index: u32) {
            // SAFETY: the thread has not been joined, and the name ends with a NUL.
            unsafe { pthread_setname_np(self.0, format!("ptxaot-{index}\0").as_ptr()) };
        }

        #[cfg(not(target_os = "linux"))]
        fn name(&self, _: u32) {}

        pub fn join(self) {
            // SAFETY: the thread has not been joined, as this takes its only handle.
            unsafe { pthread_join(self.0, ptr::null_mut()) };
        }
    }
}

#[cfg(not(unix))]
mod os {
    use std::thread::{Builder, JoinHandle};

    pub struct Helper(JoinHandle<()>);

    impl Helper {
        pub fn spawn(index: u32, work: impl FnOnce() + Send + 'static) -> Option<Self> {
            Builder::new()
                .name(format!("ptxaot-{index}"))
                .stack_size(super::STACK_SIZE)
                .spawn(work)
                .ok()
                .map(Self)
        }

        pub fn join(self) {
            let _ = self.0.join();
        }
    }
}
