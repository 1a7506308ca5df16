//! The arrays of a launch: one for each file, however often and by whatever path it is named.

use super::argument::{Access, Argument};
use super::npy::Array;
use crate::failure::{Failure, Result};
use crate::files::{self, Output};
use std::collections::btree_map::{BTreeMap, Entry};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub struct Buffers {
    by_file: BTreeMap<PathBuf, Buffer>,
}

struct Buffer {
    /// The path as it was first given.
    name: String,
    array: Array,
    output: Option<Output>,
}

impl Buffers {
    /// Returns the buffers, and the bytes of each parameter. No output may replace one of `sources`.
    pub fn bind(arguments: &[Argument], sources: &[PathBuf]) -> Result<(Self, Vec<Vec<u8>>)> {
        let mut buffers = Self { by_file: BTreeMap::new() };
        let mut values = vec![Vec::new(); arguments.len()];
        // A file that is both an `in` and an `out` starts with its contents, so inputs come first.
        let mut pairs: Vec<_> = arguments.iter().zip(&mut values).collect();
        pairs.sort_by_key(|(argument, _)| matches!(argument, Argument::Array(_, Access::Out(_))));
        for (argument, value) in pairs {
            *value = match argument {
                Argument::Value(bytes) => bytes.clone(),
                Argument::Array(path, access) => buffers.address(path, access, sources)?.to_le_bytes().into(),
            };
        }
        Ok((buffers, values))
    }

    fn address(&mut self, path: &Path, access: &Access, sources: &[PathBuf]) -> Result<u64> {
        let fail = |cause: String| match access {
            Access::In | Access::InOut => Failure::reading(path, cause),
            Access::Out(_) => Failure::writing(path, cause),
        };
        let file = files::resolve(path).map_err(|error| fail(error.to_string()))?;
        let buffer = match self.by_file.entry(file) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let array = load(path, access).map_err(fail)?;
                entry.insert(Buffer { name: path.display().to_string(), array, output: None })
            }
        };
        if let Access::Out(layout) = access
            && layout != buffer.array.layout()
        {
            return Err(fail(format!("it is named with {} and with {layout}", buffer.array.layout())));
        }
        if !matches!(access, Access::In) {
            buffer.output = Some(Output::new(path, sources)?);
        }
        Ok(buffer.array.addresses().start as u64)
    }

    /// The file and the addresses of each array.
    pub fn extents(&self) -> Vec<(String, Range<usize>)> {
        self.by_file.values().map(|buffer| (buffer.name.clone(), buffer.array.addresses())).collect()
    }

    pub fn save(&self) -> Result<()> {
        let buffers = self.by_file.values();
        files::write_all(buffers.filter_map(|buffer| Some((buffer.output.as_ref()?, buffer.array.file()))))
    }
}

fn load(path: &Path, access: &Access) -> std::result::Result<Array, String> {
    match access {
        Access::In | Access::InOut => Array::parse(&fs::read(path).map_err(|error| error.to_string())?),
        Access::Out(layout) => Array::zeroed(layout.clone()),
    }
}
