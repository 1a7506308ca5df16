//! Stands in front of `dlsym`, since a search in one library passes over those that are preloaded.

use crate::{cudnn, cupti, line_information};
use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

type Lookup = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The first version of glibc for the architecture. Every later one has `dlsym` under it too.
const VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

/// Jumps to the function that [`choose`] gives. A call would not do: glibc finds the scope of `RTLD_NEXT` and of
/// `RTLD_DEFAULT` from the return address.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        // The third push aligns the stack.
        "push rdi", "push rsi", "push rax",
        "call {choose}",
        "pop rcx", "pop rsi", "pop rdi",
        "jmp rax",
        choose = sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, -32]!", "stp x0, x1, [sp, 16]",
        "bl {choose}",
        "mov x16, x0",
        "ldp x0, x1, [sp, 16]", "ldp x29, x30, [sp], 32",
        "br x16",
        choose = sym choose,
    );
}

/// Sanitizers and allocators come here before they have started, so this must not use them.
extern "C" fn choose(library: *mut c_void) -> Lookup {
    if library == libc::RTLD_NEXT || library == libc::RTLD_DEFAULT { next_lookup() } else { find_or_replace }
}

/// What the program would call without this library: glibc's function, or that of another tool in front of it.
pub fn next_lookup() -> Lookup {
    // With no lock, as finding it may come back here.
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    // SAFETY: the names are C strings, and glibc has the function, with this signature.
    unsafe {
        if FOUND.load(Ordering::Relaxed).is_null() {
            let glibcs = libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), VERSION.as_ptr());
            // A search by version passes over a tool's function, which has none.
            let next = mem::transmute::<*mut c_void, Lookup>(glibcs)(libc::RTLD_NEXT, c"dlsym".as_ptr());
            FOUND.store(next, Ordering::Relaxed);
        }
        mem::transmute::<*mut c_void, Lookup>(FOUND.load(Ordering::Relaxed))
    }
}

/// What a library lacks stays missing.
unsafe extern "C" fn find_or_replace(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller keeps the contract of `dlsym`.
    let (found, name) = unsafe { (next_lookup()(library, name), CStr::from_ptr(name).to_bytes()) };
    if found.is_null() {
        return found;
    }
    (line_information::replacement(name, found))
        .or_else(|| cupti::replacement(name))
        .or_else(|| cudnn::replacement(name))
        .unwrap_or(found)
}
