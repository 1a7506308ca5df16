//! `--global NAME=ARG`: what is copied to and from the module's variables.

use super::argument::{Access, Argument, split_first};
use super::buffers::{BufferId, Buffers};
use crate::failure::{Failure, Result};
use crate::files;
use crate::inspect::title;
use crate::terminal::counted;
use ptxaot_compiler::{Global, Instance, Program};
use std::ffi::OsStr;
use std::slice;

pub struct Assignment {
    pub name: String,
    /// Whether the variable gets what a parameter would: a scalar, or the address of an array. Otherwise it
    /// stands in for the array.
    pub is_passed: bool,
    pub argument: Argument,
}

impl Assignment {
    pub fn parse(word: &OsStr) -> std::result::Result<Self, String> {
        let (name, value) = split_first(word, b'=').ok_or("expected NAME=ARG, such as scale=f32:0.5")?;
        let pointee = split_first(value, b':').filter(|(kind, _)| *kind == "ptr").map(|(_, array)| array);
        let argument = Argument::parse(pointee.unwrap_or(value))?;
        let is_passed = match (&argument, pointee) {
            (Argument::Value(..), Some(_)) => {
                return Err("expected an array after ptr:, such as in:x.npy".into());
            }
            (Argument::Array(array), None) if array.offset > 0 => {
                return Err("only a pointer takes an offset, as in ptr:in+16:x.npy".into());
            }
            (Argument::Array(_), None) => false,
            _ => true,
        };
        Ok(Self { name: name.to_string_lossy().into(), is_passed, argument })
    }

    fn variable<'a>(&self, program: &'a Program) -> Result<Global<'a>> {
        let name = &self.name;
        match program.globals_named(name)[..] {
            [global] => Ok(global),
            [] => Err(Failure::invalid(format_args!("there is no variable named `{name}`"))
                .note("`ptxaot inspect` lists the variables")),
            ref several => {
                let line = |global: &Global| format!("\n  {}", title(global.name(), global.demangled_name()));
                let names: String = several.iter().map(line).collect();
                Err(Failure::invalid(format_args!("`{name}` may mean any of these variables:{names}")))
            }
        }
    }
}

/// Copies for the start of a variable, by its PTX name.
#[derive(Default)]
pub struct Transfers<'a> {
    before: Vec<(&'a str, Source)>,
    after: Vec<(&'a str, BufferId)>,
}

enum Source {
    Value(Vec<u8>),
    Array(BufferId),
}

impl<'a> Transfers<'a> {
    /// `passed` has the value of each assignment that [is passed](Assignment::is_passed).
    pub fn new(
        program: &'a Program,
        assignments: &[Assignment],
        mut passed: impl Iterator<Item = Vec<u8>>,
        buffers: &mut Buffers,
    ) -> Result<Self> {
        let mut transfers = Self::default();
        for assignment in assignments {
            let (label, variable) = (&assignment.name, assignment.variable(program)?);
            let (name, room) = (variable.name(), counted(variable.size(), "byte"));
            let misfit = |what: &str, size| {
                Failure::invalid(format_args!("the variable `{label}` has {room}, but {what} has {size}"))
            };
            match &assignment.argument {
                Argument::Array(array) if !assignment.is_passed => {
                    let buffer = buffers.hold(label, array)?;
                    let size = buffers[buffer].bytes().len();
                    if size > variable.size() {
                        return Err(misfit("the array", size));
                    }
                    if !matches!(array.access, Access::Out(_)) {
                        if size < variable.size() {
                            files::tell(&format!(
                                "warning: the array fills only {size} of the {room} of `{label}`"
                            ));
                        }
                        transfers.before.push((name, Source::Array(buffer)));
                    }
                    if !matches!(array.access, Access::In) {
                        transfers.after.push((name, buffer));
                    }
                }
                argument if argument.size() != variable.size() => {
                    return Err(misfit("its value", argument.size()));
                }
                _ => transfers.before.push((name, Source::Value(passed.next().expect("each has a value")))),
            }
        }
        Ok(transfers)
    }

    pub fn copy_in(&self, instance: &mut Instance, buffers: &Buffers) -> Result<()> {
        for (name, source) in &self.before {
            let bytes = match source {
                Source::Value(bytes) => bytes,
                Source::Array(buffer) => buffers[*buffer].bytes(),
            };
            contents(instance, name)?[..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }

    pub fn copy_out(&self, instance: &mut Instance, buffers: &mut Buffers) -> Result<()> {
        for &(name, buffer) in &self.after {
            let bytes = buffers[buffer].bytes_mut();
            bytes.copy_from_slice(&contents(instance, name)?[..bytes.len()]);
        }
        Ok(())
    }
}

pub fn contents<'a>(instance: &'a mut Instance, name: &str) -> Result<&'a mut [u8]> {
    let variable = instance.global(name)?;
    if variable.is_empty() {
        return Ok(&mut []);
    }
    // SAFETY: the variable lives as long as the instance, which launches nothing while it is borrowed.
    Ok(unsafe { slice::from_raw_parts_mut(variable.cast(), variable.len()) })
}
