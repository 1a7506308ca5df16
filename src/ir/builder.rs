//! Appends instructions to a block, simplifying them and reusing equal ones on the way.
//!
//! Methods take `&self` so that calls nest. The second operand of most may be a Rust literal, which
//! takes the type of the first: `b.and(b.shr_unsigned(x, 16), 0xff)`.

use super::*;
use ptxaot_runtime::abi::RoutineId;
use std::cell::{Cell, Ref, RefCell, RefMut};

/// A value, or a literal to make one from.
pub trait Operand: Copy {
    fn into_value(self, builder: &Builder, ty: Type) -> Value;
}

impl Operand for Value {
    fn into_value(self, _: &Builder, _: Type) -> Value {
        self
    }
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl Operand for $integer {
            fn into_value(self, builder: &Builder, ty: Type) -> Value {
                builder.constant(ty, i128::from(self) as u64)
            }
        }
    )*};
}
integer_operands!(bool, i32, u32, i64, u64);

impl Operand for f64 {
    fn into_value(self, builder: &Builder, ty: Type) -> Value {
        builder.constant(ty, if ty.bits() == 64 { self.to_bits() } else { (self as f32).to_bits().into() })
    }
}

macro_rules! binary_methods {
    ($($name:ident: $op:ident),* $(,)?) => {$(
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.binary(Binary::$op, a, b)
        }
    )*};
}

/// What stands for each value that a pass has removed.
#[derive(Default)]
pub struct Replacements(cranelift_entity::SecondaryMap<Value, Option<Value>>);

impl Replacements {
    pub fn of(&self, value: Value) -> Value {
        self.0[value].unwrap_or(value)
    }

    pub fn insert(&mut self, old: Value, new: Value) {
        self.0[old] = Some(new);
    }
}

/// Rules build instructions, which are simplified in turn, and a long chain must not exhaust the stack.
const MAX_NESTING: u32 = 32;

type Expression = (Op, Type, Args);

type Dominates<'f> = &'f dyn Fn(Block, Block) -> bool;

pub struct Builder<'f> {
    function: RefCell<&'f mut Function>,
    block: Cell<Block>,
    site: Cell<Site>,
    /// The latest instance of each pure instruction, and its block.
    available: RefCell<FxHashMap<Expression, (Value, Block)>>,
    /// How many simplifications are under way.
    nesting: Cell<u32>,
    dominates: Dominates<'f>,
}

impl<'f> Builder<'f> {
    /// Starts at the end of the entry block, and reuses instructions only within a block.
    pub fn new(function: &'f mut Function) -> Self {
        Self::with_dominance(function, &|a, b| a == b)
    }

    pub fn with_dominance(function: &'f mut Function, dominates: Dominates<'f>) -> Self {
        Self {
            block: Cell::new(function.entry),
            function: RefCell::new(function),
            site: Cell::default(),
            available: RefCell::default(),
            nesting: Cell::new(0),
            dominates,
        }
    }

    pub fn function(&self) -> Ref<'_, Function> {
        Ref::map(self.function.borrow(), |function| &**function)
    }

    pub fn function_mut(&self) -> RefMut<'_, Function> {
        RefMut::map(self.function.borrow_mut(), |function| &mut **function)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function()[value].ty
    }

    pub fn instruction(&self, value: Value) -> Instruction {
        self.function()[value].clone()
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.function().as_constant(value)
    }

    pub fn block(&self) -> Block {
        self.block.get()
    }

    pub fn switch_to(&self, block: Block) {
        self.block.set(block);
    }

    pub fn site(&self) -> Site {
        self.site.get()
    }

    pub fn set_site(&self, site: Site) {
        self.site.set(site);
    }

    pub fn emit(&self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.place(op, ty, args, None)
    }

    /// Appends an instruction that is in no block, unless something simpler can stand for it.
    pub fn append(&self, value: Value) -> Value {
        let Instruction { op, ty, args, site } = self.instruction(value);
        self.set_site(site);
        self.place(op, ty, &args, Some(value))
    }

    /// Empties each block and offers its instructions to `replace`, which appends each or something
    /// to stand for it. That must leave the control flow as it is.
    pub fn rewrite(&self, cfg: &Cfg, mut replace: impl FnMut(Value) -> Value) {
        let mut replacements = Replacements::default();
        for &block in cfg.order() {
            self.rewrite_block(block, &mut replacements, &mut replace);
        }
    }

    pub fn rewrite_block(
        &self,
        block: Block,
        replacements: &mut Replacements,
        mut replace: impl FnMut(Value) -> Value,
    ) {
        self.switch_to(block);
        let body = std::mem::take(&mut self.function_mut()[block].body);
        for value in body {
            for arg in &mut self.function_mut()[value].args {
                *arg = replacements.of(*arg);
            }
            self.set_site(self.function()[value].site);
            replacements.insert(value, replace(value));
        }
        self.function_mut()[block].terminator.map_uses(|value| replacements.of(value));
    }

    fn place(&self, op: Op, ty: Type, args: &[Value], existing: Option<Value>) -> Value {
        if matches!(op, Op::Constant(_) | Op::Undefined) {
            return self.function_mut().create(op, ty, &[], Site::default());
        }
        let nesting = self.nesting.replace(self.nesting.get() + 1);
        let simpler = if nesting < MAX_NESTING { simplify::simplify(self, op, ty, args) } else { None };
        self.nesting.set(nesting);
        if let Some(simpler) = simpler {
            return simpler;
        }
        let block = self.block();
        let key = op.is_pure().then(|| (op, ty, Args::from(args)));
        let mut available = self.available.borrow_mut();
        if let Some(&(value, home)) = key.as_ref().and_then(|key| available.get(key))
            && (self.dominates)(home, block)
        {
            return value;
        }
        let mut function = self.function_mut();
        let value = existing.unwrap_or_else(|| function.create(op, ty, args, self.site()));
        function[block].body.push(value);
        if let Some(key) = key {
            available.insert(key, (value, block));
        }
        value
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Value {
        self.function_mut().constant(ty, bits)
    }

    pub fn literal(&self, ty: Type, literal: impl Operand) -> Value {
        literal.into_value(self, ty)
    }

    pub fn undefined(&self, ty: Type) -> Value {
        self.function_mut().undefined(ty)
    }

    /// Stands for an absent argument.
    pub fn nothing(&self) -> Value {
        self.undefined(Type::VOID)
    }

    pub fn unary(&self, op: Unary, a: Value) -> Value {
        let ty = match op {
            Unary::SignExtend | Unary::ZeroExtend => Type::B64.like(self.ty(a)),
            Unary::Truncate => Type::B32.like(self.ty(a)),
            _ => self.ty(a),
        };
        self.emit(Op::Unary(op), ty, &[a])
    }

    pub fn not(&self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn neg(&self, a: Value) -> Value {
        self.sub(self.literal(self.ty(a), 0), a)
    }

    /// Extends or truncates a 32- or 64-bit integer to the width of `ty`.
    pub fn resize(&self, a: Value, ty: Type, signed: bool) -> Value {
        match (self.ty(a).bits(), ty.bits()) {
            (32, 64) => self.unary(if signed { Unary::SignExtend } else { Unary::ZeroExtend }, a),
            (64, 32) => self.unary(Unary::Truncate, a),
            _ => a,
        }
    }

    /// Replaces all but the low `bits` bits with zeros, or with the highest of those bits.
    pub fn extend_low(&self, a: Value, bits: u32, signed: bool) -> Value {
        let spare = self.ty(a).bits() - bits;
        if signed { self.shr_signed(self.shl(a, spare), spare) } else { self.and(a, low_bits(bits)) }
    }

    /// Field `index` of those that are `bits` wide, counted from the lowest, and extended.
    pub fn field(&self, a: Value, index: u32, bits: u32, signed: bool) -> Value {
        if signed {
            let spare = self.ty(a).bits() - bits;
            self.shr_signed(self.shl(a, spare - index * bits), spare)
        } else {
            self.and(self.shr_unsigned(a, index * bits), low_bits(bits))
        }
    }

    /// Joins the low `bits` bits of each part, the first lowest.
    pub fn pack(&self, parts: &[Value], bits: u32) -> Value {
        let ty = Type::holding(parts.len() as u32 * bits).like(self.ty(parts[0]));
        let mut packed = self.constant(ty, 0);
        for (index, &part) in (0..).zip(parts) {
            let is_top = (index + 1) * bits == ty.bits();
            let part = if is_top { part } else { self.and(part, low_bits(bits)) };
            packed = self.or(packed, self.shl(self.resize(part, ty, false), index * bits));
        }
        packed
    }

    /// In vector form a shift's count may be a scalar.
    pub fn binary(&self, op: Binary, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        let b = b.into_value(self, if op.is_shift() { Type::B32 } else { ty });
        self.emit(Op::Binary(op), ty, &[a, b])
    }

    binary_methods! {
        add: Add, sub: Sub, mul: Mul, and: And, or: Or, xor: Xor,
        shl: Shl, shr_signed: ShrSigned, shr_unsigned: ShrUnsigned,
    }

    pub fn compare(&self, condition: Condition, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        self.emit(Op::Compare(condition), Type::PRED.like(ty), &[a, b.into_value(self, ty)])
    }

    pub fn eq(&self, a: Value, b: impl Operand) -> Value {
        self.compare(Condition::Eq, a, b)
    }

    pub fn ne(&self, a: Value, b: impl Operand) -> Value {
        self.compare(Condition::Ne, a, b)
    }

    /// Whether the highest bit is set.
    pub fn is_negative(&self, a: Value) -> Value {
        self.compare(Condition::LtSigned, a, 0)
    }

    /// In vector form the condition may be a scalar.
    pub fn select(&self, condition: Value, if_true: Value, if_false: impl Operand) -> Value {
        let ty = self.ty(if_true);
        self.emit(Op::Select, ty, &[condition, if_true, if_false.into_value(self, ty)])
    }

    pub fn float(&self, op: Float, mode: impl Into<FloatMode>, args: &[Value]) -> Value {
        self.emit(Op::Float(op, mode.into()), self.ty(args[0]), args)
    }

    pub fn float_compare(
        &self,
        condition: FloatCondition,
        mode: Subnormals,
        a: Value,
        b: impl Operand,
    ) -> Value {
        let ty = self.ty(a);
        self.emit(Op::FloatCompare(condition, mode), Type::PRED.like(ty), &[a, b.into_value(self, ty)])
    }

    pub fn convert(&self, op: Convert, mode: Subnormals, ty: Type, a: Value) -> Value {
        self.emit(Op::Convert(op, mode), ty.like(self.ty(a)), &[a])
    }

    /// Turns a subnormal binary32 value into zero of the same sign.
    pub fn flush_subnormal(&self, a: Value) -> Value {
        let tiny = self.eq(self.and(a, 0x7f80_0000), 0);
        self.and(a, self.select(tiny, self.literal(self.ty(a), 0x8000_0000u32), -1))
    }

    /// One lane of a vector.
    pub fn extract(&self, vector: Value, lane: impl Operand) -> Value {
        self.emit(Op::Extract, self.ty(vector).scalar(), &[vector, lane.into_value(self, Type::B32)])
    }

    /// Calls a routine whose result depends on its arguments alone.
    pub fn pure_routine(&self, id: RoutineId, ty: Type, args: &[Value]) -> Value {
        self.emit(Op::Routine { id, pure: true }, ty, args)
    }
}

/// Memory, variables and control flow.
impl Builder<'_> {
    pub fn input(&self, input: Input, ty: Type) -> Value {
        self.emit(Op::Input(input), ty, &[])
    }

    pub fn load(&self, access: Access, address: Value) -> Value {
        self.emit(Op::Load(access), access.element.into(), &[address])
    }

    /// Loads consecutive elements into all lanes.
    pub fn load_vector(&self, first: Access, address: Value) -> Value {
        let lanes = Lanes::contiguous(first.element, first.offset);
        let load = self.emit(Op::LoadLanes(lanes), Type::VOID, &[address, self.nothing(), self.nothing()]);
        self.emit(Op::Output(0), Type::from(first.element).vector(), &[load])
    }

    /// The inverse of [`Builder::load_vector`].
    pub fn store_vector(&self, first: Access, address: Value, vector: Value) {
        let lanes = Lanes::contiguous(first.element, first.offset);
        self.emit(Op::StoreLanes(lanes), Type::VOID, &[address, self.nothing(), self.nothing(), vector]);
    }

    pub fn store(&self, access: Access, address: Value, value: Value) {
        self.emit(Op::Store(access), Type::VOID, &[address, value]);
    }

    /// A predicate as a 32-bit value, all ones or zero. Other values stay as they are.
    pub fn storable(&self, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.scalar() == Type::PRED {
            self.select(value, self.literal(Type::B32.like(ty), -1), 0)
        } else {
            value
        }
    }

    /// The inverse of [`Builder::storable`].
    pub fn restored(&self, value: Value, ty: Type) -> Value {
        if ty.scalar() == Type::PRED { self.compare(Condition::LtSigned, value, 0) } else { value }
    }

    pub fn add_variable(&self, ty: Type) -> Variable {
        self.function_mut().variables.push(ty)
    }

    pub fn get(&self, variable: Variable) -> Value {
        let ty = self.function().variables[variable];
        self.emit(Op::Get(variable), ty, &[])
    }

    pub fn set(&self, variable: Variable, value: Value) {
        self.emit(Op::Set(variable), Type::VOID, &[value]);
    }

    pub fn add_block(&self) -> Block {
        self.function_mut().add_block()
    }

    pub fn add_cold_block(&self) -> Block {
        self.function_mut().blocks.push(BlockData { cold: true, ..BlockData::default() })
    }

    /// A block that is as cold as the current one.
    pub fn add_block_alike(&self) -> Block {
        let cold = self.function()[self.block()].cold;
        self.function_mut().blocks.push(BlockData { cold, ..BlockData::default() })
    }

    pub fn add_param(&self, block: Block, ty: Type) -> Value {
        self.function_mut().add_param(block, ty)
    }

    pub fn terminate(&self, terminator: Terminator) {
        self.function_mut()[self.block()].terminator = terminator;
    }

    pub fn jump(&self, target: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge { target, args: args.to_vec() }));
    }

    pub fn branch(&self, condition: Value, if_true: impl Into<Edge>, if_false: impl Into<Edge>) {
        self.terminate(Terminator::Branch(condition, [if_true.into(), if_false.into()]));
    }

    /// Leaves by `edge` where the condition is true, and goes on in a new block where it is not.
    pub fn leave_if(&self, condition: Value, edge: impl Into<Edge>) {
        let rest = self.add_block();
        self.branch(condition, edge, rest);
        self.switch_to(rest);
    }

    pub fn leave_unless(&self, condition: Value, edge: impl Into<Edge>) {
        self.leave_if(self.not(condition), edge);
    }

    /// Gives the values of `usual` where the condition is true, else those of `rare`.
    pub fn usually(
        &self,
        condition: Value,
        usual: impl FnOnce() -> Vec<Value>,
        rare: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(known) = self.as_constant(condition) {
            return if known == 1 { usual() } else { rare() };
        }
        self.choose(|usual, rare| self.branch(condition, usual, rare), usual, rare)
    }

    /// Like [`Builder::usually`], where neither case is rare.
    pub fn either(
        &self,
        condition: Value,
        if_true: impl FnOnce() -> Vec<Value>,
        if_false: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        let decide = |yes: Block, no: Block| {
            self.function_mut()[no].cold = false;
            self.branch(condition, yes, no);
        };
        self.choose(decide, if_true, if_false)
    }

    /// Like [`Builder::usually`], where `decide` leads to one of the two blocks that it is given.
    pub fn choose(
        &self,
        decide: impl FnOnce(Block, Block),
        usual: impl FnOnce() -> Vec<Value>,
        rare: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        let (usual_block, rare_block, join) = (self.add_block(), self.add_cold_block(), self.add_block());
        decide(usual_block, rare_block);
        self.switch_to(usual_block);
        let values = usual();
        self.jump(join, &values);
        self.switch_to(rare_block);
        self.jump(join, &rare());
        self.switch_to(join);
        values.into_iter().map(|value| self.add_param(join, self.ty(value))).collect()
    }

    /// Jumps to the block of the case that equals `value`. The cases are sorted.
    pub fn switch(&self, value: Value, cases: &[(u64, Block)], default: Block) {
        match *cases {
            [] => self.jump(default, &[]),
            [(case, target)] => self.branch(self.eq(value, case), target, default),
            _ => {
                let (low, high) = cases.split_at(cases.len() / 2);
                let (low_block, high_block) = (self.add_block(), self.add_block());
                self.branch(self.compare(Condition::LtUnsigned, value, high[0].0), low_block, high_block);
                for (block, cases) in [(low_block, low), (high_block, high)] {
                    self.switch_to(block);
                    self.switch(value, cases, default);
                }
            }
        }
    }
}
