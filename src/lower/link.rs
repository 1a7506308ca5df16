//! Lays out local memory, and joins a kernel and the functions that it calls into one graph.
//!
//! A thread's local window holds three pointers and the kernel's slots. The stacks, whose size each launch
//! chooses, follow the windows of the whole block, so that the windows keep a constant stride. An address in
//! a stack is an offset from its thread's window, like any other. A stack grows upward.
//!
//! A frame holds the link to its caller, the words that are passed, and the function's slots. A call
//! saves the number of its site and jumps; a return dispatches on that number. So a thread can wait at
//! a cut at any depth, and threads in different frames still share lanes.

use super::calls::word_types;
use super::{KernelContext, failure};
use crate::diagnostic::Diagnostic;
use crate::ir::*;
use crate::ptx::{Axis, FunctionId};
use cranelift_entity::PrimaryMap;
use ptxaot_runtime::abi::{Context, WARP_SIZE, fault};
use rustc_hash::FxHashMap;
use std::mem::offset_of;

/// What CUDA allows a thread.
const MAX_LOCAL_SIZE: u64 = 512 * 1024;

const STACK_POINTER: i32 = 0;
const FRAME_POINTER: i32 = 4;
const STACK_LIMIT: i32 = 8;
const POINTERS_SIZE: u64 = 12;

const RETURN_SITE: i32 = 0;
const CALLERS_FRAME: i32 = 4;
const LINK_SIZE: i32 = 8;

fn local(offset: i32) -> Access {
    Access::new(Space::Local, Element::B32, offset)
}

/// Where a frame keeps an argument or a result.
pub fn word(index: i32, ty: Type) -> Access {
    Access::new(Space::Local, ty.element(), LINK_SIZE + 8 * index)
}

pub fn stack_pointer(b: &Builder) -> Value {
    b.load(local(STACK_POINTER), b.constant(Type::B32, 0))
}

pub fn set_stack_pointer(b: &Builder, value: Value) {
    b.store(local(STACK_POINTER), b.constant(Type::B32, 0), value);
}

pub fn frame_pointer(b: &Builder) -> Value {
    b.load(local(FRAME_POINTER), b.constant(Type::B32, 0))
}

fn set_frame_pointer(b: &Builder, value: Value) {
    b.store(local(FRAME_POINTER), b.constant(Type::B32, 0), value);
}

fn stack_limit(b: &Builder) -> Value {
    b.load(local(STACK_LIMIT), b.constant(Type::B32, 0))
}

/// The offset past all of a thread's local memory.
pub fn local_end(b: &Builder, scope: &KernelContext) -> Value {
    if scope.has_stack { stack_limit(b) } else { b.input(Input::LocalSize, Type::B32) }
}

/// Moves the stack pointer `size` bytes past `start`, or fails.
pub fn grow_stack(b: &Builder, start: Value, size: Value, align: u32) {
    let room = b.resize(b.sub(stack_limit(b), start), b.ty(size), false);
    b.leave_if(b.compare(Condition::LtUnsigned, room, size), failure(b, fault::STACK_OVERFLOW));
    let size = b.and(b.add(b.resize(size, Type::B32, false), align - 1), align.wrapping_neg());
    set_stack_pointer(b, b.add(start, size));
}

pub fn link(
    scope: &KernelContext,
    mut kernel: Function,
    mut callees: Vec<(FunctionId, Function)>,
) -> Result<Function, Diagnostic> {
    let aligned = |size: u64| size.next_multiple_of(scope.stack_align.into());
    let pointers = if scope.has_stack { POINTERS_SIZE } else { 0 };
    let window_size = aligned(place_slots(&mut kernel, pointers, |b| b.constant(Type::B32, 0)));
    let mut frame_sizes = FxHashMap::default();
    let mut largest_link = 0;
    for (id, callee) in &mut callees {
        let source = &scope.module.functions[*id];
        let [params, results] =
            [&source.params, &source.results].map(|list| word_types(scope.module, source, list));
        let link_size = LINK_SIZE as u64 + 8 * params.len().max(results.len()) as u64;
        largest_link = largest_link.max(link_size);
        frame_sizes.insert(*id, aligned(place_slots(callee, link_size, frame_pointer)));
    }
    let frames_size: u64 = frame_sizes.values().sum();
    // Arguments are written above the stack pointer before the callee's frame is known to fit.
    let overhang = aligned(largest_link);
    if window_size + overhang > MAX_LOCAL_SIZE {
        let span = scope.module.functions[scope.kernel.function].span;
        let message = format!(
            "this kernel needs more than the {MAX_LOCAL_SIZE} bytes of local memory that a thread may have"
        );
        return Err(Diagnostic::unsupported(span, message));
    }

    if scope.has_stack {
        let b = Builder::new(&mut kernel);
        let (body, entry) = (b.block(), b.add_block());
        b.function_mut().entry = entry;
        b.switch_to(entry);
        open_stack(&b, window_size, frames_size, overhang);
        b.jump(body, &[]);
    }
    join_functions(&mut kernel, &callees, &frame_sizes, scope.stack_align);
    let cfg = Cfg::new(&kernel);
    let size_value = kernel.constant(Type::B32, window_size);
    let resolved = |value: Value| match kernel[value].op {
        Op::Input(Input::LocalSize) => Some((value, size_value)),
        _ => None,
    };
    let resolved: FxHashMap<Value, Value> = kernel.instructions(&cfg).filter_map(resolved).collect();
    for &block in cfg.order() {
        kernel.map_uses(block, |value| resolved.get(&value).copied().unwrap_or(value));
    }
    kernel.make_reducible();
    kernel.verify("linking");
    kernel.local_size = window_size as u32;
    kernel.stack_reserve = scope.has_stack.then_some((frames_size + overhang) as u32);
    Ok(kernel)
}

/// Points the thread at its stack, which holds `frames_size` bytes more than the launch asks for, and is
/// followed by `overhang` spare ones.
fn open_stack(b: &Builder, window_size: u64, frames_size: u64, overhang: u64) {
    let word = |input| b.input(input, Type::B32);
    let thread = b.add(b.mul(word(Input::Warp), WARP_SIZE), word(Input::Lane));
    let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| word(Input::BlockSize(axis)));
    let size = b.add(word(Input::Context(offset_of!(Context, stack_size) as u16)), frames_size);
    let later_windows = b.mul(b.sub(b.mul(b.mul(x, y), z), thread), window_size);
    let earlier_stacks = b.mul(thread, b.add(size, overhang));
    let start = b.add(later_windows, earlier_stacks);
    set_stack_pointer(b, start);
    b.store(local(STACK_LIMIT), b.constant(Type::B32, 0), b.add(start, size));
}

/// Gives each slot an offset from `start` on, values that outlive a call included. Returns the end.
fn place_slots(function: &mut Function, start: u64, frame: fn(&Builder) -> Value) -> u64 {
    let homes = demote_values_across_calls(function);
    let cfg = Cfg::new(function);
    let (mut offsets, mut end) = (FxHashMap::<Slot, u64>::default(), start);
    let b = Builder::new(function);
    let mut address = |slot: Slot| {
        let SlotData { size, align } = b.function().slots[slot];
        let offset = *offsets.entry(slot).or_insert_with(|| {
            end = end.next_multiple_of(align.into()) + u64::from(size);
            end - u64::from(size)
        });
        b.add(frame(&b), offset)
    };
    b.rewrite(&cfg, |value| match b.instruction(value) {
        Instruction { op: Op::Slot(slot), .. } => address(slot),
        Instruction { op: Op::Get(variable), ty, .. } => {
            b.restored(b.load(Access::new(Space::Local, ty.element(), 0), address(homes[variable])), ty)
        }
        Instruction { op: Op::Set(variable), args, .. } => {
            let word = b.storable(args[0]);
            b.store(Access::new(Space::Local, b.ty(word).element(), 0), address(homes[variable]), word);
            b.nothing()
        }
        _ => b.append(value),
    });
    b.function_mut().variables.clear();
    end
}

/// Starts a block after each call, and turns what is live there into variables, each with a slot.
fn demote_values_across_calls(function: &mut Function) -> PrimaryMap<Variable, Slot> {
    let resumptions = function.split_after(|op| matches!(op, Op::Call(_)));
    if !resumptions.is_empty() {
        let mut is_resumption = cranelift_entity::EntitySet::new();
        for &(_, block) in &resumptions {
            is_resumption.insert(block);
        }
        let live = function.live_in(&Cfg::new(function), |block| is_resumption.contains(block));
        let variables = function.variables_for(live.values().flatten().copied());
        function.demote(&variables);
    }
    let sizes: Vec<u32> = function.variables.values().map(|ty| ty.element().bytes()).collect();
    sizes.into_iter().map(|size| function.slots.push(SlotData { size, align: size })).collect()
}

fn join_functions(
    kernel: &mut Function,
    callees: &[(FunctionId, Function)],
    frame_sizes: &FxHashMap<FunctionId, u64>,
    align: u32,
) {
    let mut blocks = Cfg::new(kernel).order().to_vec();
    let (mut entries, mut returns) = (FxHashMap::default(), Vec::new());
    for (id, callee) in callees {
        let cfg = Cfg::new(callee);
        let copies = Copies::new(callee, cfg.order(), kernel);
        copies.connect(kernel, |kernel, literal| kernel.copy_literal(&callee[literal]));
        entries.insert(*id, copies.blocks[&callee.entry]);
        for block in cfg.order().iter().map(|block| copies.blocks[block]) {
            blocks.push(block);
            if matches!(kernel[block].terminator, Terminator::Return(_)) {
                returns.push((*id, block));
            }
        }
    }

    let b = Builder::new(kernel);
    let mut sites = FxHashMap::<FunctionId, Vec<(u64, Block)>>::default();
    for block in blocks {
        let last = b.function()[block].body.last().map(|&value| b.instruction(value));
        let Some(Instruction { op: Op::Call(id), site, .. }) = last else { continue };
        b.function_mut()[block].body.pop();
        let resumption = b.function()[block].terminator.edges()[0].target;
        let sites = sites.entry(id).or_default();
        b.switch_to(block);
        b.set_site(site);
        let frame = stack_pointer(&b);
        b.store(local(RETURN_SITE), frame, b.constant(Type::B32, sites.len() as u64));
        b.store(local(CALLERS_FRAME), frame, frame_pointer(&b));
        set_frame_pointer(&b, frame);
        grow_stack(&b, frame, b.constant(Type::B32, frame_sizes[&id]), align);
        b.jump(entries[&id], &[]);
        sites.push((sites.len() as u64, resumption));
    }
    for (id, block) in returns {
        let (&(_, first), others) = sites[&id].split_first().expect("every linked function is called");
        b.switch_to(block);
        let frame = frame_pointer(&b);
        set_stack_pointer(&b, frame);
        set_frame_pointer(&b, b.load(local(CALLERS_FRAME), frame));
        b.switch(b.load(local(RETURN_SITE), frame), others, first);
    }
}
