//! Loads, stores and atomics under a mask.
//!
//! Each access has a fast form for the usual case, behind scalar tests, and a general one out of line.

use super::Vectorizer;
use super::address::{Address, Linear};
use crate::ir::*;
use crate::ptx::Ordering;
use ptxaot_runtime::abi::PADDING;

/// No memory is mapped in smaller pieces.
const PAGE_SIZE: i64 = 4096;

impl Vectorizer<'_, '_> {
    pub(super) fn atomic(&self, op: Atomic, access: Access, ty: Type, args: &[Value]) -> Value {
        let pointers = self.pointers(self.address(access, args[0]));
        let args = std::iter::once(pointers).chain(args[1..].iter().map(|&arg| self.scalar_or_vector(arg)));
        if self.lanes == 1 {
            self.b.emit(Op::Atomic(op, access), ty, &args.collect::<Args>())
        } else {
            self.each_lane(LaneOp::Atomic(op, access), ty, args)
        }
    }

    pub(super) fn access(&self, value: Value) -> (Access, Value) {
        let Instruction { op, args, .. } = &self.source[value];
        (op.access().expect("the instruction accesses memory"), args[0])
    }

    pub(super) fn stored(&self, store: Value) -> Value {
        self.source[store].args[1]
    }

    pub(super) fn slot(&self, save: Value) -> Address {
        let (access, pointer) = self.access(save);
        self.address(access, pointer)
    }

    pub(super) fn load(&self, access: Access, address: Address, fields: usize) -> Vec<Value> {
        let b = &self.b;
        if access.ordering == Ordering::Acquire {
            return vec![self.each_lane(
                LaneOp::Load(access),
                access.element.into(),
                [self.pointers(address)],
            )];
        }
        let general = || self.gather(access, address, fields);
        let Some(Linear { address: linear, guards }) = self.linear(address) else { return general() };
        let bytes = access.element.bytes() as i32;
        let has_few_lanes = self.has_few_lanes(linear.lanes(access, fields));
        let evenly = || match linear.stride {
            0 => self.broadcast_fields(access, linear.base, fields),
            _ if has_few_lanes => self.load_lanes(access, linear, fields, b.nothing(), self.mask),
            _ => self.load_lanes(access, linear, fields, b.nothing(), b.nothing()),
        };
        let reach = linear.stride * i64::from(self.lanes - 1) + i64::from(bytes) * fields as i64;
        let suits_any_mask = linear.stride == 0 || has_few_lanes || self.is_padded(access, linear);
        let decide = |usual, rare| {
            for &guard in &guards {
                b.leave_unless(guard, rare);
            }
            if suits_any_mask {
                return b.jump(usual, &[]);
            }
            b.leave_if(self.is_full(), usual);
            if linear.stride < 0 || reach > PAGE_SIZE / 4 {
                return b.jump(rare, &[]);
            }
            // Inactive lanes may read what lies in the same page as an active lane's element.
            b.function_mut()[b.block()].cold = true;
            let in_page = b.and(b.add(linear.base, access.offset), PAGE_SIZE - 1);
            b.branch(b.compare(Condition::LeUnsigned, in_page, PAGE_SIZE - reach), usual, rare);
        };
        b.choose(decide, evenly, || {
            if suits_any_mask {
                return general();
            }
            let masked = || self.load_lanes(access, linear, fields, b.nothing(), self.mask);
            self.masked_where_linear(linear.lanes(access, fields), &guards, masked, general)
        })
    }

    /// An access under a partial mask, out of line. Where the guards hold, the machine may have an instruction for it.
    /// With no guards the address has no index, and the `general` form is that instruction already.
    fn masked_where_linear(
        &self,
        linear: Lanes,
        guards: &[Value],
        masked: impl FnOnce() -> Vec<Value>,
        general: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        let b = &self.b;
        if guards.is_empty() || !self.machine.features.has_masked(linear, false) {
            return general();
        }
        let decide = |linear, other| {
            for &guard in guards {
                b.leave_unless(guard, other);
            }
            b.jump(linear, &[]);
        };
        let first_own = b.function().blocks.len();
        let values = b.choose(decide, masked, general);
        b.function_mut().blocks.values_mut().skip(first_own).for_each(|block| block.cold = true);
        values
    }

    /// Whether the active lanes are known, and have fewer elements than it would take loads to serve all lanes.
    fn has_few_lanes(&self, access: Lanes) -> bool {
        let elements = |mask: u64| mask.count_ones() * u32::from(access.fields);
        !access.is_dense() && self.b.as_constant(self.mask).is_some_and(|mask| elements(mask) < self.lanes)
    }

    pub(super) fn broadcast_fields(&self, access: Access, pointer: Value, fields: usize) -> Vec<Value> {
        let field = |index: i32| {
            let offset = access.offset + index * access.element.bytes() as i32;
            self.spread(self.b.load(Access { offset, ..access }, pointer), 0)
        };
        (0..fields as i32).map(field).collect()
    }

    pub(super) fn load_lanes(
        &self,
        access: Access,
        address: Address,
        fields: usize,
        index: Value,
        mask: Value,
    ) -> Vec<Value> {
        self.load_fields(address.lanes(access, fields), [address.base, index, mask])
    }

    /// Gives each field of an [`Op::LoadLanes`].
    pub(super) fn load_fields(&self, lanes: Lanes, args: [Value; 3]) -> Vec<Value> {
        let load = self.b.emit(Op::LoadLanes(lanes), Type::VOID, &args);
        let ty = Type::from(lanes.element).vector();
        (0..lanes.fields.into()).map(|field| self.b.emit(Op::Output(field), ty, &[load])).collect()
    }

    /// `values` are those of the source.
    pub(super) fn store(&self, access: Access, address: Address, values: &[Value]) {
        let b = &self.b;
        if self.lanes == 1 || (address.index.is_none() && address.stride == 0) {
            let last_lane = || b.xor(b.unary(Unary::LeadingZeros, self.mask), 31);
            for (field, &value) in (0..).zip(values) {
                let offset = access.offset + field * access.element.bytes() as i32;
                let value = if self.shapes.is_uniform(value) {
                    self.form(value)
                } else {
                    b.extract(self.vector(value), last_lane())
                };
                b.store(Access { offset, ..access }, address.base, value);
            }
            return;
        }
        let vectors = || values.iter().map(|&value| self.vector(value)).collect::<Vec<_>>();
        if access.ordering == Ordering::Release {
            self.each_lane(LaneOp::Store(access), Type::VOID, [self.pointers(address), vectors()[0]]);
            return;
        }
        let linear = self.linear(address).filter(|linear| linear.address.stride != 0);
        let Linear { address: usual, guards } = linear.unwrap_or(Linear { address, guards: Vec::new() });
        let is_dense = address.index.is_none()
            && address.stride == i64::from(access.element.bytes()) * values.len() as i64;
        let decide = |full, rare| {
            for &guard in &guards {
                b.leave_unless(guard, rare);
            }
            b.branch(self.is_full(), full, rare);
        };
        let full = || self.store_lanes(access, usual, b.nothing(), vectors());
        let partial = || {
            if is_dense && self.is_padded(access, address) {
                return self.store_blended(access, address, vectors());
            }
            let general = || self.store_lanes(access, address, self.mask, vectors());
            let masked = || self.store_lanes(access, usual, self.mask, vectors());
            self.masked_where_linear(usual.lanes(access, values.len()), &guards, masked, general)
        };
        b.choose(decide, full, partial);
    }

    /// Stores into the warp's frame, with one test of the mask for all.
    pub(super) fn save(&self, saves: &[Value]) {
        let each = || {
            saves
                .iter()
                .map(|&save| (self.access(save).0, self.slot(save), vec![self.vector(self.stored(save))]))
        };
        let full = || {
            each()
                .flat_map(|(access, slot, value)| self.store_lanes(access, slot, self.b.nothing(), value))
                .collect()
        };
        let partial =
            || each().flat_map(|(access, slot, value)| self.store_blended(access, slot, value)).collect();
        self.b.usually(self.is_full(), full, partial);
    }

    /// Writes inactive lanes back unchanged, which only memory that no other worker touches allows.
    fn store_blended(&self, access: Access, address: Address, values: Vec<Value>) -> Vec<Value> {
        let nothing = self.b.nothing();
        let old = self.load_lanes(access, address, values.len(), nothing, nothing);
        let blended = values.into_iter().zip(old).map(|(new, old)| self.blend(self.mask, new, old)).collect();
        self.store_lanes(access, address, nothing, blended)
    }

    /// Gives no values, as an arm of [`Builder::choose`].
    fn store_lanes(&self, access: Access, address: Address, mask: Value, values: Vec<Value>) -> Vec<Value> {
        let op = Op::StoreLanes(address.lanes(access, values.len()));
        self.b.emit(
            op,
            Type::VOID,
            &[&[address.base, self.index_vector(address), mask], &values[..]].concat(),
        );
        Vec::new()
    }

    /// Whether all lanes lie in memory that belongs to the block, given that one does.
    pub(super) fn is_padded(&self, access: Access, linear: Address) -> bool {
        matches!(access.space, Space::Shared | Space::Frame | Space::Interleaved(_))
            && linear.stride.abs() * i64::from(self.lanes) <= PADDING as i64
    }
}
