//! Translates the legal form to Cranelift IR.
//!
//! A vector becomes as many 128-bit *parts* as it needs. A vector of predicates has 32-bit lanes of all
//! ones or all zeros. Constants are made anew at each use, so that they hold no register.

mod float;
mod integer;
mod lanes;
mod marks;
mod masks;
mod memory;

pub use marks::Marks;

use crate::codegen::{classes, trail};
use crate::ir::*;
use crate::target::Target;
use cl::types::{F32, F64, I8, I8X16, I32, I64};
use cl::{AbiParam, BlockArg, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::ir as cl;
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::{EntitySet, SecondaryMap};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

const REGISTER_BYTES: u32 = 16;

/// The registers that hold a value: one for a scalar.
type Parts = SmallVec<[cl::Value; 4]>;

/// Which kind of Cranelift type stands for one of ours.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Integer,
    Float,
}

pub fn region_signature(isa: &dyn TargetIsa) -> Signature {
    signature(isa, 3, I32)
}

fn signature(isa: &dyn TargetIsa, words: usize, result: cl::Type) -> Signature {
    Signature {
        params: vec![AbiParam::new(I64); words],
        returns: vec![AbiParam::new(result)],
        call_conv: isa.default_call_conv(),
    }
}

/// With `debug_from`, the place where the region starts, it leaves marks for debug information.
pub fn translate(
    source: &Function,
    target: &Target,
    isa: &dyn TargetIsa,
    debug_from: Option<Site>,
) -> (cl::Function, Option<Marks>) {
    let mut function = cl::Function::with_name_signature(Default::default(), region_signature(isa));
    let mut builder_context = FunctionBuilderContext::new();
    let cfg = Cfg::new(source);
    let mut translator = Translator {
        b: FunctionBuilder::new(&mut function, &mut builder_context),
        source,
        target,
        isa,
        floats: classes::floats(source, &cfg),
        uses: source.use_counts(&cfg),
        blocks: SecondaryMap::new(),
        values: SecondaryMap::new(),
        wide_masks: FxHashMap::default(),
        fields: FxHashMap::default(),
        scratch: None,
        marks: None,
    };
    translator.marks =
        debug_from.map(|start| Marks::new(trail::Shown::new(source, &cfg, start), &mut translator.b));
    for &block in cfg.order() {
        translator.declare(block);
    }
    for &block in cfg.order() {
        translator.block(block);
    }
    let marks = translator.marks.take().map(|marks| marks.refine(translator.b.func));
    translator.b.seal_all_blocks();
    translator.b.finalize(isa.frontend_config());
    (function, marks)
}

struct Translator<'a> {
    b: FunctionBuilder<'a>,
    source: &'a Function,
    target: &'a Target,
    isa: &'a dyn TargetIsa,
    floats: EntitySet<Value>,
    uses: SecondaryMap<Value, u32>,
    blocks: SecondaryMap<Block, Option<cl::Block>>,
    values: SecondaryMap<Value, Parts>,
    /// The masks of 64-bit comparisons, before they were narrowed.
    wide_masks: FxHashMap<Value, Parts>,
    /// The results of each [`Op::LoadLanes`].
    fields: FxHashMap<Value, Vec<Parts>>,
    /// The space at [`Op::Scratch`], and after it that for the indices of a gather or a scatter.
    scratch: Option<cl::StackSlot>,
    marks: Option<Marks>,
}

impl<'a> Translator<'a> {
    fn declare(&mut self, block: Block) {
        let label = self.b.create_block();
        self.blocks[block] = Some(label);
        if self.source[block].cold && block != self.source.entry {
            self.b.set_cold_block(label);
        }
        for &param in &self.source[block].params {
            let (ty, count) = (self.natural_type(param), self.part_count(self.source[param].ty));
            self.values[param] = (0..count).map(|_| self.b.append_block_param(label, ty)).collect();
        }
    }

    fn block(&mut self, block: Block) {
        let data = &self.source[block];
        self.b.switch_to_block(self.label(block));
        self.show_parameters(block);
        for &value in &data.body {
            self.mark(block, self.source[value].site);
            self.values[value] = self.instruction(value);
        }
        self.mark(block, trail::terminator_site(self.source, block));
        match &data.terminator {
            Terminator::Jump(edge) => {
                let (target, args) = self.edge(edge);
                self.ins().jump(target, &args);
            }
            Terminator::Branch(condition, [yes, no]) => {
                let (condition, yes, no) = (self.integer(*condition), self.edge(yes), self.edge(no));
                self.ins().brif(condition, yes.0, &yes.1, no.0, &no.1);
            }
            Terminator::Return(outcome) => {
                let outcome = self.integer(*outcome);
                self.ins().return_(&[outcome]);
            }
            other => unreachable!("{other:?} is not in legal form"),
        }
    }

    fn edge(&mut self, edge: &Edge) -> (cl::Block, Vec<BlockArg>) {
        let passed = self.source[edge.target].params.iter().zip(&edge.args);
        let args = passed
            .flat_map(|(&param, &arg)| self.parts(arg, self.class(param)))
            .map(BlockArg::Value)
            .collect();
        (self.label(edge.target), args)
    }

    fn instruction(&mut self, value: Value) -> Parts {
        let Instruction { op, ty, ref args, .. } = self.source[value];
        match op {
            Op::Unary(op) => self.unary(op, args[0]),
            Op::Binary(op) => self.binary(op, args[0], args[1]),
            Op::GuardedDivision(op) => self.binary(op, args[0], args[1]),
            Op::Compare(condition) => self.compare(value, condition, args[0], args[1]),
            Op::Float(op, _) => self.float(op, args),
            Op::FloatCompare(condition, _) => self.float_compare(value, condition, args[0], args[1]),
            Op::Convert(op, _) => self.convert(op, ty, args[0]),
            Op::Select => self.select(value, args[0], args[1], args[2]),
            Op::Symbol(symbol) => smallvec![self.symbol(symbol)],
            Op::Splat => smallvec![self.splat(args[0]); self.part_count(ty)],
            // Made at each use, like a constant.
            Op::Ramp(_) => Parts::new(),
            Op::Extract => smallvec![self.extract(value, args[0], args[1])],
            Op::Build => self.build(value, args),
            Op::Scratch => smallvec![self.scratch_address()],
            Op::ToBits => smallvec![self.mask_to_bits(args[0])],
            Op::FromBits => self.mask_from_bits(args[0]),
            Op::LoadLanes(lanes) => {
                let fields = self.load_lanes(lanes, self.class(value), args);
                self.fields.insert(value, fields);
                Parts::new()
            }
            Op::Output(field) => self.fields[&args[0]][usize::from(field)].clone(),
            Op::StoreLanes(lanes) => {
                self.store_lanes(lanes, args);
                Parts::new()
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Fence | Op::Routine { .. } => {
                let args: Parts = args.iter().map(|&arg| self.scalar(arg)).collect();
                self.effect(op, ty, self.class(value), &args).into_iter().collect()
            }
            _ => unreachable!("{op} is not in legal form"),
        }
    }

    fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.b.ins()
    }

    fn label(&self, block: Block) -> cl::Block {
        self.blocks[block].expect("every reachable block is declared")
    }

    fn scratch_address(&mut self) -> cl::Value {
        let size = self.source.scratch_size + self.source.lanes * Element::B64.bytes();
        let data =
            cl::StackSlotData::new(cl::StackSlotKind::ExplicitSlot, size, REGISTER_BYTES.ilog2() as u8);
        let slot = *self.scratch.get_or_insert_with(|| self.b.create_sized_stack_slot(data));
        self.ins().stack_addr(I64, slot, 0)
    }

    fn type_of(&self, value: cl::Value) -> cl::Type {
        self.b.func.dfg.value_type(value)
    }

    fn class(&self, value: Value) -> Class {
        if self.floats.contains(value) { Class::Float } else { Class::Integer }
    }

    fn natural_type(&self, value: Value) -> cl::Type {
        part_type(self.source[value].ty, self.class(value))
    }

    fn part_count(&self, ty: Type) -> usize {
        if ty.is_vector() { (self.source.lanes * ty.element().bytes() / REGISTER_BYTES) as usize } else { 1 }
    }

    fn parts(&mut self, value: Value, class: Class) -> Parts {
        let Instruction { op, ty, .. } = self.source[value];
        let (part, count) = (part_type(ty, class), self.part_count(ty));
        match op {
            Op::Constant(1) if ty == Type::PRED.vector() => smallvec![self.constant(part, u64::MAX); count],
            Op::Constant(bits) => smallvec![self.constant(part, bits); count],
            Op::Undefined => smallvec![self.constant(part, 0); count],
            Op::Ramp(step) => {
                let first_lane = |index: usize| index as u64 * u64::from(part.lane_count());
                (0..count)
                    .map(|index| {
                        self.vector_constant(part, |lane| {
                            (first_lane(index) + lane).wrapping_mul(step as u64)
                        })
                    })
                    .collect()
            }
            _ => self.values[value].clone().into_iter().map(|each| self.cast(each, part)).collect(),
        }
    }

    fn integer(&mut self, value: Value) -> cl::Value {
        self.parts(value, Class::Integer)[0]
    }

    /// A scalar in whichever class it was computed.
    fn scalar(&mut self, value: Value) -> cl::Value {
        self.values[value].first().copied().unwrap_or_else(|| self.integer(value))
    }

    /// The same bits as another type.
    fn cast(&mut self, value: cl::Value, ty: cl::Type) -> cl::Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(cl::Endianness::Little), value)
    }

    fn constant(&mut self, ty: cl::Type, bits: u64) -> cl::Value {
        match ty {
            F32 => self.ins().f32const(cl::immediates::Ieee32::with_bits(bits as u32)),
            F64 => self.ins().f64const(cl::immediates::Ieee64::with_bits(bits)),
            _ if ty.is_vector() => self.vector_constant(ty, |_| bits),
            _ => self.ins().iconst(ty, (bits & low_bits(ty.bits())) as i64),
        }
    }

    fn vector_constant(&mut self, ty: cl::Type, lane: impl Fn(u64) -> u64) -> cl::Value {
        let lane_bytes =
            |index: u32| lane(index.into()).to_le_bytes().into_iter().take(ty.lane_type().bytes() as usize);
        let handle = self.b.func.dfg.constants.insert((0..ty.lane_count()).flat_map(lane_bytes).collect());
        self.ins().vconst(ty, handle)
    }

    /// Picks lanes of equal size from `a` and then `b`. The result has the type of `a`.
    fn shuffle(&mut self, a: cl::Value, b: cl::Value, picks: &[u8]) -> cl::Value {
        let (ty, size) = (self.type_of(a), (REGISTER_BYTES as usize / picks.len()) as u8);
        let bytes = picks.iter().flat_map(|&pick| pick * size..(pick + 1) * size).collect();
        let handle = self.b.func.dfg.immediates.push(bytes);
        let first = self.cast(a, I8X16);
        // One source makes a shorter shuffle, if Cranelift can see that it is one.
        let second = if a == b { first } else { self.cast(b, I8X16) };
        let shuffled = self.ins().shuffle(first, second, handle);
        self.cast(shuffled, ty)
    }

    fn broadcast(&mut self, scalar: cl::Value) -> cl::Value {
        let ty = vector_of(self.type_of(scalar));
        self.ins().splat(ty, scalar)
    }

    fn splat(&mut self, value: Value) -> cl::Value {
        let mut scalar = self.scalar(value);
        if self.source[value].ty == Type::PRED {
            let bit = self.ins().uextend(I32, scalar);
            scalar = self.ins().ineg(bit);
        }
        self.broadcast(scalar)
    }

    /// Applies `op` to the corresponding parts of two values.
    fn zip(
        &mut self,
        a: Parts,
        b: Parts,
        mut op: impl FnMut(&mut Self, cl::Value, cl::Value) -> cl::Value,
    ) -> Parts {
        a.into_iter().zip(b).map(|(a, b)| op(self, a, b)).collect()
    }

    fn extract(&mut self, value: Value, vector: Value, lane: Value) -> cl::Value {
        let lane = self.source.as_constant(lane).expect("legalization leaves only constant lanes");
        let parts = self.parts(vector, self.class(value));
        let per_part = u64::from(self.type_of(parts[0]).lane_count());
        self.ins().extractlane(parts[(lane / per_part) as usize], (lane % per_part) as u8)
    }

    fn build(&mut self, value: Value, scalars: &[Value]) -> Parts {
        let mut parts = Parts::new();
        for (lane, &scalar) in (0..).zip(scalars) {
            let scalar = self.parts(scalar, self.class(value))[0];
            self.push_lane(&mut parts, lane, scalar);
        }
        parts
    }

    /// Builds a vector from its lanes, lowest first.
    fn push_lane(&mut self, parts: &mut Parts, lane: u32, scalar: cl::Value) {
        let ty = vector_of(self.type_of(scalar));
        let part = match lane % ty.lane_count() {
            0 => self.ins().scalar_to_vector(ty, scalar),
            within => self.ins().insertlane(parts.pop().expect("lanes come in order"), scalar, within as u8),
        };
        parts.push(part);
    }
}

/// The Cranelift type of each part of a value.
fn part_type(ty: Type, class: Class) -> cl::Type {
    let lane = match (ty.bits(), class) {
        (1, _) if !ty.is_vector() => I8,
        (32, Class::Float) => F32,
        (64, Class::Float) => F64,
        (64, Class::Integer) => I64,
        _ => I32,
    };
    if ty.is_vector() { vector_of(lane) } else { lane }
}

fn vector_of(lane: cl::Type) -> cl::Type {
    lane.by(REGISTER_BYTES / lane.bytes()).expect("Cranelift has every 128-bit vector")
}

/// A bad address is the kernel's fault, which the hardware reports.
fn unchecked() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}
