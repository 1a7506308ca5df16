//! Runs one kernel on the interpreter, and as the code of each generator.

use crate::buffer::Buffer;
use crate::device::Device;
use crate::remote;
use crate::rng::Rng;
use ptxaot_compiler::{Codegen, Dim3, Engine, Input, LaunchOptions, Options, Program};
use std::fmt;
use std::sync::LazyLock;

/// The bytes of the read-only input. A kernel gets a pointer to its middle.
pub const INPUT_SIZE: usize = 1 << 18;
/// The output starts with this many zeros, and goes on with random bytes.
pub const ZEROED: usize = 16;

static INPUT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut rng = Rng(0);
    (0..INPUT_SIZE / 4).flat_map(|_| rng.word().to_le_bytes()).collect()
});

/// How to compile and launch `k(in, out, u0, u1)`. It prints as the first line of the PTX.
#[derive(Clone)]
pub struct Setup {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub scalars: [u32; 2],
    pub output_size: u32,
    pub max_lanes: u32,
    /// Whether regions take all of those lanes, whatever that costs.
    pub forces_lanes: bool,
    /// The x86-64 level of Cranelift's code, or 0 for the default.
    pub cpu_level: u32,
    /// Whether the code is made for this block alone.
    pub specializes: bool,
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { grid, block, scalars, output_size, max_lanes, cpu_level, .. } = self;
        let [forced, specialized] = [self.forces_lanes, self.specializes].map(u8::from);
        write!(f, "// grid {grid:?} block {block:?} scalars {scalars:?} output {output_size} ")?;
        write!(f, "lanes {max_lanes} forced {forced} level {cpu_level} specialized {specialized}")
    }
}

impl Setup {
    fn parse(ptx: &str) -> Option<Self> {
        let words = ptx.lines().next()?.split(|c: char| !c.is_ascii_digit());
        let numbers: Vec<u32> = words.filter_map(|word| word.parse().ok()).collect();
        let [gx, gy, gz, bx, by, bz, u0, u1, output_size, max_lanes, forced, cpu_level, specialized] =
            numbers.try_into().ok()?;
        Some(Self {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            scalars: [u0, u1],
            output_size,
            max_lanes,
            forces_lanes: forced != 0,
            cpu_level,
            specializes: specialized != 0,
        })
    }

    /// Each way to generate code that gives something different here.
    fn generators(&self) -> Vec<(Codegen, Options)> {
        let options = match self.forces_lanes {
            true => Options::new().force_lanes(self.max_lanes),
            false => Options::new().max_lanes(self.max_lanes),
        };
        let mut generators = vec![(Codegen::Fastest, options.clone())];
        if cfg!(target_arch = "x86_64") && !remote::is_wanted() {
            let mut options = options.codegen(Codegen::Cranelift);
            if self.cpu_level != 0 {
                options = options.cpu(format!("x86-64-v{}", self.cpu_level));
            }
            generators.push((Codegen::Cranelift, options));
        }
        generators
    }

    fn run(&self, program: &Program, engine: Engine, options: &Options) -> Result<Buffer, String> {
        let mut device = match engine {
            Engine::Native if self.specializes => Device::specialized(program, options)?,
            _ => Device::load(program, engine, options)?,
        };

        let mut initial = INPUT.repeat((self.output_size as usize).div_ceil(INPUT_SIZE));
        initial.truncate(self.output_size as usize);
        initial[..ZEROED].fill(0);
        let (mut input, mut output) = (Buffer::new(&INPUT), Buffer::new(&initial));
        let [from, to] = [device.address(&mut input) + INPUT_SIZE as u64 / 2, device.address(&mut output)]
            .map(u64::to_le_bytes);
        let [u0, u1] = self.scalars.map(u32::to_le_bytes);
        let [grid, block] = [self.grid, self.block].map(|[x, y, z]| Dim3::new(x, y, z));
        let (options, buffers) = (LaunchOptions::new(grid, block), [&mut input, &mut output]);
        // SAFETY: a generated kernel stays within these buffers.
        unsafe { device.launch("k", &options, &[&from, &to, &u0, &u1], buffers) }
            .map_err(|failure| failure.to_string())?;
        let tidy = output.is_intact() && input.contents() == *INPUT;
        if tidy { Ok(output) } else { Err("a store went astray".into()) }
    }
}

/// How a kernel failed. Shrinking keeps the kind.
pub struct Verdict {
    pub kind: String,
    pub details: String,
}

impl Verdict {
    pub const INVALID: &str = "the kernel is refused";

    pub fn new(kind: impl Into<String>, details: impl fmt::Display) -> Self {
        Self { kind: kind.into(), details: details.to_string() }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.kind, self.details)
    }
}

pub fn judge(ptx: &str) -> Result<(), Verdict> {
    let setup = Setup::parse(ptx).ok_or(Verdict::new(Verdict::INVALID, "its first line gives no launch"))?;
    let program = Input::new()
        .source("random.ptx", ptx)
        .check()
        .map_err(|error| Verdict::new(Verdict::INVALID, error))?;
    let expected = setup
        .run(&program, Engine::Interpreter, &Options::new())
        .map_err(|why| Verdict::new("the interpreter fails", why))?;
    for (codegen, options) in setup.generators() {
        let actual = setup
            .run(&program, Engine::Native, &options)
            .map_err(|why| Verdict::new(format!("native code fails under {codegen:?}"), why))?;
        if actual.contents() != expected.contents() {
            let kind = format!("the engines disagree under {codegen:?}");
            return Err(Verdict::new(kind, differences(&actual, &expected)));
        }
    }
    Ok(())
}

fn differences(actual: &Buffer, expected: &Buffer) -> String {
    let [actual, expected] = [actual, expected]
        .map(|buffer| buffer.contents().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    let differences: Vec<_> = (actual.zip(expected).enumerate())
        .filter(|(_, (actual, expected))| actual != expected)
        .map(|(index, (actual, expected))| {
            format!("\n  out+{}: native {actual:#x}, interpreter {expected:#x}", 4 * index)
        })
        .collect();
    let shown = differences[..differences.len().min(6)].concat();
    format!("{} word(s) differ:{shown}", differences.len())
}
