//! Follows calls and the stack, and checks what system calls do.

use super::access::peek;
use super::bounds::{Location, Object, Request};
use super::frames::Frame;
use super::probe::Probe;
use super::races::{Agent, Class, Record};
use super::regions::Author;
use super::shadow::{Referent, Shadow, Shadows};
use crate::interp::code::{ArgumentSlot, Call, FRAME, Passing, Routine, STACK};
use crate::interp::lanes::{Lanes, Row};
use crate::interp::memory::Intent;
use crate::ptx::{Space, SystemCall};
use ptxaot_runtime::engine::device_runtime::{self, Transfer};
use ptxaot_runtime::engine::{Fault, printf};
use std::ops::Range;

const WEAK_READ: Class = Class { writes: false, observes: false, scope: None };

/// The shadows of an argument or a result, eight bytes at a time.
type Parcel = smallvec::SmallVec<[Shadow; 2]>;

impl Probe<'_> {
    /// Where the bytes of a slot are, in the frame of the activation at `base`.
    fn chunks(
        &self,
        lane: usize,
        base: usize,
        offset: u64,
        size: usize,
    ) -> impl Iterator<Item = Range<u64>> + use<> {
        let start = self.warp.memory.base(lane, Space::Local) + self.warp.rows[base + FRAME][lane] + offset;
        let end = start + size as u64;
        (start..end).step_by(8).map(move |at| at..end.min(at + 8))
    }

    /// `row` gives the shadow that a row holds.
    fn take(&self, lane: usize, base: usize, slot: ArgumentSlot, row: impl Fn(usize) -> Shadow) -> Parcel {
        let (offset, size) = match slot {
            ArgumentSlot::Row { index, .. } => return [row(index)].into_iter().collect(),
            ArgumentSlot::Frame { offset, size } => (offset, size),
        };
        // What was never stored in a parameter is padding, or a value that the compiler left open.
        self.chunks(lane, base, offset, size).map(|bytes| self.grid.shadow.load(&bytes, || None)).collect()
    }

    fn put(&mut self, lane: usize, base: usize, slot: ArgumentSlot, parcel: &[Shadow], rows: &mut [Shadows]) {
        match slot {
            ArgumentSlot::Row { index, .. } => {
                rows[index].set(lane, parcel.first().copied().unwrap_or_default())
            }
            ArgumentSlot::Frame { offset, size } => {
                for (bytes, &shadow) in self.chunks(lane, base, offset, size).zip(parcel) {
                    self.grid.shadow.store(&bytes, shadow);
                }
            }
        }
    }

    /// Gives a lane a frame that is all undefined.
    fn push_frame(&mut self, lane: usize, routine: Option<usize>, bytes: Range<u64>) {
        let (thread, start) = (self.thread(lane), self.warp.memory.base(lane, Space::Local));
        if routine.is_none_or(|routine| !self.scene.code.routines[routine].locals.is_empty()) {
            self.grid.shadow.forget(&(start + bytes.start..start + bytes.end));
        }
        self.block.stacks[thread].push(Frame { serial: self.block.last_frame, routine, bytes });
    }

    pub fn start_kernel(&mut self, lanes: Lanes) {
        lanes.each(|lane| self.push_frame(lane, Some(0), 0..self.scene.code.routines[0].frame_size));
    }

    /// The shadow of a pointer to the frames that are pushed next.
    fn next_frame(&mut self) -> Shadows {
        self.block.last_frame = self.block.last_frame.checked_add(1).unwrap_or(1);
        Shadows::Same(Shadow::Pointer(Referent::Frame(self.block.last_frame, None)))
    }

    pub fn enter(&mut self, lanes: Lanes, call: &Call, callee: &Routine) {
        let (base, inner) = (self.path.base, self.path.base + call.caller_rows);
        let routine = self.scene.code.routines.partition_point(|routine| routine.entry < callee.entry);
        let (sources, mut rows) = (self.sources(), vec![Shadows::default(); callee.rows]);
        rows[FRAME] = self.next_frame();
        for lane in lanes {
            self.push_frame(
                lane,
                Some(routine),
                self.warp.rows[inner + FRAME][lane]..self.warp.rows[inner + STACK][lane],
            );
            for (&argument, &param) in call.passing.arguments.iter().zip(&callee.params) {
                let parcel = self.take(lane, base, argument, |index| sources[index].get(lane));
                self.put(lane, inner, param, &parcel, &mut rows);
            }
        }
        self.rows_mut().activate(inner, lanes, &rows);
    }

    pub fn leave(&mut self, call: &Call, callee: &Routine) {
        let (base, inner) = (self.path.base, self.path.base + call.caller_rows);
        let mut results = vec![Shadows::default(); self.step().results.len()];
        for lane in self.path.lanes {
            for (&from, &to) in callee.results.iter().zip(&call.passing.results) {
                let parcel = self.take(lane, inner, from, |index| self.rows().row(inner + index).get(lane));
                self.put(lane, base, to, &parcel, &mut results);
            }
            self.cut_stack(lane, self.warp.rows[base + STACK][lane]);
        }
        self.write_results(self.path.lanes, &results);
    }

    pub fn cut_stack(&mut self, lane: usize, top: u64) {
        let thread = self.thread(lane);
        self.block.stacks[thread].cut(top);
    }

    pub fn alloca(&mut self, active: Lanes, sizes: &Row, align: u32) {
        self.demand(0..1, active, "is the size of an `alloca`");
        let pointer = self.next_frame();
        for lane in active {
            let top = self.warp.rows[self.path.base + STACK][lane];
            // The interpreter reports an overflow.
            if let Ok((start, end)) = self.warp.reserve(lane, top, sizes[lane], align.into()) {
                self.push_frame(lane, None, start..end);
            }
        }
        self.write_results(active, &[pointer]);
    }

    /// Checks the arguments, and all memory that the call will read. Its result becomes plain.
    pub fn call_system(
        &mut self,
        system: SystemCall,
        passing: &Passing,
        active: Lanes,
        values: &[Row],
    ) -> Result<(), Fault> {
        let (base, sources) = (self.path.base, self.sources());
        self.block.order.begin_access();
        for lane in active {
            let arguments = passing
                .arguments
                .iter()
                .flat_map(|&it| self.take(lane, base, it, |index| sources[index].get(lane)));
            if let Some(undefined) = arguments.filter_map(Shadow::undefined).next() {
                self.undefined_use(self.actor(lane), undefined, || "is passed to a system call".into());
            }
            match (system, self.warp.system_arguments(passing, values, base, lane)?) {
                (SystemCall::Vprintf, [format, arguments, ..]) => self.print(lane, format, arguments),
                (SystemCall::AssertFail, [condition, file, _, function]) => {
                    for text in [condition, file, function] {
                        self.string(lane, text);
                    }
                }
                (SystemCall::DeviceRuntime(call), [place, ..]) => {
                    self.output(lane, place, call.output_size());
                    if let Some(transfer) =
                        Transfer::of(&self.warp.request(call, passing, values, base, lane)?)
                    {
                        self.foresee(lane, transfer);
                    }
                }
                (
                    SystemCall::Malloc | SystemCall::AlignedMalloc | SystemCall::Free | SystemCall::Callback,
                    _,
                ) => {}
            }
            self.give_result(lane, passing, Shadow::Plain);
        }
        Ok(())
    }

    /// The call is about to write so many bytes, unless their address is null.
    fn output(&mut self, lane: usize, address: u64, size: usize) {
        let (space, shadow, size) = (Space::Generic, Shadow::Plain, size as u64);
        if address != 0
            && size != 0
            && let Some(spot) = self
                .locate(lane, Request { space, address, shadow, size, align: size, intent: Intent::Write })
        {
            self.record(self.actor(lane), Agent::THREAD, &spot, Class { writes: true, ..WEAK_READ }, |_| {
                false
            });
            self.store(lane, &spot, shadow, true);
        }
    }

    /// Checks the bounds of a copy or a fill that comes later. What it will write counts as defined from now on.
    fn foresee(
        &mut self,
        lane: usize,
        Transfer { to, from, width: size, height, .. }: Transfer,
    ) -> Option<()> {
        let (space, shadow) = (Space::Global, Shadow::Plain);
        let request = |address, intent| Request { space, address, shadow, size, align: 1, intent };
        for row in 0..height {
            if let Some(from) = from {
                self.locate(lane, request(from.address(row), Intent::Read))?;
            }
            let target = self.locate(lane, request(to.address(row), Intent::Write))?;
            (0..size as usize).for_each(|byte| self.store(lane, &target.element(byte, 1), shadow, true));
        }
        Some(())
    }

    fn give_result(&mut self, lane: usize, passing: &Passing, shadow: Shadow) {
        let mut results = vec![Shadows::default(); self.step().results.len()];
        for &slot in &passing.results {
            self.put(lane, self.path.base, slot, &[shadow], &mut results);
        }
        self.write_results(Lanes(1 << lane), &results);
    }

    fn print(&mut self, lane: usize, format: u64, arguments: u64) {
        let format = self.string(lane, format);
        printf::render_from(&format, arguments, &mut |address, size| {
            self.read(lane, address, size).unwrap_or(0)
        });
    }

    /// Empty for a null pointer.
    fn string(&mut self, lane: usize, start: u64) -> Vec<u8> {
        let bytes =
            (0..).take_while(|_| start != 0).map_while(|index| self.read(lane, start.wrapping_add(index), 1));
        bytes.take_while(|&byte| byte != 0).map(|byte| byte as u8).collect()
    }

    fn read(&mut self, lane: usize, address: u64, size: usize) -> Option<u64> {
        if let Some(byte) = device_runtime::error_text_at(address).filter(|_| size == 1) {
            return Some(byte.into());
        }
        let (shadow, size) = (Shadow::Plain, size as u64);
        let spot = self.locate(
            lane,
            Request { space: Space::Generic, address, shadow, size, align: 1, intent: Intent::Read },
        )?;
        self.record(self.actor(lane), Agent::THREAD, &spot, WEAK_READ, |_| false);
        if let Some(undefined) = self.load(lane, &spot, &spot).undefined() {
            self.undefined_use(self.actor(lane), undefined, || "is printed".into());
        }
        Some(peek(&spot).iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
    }

    pub fn allocate(&mut self, lane: usize, passing: &Passing, size: u64, alignment: u64) -> u64 {
        let doer = self.scene.lasting_doer(self.actor(lane));
        let start = self.grid.regions_mut().allocate(size, alignment, doer);
        if start != 0 {
            self.give_result(lane, passing, Shadow::Pointer(Referent::Heap(start)));
        }
        start
    }

    /// One that is not valid frees nothing.
    pub fn free(&mut self, lane: usize, pointer: u64) {
        let (scene, regions, actor) = (self.scene, &*self.grid.regions, self.actor(lane));
        if pointer == 0 {
            return;
        }
        let Some(region) = regions.at(pointer).or_else(|| regions.holding(pointer)) else {
            let what = || "`free` of an address that is not on the heap".into();
            return scene.bad_access(regions, actor, "invalid free", None, what);
        };
        let bytes = region.bytes.clone();
        let location =
            Location { object: Object::Region(bytes.start), offset: (pointer - bytes.start) as i64 };
        let what = || format!("`free` of {}", self.describe_location(location));
        if !region.is_heap() || pointer != bytes.start {
            return scene.bad_access(regions, actor, "invalid free", Some(location), what);
        } else if region.freed.is_some() {
            return scene.bad_access(regions, actor, "double free", Some(location), what);
        }
        let is_ordered = |earlier: &Record| self.block.order.happened_before(earlier, actor.thread.into());
        if let Some(earlier) = scene.history.unordered(&bytes, is_ordered) {
            let write = Record::new(actor, Agent::THREAD, 0, Class { writes: true, ..WEAK_READ });
            self.race((Space::Global, location), &write, &earlier, what);
        }
        scene.history.forget(&bytes);
        self.grid.signals.forget(&bytes);
        self.grid.regions_mut().free(pointer, Author::Known(scene.lasting_doer(actor).into()));
    }
}
