//! Instruction selection.
//!
//! A vector becomes as many 256-bit *parts* as it needs, and four 32-bit lanes use the low half of one. A vector of
//! predicates has 32-bit lanes of all ones or all zeros. A scalar is in a general register, or in every lane of a
//! vector register, where the code for vectors serves it too. In a function that has [one lane](super::one_lane), it need
//! be only in the first. In a general register a predicate is 0 or 1, and nothing is known of the upper half of a 32-bit
//! value.
//!
//! Constants are operands in memory, and hold no register.

mod build;
mod float;
mod float_mode;
mod flow;
mod indices;
mod lanes;
mod masks;
mod memory;
mod narrow;
mod permute;
mod scalar;
mod vector;

use super::inst::{
    self, Address, Base, Conditional, Constant, Exit, GENERAL, Inst, Opcode, Operand, Role, Shape, VECTOR,
    VECTOR_BYTES,
};
use crate::codegen::trail::{Origin, Shown};
use crate::codegen::{Request, classes};
use crate::ir::{self, *};
use crate::ptx::Rounding;
use Opcode::*;
use cranelift_entity::{EntitySet, SecondaryMap};
use float_mode::CpuMode;
use regalloc2::{RegClass, VReg};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Where a value is: one operand for a scalar.
type Parts = SmallVec<[Operand; 4]>;

pub fn select(request: Request, has_offset_table: bool) -> inst::Function {
    let Request { function: source, debug_from, flushes_subnormals, .. } = request;
    let region_mode = CpuMode { rounding: Rounding::NearestEven, flushes: flushes_subnormals };
    let source = &flow::with_split_edges(source);
    let cfg = Cfg::new(source);
    let loops = Loops::new(&cfg);
    let order = loops.contiguous_order(&cfg);
    let uses = source.use_counts(&cfg);
    let mut selector = Selector {
        source,
        in_vectors: scalars_in_vectors(source, &cfg, &uses),
        uses,
        homes: source.homes(&cfg),
        loops,
        shown: debug_from.map(|start| Shown::new(source, &cfg, start)),
        has_offset_table,
        positions: SecondaryMap::new(),
        output: inst::Function {
            scratch_size: source.scratch_size,
            has_debug_info: debug_from.is_some(),
            has_one_lane: source.lanes == 1,
            ..Default::default()
        },
        constants: FxHashMap::default(),
        body: Vec::new(),
        origin: (source.entry, Site::default()),
        region_mode,
        mode: region_mode,
        values: SecondaryMap::new(),
        known: FxHashMap::default(),
        wide_masks: FxHashMap::default(),
        widened_in_block: FxHashMap::default(),
        fields: FxHashMap::default(),
        indices: Default::default(),
    };
    selector.blocks(&cfg, &order);
    selector.output
}

/// The floats, and the values that are loaded only to be broadcast.
fn scalars_in_vectors(source: &ir::Function, cfg: &Cfg, uses: &SecondaryMap<Value, u32>) -> EntitySet<Value> {
    let mut scalars = classes::floats(source, cfg);
    for value in source.instructions(cfg).filter(|&value| matches!(source[value].op, Op::Splat | Op::Build)) {
        let is_fetched =
            |&scalar: &Value| uses[scalar] == 1 && matches!(source[scalar].op, Op::Load(_) | Op::Extract);
        scalars.extend(source[value].args.iter().copied().filter(is_fetched));
    }
    scalars
}

struct Selector<'a> {
    source: &'a ir::Function,
    /// The scalars that go to vector registers, where there is a choice.
    in_vectors: EntitySet<Value>,
    uses: SecondaryMap<Value, u32>,
    homes: Homes,
    loops: Loops,
    shown: Option<Shown>,
    has_offset_table: bool,
    /// The place of each block in the output.
    positions: SecondaryMap<Block, usize>,
    output: inst::Function,
    constants: FxHashMap<Constant, u32>,
    /// The instructions of the current block.
    body: Vec<Inst>,
    origin: Origin,
    /// The CPU's mode when the region is called, and at the end of `body`.
    region_mode: CpuMode,
    mode: CpuMode,
    values: SecondaryMap<Value, Parts>,
    /// The vectors that differ from lane to lane, but are constant.
    known: FxHashMap<Value, Vec<u64>>,
    /// The predicates that also have a form with 64-bit lanes.
    wide_masks: FxHashMap<Value, Parts>,
    /// Those that were widened in the current block, whose wide form holds only there.
    widened_in_block: FxHashMap<Value, Parts>,
    /// The results of each [`Op::LoadLanes`].
    fields: FxHashMap<Value, Vec<Parts>>,
    indices: indices::Indices,
}

impl Selector<'_> {
    fn instruction(&mut self, value: Value) -> Parts {
        let Instruction { op, ty, ref args, .. } = self.source[value];
        if let Some(lanes) = self.evaluate(value) {
            let true_bits = if ty.bits() == 1 { u64::MAX } else { 1 };
            let parts =
                self.lane_constants(ty, |lane| lanes.get(lane as usize).map_or(0, |bits| bits * true_bits));
            self.known.insert(value, lanes);
            return parts;
        }
        self.prepare_mode(op);
        match op {
            Op::Unary(op) if ty.is_vector() => self.vector_unary(value, op, args[0]),
            Op::Unary(op) => smallvec![self.scalar_unary(op, args[0])],
            Op::Binary(op) if ty.is_vector() => self.vector_binary(value, op, args[0], args[1]),
            Op::Binary(op) => smallvec![self.scalar_binary(value, op, args[0], args[1])],
            Op::GuardedDivision(op) => smallvec![self.divide(op, args[0], args[1])],
            Op::Compare(condition) if ty.is_vector() => {
                self.vector_compare(value, condition, args[0], args[1])
            }
            Op::Compare(_) => smallvec![self.scalar_compare(value)],
            Op::Float(op, _) | Op::Directed(op, _) => self.float(op, args),
            Op::FloatCompare(condition, _) => self.float_compare(value, condition, args[0], args[1]),
            Op::Convert(op, _) => self.convert(op, ty, args[0]),
            Op::Select if ty.is_vector() || args[1..].iter().any(|&arm| self.is_in_vector(arm)) => {
                self.vector_select(args[0], args[1], args[2])
            }
            Op::Select => smallvec![self.scalar_select(args[0], args[1], args[2])],
            Op::PermuteBytes => self.permute_bytes(args[0], args[1], args[2]),
            Op::Packed(op, element) => self.packed(op, element, args[0], args[1]),
            Op::DotProduct(product) => self.dot_product(product, args[0], args[1]),

            Op::Splat => smallvec![self.parts(args[0])[0]; self.part_count(ty)],
            Op::Permute => self.permute(args[0], args[1]),
            Op::Extract => smallvec![self.extract(value, args[0], args[1])],
            Op::Build => self.build(ty, args),
            Op::ToBits => smallvec![self.mask_to_bits(args[0])],
            Op::FromBits => self.mask_from_bits(value, args[0]),

            Op::Symbol(symbol) => {
                let opcode = if self.has_offset_table { Mov_r64_rm64 } else { Mov_r64_imm64 };
                smallvec![self.op(opcode, [Operand::Symbol(symbol)])]
            }
            Op::Scratch => smallvec![self.op(Lea_r64_m, [Operand::Memory(Base::Scratch.into())])],
            Op::Load(access) => smallvec![self.load(value, access, args[0])],
            Op::Atomic(op, access) => self.atomic(op, access, args).into_iter().collect(),
            Op::Routine { id, .. } => smallvec![self.call(id, args)],
            Op::Output(field) => self.fields[&args[0]][usize::from(field)].clone(),
            Op::LoadLanes(lanes) => {
                let fields = self.load_lanes(lanes, args);
                self.fields.insert(value, fields);
                Parts::new()
            }
            Op::StoreLanes(lanes) => {
                self.store_lanes(lanes, args);
                Parts::new()
            }
            Op::Store(access) => {
                self.store(access, args[0], args[1]);
                Parts::new()
            }
            Op::Prefetch(distance) => {
                let line = self.address(args[0]).offset(distance);
                self.emit(Role::Hint, Prefetcht0_m8, [Operand::Memory(line)]);
                Parts::new()
            }
            Op::Fence => {
                self.emit(Role::Effect, Mfence, []);
                Parts::new()
            }
            _ => unreachable!("{op} is not in legal form"),
        }
    }

    /// The lanes of a vector that follows from the numbers of the lanes alone.
    fn evaluate(&self, value: Value) -> Option<Vec<u64>> {
        let Instruction { op, ty, ref args, .. } = self.source[value];
        let lanes = 0..u64::from(self.source.lanes);
        if let Op::Ramp(step) = op {
            return Some(lanes.map(|lane| lane.wrapping_mul(step as u64) & ty.all_ones()).collect());
        }
        if !ty.is_vector() || !args.iter().any(|arg| self.known.contains_key(arg)) {
            return None;
        }
        let in_lane = |lane: u64| {
            let bits = |arg: &Value| {
                self.source.as_constant(*arg).or_else(|| Some(self.known.get(arg)?[lane as usize]))
            };
            let constants: SmallVec<[u64; 4]> = args.iter().map(bits).collect::<Option<_>>()?;
            ir::evaluate(op, ty.scalar(), self.ty(args[0]).scalar(), &constants)
        };
        lanes.map(in_lane).collect()
    }

    fn ty(&self, value: Value) -> Type {
        self.source[value].ty
    }

    /// The second of two things for a value of 64 bits, else the first.
    fn sized<T: Copy>(&self, value: Value, choices: [T; 2]) -> T {
        choices[usize::from(self.ty(value).bits() == 64)]
    }

    /// The arguments of `value`, if it is this operation.
    fn matched(&self, value: Value, op: Op) -> Option<Args> {
        (self.source[value].op == op).then(|| self.source[value].args.clone())
    }

    fn part_count(&self, ty: Type) -> usize {
        if ty.is_vector() {
            (self.source.lanes * ty.element().bytes()).div_ceil(VECTOR_BYTES) as usize
        } else {
            1
        }
    }

    /// Whether the lanes fill only the low half of a register.
    fn is_half_full(&self, ty: Type) -> bool {
        self.source.lanes * ty.element().bytes() < VECTOR_BYTES
    }

    fn is_in_vector(&self, scalar: Value) -> bool {
        matches!(self.values[scalar][..], [Operand::Use(register)] if register.class() == VECTOR)
    }

    /// A vector's parts, or a scalar in every lane that counts.
    fn parts(&mut self, value: Value) -> Parts {
        let Instruction { op, ty, .. } = self.source[value];
        let bits = match op {
            Op::Constant(1) if ty.bits() == 1 => u64::MAX,
            Op::Constant(bits) => bits,
            Op::Undefined => 0,
            _ if ty.is_vector() || self.is_in_vector(value) => return self.values[value].clone(),
            _ => return smallvec![self.broadcast(self.values[value][0], ty)],
        };
        smallvec![self.repeated(ty.element(), bits); self.part_count(ty)]
    }

    /// Copies a general register to every lane that counts.
    fn broadcast(&mut self, mut general: Operand, ty: Type) -> Operand {
        if ty == Type::PRED {
            general = self.update(Neg_rm32, general, []);
        }
        let (copy, broadcast) = match ty.bits() {
            64 => (VEX_Vmovq_xmm_rm64, VEX_Vpbroadcastq_ymm_xmmm64),
            _ => (VEX_Vmovd_xmm_rm32, VEX_Vpbroadcastd_ymm_xmmm32),
        };
        let first_lane = self.op(copy, [general]);
        if self.output.has_one_lane { first_lane } else { self.op(broadcast, [first_lane]) }
    }

    /// A scalar in a general register, or as an immediate.
    fn general(&mut self, value: Value) -> Operand {
        let Instruction { op, ty, .. } = self.source[value];
        match op {
            Op::Constant(bits) if ty == Type::PRED => Operand::Immediate(bits as i64),
            Op::Constant(bits) => Operand::Immediate(ty.signed(bits)),
            Op::Undefined => Operand::Immediate(0),
            _ if self.is_in_vector(value) => {
                let bits = self
                    .op(self.sized(value, [VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm]), [self.values[value][0]]);
                if ty == Type::PRED { self.update(Neg_rm32, bits, []) } else { bits }
            }
            _ => self.values[value][0],
        }
    }

    /// Whether the value is made anew on each trip of the innermost loop that is being selected.
    fn is_local(&self, value: Value) -> bool {
        self.homes[value]
            .is_some_and(|home| self.loops.around(home).next() == self.loops.around(self.origin.0).next())
    }

    /// Whether its only user may overwrite it.
    fn is_temporary(&self, value: Value) -> bool {
        self.uses[value] == 1 && self.is_local(value) && self.source[value].op != Op::Splat
    }

    /// How likely a value is to be in memory when it is used: as a constant, a load or a spill.
    fn memory_rank(&self, value: Value) -> u32 {
        match self.source[value].op {
            _ if self.source.is_literal(value) || self.known.contains_key(&value) => 4,
            Op::Output(_) if self.is_temporary(value) => 3,
            Op::Load(_) if self.output.has_one_lane && self.is_temporary(value) => 3,
            _ if !self.is_local(value) => 2,
            _ => u32::from(self.uses[value] > 1),
        }
    }

    /// The operands of a commutative operation. Only the second can be in memory.
    fn commuted(&self, x: Value, y: Value) -> (Value, Value) {
        if self.memory_rank(x) > self.memory_rank(y) { (y, x) } else { (x, y) }
    }
}
