//! Handles and their settings.

use super::arguments::Out;
use crate::batch::{Batch, Factor, Place, Pointer};
use crate::cuda::{self, Stream};
use crate::element::Type;
use crate::error::{Error, Result, Status, require};
use crate::launch::{Queue, Routine};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// `cublasHandle_t`. It is a number that is never used again, so a stale one is an error.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(usize);

/// Only the first changes what a call does.
#[derive(Clone, Copy)]
enum Setting {
    PointerMode,
    AtomicsMode,
    MathMode,
    MultiprocessorTarget,
    EmulationStrategy,
}

impl Setting {
    fn allows(self, value: i32) -> bool {
        match self {
            Self::PointerMode | Self::AtomicsMode => matches!(value, 0 | 1),
            Self::MathMode => matches!(value, 0..32),
            Self::MultiprocessorTarget => value >= 0,
            Self::EmulationStrategy => matches!(value, 0..=2),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    stream: Stream,
    settings: [i32; Setting::EmulationStrategy as usize + 1],
}

fn handles() -> MutexGuard<'static, BTreeMap<Handle, State>> {
    static HANDLES: Mutex<BTreeMap<Handle, State>> = Mutex::new(BTreeMap::new());
    HANDLES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unknown_handle() -> Error {
    Status::NOT_INITIALIZED.because("there is no such handle")
}

impl Handle {
    fn with<T>(self, action: impl FnOnce(&mut State) -> T) -> Result<T> {
        handles().get_mut(&self).map(action).ok_or_else(unknown_handle)
    }

    pub fn call(self, function: &'static str, index: Type) -> Result<Call> {
        self.with(|state| Call {
            queue: Queue { function, stream: state.stream },
            has_device_scalars: state.settings[Setting::PointerMode as usize] == 1,
            index,
        })
    }
}

/// What a function has from its handle and its name.
pub struct Call {
    pub queue: Queue,
    has_device_scalars: bool,
    /// The type of a result that is an index.
    pub index: Type,
}

impl Call {
    pub fn factor(&self, pointer: Pointer, element: Type) -> Result<Factor> {
        match self.has_device_scalars {
            true => Ok(Factor::Scalar(Batch::scalar(pointer, element))),
            false => Factor::from_host(pointer, element),
        }
    }

    pub fn result(&self, pointer: Pointer, element: Type) -> Result<Batch> {
        require(!pointer.is_null(), "the pointer to a result is null")?;
        Ok(Batch::scalar(
            if self.has_device_scalars { pointer.into() } else { Place::Host(pointer) },
            element,
        ))
    }

    /// For a call with no batches.
    pub fn launch(&self, element: Type, routine: impl Routine) -> Result {
        self.queue.launch(element.domain(), 1, routine)
    }
}

functions! {
    #[export(cublasCreate_v2)]
    fn create(handle: Out<Handle>) -> Result {
        static LAST: AtomicUsize = AtomicUsize::new(0);

        cuda::enter_context().or(Status::NOT_INITIALIZED)?;
        handle.set_with(|| {
            let handle = Handle(LAST.fetch_add(1, Ordering::Relaxed) + 1);
            handles().insert(handle, State::default());
            Ok(handle)
        })
    }

    #[export(cublasDestroy_v2)]
    fn destroy(handle: Handle) -> Result {
        handles().remove(&handle).map(drop).ok_or_else(unknown_handle)
    }

    #[export(cublasSetStream_v2)]
    fn set_stream(handle: Handle, stream: Stream) -> Result {
        handle.with(|state| state.stream = stream)
    }

    #[export(cublasGetStream_v2)]
    fn get_stream(handle: Handle, stream: Out<Stream>) -> Result {
        stream.set(handle.with(|state| state.stream)?)
    }

    // The routines have memory of their own.
    #[export(cublasSetWorkspace_v2)]
    fn set_workspace(handle: Handle, _workspace: Pointer, _size: usize) -> Result {
        handle.with(|_| ())
    }

    #[export(
        cublasSetPointerMode_v2 = Setting::PointerMode, cublasSetAtomicsMode = Setting::AtomicsMode,
        cublasSetMathMode = Setting::MathMode, cublasSetSmCountTarget = Setting::MultiprocessorTarget,
        cublasSetEmulationStrategy = Setting::EmulationStrategy,
    )]
    fn set(setting: Setting, handle: Handle, value: i32) -> Result {
        require(setting.allows(value), format_args!("the setting cannot be {value}"))?;
        handle.with(|state| state.settings[setting as usize] = value)
    }

    #[export(
        cublasGetPointerMode_v2 = Setting::PointerMode, cublasGetAtomicsMode = Setting::AtomicsMode,
        cublasGetMathMode = Setting::MathMode, cublasGetSmCountTarget = Setting::MultiprocessorTarget,
        cublasGetEmulationStrategy = Setting::EmulationStrategy,
    )]
    fn get(setting: Setting, handle: Handle, value: Out<i32>) -> Result {
        value.set(handle.with(|state| state.settings[setting as usize])?)
    }
}
