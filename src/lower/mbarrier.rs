//! `mbarrier` objects, as words that are changed by atomic additions and watched by polling.
//!
//! [`MbarrierOp`] gives the word's fields. The accesses are strong, so the later stages make a loop around a
//! test yield, as they do any other that polls.

use super::{Lowering, single};
use crate::expand::Typed;
use crate::ir::{Args, Type, Value};
use crate::ptx::{self, Access, AtomicOp, MbarrierOp, Ordering, Space};
use ptxaot_runtime::abi::CutKind;

// One unit of each field.
const PENDING: u64 = 1;
const EXPECTED: u64 = 1 << 20;
const TRANSACTIONS: u64 = 1 << 40;
const PHASE: u64 = 1 << 63;

const NO_TRANSACTIONS: u64 = TRANSACTIONS << 21;
/// The fields that hold a phase open.
const OUTSTANDING: u64 = MbarrierOp::MAX_COUNT | (MbarrierOp::LAYOUT - TRANSACTIONS);

impl Lowering<'_, '_> {
    pub(super) fn mbarrier(&self, op: MbarrierOp, space: Space, sources: &[Typed]) -> Args {
        let (b, object) = (&self.b, sources[0].value);
        let times = |unit: u64| self.scaled(sources[1].value, unit);
        match op {
            MbarrierOp::Init => {
                let empty = b.add(self.scaled(sources[2].value, MbarrierOp::LAYOUT), NO_TRANSACTIONS);
                let state = word(b.add(times(PENDING + EXPECTED), empty));
                self.store(Access::new(space, ptx::Type::U64, Ordering::Weak), object, &[state]);
            }
            MbarrierOp::ExpectTransactions => _ = self.update_mbarrier(space, object, times(TRANSACTIONS)),
            MbarrierOp::CompleteTransactions => self.complete_transactions(space, object, sources[1].value),
            MbarrierOp::Arrive { drops, expects, .. } => {
                let arrival = if drops { PENDING + EXPECTED } else { PENDING }.wrapping_neg();
                let change = if expects { b.add(times(TRANSACTIONS), arrival) } else { times(arrival) };
                return single(self.update_mbarrier(space, object, change));
            }
            // The copies are complete, so the arrival takes back the increment at once.
            MbarrierOp::ArriveAfterCopies { increments: true } => {}
            MbarrierOp::ArriveAfterCopies { increments: false } => {
                self.update_mbarrier(space, object, b.constant(Type::B64, PENDING.wrapping_neg()));
            }
            MbarrierOp::Test { by_parity, suspends, .. } => {
                let awaited = if by_parity { times(PHASE) } else { sources[1].value };
                let has_ended = || {
                    let state =
                        self.load(Access::new(space, ptx::Type::U64, Ordering::Acquire), object, 1)[0];
                    b.is_negative(b.xor(state, awaited))
                };
                if suspends {
                    self.when(b.not(has_ended()), || _ = self.meet(CutKind::Yield, [], &[]));
                }
                return single(has_ended());
            }
        }
        Args::new()
    }

    pub(super) fn pending_count(&self, state: Value) -> Value {
        self.b.and(state, MbarrierOp::MAX_COUNT)
    }

    /// Tells the object that `bytes` have been copied.
    pub(super) fn complete_transactions(&self, space: Space, object: Value, bytes: Value) {
        self.update_mbarrier(space, object, self.scaled(bytes, TRANSACTIONS.wrapping_neg()));
    }

    /// Adds `change` to the object, starts the next phase if that completes this one, and gives the old state.
    fn update_mbarrier(&self, space: Space, object: Value, change: Value) -> Value {
        let (b, access) = (&self.b, Access::new(space, ptx::Type::U64, Ordering::Release));
        let add = |amount| self.atomic(AtomicOp::Add, access, object, &[word(amount)])[0];
        let old = add(change);
        let new = b.add(old, change);
        let was_open = b.ne(b.and(old, OUTSTANDING), NO_TRANSACTIONS);
        let is_complete = b.eq(b.and(new, OUTSTANDING), NO_TRANSACTIONS);
        self.when(b.and(was_open, is_complete), || {
            let expected = b.and(b.shr_unsigned(new, EXPECTED.ilog2()), MbarrierOp::MAX_COUNT);
            add(b.add(expected, PHASE));
        });
        old
    }

    /// `count * unit`, in 64 bits.
    fn scaled(&self, count: Value, unit: u64) -> Value {
        self.b.mul(self.b.resize(count, Type::B64, false), unit)
    }
}

fn word(value: Value) -> Typed {
    Typed { value, ty: ptx::Type::U64 }
}
