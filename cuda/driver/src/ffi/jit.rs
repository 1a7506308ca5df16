//! What loading and linking share: reading an image, and the options through which they report.

use super::arguments::{Out, Text, array, null_pointer};
use crate::code::Code;
use crate::error::{Result, require};
use crate::image::{self, Part};
use crate::status::Status;
use std::time::Instant;
use std::{fs, io};

// `CUjit_option`. The others tune NVIDIA's code generator.
const WALL_TIME: u32 = 2;
const INFO_LOG: u32 = 3;
const INFO_LOG_SIZE: u32 = 4;
const ERROR_LOG: u32 = 5;
const ERROR_LOG_SIZE: u32 = 6;
const HOST_SYMBOL_COUNT: u32 = 19;
const END: u32 = 36;

/// Where the program wants reports. A value is a pointer-sized slot, which may also hold a number.
#[derive(Default)]
pub struct JitOptions {
    info: Log,
    errors: Log,
    time_slot: usize,
}

#[derive(Default)]
struct Log {
    buffer: usize,
    capacity: usize,
    size_slot: usize,
}

impl JitOptions {
    /// # Safety
    ///
    /// Both arrays have `count` elements. The values, and the buffers in them, outlive the result.
    pub(super) unsafe fn new(count: u32, names: *const u32, values: *mut usize) -> Result<Self> {
        let mut options = Self::default();
        // SAFETY: the caller's promise.
        let pairs = unsafe { array(names, count as usize)?.iter().zip(array(values, count as usize)?) };
        for (index, (&name, &value)) in pairs.enumerate() {
            let (slot, number) = (values.wrapping_add(index) as usize, value as u32 as usize);
            match name {
                WALL_TIME => options.time_slot = slot,
                INFO_LOG => options.info.buffer = value,
                ERROR_LOG => options.errors.buffer = value,
                INFO_LOG_SIZE => (options.info.capacity, options.info.size_slot) = (number, slot),
                ERROR_LOG_SIZE => (options.errors.capacity, options.errors.size_slot) = (number, slot),
                HOST_SYMBOL_COUNT if number != 0 => {
                    return Err(Status::NOT_SUPPORTED.because("a symbol cannot be bound to a host address"));
                }
                _ => require(name < END, format_args!("there is no option {name}"))?,
            }
        }
        Ok(options)
    }

    /// Checks and links the parts, and reports how that went.
    pub(super) fn check(&self, parts: &[Part]) -> Result<Code> {
        let start = Instant::now();
        let code = Code::new(parts);
        self.info.write(code.as_ref().map_or("", |code| code.program.warnings()));
        self.errors.write(code.as_ref().err().map_or("", |error| &error.reason));
        write_slot(self.time_slot, (start.elapsed().as_secs_f32() * 1e3).to_bits() as usize);
        code
    }
}

impl Log {
    fn write(&self, text: &str) {
        // SAFETY: `JitOptions::new` was promised a buffer of this capacity, if any.
        let written = unsafe { Out::new(self.buffer as *mut u8).set_text(text, self.capacity) };
        write_slot(self.size_slot, written.unwrap_or(0));
    }
}

fn write_slot(slot: usize, value: usize) {
    if slot != 0 {
        // SAFETY: `JitOptions::new` was promised that its values are still there.
        unsafe { (slot as *mut usize).write(value) };
    }
}

/// A module's image in memory, whose size only its contents tell.
#[repr(transparent)]
pub struct Image(*const u8);

impl Image {
    pub fn parts(&self) -> Result<Vec<Part>> {
        if self.0.is_null() {
            return Err(null_pointer());
        }
        // SAFETY: the caller of the driver gave a whole image.
        image::parts("<module>", unsafe { image::measure(self.0) })
    }
}

pub fn read_file(path: &Text) -> Result<Vec<Part>> {
    let path = path.path()?;
    let bytes = fs::read(path).map_err(|error| {
        let is_missing = error.kind() == io::ErrorKind::NotFound;
        let status = if is_missing { Status::FILE_NOT_FOUND } else { Status::INVALID_IMAGE };
        status.because(format_args!("cannot read {}: {error}", path.display()))
    })?;
    image::parts(&path.to_string_lossy(), &bytes)
}
