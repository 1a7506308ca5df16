//! Makes a kernel from a seed. Its results do not depend on the order in which threads run.
//!
//! Statements work on a few registers of each type, whose first values are constant, uniform, affine or
//! random. Each kernel uses only some kinds of statement, so that those meet more often.

mod collective;
mod control;
mod function;
mod memory;
mod unrolled;
mod values;

use crate::case::{Setup, ZEROED};
use crate::rng::Rng;
use crate::tree::{Function, Kernel, Statement};
use function::Callee;
use memory::Array;

/// Returns `None` where the context does not allow its kind of statement.
type Maker = fn(&mut Generator, &Context) -> Option<Statement>;

/// Each kind of statement, its weight, and the odds of one in how many that a kernel uses it.
const KINDS: &[(Maker, usize, u32)] = &[
    (Generator::integer, 5, 1),
    (Generator::wide_integer, 3, 2),
    (Generator::float, 3, 3),
    (Generator::compare, 1, 1),
    (Generator::load_input, 3, 2),
    (Generator::load_record, 1, 4),
    (Generator::access_fields, 2, 4),
    (Generator::stride_through_grid, 1, 6),
    (Generator::unrolled_loop, 1, 6),
    (Generator::change_high_half, 1, 6),
    (Generator::rearrange, 2, 4),
    (Generator::fast_math, 2, 6),
    (Generator::access_array, 4, 1),
    (Generator::access_local, 3, 4),
    (Generator::atomic, 2, 4),
    (Generator::critical_section, 1, 30),
    (Generator::branch, 3, 1),
    (Generator::repeat, 3, 2),
    (Generator::leave, 3, 2),
    (Generator::exit, 1, 3),
    (Generator::switch, 1, 6),
    (Generator::tangle, 1, 6),
    (Generator::call, 2, 4),
    (Generator::barrier, 2, 3),
    (Generator::exchange, 3, 3),
    (Generator::shuffle, 3, 3),
    (Generator::vote, 2, 3),
];

const MAX_DEPTH: u32 = 4;

/// The threads that are sure to reach a statement together, unless they exit.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Together {
    Alone,
    /// The lanes in this mask register.
    Members(u32),
    Warp,
    Block,
}

#[derive(Clone)]
struct Context {
    together: Together,
    depth: u32,
    /// The labels that `break`, `continue` and `return` may go to, and who must go together.
    ways_out: Vec<(String, Together)>,
    /// The counters of the loops around, and among whom each is the same.
    counters: Vec<(String, Together)>,
    /// The arrays that nobody writes now, and among whom their elements may be read.
    frozen: Vec<(usize, Together)>,
}

impl Context {
    fn new(together: Together) -> Self {
        Self { together, depth: 0, ways_out: Vec::new(), counters: Vec::new(), frozen: Vec::new() }
    }

    fn inner(&self, together: Together) -> Option<Self> {
        (self.depth < MAX_DEPTH).then(|| Self { together, depth: self.depth + 1, ..self.clone() })
    }
}

struct Generator {
    rng: Rng,
    setup: Setup,
    lockstep: bool,
    /// Whether threads may exit early.
    exits: bool,
    /// The size of most elements in local memory, if none is larger and no generic address leads there.
    local_cell: Option<u32>,
    makers: Vec<Maker>,
    /// The statements that the current function has room for.
    budget: u32,
    names: u32,
    /// Those of the current function.
    arrays: Vec<Array>,
    /// What the current function declares and defines for its statements.
    definitions: Vec<(String, String)>,
    callees: Vec<Callee>,
    functions: Vec<Function>,
}

pub fn kernel(seed: u64) -> Kernel {
    let mut rng = Rng(Rng(seed).bits());
    let setup = setup(&mut rng);
    let mut makers = Vec::new();
    for &(maker, weight, odds) in KINDS {
        if rng.one_in(odds) {
            makers.extend(std::iter::repeat_n(maker, weight));
        }
    }
    let (lockstep, exits) = (rng.one_in(3), rng.one_in(2));
    let local_cell = rng.pick(&[None, None, Some(4), Some(8)]);
    let mut generator = Generator {
        rng,
        setup,
        lockstep,
        exits,
        local_cell,
        makers,
        budget: 0,
        names: 0,
        arrays: Vec::new(),
        definitions: Vec::new(),
        callees: Vec::new(),
        functions: Vec::new(),
    };
    generator.allocate(memory::CELLS_SIZE);
    generator.program();
    let target = if lockstep { ".version 6.2\n.target sm_61" } else { ".version 7.8\n.target sm_80" };
    Kernel {
        setup: generator.setup,
        header: format!("{target}\n.address_size 64\n"),
        functions: generator.functions,
    }
}

fn setup(rng: &mut Rng) -> Setup {
    let block = match rng.below(6) {
        0 | 1 => [rng.pick(&[32, 64, 64, 96, 128, 256]), 1, 1],
        2 => [rng.within(1..=140), 1, 1],
        3 => [rng.pick(&[1, 2, 4, 8, 16, 32]), rng.pick(&[2, 3, 4, 8]), 1],
        4 => [rng.within(1..=40), rng.within(2..=5), 1],
        _ => [rng.within(1..=12), rng.within(1..=4), rng.within(2..=4)],
    };
    Setup {
        grid: rng.pick(&[[1, 1, 1], [2, 1, 1], [3, 1, 1], [2, 2, 1], [1, 2, 2]]),
        block,
        scalars: [rng.word(), rng.word()],
        output_size: ZEROED as u32,
        max_lanes: rng.pick(&[1, 2, 4, 4, 8, 8, 16, 16, 32, 32, 32]),
        forces_lanes: rng.one_in(2),
        cpu_level: rng.pick(&[0, 0, 2]),
        specializes: rng.one_in(2),
    }
}

impl Generator {
    fn threads(&self) -> u32 {
        self.setup.block.iter().product()
    }

    fn blocks(&self) -> u32 {
        self.setup.grid.iter().product()
    }

    /// The offset of new bytes in the output.
    fn allocate(&mut self, size: u32) -> u32 {
        let offset = self.setup.output_size;
        self.setup.output_size += size.next_multiple_of(16);
        offset
    }

    fn number(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn label(&mut self, purpose: &str) -> String {
        format!("{purpose}_{}", self.number())
    }

    /// A 32-bit register that starts at zero.
    fn register(&mut self, purpose: &str) -> String {
        let name = format!("%{purpose}{}", self.number());
        self.declare(&name);
        name
    }

    fn declare(&mut self, name: &str) {
        self.definitions.push((name.into(), format!(".reg .b32 {name}; mov.u32 {name}, 0;")));
    }

    /// Up to `most` statements.
    fn statements(&mut self, context: &Context, most: u32) -> Vec<Statement> {
        let mut statements = Vec::new();
        while statements.len() < most as usize && self.budget > 0 {
            self.budget -= 1;
            let maker = self.rng.pick(&self.makers);
            match maker(self, context) {
                Some(statement) => statements.push(statement),
                None => self.budget += 1,
            }
        }
        statements
    }

    fn body(&mut self, context: &Context) -> Vec<Statement> {
        let most = self.rng.within(1..=4);
        self.statements(context, most)
    }

    /// A statement that nests nothing.
    fn simple(&mut self, template: &str) -> Option<Statement> {
        Some(Statement::new(self.expand(template)))
    }
}
