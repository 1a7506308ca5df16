//! Makes the cubins of NVRTC and nvJitLink keep their PTX.
//!
//! They do so only with line information, and neither has a setting for that. So each function here adds the option,
//! and calls NVIDIA's.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr, slice};

/// A handle or the place for one, and a list of options.
type Configure = unsafe extern "C" fn(*mut c_void, u32, *const *const c_char) -> c_int;

struct Library {
    /// Its names, for a caller that was itself loaded privately, and has the library out of the global scope.
    files: [&'static CStr; 2],
    /// Its code for an internal error.
    failure: c_int,
}

const NVRTC: Library = Library { files: [c"libnvrtc.so.13", c"libnvrtc.so.12"], failure: 11 };
const NVJITLINK: Library = Library { files: [c"libnvJitLink.so.13", c"libnvJitLink.so.12"], failure: 6 };

/// Debug information includes line information, and the tools warn if both are asked for.
const SUFFICIENT: [&CStr; 5] = [c"-lineinfo", c"--generate-line-info", c"-G", c"--device-debug", c"-g"];

macro_rules! with_line_information {
    ($library:ident: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(handle: *mut c_void, count: u32, options: *const *const c_char) -> c_int {
            let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
            match name.ok().and_then(|name| $library.find(name)) {
                // SAFETY: the caller keeps NVIDIA's contract for the function.
                Some(function) => unsafe { call(function, handle, count, options) },
                None => $library.failure,
            }
        }
    )*};
}

with_line_information!(NVRTC: nvrtcCompileProgram);
// The header calls the name for its own version.
with_line_information!(NVJITLINK: nvJitLinkCreate
    __nvJitLinkCreate_12_0 __nvJitLinkCreate_12_1 __nvJitLinkCreate_12_2 __nvJitLinkCreate_12_3 __nvJitLinkCreate_12_4
    __nvJitLinkCreate_12_5 __nvJitLinkCreate_12_6 __nvJitLinkCreate_12_8 __nvJitLinkCreate_12_9
    __nvJitLinkCreate_13_0 __nvJitLinkCreate_13_1 __nvJitLinkCreate_13_2 __nvJitLinkCreate_13_3 __nvJitLinkCreate_13_4
    __nvJitLinkCreate_13_5
);

/// The functions that programs have looked up. A process may hold several versions of each library.
static ORIGINALS: [OnceLock<Configure>; 8] = [const { OnceLock::new() }; 8];
const WRAPPERS: [Configure; 8] =
    [wrap::<0>, wrap::<1>, wrap::<2>, wrap::<3>, wrap::<4>, wrap::<5>, wrap::<6>, wrap::<7>];

unsafe extern "C" fn wrap<const INDEX: usize>(
    handle: *mut c_void,
    count: u32,
    options: *const *const c_char,
) -> c_int {
    // SAFETY: the caller keeps NVIDIA's contract for the function.
    unsafe { call(*ORIGINALS[INDEX].wait(), handle, count, options) }
}

/// What a program gets in place of `found`, which it has looked up by `name`.
pub fn replacement(name: &[u8], found: *mut c_void) -> Option<*mut c_void> {
    if !matches!(name, b"nvrtcCompileProgram" | b"nvJitLinkCreate")
        && !name.starts_with(b"__nvJitLinkCreate_")
    {
        return None;
    }
    // SAFETY: each of those functions has this signature.
    let found = unsafe { mem::transmute::<*mut c_void, Option<Configure>>(found) }?;
    let index =
        ORIGINALS.iter().position(|original| ptr::fn_addr_eq(*original.get_or_init(|| found), found))?;
    Some(WRAPPERS[index] as _)
}

impl Library {
    fn find(&self, name: &CStr) -> Option<Configure> {
        // SAFETY: the names are C strings, and each function that is asked for has this signature.
        unsafe {
            let loaded = self
                .files
                .iter()
                .map(|file| libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
            let mut scopes = [libc::RTLD_NEXT].into_iter().chain(loaded.filter(|library| !library.is_null()));
            scopes.find_map(|scope| {
                mem::transmute::<*mut c_void, Option<Configure>>(libc::dlsym(scope, name.as_ptr()))
            })
        }
    }
}

/// # Safety
///
/// These are arguments for `function`.
unsafe fn call(function: Configure, handle: *mut c_void, count: u32, options: *const *const c_char) -> c_int {
    // SAFETY: the caller's promise. What is plainly wrong is passed on as it is, to be refused.
    unsafe {
        let given = match count.cast_signed() {
            0 => &[],
            1.. if !options.is_null() => slice::from_raw_parts(options, count as usize),
            _ => return function(handle, count, options),
        };
        if given.iter().any(|&option| option.is_null() || SUFFICIENT.contains(&CStr::from_ptr(option))) {
            return function(handle, count, options);
        }
        let all = [given, &[SUFFICIENT[0].as_ptr()]].concat();
        function(handle, count + 1, all.as_ptr())
    }
}
