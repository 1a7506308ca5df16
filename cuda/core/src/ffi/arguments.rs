//! The types of C's pointer arguments.
//!
//! Only a caller makes these, and promises that each is null or valid for the length of the call. So their
//! methods are safe, and a null pointer is `INVALID_VALUE`.

use crate::driver::{Driver, driver};
use crate::error::{Error, Result, invalid, require};
use crate::status::Status;
use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

pub fn null_pointer() -> Error {
    invalid("a pointer is null")
}

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn set(&self, value: T) -> Result {
        self.set_with(|| Ok(value))
    }

    /// Makes nothing that the caller could not be given.
    pub fn set_with(&self, make: impl FnOnce() -> Result<T>) -> Result {
        if self.0.is_null() {
            return Err(null_pointer());
        }
        self.offer(make()?);
        Ok(())
    }

    /// For a result that the caller need not take.
    pub fn offer(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the caller of the driver gave room for a `T`.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    ///
    /// The pointer is null or has room for all of `values`.
    pub unsafe fn set_all(&self, values: &[T]) -> Result {
        require(!self.0.is_null(), "a pointer is null")?;
        // SAFETY: the caller's promise.
        unsafe { self.0.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(())
    }
}

impl Out<u8> {
    pub fn new(buffer: *mut u8) -> Self {
        Self(buffer)
    }

    /// Writes as much of the text as fits before a NUL, and returns the length of that.
    ///
    /// # Safety
    ///
    /// The pointer is null or has room for `capacity` bytes.
    pub unsafe fn set_text(&self, text: &str, capacity: usize) -> Result<usize> {
        let room = capacity.checked_sub(1).ok_or_else(|| invalid("the buffer is empty"))?;
        let text = &text[..text.floor_char_boundary(room)];
        // SAFETY: the caller's promise.
        unsafe { self.set_all(&[text.as_bytes(), b"\0"].concat()) }.map(|()| text.len())
    }
}

/// A `void *` to a value whose type another argument decides.
#[repr(transparent)]
pub struct Untyped(*mut c_void);

/// A value for an [`Untyped`].
pub enum Value {
    Bits32(u32),
    Bits64(u64),
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bits32(flag.into())
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Bits64(number as u64)
    }
}

impl Untyped {
    /// # Safety
    ///
    /// The pointer is null or has room for a value of that size.
    pub unsafe fn set(&self, value: Value) -> Result {
        match value {
            Value::Bits32(value) => Out(self.0.cast()).set(value),
            Value::Bits64(value) => Out(self.0.cast()).set(value),
        }
    }

    /// # Safety
    ///
    /// The pointer is null or points to a `T`.
    pub unsafe fn get<T>(&self) -> Result<T> {
        require(!self.0.is_null(), "a pointer is null")?;
        // SAFETY: the caller's promise.
        Ok(unsafe { self.0.cast::<T>().read_unaligned() })
    }
}

/// A string that ends with a NUL.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<Cow<'_, str>> {
        self.c_str().map(CStr::to_string_lossy)
    }

    pub fn path(&self) -> Result<&Path> {
        Ok(Path::new(OsStr::from_bytes(self.c_str()?.to_bytes())))
    }

    fn c_str(&self) -> Result<&CStr> {
        // SAFETY: the caller of the driver gave a string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }).ok_or_else(null_pointer)
    }
}

/// # Safety
///
/// `start` is null or points to `count` elements, which last as long as the result is used.
pub unsafe fn array<'a, T>(start: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(null_pointer()),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { slice::from_raw_parts(start, count) }),
    }
}

/// `CUdevice`
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Ordinal(i32);

impl Ordinal {
    pub const ONLY: Self = Self(0);

    /// The driver, if this is its device.
    pub fn driver(self) -> Result<&'static Driver> {
        let driver = driver()?;
        if self.0 == 0 { Ok(driver) } else { Err(Status::INVALID_DEVICE.into()) }
    }
}

/// `CUmemLocation`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Location {
    pub kind: u32,
    pub id: Ordinal,
}

impl Location {
    pub const DEVICE: u32 = 1;
    pub const HOST: u32 = 2;
    const CURRENT_HOST_NUMA_NODE: u32 = 4;

    pub fn new(kind: u32, id: u32) -> Self {
        Self { kind, id: Ordinal(id as i32) }
    }

    /// From a device's ordinal, or -1 for the host.
    pub fn of(id: Ordinal) -> Self {
        Self { kind: if id.0 == -1 { Self::HOST } else { Self::DEVICE }, id }
    }

    /// Whether it is the device. If not, it is the host.
    pub fn is_device(self) -> Result<bool> {
        match self.kind {
            Self::DEVICE => self.id.driver().map(|_| true),
            Self::HOST..=Self::CURRENT_HOST_NUMA_NODE => Ok(false),
            kind => Err(invalid(format_args!("there is no type of location {kind}"))),
        }
    }
}

/// `CUmemAccessDesc`
#[repr(C)]
pub struct Grant {
    pub location: Location,
    pub flags: u32,
}
