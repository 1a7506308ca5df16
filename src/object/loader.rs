//! Loads an object that was made for [`Destination::Process`](super::Destination::Process).
//!
//! Such an object is ELF on every system, imports its variables, and is never written. So its sections go
//! into one piece of executable memory. Its relocations are absolute and of 64 bits, but in the unwind table.

use super::debug::Registration;
use super::symbols::Import;
use super::unwinder::RegisteredFrames;
use crate::codegen::cranelift::region_signature;
use crate::ir::Symbol;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, ModuleReloc, default_libcall_names};
use gimli::SectionId;
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionIndex, SectionKind,
};
use ptxaot_runtime::abi;
use rustc_hash::FxHashMap;
use std::error::Error;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A module in this process's memory.
pub struct Loaded {
    descriptor: *const abi::Module,
    /// Where there is debug information.
    registration: Option<Registration>,
    frames: Option<RegisteredFrames>,
    /// Taken only to be freed.
    memory: Option<Box<JITModule>>,
}

// SAFETY: until it is dropped, only the descriptor is read, and the runtime shares that among threads.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Loaded {
    /// Profilers show `name`. `address` tells where each variable is.
    pub(super) fn new(
        object: &[u8],
        name: &str,
        isa: OwnedTargetIsa,
        address: &dyn Fn(Symbol) -> u64,
    ) -> Outcome<Self> {
        let file = object::File::parse(object)?;
        let mut image = Image::lay_out(&file)?;
        let inner_pointers = image.relocate(&file, address)?;
        let descriptor = file.symbols().find(|symbol| symbol.is_global() && symbol.is_definition());
        let descriptor = image.offset(&descriptor.ok_or("the object has no descriptor")?)?;

        let signature = region_signature(&*isa);
        let mut loaded =
            Self { descriptor: std::ptr::null(), registration: None, frames: None, memory: None };
        let memory = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let memory = loaded.memory.insert(Box::new(memory));
        let id = memory.declare_function(name, Linkage::Local, &signature)?;
        let relocations: Vec<_> = (inner_pointers.into_iter())
            .map(|(offset, addend)| ModuleReloc { offset, kind: Reloc::Abs8, name: id.into(), addend })
            .collect();
        memory.define_function_bytes(id, image.alignment, &image.bytes, &relocations)?;
        memory.finalize_definitions()?;
        let start = memory.get_finalized_function(id);
        loaded.descriptor = start.wrapping_add(descriptor as usize).cast();
        // SAFETY: the image has it relocated and terminated, and `drop` takes it off the list first.
        loaded.frames =
            Some(unsafe { RegisteredFrames::new(start.wrapping_add(image.unwind_table as usize)) });
        let addresses = image.starts.iter().map(|(section, offset)| (section.0, start as u64 + offset));
        loaded.registration = file.has_debug_symbols().then(|| Registration::new(object.to_vec(), addresses));
        Ok(loaded)
    }

    pub fn descriptor(&self) -> &abi::Module {
        // SAFETY: it lies in `memory`, which lives as long as `self`.
        unsafe { &*self.descriptor }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.registration = None;
        self.frames = None;
        if let Some(memory) = self.memory.take() {
            // SAFETY: every launch borrows the descriptor, so none is running.
            unsafe { memory.free_memory() }
        }
    }
}

/// An object's code and data, end to end.
#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    alignment: u64,
    starts: FxHashMap<SectionIndex, u64>,
    unwind_table: u64,
}

impl Image {
    fn lay_out(file: &object::File) -> Outcome<Self> {
        let mut image = Self::default();
        for section in file.sections() {
            let is_needed =
                matches!(section.kind(), SectionKind::Text | SectionKind::Data | SectionKind::ReadOnlyData);
            let is_unwind_table = section.name()? == SectionId::EhFrame.name();
            if is_needed || is_unwind_table {
                let start = (image.bytes.len() as u64).next_multiple_of(section.align().max(1));
                image.bytes.resize(start as usize, 0);
                image.bytes.extend(section.data()?);
                image.alignment = image.alignment.max(section.align());
                image.starts.insert(section.index(), start);
                if is_unwind_table {
                    image.unwind_table = start;
                    // An entry of no length ends it.
                    image.bytes.extend(0u32.to_le_bytes());
                }
            }
        }
        Ok(image)
    }

    /// Writes distances and the addresses of imports. Returns the place and the target of each pointer into the image.
    fn relocate(&mut self, file: &object::File, address: &dyn Fn(Symbol) -> u64) -> Outcome<Vec<(u32, i64)>> {
        let mut inner_pointers = Vec::new();
        for section in file.sections() {
            let Some(&start) = self.starts.get(&section.index()) else { continue };
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else {
                    return Err(format!("cannot apply {relocation:?}").into());
                };
                let (place, symbol) = (start + offset, file.symbol_by_index(symbol)?);
                match (relocation.kind(), relocation.size()) {
                    (RelocationKind::Absolute, 64) if symbol.is_undefined() => {
                        let value = import(symbol.name()?, address)?.wrapping_add_signed(relocation.addend());
                        self.write(place, &value.to_le_bytes());
                    }
                    (RelocationKind::Absolute, 64) => {
                        let target = self.offset(&symbol)? as i64 + relocation.addend();
                        inner_pointers.push((place.try_into()?, target));
                    }
                    (RelocationKind::Relative, 32) => {
                        let distance = self.offset(&symbol)? as i64 + relocation.addend() - place as i64;
                        self.write(place, &i32::try_from(distance)?.to_le_bytes());
                    }
                    _ => return Err(format!("cannot apply {relocation:?}").into()),
                }
            }
        }
        Ok(inner_pointers)
    }

    fn write(&mut self, place: u64, bytes: &[u8]) {
        self.bytes[place as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn offset(&self, symbol: &object::Symbol) -> Outcome<u64> {
        let start = symbol.section_index().and_then(|section| self.starts.get(&section));
        Ok(start.ok_or("a symbol lies outside the code and the data")? + symbol.address())
    }
}

fn import(name: &str, address: &dyn Fn(Symbol) -> u64) -> Outcome<u64> {
    extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }
    extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }
    Ok(match name {
        "fmaf" => fmaf as *const u8 as u64,
        "fma" => fma as *const u8 as u64,
        _ => address(Import::parse(name).ok_or_else(|| format!("`{name}` is undefined"))?.0),
    })
}
