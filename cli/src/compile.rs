//! `ptxaot FILE... -o FILE.o`

use crate::failure::Result;
use crate::files::{self, Output};
use crate::shared::{Tuning, read_input};
use ptxaot_compiler::{Form, Options};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Compile {
    /// PTX files, or C files that hold PTX in a string, to link into one object; - is standard input
    #[arg(value_name = "FILE", required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write the object, or the form that --emit names; - is standard output
    #[arg(short, long, value_name = "FILE", required_unless_present = "emit")]
    output: Option<PathBuf>,
    /// Export the descriptor as NAME_module [default: the output's stem]
    #[arg(long)]
    name: Option<String>,
    /// The system to compile for [default: this one]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    #[command(flatten)]
    tuning: Tuning,
    /// Build only this kernel; may be repeated
    #[arg(long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// Leave out the kernels that use something unsupported, with a warning
    #[arg(long)]
    skip_unsupported: bool,
    /// Say on standard error how each kernel was vectorized
    #[arg(long)]
    remarks: bool,
    /// Print an intermediate form instead of an object. The text of these forms is not stable
    #[arg(long, value_name = "FORM")]
    emit: Option<Emit>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The PTX text, as recovered from the input
    Ptx,
    /// The syntax tree
    Syntax,
    /// The checked and linked module
    Checked,
    /// Scalar SSA, for one thread
    Ssa,
    /// The regions between the points where threads meet
    Regions,
    /// The loops over groups of lanes
    Vector,
    /// Cranelift IR
    Clif,
    /// Machine code
    Asm,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        let mut options = self.tuning.options();
        if let Some(target) = &self.target {
            options = options.target(target);
        }
        let path = self.output.as_deref().filter(|path| !files::is_standard(path));
        let output = path.map(|path| Output::new(path, &self.inputs)).transpose()?;
        let name = self.name.clone().unwrap_or_else(|| identifier(path.unwrap_or(&self.inputs[0])));
        let bytes = self.translate(&name, &options)?;
        match output {
            Some(output) => output.write(&bytes),
            None => files::print(&bytes),
        }
    }

    fn translate(&self, name: &str, options: &Options) -> Result<Vec<u8>> {
        let input = read_input(&self.inputs, &self.kernels)?.skip_unsupported(self.skip_unsupported);
        let form = match self.emit {
            None => None,
            Some(Emit::Ptx) => return Ok(input.text()?.into_bytes()),
            Some(Emit::Syntax) => return Ok(input.syntax()?.into_bytes()),
            Some(Emit::Checked) => Some(Form::Checked),
            Some(Emit::Ssa) => Some(Form::Ssa),
            Some(Emit::Regions) => Some(Form::Regions),
            Some(Emit::Vector) => Some(Form::Vector),
            Some(Emit::Clif) => Some(Form::Clif),
            Some(Emit::Asm) => Some(Form::Asm),
        };
        let program = input.check()?;
        files::tell(program.warnings());
        if self.remarks {
            files::tell(&program.print(Form::Remarks, options)?);
        }
        Ok(match form {
            Some(form) => program.print(form, options)?.into_bytes(),
            None => program.object(name, options)?,
        })
    }
}

/// The file's stem, made a C identifier.
fn identifier(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    match name.chars().next() {
        None | Some('0'..='9') => format!("_{name}"),
        Some(_) => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stem_becomes_a_c_identifier() {
        for (path, name) in [("out/saxpy.o", "saxpy"), ("3d-blur.v2.o", "_3d_blur_v2"), ("é.o", "_")] {
            assert_eq!(identifier(Path::new(path)), name);
        }
    }
}
