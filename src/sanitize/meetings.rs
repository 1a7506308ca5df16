//! Checks barriers and the collectives of a warp.

use super::findings::Check;
use super::flow;
use super::probe::Probe;
use super::races::Order;
use super::scene::{Actor, Scene, Symptom};
use super::shadow::{Shadow, Shadows, Undefined, smear};
use super::wording::WRONG_MASK;
use crate::interp::code::{Action, Pc};
use crate::interp::collective::shuffle_source;
use crate::interp::lanes::{Lanes, Row, WARP_SIZE};
use crate::interp::registers::Operands;
use crate::interp::warp::{Arrival, Path, Paths};
use crate::ptx::{Barrier, Op, Vote, WarpOp};
use ptxaot_runtime::abi::MAX_WARPS;
use ptxaot_runtime::engine::Fault;
use std::array;
use std::collections::BTreeMap;

/// A set of a block's threads, warp by warp.
type Threads = [Lanes; MAX_WARPS as usize];

const DIVERGENT: &str = "divergent barrier";
const MISMATCHED: &str = "mismatched barrier";

#[derive(Default)]
pub struct Meetings {
    barriers: [Option<Gathering>; Arrival::BARRIERS],
    exited: Threads,
    /// Who has stored at each step of the kernel itself, or in a call from it, since the block's last barrier.
    stores: BTreeMap<Pc, Threads>,
}

/// Who has arrived at a barrier.
struct Gathering {
    first: Actor,
    /// The calls that the first is in, outermost first.
    callers: Vec<Pc>,
    thread_count: u64,
    waiting: Threads,
}

/// The step of the kernel itself that a path is in.
fn site(path: &Path) -> Pc {
    path.callers.first().copied().unwrap_or(path.pc)
}

fn threads(set: &Threads) -> impl Iterator<Item = usize> {
    set.iter()
        .enumerate()
        .flat_map(|(warp, lanes)| lanes.into_iter().map(move |lane| warp * WARP_SIZE + lane))
}

fn barrier_at(scene: &Scene, pc: Pc) -> Option<Barrier> {
    if let Action::Meet(Op::Barrier { kind, .. }) = scene.code.steps[pc].action { Some(kind) } else { None }
}

fn is_aligned(scene: &Scene, actor: Actor) -> bool {
    matches!(scene.code.steps[actor.pc as Pc].action, Action::Meet(Op::Barrier { aligned: true, .. }))
}

impl Meetings {
    pub fn note_store(&mut self, warp: usize, path: &Path, lanes: Lanes) {
        self.stores.entry(site(path)).or_default()[warp] |= lanes;
    }

    pub fn note_exit(&mut self, warp: usize, lanes: Lanes) {
        self.exited[warp] |= lanes;
    }

    /// A thread that went round the barrier at `site`, and the store that shows it.
    ///
    /// No one waits for a thread that has exited, so an early return is correct. But a thread that has made a
    /// store which those `waiting` still have before them did not return early: it skipped the barrier. That
    /// does not follow if the store may be two that the compiler has merged.
    fn skipper(&self, scene: &Scene, site: Pc, waiting: &Threads) -> Option<(usize, Pc)> {
        self.stores.iter().find_map(|(&store, storers)| {
            let among = |set: &Threads| threads(&array::from_fn(|warp| storers[warp] & set[warp])).next();
            let thread = among(&self.exited).filter(|_| among(waiting).is_none())?;
            (scene.lies_ahead(site, store) && !flow::may_be_merged(scene.code, site, store))
                .then_some((thread, store))
        })
    }

    /// A barrier completes.
    pub fn release(&mut self, scene: &Scene, order: &mut Order, barrier: u8) {
        let Some(Gathering { first, callers, thread_count, waiting }) =
            self.barriers[usize::from(barrier)].take()
        else {
            return;
        };
        if thread_count != 0 {
            return order.pass(barrier, threads(&waiting));
        }
        let site = callers.first().copied().unwrap_or(first.pc as Pc);
        if is_aligned(scene, first)
            && let Some((thread, store)) = self.skipper(scene, site, &waiting)
        {
            let skipper = Actor { thread: thread as u16, pc: store as u32, ..first };
            scene.find(Symptom::at(Check::Sync, DIVERGENT, first), first, |report| {
                let report = report.deed(format!("a wait at barrier {barrier}"), scene.doer(first));
                report.deed("is skipped on the way to a later store", scene.doer(skipper))
            });
        }
        self.stores.clear();
        order.synchronize_block();
    }
}

impl Gathering {
    /// Whether those at another instruction have gone round this one, or these round that. Otherwise each has a barrier
    /// of its own for the occasion, as the roles in GCC's runtime do, and a GPU counts them all alike.
    fn is_out_of_step(&self, scene: &Scene, path: &Path) -> bool {
        let own = self.callers.iter().copied().chain([self.first.pc as Pc]);
        let parting =
            own.zip(path.callers.iter().copied().chain([path.pc])).find(|(own, other)| own != other);
        parting.is_some_and(|(own, other)| scene.lies_ahead(own, other) || scene.lies_ahead(other, own))
    }
}

/// Says where each group of a block's threads waits.
pub fn explain_deadlock<'p>(
    scene: &Scene,
    block: u32,
    fault: Fault,
    warps: impl Iterator<Item = &'p Paths>,
) -> Fault {
    let mut groups: BTreeMap<Pc, (u32, usize)> = BTreeMap::new();
    for (first, paths) in (0..).step_by(WARP_SIZE).zip(warps) {
        for path in paths.iter() {
            groups.entry(path.pc).or_insert((0, first + path.lanes.first())).0 += path.lanes.len();
        }
    }
    let lines = groups.into_iter().flat_map(|(pc, (count, thread))| {
        let what = match scene.code.steps[pc].action {
            Action::Meet(Op::Barrier { .. }) => "a barrier",
            Action::Meet(Op::Matrix(_)) => "a matrix instruction, for their whole warp",
            _ => "a collective, for all lanes of its member mask",
        };
        let first = scene.doer(Actor { block, thread: thread as u16, pc: pc as u32 });
        [format!("{count} thread(s) wait at {what}"), format!("  first {}", first.description())]
    });
    let message = lines.fold(fault.message, |text, line| format!("{text}\n  {line}"));
    Fault { message, ..fault }
}

impl Probe<'_> {
    fn actor_in(&self, path: &Path, lane: usize) -> Actor {
        Actor { pc: path.pc as u32, ..self.actor(lane) }
    }

    /// `active` come to a collective with the member masks `masks`.
    pub fn check_masks(&self, active: Lanes, masks: &Row) {
        let (scene, last) = (self.scene, self.step().sources.len() - 1);
        self.demand(last..last + 1, active, "is used as a member mask");
        for (mask, lanes) in active.group_by(|lane| Lanes(masks[lane] as u32)) {
            let (outsider, other) =
                ((lanes - mask).into_iter().next(), ((active & mask) - lanes).into_iter().next());
            let Some(lane) = outsider.or(other.map(|_| lanes.first())) else { continue };
            let (actor, mask) = (self.actor(lane), mask.0);
            scene.find(Symptom::at(Check::Sync, WRONG_MASK, actor), actor, |report| {
                match (outsider, other) {
                    (None, Some(other)) => report
                        .deed(format!("the mask {mask:#010x} names lane {other}"), scene.doer(actor))
                        .deed(
                            format!("but that lane's mask is {:#010x}", masks[other]),
                            scene.doer(self.actor(other)),
                        ),
                    _ => report.deed(
                        format!("the mask {mask:#010x} leaves out the thread's own lane, {lane}"),
                        scene.doer(actor),
                    ),
                }
            });
        }
    }

    /// The lanes of `group` perform a collective whose mask names `members`.
    pub fn exchange(
        &mut self,
        paths: &Paths,
        op: WarpOp,
        members: Lanes,
        group: Lanes,
        operands: &mut Operands,
    ) {
        let warp = self.warp_index();
        if op == WarpOp::Sync {
            self.block.order.synchronize_lanes(warp * WARP_SIZE, members);
            return;
        }
        if op != WarpOp::ActiveMask {
            self.block.order.exchange(warp * WARP_SIZE, group);
        }
        let steps = &self.scene.code.steps;
        let parts =
            || paths.iter().map(|path| (path, path.lanes & group)).filter(|(_, lanes)| !lanes.is_empty());
        let mut offered = Shadows::default();
        if !matches!(op, WarpOp::ActiveMask | WarpOp::Elect) {
            for (path, lanes) in parts() {
                let shadows = self.rows().read(path.base, &steps[path.pc].sources[0]);
                lanes.each(|lane| offered.set(lane, shadows.get(lane)));
            }
        }
        let mixed = smear(group.into_iter().map(|lane| offered.get(lane)));
        for (path, lanes) in parts() {
            let mut results = [Shadows::Same(mixed), Shadows::Same(mixed)];
            if let WarpOp::Shuffle(mode) = op {
                let (values, _) = self.warp.fetch(path.base, &steps[path.pc], operands);
                let steering =
                    [1, 2].map(|index| self.rows().read(path.base, &steps[path.pc].sources[index]));
                results = Default::default();
                for lane in lanes {
                    let source = shuffle_source(mode, lane, values[1][lane], values[2][lane]).unwrap_or(lane);
                    let reader = self.actor_in(path, lane);
                    let shadow = match smear(steering.iter().map(|it| it.get(lane))) {
                        Shadow::Plain if group.contains(source) => offered.get(source),
                        Shadow::Plain => Shadow::Undefined(Undefined {
                            bits: u64::MAX,
                            reader,
                            location: None,
                            may_be_padding: false,
                        }),
                        undefined => undefined,
                    };
                    results[0].set(lane, shadow);
                }
            } else if op == WarpOp::Vote(Vote::Ballot) {
                let doubtful = group.filter(|lane| offered.get(lane).undefined().is_some());
                results[0] = Shadows::Same(mixed.map_bits(|_| doubtful.0.into()));
            }
            for (target, shadows) in steps[path.pc].results.iter().zip(&results) {
                self.rows_mut().write(path.base, target, lanes, shadows);
            }
        }
    }

    pub fn arrive(&mut self, paths: &Paths, &Arrival { barrier, thread_count, .. }: &Arrival) {
        let (scene, warp, own) = (self.scene, self.warp_index(), self.actor(self.path.lanes.first()));
        let gathering = &self.block.meetings.barriers[usize::from(barrier)];
        let (first, first_count) =
            gathering.as_ref().map_or((own, thread_count), |it| (it.first, it.thread_count));
        let reduces = |actor: Actor| {
            !matches!(barrier_at(scene, actor.pc as Pc), Some(Barrier::Sync | Barrier::Arrive))
        };
        for path in paths.iter() {
            let actor = self.actor_in(path, path.lanes.first());
            let differs =
                |other: Actor| actor.pc != other.pc && is_aligned(scene, actor) && is_aligned(scene, other);
            let (title, how, other) = if differs(own) {
                (DIVERGENT, "at another instruction".into(), own)
            } else if thread_count != first_count {
                let count = if first_count == 0 {
                    "no thread count".into()
                } else {
                    format!("the thread count {first_count}")
                };
                (MISMATCHED, format!("with {count}"), first)
            } else if reduces(actor) != reduces(first) {
                (MISMATCHED, "of which only one is a reduction".into(), first)
            } else if thread_count == 0
                && differs(first)
                && gathering.as_ref().is_some_and(|it| it.is_out_of_step(scene, path))
            {
                // With a thread count, warps may take different parts.
                (DIVERGENT, "at another instruction".into(), first)
            } else {
                continue;
            };
            scene.find(Symptom::between(Check::Sync, title, actor, other), actor, |report| {
                let report = report.deed(format!("an arrival at barrier {barrier}"), scene.doer(actor));
                report.deed(format!("meets one {how}"), scene.doer(other))
            });
        }
        let new = || Gathering {
            first,
            callers: self.path.callers.clone(),
            thread_count,
            waiting: Threads::default(),
        };
        let gathering = self.block.meetings.barriers[usize::from(barrier)].get_or_insert_with(new);
        gathering.waiting[warp] = paths.lanes(|path| barrier_at(scene, path.pc) != Some(Barrier::Arrive));
        if thread_count != 0 {
            self.block.order.arrive(barrier, warp * WARP_SIZE);
        }
    }
}
