//! The types that programs, the runtime and the driver pass to one another.

use crate::error::{Error, Result};

/// Where a call stores a result.
pub type Out<'a, T> = Option<&'a mut T>;

/// Refuses a null pointer.
pub fn required<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or(Error::InvalidValue)
}

/// The value that `call` stores.
pub fn fetch<T: Default>(call: impl FnOnce(Out<T>) -> Result) -> Result<T> {
    let mut value = T::default();
    call(Some(&mut value))?;
    Ok(value)
}

/// A pointer that the program gave, to be passed on to the driver for the same purpose. The program has
/// promised that it suits that purpose, and only null can be made here, so passing one on is safe.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Passed(usize);

impl Passed {
    pub const NULL: Self = Self(0);
}

/// A place in host or device memory.
pub type Address = usize;

pub type Device = i32;

macro_rules! handles {
    ($($name:ident),*) => {$(
        /// A handle of the driver's, which checks it.
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        pub struct $name(pub usize);
    )*};
}

handles!(
    Array, Context, Event, Executable, Function, Graph, Kernel, Library, Linker, Node, Object, Pool, Stream
);

/// `dim3`
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim3 {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

/// `cudaMemLocation`, which is also `CUmemLocation`.
#[repr(C)]
pub struct Location {
    kind: u32,
    id: i32,
}
