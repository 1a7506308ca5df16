//! The compiler's own IR: static single assignment with block parameters.
//!
//! One IR serves every stage, in four forms. In *scalar* form a function describes one thread. In *region* form
//! it describes one thread from a cut to the next. In *vector* form it is the loop over lane groups that the
//! runtime calls. In *legal* form that loop has only what one machine can do. [`Function::verify`] checks what
//! holds in all of them:
//!
//! - Every use is dominated by its definition. Constants belong to no block, and dominate everything.
//! - Each operation has the arguments that it names, of the types that it takes.
//! - An edge has one argument, of the right type, for each parameter of its target.
//! - No edge leads to the entry block, and every cycle has a single way in.

mod arms;
mod builder;
mod byte_routes;
mod cfg;
mod copy;
mod cuts;
mod division;
mod eval;
mod known_bits;
mod liveness;
mod loops;
mod op;
mod print;
mod reducible;
mod rounded_words;
mod simplify;
mod site;
mod ssa;
mod teams;
mod type_check;
mod types;
mod verify;

pub use arms::{Arms, close_arms};
pub use builder::*;
pub use byte_routes::ByteRoutes;
pub use cfg::*;
pub use copy::*;
pub use division::divide_by_uniform;
pub use eval::evaluate;
pub use loops::*;
pub use op::*;
pub use rounded_words::nearest_word;
pub use site::*;
pub use teams::Teams;
pub use types::*;

use crate::ptx::Ordering;
use cranelift_entity::{PrimaryMap, entity_impl};
use ptxaot_runtime::abi::{MAX_WARPS, WARP_SIZE};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

/// An instruction, and its result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// A value that may be assigned many times, until it is promoted to SSA form.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "var");

/// A variable in the thread's local memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub site: Site,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub body: Vec<Value>,
    pub terminator: Terminator,
    /// Rarely run: kept out of line, and nothing is hoisted from it.
    pub cold: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    pub args: Vec<Value>,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self { target, args: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge where the condition is true.
    Branch(Value, [Edge; 2]),
    /// Ends the thread.
    #[default]
    Exit,
    /// Ends the launch with an [`abi::fault`](ptxaot_runtime::abi::fault).
    Fail(u32, Site),
    /// In region form: the thread waits at the cut with this index.
    Wait(u32),
    /// From a device function, with no value; or from the vector form, with its outcome.
    Return(Value),
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(_, edges) => edges,
            _ => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch(_, edges) => edges,
            _ => &mut [],
        }
    }

    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.edges().iter().map(|edge| edge.target)
    }

    /// The value that it reads for itself, rather than passes on.
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Terminator::Branch(value, _) | Terminator::Return(value) => Some(value),
            _ => None,
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand().into_iter().chain(self.edges().iter().flat_map(|edge| edge.args.iter().copied()))
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Terminator::Branch(value, _) | Terminator::Return(value) = self {
            *value = map(*value);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u32,
    pub align: u32,
}

/// Values and blocks that nothing reaches stay in their arenas, and mean nothing.
#[derive(Clone, Debug)]
pub struct Function {
    pub values: PrimaryMap<Value, Instruction>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub variables: PrimaryMap<Variable, Type>,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub entry: Block,
    /// The lanes of every vector type.
    pub lanes: u32,
    /// No block is larger along any axis.
    pub block_limits: [u32; 3],
    /// The bytes of local memory for each thread, once the slots have their places.
    pub local_size: u32,
    /// If a kernel has stacks, the bytes that each takes beyond the size that a launch gives it.
    pub stack_reserve: Option<u32>,
    /// The bytes at [`Op::Scratch`].
    pub scratch_size: u32,
    /// How many of the first of those keep their contents throughout the function.
    pub kept_scratch: u32,
    constants: FxHashMap<(Op, Type), Value>,
}

impl Function {
    pub fn new(lanes: u32) -> Self {
        let mut blocks = PrimaryMap::new();
        let entry = blocks.push(BlockData::default());
        Self {
            values: PrimaryMap::new(),
            blocks,
            variables: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            entry,
            lanes,
            block_limits: [MAX_WARPS * WARP_SIZE; 3],
            local_size: 0,
            stack_reserve: None,
            scratch_size: 0,
            kept_scratch: 0,
            constants: FxHashMap::default(),
        }
    }

    /// Makes an instruction that is in no block yet.
    pub fn create(&mut self, op: Op, ty: Type, args: &[Value], site: Site) -> Value {
        let mut create = || self.values.push(Instruction { op, ty, args: args.into(), site });
        match op {
            Op::Constant(_) | Op::Undefined => *self.constants.entry((op, ty)).or_insert_with(create),
            _ => create(),
        }
    }

    /// Appends an instruction to a block in which the program did not have it.
    pub fn move_to(&mut self, block: Block, value: Value) {
        self[value].site = self[value].site.moved();
        self[block].body.push(value);
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.create(Op::Constant(bits & ty.all_ones()), ty, &[], Site::default())
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.create(Op::Undefined, ty, &[], Site::default())
    }

    /// This function's own copy of another's literal.
    pub fn copy_literal(&mut self, literal: &Instruction) -> Value {
        debug_assert!(matches!(literal.op, Op::Constant(_) | Op::Undefined));
        self.create(literal.op, literal.ty, &[], Site::default())
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether the value is one of those that belong to no block.
    pub fn is_literal(&self, value: Value) -> bool {
        matches!(self[value].op, Op::Constant(_) | Op::Undefined)
    }

    /// Whether an argument is there, rather than standing for an absent one.
    pub fn is_present(&self, value: Value) -> bool {
        self[value].ty != Type::VOID
    }

    /// A place for a value at [`Op::Scratch`], which nothing else will use.
    pub fn keep_scratch(&mut self, ty: Type) -> Access {
        let size = ty.element().bytes() * if ty.is_vector() { self.lanes } else { 1 };
        let start = self.kept_scratch.next_multiple_of(size);
        self.kept_scratch = start + size;
        self.scratch_size = self.scratch_size.max(self.kept_scratch);
        Access::new(Space::Local, ty.element(), start as i32)
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.create(Op::Parameter, ty, &[], Site::default());
        self[block].params.push(param);
        param
    }

    /// Moves the block's instructions from `at` on, and its terminator, to a new block that it jumps to.
    pub fn split_block(&mut self, block: Block, at: usize) -> Block {
        let rest = self.add_block();
        self[rest].body = self[block].body.split_off(at);
        self[rest].cold = self[block].cold;
        self[rest].terminator = std::mem::replace(&mut self[block].terminator, Terminator::Jump(rest.into()));
        rest
    }

    /// Ends a block at each chosen instruction. Gives those instructions, and the block after each.
    pub fn split_after(&mut self, chosen: impl Fn(Op) -> bool) -> Vec<(Value, Block)> {
        let mut splits = Vec::new();
        for &block in Cfg::new(self).order() {
            for index in (0..self[block].body.len()).rev() {
                let value = self[block].body[index];
                if chosen(self[value].op) {
                    splits.push((value, self.split_block(block, index + 1)));
                }
            }
        }
        splits
    }

    /// Puts a new, empty block on one of the block's edges.
    pub fn split_edge(&mut self, block: Block, edge: usize) -> Block {
        let middle = self.add_block();
        let edge = std::mem::replace(&mut self[block].terminator.edges_mut()[edge], middle.into());
        self[middle].terminator = Terminator::Jump(edge);
        middle
    }

    /// Every value that the block's instructions and terminator read.
    pub fn uses(&self, block: Block) -> impl Iterator<Item = Value> {
        let data = &self[block];
        data.body.iter().flat_map(|&value| self[value].args.iter().copied()).chain(data.terminator.uses())
    }

    pub fn map_uses(&mut self, block: Block, mut map: impl FnMut(Value) -> Value) {
        let data = &mut self.blocks[block];
        for &value in &data.body {
            for arg in &mut self.values[value].args {
                *arg = map(*arg);
            }
        }
        data.terminator.map_uses(map);
    }

    /// Whether an access may go before a store that it follows. An invariant load may, if its pointer is another. Offsets
    /// do not count, as the neighbours that it joins could read what is stored. It never goes after a store: programs do
    /// overwrite what they have read that way, as when they work in place.
    pub fn may_precede(&self, access: Value, store: Value) -> bool {
        let (Some(later), Some(earlier)) = (self[access].op.access(), self[store].op.access()) else {
            return false;
        };
        let shares_pointer = self[access].args[0] == self[store].args[0];
        later.commutes_with(earlier)
            || (later.is_invariant && earlier.ordering == Ordering::Weak && !shares_pointer)
    }

    pub fn has_cut(&self, block: Block) -> bool {
        self[block].body.iter().any(|&value| matches!(self[value].op, Op::Meet { .. }))
    }

    /// The block's parameters, then its instructions.
    pub fn definitions(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> {
        self[block].params.iter().chain(&self[block].body).copied()
    }
}

impl Index<Value> for Function {
    type Output = Instruction;

    fn index(&self, value: Value) -> &Instruction {
        &self.values[value]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        &mut self.values[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
