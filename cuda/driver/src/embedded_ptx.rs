//! Finds what the PTX that the program holds as plain text is for, before the program hands it over.

use memchr::memmem;
use std::ffi::{c_int, c_void};
use std::slice;

const DIRECTIVE: &[u8] = b".target sm_";

/// The oldest target among the program's constants. It may hold newer PTX only for devices that can run it.
pub fn oldest_target() -> Option<u32> {
    constant_segments().into_iter().flat_map(targets).min()
}

fn targets(text: &[u8]) -> impl Iterator<Item = u32> {
    memmem::find_iter(text, DIRECTIVE).filter_map(|start| {
        let rest = &text[start + DIRECTIVE.len()..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        str::from_utf8(&rest[..digits]).ok()?.parse().ok()
    })
}

fn constant_segments() -> Vec<&'static [u8]> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, segments: *mut c_void) -> c_int {
        // SAFETY: the loader describes the program, which stays mapped, and passes on the vector below.
        unsafe {
            let (object, segments) = (&*object, &mut *segments.cast::<Vec<&[u8]>>());
            for header in slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) {
                if header.p_type == libc::PT_LOAD && header.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R
                {
                    let start = (object.dlpi_addr + header.p_vaddr) as *const u8;
                    segments.push(slice::from_raw_parts(start, header.p_filesz as usize));
                }
            }
        }
        // The program comes first, and its libraries are passed over.
        1
    }

    let mut segments: Vec<&[u8]> = Vec::new();
    // SAFETY: `visit` takes this vector.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut segments).cast()) };
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_found_in_the_program_itself() {
        let text = std::hint::black_box(b".target sm_%d\0.target sm_100a\n.target sm_12, debug");
        assert_eq!(Vec::from_iter(targets(text)), [100, 12]);
        assert_eq!(oldest_target(), Some(12));
    }
}
