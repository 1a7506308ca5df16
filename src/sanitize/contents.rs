//! Moves shadows between registers and memory, and tells padding from other undefined bytes.

use super::access::{Batch, elements};
use super::bounds::{Object, Spot};
use super::findings::Check;
use super::pages::WORD;
use super::probe::Probe;
use super::races::Record;
use super::scene::Actor;
use super::shadow::{Bits, Referent, Shadow, ShadowMemory, Shadows, Undefined, smear};
use crate::interp::code::Action;
use crate::interp::lanes::{Lanes, Row, low_bits};
use crate::ptx::{AtomicOp, Op, Space};
use std::ops::Range;

/// Padding follows a member of its struct within an aligned unit of this size.
const PADDING_UNIT: u64 = 8;

/// A store of undefined bytes to global memory, which is a fault unless they turn out to be padding.
pub struct Suspect {
    actor: Actor,
    spot: Spot,
    undefined: Undefined,
}

/// What is known of the contents of an object.
#[derive(Clone, Copy)]
enum Contents<'a> {
    /// All of it is defined, and nothing is known of pointers in it.
    Plain,
    Shadowed(&'a ShadowMemory),
    /// A host's buffer, which starts at this address.
    Buffer(&'a Bits, u64),
}

impl Contents<'_> {
    /// Of up to eight bytes.
    fn undefined_bits(self, bytes: &Range<u64>) -> u64 {
        match self {
            Self::Plain => 0,
            Self::Shadowed(memory) => memory.undefined_bits(bytes),
            Self::Buffer(bits, start) => bits.undefined(bytes.start - start, bytes.end - bytes.start),
        }
    }
}

impl Probe<'_> {
    fn contents(&self, spot: &Spot) -> Contents<'_> {
        match spot.space {
            Space::Shared | Space::Local => Contents::Shadowed(&self.grid.shadow),
            _ if spot.is_heap => Contents::Shadowed(&self.grid.regions.heap),
            _ => {
                let bits = spot.location.region(&self.grid.regions).and_then(|it| it.definedness.partial());
                bits.map_or(Contents::Plain, |bits| Contents::Buffer(bits, spot.object_start()))
            }
        }
    }

    /// `operands` and `values` are the step's sources after the address.
    pub fn move_shadows(
        &mut self,
        op: &Op,
        batch: &Batch,
        operands: &[Shadows],
        values: &[Row],
        results: &mut [Shadows],
    ) {
        let plain = operands.iter().fold(batch.lanes, |lanes, shadows| shadows.plain_among(lanes));
        let done =
            if let Op::Store(_) = op { self.define(batch, plain) } else { self.finding_plain(batch, plain) };
        let elements = elements(self.step());
        for lane in batch.lanes - done {
            let spot = batch.spot(lane);
            for index in 0..elements {
                let part = spot.element(index, spot.size() / elements as u64);
                match *op {
                    Op::Load(_) => results[index].set(lane, self.load(lane, &spot, &part)),
                    Op::Store(_) => self.store(
                        lane,
                        &part,
                        operands[index].get(lane),
                        operands[0].get(lane).has_defined_start(),
                    ),
                    Op::Atomic(op, _) => {
                        let old = self.load(lane, &spot, &part);
                        let own = operands.iter().skip(index).step_by(elements).map(|it| it.get(lane));
                        self.store(lane, &part, combined(op, old, own, values[index][lane]), false);
                        results[index].set(lane, old);
                    }
                    _ => unreachable!("{op:?} is no access"),
                }
            }
        }
    }

    /// Those of `lanes` whose bytes hold nothing but plain values.
    fn finding_plain(&self, batch: &Batch, lanes: Lanes) -> Lanes {
        match self.contents(&batch.first) {
            Contents::Plain => lanes,
            Contents::Shadowed(memory) => lanes.filter(|lane| memory.is_plain(&batch.bytes(lane))),
            Contents::Buffer(bits, start) => {
                lanes.filter(|lane| bits.are_defined(batch.bytes(lane).start - start, batch.first.size()))
            }
        }
    }

    /// `lanes` store plain values. Gives them back.
    fn define(&mut self, batch: &Batch, lanes: Lanes) -> Lanes {
        if let Some(memory) = self.shadow_mut(&batch.first) {
            lanes.each(|lane| memory.define(&batch.bytes(lane)));
        } else if let Contents::Buffer(bits, start) = self.contents(&batch.first) {
            lanes.each(|lane| bits.define(batch.bytes(lane).start - start, batch.first.size()));
        }
        lanes
    }

    fn shadow_mut(&mut self, spot: &Spot) -> Option<&mut ShadowMemory> {
        match spot.space {
            Space::Shared | Space::Local => Some(&mut self.grid.shadow),
            _ if spot.is_heap => Some(&mut self.grid.regions_mut().heap),
            _ => None,
        }
    }

    /// The shadow of `part`, of up to eight bytes, of the access `whole`.
    pub fn load(&self, lane: usize, whole: &Spot, part: &Spot) -> Shadow {
        let contents = self.contents(whole);
        let first_read = || {
            self.scene.checks.has(Check::Init).then(|| Undefined {
                bits: u64::MAX,
                reader: self.actor(lane),
                location: Some(part.location),
                may_be_padding: self.may_read_padding(contents, whole) && !self.lacks_element(contents, part),
            })
        };
        match contents {
            Contents::Shadowed(memory) => memory.load(&part.bytes, first_read),
            _ => match contents.undefined_bits(&part.bytes) {
                0 => Shadow::Plain,
                bits => first_read().map_or(Shadow::Plain, |undefined| undefined.with_bits(bits)),
            },
        }
    }

    /// Padding comes in one access with the member before it, or else at a constant offset from its struct,
    /// unless a loop copies the bytes.
    fn may_read_padding(&self, contents: Contents, read: &Spot) -> bool {
        let start = read.bytes.start;
        let has_defined =
            |bytes: Range<u64>| contents.undefined_bits(&bytes) != low_bits(8 * bytes.count() as u32);
        let is_field = match self.step().action {
            Action::Plain(Op::Load(access)) => access.offset != 0 || read.size() == 1,
            Action::Plain(Op::AsyncCopy(_)) => read.size() == 1,
            _ => false,
        };
        let unit = read.object_start().max(start - start % PADDING_UNIT);
        has_defined(start..start + 1) || (is_field && has_defined(unit..start))
    }

    /// Padding is shorter than its struct's alignment, so in an array that is aligned as words are, a word that
    /// is all undefined is a missing element. A local variable is a whole frame, which says less.
    fn lacks_element(&self, contents: Contents, read: &Spot) -> bool {
        let Object::Variable(id) = read.location.object else { return false };
        let is_undefined = |word: u64| contents.undefined_bits(&(word..word + WORD)) == u32::MAX.into();
        let first_word = read.bytes.start - read.bytes.start % WORD;
        read.space == Space::Shared
            && self.scene.code.variables[&id].align == WORD
            && (first_word..read.bytes.end).step_by(WORD as usize).any(is_undefined)
    }

    /// Up to eight bytes, of an access whose first byte may be defined.
    pub fn store(&mut self, lane: usize, part: &Spot, shadow: Shadow, defined_start: bool) {
        // Only the thread itself knows its frames.
        let is_private = part.space != Space::Local && matches!(shadow, Shadow::Pointer(Referent::Frame(..)));
        if let Some(memory) = self.shadow_mut(part) {
            return memory.store(&part.bytes, if is_private { Shadow::Plain } else { shadow });
        }
        // What has been reported counts as defined from here on.
        let padding = shadow.undefined().filter(|undefined| undefined.may_be_padding);
        if let Contents::Buffer(bits, start) = self.contents(part) {
            bits.set_undefined(part.bytes.start - start, part.size(), padding.map_or(0, |it| it.bits));
        }
        if let Some(undefined) = shadow.undefined() {
            let suspect = Suspect { actor: self.actor(lane), spot: part.clone(), undefined };
            if padding.is_none() {
                self.convict(&suspect);
            } else if !defined_start {
                self.block.suspects.push(suspect);
            }
        }
    }

    /// Comes after a run of straight code, which has copied the members of a struct if it has its padding.
    pub fn try_suspects(&mut self) {
        for suspect in std::mem::take(&mut self.block.suspects) {
            let Suspect { actor, ref spot, .. } = suspect;
            // Only a loop over bytes copies a member and its padding with one instruction.
            let is_member = |write: Record| {
                (write.block, write.thread) == (actor.block, actor.thread)
                    && (write.pc != actor.pc || spot.size() == 1)
            };
            let before = spot.bytes.start - spot.bytes.start % PADDING_UNIT..spot.bytes.start;
            if !before.filter_map(|address| self.scene.history.last_write(address)).any(is_member) {
                self.convict(&suspect);
            }
        }
    }

    fn convict(&self, &Suspect { actor, ref spot, undefined }: &Suspect) {
        self.undefined_use(actor, undefined, || {
            format!("is stored at {}", self.describe_location(spot.location))
        });
    }
}

/// What an atomic operation leaves in memory. `value` is that of its first operand.
pub fn combined(op: AtomicOp, old: Shadow, mut operands: impl Iterator<Item = Shadow>, value: u64) -> Shadow {
    let first = operands.next().unwrap_or_default();
    match op {
        AtomicOp::Exchange => first,
        AtomicOp::And if first.undefined().is_none() => old.map_bits(|bits| bits & value),
        AtomicOp::Or if first.undefined().is_none() => old.map_bits(|bits| bits & !value),
        _ => smear([old, first].into_iter().chain(operands)),
    }
}
