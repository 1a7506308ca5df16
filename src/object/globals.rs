//! Stores `.global` variables so that their zeros take no room in the object, however many they are.

use super::symbols::{Outcome, define_data};
use crate::diagnostic::Diagnostic;
use crate::ptx::{self, Placement, Variable, VariableId};
use crate::target::Target;
use cranelift_codegen::isa::TargetIsa;
use cranelift_module::{DataDescription, DataId, Linkage, Module};
use object::write::Object;
use object::{SectionFlags, SectionKind, elf};
use target_lexicon::{Architecture, BinaryFormat};

const WORD: usize = 8;
/// About what a fixup takes in the object, with its relocation.
const FIXUP_BYTES: u64 = 64;
/// No variable up to this size is worth leaving out.
const SMALL: u64 = 4096;
/// The linker keeps ordinary data within 2 GiB of the code, and the rest of the program needs some of that.
const NEAR_BYTES: u64 = 1 << 30;
const SHF_X86_64_LARGE: u32 = 0x1000_0000;

/// A Windows image cannot be larger, and a COFF section's size has 32 bits.
const COFF_BYTES: u64 = 1 << 31;

/// Refuses variables that the target's objects cannot hold as they are declared.
pub fn check_variables(module: &ptx::Module, target: &Target) -> Result<(), Diagnostic> {
    let (format, max_align, mut room) = match target.format() {
        BinaryFormat::Coff => ("COFF", 8192, COFF_BYTES),
        // An image is aligned only to a page, and the linker lowers any greater alignment.
        BinaryFormat::Macho => ("Mach-O", if target.is_x86() { 4096 } else { 16384 }, u64::MAX),
        _ => return Ok(()),
    };
    for variable in module.variables.values().filter(|variable| variable.placement == Placement::Loader) {
        let Variable { ref name, align, size, span, .. } = *variable;
        if align > max_align {
            let message = format!(
                "`{name}` is aligned to {align} bytes, and this target's {format} objects support at most {max_align}"
            );
            return Err(Diagnostic::unsupported(span, message));
        }
        room = room.checked_sub(size.next_multiple_of(align.into())).ok_or_else(|| {
            let message = format!("variables above 2 GiB in all are not supported in {format} objects");
            Diagnostic::unsupported(span, message)
        })?;
    }
    Ok(())
}

/// Whether the variable is stored as zeros, to which the runtime adds its [`words`] as fixups.
pub fn is_sparse(variable: &Variable) -> bool {
    let room = variable.size.max(variable.align.into());
    variable.placement == Placement::Loader
        && room > SMALL
        && words(variable).count() as u64 * FIXUP_BYTES < room
}

/// Each piece of the initial value that is not zero, and its offset.
pub fn words(variable: &Variable) -> impl Iterator<Item = (u64, &[u8])> {
    let words = (0..).step_by(WORD).zip(variable.bytes.chunks(WORD));
    words.filter(|(_, word)| word.iter().any(|&byte| byte != 0))
}

/// Which variables go to the section that x86-64's ELF has for large data, beyond all the rest.
#[derive(Clone, Copy)]
pub struct Globals<'a> {
    module: &'a ptx::Module,
    has_far_section: bool,
}

impl<'a> Globals<'a> {
    pub fn new(module: &'a ptx::Module, isa: &dyn TargetIsa) -> Self {
        let globals = module.variables.values().filter(|variable| variable.placement == Placement::Loader);
        let has_far_section = isa.triple().architecture == Architecture::X86_64
            && isa.triple().binary_format == BinaryFormat::Elf
            && globals.map(|variable| variable.size).sum::<u64>() > NEAR_BYTES;
        Self { module, has_far_section }
    }

    pub fn define(self, output: &mut impl Module, id: VariableId) -> Outcome<DataId> {
        let variable = &self.module.variables[id];
        match is_sparse(variable) {
            false => define_data(output, &variable.bytes, variable.size, variable.align),
            true if !self.has_far_section => define_data(output, &[], variable.size, variable.align),
            // Cranelift cannot make that section, so one byte stands in until `move_far`.
            true => {
                let mut stand_in = DataDescription::new();
                stand_in.define_zeroinit(1);
                let data = output.declare_data(&far_name(id), Linkage::Local, true, false)?;
                output.define_data(data, &stand_in)?;
                Ok(data)
            }
        }
    }

    pub fn move_far(self, object: &mut Object) {
        if !self.has_far_section {
            return;
        }
        let mut far_section = None;
        for (id, variable) in &self.module.variables {
            let Some(symbol) = object.symbol_id(far_name(id).as_bytes()) else { continue };
            let section = *far_section.get_or_insert_with(|| {
                let section = object.add_section(Vec::new(), ".lbss".into(), SectionKind::UninitializedData);
                let sh_flags = (elf::SHF_ALLOC | elf::SHF_WRITE | SHF_X86_64_LARGE).into();
                object.section_mut(section).flags = SectionFlags::Elf { sh_flags };
                section
            });
            object.add_symbol_bss(symbol, section, variable.size.max(1), variable.align.into());
        }
    }
}

fn far_name(id: VariableId) -> String {
    format!(".Lfar{}", id.as_u32())
}
