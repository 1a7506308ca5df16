//! `ptxaot inspect`

mod json;
mod text;

pub use text::parameter_table;

use crate::failure::Result;
use crate::files;
use crate::shared::{Sources, checking};
use crate::terminal::harmless;

/// Lists the kernels and variables in PTX, and what is unsupported
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    #[command(flatten)]
    sources: Sources,
    /// Write JSON, to which later releases only add
    #[arg(long)]
    json: bool,
}

const EXAMPLES: &str = "\
Examples:
  ptxaot inspect kernels.ptx
  ptxaot inspect libkernels.so --kernel blur
  ptxaot inspect kernels.ptx --json | jq -r '.kernels[] | select(.supported) | .name'";

impl Inspect {
    pub fn execute(self) -> Result<()> {
        let input = match self.json {
            // JSON has escapes of its own.
            true => self.sources.read_named(|path| path.to_string_lossy().into())?,
            false => self.sources.read()?,
        };
        let program = checking(|| input.skip_unsupported(true).check())?;
        let kernels = program.survey()?;
        let globals: Vec<_> = program.globals().collect();
        let report = match self.json {
            true => json::report(&kernels, &globals),
            false => harmless(&text::report(&kernels, &globals)),
        };
        files::write("-", report.as_bytes())
    }
}

/// Both names of a kernel or a variable.
pub fn title(name: &str, demangled: Option<String>) -> String {
    demangled.map_or_else(|| name.into(), |demangled| format!("{demangled}  [{name}]"))
}
