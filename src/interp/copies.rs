//! Asynchronous copies. Each is complete once it is issued.

use super::atomic;
use super::cluster::in_block;
use super::code::Step;
use super::lanes::{Lanes, Row, WARP_SIZE};
use super::mbarrier::MbarrierPointer;
use super::memory::{Intent, Memory};
use crate::ptx::{
    AsyncCopy, AtomicOp, BulkCopy, BulkOperands, Scope, Space, TensorCopy, TensorOperands, Type,
};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::tensor::{Element, Request, TensorMap};
use ptxaot_runtime::engine::tensor::{Traversal, round_to_tf32};
use ptxaot_runtime::engine::{Fault, wide};
use smallvec::{SmallVec, smallvec};
use std::array;

/// The most bytes in a [`Piece`].
pub const MAX_PIECE: usize = BulkCopy::CHUNK as usize;

pub type Deliveries = SmallVec<[Delivery; 1]>;

/// What one lane's copy from memory does to one block, or to global memory.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub to: (Space, u64),
    pub from: (Space, u64),
    size: u64,
    /// The leading bytes that are read.
    used: u64,
    /// What each 16 of the other bits become.
    fill: u16,
    change: Option<Change>,
    /// A bit for each byte of a chunk that is copied, unless all are.
    byte_mask: Option<u64>,
    /// How many bytes at the start and at the end are left alone.
    ignored: (u64, u64),
    /// The threads that see each chunk move at once.
    pub scope: Option<Scope>,
    pub reduction: Option<(AtomicOp, Type)>,
    /// The shared address of the object that is told of it.
    pub mbarrier: Option<u64>,
    pub is_multicast: bool,
}

/// What a tensor copy does to the bytes that it has read.
#[derive(Clone, Copy)]
enum Change {
    RoundToTf32,
    /// Joins the low six bits of two bytes, and keeps eight of those from this one up.
    PackSixBits(u64),
}

/// The bytes of a [`Delivery`] that move together.
#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: u64,
    /// Also its alignment.
    pub size: usize,
    /// As [`Delivery::used`].
    pub used: usize,
}

impl Delivery {
    fn new(to: (Space, u64), from: (Space, u64), size: u64) -> Self {
        Self {
            to,
            from,
            size,
            used: size,
            fill: 0,
            change: None,
            byte_mask: None,
            ignored: (0, 0),
            scope: None,
            reduction: None,
            mbarrier: None,
            is_multicast: false,
        }
    }

    /// The same delivery to each block that has its bit in `blocks`, or else itself.
    fn multicast(self, blocks: Option<u64>, memory: &Memory) -> Deliveries {
        let Some(blocks) = blocks else { return smallvec![self] };
        let ranks = (0..u64::from(memory.cluster.blocks)).filter(|rank| blocks >> rank & 1 != 0);
        let to_block = |rank| Self {
            to: (Space::Shared, in_block(self.to.1, rank)),
            mbarrier: self.mbarrier.map(|object| in_block(object, rank)),
            is_multicast: true,
            ..self
        };
        ranks.map(to_block).collect()
    }

    /// Turns what has been read of a piece into what is written.
    pub fn convert(self, bytes: &mut [u8]) {
        match self.change {
            None => {}
            Some(Change::RoundToTf32) => round_to_tf32(bytes),
            Some(Change::PackSixBits(first)) => {
                let joined = u16::from(bytes[1] & 0x3f) << 6 | u16::from(bytes[0] & 0x3f);
                bytes.copy_from_slice(&[(joined >> first) as u8, 0]);
            }
        }
    }

    pub fn pieces(self) -> impl Iterator<Item = Piece> {
        let chunk = self.size.clamp(1, MAX_PIECE as u64);
        let (first, end) = (self.ignored.0, self.size.saturating_sub(self.ignored.1));
        let is_copied = move |offset: &u64| {
            let is_masked = self.byte_mask.is_some_and(|mask| mask >> (offset % MAX_PIECE as u64) & 1 == 0);
            (first..end).contains(offset) && !is_masked
        };
        (0..self.size).step_by(chunk as usize).flat_map(move |start| {
            let is_whole = self.byte_mask.is_none() && first <= start && start + chunk <= end;
            let size = if is_whole { chunk } else { 1 };
            (start..start + chunk).step_by(size as usize).filter(is_copied).map(move |offset| Piece {
                offset,
                size: size as usize,
                used: match self.change {
                    Some(Change::PackSixBits(_)) => 2,
                    _ => self.used.saturating_sub(offset).min(size) as usize,
                },
            })
        })
    }
}

/// What a lane's copy from memory comes to. `sources` are those of `step`.
pub fn deliveries(
    copy: AsyncCopy,
    step: &Step,
    memory: &Memory,
    sources: &[Row],
    lane: usize,
) -> Result<Deliveries, Fault> {
    let source = |index: usize| sources.get(index).map(|row| row[lane]);
    Ok(match copy {
        AsyncCopy::Small { size } => {
            let size = u64::from(size);
            let used = match source(2) {
                None => size,
                Some(ignores) if step.sources[2].ty == Type::Pred => size * u64::from(ignores == 0),
                Some(count) => count.min(size),
            };
            let (to, from) = ((Space::Shared, sources[0][lane]), (Space::Global, sources[1][lane]));
            smallvec![Delivery { used, ..Delivery::new(to, from, size) }]
        }
        AsyncCopy::Bulk(bulk) => {
            let BulkOperands { to, from, size, mbarrier, blocks, bytes, ignored } = bulk.operands(source);
            let delivery = Delivery {
                byte_mask: bytes,
                ignored: ignored.unwrap_or_default(),
                scope: bulk.scope,
                reduction: bulk.reduction,
                mbarrier,
                ..Delivery::new((bulk.to, to), (bulk.from, from), size)
            };
            delivery.multicast(blocks, memory)
        }
        AsyncCopy::Tensor(tensor) => tensor_deliveries(tensor, memory, sources, lane)?,
        AsyncCopy::Elements { .. } => unreachable!("it copies from registers"),
    })
}

fn tensor_deliveries(
    copy: TensorCopy,
    memory: &Memory,
    sources: &[Row],
    lane: usize,
) -> Result<Deliveries, Fault> {
    let TensorOperands { tile, map, mbarrier, coordinates, offsets, blocks } = copy.operands(sources);
    let map = memory.locate(lane, Space::Generic, map[lane], size_of::<TensorMap>(), Intent::Read)?;
    // SAFETY: located memory is valid, and any bytes are a map.
    let map = unsafe { map.cast::<TensorMap>().read_unaligned() };
    let request = Request {
        operation: copy.0,
        coordinates: array::from_fn(|axis| coordinates.get(axis).map_or(0, |row| row[lane] as i32)),
        offsets: array::from_fn(|axis| offsets.get(axis).map_or(0, |row| row[lane] as u32)),
    };
    let refuse = |objection| memory.fault(lane, ErrorCode::InvalidOperation, objection);
    let traversal = Traversal::new(&map, &request, tile[lane]).map_err(refuse)?;
    // Else the list below could fill the host's memory.
    let last_byte = tile[lane].wrapping_add(traversal.bytes().min(u32::MAX as u64 / 2) - 1);
    memory.locate(lane, Space::Shared, last_byte, 1, Intent::Read)?;

    let reduction = copy.reduction().map(|op| tensor_reduction(op, traversal.element));
    let mut deliveries = Deliveries::new();
    traversal.for_each(|piece| {
        let (shared, global) = ((Space::Shared, piece.shared), (Space::Global, piece.global.unwrap_or(0)));
        let (size, is_inside) = (piece.size as u64, piece.global.is_some());
        if copy.loads() {
            let delivery = Delivery {
                used: if is_inside { size } else { 0 },
                fill: traversal.fill(),
                change: traversal.rounds().then_some(Change::RoundToTf32),
                mbarrier: mbarrier.map(|row| row[lane]),
                ..Delivery::new(shared, global, size)
            };
            deliveries.extend(delivery.multicast(blocks.map(|row| row[lane]), memory));
        } else if is_inside && traversal.packs() {
            deliveries.extend((0..size).map(|byte| {
                let (element, first) = (8 * byte / 6, 8 * byte % 6);
                let delivery = Delivery::new((global.0, global.1 + byte), (shared.0, shared.1 + element), 1);
                Delivery { change: Some(Change::PackSixBits(first)), ..delivery }
            }));
        } else if is_inside {
            deliveries.push(Delivery { reduction, ..Delivery::new(global, shared, size) });
        }
    });
    Ok(deliveries)
}

fn tensor_reduction(op: AtomicOp, element: Element) -> (AtomicOp, Type) {
    match element {
        Element::F32 | Element::Tf32 => (AtomicOp::AddUnflushed, Type::F32),
        Element::F32Flushed | Element::Tf32Flushed => (op, Type::F32),
        Element::F16 => (op, Type::F16),
        Element::Bf16 => (op, Type::Bf16),
        Element::F64 => (op, Type::F64),
        Element::U32 => (op, Type::U32),
        Element::S32 => (op, Type::S32),
        Element::U64 => (op, Type::U64),
        Element::S64 => (op, Type::S64),
        _ => unreachable!("a traversal admits no reduction of {element:?}"),
    }
}

pub fn execute(
    copy: AsyncCopy,
    step: &Step,
    memory: &Memory,
    active: Lanes,
    sources: &[Row],
) -> Result<(), Fault> {
    if let AsyncCopy::Elements { access, reduction } = copy {
        let [bases, elements @ .., mbarriers] = sources else { unreachable!("it has two addresses") };
        match reduction {
            None => memory.store(access, active, bases, elements)?,
            Some(op) => atomic::execute(op, access, memory, active, &sources[..2], &mut [[0; WARP_SIZE]])?,
        }
        let bytes = u64::from(access.ty.bytes()) * elements.len() as u64;
        for lane in active {
            MbarrierPointer { memory, lane, space: access.space, address: mbarriers[lane] }
                .complete_transactions(bytes)?;
        }
        return Ok(());
    }
    for lane in active {
        for delivery in deliveries(copy, step, memory, sources, lane)? {
            deliver(delivery, memory, lane)?;
        }
    }
    Ok(())
}

fn deliver(delivery: Delivery, memory: &Memory, lane: usize) -> Result<(), Fault> {
    let Delivery { to: (to_space, to), from: (from_space, from), .. } = delivery;
    for Piece { offset, size, used } in delivery.pieces() {
        if delivery.scope.is_some() && size == MAX_PIECE {
            let locate = |space, base: u64| {
                memory.locate(lane, space, base.wrapping_add(offset), size, Intent::Update)
            };
            let (target, source) = (locate(to_space, to)?, locate(from_space, from)?);
            // SAFETY: located memory is valid, and aligned for an update.
            unsafe { wide::store(target.cast(), wide::load(source.cast())) };
            continue;
        }
        let mut bytes: [u8; MAX_PIECE] = array::from_fn(|index| delivery.fill.to_le_bytes()[index % 2]);
        if used != 0 {
            memory.read(lane, from_space, from.wrapping_add(offset), &mut bytes[..used])?;
        }
        delivery.convert(&mut bytes[..used]);
        let (target, bytes) = (to.wrapping_add(offset), &bytes[..size]);
        match delivery.reduction {
            None => memory.write(lane, to_space, target, bytes)?,
            Some((op, ty)) => atomic::reduce_bytes(op, ty, memory, lane, to_space, target, bytes)?,
        }
    }
    if let Some(address) = delivery.mbarrier {
        MbarrierPointer { memory, lane, space: Space::Shared, address }
            .complete_transactions(delivery.size)?;
    }
    Ok(())
}

/// The number that up to eight bytes of memory hold.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
}
