//! Keeps the fatbins that have been read out of the process's memory. A large library has hundreds of megabytes of them.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::slice;

/// Less than this is not worth the search.
const LEAST: usize = 1 << 20;

/// If the image is constant data of the program or a library, its pages go back to the file that they came from.
pub fn release(image: &[u8]) {
    let start = image.as_ptr() as usize;
    if image.len() < LEAST || !is_constant_data(start..start + image.len()) {
        return;
    }
    // SAFETY: these whole pages of the image were never writable, so the file gives the same bytes again.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (first, end) = (start.next_multiple_of(page), (start + image.len()) / page * page);
        libc::madvise(first as *mut c_void, end - first, libc::MADV_DONTNEED);
    }
}

/// Code does not count, since a debugger may have written to it.
fn is_constant_data(mut bytes: Range<usize>) -> bool {
    unsafe extern "C" fn holds(file: *mut libc::dl_phdr_info, _: usize, bytes: *mut c_void) -> c_int {
        // SAFETY: the system passes a file's record, and the range below.
        let (file, bytes) = unsafe { (&*file, &*bytes.cast::<Range<usize>>()) };
        // SAFETY: the record has that many headers.
        let headers = unsafe { slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()) };
        let mut constant = headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags == libc::PF_R);
        c_int::from(constant.any(|segment| {
            let start = file.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
            start <= bytes.start && bytes.end <= start + segment.p_filesz as usize
        }))
    }

    // SAFETY: the callback takes a range.
    unsafe { libc::dl_iterate_phdr(Some(holds), (&raw mut bytes).cast()) != 0 }
}
