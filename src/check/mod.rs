//! From syntax trees to the checked module: resolves names, decodes instructions and links the files.
//!
//! Invalid PTX is an error wherever it stands. What is only unsupported or undefined is kept with the
//! function that uses it, and is an error if a selected kernel reaches that function.

mod address;
mod body;
mod declaration;
mod decode;
mod form;
mod handles;
mod header;
mod initializer;
mod isa;
mod kernels;
mod link;
mod matrix;
mod operand;
mod origins;
mod program;
mod rewrite;
mod scope;
mod special;
mod system;

pub use header::is_known;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ptx::Module;
use crate::syntax::File;
use decode::Decoder;
use header::Header;
use link::Definition;
use program::Program;
use scope::Scope;

type Checked<T> = Result<T, Diagnostic>;

/// Which kernels to build.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// With no names, all of them.
    pub kernels: Vec<String>,
    /// Moves the kernels that reach something unsupported to [`Module::skipped`], instead of failing.
    pub skip_unsupported: bool,
}

pub fn check(files: &[File], selection: &Selection) -> Result<Module, Diagnostics> {
    let mut program = Program::default();
    let headers: Vec<_> = files.iter().map(|file| Header::read(file, &mut program.errors)).collect();
    let units = link::link(files, &mut program);
    system::define(&mut program);

    // Initializers come first, since an indirect call may name a table of functions.
    for unit in &units {
        let scope = Scope::new(&unit.names);
        for &(variable, declared, declarator) in &unit.initialized {
            let outcome = initializer::initialize(&mut program, &scope, variable, declared, declarator);
            program.errors.extend(outcome.err());
        }
    }
    for (unit, header) in units.iter().zip(&headers) {
        let mut decoder = Decoder::new(header);
        for &Definition { id, function } in &unit.functions {
            body::check(&mut program, &mut decoder, header, unit, id, function);
        }
    }
    program.size_variadic_arguments();
    program.module.origins = origins::origins(files);
    kernels::select(program, selection)
}

/// "1 operand", "2 operands".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
