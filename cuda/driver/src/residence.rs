//! Keeps the fatbins that have been read out of the process's memory. A large library has hundreds of megabytes of them.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{fs, slice};

/// Less than this is not worth the search.
const LEAST: usize = 1 << 20;

/// If the image is constant data of the program or a library, its pages go back to the file that they came from.
pub fn release(image: &[u8]) {
    let start = image.as_ptr() as usize;
    let bytes = start..start + image.len();
    if image.len() < LEAST || !is_constant_data(bytes.clone()) || !is_in_file(&bytes) {
        return;
    }
    // SAFETY: these whole pages of the image were never writable, so the file gives the same bytes again.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (first, end) = (start.next_multiple_of(page), (start + image.len()) / page * page);
        libc::madvise(first as *mut c_void, end - first, libc::MADV_DONTNEED);
    }
}

/// A packed executable has unpacked its data into memory with no file behind it.
fn is_in_file(bytes: &Range<usize>) -> bool {
    let holds = |mapping: &str| {
        let mut fields = mapping.split_whitespace();
        let ((start, end), inode) = (fields.next()?.split_once('-')?, fields.nth(3)?);
        let address = |text| usize::from_str_radix(text, 16).ok();
        Some(address(start)? <= bytes.start && bytes.end <= address(end)? && inode != "0")
    };
    fs::read_to_string("/proc/self/maps").is_ok_and(|maps| maps.lines().any(|line| holds(line) == Some(true)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constants_are_in_a_file() {
        let addresses = |bytes: &[u8]| bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        assert!(is_in_file(&addresses(b"constant")));
        assert!(!is_in_file(&addresses(&vec![1; LEAST])));
    }
}
