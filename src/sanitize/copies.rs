//! Checks asynchronous copies. Their accesses are those of an [`Agent`], which only a wait orders before anything.

use super::access::peek;
use super::bounds::{Request, Spot};
use super::contents::combined;
use super::findings::Check;
use super::probe::Probe;
use super::races::{Agent, Class, Record};
use super::scene::Symptom;
use super::shadow::{Shadow, Shadows};
use crate::interp::copies::{self, Delivery, MAX_PIECE, Piece, little_endian};
use crate::interp::lanes::{Lanes, Row};
use crate::interp::memory::Intent;
use crate::ptx::{Access, AsyncCopy, AtomicOp, Queue, Scope, Space};
use ptxaot_runtime::abi::tensor::{ALIGN as TENSOR_MAP_ALIGN, TensorMap};
use rustc_hash::FxHashMap;

/// A copy that does not reduce moves words, whose shadows it keeps apart.
const WORD: u64 = 4;

const READ: Class = Class { writes: false, observes: false, scope: None };
const WRITE: Class = Class { writes: true, ..READ };
const STRONG_WRITE: Class = Class { scope: Some(Scope::Device), ..WRITE };

/// What the step's earlier lanes are about to store, by host address.
type PendingStores = FxHashMap<u64, [u8; MAX_PIECE]>;

/// One lane's [`Delivery`], as the checks see it.
struct Transfer {
    lane: usize,
    delivery: Delivery,
    /// The shadows of its two addresses.
    to: Shadow,
    from: Shadow,
    reader: Agent,
    writer: Agent,
}

impl Probe<'_> {
    /// `values` are the step's sources.
    pub fn copy(&mut self, copy: AsyncCopy, active: Lanes, values: &[Row]) {
        self.block.order.begin_access();
        if let AsyncCopy::Elements { access, reduction } = copy {
            return self.copy_elements(access, reduction, active, values);
        }
        let shadows = self.sources();
        let mbarrier = copy.mbarrier_source();
        for index in (2..values.len()).filter(|&index| Some(index) != mbarrier) {
            self.demand(index..index + 1, active, "decides what is copied");
        }
        let mut stores = PendingStores::default();
        for lane in active {
            let mut ends = [0, 1].map(|index| shadows[index].get(lane));
            if let AsyncCopy::Tensor(tensor) = copy {
                let map = usize::from(tensor.loads());
                if self.locate_tensor_map(lane, values[map][lane], ends[map]).is_none() {
                    continue;
                }
                ends[map] = Shadow::Mixed;
            }
            // The interpreter reports a copy that makes no sense.
            for delivery in
                copies::deliveries(copy, self.step(), &self.warp.memory, values, lane).into_iter().flatten()
            {
                // An address in another block no longer points into the variable that it came from.
                let address = |shadow| match shadow {
                    Shadow::Pointer(_) if delivery.is_multicast => Shadow::Mixed,
                    shadow => shadow,
                };
                let (to, from) = (address(ends[0]), ends[1]);
                let transfer = |reader, writer| Transfer { lane, delivery, to, from, reader, writer };
                match (copy.queue(), delivery.mbarrier.zip(mbarrier)) {
                    (Some(queue), _) => {
                        self.transfer(
                            &transfer(Agent::of(queue, false), Agent::of(queue, true)),
                            &mut stores,
                        );
                    }
                    (None, Some((object, index))) => {
                        let shadow = address(shadows[index].get(lane));
                        let object =
                            self.locate_mbarrier(lane, Space::Shared, object, shadow, Intent::Update);
                        let Some(object) = object else { continue };
                        let agent = self.block.order.mbarrier_agent(object.bytes.start);
                        self.transfer(&transfer(agent, agent), &mut stores);
                        self.complete_on_mbarrier(lane, &object, agent);
                    }
                    (None, None) => unreachable!("a copy that joins no group names an `mbarrier`"),
                }
            }
        }
    }

    fn locate_tensor_map(&mut self, lane: usize, address: u64, shadow: Shadow) -> Option<Spot> {
        let (space, size, intent) = (Space::Generic, size_of::<TensorMap>() as u64, Intent::Read);
        self.locate(lane, Request { space, address, shadow, size, align: TENSOR_MAP_ALIGN, intent })
    }

    /// It ends at the first piece that is not valid.
    fn transfer(&mut self, transfer: &Transfer, stores: &mut PendingStores) -> Option<()> {
        let &Transfer { lane, delivery, .. } = transfer;
        for piece in delivery.pieces() {
            let source = if piece.used == 0 { None } else { Some(self.read_piece(transfer, piece)?) };
            let mut bytes = [0; MAX_PIECE];
            if let Some(source) = &source {
                bytes[..piece.used].copy_from_slice(peek(source));
                delivery.convert(&mut bytes[..piece.used]);
            }
            let target = self.write_piece(transfer, piece, bytes, stores)?;

            let width = delivery.reduction.map_or(WORD, |(_, ty)| ty.bytes().into());
            let mut defined_start = true;
            for (index, element) in bytes[..piece.size].chunks(width as usize).enumerate() {
                let shadow = match &source {
                    Some(source) if index as u64 * width < source.size() => {
                        self.load(lane, source, &source.element(index, width))
                    }
                    _ => Shadow::Plain,
                };
                if index == 0 {
                    defined_start = shadow.has_defined_start();
                }
                match delivery.reduction {
                    None => self.store(lane, &target.element(index, width), shadow, defined_start),
                    Some((op, _)) => {
                        self.reduce(
                            lane,
                            op,
                            &target,
                            &target.element(index, width),
                            shadow,
                            little_endian(element),
                        );
                    }
                }
            }
        }
        Some(())
    }

    fn read_piece(&mut self, transfer: &Transfer, piece: Piece) -> Option<Spot> {
        let &Transfer { lane, delivery: delivery @ Delivery { from: (space, base), .. }, reader, .. } =
            transfer;
        let request = Request {
            space,
            address: base.wrapping_add(piece.offset),
            shadow: transfer.from,
            size: piece.used as u64,
            align: if piece.used == piece.size { piece.size as u64 } else { 1 },
            intent: Intent::Read,
        };
        let spot = self.locate(lane, request)?;
        if reader == Agent::of(Queue::BulkCopies, false) {
            let record = Record::new(self.actor(lane), reader, self.block.order.now, READ);
            self.block.last_bulk_reads.insert(self.thread(lane), (record, spot.location));
        }
        self.record(self.actor(lane), reader, &spot, Class { scope: delivery.scope, ..READ }, |_| false);
        Some(spot)
    }

    fn write_piece(
        &mut self,
        transfer: &Transfer,
        piece: Piece,
        bytes: [u8; MAX_PIECE],
        stores: &mut PendingStores,
    ) -> Option<Spot> {
        let &Transfer { lane, delivery: Delivery { to: (space, base), reduction, scope, .. }, .. } = transfer;
        let (intent, class) = if reduction.is_some() {
            (Intent::Update, STRONG_WRITE)
        } else {
            (Intent::Write, Class { scope, ..WRITE })
        };
        let (address, size) = (base.wrapping_add(piece.offset), piece.size as u64);
        let spot =
            self.locate(lane, Request { space, address, shadow: transfer.to, size, align: size, intent })?;
        let pending = stores.insert(spot.bytes.start, bytes);
        let repeats =
            |_: &Record| pending.map_or_else(|| peek(&spot) == &bytes[..piece.size], |it| it == bytes);
        self.record(self.actor(lane), transfer.writer, &spot, class, repeats);
        Some(spot)
    }

    /// `st.async` and `red.async`.
    fn copy_elements(&mut self, access: Access, reduction: Option<AtomicOp>, active: Lanes, values: &[Row]) {
        let shadows = self.sources();
        let [base, elements @ .., mbarrier]: &[Shadows] = &shadows else {
            unreachable!("it has two addresses")
        };
        let (space, width) = (access.space, u64::from(access.ty.bytes()));
        let size = width * elements.len() as u64;
        let intent = if reduction.is_some() { Intent::Update } else { Intent::Write };
        for lane in active {
            let address = values[0][lane].wrapping_add_signed(access.offset);
            let request = Request { space, address, shadow: base.get(lane), size, align: size, intent };
            let Some(target) = self.locate(lane, request) else { continue };
            let object = values[values.len() - 1][lane];
            let Some(object) = self.locate_mbarrier(lane, space, object, mbarrier.get(lane), Intent::Update)
            else {
                continue;
            };
            let agent = self.block.order.mbarrier_agent(object.bytes.start);
            self.record(self.actor(lane), agent, &target, STRONG_WRITE, |_| false);
            for (index, element) in elements.iter().enumerate() {
                let (part, shadow) = (target.element(index, width), element.get(lane));
                match reduction {
                    None => self.store(lane, &part, shadow, elements[0].get(lane).has_defined_start()),
                    Some(op) => self.reduce(lane, op, &target, &part, shadow, values[1 + index][lane]),
                }
            }
            self.complete_on_mbarrier(lane, &object, agent);
        }
    }

    /// Combines `part` of the access `whole` with an operand of this shadow and value.
    fn reduce(&mut self, lane: usize, op: AtomicOp, whole: &Spot, part: &Spot, shadow: Shadow, value: u64) {
        let new = combined(op, self.load(lane, whole, part), [shadow].into_iter(), value);
        self.store(lane, part, new, false)
    }

    /// Only the thread that starts a bulk store can keep the block's shared memory alive for it.
    pub fn check_copies_at_exit(&self, lane: usize) {
        let (scene, thread, actor) = (self.scene, self.thread(lane), self.actor(lane));
        let Some((read, location)) = self.block.last_bulk_reads.get(&thread) else { return };
        if !self.block.order.happened_before(read, thread) {
            let symptom = Symptom::between(Check::Races, "missing wait for a bulk copy", actor, read.actor());
            scene.find(symptom, actor, |report| {
                let place = self.describe_location(*location);
                let what = format!("may come before the end of an asynchronous read at {place}");
                report.deed("an exit", scene.doer(actor)).deed(what, scene.doer(read.actor()))
            });
        }
    }
}
