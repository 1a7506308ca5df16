//! Arrays in numpy's `.npy` format, held where a kernel can use them.

mod dtype;
mod literal;
mod text;

pub use dtype::{DType, Layout};

use super::memory::Memory;
use dtype::{DAMAGED, TOO_LARGE};
use literal::Literal;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAGIC: &[u8] = b"\x93NUMPY";
/// What the header is padded to a multiple of.
const DATA_ALIGNMENT: usize = 64;

pub struct Array {
    /// The file up to its data, kept as it came so that saving changes neither dtype nor shape.
    header: Vec<u8>,
    pub layout: Layout,
    pub data: Memory,
}

impl Array {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let (header, layout) = read_header(&mut file)?;
        let check_size = |found: u64| match found == layout.size() as u64 {
            true => Ok(()),
            false => Err(io::Error::other(format!(
                "its header promises {layout}, but it has {found} bytes of data"
            ))),
        };
        let metadata = file.metadata()?;
        if metadata.is_file() {
            check_size(metadata.len().saturating_sub(header.len() as u64))?;
        }
        let mut data = Memory::zeroed(layout.size()).ok_or_else(|| io::Error::other(TOO_LARGE))?;
        // A pipe's length shows only now.
        let wanted = io::copy(&mut file.by_ref().take(layout.size() as u64), &mut data.bytes_mut())?;
        check_size(wanted + io::copy(&mut file, &mut io::sink())?)?;
        Ok(Self { header, layout, data })
    }

    /// Only an array whose type has a name in numpy can be saved.
    pub fn zeroed(layout: Layout) -> io::Result<Self> {
        let data = Memory::zeroed(layout.size()).ok_or_else(|| io::Error::other(TOO_LARGE))?;
        Ok(Self { header: new_header(&layout).unwrap_or_default(), layout, data })
    }

    /// The contents of the array's file, in two parts.
    pub fn file(&self) -> [&[u8]; 2] {
        [&self.header, self.data.bytes()]
    }

    /// Lines that give `name` and the elements.
    pub fn listing(&self, name: &str) -> String {
        text::Listing { name, layout: &self.layout, data: self.data.bytes() }.to_string()
    }
}

/// Returns the header's bytes, and what they say.
fn read_header(file: &mut File) -> io::Result<(Vec<u8>, Layout)> {
    let mut header = Vec::new();
    file.take(MAGIC.len() as u64).read_to_end(&mut header)?;
    if header != MAGIC {
        return Err(io::Error::other(match header[..] {
            [b'P', b'K', ..] => "it is a .npz archive, not a .npy file: save each array with numpy.save",
            _ => "it is not a .npy file, such as numpy.save writes",
        }));
    }
    let mut next = |count: usize| {
        let start = header.len();
        match file.take(count as u64).read_to_end(&mut header)? == count {
            true => Ok(header[start..].to_vec()),
            false => Err(io::Error::other("it ends within its header")),
        }
    };
    let length = match next(2)?[..] {
        [1, 0] => next(2)?,
        [2 | 3, 0] => next(4)?,
        _ => return Err(io::Error::other("its version of the .npy format is none of 1.0, 2.0 and 3.0")),
    };
    let text = next(length.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)))?;
    // Only the names of fields depend on the encoding, and they are not used.
    let layout = layout(&String::from_utf8_lossy(&text)).map_err(io::Error::other)?;
    Ok((header, layout))
}

fn layout(header: &str) -> Result<Layout, String> {
    let header = Literal::parse(header).ok_or(DAMAGED)?;
    let [Some(descr), Some(shape), Some(&Literal::Boolean(is_fortran))] =
        ["descr", "shape", "fortran_order"].map(|key| header.get(key))
    else {
        return Err(DAMAGED.into());
    };
    let layout = Layout::parse(descr, shape)?;
    // With at most one axis longer than 1, the two orders are the same. Otherwise only the user knows
    // which the kernel expects.
    if is_fortran && layout.shape().iter().filter(|&&axis| axis > 1).count() > 1 {
        return Err("it is in Fortran order: save numpy.ascontiguousarray(a) instead, or a.T if the kernel \
                    takes columns"
            .into());
    }
    Ok(layout)
}

/// A header of version 1.0.
fn new_header(layout: &Layout) -> Option<Vec<u8>> {
    let DType::Number(scalar) = layout.dtype else { return None };
    let axes: Vec<_> = layout.shape().iter().map(u64::to_string).collect();
    let shape = if let [length] = &axes[..] { format!("{length},") } else { axes.join(", ") };
    let text = format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({shape}), }}", scalar.dtype()?);
    let start = MAGIC.len() + 4;
    let width = (start + text.len() + 1).next_multiple_of(DATA_ALIGNMENT) - start - 1;
    let text = format!("{text:width$}\n");
    Some([MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat())
}
