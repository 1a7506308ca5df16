//! Tells gdb and lldb of code that is loaded into this process, by their interface for JIT compilers.
//!
//! A debugger finds the two symbols below by name. Other JIT compilers define them too, so they get those
//! names only with the `gdb` feature, which no library should turn on.

use object::LittleEndian;
use object::elf::{FileHeader64, SectionHeader64};
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

#[repr(C)]
struct JitEntry {
    next: AtomicPtr<JitEntry>,
    previous: AtomicPtr<JitEntry>,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: AtomicU32,
    changed: AtomicPtr<JitEntry>,
    first: AtomicPtr<JitEntry>,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[cfg_attr(feature = "gdb", unsafe(export_name = "__jit_debug_descriptor"))]
static DESCRIPTOR: Descriptor = Descriptor {
    version: 1,
    action: AtomicU32::new(0),
    changed: AtomicPtr::new(ptr::null_mut()),
    first: AtomicPtr::new(ptr::null_mut()),
};

/// Held while the list changes.
static LOCK: Mutex<()> = Mutex::new(());

/// The debugger has a breakpoint here.
#[cfg_attr(feature = "gdb", unsafe(export_name = "__jit_debug_register_code"))]
#[inline(never)]
extern "C" fn tell_debugger() {
    std::hint::black_box(&DESCRIPTOR);
}

/// Keeps an object on the debugger's list.
pub struct Registration {
    /// A leaked box, which others on the list point to.
    entry: NonNull<JitEntry>,
    _object: Vec<u8>,
}

impl Registration {
    /// `object` is ELF, and `sections` has the index and the address of each section that was loaded.
    pub fn new(mut object: Vec<u8>, sections: impl Iterator<Item = (usize, u64)>) -> Self {
        type Section = SectionHeader64<LittleEndian>;
        let (header, _) =
            object::from_bytes::<FileHeader64<LittleEndian>>(&object).expect("it has been loaded");
        let table = header.e_shoff.get(LittleEndian) as usize;
        for (index, address) in sections {
            let position = table + index * size_of::<Section>() + offset_of!(Section, sh_addr);
            object[position..][..size_of::<u64>()].copy_from_slice(&address.to_le_bytes());
        }

        let _held = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let next = DESCRIPTOR.first.load(Relaxed);
        let (previous, size) = (AtomicPtr::default(), object.len() as u64);
        let entry = JitEntry { next: next.into(), previous, object: object.as_ptr(), size };
        let entry = NonNull::from(Box::leak(Box::new(entry)));
        // SAFETY: an entry lives for as long as it is on the list, which is locked.
        if let Some(next) = unsafe { next.as_ref() } {
            next.previous.store(entry.as_ptr(), Relaxed);
        }
        DESCRIPTOR.first.store(entry.as_ptr(), Relaxed);
        announce(REGISTER, entry);
        Self { entry, _object: object }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _held = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the entry and its neighbours are on the list, which is locked. Once off it, nothing
        // points to the entry, which came from a box.
        unsafe {
            let JitEntry { next, previous, .. } = self.entry.as_ref();
            let (next, previous) = (next.load(Relaxed), previous.load(Relaxed));
            previous.as_ref().map_or(&DESCRIPTOR.first, |previous| &previous.next).store(next, Relaxed);
            if let Some(next) = next.as_ref() {
                next.previous.store(previous, Relaxed);
            }
            announce(UNREGISTER, self.entry);
            drop(Box::from_raw(self.entry.as_ptr()));
        }
    }
}

fn announce(action: u32, entry: NonNull<JitEntry>) {
    DESCRIPTOR.action.store(action, Relaxed);
    DESCRIPTOR.changed.store(entry.as_ptr(), Relaxed);
    tell_debugger();
}
