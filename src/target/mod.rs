//! All that the compiler knows of the system and the CPU that it compiles for.
//!
//! A [`Target`] is what the user asks for. A [`Machine`] is what one code generator can make of it: the widths,
//! the operations and their costs, which the vectorizer and the legalizer consult.

mod costs;
mod machine;

pub use costs::Costs;
pub use machine::{Features, Generator, MIN_VECTOR_LANES, Machine};

use ptxaot_runtime::abi::cpu::LEVELS;
use target_lexicon::{Architecture, BinaryFormat, Triple};

const V3: usize = 1;

#[derive(Clone, Debug)]
pub struct Target {
    triple: Triple,
    /// An index into [`LEVELS`]. AArch64 has only its baseline.
    level: Option<usize>,
}

impl Target {
    /// One for each of the levels that `cpus` lists, highest first.
    pub fn each(triple: Option<&str>, cpus: Option<&str>) -> Result<Vec<Self>, String> {
        let cpus = cpus.map_or(vec![None], |cpus| cpus.split(',').map(|cpu| Some(cpu.trim())).collect());
        let mut targets: Vec<_> =
            cpus.into_iter().map(|cpu| Self::new(triple, cpu)).collect::<Result<_, _>>()?;
        targets.sort_by_key(|target| std::cmp::Reverse(target.level));
        targets.dedup_by_key(|target| target.level);
        Ok(targets)
    }

    /// By default, the host's architecture and level, but at most `x86-64-v3`.
    pub fn new(triple: Option<&str>, cpu: Option<&str>) -> Result<Self, String> {
        let triple = match triple {
            Some(name) => {
                name.parse().map_err(|error| format!("`{name}` is not a target triple: {error}"))?
            }
            None => Triple::host(),
        };
        let is_host = triple.architecture == Triple::host().architecture;
        let level = match (triple.architecture, cpu) {
            (_, Some("native")) if !is_host => {
                return Err(format!("the CPU cannot be `native` for the target `{triple}`"));
            }
            (Architecture::X86_64, Some("native")) => Some(host_level()),
            (Architecture::X86_64, None) => Some(if is_host { host_level().min(V3) } else { V3 }),
            (Architecture::X86_64, Some(name)) => {
                Some(LEVELS.iter().position(|level| level.1 == name).ok_or_else(|| {
                    format!(
                        "unknown CPU `{name}`: the choices are native, {}",
                        LEVELS.map(|level| level.1).join(", ")
                    )
                })?)
            }
            (Architecture::Aarch64(_), None | Some("native" | "armv8-a")) => None,
            (Architecture::Aarch64(_), Some(name)) => {
                return Err(format!("unknown CPU `{name}`: the choices are native, armv8-a"));
            }
            _ => return Err(format!("the target `{triple}` is not supported: only x86-64 and AArch64 are")),
        };
        if triple.endianness() != Ok(target_lexicon::Endianness::Little)
            || triple.pointer_width() != Ok(target_lexicon::PointerWidth::U64)
        {
            return Err(format!(
                "the target `{triple}` is not supported: it must be little-endian, with 64-bit pointers"
            ));
        }
        if !matches!(triple.binary_format, BinaryFormat::Elf | BinaryFormat::Macho | BinaryFormat::Coff) {
            return Err(format!(
                "the target `{triple}` does not name a system whose objects are ELF, Mach-O or COFF, as `{}-unknown-linux-gnu` does",
                triple.architecture
            ));
        }
        Ok(Self { triple, level })
    }

    pub fn cpu_name(&self) -> &'static str {
        self.level.map_or("armv8-a", |level| LEVELS[level].1)
    }

    pub fn triple(&self) -> &Triple {
        &self.triple
    }

    /// Whether the CPU has AVX2, F16C and BMI2, which came with FMA.
    pub fn has_avx2(&self) -> bool {
        self.level.is_some_and(|level| level >= V3)
    }

    pub fn has_fma(&self) -> bool {
        !self.is_x86() || self.has_avx2()
    }

    /// Whether the mode that flushes subnormals also flushes a result that would round to a normal number.
    pub fn flushes_before_rounding(&self) -> bool {
        !self.is_x86()
    }

    /// Whether other CPUs may see plain loads, or plain stores, out of order.
    pub fn is_weakly_ordered(&self) -> bool {
        !self.is_x86()
    }

    /// Whether vector arithmetic may take only aligned operands from memory, as before AVX.
    pub fn needs_aligned_operands(&self) -> bool {
        self.is_x86() && !self.has_avx2()
    }

    pub fn format(&self) -> BinaryFormat {
        self.triple.binary_format
    }

    pub fn is_x86(&self) -> bool {
        self.level.is_some()
    }

    pub fn cpu_features(&self) -> u64 {
        self.level.map_or(0, |level| LEVELS[level].0)
    }
}

fn host_level() -> usize {
    let features = ptxaot_runtime::engine::host_features();
    LEVELS.iter().rposition(|level| features & level.0 != 0).unwrap_or(0)
}
