//! Asynchronous copies. Each is complete once it is issued, so it becomes plain loads and stores, or a call.

use super::Lowering;
use crate::expand::Typed;
use crate::ir::{Binary, Condition, Edge, Element, Site, Terminator, Type, Value};
use crate::ptx::{self, Access, AsyncCopy, AtomicOp, BulkCopy, BulkOperands, ClusterRegister, Ordering};
use crate::ptx::{Space, Special, TensorCopy, TensorOperands};
use ptxaot_runtime::abi::tensor::{Operation, Request};
use ptxaot_runtime::abi::{RoutineId, fault};
use std::mem::offset_of;

#[derive(Clone, Copy)]
struct Pointer {
    space: Space,
    address: Value,
    /// That of each access through it, which tells the later stages what variable it stays in.
    site: Site,
}

/// What one trip of a copying loop moves.
#[derive(Clone, Copy)]
struct Piece {
    ty: ptx::Type,
    elements: u32,
    /// Of the load, and of a store that does not reduce.
    ordering: Ordering,
    reduction: Option<AtomicOp>,
}

impl Piece {
    const BYTE: Self = Self { ty: ptx::Type::U8, elements: 1, ordering: Ordering::Weak, reduction: None };

    /// Long words take half the moves in scalar code, and half the shuffles in vectors.
    fn words(bytes: u32) -> Self {
        let ty = if bytes >= 8 { ptx::Type::B64 } else { ptx::Type::B32 };
        Self { ty, elements: bytes / ty.bytes(), ..Self::BYTE }
    }

    fn size(self) -> u32 {
        self.elements * self.ty.bytes()
    }
}

impl Lowering<'_, '_> {
    /// There is a site for each source.
    pub(super) fn async_copy(&self, copy: AsyncCopy, sources: &[Typed], sites: &[Site]) {
        let pointer =
            |space, index: usize| Pointer { space, address: sources[index].value, site: sites[index] };
        match copy {
            AsyncCopy::Small { size } => {
                let (to, from) = (pointer(Space::Shared, 0), pointer(Space::Global, 1));
                match sources.get(2) {
                    None => self.copy_piece(Piece::words(size), to, from, self.b.constant(Type::B32, 0)),
                    Some(&limit) => self.limited_copy(size, to, from, limit),
                }
            }
            AsyncCopy::Bulk(bulk) => self.bulk_copy(bulk, sources, sites),
            AsyncCopy::Tensor(tensor) => self.tensor_copy(tensor, sources, sites),
            AsyncCopy::Elements { access, reduction } => {
                let last = sources.len() - 1;
                let elements = &sources[1..last];
                self.b.set_site(sites[0]);
                self.store_or_reduce(access, reduction, sources[0].value, elements);
                let bytes = self.b.literal(Type::B32, access.ty.bytes() * elements.len() as u32);
                self.signal(pointer(access.space, last), bytes);
            }
        }
    }

    fn limited_copy(&self, size: u32, to: Pointer, from: Pointer, limit: Typed) {
        let (b, zero) = (&self.b, self.b.constant(Type::B32, 0));
        let is_count = limit.ty != ptx::Type::Pred;
        let is_short =
            if is_count { b.compare(Condition::LtUnsigned, limit.value, size) } else { limit.value };
        self.when(b.not(is_short), || self.copy_piece(Piece::words(size), to, from, zero));
        self.when(is_short, || {
            let zeros = vec![Typed { value: zero, ty: ptx::Type::B32 }; size as usize / 4];
            b.set_site(to.site);
            self.store(Access::new(to.space, ptx::Type::B32, Ordering::Weak), to.address, &zeros);
            if is_count {
                // The mask changes no count below `size`. It lets the loop fold away where the count is
                // known to be either whole or zero, as most are.
                self.count(b.and(limit.value, size - 1), 1, |at| self.copy_piece(Piece::BYTE, to, from, at));
            }
        });
    }

    fn bulk_copy(&self, bulk: BulkCopy, sources: &[Typed], sites: &[Site]) {
        let BulkOperands { to, from, size: (size, anywhere), mbarrier, blocks, bytes, ignored } =
            bulk.operands(|index| Some((sources.get(index)?.value, sites[index])));
        let (b, pointer) = (&self.b, |space, (address, site)| Pointer { space, address, site });
        let (to, from) = (pointer(bulk.to, to), pointer(bulk.from, from));
        let mbarrier = mbarrier.map(|object| pointer(Space::Shared, object));
        let (start, end) = match ignored {
            Some(((left, _), (right, _))) => (left, b.binary(Binary::MaxSigned, b.sub(size, right), left)),
            None => (b.constant(Type::B32, 0), size),
        };
        let ordering = if bulk.scope.is_some() { Ordering::Relaxed } else { Ordering::Weak };
        let copy_bytes = |to: Pointer, start: Value, end: Value| {
            b.set_site(anywhere);
            let [to, from] = [to, from]
                .map(|it| b.add(self.to_generic(it.space, it.address), b.resize(start, Type::B64, false)));
            self.routine(RoutineId::Copy, Type::VOID, &[to, from, b.sub(end, start)]);
        };
        self.each_receiver(blocks.map(|(blocks, _)| blocks), |in_block| {
            let to = Pointer { address: in_block(to.address), ..to };
            match (bytes, bulk.reduction) {
                (Some((bytes, _)), _) => self.count(size, 1, |at| {
                    let is_copied = self.has_bit(bytes, b.and(at, BulkCopy::CHUNK - 1));
                    self.when(is_copied, || self.copy_piece(Piece { ordering, ..Piece::BYTE }, to, from, at));
                }),
                (_, Some((op, ty))) => {
                    let chunk =
                        Piece { ty, elements: BulkCopy::CHUNK / ty.bytes(), ordering, reduction: Some(op) };
                    self.count(size, chunk.size(), |at| self.copy_piece(chunk, to, from, at));
                }
                _ if ordering == Ordering::Weak => copy_bytes(to, start, end),
                _ => self.count(size, BulkCopy::CHUNK, |at| {
                    let first = b.binary(Binary::MaxUnsigned, at, start);
                    let last = b.binary(Binary::MinUnsigned, b.add(at, BulkCopy::CHUNK), end);
                    let is_whole = b.eq(b.sub(last, first), BulkCopy::CHUNK);
                    let chunk = Piece { ordering, ..Piece::words(BulkCopy::CHUNK) };
                    self.when(is_whole, || self.copy_piece(chunk, to, from, at));
                    let is_partial = b.and(b.not(is_whole), b.compare(Condition::LtUnsigned, first, last));
                    self.when(is_partial, || copy_bytes(to, first, last));
                }),
            }
            if let Some(mbarrier) = mbarrier {
                self.signal(Pointer { address: in_block(mbarrier.address), ..mbarrier }, size);
            }
        });
    }

    fn tensor_copy(&self, copy: TensorCopy, sources: &[Typed], sites: &[Site]) {
        let TensorOperands { tile, map, mbarrier, coordinates, offsets, blocks } = copy.operands(sources);
        let (b, Operation { action, mode, rank }) = (&self.b, copy.0);
        let (sites, zero) = (copy.operands(sites), b.constant(Type::B32, 0));
        let mut words = Vec::from([action as u32, mode as u32, rank].map(|word| b.literal(Type::B32, word)));
        words.extend(coordinates.iter().map(|it| it.value));
        words.resize(offset_of!(Request, offsets) / 4, zero);
        words.extend(offsets.iter().map(|it| it.value));
        words.resize(size_of::<Request>() / 4, zero);

        // A coordinate's site names no variable.
        let anywhere = sites.coordinates[0];
        b.set_site(anywhere);
        let request = self.staging();
        self.store_words_at(request, Element::B32, &words);
        self.each_receiver(blocks.map(|it| it.value), |in_block| {
            let tile = self.to_generic(Space::Shared, in_block(tile.value));
            let bytes =
                self.routine(RoutineId::CopyTensor, Type::B32, &[map.value, tile, self.pointer(request, 0)]);
            self.when(b.eq(bytes, 0), || self.end_with(Terminator::Fail(fault::REFUSED, anywhere)));
            if let Some((mbarrier, &site)) = mbarrier.zip(sites.mbarrier) {
                self.signal(Pointer { space: Space::Shared, address: in_block(mbarrier.value), site }, bytes);
            }
        });
    }

    /// Builds a delivery to each block that has its bit in `blocks`, or else just one. `build` gets what turns an
    /// address into the receiver's.
    fn each_receiver(&self, blocks: Option<Value>, build: impl FnOnce(&dyn Fn(Value) -> Value)) {
        let Some(blocks) = blocks else { return build(&|address| address) };
        self.count(self.special(Special::Cluster(ClusterRegister::Blocks)), 1, |rank| {
            self.when(self.has_bit(blocks, rank), || build(&|address| self.in_block(address, rank)));
        });
    }

    /// Copies the piece that lies `at` bytes past both pointers.
    fn copy_piece(&self, piece: Piece, to: Pointer, from: Pointer, at: Value) {
        let (b, Piece { ty, elements, ordering, reduction }) = (&self.b, piece);
        let [target, source] = [to, from].map(|it| b.add(it.address, b.resize(at, b.ty(it.address), false)));
        b.set_site(from.site);
        let loaded = self.load(Access::new(from.space, ty, ordering), source, elements as usize);
        let values = Vec::from_iter(loaded.iter().map(|&it| Typed { value: self.fit(it, ty.bits()), ty }));
        let ordering = if reduction.is_some() { Ordering::Relaxed } else { ordering };
        b.set_site(to.site);
        self.store_or_reduce(Access::new(to.space, ty, ordering), reduction, target, &values);
    }

    fn store_or_reduce(&self, access: Access, reduction: Option<AtomicOp>, base: Value, elements: &[Typed]) {
        match reduction {
            None => self.store(access, base, elements),
            Some(op) => _ = self.atomic(op, access, base, elements),
        }
    }

    fn signal(&self, mbarrier: Pointer, bytes: Value) {
        self.b.set_site(mbarrier.site);
        self.complete_transactions(mbarrier.space, mbarrier.address, bytes);
    }

    fn has_bit(&self, mask: Value, index: Value) -> Value {
        let b = &self.b;
        b.ne(b.and(b.shr_unsigned(mask, index), 1), 0)
    }

    /// Builds code that runs only where `condition` holds.
    pub(super) fn when(&self, condition: Value, build: impl FnOnce()) {
        let join = self.b.add_block();
        self.b.leave_unless(condition, join);
        build();
        self.flow_into(join);
    }

    /// Builds a loop over the multiples of `step` below `end`.
    fn count(&self, end: Value, step: u32, build: impl FnOnce(Value)) {
        let (b, zero) = (&self.b, self.b.constant(Type::B32, 0));
        self.when(b.compare(Condition::LtUnsigned, zero, end), || {
            let header = b.add_block();
            let counter = b.add_param(header, Type::B32);
            b.jump(header, &[zero]);
            b.switch_to(header);
            build(counter);
            let next = b.add(counter, step);
            b.leave_if(
                b.compare(Condition::LtUnsigned, next, end),
                Edge { target: header, args: vec![next] },
            );
        });
    }
}
