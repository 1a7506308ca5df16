//! The handles that programs hold. They are numbers that are never used twice, so a stale or a wrong one is
//! always found out.

use crate::error::{Error, Result};
use crate::status::Status;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Locks even after a panic, which has already been reported as an error.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Something that has handles.
pub trait Resource {
    const NAME: &str;
    /// What a call returns for a bad handle.
    const INVALID: Status = Status::INVALID_HANDLE;
}

#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Self::from_number(0);

    pub fn fresh() -> Self {
        // Like pointers, as some programs expect: aligned, and far from the numbers that have a meaning.
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 32);
        Self::from_number(NEXT.fetch_add(16, Ordering::Relaxed))
    }

    pub const fn from_number(number: usize) -> Self {
        Self(number, PhantomData)
    }

    pub fn number(self) -> usize {
        self.0
    }

    /// A smaller number that is as unique in practice.
    pub fn id(self) -> u32 {
        (self.0 / 16) as u32
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// For the calls that take either of two kinds.
    pub fn cast<U>(self) -> Handle<U> {
        Handle::from_number(self.0)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

/// The order in which they were made.
impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T: Resource> Handle<T> {
    /// The error of a call that is given this handle when it stands for nothing.
    pub fn stale(self) -> Error {
        T::INVALID.because(format_args!("{self} is not a live {}", T::NAME))
    }
}

impl<T> fmt::Display for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The live resources of one kind. A call that is using one keeps it alive, even if it is removed meanwhile.
pub struct Table<T>(Mutex<BTreeMap<usize, Arc<T>>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Resource> Table<T> {
    pub fn add(&self, resource: T) -> Handle<T> {
        let handle = Handle::fresh();
        self.insert(handle, resource);
        handle
    }

    /// For a resource whose handle had to be known before it was made.
    pub fn insert(&self, handle: Handle<T>, resource: impl Into<Arc<T>>) {
        lock(&self.0).insert(handle.0, resource.into());
    }

    pub fn get(&self, handle: Handle<T>) -> Result<Arc<T>> {
        self.find(handle).ok_or_else(|| handle.stale())
    }

    pub fn find(&self, handle: Handle<T>) -> Option<Arc<T>> {
        lock(&self.0).get(&handle.0).cloned()
    }

    pub fn remove(&self, handle: Handle<T>) -> Result<Arc<T>> {
        lock(&self.0).remove(&handle.0).ok_or_else(|| handle.stale())
    }

    pub fn find_all(&self, condition: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        lock(&self.0).values().filter(|resource| condition(resource)).cloned().collect()
    }

    pub fn remove_where(&self, mut condition: impl FnMut(&T) -> bool) -> Vec<Arc<T>> {
        let mut resources = lock(&self.0);
        resources.extract_if(.., |_, resource| condition(resource)).map(|(_, resource)| resource).collect()
    }
}
