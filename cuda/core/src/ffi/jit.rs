//! What loading and linking share: reading an image, and the options through which they report.

use super::arguments::{Out, Text, array, null_pointer};
use crate::code::Code;
use crate::code::image::{self, Part};
use crate::code::linker::{Log, Reports};
use crate::driver::driver;
use crate::error::{Result, require};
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

impl Reports {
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
        let code = Code::new(&*driver()?.loader, parts);
        self.info.write(code.as_ref().map_or("", |code| &code.summary.warnings));
        self.errors.write(code.as_ref().err().map_or("", |error| &error.reason));
        write_slot(self.time_slot, (start.elapsed().as_secs_f32() * 1e3).to_bits() as usize);
        code
    }
}

impl Log {
    fn write(&self, text: &str) {
        // SAFETY: `Reports::new` was promised a buffer of this capacity, if any.
        let written = unsafe { Out::new(self.buffer as *mut u8).set_text(text, self.capacity) };
        write_slot(self.size_slot, written.unwrap_or(0));
    }
}

fn write_slot(slot: usize, value: usize) {
    if slot != 0 {
        // SAFETY: `Reports::new` was promised that its values are still there.
        unsafe { (slot as *mut usize).write(value) };
    }
}

/// A module's image in memory, whose size only its contents tell.
#[repr(transparent)]
pub struct Image(*const u8);

impl Image {
    pub fn parts(&self) -> Result<Vec<Part<'_>>> {
        if self.0.is_null() {
            return Err(null_pointer());
        }
        // SAFETY: the caller of the driver gave a whole image.
        let image = unsafe { image::measure(self.0) };
        image::parts(&name_of(image).unwrap_or_else(|| "<module>".into()), image)
    }
}

/// What messages call an image that lies in the program or in one of its libraries.
pub fn name_of(image: &[u8]) -> Option<String> {
    let file = image::file_at(image.as_ptr() as usize)?;
    let name = file.file_name()?.to_string_lossy();
    // The lines of plain text are not the file's own. A container's modules are given their targets later.
    let is_text = !Part { name: String::new(), bytes: image.into() }.is_binary();
    Some(if is_text { format!("{name}[PTX]") } else { name.into_owned() })
}

/// Gives the parts of a file to `then`.
pub fn read_file(path: &Text, then: impl FnOnce(Vec<Part>) -> Result) -> Result {
    let path = path.path()?;
    let bytes = fs::read(path).map_err(|error| {
        let is_missing = error.kind() == io::ErrorKind::NotFound;
        let status = if is_missing { Status::FILE_NOT_FOUND } else { Status::INVALID_IMAGE };
        status.because(format_args!("cannot read {}: {error}", path.display()))
    })?;
    then(image::parts(&path.to_string_lossy(), &bytes)?)
}
