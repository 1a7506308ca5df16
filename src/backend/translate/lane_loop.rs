//! Loops over the active lanes, which reach their operands through scratch space on the stack.

use super::*;

/// An operand that a loop can read one lane of.
#[derive(Clone, Copy)]
pub(super) enum Stashed {
    Scalar(cl::Value),
    Lanes { offset: i32, element: Element },
}

/// A lane's index.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Known(u32),
    /// Of 64 bits.
    Computed(cl::Value),
}

/// The part of the scratch space that the current instruction has taken.
#[derive(Default)]
pub(super) struct Scratch {
    used: u32,
}

impl Translator<'_> {
    pub(super) fn each_lane(&mut self, op: Op, ty: Type, args: &[Value]) -> Parts {
        let scratch = &mut Scratch::default();
        let operands: Vec<Stashed> = args[1..].iter().map(|&arg| self.stash(scratch, arg)).collect();
        let results = (ty != Type::VOID).then(|| self.reserve(scratch, ty.element()));
        self.for_lanes(args[0], |t, lane| {
            let args: Parts =
                operands.iter().map(|&operand| t.fetch(operand, lane, Class::Integer)).collect();
            if let (Some(result), Some(results)) = (t.effect(op, ty, Class::Integer, &args), results) {
                t.put(results, lane, result);
            }
        });
        results.map(|results| self.unstash(results, Class::Integer)).unwrap_or_default()
    }

    pub(super) fn extract(&mut self, value: Value, vector: Value, lane: Value) -> cl::Value {
        let class = self.class(value);
        if let Some(lane) = self.source.as_constant(lane) {
            let parts = self.parts(vector, class);
            let per_part = u64::from(self.type_of(parts[0]).lane_count());
            return self.ins().extractlane(parts[(lane / per_part) as usize], (lane % per_part) as u8);
        }
        let (stashed, lane) = (self.stash(&mut Scratch::default(), vector), self.integer(lane));
        // Moved ahead of a test, this may see the lane count of an empty mask.
        let last = self.source.lanes - 1;
        let lane = self.ins().band_imm_u(lane, i64::from(last));
        let lane = self.resize(lane, I64);
        self.fetch(stashed, Lane::Computed(lane), class)
    }

    /// Runs `body` for each bit of a mask that is not empty, lowest first.
    pub(super) fn for_lanes(&mut self, mask: Value, body: impl FnOnce(&mut Self, Lane)) {
        self.fold_lanes(mask, &[], |t, lane, _| {
            body(t, lane);
            Parts::new()
        });
    }

    /// Like [`Translator::for_lanes`], with values that each lane hands to the next.
    pub(super) fn fold_lanes(
        &mut self,
        mask: Value,
        initial: &[cl::Value],
        body: impl FnOnce(&mut Self, Lane, &[cl::Value]) -> Parts,
    ) -> Parts {
        let (next, done) = (self.inner_block(), self.inner_block());
        let mask = self.integer(mask);
        let mask = self.resize(mask, I64);
        let passed = |left, state: &[cl::Value]| {
            [&[left], state].concat().into_iter().map(BlockArg::Value).collect::<Vec<_>>()
        };
        let left = self.b.append_block_param(next, I64);
        let state: Parts =
            initial.iter().map(|&value| self.b.append_block_param(next, self.type_of(value))).collect();
        self.ins().jump(next, &passed(mask, initial));
        self.b.switch_to_block(next);
        let lane = self.ins().ctz(left);
        let state = body(self, Lane::Computed(lane), &state);
        let below = self.ins().iadd_imm_s(left, -1);
        let left = self.ins().band(left, below);
        self.ins().brif(left, next, &passed(left, &state), done, &[]);
        self.b.switch_to_block(done);
        state
    }

    pub(super) fn reserve(&mut self, scratch: &mut Scratch, element: Element) -> Stashed {
        let offset = scratch.used as i32;
        scratch.used += self.source.lanes * element.bytes();
        let empty = cl::StackSlotData::new(cl::StackSlotKind::ExplicitSlot, 0, REGISTER_BYTES.ilog2() as u8);
        let slot = *self.scratch.get_or_insert_with(|| self.b.create_sized_stack_slot(empty));
        let size = &mut self.b.func.sized_stack_slots[slot].size;
        *size = scratch.used.max(*size);
        Stashed::Lanes { offset, element }
    }

    pub(super) fn stash(&mut self, scratch: &mut Scratch, value: Value) -> Stashed {
        let ty = self.source[value].ty;
        if !ty.is_vector() {
            return Stashed::Scalar(self.scalar(value));
        }
        let stashed = self.reserve(scratch, ty.element());
        let first_lanes = (0..).step_by((REGISTER_BYTES / ty.element().bytes()) as usize);
        for (part, lane) in self.parts(value, self.class(value)).into_iter().zip(first_lanes) {
            self.put(stashed, Lane::Known(lane), part);
        }
        stashed
    }

    pub(super) fn unstash(&mut self, stashed: Stashed, class: Class) -> Parts {
        let Stashed::Lanes { element, .. } = stashed else { unreachable!("only vectors are reserved") };
        let ty = part_type(Type::from(element).vector(), class);
        let first_lanes = (0..self.source.lanes).step_by(ty.lane_count() as usize);
        let part = |lane: u32| {
            let (address, offset) = self.place(stashed, Lane::Known(lane));
            self.ins().load(ty, unchecked(), address, offset)
        };
        first_lanes.map(part).collect()
    }

    pub(super) fn fetch(&mut self, stashed: Stashed, lane: Lane, class: Class) -> cl::Value {
        match stashed {
            Stashed::Scalar(scalar) => scalar,
            Stashed::Lanes { element, .. } => {
                let (address, offset) = self.place(stashed, lane);
                self.load(element, class, address, offset)
            }
        }
    }

    /// Stores a scalar, or a part that starts at this lane.
    pub(super) fn put(&mut self, stashed: Stashed, lane: Lane, value: cl::Value) {
        let (address, offset) = self.place(stashed, lane);
        self.ins().store(unchecked(), value, address, offset);
    }

    fn place(&mut self, stashed: Stashed, lane: Lane) -> (cl::Value, i32) {
        let (Stashed::Lanes { offset, element }, Some(slot)) = (stashed, self.scratch) else {
            unreachable!("a scalar has no place")
        };
        let start = self.ins().stack_addr(I64, slot, 0);
        self.step(start, offset, lane, element.bytes() as i32)
    }

    /// `base + offset + lane * stride`, as an address and a displacement.
    pub(super) fn step(&mut self, base: cl::Value, offset: i32, lane: Lane, stride: i32) -> (cl::Value, i32) {
        match lane {
            Lane::Known(lane) => (base, offset + lane as i32 * stride),
            Lane::Computed(lane) => (self.add_scaled(base, lane, stride), offset),
        }
    }

    /// In the form that folds into an x86 address, where the scale allows.
    pub(super) fn add_scaled(&mut self, base: cl::Value, index: cl::Value, scale: i32) -> cl::Value {
        let scaled = match scale {
            0 => return base,
            1 => index,
            2.. if scale.count_ones() == 1 => self.ins().ishl_imm_u(index, i64::from(scale.ilog2())),
            _ => self.ins().imul_imm_s(index, i64::from(scale)),
        };
        self.ins().iadd(base, scaled)
    }
}
