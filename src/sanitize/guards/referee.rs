//! Answers the questions of a guarded kernel.

use super::{Guards, Hint, LONG_LOOP, Link, SLEEP, Site, TRIPS_PER_QUESTION, Target, verdict};
use crate::interp::code::Pc;
use crate::ptx::{Op, Space};
use crate::sanitize::bounds::{Extent, Request, near};
use crate::sanitize::environment::Environment;
use crate::sanitize::inspector::GIVEN_UP;
use crate::sanitize::scene::{Actor, Scene, workspace};
use crate::sanitize::shadow::Shadow;
use crate::span::Span;
use ptxaot_runtime::abi::{Context, Routine};
use ptxaot_runtime::engine::Fault;
use ptxaot_runtime::{Error, ErrorCode};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

/// The accesses that one thread is refused before its launch is given up.
const PATIENCE: u32 = 1 << 16;
/// The same for the trips of long loops that a block's threads make between them, once there is a finding.
const LOOP_PATIENCE: u32 = 1 << 26;
/// The same for the nanoseconds that one thread sleeps.
const SLEEP_PATIENCE: u32 = 1 << 30;
/// The threads whose sleeps are remembered. Nothing says when a block has ended, and far fewer are ever resident.
const MAX_SLEEPERS: usize = 1 << 20;
/// Workers share no cache line of their hints.
const HINTS_PER_LINE: usize = 128 / size_of::<Hint>();

/// Of one launch.
#[repr(C)]
pub struct Referee<'a> {
    /// What the code calls. It must come first.
    entry: Routine,
    guards: &'a Guards,
    scene: &'a Scene<'a>,
    environment: &'a Environment,
    steps: FxHashMap<Span, Pc>,
    /// Each is a [`Hint`], which only its own worker touches.
    hints: Vec<[AtomicU64; 2]>,
    hints_per_worker: usize,
    /// For each worker its last block that was refused something, and how often each of its threads was.
    refusals: Vec<Mutex<(u32, FxHashMap<u16, u32>)>>,
    /// For each block, the trips that count towards [`LOOP_PATIENCE`].
    trips: Mutex<FxHashMap<u32, u32>>,
    /// For each block and thread, the nanoseconds that count towards [`SLEEP_PATIENCE`].
    sleeps: Mutex<FxHashMap<(u32, u16), u32>>,
    given_up: OnceLock<Error>,
}

impl<'a> Referee<'a> {
    pub fn new(guards: &'a Guards, scene: &'a Scene<'a>, environment: &'a Environment) -> Self {
        let (workers, hints_per_worker) = (scene.launch.workers as usize, guards.hints + HINTS_PER_LINE);
        Self {
            entry: answer,
            guards,
            scene,
            environment,
            steps: scene.code.steps.iter().map(|step| step.span).zip(0..).collect(),
            hints: (0..workers * hints_per_worker).map(|_| Default::default()).collect(),
            hints_per_worker,
            refusals: (0..workers).map(|_| Mutex::default()).collect(),
            trips: Mutex::default(),
            sleeps: Mutex::default(),
            given_up: OnceLock::new(),
        }
    }

    /// The kernel's last argument, which is valid for as long as this is borrowed.
    pub fn argument(&self) -> Vec<u8> {
        let Link { referee, hints, stride } = Link {
            referee: std::ptr::from_ref(self).expose_provenance() as u64,
            hints: self.hints.as_ptr().expose_provenance() as u64,
            stride: (self.hints_per_worker * size_of::<Hint>()) as u64,
        };
        [referee, hints, stride].map(u64::to_ne_bytes).concat()
    }

    /// Why the kernel has trapped, if it was told to.
    pub fn given_up(&self) -> Option<Error> {
        self.given_up.get().cloned()
    }

    /// For a variable, `address` is the offset in it.
    fn judge(&self, context: &Context, site: &Site, address: u64, thread: u16) -> u64 {
        let (scene, &Site { span, reach, target, hint }) = (self.scene, site);
        let actor = Actor {
            block: scene.number_of(context.block_index.into()),
            thread,
            pc: self.steps[&span] as u32,
        };
        let (shadow, size) = (Shadow::Plain, reach.size);
        let request =
            Request { space: reach.space, address, shadow, size, align: size, intent: reach.intent };
        let regions = self.environment.regions();
        let (host, meant) = match target {
            Target::Variable(id) => {
                // Only offsets matter, so any aligned place will do for the window.
                let extent = scene
                    .variable(id, if scene.code.variables[&id].space == Space::Global { 0 } else { 1 << 40 });
                let offset = if reach.has_host_address() { address as i64 } else { (address as i32).into() };
                (extent.bytes.start.wrapping_add_signed(offset), Ok(extent))
            }
            Target::Region => match workspace(&scene.launch.options, context.env) {
                Some(bytes) if bytes.contains(&address) => return verdict::VALID,
                _ => (address, near(Extent::global(&regions, address), address, request)),
            },
        };
        let Some(spot) = scene.admit(&regions, actor, request, host, meant) else {
            return self.refuse(context.worker as usize, actor);
        };
        if target == Target::Region {
            let [start, size] = &self.hints[context.worker as usize * self.hints_per_worker + hint];
            start.store(spot.object_start(), Relaxed);
            size.store(spot.object_end - spot.object_start(), Relaxed);
        }
        verdict::VALID
    }

    fn refuse(&self, worker: usize, actor: Actor) -> u64 {
        let (block, counts) = &mut *self.refusals[worker].lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(block, actor.block) != actor.block {
            counts.clear();
        }
        let count = counts.entry(actor.thread).or_default();
        *count = count.saturating_add(1);
        if *count <= PATIENCE || !self.scene.has_failed() {
            return verdict::REFUSED;
        }
        self.give_up(actor.block, actor.thread)
    }

    /// Whether a thread may stay in a long loop, having made `new_trips` since it last asked.
    fn judge_loop(&self, context: &Context, new_trips: u32, thread: u16) -> u64 {
        if !self.scene.has_failed() {
            return verdict::VALID;
        }
        let block = self.scene.number_of(context.block_index.into());
        let mut trips = self.trips.lock().unwrap_or_else(PoisonError::into_inner);
        let trips = trips.entry(block).or_default();
        *trips = trips.saturating_add(new_trips);
        if *trips < LOOP_PATIENCE && self.given_up.get().is_none() {
            return verdict::VALID;
        }
        self.give_up(block, thread)
    }

    /// Threads sleep side by side, so their times do not add up. But each sleep is a trip, as it may take no time.
    fn judge_sleep(&self, context: &Context, nanoseconds: u32, thread: u16) -> u64 {
        if !self.scene.has_failed() {
            return verdict::VALID;
        }
        let block = self.scene.number_of(context.block_index.into());
        let mut sleeps = self.sleeps.lock().unwrap_or_else(PoisonError::into_inner);
        if sleeps.len() > MAX_SLEEPERS {
            sleeps.clear();
        }
        let slept = sleeps.entry((block, thread)).or_default();
        *slept = slept.saturating_add(nanoseconds.min(*Op::SLEEP_TIMES.end()));
        if *slept < SLEEP_PATIENCE {
            self.judge_loop(context, 1, thread)
        } else {
            self.give_up(block, thread)
        }
    }

    fn give_up(&self, block: u32, thread: u16) -> u64 {
        let (launch, fault) =
            (self.scene.launch, Fault::new(ErrorCode::BadAccess, thread.into(), 0, GIVEN_UP));
        self.given_up.get_or_init(|| launch.failure(launch.options.grid.index_of(block.into()), fault));
        verdict::GIVE_UP
    }
}

unsafe extern "C" fn answer(
    context: *mut Context,
    referee: u64,
    site: u64,
    address: u64,
    thread: u64,
) -> u64 {
    // SAFETY: the code passes on its own context, and the referee of its `Link`, which outlives the launch.
    let (context, referee) = unsafe { (&*context, &*(referee as *const Referee)) };
    match site as u32 {
        LONG_LOOP => referee.judge_loop(context, TRIPS_PER_QUESTION, thread as u16),
        SLEEP => referee.judge_sleep(context, address as u32, thread as u16),
        site => referee.judge(context, &referee.guards.sites[site as usize], address, thread as u16),
    }
}
