//! CUDA's built-in variables, which a debugger reads from the runtime's context and the running group.

use super::CodeInfo;
use gimli::write::{AttributeValue, Expression, Unit, UnitEntryId};
use ptxaot_runtime::abi::{Context, Group};
use std::mem::offset_of;

pub struct BuiltIns {
    unsigned: UnitEntryId,
    dim3: UnitEntryId,
}

impl BuiltIns {
    pub fn declare_types(unit: &mut Unit) -> Self {
        let unsigned = named(unit, unit.root(), gimli::DW_TAG_base_type, "unsigned int");
        unit.get_mut(unsigned).set(gimli::DW_AT_encoding, AttributeValue::Encoding(gimli::DW_ATE_unsigned));
        unit.get_mut(unsigned).set(gimli::DW_AT_byte_size, AttributeValue::Udata(4));
        let dim3 = named(unit, unit.root(), gimli::DW_TAG_structure_type, "uint3");
        unit.get_mut(dim3).set(gimli::DW_AT_byte_size, AttributeValue::Udata(12));
        for (axis, offset) in [("x", 0), ("y", 4), ("z", 8)] {
            let member = named(unit, dim3, gimli::DW_TAG_member, axis);
            unit.get_mut(member).set(gimli::DW_AT_type, AttributeValue::UnitRef(unsigned));
            unit.get_mut(member).set(gimli::DW_AT_data_member_location, AttributeValue::Udata(offset));
        }
        Self { unsigned, dim3 }
    }

    /// `threadIdx` is that of the group's lane 0, and `groupMask` has a bit for each lane that entered the region.
    pub fn add(&self, unit: &mut Unit, function: UnitEntryId, code: &CodeInfo) {
        for (name, ty, pointer, field) in [
            ("blockIdx", self.dim3, code.context, offset_of!(Context, block_index)),
            ("threadIdx", self.dim3, code.group, offset_of!(Group, tid)),
            ("groupMask", self.unsigned, code.group, offset_of!(Group, mask)),
            ("gridDim", self.dim3, code.context, offset_of!(Context, grid_size)),
            ("blockDim", self.dim3, code.context, offset_of!(Context, block_size)),
        ] {
            let mut location = Expression::new();
            location.op_fbreg(pointer);
            location.op_deref();
            location.op_plus_uconst(field as u64);
            let variable = named(unit, function, gimli::DW_TAG_variable, name);
            unit.get_mut(variable).set(gimli::DW_AT_type, AttributeValue::UnitRef(ty));
            unit.get_mut(variable).set(gimli::DW_AT_location, AttributeValue::Exprloc(location));
        }
    }
}

fn named(unit: &mut Unit, parent: UnitEntryId, tag: gimli::DwTag, name: &str) -> UnitEntryId {
    let id = unit.add(parent, tag);
    unit.get_mut(id).set(gimli::DW_AT_name, AttributeValue::String(name.into()));
    id
}
