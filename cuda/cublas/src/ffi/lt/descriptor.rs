//! Descriptors. A program may keep one in memory of its own, and copy it, so each is a few plain bytes.

use crate::batch::Pointer;
use crate::error::{Result, Status, invalid, require};
use crate::ffi::arguments::Out;
use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

pub trait Kind {
    /// No larger than NVIDIA's opaque structure in any version.
    type Bytes: AsRef<[u8]> + AsMut<[u8]> + Copy;
    const ZEROS: Self::Bytes;
    /// Marks a descriptor of this kind that has been initialized.
    const TAG: [u8; 4];
    /// The ID, the size and the default of each attribute.
    const ATTRIBUTES: &[(i32, usize, i64)];
}

/// The ID of an attribute of descriptors of kind `K`, whose value is a `T`.
pub struct Attribute<K, T>(pub i32, pub PhantomData<(K, T)>);

/// The tag, and then each attribute's bytes.
#[repr(transparent)]
pub struct Record<K: Kind>(K::Bytes);

impl<K: Kind> Record<K> {
    pub fn new() -> Self {
        let mut record = Self(K::ZEROS);
        record.0.as_mut()[..K::TAG.len()].copy_from_slice(&K::TAG);
        for (&(_, size, default), bytes) in K::ATTRIBUTES.iter().zip(Self::places()) {
            record.0.as_mut()[bytes].copy_from_slice(&default.to_le_bytes()[..size]);
        }
        record
    }

    pub fn value<T: Copy>(&self, attribute: Attribute<K, T>) -> T {
        // SAFETY: the attribute has the size of a `T`, which is a number or a pointer that the caller gave.
        unsafe { self.0.as_ref()[Self::place_of(attribute)].as_ptr().cast::<T>().read_unaligned() }
    }

    pub fn with<T: Copy>(mut self, attribute: Attribute<K, T>, value: T) -> Self {
        // SAFETY: the attribute has the size of a `T`.
        unsafe { self.0.as_mut()[Self::place_of(attribute)].as_mut_ptr().cast::<T>().write_unaligned(value) };
        self
    }

    fn place_of<T>(attribute: Attribute<K, T>) -> Range<usize> {
        Self::place(attribute.0)
            .ok()
            .filter(|it| it.len() == size_of::<T>())
            .expect("the attribute is listed")
    }

    fn place(id: i32) -> Result<Range<usize>> {
        let found = K::ATTRIBUTES.iter().zip(Self::places()).find(|(attribute, _)| attribute.0 == id);
        found.map(|(_, bytes)| bytes).ok_or_else(|| invalid(format_args!("the attribute {id} is unknown")))
    }

    fn places() -> impl Iterator<Item = Range<usize>> {
        K::ATTRIBUTES.iter().scan(K::TAG.len(), |end, &(_, size, _)| {
            *end += size;
            Some(*end - size..*end)
        })
    }
}

/// Only a caller makes one, and promises that it is null or points to NVIDIA's opaque structure.
#[repr(transparent)]
pub struct Descriptor<K: Kind>(*mut Record<K>);

impl<K: Kind> Clone for Descriptor<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Kind> Copy for Descriptor<K> {}

impl<K: Kind> Descriptor<K> {
    pub fn allocate(record: Record<K>) -> Self {
        Self(Box::into_raw(Box::new(record)))
    }

    pub fn free(self) -> Result {
        if !self.is_null() {
            self.record()?;
            // SAFETY: only what `allocate` has made may be destroyed.
            drop(unsafe { Box::from_raw(self.0) });
        }
        Ok(())
    }

    /// The program's structure has `size` bytes.
    pub fn initialize(self, size: usize, record: Record<K>) -> Result {
        require(!self.is_null(), "a descriptor is null")?;
        if size < size_of_val(&record) {
            return Err(
                Status::ALLOC_FAILED.because(format_args!("{size} bytes are too few for the descriptor"))
            );
        }
        // SAFETY: there is room.
        unsafe { self.0.write(record) };
        Ok(())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn record(self) -> Result<Record<K>> {
        require(!self.is_null(), "a descriptor is null")?;
        // SAFETY: the caller's promise.
        let record = unsafe { self.0.read() };
        require(record.0.as_ref().starts_with(&K::TAG), "a descriptor has not been initialized")?;
        Ok(record)
    }

    pub fn set(self, id: i32, value: Pointer, size: usize) -> Result {
        let (mut record, place) = (self.record()?, Record::<K>::place(id)?);
        check_buffer(id, value, size, place.len())?;
        // SAFETY: the value has that many bytes, and `record` has checked the descriptor.
        unsafe {
            record.0.as_mut()[place]
                .copy_from_slice(slice::from_raw_parts(value.address() as *const u8, size));
            self.0.write(record);
        }
        Ok(())
    }

    /// With no room for the value, only its size is asked for.
    pub fn get(self, id: i32, value: Pointer, size: usize, needed: Out<usize>) -> Result {
        let (record, place) = (self.record()?, Record::<K>::place(id)?);
        let outcome = needed.set(place.len());
        if size == 0 {
            return outcome;
        }
        check_buffer(id, value, size, place.len())?;
        // SAFETY: there is room for that many bytes.
        unsafe { (value.address() as *mut u8).copy_from(record.0.as_ref()[place].as_ptr(), size) };
        Ok(())
    }
}

fn check_buffer(id: i32, value: Pointer, size: usize, expected: usize) -> Result {
    require(!value.is_null(), "the pointer to a value is null")?;
    require(size == expected, format_args!("the attribute {id} has {expected} bytes, not {size}"))
}
