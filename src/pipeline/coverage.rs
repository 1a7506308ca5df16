//! Shows that the file tests in `tests/ptx/primitives` reach each operation in each of its types, at each width and
//! under each generator. `tests/filetests` runs them in all those ways.
//!
//! The lists here are exhaustive matches, so a new operation does not compile until it is on one.

use super::{Codegen, Destination, Pipeline};
use crate::ir::*;
use crate::ptx::Rounding;
use crate::regions::Blocks;
use crate::vectorize;
use crate::{Options, Program};
use ptxaot_runtime::abi::RoutineId;
use std::collections::BTreeSet;
use std::fs;

/// Runs every arm, and has the compiler check that the patterns leave out no value of the type.
macro_rules! for_every {
    ($type:ty: $($pattern:pat => $action:expr,)*) => {
        let _ = |value: $type| match value { $($pattern => (),)* };
        $($action;)*
    };
}

/// An array that the compiler has checked to hold each variant.
macro_rules! every {
    ($type:ident: $($variant:ident $(($field:expr))?),*) => {{
        #[allow(unreachable_patterns, reason = "a variant may be listed with several fields")]
        let _ = |value: $type| match value { $($type::$variant { .. } => (),)* };
        [$($type::$variant $(($field))?),*]
    }};
}

const ELEMENTS: [Element; 4] = every![Element: U8, U16, B32, B64];
const ANY: Subnormals = Subnormals::Any;

/// What a generator must tell apart about an instruction, such as `Truncate b64 -> b32`.
fn signature(op: Op, from: Type, to: Type) -> String {
    match op {
        Op::Float(op, _) => format!("Float{op:?} {to}"),
        Op::FloatCompare(condition, _) => format!("Float{condition:?} {from}"),
        Op::Convert(op, _) => format!("{op:?} {from} -> {to}"),
        Op::Compare(_) => format!("{op} {from}"),
        Op::Load(access) => format!("Load {:?}", access.element),
        Op::Store(access) => format!("Store {:?}", access.element),
        Op::Atomic(Atomic::AddFloat(_), access) => format!("AtomicAddFloat {:?}", access.element),
        Op::Atomic(op, access) => format!("Atomic{op:?} {:?}", access.element),
        Op::EachLane(op) => format!("EachLane {}", signature(op.into(), from, to)),
        Op::Routine { .. } => "Routine".into(),
        Op::Symbol(_) => "Symbol".into(),
        Op::Ramp(_) => format!("Ramp {to}"),
        _ => format!("{op} {to}"),
    }
}

fn lane_access(verb: &str, element: Element, is_indexed: bool, is_masked: bool) -> String {
    format!("{verb} {element:?}, indexed: {is_indexed}, masked: {is_masked}")
}

fn signature_of(function: &Function, value: Value) -> String {
    let Instruction { op, ty, ref args, .. } = function[value];
    let has = |argument: usize| function.is_present(args[argument]);
    match op {
        Op::LoadLanes(lanes) => lane_access("LoadLanes", lanes.element, has(1), has(2)),
        Op::StoreLanes(lanes) => lane_access("StoreLanes", lanes.element, has(1), has(2)),
        _ => signature(op, args.first().map_or(Type::VOID, |&arg| function[arg].ty), ty),
    }
}

/// The signatures that code of one width can hold.
struct Wanted {
    has_lanes: bool,
    signatures: BTreeSet<String>,
}

impl Wanted {
    fn at(lanes: u32) -> BTreeSet<String> {
        let mut wanted = Self { has_lanes: lanes > 1, signatures: BTreeSet::new() };
        let (words, numbers) = ([Type::B32], [Type::B32, Type::B64]);
        let all = [Type::PRED, Type::B32, Type::B64];
        for_every! { Op:
            Op::Unary(_) => wanted.unary(),
            Op::Binary(_) => wanted.binary(),
            Op::Compare(_) | Op::FloatCompare(..) => wanted.comparisons(),
            Op::Float(..) => wanted.floats(),
            Op::Directed(..) => wanted.directed(),
            Op::Convert(..) => wanted.conversions(),
            Op::Select => wanted.arithmetic(Op::Select, &numbers),
            Op::PermuteBytes => wanted.arithmetic(Op::PermuteBytes, &words),
            Op::Packed(..) | Op::DotProduct(_) => wanted.narrow_fields(),
            Op::Symbol(_) => wanted.add(Op::Symbol(Symbol::Constants), Type::VOID, Type::B64),
            Op::Fence => wanted.add(Op::Fence, Type::VOID, Type::VOID),
            Op::Load(_) | Op::Store(_) | Op::LoadLanes(_) | Op::StoreLanes(_) => wanted.accesses(),
            Op::Atomic(..) | Op::Routine { .. } | Op::EachLane(_) => wanted.lane_operations(),
            Op::Splat => wanted.of_lanes(Op::Splat, &all.map(Type::vector)),
            Op::Ramp(_) => wanted.of_lanes(Op::Ramp(1), &numbers.map(Type::vector)),
            Op::Extract => wanted.of_lanes(Op::Extract, &numbers),
            Op::ToBits => wanted.of_lanes(Op::ToBits, &words),
            Op::FromBits => wanted.of_lanes(Op::FromBits, &[Type::PRED.vector()]),
            // These are no instructions, or are part of another.
            Op::Constant(_) | Op::Undefined | Op::Parameter | Op::Output(_) => {},
            // The vector form no longer has these.
            Op::Input(_) | Op::Slot(_) | Op::Get(_) | Op::Set(_) | Op::Call(_) | Op::Meet { .. } => {},
            Op::Extremum(..) | Op::RoundToTf32 | Op::WholeWarp | Op::Ballot | Op::ReadLane => {},
            // Only the AVX2 generator gets these. `tests/snapshots/speed.rs` shows that it does.
            Op::Permute | Op::Prefetch(_) => {},
            // Legalization makes these of the others.
            Op::Build | Op::Scratch | Op::GuardedDivision(_) => {},
        }
        wanted.signatures
    }

    fn add(&mut self, op: Op, from: Type, to: Type) {
        if self.has_lanes || !(from.is_vector() || to.is_vector()) {
            self.signatures.insert(signature(op, from, to));
        }
    }

    /// Vector regions compute their uniform values in scalars, so each generator needs both.
    fn scalar_and_vector(&mut self, op: Op, from: Type, to: Type) {
        self.add(op, from, to);
        self.add(op, from.vector(), to.vector());
    }

    fn arithmetic(&mut self, op: Op, types: &[Type]) {
        for &ty in types {
            self.scalar_and_vector(op, ty, ty);
        }
    }

    fn of_lanes(&mut self, op: Op, results: &[Type]) {
        for &ty in results {
            self.add(op, ty.vector(), ty);
        }
    }

    fn unary(&mut self) {
        let (word, long) = (Type::B32, Type::B64);
        for_every! { Unary:
            Unary::Not => self.arithmetic(Op::Unary(Unary::Not), &[Type::PRED, word, long]),
            Unary::CountOnes => self.arithmetic(Op::Unary(Unary::CountOnes), &[word, long]),
            Unary::LeadingZeros => self.arithmetic(Op::Unary(Unary::LeadingZeros), &[word, long]),
            // Only masks of lanes have their trailing zeros counted.
            Unary::TrailingZeros => self.of_lanes(Op::Unary(Unary::TrailingZeros), &[word]),
            Unary::ReverseBits => self.arithmetic(Op::Unary(Unary::ReverseBits), &[word, long]),
            Unary::SignExtend => self.scalar_and_vector(Op::Unary(Unary::SignExtend), word, long),
            Unary::ZeroExtend => self.scalar_and_vector(Op::Unary(Unary::ZeroExtend), word, long),
            Unary::Truncate => self.scalar_and_vector(Op::Unary(Unary::Truncate), long, word),
        }
    }

    fn binary(&mut self) {
        let operations = every![Binary:
            Add, Sub, Mul, MulHighSigned, MulHighUnsigned, DivSigned, DivUnsigned, RemSigned, RemUnsigned,
            MinSigned, MinUnsigned, MaxSigned, MaxUnsigned, And, Or, Xor, Shl, ShrSigned, ShrUnsigned, RotateLeft
        ];
        for op in operations {
            self.arithmetic(Op::Binary(op), &[Type::B32, Type::B64]);
        }
        for op in [Binary::And, Binary::Or, Binary::Xor] {
            self.arithmetic(Op::Binary(op), &[Type::PRED]);
        }
    }

    fn comparisons(&mut self) {
        for ty in [Type::B32, Type::B64] {
            for condition in every![Condition: Eq, Ne, LtSigned, LeSigned, LtUnsigned, LeUnsigned] {
                // Simplification writes these of vectors as negations of others.
                if matches!(condition, Condition::Ne | Condition::LeSigned | Condition::LtUnsigned) {
                    self.add(Op::Compare(condition), ty, Type::PRED);
                } else {
                    self.scalar_and_vector(Op::Compare(condition), ty, Type::PRED);
                }
            }
            for condition in every![FloatCondition: Eq, Ne, Lt, Le, Unordered] {
                self.scalar_and_vector(Op::FloatCompare(condition, ANY), ty, Type::PRED);
            }
        }
    }

    fn floats(&mut self) {
        let operations = every![Float:
            Add, Sub, Mul, Div, Fma, MulAdd, Sqrt, Neg, Abs, Lesser, Greater,
            Round(Rounding::NearestEven), Round(Rounding::Zero), Round(Rounding::Down), Round(Rounding::Up)
        ];
        for op in operations {
            self.arithmetic(Op::Float(op, ANY.into()), &[Type::B32, Type::B64]);
        }
    }

    fn directed(&mut self) {
        for op in [Float::Add, Float::Sub, Float::Mul, Float::Fma, Float::Div, Float::Sqrt] {
            for rounding in [Rounding::Zero, Rounding::Down, Rounding::Up] {
                self.arithmetic(Op::Directed(op, rounding), &[Type::B64]);
            }
        }
    }

    fn conversions(&mut self) {
        let conversions = every![Convert:
            FloatToFloat, SignedToFloat, UnsignedToFloat, FloatToSigned, FloatToUnsigned, HalfToFloat, FloatToHalf
        ];
        let (word, long) = (Type::B32, Type::B64);
        for op in conversions {
            let pairs: &[(Type, Type)] = match op {
                Convert::FloatToFloat => &[(word, long), (long, word)],
                Convert::HalfToFloat | Convert::FloatToHalf => &[(word, word)],
                _ => &[(word, word), (word, long), (long, word), (long, long)],
            };
            for &(from, to) in pairs {
                self.scalar_and_vector(Op::Convert(op, ANY), from, to);
            }
        }
    }

    fn narrow_fields(&mut self) {
        use Binary::*;
        for op in [Add, Sub, MinSigned, MinUnsigned, MaxSigned, MaxUnsigned] {
            for element in [Element::U8, Element::U16] {
                self.arithmetic(Op::Packed(op, element), &[Type::B32]);
            }
        }
        for (element, first_byte) in [(Element::U8, 0), (Element::U16, 0), (Element::U16, 2)] {
            for signed in [[false, false], [false, true], [true, false], [true, true]] {
                self.arithmetic(Op::DotProduct(DotProduct { element, first_byte, signed }), &[Type::B32]);
            }
        }
    }

    fn accesses(&mut self) {
        for element in ELEMENTS {
            let access = Access::new(Space::Global, element, 0);
            self.add(Op::Load(access), Type::B64, element.into());
            self.add(Op::Store(access), Type::B64, Type::VOID);
            if !self.has_lanes {
                continue;
            }
            for verb in ["LoadLanes", "StoreLanes"] {
                for (is_indexed, is_masked) in [(false, false), (false, true), (true, false), (true, true)] {
                    self.signatures.insert(lane_access(verb, element, is_indexed, is_masked));
                }
            }
        }
    }

    fn lane_operations(&mut self) {
        let access = |element| Access::new(Space::Global, element, 0);
        let atomics = every![Atomic:
            Add, And, Or, Xor, MinSigned, MinUnsigned, MaxSigned, MaxUnsigned, Exchange, CompareAndSwap,
            Increment, Decrement, AddFloat(ANY)
        ];
        let sizes_of = |op| match op {
            Atomic::Increment | Atomic::Decrement => &ELEMENTS[2..3],
            Atomic::CompareAndSwap => &ELEMENTS[1..],
            _ => &ELEMENTS[2..],
        };
        let mut operations = Vec::new();
        for_every! { LaneOp:
            LaneOp::Load(_) => operations.extend(ELEMENTS.map(access).map(LaneOp::Load)),
            LaneOp::Store(_) => operations.extend(ELEMENTS.map(access).map(LaneOp::Store)),
            LaneOp::Atomic(..) => for op in atomics {
                operations.extend(sizes_of(op).iter().map(|&element| LaneOp::Atomic(op, access(element))));
            },
            LaneOp::Routine { .. } => operations.push(LaneOp::Routine { id: RoutineId::FmaDirected, pure: true }),
        }
        for op in operations {
            self.add(if self.has_lanes { Op::EachLane(op) } else { op.into() }, Type::VOID, Type::VOID);
        }
    }
}

/// The signatures in those of the program's regions that have this many lanes.
fn reached(program: &Program, lanes: u32, codegen: Codegen) -> BTreeSet<String> {
    let options = Options::new().target("x86_64-unknown-linux-gnu").cpu("x86-64-v3");
    let settings = options.force_lanes(lanes).codegen(codegen).settings().unwrap();
    let Program { module, sources, .. } = program;
    let pipeline =
        Pipeline::new(module, sources, &settings, &settings.targets[0], Destination::Object).unwrap();
    let mut signatures = BTreeSet::new();
    for kernel in &module.kernels {
        let lowered = pipeline.scalar_form(kernel).unwrap();
        let regions = pipeline.region_form(kernel, lowered.function, &lowered.sites, Blocks::Usual);
        let row_widths = vectorize::row_widths(kernel, &regions, &pipeline.machine);
        for region in &regions.regions {
            let function = &pipeline.vector_form(region, &lowered.sites, &row_widths)[0].function;
            if function.lanes == lanes {
                let cfg = Cfg::new(function);
                signatures.extend(function.instructions(&cfg).map(|value| signature_of(function, value)));
            }
        }
    }
    signatures
}

#[test]
fn the_file_tests_reach_every_operation_at_every_width() {
    let mut programs = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ptx/primitives")).unwrap() {
        let text = fs::read(entry.unwrap().path()).unwrap();
        programs.push(crate::Input::new().source("test.ptx", text).check().unwrap());
    }
    let mut report = String::new();
    for codegen in [Codegen::Fastest, Codegen::Cranelift] {
        for lanes in [1, 4, 8, 16, 32] {
            let mut missing = Wanted::at(lanes);
            for program in &programs {
                missing = &missing - &reached(program, lanes, codegen);
            }
            if !missing.is_empty() {
                report += &format!("\n{lanes} lanes, {codegen:?}: {missing:?}");
            }
        }
    }
    assert!(report.is_empty(), "no file reaches:{report}");
}
