//! The loop over lane groups, and all that it reads from the runtime or tells it.

use crate::ir::*;
use crate::ptx::Axis;
use ptxaot_runtime::abi::{self, Context, MAX_WARPS, WARP_SIZE, outcome};
use std::mem::offset_of;

pub struct Group {
    context: Value,
    /// Points to the current [`abi::Group`].
    current: Value,
    end: Value,
    outcome: Variable,
    /// Where it has been read ahead.
    thread_x: Option<Value>,
    local_size: u32,
    prologue: Block,
    header: Block,
    /// Where the group's last lanes go when they are done.
    pub done: Block,
}

impl Group {
    /// Starts the loop, and leaves the builder in it.
    pub fn open(b: &Builder, local_size: u32) -> Self {
        let prologue = b.block();
        let [context, first, end] = [(); 3].map(|()| b.add_param(prologue, Type::B64));
        let (header, done, outcome) = (b.add_block(), b.add_block(), b.add_variable(Type::B32));
        b.set(outcome, b.literal(Type::B32, outcome::EXITED));
        b.jump(header, &[first]);
        b.switch_to(header);
        Self {
            context,
            current: b.add_param(header, Type::B64),
            end,
            outcome,
            thread_x: None,
            local_size,
            prologue,
            header,
            done,
        }
    }

    /// Reads each group's `%tid.x` while the group before it runs. Where that one ends with a mispredicted branch,
    /// the next then starts some cycles sooner.
    pub fn read_ahead(&mut self, b: &Builder) {
        let thread = |group| {
            b.load(Access::new(Space::Runtime, Element::B32, offset_of!(abi::Group, tid) as i32), group)
        };
        let ahead = b.add_variable(Type::B32);
        b.switch_to(self.prologue);
        let first = b.function()[self.prologue].params[1];
        b.set(ahead, thread(first));
        b.switch_to(self.header);
        self.thread_x = Some(b.get(ahead));
        let next = b.add(self.current, size_of::<abi::Group>() as u64);
        b.set(ahead, thread(b.select(b.ne(next, self.end), next, self.current)));
    }

    /// Ends the loop. Without `repeats`, one group stands for all.
    pub fn close(&self, b: &Builder, repeats: bool) {
        b.switch_to(self.done);
        if repeats {
            let next = b.add(self.current, size_of::<abi::Group>() as u64);
            b.leave_if(b.ne(next, self.end), Edge { target: self.header, args: vec![next] });
        }
        b.terminate(Terminator::Return(b.get(self.outcome)));
    }

    pub fn mask(&self, b: &Builder) -> Value {
        self.own(b, offset_of!(abi::Group, mask))
    }

    /// The input's value in lane 0.
    pub fn input(&self, b: &Builder, input: Input, ty: Type) -> Value {
        let along = |offset: usize, axis: Axis| offset + 4 * axis as usize;
        match input {
            Input::Thread(Axis::X) if let Some(x) = self.thread_x => x,
            Input::Thread(axis) => self.own(b, along(offset_of!(abi::Group, tid), axis)),
            Input::Lane => self.own(b, offset_of!(abi::Group, lane)),
            Input::Warp => self.own(b, offset_of!(abi::Group, warp)),
            Input::BlockSize(axis) => self.field(b, along(offset_of!(Context, block_size), axis), ty),
            Input::BlockIndex(axis) => self.field(b, along(offset_of!(Context, block_index), axis), ty),
            Input::GridSize(axis) => self.field(b, along(offset_of!(Context, grid_size), axis), ty),
            Input::Context(offset) => self.field(b, offset.into(), ty),
            Input::Window(space) => self.window(b, space, Element::B32).0,
            Input::LocalSize => unreachable!("linking resolves {input:?}"),
        }
    }

    /// The host address of lane 0's window, and the bytes from each lane's to the next.
    pub fn window(&self, b: &Builder, space: Space, element: Element) -> (Value, i64) {
        let pointer = |offset| self.field(b, offset, Type::B64);
        let widened = |value| b.resize(value, Type::B64, true);
        match space {
            Space::Shared => (pointer(offset_of!(Context, shared)), 0),
            Space::Param => (pointer(offset_of!(Context, params)), 0),
            Space::Uniforms => (pointer(offset_of!(Context, uniforms)), 0),
            Space::Const => (b.emit(Op::Symbol(Symbol::Constants), Type::B64, &[]), 0),
            Space::Local => {
                let start = b.mul(widened(self.first_thread(b)), self.local_size);
                (b.add(pointer(offset_of!(Context, local)), start), self.local_size.into())
            }
            Space::Interleaved(cell) => {
                let [warp, lane] = [Input::Warp, Input::Lane].map(|input| self.input(b, input, Type::B32));
                let start = b.add(b.mul(warp, WARP_SIZE * self.local_size), b.mul(lane, cell.bytes()));
                (b.add(pointer(offset_of!(Context, local)), widened(start)), cell.bytes().into())
            }
            Space::Frame => {
                let field = if element == Element::B64 {
                    offset_of!(abi::Group, frame64)
                } else {
                    offset_of!(abi::Group, frame32)
                };
                (
                    b.add(pointer(offset_of!(Context, frames)), widened(self.own(b, field))),
                    element.bytes().into(),
                )
            }
            Space::Global | Space::Generic | Space::Texture | Space::Runtime => {
                unreachable!("{space:?} has no window")
            }
        }
    }

    /// Reads a value that the block saved, before any group can overwrite it.
    pub fn saved_uniform(&self, b: &Builder, access: Access) -> Value {
        let current = b.block();
        b.switch_to(self.prologue);
        let value = b.load(access, self.window(b, Space::Uniforms, access.element).0);
        b.switch_to(current);
        value
    }

    /// Says that every thread of this call reaches the cut.
    pub fn all_reach(&self, b: &Builder, cut: u32) {
        b.set(self.outcome, b.literal(Type::B32, cut));
    }

    /// Says that the lanes of the mask reach the cut.
    pub fn some_reach(&self, b: &Builder, cut: u32, mask: Value) {
        let entry = Access::new(Space::Global, Element::B32, (4 * MAX_WARPS * cut) as i32);
        let warp = b.resize(self.input(b, Input::Warp, Type::B32), Type::B64, false);
        let address = b.add(self.field(b, offset_of!(Context, arrivals), Type::B64), b.mul(warp, 4));
        // A rotation serves a negative first lane too, as every active lane is inside the warp.
        let lanes = b.binary(Binary::RotateLeft, mask, self.input(b, Input::Lane, Type::B32));
        b.store(entry, address, b.or(b.load(entry, address), lanes));
        b.set(self.outcome, b.literal(Type::B32, outcome::SCATTERED));
    }

    /// Ends the launch on behalf of the first lane of the mask.
    pub fn fail(&self, b: &Builder, fault: u32, line: u32, mask: Value) {
        let thread = b.add(self.first_thread(b), b.unary(Unary::TrailingZeros, mask));
        let fields = [
            (offset_of!(Context, fault), b.literal(Type::B32, fault)),
            (offset_of!(Context, fault_thread), thread),
            (offset_of!(Context, fault_line), b.literal(Type::B32, line)),
        ];
        for (offset, value) in fields {
            b.store(Access::new(Space::Global, Element::B32, offset as i32), self.context, value);
        }
        b.terminate(Terminator::Return(b.literal(Type::B32, outcome::FAILED)));
    }

    /// The index in the block of lane 0's thread.
    fn first_thread(&self, b: &Builder) -> Value {
        b.add(b.mul(self.input(b, Input::Warp, Type::B32), WARP_SIZE), self.input(b, Input::Lane, Type::B32))
    }

    fn own(&self, b: &Builder, offset: usize) -> Value {
        b.load(Access::new(Space::Runtime, Element::B32, offset as i32), self.current)
    }

    fn field(&self, b: &Builder, offset: usize, ty: Type) -> Value {
        b.load(Access::new(Space::Runtime, ty.element(), offset as i32), self.context)
    }
}
