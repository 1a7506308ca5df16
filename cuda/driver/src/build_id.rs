//! The hash that the linker gave this library.

use object::NativeEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;
use std::ffi::{c_int, c_void};
use std::slice;

/// It is read from memory, since the file may have been replaced.
pub fn build_id() -> Option<&'static [u8]> {
    let mut found: Option<&'static [u8]> = None;
    // SAFETY: `visit` takes the type of `found`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// Stops at the object that holds this code.
unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _size: usize, found: *mut c_void) -> c_int {
    // SAFETY: the loader describes an object that is loaded.
    let (base, segments) = unsafe {
        ((*object).dlpi_addr, slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()))
    };
    let start = |segment: &libc::Elf64_Phdr| base.wrapping_add(segment.p_vaddr);
    let here = visit as *const () as u64;
    if !segments.iter().any(|segment| here.wrapping_sub(start(segment)) < segment.p_memsz) {
        return 0;
    }
    let id = segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        // SAFETY: notes are mapped with their object, which is never unloaded.
        let bytes = unsafe { slice::from_raw_parts(start(segment) as *const u8, segment.p_memsz as usize) };
        let notes = NoteIterator::<FileHeader64<_>>::new(NativeEndian, segment.p_align, bytes).ok()?;
        let mut notes = notes.map_while(Result::ok);
        let id =
            notes.find(|note| (note.name(), note.n_type(NativeEndian)) == (ELF_NOTE_GNU, NT_GNU_BUILD_ID));
        id.map(|note| note.desc())
    });
    // SAFETY: `build_id` passed a pointer to this type.
    unsafe { found.cast::<Option<&'static [u8]>>().write(id) };
    1
}
