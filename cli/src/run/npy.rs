//! Arrays in numpy's `.npy` format, held where a kernel can use them.

use super::memory::Memory;
use npyz::{DType, Endianness, NpyHeader, Order};
use std::ops::Range;

/// The type and the number of an array's elements.
#[derive(Clone, PartialEq)]
pub struct Layout {
    dtype: DType,
    count: u64,
}

impl Layout {
    pub fn vector(dtype: &str, count: u64) -> Self {
        Self { dtype: DType::Plain(dtype.parse().expect("a scalar's dtype is well formed")), count }
    }

    fn size(&self) -> Result<usize, String> {
        let element = self.dtype.num_bytes().ok_or("it holds Python objects")?;
        usize::try_from(self.count).ok().and_then(|count| count.checked_mul(element)).ok_or_else(too_large)
    }
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} elements of dtype {}", self.count, self.dtype.descr())
    }
}

pub struct Array {
    /// The file up to its data, kept as it came so that saving changes neither dtype nor shape.
    header: Vec<u8>,
    layout: Layout,
    data: Memory,
}

impl Array {
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        let mut data = file;
        let header =
            NpyHeader::from_reader(&mut data).map_err(|error| format!("not a .npy file: {error}"))?;
        // With at most one axis longer than 1, the two orders are the same.
        if header.order() == Order::Fortran && header.shape().iter().filter(|&&axis| axis > 1).count() > 1 {
            return Err("it is in Fortran order: save numpy.ascontiguousarray(a) instead".into());
        }
        if is_big_endian(&header.dtype()) {
            return Err("it is big-endian: save a.astype(a.dtype.newbyteorder('<')) instead".into());
        }
        let count = header.shape().iter().try_fold(1, |count: u64, &axis| count.checked_mul(axis));
        let layout = Layout { dtype: header.dtype(), count: count.ok_or_else(too_large)? };
        if layout.size()? != data.len() {
            return Err(format!("its header promises {layout}, but it has {} bytes of data", data.len()));
        }
        let mut array = Self::allocate(file[..file.len() - data.len()].to_vec(), layout)?;
        array.data.bytes_mut().copy_from_slice(data);
        Ok(array)
    }

    /// A one-dimensional array of zeros, with a header of version 1.0.
    pub fn zeroed(layout: Layout) -> Result<Self, String> {
        let (dtype, count) = (layout.dtype.descr(), layout.count);
        let dictionary = format!("{{'descr': {dtype}, 'fortran_order': False, 'shape': ({count},), }}");
        // The format wants the data at a multiple of 64 bytes: here 10 + 118.
        let text = format!("{dictionary:117}\n");
        let header = [b"\x93NUMPY\x01\x00", &118u16.to_le_bytes()[..], text.as_bytes()];
        Self::allocate(header.concat(), layout)
    }

    fn allocate(header: Vec<u8>, layout: Layout) -> Result<Self, String> {
        let data = Memory::zeroed(layout.size()?).ok_or_else(too_large)?;
        Ok(Self { header, layout, data })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Where the elements are, which stays the same when the array moves.
    pub fn addresses(&self) -> Range<usize> {
        self.data.addresses()
    }

    /// The contents of the array's file, in two parts.
    pub fn file(&self) -> [&[u8]; 2] {
        [&self.header, self.data.bytes()]
    }
}

fn too_large() -> String {
    "it is too large for this machine's memory".into()
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(ty) => ty.endianness() == Endianness::Big,
        DType::Array(_, element) => is_big_endian(element),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}
