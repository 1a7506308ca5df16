//! `ptxaot check`

use crate::failure::Result;
use crate::shared::Sources;

/// Validates PTX without compiling it, and prints nothing if all is well
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    #[command(flatten)]
    sources: Sources,
}

const EXAMPLES: &str = "\
Examples:
  ptxaot check kernels.ptx
  ptxaot check kernels.ptx helpers.ptx --kernel blur

Exit status:
  0  the files are valid, and ptxaot supports all that their kernels use
  1  invalid or unreadable input
  3  valid PTX that ptxaot does not support";

impl Check {
    pub fn execute(self) -> Result<()> {
        self.sources.check(&self.sources.read()?).map(drop)
    }
}
