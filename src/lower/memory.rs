//! Loads, stores, atomics and conversions between address spaces.

use super::{Lowering, link};
use crate::expand::{self, Typed};
use crate::ir::{Access, Args, Atomic, Condition, Edge, Element, Input, Op, Space, Subnormals, Type, Value};
use crate::ptx::{self, AtomicOp, ClusterRegister, Ordering, Special};
use ptxaot_runtime::abi::{Context, cluster};
use std::mem::offset_of;

/// Adjacent elements in memory.
#[derive(Clone, Copy)]
pub(super) struct MemoryRef {
    pub access: Access,
    pub address: Value,
}

impl MemoryRef {
    /// The element that lies `offset` bytes further.
    pub fn at(self, offset: u32, element: Element) -> Access {
        Access { element, offset: self.access.offset + offset as i32, ..self.access }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn load(&self, access: ptx::Access, base: Value, count: usize) -> Args {
        let (b, memory, bits) = (&self.b, self.memory_ref(access, base), access.ty.bits().min(64));
        let (element, is_wide) = self.pieces(access, count);
        let word_bits = 8 * element.bytes();
        let word_count = bits * count as u32 / word_bits;
        let words = if is_wide {
            self.load_wide(memory, element, word_count)
        } else {
            self.load_words_at(memory, element, word_count)
        };
        let fields =
            |word| (0..word_bits).step_by(bits as usize).map(move |shift| b.shr_unsigned(word, shift));
        words.into_iter().flat_map(fields).collect()
    }

    pub(super) fn store(&self, access: ptx::Access, base: Value, elements: &[Typed]) {
        let (b, memory, bits) = (&self.b, self.memory_ref(access, base), access.ty.bits().min(64));
        let (element, is_wide) = self.pieces(access, elements.len());
        let word_bits = 8 * element.bytes();
        let pack = |fields: &[Typed]| {
            let shifted = |(field, shift): (&Typed, u32)| b.shl(self.fit(field.value, word_bits), shift);
            let fields = fields.iter().zip((0..).step_by(bits as usize)).map(shifted);
            fields.fold(b.constant(Type::holding(word_bits), 0), |word, field| b.or(word, field))
        };
        let words: Args = elements.chunks((word_bits / bits) as usize).map(pack).collect();
        if is_wide {
            self.store_wide(memory, element, &words);
        } else {
            self.store_words_at(memory, element, &words);
        }
    }

    pub(super) fn load_words_at(&self, memory: MemoryRef, element: Element, count: u32) -> Args {
        (0..count)
            .map(|index| self.b.load(memory.at(index * element.bytes(), element), memory.address))
            .collect()
    }

    pub(super) fn store_words_at(&self, memory: MemoryRef, element: Element, words: &[Value]) {
        for (index, &word) in (0..).zip(words) {
            self.b.store(memory.at(index * element.bytes(), element), memory.address, word);
        }
    }

    /// The words in which a vector moves, and whether 16 bytes of them must move at once.
    fn pieces(&self, access: ptx::Access, count: usize) -> (Element, bool) {
        let bits = access.ty.bits().min(64);
        let size = bits * count as u32;
        // Only other blocks can see an access half done.
        let is_exposed = Space::from(access.space).has_host_addresses();
        let is_wide = is_exposed && access.is_whole() && size >= 128;
        let is_watched = is_exposed && (access.is_whole() || self.scope.has_fence);
        let widest = if is_watched && !is_wide { 64 } else { bits.max(32) };
        (unsigned_element(widest.min(size)), is_wide)
    }

    pub(super) fn atomic(&self, op: AtomicOp, access: ptx::Access, base: Value, operands: &[Typed]) -> Args {
        let (b, memory, ty) = (&self.b, self.memory_ref(access, base), access.ty);
        let values: Args = operands.iter().map(|operand| operand.value).collect();
        match (ty, &values[..]) {
            (ptx::Type::B128, &[low, high]) => return self.swap_128(memory, None, [low, high]),
            (ptx::Type::B128, &[a, b, low, high]) => return self.swap_128(memory, Some([a, b]), [low, high]),
            _ => {}
        }
        let element = unsigned_element(ty.bits());
        let perform = |(index, operands): (u32, &[Value])| {
            let access = memory.at(index * element.bytes(), element);
            match primitive_atomic(op, ty, access.space) {
                Some(Atomic::AddFloat(Subnormals::Flush))
                    if access.space == Space::Generic && self.scope.has_shared_memory =>
                {
                    self.add_float_in_any_space(access, memory.address, operands[0])
                }
                Some(atomic) => b.emit(
                    Op::Atomic(atomic, access),
                    element.into(),
                    &[&[memory.address], operands].concat(),
                ),
                None => {
                    self.update(access, memory.address, |old| expand::combine(b, op, ty, old, operands[0]))
                }
            }
        };
        (0..).zip(values.chunks(if op == AtomicOp::CompareAndSwap { 2 } else { 1 })).map(perform).collect()
    }

    /// A sum keeps subnormals only in shared memory, so the address decides.
    fn add_float_in_any_space(&self, access: Access, address: Value, operand: Value) -> Value {
        let b = &self.b;
        let add = |subnormals, space, address| {
            let op = Op::Atomic(Atomic::AddFloat(subnormals), Access { space, ..access });
            vec![b.emit(op, Type::B32, &[address, operand])]
        };
        let offset = b.resize(self.to_space(ptx::Space::Shared, address), Type::B32, false);
        let is_shared = self.is_in_space(ptx::Space::Shared, address);
        b.choose(
            |elsewhere, shared| b.branch(is_shared, shared, elsewhere),
            || add(Subnormals::Flush, Space::Generic, address),
            || add(Subnormals::Keep, Space::Shared, offset),
        )[0]
    }

    /// Replaces a value atomically with a function of it, and gives the old one.
    fn update(&self, access: Access, address: Value, new: impl FnOnce(Value) -> Value) -> Value {
        let (b, ty) = (&self.b, access.element.into());
        let retry = b.add_block();
        let expected = b.add_param(retry, ty);
        b.jump(retry, &[b.load(Access { ordering: Ordering::Weak, ..access }, address)]);
        b.switch_to(retry);
        let new = self.fit(new(expected), access.element.bytes() * 8);
        let found = b.emit(Op::Atomic(Atomic::CompareAndSwap, access), ty, &[address, expected, new]);
        b.leave_if(b.ne(found, expected), Edge { target: retry, args: vec![found] });
        found
    }

    pub(super) fn memory_ref(&self, access: ptx::Access, base: Value) -> MemoryRef {
        let space = access.space.into();
        let ty = if Space::has_host_addresses(space) { Type::B64 } else { Type::B32 };
        // No other thread can see local memory, or change a read-only space.
        let ordering =
            if space == Space::Local || space.is_read_only() { Ordering::Weak } else { access.ordering };
        let address = self.b.add(self.b.resize(base, ty, false), access.offset);
        let is_invariant = access.is_invariant;
        let skips_cache = access.skips_cache && space.has_host_addresses();
        MemoryRef {
            access: Access { ordering, skips_cache, is_invariant, ..Access::new(space, Element::B32, 0) },
            address,
        }
    }

    pub(super) fn host_address(&self, space: Space, address: Value) -> Value {
        let b = &self.b;
        let address = b.resize(address, Type::B64, false);
        if space.has_host_addresses() {
            address
        } else {
            b.add(b.input(Input::Window(space), Type::B64), address)
        }
    }

    pub(super) fn to_generic(&self, space: ptx::Space, address: Value) -> Value {
        self.host_address(space.into(), address)
    }

    pub(super) fn to_space(&self, space: ptx::Space, generic: Value) -> Value {
        let (b, space) = (&self.b, Space::from(space));
        if space.has_host_addresses() {
            generic
        } else {
            b.sub(generic, b.input(Input::Window(space), Type::B64))
        }
    }

    pub(super) fn is_in_space(&self, space: ptx::Space, generic: Value) -> Value {
        let (b, scope) = (&self.b, self.scope);
        let size = match space {
            ptx::Space::Generic => return b.literal(Type::PRED, true),
            // The parameter window lies inside the global one.
            ptx::Space::Global => {
                let others = [ptx::Space::Shared, ptx::Space::Local, ptx::Space::Const];
                let [shared, local, constant] = others.map(|other| self.is_in_space(other, generic));
                return b.not(b.or(b.or(shared, local), constant));
            }
            ptx::Space::Shared if scope.kernel.cluster.is_used() => {
                b.mul(self.special(Special::Cluster(ClusterRegister::Blocks)), cluster::STRIDE)
            }
            ptx::Space::Shared => {
                let dynamic = b.input(Input::Context(offset_of!(Context, dynamic_shared) as u16), Type::B32);
                b.add(dynamic, scope.kernel.static_shared)
            }
            ptx::Space::Local => link::local_end(b, scope),
            ptx::Space::Const => b.literal(Type::B32, scope.module.const_size),
            ptx::Space::Param => b.literal(Type::B32, scope.kernel.param_size),
        };
        b.compare(Condition::LtUnsigned, self.to_space(space, generic), b.resize(size, Type::B64, false))
    }

    /// `alloca`.
    pub(super) fn allocate(&self, size: Value) -> Value {
        let start = link::stack_pointer(&self.b);
        link::grow_stack(&self.b, start, size, self.scope.stack_align);
        start
    }
}

impl From<ptx::Space> for Space {
    fn from(space: ptx::Space) -> Self {
        match space {
            ptx::Space::Generic => Space::Generic,
            ptx::Space::Global => Space::Global,
            ptx::Space::Shared => Space::Shared,
            ptx::Space::Local => Space::Local,
            ptx::Space::Const => Space::Const,
            ptx::Space::Param => Space::Param,
        }
    }
}

pub(super) fn unsigned_element(bits: u32) -> Element {
    match bits {
        ..=8 => Element::U8,
        16 => Element::U16,
        32 => Element::B32,
        _ => Element::B64,
    }
}

fn primitive_atomic(op: AtomicOp, ty: ptx::Type, space: Space) -> Option<Atomic> {
    Some(match (op, ty) {
        // The manual has only atomics in global memory flush.
        (AtomicOp::Add, ptx::Type::F32) if space != Space::Shared => Atomic::AddFloat(Subnormals::Flush),
        (AtomicOp::Add, ptx::Type::F32 | ptx::Type::F64) | (AtomicOp::AddUnflushed, _) => {
            Atomic::AddFloat(Subnormals::Keep)
        }
        (AtomicOp::Add | AtomicOp::Min | AtomicOp::Max, _) if ty.is_float() => return None,
        (AtomicOp::Add, _) => Atomic::Add,
        (AtomicOp::Min, _) if ty.is_signed() => Atomic::MinSigned,
        (AtomicOp::Min, _) => Atomic::MinUnsigned,
        (AtomicOp::Max, _) if ty.is_signed() => Atomic::MaxSigned,
        (AtomicOp::Max, _) => Atomic::MaxUnsigned,
        (AtomicOp::Inc, _) => Atomic::Increment,
        (AtomicOp::Dec, _) => Atomic::Decrement,
        (AtomicOp::And, _) => Atomic::And,
        (AtomicOp::Or, _) => Atomic::Or,
        (AtomicOp::Xor, _) => Atomic::Xor,
        (AtomicOp::Exchange, _) => Atomic::Exchange,
        (AtomicOp::CompareAndSwap, _) => Atomic::CompareAndSwap,
    })
}
