//! CUDA's built-in variables and a kernel's parameters, which a debugger reads from the runtime's context and the running group.

use super::CodeInfo;
use super::parameters::{Base, Parameter, Shape, UNSIGNED};
use gimli::write::{AttributeValue, Expression, Unit, UnitEntryId};
use ptxaot_runtime::abi::{Context, Group};
use rustc_hash::FxHashMap;
use std::mem::offset_of;

/// Whose field a built-in variable is.
#[derive(Clone, Copy)]
enum Owner {
    Context,
    Group,
}

/// Each with whether it has three axes. `threadIdx` is that of the group's lane 0, and `groupMask` has a bit for each lane that
/// entered the region.
const BUILT_INS: [(&str, bool, Owner, usize); 5] = [
    ("blockIdx", true, Owner::Context, offset_of!(Context, block_index)),
    ("threadIdx", true, Owner::Group, offset_of!(Group, tid)),
    ("groupMask", false, Owner::Group, offset_of!(Group, mask)),
    ("gridDim", true, Owner::Context, offset_of!(Context, grid_size)),
    ("blockDim", true, Owner::Context, offset_of!(Context, block_size)),
];

pub struct Variables {
    dim3: UnitEntryId,
    types: FxHashMap<Shape, UnitEntryId>,
}

impl Variables {
    /// Outside kernels the built-in variables have all bits set. So a condition on them is valid for any breakpoint.
    pub fn declare(unit: &mut Unit) -> Self {
        let dim3 = named(unit, unit.root(), gimli::DW_TAG_structure_type, "uint3");
        unit.get_mut(dim3).set(gimli::DW_AT_byte_size, AttributeValue::Udata(12));
        let mut variables = Self { dim3, types: FxHashMap::default() };
        let unsigned = variables.type_of(unit, Shape::Scalar(UNSIGNED));
        for (axis, offset) in [("x", 0), ("y", 4), ("z", 8)] {
            let member = typed(unit, dim3, gimli::DW_TAG_member, axis, unsigned);
            unit.get_mut(member).set(gimli::DW_AT_data_member_location, AttributeValue::Udata(offset));
        }
        for (name, has_axes, ..) in BUILT_INS {
            let (ty, size) = if has_axes { (dim3, 12) } else { (unsigned, 4) };
            let variable = typed(unit, unit.root(), gimli::DW_TAG_variable, name, ty);
            unit.get_mut(variable).set(gimli::DW_AT_const_value, AttributeValue::Block(vec![u8::MAX; size]));
        }
        variables
    }

    pub fn add_built_ins(&mut self, unit: &mut Unit, function: UnitEntryId, code: &CodeInfo) {
        for (name, has_axes, owner, offset) in BUILT_INS {
            let ty = if has_axes { self.dim3 } else { self.type_of(unit, Shape::Scalar(UNSIGNED)) };
            let pointer = if let Owner::Context = owner { code.context } else { code.group };
            let variable = typed(unit, function, gimli::DW_TAG_variable, name, ty);
            unit.get_mut(variable)
                .set(gimli::DW_AT_location, AttributeValue::Exprloc(field(pointer, offset)));
        }
    }

    pub fn add_parameters(
        &mut self,
        unit: &mut Unit,
        kernel: UnitEntryId,
        code: &CodeInfo,
        parameters: &[Parameter],
    ) {
        for Parameter { name, shape, offset } in parameters {
            let mut location = field(code.context, offset_of!(Context, params));
            location.op_deref();
            location.op_plus_uconst((*offset).into());
            let ty = self.type_of(unit, *shape);
            let parameter = typed(unit, kernel, gimli::DW_TAG_formal_parameter, name, ty);
            unit.get_mut(parameter).set(gimli::DW_AT_location, AttributeValue::Exprloc(location));
        }
    }

    fn type_of(&mut self, unit: &mut Unit, shape: Shape) -> UnitEntryId {
        if let Some(&known) = self.types.get(&shape) {
            return known;
        }
        let (id, element) = match shape {
            Shape::Scalar(Base { name, encoding, size }) => {
                let id = named(unit, unit.root(), gimli::DW_TAG_base_type, name);
                unit.get_mut(id).set(gimli::DW_AT_encoding, AttributeValue::Encoding(encoding));
                unit.get_mut(id).set(gimli::DW_AT_byte_size, AttributeValue::Udata(size));
                (id, None)
            }
            Shape::Pointer(element) => {
                let id = unit.add(unit.root(), gimli::DW_TAG_pointer_type);
                unit.get_mut(id).set(gimli::DW_AT_byte_size, AttributeValue::Udata(8));
                (id, element)
            }
            Shape::Array(element, count) => {
                let id = unit.add(unit.root(), gimli::DW_TAG_array_type);
                let range = unit.add(id, gimli::DW_TAG_subrange_type);
                unit.get_mut(range).set(gimli::DW_AT_count, AttributeValue::Udata(count));
                (id, Some(element))
            }
        };
        if let Some(element) = element {
            let element = self.type_of(unit, Shape::Scalar(element));
            unit.get_mut(id).set(gimli::DW_AT_type, AttributeValue::UnitRef(element));
        }
        self.types.insert(shape, id);
        id
    }
}

/// The address of a field of a structure, whose own is at `pointer` from the frame pointer.
fn field(pointer: i64, offset: usize) -> Expression {
    let mut location = Expression::new();
    location.op_fbreg(pointer);
    location.op_deref();
    location.op_plus_uconst(offset as u64);
    location
}

fn typed(
    unit: &mut Unit,
    parent: UnitEntryId,
    tag: gimli::DwTag,
    name: &str,
    ty: UnitEntryId,
) -> UnitEntryId {
    let id = named(unit, parent, tag, name);
    unit.get_mut(id).set(gimli::DW_AT_type, AttributeValue::UnitRef(ty));
    id
}

fn named(unit: &mut Unit, parent: UnitEntryId, tag: gimli::DwTag, name: &str) -> UnitEntryId {
    let id = unit.add(parent, tag);
    unit.get_mut(id).set(gimli::DW_AT_name, AttributeValue::String(name.into()));
    id
}
