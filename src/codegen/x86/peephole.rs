//! Clean-ups between instruction selection and register allocation.

use super::inst::*;
use rustc_hash::FxHashMap;

/// Selection emits every instruction of the source, even one that its users absorb, and leaves the rest to this.
/// Blocks come after those that dominate them and no parameter is dead, so one pass backward is enough.
pub fn remove_dead_code(function: &mut Function) {
    let mut is_live = vec![false; function.register_count];
    for block in function.blocks.iter_mut().rev() {
        for used in block.exit.uses() {
            is_live[used.vreg()] = true;
        }
        let mut wants_flags = matches!(block.exit, Exit::Branch(..));
        let mut kept = Vec::with_capacity(block.body.len());
        for inst in block.body.drain(..).rev() {
            let is_needed = match inst.role {
                Role::SetsFlags => std::mem::take(&mut wants_flags),
                role => role.has_effect() || inst.definitions().any(|defined| is_live[defined.vreg()]),
            };
            if is_needed {
                wants_flags |= inst.role == Role::ReadsFlags;
                for used in inst.uses() {
                    is_live[used.vreg()] = true;
                }
                kept.push(inst);
            }
        }
        kept.reverse();
        block.body = kept;
    }
}

/// Makes a load an operand of the one instruction that uses it, if nothing between them writes memory.
pub fn fold_loads(function: &mut Function) {
    let mut use_counts = vec![0u32; function.register_count];
    for block in &function.blocks {
        for used in block.body.iter().flat_map(Inst::uses).chain(block.exit.uses().iter().copied()) {
            use_counts[used.vreg()] += 1;
        }
    }
    for block in &mut function.blocks {
        // For each register, the position of its load, the address, and the size of what it reads.
        let mut loads = FxHashMap::default();
        let mut is_folded = vec![false; block.body.len()];
        for (position, inst) in block.body.iter_mut().enumerate() {
            for (index, operand) in inst.operands.iter_mut().enumerate() {
                if let Operand::Use(used) = *operand
                    && let Some(&(load, memory, size)) = loads.get(&used)
                    && Shape::of(inst.opcode, index).takes_memory
                    && memory_size(inst.opcode) == size
                {
                    *operand = memory;
                    is_folded[load] = true;
                }
            }
            if inst.role.has_effect() && inst.role != Role::Hint {
                loads.clear();
            } else if let [Operand::Def(loaded), memory @ Operand::Memory(_)] = inst.operands[..]
                && is_plain_load(inst.opcode)
                && use_counts[loaded.vreg()] == 1
            {
                loads.insert(loaded, (position, memory, memory_size(inst.opcode)));
            }
        }
        let mut is_folded = is_folded.into_iter();
        block.body.retain(|_| is_folded.next() == Some(false));
    }
}

fn is_plain_load(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Mov_r32_rm32 | Mov_r64_rm64 | VEX_Vmovss_xmm_m32 | VEX_Vmovsd_xmm_m64 | VEX_Vmovups_ymm_ymmm256
    )
}

fn memory_size(opcode: Opcode) -> usize {
    opcode.op_code().memory_size().size()
}
