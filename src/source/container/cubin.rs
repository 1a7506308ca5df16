//! GPU machine code, which keeps its PTX among the line information if it has any.

use super::damaged;
use crate::diagnostic::Diagnostic;
use object::{Object, ObjectSection};

/// After a device link there is one for each module, with a dot and a number added.
const PTX_SECTION: &[u8] = b".nv_debug_ptx_txt";
/// Names the tools that made the file. Older toolkits do not write it.
const TOOLS_SECTION: &[u8] = b".note.nv.tkinfo";

pub struct Cubin<'a> {
    /// The section of each module.
    pub ptx: Vec<&'a [u8]>,
    /// Every program that nvcc links has a cubin with none.
    pub has_code: bool,
    /// False if the device linker is known not to have made it.
    pub may_be_linked: bool,
}

pub fn is_cubin(bytes: &[u8]) -> bool {
    const MACHINE_CUDA: [u8; 2] = 190u16.to_le_bytes();
    bytes.starts_with(&object::elf::ELFMAG) && bytes.get(18..20) == Some(&MACHINE_CUDA)
}

pub fn read<'a>(name: &str, bytes: &'a [u8]) -> Result<Cubin<'a>, Diagnostic> {
    let read = || {
        let mut cubin = Cubin { ptx: Vec::new(), has_code: false, may_be_linked: true };
        for section in object::File::parse(bytes)?.sections() {
            let name = section.name_bytes()?;
            cubin.has_code |= name.starts_with(b".text");
            if name.starts_with(PTX_SECTION) {
                cubin.ptx.push(section.data()?);
            } else if name == TOOLS_SECTION {
                cubin.may_be_linked = memchr::memmem::find(section.data()?, b"\0nvlink\0").is_some();
            }
        }
        object::Result::Ok(cubin)
    };
    read().map_err(|fault| damaged(name, fault))
}

/// A section has a NUL for each newline.
pub fn text(section: &[u8]) -> Vec<u8> {
    section.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect()
}
