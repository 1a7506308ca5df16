//! Accesses of 16 bytes at once. The IR has none, so the runtime performs them, through a buffer in local memory.

use super::Lowering;
use super::memory::MemoryRef;
use crate::ir::{Access, Args, Element, Op, SlotData, Space, Type, Value};
use crate::ptx::Ordering;
use ptxaot_runtime::abi::RoutineId;

const WIDE_BYTES: u32 = 16;

impl Lowering<'_, '_> {
    pub(super) fn load_wide(&self, memory: MemoryRef, element: Element, count: u32) -> Args {
        let is_weak = memory.access.ordering == Ordering::Weak;
        let routine = if is_weak { RoutineId::Load128 } else { RoutineId::LoadAcquire128 };
        let buffer = self.staging();
        let mut words = Args::new();
        for offset in (0..count * element.bytes()).step_by(WIDE_BYTES as usize) {
            self.transfer(routine, self.pointer(memory, offset), buffer);
            words.extend(self.load_words_at(buffer, element, WIDE_BYTES / element.bytes()));
        }
        words
    }

    pub(super) fn store_wide(&self, memory: MemoryRef, element: Element, words: &[Value]) {
        let is_weak = memory.access.ordering == Ordering::Weak;
        let routine = if is_weak { RoutineId::Store128 } else { RoutineId::StoreRelease128 };
        let buffer = self.staging();
        for (index, piece) in (0..).zip(words.chunks((WIDE_BYTES / element.bytes()) as usize)) {
            self.store_words_at(buffer, element, piece);
            self.transfer(routine, self.pointer(memory, index * WIDE_BYTES), buffer);
        }
    }

    /// Stores two words as one, if they hold what is `expected`, and gives the old ones.
    pub(super) fn swap_128(&self, memory: MemoryRef, expected: Option<[Value; 2]>, new: [Value; 2]) -> Args {
        let request = self.staging();
        let [old_low, old_high] = expected.unwrap_or(new);
        let always = self.b.constant(Type::B64, expected.is_none().into());
        let words = [self.pointer(memory, 0), old_low, old_high, new[0], new[1], always];
        self.store_words_at(request, Element::B64, &words);
        self.routine(RoutineId::CompareAndSwap128, Type::VOID, &[self.pointer(request, 0)]);
        self.load_words_at(request, Element::B64, 3)[1..].into()
    }

    fn transfer(&self, routine: RoutineId, address: Value, buffer: MemoryRef) {
        let [one_lane, no_strides] = [1, 0].map(|bits| self.b.constant(Type::B64, bits));
        self.routine(routine, Type::VOID, &[address, self.pointer(buffer, 0), one_lane, no_strides]);
    }

    /// It has room for the request of any routine.
    pub(super) fn staging(&self) -> MemoryRef {
        let add = || self.b.function_mut().slots.push(SlotData { size: 64, align: WIDE_BYTES });
        let address = self.b.emit(Op::Slot(*self.staging.get_or_init(add)), Type::B32, &[]);
        MemoryRef { access: Access::new(Space::Local, Element::B32, 0), address }
    }

    pub(super) fn pointer(&self, memory: MemoryRef, offset: u32) -> Value {
        self.host_address(
            memory.access.space,
            self.b.add(memory.address, memory.access.offset + offset as i32),
        )
    }
}
