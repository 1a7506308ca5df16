//! Keeps a local variable in SSA values if it is only ever loaded and stored at constant offsets.

use crate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// Returns whether any slot was promoted.
pub fn promote_slots(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut escaping = FxHashSet::default();
    // Each access falls within one cell of four bytes, or of eight where some access is that wide.
    let (mut accessed, mut wide_cells) = (FxHashSet::default(), FxHashSet::default());
    let slot_of = |value: Value| if let Op::Slot(slot) = function[value].op { Some(slot) } else { None };
    for &block in cfg.order() {
        escaping.extend(function[block].terminator.uses().filter_map(slot_of));
        for &value in &function[block].body {
            let direct = direct_access(function, value);
            escaping
                .extend(function[value].args[direct.is_some().into()..].iter().copied().filter_map(slot_of));
            if let Some((slot, access)) = direct {
                accessed.insert(slot);
                if access.element == Element::B64 {
                    wide_cells.insert((slot, access.offset));
                }
            }
        }
    }
    if accessed.is_subset(&escaping) {
        return false;
    }

    let b = Builder::new(function);
    let mut cells = FxHashMap::default();
    b.rewrite(&cfg, |value| {
        let direct = direct_access(&b.function(), value).filter(|(slot, _)| !escaping.contains(slot));
        let Some((slot, Access { element, offset, .. })) = direct else { return b.append(value) };
        let ty = if wide_cells.contains(&(slot, offset & !7)) { Type::B64 } else { Type::B32 };
        let within = offset % ty.element().bytes() as i32;
        let cell = *cells.entry((slot, offset - within)).or_insert_with(|| b.add_variable(ty));
        let (shift, bits) = (8 * within, 8 * element.bytes());
        let stored = b.instruction(value).args.get(1).copied();
        let Some(stored) = stored else {
            let field = b.resize(b.shr_unsigned(b.get(cell), shift), element.into(), false);
            return b.extend_low(field, bits, false);
        };
        let field = b.shl(b.resize(b.extend_low(stored, bits, false), ty, false), shift);
        b.set(cell, b.or(b.and(b.get(cell), !(low_bits(bits) << shift)), field));
        b.nothing()
    });
    drop(b);
    function.promote_variables();
    true
}

/// Matches an aligned load or store at a constant offset inside a slot.
fn direct_access(function: &Function, value: Value) -> Option<(Slot, Access)> {
    let (Op::Load(access) | Op::Store(access)) = function[value].op else { return None };
    let Op::Slot(slot) = function[function[value].args[0]].op else { return None };
    let (offset, bytes) = (u32::try_from(access.offset).ok()?, access.element.bytes());
    let fits = offset.is_multiple_of(bytes) && offset + bytes <= function.slots[slot].size;
    (access.space == Space::Local && fits).then_some((slot, access))
}
