//! `ptxaot FILE... -o FILE.o`

use crate::failure::Result;
use crate::files::{self, Output};
use crate::shared::{Sources, Tuning, compiling};
use crate::terminal::shown;
use crate::whole;
use ptxaot_compiler::{Form, Options};
use std::path::{Path, PathBuf};

#[derive(clap::Parser)]
pub struct Compile {
    #[command(flatten)]
    sources: Sources,
    /// Where to write the object, or the form that --emit names; - is standard output
    #[arg(short, long, value_name = "FILE", required_unless_present = "emit")]
    output: Option<PathBuf>,
    /// Export the descriptor as NAME_module [default: the output's stem]
    #[arg(long)]
    name: Option<String>,
    /// Also write a C header with a typed launch function for each kernel
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    /// Also write the same functions in Rust
    #[arg(long, value_name = "FILE")]
    rust: Option<PathBuf>,
    /// The system to compile for [default: this one]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    #[command(flatten)]
    tuning: Tuning,
    /// Leave out the kernels that use something unsupported, with a warning
    #[arg(long)]
    skip_unsupported: bool,
    /// Compile the kernels in nvcc's objects and archives for the runtime of `ptxaot config --libs --cudart`
    #[arg(long, conflicts_with_all = ["kernels", "name", "header", "rust", "remarks", "emit"])]
    cudart: bool,
    /// Say on standard error how each kernel was vectorized
    #[arg(long)]
    remarks: bool,
    /// Print an intermediate form instead of an object. The text of these forms is not stable
    #[arg(long, value_name = "FORM", conflicts_with_all = ["header", "rust"])]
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
    /// Those regions, with how each value differs among the lanes of a group
    Shapes,
    /// The loops over groups of lanes
    Vector,
    /// Those loops, with only the operations that the CPU has
    Legal,
    /// Cranelift IR
    Clif,
    /// Machine code
    Asm,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        let main_path = self.output.as_deref().unwrap_or(Path::new("-"));
        let paths = [Some(main_path), self.header.as_deref(), self.rust.as_deref()].into_iter().flatten();
        let outputs = paths.map(|path| Output::new(path, &self.sources.paths)).collect::<Result<Vec<_>>>()?;
        Output::check_distinct(&outputs)?;
        let namesake = if files::is_standard(main_path) { &self.sources.paths[0] } else { main_path };
        let contents = self.translate(&self.name.clone().unwrap_or_else(|| identifier(namesake)))?;
        files::write_all(outputs.iter().zip(&contents).map(|(output, bytes)| (output, [&bytes[..]])))
    }

    /// The object or the form, then the header and the Rust source if they are wanted.
    fn translate(&self, name: &str) -> Result<Vec<Vec<u8>>> {
        let options = self.target.iter().fold(self.tuning.options(), Options::target);
        if self.cudart {
            let files = self.sources.files(|path| shown(path))?;
            let files = Vec::from_iter(files.iter().map(|(name, bytes)| (&**name, &**bytes)));
            return Ok(vec![whole::compile(&files, &options, self.skip_unsupported)?]);
        }
        let input = self.sources.read()?.skip_unsupported(self.skip_unsupported);
        let form = match self.emit {
            None => None,
            Some(Emit::Ptx) => return Ok(vec![input.text()?.into()]),
            Some(Emit::Syntax) => return Ok(vec![input.syntax()?.into()]),
            Some(Emit::Checked) => Some(Form::Checked),
            Some(Emit::Ssa) => Some(Form::Ssa),
            Some(Emit::Regions) => Some(Form::Regions),
            Some(Emit::Shapes) => Some(Form::Shapes),
            Some(Emit::Vector) => Some(Form::Vector),
            Some(Emit::Legal) => Some(Form::Legal),
            Some(Emit::Clif) => Some(Form::Clif),
            Some(Emit::Asm) => Some(Form::Asm),
        };
        let program = self.sources.check(&input)?;
        if self.remarks {
            files::tell(&compiling(&options, |options| program.print(Form::Remarks, options))?);
        }
        let mut contents = vec![compiling(&options, |options| match form {
            Some(form) => program.print(form, options).map(Vec::from),
            None => program.object(name, options),
        })?];
        if self.header.is_some() {
            contents.push(program.c_header(name)?.into());
        }
        if self.rust.is_some() {
            contents.push(program.rust_source(name)?.into());
        }
        Ok(contents)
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
