//! Module images as programs hand them over: a pointer with no size. The loader finds the PTX in them.
//!
//! What the linker makes is an image too. It is [`LINKED`], its whole size, and then each input's name and
//! bytes, each after its length. Numbers are little-endian, of 64 bits.

use crate::error::Result;
use crate::status::Status;
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, SectionHeader64};
use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

const FATBIN: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
/// What host code registers: this, a version, and a pointer to the fatbin.
const FATBIN_WRAPPER: &[u8] = &0x4662_43B1_u32.to_le_bytes();
const LINKED: &[u8] = b"\x7fptxlink";

/// One file of a module.
pub struct Part<'a> {
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

impl Part<'_> {
    /// Whether it is a kind of file that may hold machine code instead of PTX.
    pub fn is_binary(&self) -> bool {
        self.bytes.starts_with(FATBIN) || self.bytes.starts_with(&elf::ELFMAG)
    }
}

/// The whole image that starts at `start`.
///
/// # Safety
///
/// `start` points to text that ends with a NUL, or to a binary image that is as long as its headers say.
pub unsafe fn measure<'a>(start: *const u8) -> &'a [u8] {
    // SAFETY: the caller's promise. No magic number has a NUL, so a comparison stops within text.
    unsafe {
        let is = |magic: &[u8]| magic.iter().enumerate().all(|(index, &byte)| *start.add(index) == byte);
        let second_word = || start.add(8).cast::<usize>().read_unaligned();
        let size = if is(FATBIN_WRAPPER) && second_word() != 0 {
            return measure(second_word() as *const u8);
        } else if is(FATBIN) {
            usize::from(start.add(6).cast::<u16>().read_unaligned()).saturating_add(second_word())
        } else if is(LINKED) {
            second_word()
        } else if is(&elf::ELFMAG) && *start.add(4) == elf::ELFCLASS64 {
            elf_size(start)
        } else {
            CStr::from_ptr(start.cast()).count_bytes()
        };
        slice::from_raw_parts(start, size)
    }
}

/// # Safety
///
/// `start` points to a whole 64-bit ELF file.
unsafe fn elf_size(start: *const u8) -> usize {
    // SAFETY: the file starts with its header.
    let header = unsafe { start.cast::<FileHeader64<Le>>().read_unaligned() };
    let table = |offset: u64, count: u16, size: u16| offset + u64::from(count) * u64::from(size);
    let (sections, section_size) = (header.e_shoff.get(Le), header.e_shentsize.get(Le));
    let mut end = table(sections, header.e_shnum.get(Le), section_size).max(table(
        header.e_phoff.get(Le),
        header.e_phnum.get(Le),
        header.e_phentsize.get(Le),
    ));
    for index in 0..header.e_shnum.get(Le) {
        let offset = table(sections, index, section_size) as usize;
        // SAFETY: the header says that a section's is there.
        let section = unsafe { start.add(offset).cast::<SectionHeader64<Le>>().read_unaligned() };
        // NVIDIA's own types of section include some that, like `NOBITS`, have a size but no bytes.
        if matches!(section.sh_type.get(Le), elf::SHT_PROGBITS | elf::SHT_STRTAB | elf::SHT_SYMTAB) {
            end = end.max(section.sh_offset.get(Le) + section.sh_size.get(Le));
        }
    }
    end as usize
}

/// The files of an image. Messages call it `name`, unless it was linked from files with names of their own.
pub(crate) fn parts<'a>(name: &str, image: &'a [u8]) -> Result<Vec<Part<'a>>> {
    if let Some(linked) = image.strip_prefix(LINKED) {
        return unpack(linked)
            .ok_or_else(|| Status::INVALID_IMAGE.reporting(format_args!("error: {name} is damaged")));
    }
    let mut part = Part { name: name.to_owned(), bytes: image.into() };
    // Programs often count the NUL in the size of their PTX.
    if !part.is_binary() && !image.starts_with(&object::archive::MAGIC) {
        part.bytes = CStr::from_bytes_until_nul(image).map_or(image, CStr::to_bytes).into();
    }
    Ok(vec![part])
}

/// The program or the library that is loaded at `address`, if any.
pub(crate) fn file_at(address: usize) -> Option<PathBuf> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: where `dladdr` succeeds it gives the name of a loaded file, which the caller is using.
    let name = unsafe {
        (libc::dladdr(address as _, info.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(info.assume_init().dli_fname))
    };
    Some(OsStr::from_bytes(name?.to_bytes()).into())
}

fn unpack(linked: &[u8]) -> Option<Vec<Part<'_>>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        Some(usize::from_le_bytes(rest.split_off(..8)?.try_into().ok()?))
    }
    fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = number(rest)?;
        rest.split_off(..length)
    }

    let mut rest = linked;
    let size = number(&mut rest)?;
    rest = rest.get(..size.checked_sub(LINKED.len() + 8)?)?;
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let name = String::from_utf8_lossy(field(&mut rest)?).into_owned();
        parts.push(Part { name, bytes: field(&mut rest)?.into() });
    }
    Some(parts)
}

pub(crate) fn pack(parts: &[Part]) -> Vec<u8> {
    let mut fields = Vec::new();
    for field in parts.iter().flat_map(|part| [part.name.as_bytes(), &part.bytes]) {
        fields.extend(field.len().to_le_bytes());
        fields.extend(field);
    }
    [LINKED, &(LINKED.len() + 8 + fields.len()).to_le_bytes(), &fields].concat()
}
