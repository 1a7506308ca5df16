//! Puts a test before a function's accesses.
//!
//! A *stretch* of straight code has one test, which is all that valid accesses cost:
//!
//! ```text
//!         @!inside bra careful;    the stretch;    bra done;
//! careful:                         the stretch, with a question to the referee before each access
//! done:
//! ```
//!
//! A loop counts its trips, so that the referee can end one that a finding has made endless. The question is outside the
//! loop, where it does not keep that from being vectorized:
//!
//! ```text
//! outer:  trips = TRIPS_PER_QUESTION;
//! inner:  the loop, whose backward branches go to `latch`
//!
//! latch:  @--trips bra inner;    a question to the referee;    bra outer;
//! ```
//!
//! A loop that sleeps would take hours to get that far, so each sleep has a question too.

use super::{Guards, Hint, LONG_LOOP, Link, Reach, SLEEP, Site, TRIPS_PER_QUESTION, Target, verdict};
use crate::ptx::{
    Access, BitOp, Call, Callee, Comparison, Compute, Conversion, Destination, Function, Instruction,
    IntegerOp, LabelId, Module, Op, Operand, Ordering, Passed, Product, Register, RegisterId, Relation,
    Space, Special, SystemCall, Type, Value, VariableId,
};
use crate::span::Span;
use ptxaot_runtime::abi::WARP_SIZE;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::mem::offset_of;
use std::ops::Range;

/// Accesses of one size at offsets from one base, which are all valid if the first and the last are.
struct Family {
    base: Operand,
    target: Target,
    /// That of the member with the least offset.
    reach: Reach,
    /// From there to the end of the last.
    extent: u64,
    hint: usize,
}

impl Family {
    fn admits(&self, base: Operand, reach: Reach) -> bool {
        // So that no sum of offsets wraps.
        let is_close = self.reach.offset.abs_diff(reach.offset) < 1 << 24;
        (self.base, self.reach.space, self.reach.size) == (base, reach.space, reach.size)
            && is_close
            && self.reach.offset.abs_diff(reach.offset).is_multiple_of(reach.size)
    }

    fn add(&mut self, reach: Reach) {
        let distance = self.reach.offset.abs_diff(reach.offset);
        if reach.offset < self.reach.offset {
            (self.reach, self.extent) = (reach, self.extent + distance);
        } else {
            self.extent = self.extent.max(distance + reach.size);
        }
    }
}

/// The target of some backward branches.
struct Loop {
    outer: LabelId,
    inner: LabelId,
    latch: LabelId,
    /// Those that are left until the next question.
    trips: RegisterId,
    span: Span,
}

struct Rewriter<'a> {
    module: &'a Module,
    /// The parameter that holds the [`Link`].
    link: VariableId,
    guards: &'a mut Guards,
    function: Function,
    /// That of the instructions that are added.
    span: Span,
}

/// `targets` has an entry for each instruction.
pub fn guard(
    module: &Module,
    original: &Function,
    targets: &[Option<Target>],
    link: VariableId,
    guards: &mut Guards,
) -> Function {
    let function = Function { body: Vec::new(), ..original.clone() };
    let mut rewriter = Rewriter { module, link, guards, function, span: original.span };
    let labelled = FxHashSet::from_iter(original.labels.values().copied());
    let mut loops = BTreeMap::new();
    for (index, instruction) in original.body.iter().enumerate() {
        for &label in destinations(&mut instruction.op.clone()).iter() {
            let head = original.labels[label];
            if head <= index {
                loops.entry(head).or_insert_with(|| rewriter.new_loop(label, instruction.span));
            }
        }
    }
    let (mut places, mut index) = (vec![0; original.body.len()], 0);
    while let Some(instruction) = original.body.get(index) {
        places[index] = rewriter.function.body.len();
        if let Some(entered) = loops.get(&index) {
            rewriter.fill_counter(entered);
            rewriter.place(entered.inner);
        }
        if matches!(instruction.op, Op::Sleep) {
            rewriter.count_sleep(instruction);
        }
        if targets[index].is_none() {
            let mut instruction = instruction.clone();
            for label in destinations(&mut instruction.op) {
                let head = original.labels[*label];
                if head <= index {
                    *label = loops[&head].latch;
                }
            }
            rewriter.function.body.push(instruction);
            index += 1;
            continue;
        }
        let stretch = stretch_from(index, &original.body, targets, &labelled);
        rewriter.stretch(&original.body[stretch.clone()], &targets[stretch.clone()]);
        index = stretch.end;
    }
    loops.values().for_each(|it| rewriter.latch(it));
    for (label, &index) in &original.labels {
        rewriter.function.labels[label] = places[index];
    }
    rewriter.function
}

fn destinations(op: &mut Op) -> &mut [LabelId] {
    match op {
        Op::Branch(label) => std::slice::from_mut(label),
        Op::BranchIndexed(labels) => labels,
        _ => &mut [],
    }
}

/// It has one access, or else plain loads whose addresses are known at its start. So lanes that take different copies of it
/// cannot tell.
fn stretch_from(
    start: usize,
    body: &[Instruction],
    targets: &[Option<Target>],
    labelled: &FxHashSet<usize>,
) -> Range<usize> {
    let (mut written, mut end) = (FxHashSet::default(), start + 1);
    for (index, instruction) in body.iter().enumerate().skip(start) {
        let belongs = match (&instruction.op, instruction.sources.first().map(|base| base.value)) {
            (Op::Load(_), Some(Value::Register(base) | Value::RegisterPlus(base, _)))
                if written.contains(&base) =>
            {
                false
            }
            (Op::Load(access), _) => instruction.guard.is_none() && !access.is_whole(),
            (op, _) => matches!(op, Op::Compute(_)),
        };
        if !belongs || (index > start && labelled.contains(&index)) {
            break;
        }
        written.extend(instruction.results.iter().filter_map(|result| result.register));
        end = if targets[index].is_some() { index + 1 } else { end };
    }
    start..end
}

fn literal(ty: Type, number: impl TryInto<i64>) -> Operand {
    let bits = number.try_into().unwrap_or(i64::MAX) as u64;
    Operand::literal(ty, if ty.bits() == 32 { u64::from(bits as u32) } else { bits })
}

fn address_type(reach: Reach) -> Type {
    if reach.has_host_address() { Type::U64 } else { Type::U32 }
}

impl Rewriter<'_> {
    fn stretch(&mut self, instructions: &[Instruction], targets: &[Option<Target>]) {
        let [careful, done] = [(); 2].map(|()| self.function.labels.push(0));
        self.span = instructions[0].span;
        self.skip_unless(instructions[0].guard, done);
        let unguarded = |(index, instruction): (usize, &Instruction)| Instruction {
            guard: instruction.guard.filter(|_| index > 0),
            ..instruction.clone()
        };
        let instructions = Vec::from_iter(instructions.iter().enumerate().map(unguarded));

        let mut families = Vec::new();
        let sites = Vec::from_iter(
            instructions
                .iter()
                .zip(targets)
                .map(|(access, &target)| Some(self.site(access, target?, &mut families))),
        );
        let faults = Vec::from_iter(families.iter().flat_map(|family| self.faults(family)));
        let any = faults
            .into_iter()
            .reduce(|a, b| self.compute(Compute::Bits(BitOp::Or, Type::Pred), Type::Pred, &[a, b]));
        self.jump(any, careful);
        self.function.body.extend_from_slice(&instructions);
        self.jump(None, done);

        self.place(careful);
        for (instruction, site) in instructions.into_iter().zip(sites) {
            match site {
                Some(site) => self.ask(site, instruction),
                None => self.function.body.push(instruction),
            }
        }
        self.place(done);
    }

    /// Gives an access its number and its family.
    fn site(&mut self, access: &Instruction, target: Target, families: &mut Vec<Family>) -> usize {
        let (base, reach) = (access.sources[0], Reach::of(access).expect("only an access has a target"));
        let index = families.iter().position(|family| family.admits(base, reach)).unwrap_or(families.len());
        if index == families.len() {
            families.push(Family { base, target, reach, extent: reach.size, hint: self.guards.hints });
            self.guards.hints += usize::from(target == Target::Region);
        }
        families[index].add(reach);
        self.guards.sites.push(Site { span: access.span, reach, target, hint: families[index].hint });
        self.guards.sites.len() - 1
    }

    /// Whether the family may leave its target, and whether it is misaligned.
    fn faults(&mut self, &Family { base, target, reach, extent, hint }: &Family) -> [Operand; 2] {
        let ty = address_type(reach);
        let [start, size] = match target {
            Target::Variable(id) => [self.start_of(id, reach), self.size_of(id, ty)],
            Target::Region => self.hint(hint),
        };
        let address = self.address(base, reach);
        let offset = self.integer(IntegerOp::Sub { saturate: false }, address, start);
        // The number of offsets at which it fits.
        let room = self.integer(IntegerOp::Max { relu: false }, size, literal(ty, extent - 1));
        let room = self.integer(IntegerOp::Sub { saturate: false }, room, literal(ty, extent - 1));
        let mask = literal(Type::B32, reach.size - 1);
        let excess = self.compute(
            Compute::Bits(BitOp::And, Type::B32),
            Type::U32,
            &[address.as_type(Type::B32), mask],
        );
        [self.compare(Relation::Ge, offset, room), self.compare(Relation::Ne, excess, literal(Type::U32, 0))]
    }

    /// Makes an access if the referee allows it. Otherwise its results are zero.
    fn ask(&mut self, site: usize, access: Instruction) {
        let Site { span, reach, target, .. } = self.guards.sites[site];
        self.span = span;
        let mut address = self.address(access.sources[0], reach);
        if let Target::Variable(id) = target {
            let start = self.start_of(id, reach);
            address = self.integer(IntegerOp::Sub { saturate: false }, address, start);
        }
        let answer = self.call_referee(literal(Type::U32, site), address);

        let [valid, done] = [(); 2].map(|()| self.function.labels.push(0));
        let is_valid = self.compare(Relation::Eq, answer, literal(Type::U32, verdict::VALID));
        self.jump(Some(is_valid), valid);
        self.trap_if_given_up(answer);
        for &result in &access.results {
            self.push(None, Op::Compute(Compute::Move), vec![result], vec![Operand::literal(result.ty, 0)]);
        }
        self.jump(None, done);
        self.place(valid);
        self.function.body.push(access);
        self.place(done);
    }

    /// Its counter is filled at the function's start too, since a branch may lead into its middle.
    fn new_loop(&mut self, outer: LabelId, span: Span) -> Loop {
        let [inner, latch] = [(); 2].map(|()| self.function.labels.push(0));
        let trips = self.function.registers.push(Register { name: "%trips".into(), ty: Type::U32 });
        let new = Loop { outer, inner, latch, trips, span };
        self.fill_counter(&new);
        new
    }

    fn fill_counter(&mut self, &Loop { trips, span, .. }: &Loop) {
        self.span = span;
        self.set(trips, literal(Type::U32, TRIPS_PER_QUESTION));
    }

    fn latch(&mut self, &Loop { outer, inner, latch, trips, span }: &Loop) {
        self.span = span;
        self.place(latch);
        let before = Operand { ty: Type::U32, value: Value::Register(trips) };
        let left = self.integer(IntegerOp::Sub { saturate: false }, before, literal(Type::U32, 1));
        self.set(trips, left);
        let goes_on = self.compare(Relation::Ne, left, literal(Type::U32, 0));
        self.jump(Some(goes_on), inner);
        self.ask_to_go_on(LONG_LOOP, literal(Type::U32, 0));
        self.jump(None, outer);
    }

    fn count_sleep(&mut self, sleep: &Instruction) {
        let done = self.function.labels.push(0);
        self.span = sleep.span;
        self.skip_unless(sleep.guard, done);
        self.ask_to_go_on(SLEEP, sleep.sources[0]);
        self.place(done);
    }

    fn ask_to_go_on(&mut self, question: u32, detail: Operand) {
        let answer = self.call_referee(literal(Type::U32, question), detail);
        self.trap_if_given_up(answer);
    }

    fn skip_unless(&mut self, guard: Option<Operand>, done: LabelId) {
        if guard.is_some() {
            let enabled = self.function.labels.push(0);
            self.jump(guard, enabled);
            self.jump(None, done);
            self.place(enabled);
        }
    }

    fn set(&mut self, register: RegisterId, value: Operand) {
        let result = Destination { ty: value.ty, register: Some(register) };
        self.push(None, Op::Compute(Compute::Move), vec![result], vec![value]);
    }

    fn call_referee(&mut self, site: Operand, address: Operand) -> Operand {
        let [warp, lane] =
            [Special::WarpId, Special::LaneId].map(|it| Operand { ty: Type::U32, value: Value::Special(it) });
        let mad = Compute::Integer(IntegerOp::Mad { part: Product::Low, saturate: false }, Type::U32);
        let thread = self.compute(mad, Type::U32, &[warp, literal(Type::U32, WARP_SIZE), lane]);
        let sources = [self.linked(offset_of!(Link, referee)), site, address, thread];
        let call = Call {
            callee: Callee::System(SystemCall::Callback),
            arguments: (0..sources.len()).map(Passed::Operand).collect(),
            results: vec![Passed::Operand(0)],
        };
        self.emit(Op::Call(call.into()), Type::U32, &sources)
    }

    fn trap_if_given_up(&mut self, answer: Operand) {
        let gives_up = self.compare(Relation::Eq, answer, literal(Type::U32, verdict::GIVE_UP));
        self.push(Some(gives_up), Op::Trap, Vec::new(), Vec::new());
    }

    fn address(&mut self, base: Operand, reach: Reach) -> Operand {
        let ty = address_type(reach);
        self.integer(IntegerOp::Add { saturate: false }, base.as_type(ty), literal(ty, reach.offset))
    }

    fn start_of(&self, variable: VariableId, reach: Reach) -> Operand {
        let value = if reach.space == Space::Generic { Value::GenericAddress } else { Value::Address };
        Operand { ty: address_type(reach), value: value(variable, 0) }
    }

    fn size_of(&mut self, variable: VariableId, ty: Type) -> Operand {
        match &self.module.variables[variable] {
            dynamic if dynamic.space == Space::Shared && dynamic.size == 0 => {
                let size = Operand { ty: Type::U32, value: Value::Special(Special::DynamicSharedSize) };
                self.compute(Compute::Convert(Conversion::new(ty, Type::U32, None)), ty, &[size])
            }
            variable => literal(ty, variable.size),
        }
    }

    fn hint(&mut self, number: usize) -> [Operand; 2] {
        let [hints, stride] =
            [offset_of!(Link, hints), offset_of!(Link, stride)].map(|field| self.linked(field));
        let worker = Operand { ty: Type::U32, value: Value::Special(Special::SmId) };
        let mad = Compute::Integer(IntegerOp::Mad { part: Product::Wide, saturate: false }, Type::U32);
        let own = self.compute(mad, Type::U64, &[worker, stride.as_type(Type::U32), hints]);
        [0, size_of::<u64>()].map(|field| self.load(Space::Global, own, number * size_of::<Hint>() + field))
    }

    fn linked(&mut self, field: usize) -> Operand {
        self.load(Space::Param, Operand { ty: Type::U64, value: Value::Address(self.link, 0) }, field)
    }

    fn load(&mut self, space: Space, base: Operand, offset: usize) -> Operand {
        let access = Access { offset: offset as i64, ..Access::new(space, Type::U64, Ordering::Weak) };
        self.emit(Op::Load(access), Type::U64, &[base])
    }

    fn integer(&mut self, op: IntegerOp, a: Operand, b: Operand) -> Operand {
        self.compute(Compute::Integer(op, a.ty), a.ty, &[a, b])
    }

    fn compare(&mut self, relation: Relation, a: Operand, b: Operand) -> Operand {
        let comparison = Comparison { relation, unordered: false, combine: None, ftz: false };
        let result = self.compute(Compute::SetPredicate(comparison), Type::Pred, &[a, b]);
        let setp = self.function.body.last_mut().expect("it has just been added");
        setp.results.push(Destination { ty: Type::Pred, register: None });
        result
    }

    fn compute(&mut self, op: Compute, ty: Type, sources: &[Operand]) -> Operand {
        self.emit(Op::Compute(op), ty, sources)
    }

    /// With one result, in a new register.
    fn emit(&mut self, op: Op, ty: Type, sources: &[Operand]) -> Operand {
        let register = self.function.registers.push(Register { name: "%guard".into(), ty });
        self.push(None, op, vec![Destination { ty, register: Some(register) }], sources.into());
        Operand { ty, value: Value::Register(register) }
    }

    fn jump(&mut self, condition: Option<Operand>, label: LabelId) {
        self.push(condition, Op::Branch(label), Vec::new(), Vec::new());
    }

    fn place(&mut self, label: LabelId) {
        self.function.labels[label] = self.function.body.len();
    }

    fn push(&mut self, guard: Option<Operand>, op: Op, results: Vec<Destination>, sources: Vec<Operand>) {
        self.function.body.push(Instruction { guard, op, results, sources, span: self.span });
    }
}
