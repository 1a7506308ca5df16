//! `ptxaot completions`

use crate::failure::Result;
use crate::files;

/// Prints a script that makes a shell complete ptxaot's commands and options
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that is to read the script
    shell: clap_complete::Shell,
}

const EXAMPLES: &str = "\
Examples:
  source <(ptxaot completions bash)      # in ~/.bashrc
  source <(ptxaot completions zsh)       # in ~/.zshrc, after compinit
  ptxaot completions fish > ~/.config/fish/completions/ptxaot.fish";

impl Completions {
    pub fn execute(self, mut command: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "ptxaot", &mut script);
        files::write("-", &script)
    }
}
