//! The copies and fills that kernels ask for.

use super::Arguments;
use crate::abi::device_runtime::{Call, Request};
use crate::engine::GUARD;
use crate::{Error, ErrorCode};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Rows,
    /// `None` in a fill.
    pub from: Option<Rows>,
    byte: u8,
    pub width: u64,
    pub height: u64,
    pub(super) stream: u64,
}

#[derive(Clone, Copy)]
pub struct Rows {
    start: u64,
    pitch: u64,
}

impl Rows {
    pub fn address(self, row: u64) -> u64 {
        self.start.wrapping_add(row.wrapping_mul(self.pitch))
    }
}

impl Transfer {
    /// `None` if the request is for something else, or is not valid.
    pub fn of(request: &Request) -> Option<Self> {
        let (copies, has_rows) = match request.call {
            Call::Copy => (true, false),
            Call::CopyRows => (true, true),
            Call::Fill => (false, false),
            Call::FillRows => (false, true),
            _ => return None,
        };
        let arguments = &mut Arguments(&request.arguments);
        let rows = |it: &mut Arguments| Rows {
            start: it.long(),
            pitch: if has_rows { it.long() } else { u64::MAX },
        };
        let to = rows(arguments);
        let (from, byte) = if copies { (Some(rows(arguments)), 0) } else { (None, arguments.word() as u8) };
        let (width, height) = (arguments.long(), if has_rows { arguments.long() } else { 1 });
        if copies {
            let _kind = arguments.word();
        }
        let height = if width == 0 { 0 } else { height };
        let is_valid = |rows: Rows| height == 0 || rows.start != 0 && rows.pitch >= width;
        (is_valid(to) && from.is_none_or(is_valid)).then(|| Self {
            to,
            from,
            byte,
            width,
            height,
            stream: arguments.long(),
        })
    }

    /// # Safety
    ///
    /// Its rows are valid.
    pub(super) unsafe fn perform(self) -> Result<(), Error> {
        let mut perform = || {
            for row in 0..self.height {
                let (to, width) = (self.to.address(row) as *mut u8, self.width as usize);
                // SAFETY: the caller's promise.
                unsafe {
                    match self.from {
                        Some(from) => to.copy_from(from.address(row) as *const u8, width),
                        None => to.write_bytes(self.byte, width),
                    }
                }
            }
        };
        let Some(guard) = GUARD.get() else {
            perform();
            return Ok(());
        };
        let message =
            |address| format!("a kernel's copy or fill failed: a bad memory access at address {address:#x}");
        guard(&mut perform).map_err(|address| Error::new(ErrorCode::BadAccess, message(address)))
    }
}
