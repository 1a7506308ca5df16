//! Narrows the instructions of a function that has one lane.
//!
//! Selection serves a scalar with the code for vectors. Where no vector is ever made of it, only its first lane counts,
//! and narrower instructions give the same there. They can take it straight from memory, and on some CPUs they are twice
//! as fast.

use super::inst::{Function, Opcode};
use iced_x86::{EncodingKind, OpCodeOperandKind};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// A mnemonic, and the kinds of its operands.
type Signature = (String, Vec<OpCodeOperandKind>);

static NARROWEST: LazyLock<FxHashMap<Opcode, Opcode>> = LazyLock::new(|| {
    let opcodes = Opcode::values().filter(|opcode| opcode.encoding() == EncodingKind::VEX);
    let by_signature: FxHashMap<Signature, Opcode> =
        opcodes.map(|opcode| (signature(opcode), opcode)).collect();
    let twin = |(name, kinds): &Signature| {
        let halved: Vec<_> = kinds.iter().map(|&kind| halve(kind)).collect();
        let names = scalar_name(name).into_iter().chain([name.clone()]).filter(|_| halved != *kinds);
        names.filter_map(|name| by_signature.get(&(name, halved.clone())).copied()).next()
    };
    by_signature.iter().filter_map(|(signature, &opcode)| Some((opcode, twin(signature)?))).collect()
});

pub fn narrow_instructions(function: &mut Function) {
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.body) {
        inst.opcode = narrowest(inst.opcode);
    }
}

/// The scalar form of an opcode of 256 bits, or else its form of 128 bits. Any other stays as it is.
pub fn narrowest(opcode: Opcode) -> Opcode {
    NARROWEST.get(&opcode).copied().unwrap_or(opcode)
}

fn signature(opcode: Opcode) -> Signature {
    (format!("{:?}", opcode.mnemonic()), opcode.op_code().op_kinds().to_vec())
}

/// As `vaddps` becomes `vaddss`.
fn scalar_name(packed: &str) -> Option<String> {
    let renamed = |(old, new)| Some(format!("{}{new}", packed.strip_suffix(old)?));
    [("ps", "ss"), ("pd", "sd")].into_iter().find_map(renamed)
}

fn halve(kind: OpCodeOperandKind) -> OpCodeOperandKind {
    use OpCodeOperandKind::*;
    match kind {
        ymm_reg => xmm_reg,
        ymm_rm => xmm_rm,
        ymm_vvvv => xmm_vvvv,
        ymm_is4 => xmm_is4,
        ymm_or_mem => xmm_or_mem,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Opcode::*;

    #[test]
    fn an_opcode_gets_its_narrowest_form_that_has_the_same_operands() {
        let expected = [
            (VEX_Vfnmadd231pd_ymm_ymm_ymmm256, VEX_Vfnmadd231sd_xmm_xmm_xmmm64),
            (VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmpss_xmm_xmm_xmmm32_imm8),
            (VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtps_xmm_xmmm128),
            (VEX_Vcvtpd2ps_xmm_ymmm256, VEX_Vcvtpd2ps_xmm_xmmm128),
            (VEX_Vmovaps_ymmm256_ymm, VEX_Vmovaps_xmmm128_xmm),
            (VEX_Vpermq_ymm_ymmm256_imm8, VEX_Vpermq_ymm_ymmm256_imm8),
            (VEX_Vmovq_xmm_rm64, VEX_Vmovq_xmm_rm64),
        ];
        assert_eq!(expected.map(|(wide, _)| (wide, narrowest(wide))), expected);
    }
}
