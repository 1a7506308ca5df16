//! ELF's control-flow protection, which a linker keeps for a program only if each of its objects claims it.
//!
//! A region returns only to its caller, which is all that a shadow stack asks. It has no indirect jump, so
//! its entry is the one place that needs a landing pad.

use object::write::Object;
use object::{Architecture, elf};

/// The guarded control stack, which is AArch64's shadow stack.
const GNU_PROPERTY_AARCH64_FEATURE_1_GCS: u32 = 1 << 2;

pub fn add_property_note(object: &mut Object) {
    let (property, features) = match object.architecture() {
        Architecture::X86_64 => (
            elf::GNU_PROPERTY_X86_FEATURE_1_AND,
            elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
        ),
        _ => (
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI | GNU_PROPERTY_AARCH64_FEATURE_1_GCS,
        ),
    };
    object.add_elf_gnu_property_u32(property, features);
}
