//! The arrays of a launch: one for each file, however often and by whatever path it is named.

use super::argument::{Access, Argument, ArrayUse};
use super::memory::Memory;
use super::npy::{Array, DType};
use crate::failure::{Failure, Result};
use crate::files::{self, Output};
use crate::terminal::shown;
use std::fmt::Display;
use std::ops::{Index, IndexMut, Range};
use std::path::{Path, PathBuf};

pub struct Buffers<'a> {
    /// The PTX files, which no output may replace.
    sources: &'a [PathBuf],
    buffers: Vec<Buffer>,
}

#[derive(Clone, Copy)]
pub struct BufferId(usize);

struct Buffer {
    /// The path as it was first given, or the label of an array that has no file.
    name: String,
    /// The resolved path.
    file: Option<PathBuf>,
    /// Whether the kernel gets its address, as opposed to a variable getting a copy.
    is_passed: bool,
    array: Array,
    output: Option<Output>,
    is_printed: bool,
}

impl<'a> Buffers<'a> {
    pub fn new(sources: &'a [PathBuf]) -> Self {
        Self { sources, buffers: Vec::new() }
    }

    /// Returns the bytes of each argument. Its label names an array that has no file.
    pub fn pass(&mut self, arguments: &[(&str, &Argument)]) -> Result<Vec<Vec<u8>>> {
        let mut values = vec![Vec::new(); arguments.len()];
        // A file that is both an `in` and an `out` starts with its contents, so inputs come first.
        let mut pairs: Vec<_> = arguments.iter().zip(&mut values).collect();
        pairs.sort_by_key(|((_, it), _)| {
            matches!(it, Argument::Array(ArrayUse { access: Access::Out(_), .. }))
        });
        for ((label, argument), value) in pairs {
            *value = match argument {
                Argument::Value(bytes, _) => bytes.clone(),
                Argument::Array(array) => self.address(label, array)?.to_le_bytes().into(),
            };
        }
        Ok(values)
    }

    /// An array to copy to or from a variable.
    pub fn hold(&mut self, label: &str, array: &ArrayUse) -> Result<BufferId> {
        self.open(label, array, false)
    }

    /// The type of the elements of this file's array, if that is one of those here.
    pub fn dtype(&self, path: &Path) -> Option<&DType> {
        Some(&self.buffers[self.position(path)?].array.layout.dtype)
    }

    /// Has the array of this file printed, which must be one of those here.
    pub fn print(&mut self, path: &Path) -> Result<()> {
        let index = self.position(path).ok_or_else(|| {
            Failure::usage(format_args!("cannot print {}: no ARG names that file", shown(path)))
                .note("to print a variable, use --global NAME=out:-:TYPE:COUNT")
        })?;
        self.buffers[index].is_printed = true;
        Ok(())
    }

    /// The name and the addresses of each array that the kernel gets.
    pub fn extents(&self) -> Vec<(String, Range<usize>)> {
        let passed = self.buffers.iter().filter(|buffer| buffer.is_passed);
        passed.map(|buffer| (buffer.name.clone(), buffer.array.data.addresses())).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.buffers.iter().filter_map(|buffer| buffer.file.clone())
    }

    /// The data of each array that the kernel gets.
    pub fn passed(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.buffers.iter_mut().filter(|buffer| buffer.is_passed).map(|buffer| buffer.array.data.bytes_mut())
    }

    /// Prints and saves what is wanted.
    pub fn deliver(&self) -> Result<()> {
        let printed = self.buffers.iter().filter(|buffer| buffer.is_printed);
        let text: String = printed.map(|buffer| buffer.array.listing(&buffer.name)).collect();
        files::write("-", text.as_bytes())?;
        let buffers = self.buffers.iter();
        files::write_all(buffers.filter_map(|buffer| Some((buffer.output.as_ref()?, buffer.array.file()))))
    }

    fn position(&self, path: &Path) -> Option<usize> {
        let file = files::resolve(path).ok()?;
        self.buffers.iter().position(|buffer| buffer.file.as_ref() == Some(&file))
    }

    fn address(&mut self, label: &str, array: &ArrayUse) -> Result<u64> {
        let BufferId(index) = self.open(label, array, true)?;
        let (name, addresses) = (&self.buffers[index].name, self.buffers[index].array.data.addresses());
        if array.offset > addresses.len() {
            let (offset, size) = (array.offset, addresses.len());
            return Err(Failure::invalid(format_args!(
                "the offset {offset} is past the {size} bytes of {name}"
            )));
        }
        Ok((addresses.start + array.offset) as u64)
    }

    fn open(&mut self, label: &str, array: &ArrayUse, is_passed: bool) -> Result<BufferId> {
        let ArrayUse { path, access, .. } = array;
        let fail = |cause: &dyn Display| match access {
            Access::In | Access::InOut => Failure::reading(path, cause),
            Access::Out(_) => Failure::writing(path, cause),
        };
        let is_printed = files::is_standard(path);
        let file = (!is_printed).then(|| files::resolve(path)).transpose().map_err(|error| fail(&error))?;
        let is_same =
            |buffer: &Buffer| is_passed && buffer.is_passed && file.is_some() && buffer.file == file;
        let index = self.buffers.iter().position(is_same).unwrap_or(self.buffers.len());
        if index == self.buffers.len() {
            let array = match access {
                Access::In | Access::InOut => Array::read(path),
                Access::Out(layout) => Array::zeroed(layout.clone()),
            };
            let array = array.map_err(|error| fail(&error))?;
            let name = if is_printed { label.into() } else { shown(path) };
            self.buffers.push(Buffer { name, file, is_passed, array, output: None, is_printed });
        }
        let buffer = &mut self.buffers[index];
        if let Access::Out(layout) = access
            && !layout.has_elements_of(&buffer.array.layout)
        {
            return Err(fail(&format_args!("it is named with {} and with {layout}", buffer.array.layout)));
        }
        if !is_printed && !matches!(access, Access::In) {
            buffer.output = Some(Output::new(path, self.sources)?);
            Output::check_distinct(self.buffers.iter().filter_map(|buffer| buffer.output.as_ref()))?;
        }
        Ok(BufferId(index))
    }
}

impl Index<BufferId> for Buffers<'_> {
    type Output = Memory;

    fn index(&self, id: BufferId) -> &Memory {
        &self.buffers[id.0].array.data
    }
}

impl IndexMut<BufferId> for Buffers<'_> {
    fn index_mut(&mut self, id: BufferId) -> &mut Memory {
        &mut self.buffers[id.0].array.data
    }
}
