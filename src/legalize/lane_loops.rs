//! Loops over the active lanes, which reach their operands through the [scratch space](Op::Scratch).

use crate::ir::*;
use crate::target::MIN_VECTOR_LANES;

/// No vector register is wider.
const ALIGNMENT: u32 = 32;

/// An operand that a loop can read one lane of.
#[derive(Clone, Copy)]
pub enum Stashed {
    Scalar(Value),
    /// Lane 0's element, relative to the scratch space.
    Lanes(Access),
}

impl Stashed {
    fn skip(self, lanes: u32) -> Self {
        if let Self::Lanes(first) = self { Self::Lanes(skip(first, lanes)) } else { self }
    }
}

/// The element that lies this many lanes on.
fn skip(element: Access, lanes: u32) -> Access {
    Access { offset: element.offset + (lanes * element.element.bytes()) as i32, ..element }
}

/// Hands out the scratch space to the expansion of one instruction. Nothing in it outlives that.
pub struct Scratch<'a, 'f> {
    b: &'a Builder<'f>,
    used: u32,
}

impl<'a, 'f> Scratch<'a, 'f> {
    pub fn new(b: &'a Builder<'f>) -> Self {
        Self { b, used: b.function().kept_scratch.next_multiple_of(ALIGNMENT) }
    }

    /// Room for a vector with lanes of this type.
    pub fn reserve(&mut self, ty: Type) -> Access {
        let mut function = self.b.function_mut();
        let first = Access::new(Space::Local, ty.element(), self.used as i32);
        self.used += function.lanes * first.element.bytes();
        function.scratch_size = function.scratch_size.max(self.used);
        first
    }

    pub fn stash(&mut self, value: Value) -> Stashed {
        let b = self.b;
        if !b.ty(value).is_vector() {
            return Stashed::Scalar(value);
        }
        let first = self.reserve(b.ty(value));
        b.store_vector(first, self.start(), value);
        Stashed::Lanes(first)
    }

    pub fn unstash(&self, first: Access) -> Value {
        self.b.load_vector(first, self.start())
    }

    /// `lane` has 64 bits, here and below.
    pub fn fetch(&self, stashed: Stashed, lane: Value) -> Value {
        match stashed {
            Stashed::Scalar(scalar) => scalar,
            Stashed::Lanes(first) => self.b.load(first, self.address(first, lane)),
        }
    }

    pub fn put(&self, first: Access, lane: Value, value: Value) {
        self.b.store(first, self.address(first, lane), value);
    }

    fn address(&self, first: Access, lane: Value) -> Value {
        self.b.add(self.start(), self.b.mul(lane, first.element.bytes()))
    }

    fn start(&self) -> Value {
        self.b.emit(Op::Scratch, Type::B64, &[])
    }
}

/// Runs `body` for each bit of a mask that is not empty, lowest first. It is given the lane and the values
/// that the last lane gave, or `initial`.
pub fn fold_lanes<const N: usize>(
    b: &Builder,
    mask: Value,
    initial: [Value; N],
    body: impl FnOnce(Value, [Value; N]) -> [Value; N],
) -> [Value; N] {
    let (header, done) = (b.add_block_alike(), b.add_block_alike());
    let pending = b.add_param(header, Type::B32);
    let state = initial.map(|value| b.add_param(header, b.ty(value)));
    b.jump(header, &[&[mask], &initial[..]].concat());
    b.switch_to(header);
    let state = body(b.unary(Unary::ZeroExtend, b.unary(Unary::TrailingZeros, pending)), state);
    let pending = b.and(pending, b.sub(pending, 1));
    b.branch(b.ne(pending, 0), Edge { target: header, args: [&[pending], &state[..]].concat() }, done);
    b.switch_to(done);
    state
}

fn for_lanes(b: &Builder, mask: Value, body: impl FnOnce(Value)) {
    fold_lanes(b, mask, [], |lane, []| {
        body(lane);
        []
    });
}

/// Like [`for_lanes`], for a body so short that finding the next lane would cost as much. Its lane is the sum
/// of its two arguments.
fn for_lanes_unrolled(b: &Builder, mask: Value, body: impl Fn(Value, u32)) {
    let lanes = b.function().lanes;
    let all = || {
        let (header, done) = (b.add_block(), b.add_block());
        let first = b.add_param(header, Type::B64);
        b.jump(header, &[b.constant(Type::B64, 0)]);
        b.switch_to(header);
        for lane in 0..MIN_VECTOR_LANES {
            body(first, lane);
        }
        let next = b.add(first, MIN_VECTOR_LANES);
        b.branch(b.ne(next, lanes), Edge { target: header, args: vec![next] }, done);
        b.switch_to(done);
        Vec::new()
    };
    b.usually(b.eq(mask, low_bits(lanes)), all, || {
        for_lanes(b, mask, |lane| body(lane, 0));
        Vec::new()
    });
}

/// The arguments are those of [`Op::EachLane`].
pub fn each_lane(b: &Builder, op: Op, ty: Type, args: &[Value], is_used: bool) -> Value {
    let mut scratch = Scratch::new(b);
    let operands: Vec<Stashed> = args[1..].iter().map(|&arg| scratch.stash(arg)).collect();
    let results = is_used.then(|| scratch.reserve(ty));
    let body = |lane, further| {
        let scalars: Args =
            operands.iter().map(|operand| scratch.fetch(operand.skip(further), lane)).collect();
        let result = b.emit(op, ty.scalar(), &scalars);
        if let Some(results) = results {
            scratch.put(skip(results, further), lane, result);
        }
    };
    match op {
        Op::Atomic(_, Access { space: Space::Shared, .. }) => for_lanes_unrolled(b, args[0], body),
        _ => for_lanes(b, args[0], |lane| body(lane, 0)),
    }
    results.map_or(b.nothing(), |results| scratch.unstash(results))
}

pub fn extract(b: &Builder, vector: Value, lane: Value) -> Value {
    let mut scratch = Scratch::new(b);
    let stashed = scratch.stash(vector);
    // Hoisted above a test, this may see the number of trailing zeros of an empty mask.
    let last = b.function().lanes - 1;
    scratch.fetch(stashed, b.unary(Unary::ZeroExtend, b.and(lane, last)))
}

/// The arguments are those of [`Op::LoadLanes`]. Gives each field.
pub fn masked_load(b: &Builder, lanes: Lanes, args: &[Value]) -> Vec<Value> {
    let mut scratch = Scratch::new(b);
    let index = scratch.stash(args[1]);
    let columns: Vec<Access> = (0..lanes.fields).map(|_| scratch.reserve(lanes.element.into())).collect();
    for_lanes(b, args[2], |lane| {
        let row = row_address(b, lanes, args[0], scratch.fetch(index, lane), lane);
        for (field, &column) in (0..).zip(&columns) {
            scratch.put(column, lane, b.load(field_access(lanes, field), row));
        }
    });
    columns.into_iter().map(|column| scratch.unstash(column)).collect()
}

/// The arguments are those of [`Op::StoreLanes`].
pub fn masked_store(b: &Builder, lanes: Lanes, args: &[Value]) {
    let mut scratch = Scratch::new(b);
    let index = scratch.stash(args[1]);
    let columns: Vec<Stashed> = args[3..].iter().map(|&column| scratch.stash(column)).collect();
    for_lanes(b, args[2], |lane| {
        let row = row_address(b, lanes, args[0], scratch.fetch(index, lane), lane);
        for (field, &column) in (0..).zip(&columns) {
            b.store(field_access(lanes, field), row, scratch.fetch(column, lane));
        }
    });
}

/// Where a lane's fields are, less the access's offset. `index` is the lane's own, or absent.
pub fn row_address(b: &Builder, lanes: Lanes, base: Value, index: Value, lane: Value) -> Value {
    let strided = b.add(base, b.mul(lane, lanes.stride));
    if b.ty(index) == Type::VOID {
        return strided;
    }
    b.add(strided, b.mul(b.resize(index, Type::B64, lanes.signed_index), lanes.scale))
}

pub fn field_access(lanes: Lanes, field: i32) -> Access {
    Access::new(Space::Generic, lanes.element, lanes.offset + field * lanes.element.bytes() as i32)
}
