//! The questions that programs ask about stream capture. It cannot begin, so no stream is ever capturing.

use super::arguments::{Out, null_pointer};
use crate::driver::driver;
use crate::error::{Result, require};
use crate::handles::Handle;
use crate::stream::Stream;
use std::cell::Cell;

const NOT_CAPTURING: u32 = 0;
/// The last `CUstreamCaptureMode`.
const RELAXED: u32 = 2;

entry_points!(
    /// The longer forms have further results, which are set only during a capture.
    #[export(
        cuStreamIsCapturing = 10000,
        cuStreamIsCapturing_ptsz = 10000,
        cuStreamGetCaptureInfo = 10010,
        cuStreamGetCaptureInfo_ptsz = 10010,
        cuStreamGetCaptureInfo_v2 = 11030,
        cuStreamGetCaptureInfo_v2_ptsz = 11030,
        cuStreamGetCaptureInfo_v3 = 12030,
        cuStreamGetCaptureInfo_v3_ptsz = 12030
    )]
    fn status(stream: Handle<Stream>, status: Out<u32>) -> Result {
        driver()?.stream(stream)?;
        status.set(NOT_CAPTURING)
    }

    #[export(cuThreadExchangeStreamCaptureMode = 10010)]
    fn exchange_mode(mode: Option<&mut u32>) -> Result {
        thread_local!(static MODE: Cell<u32> = const { Cell::new(0) });
        driver()?;
        let mode = mode.ok_or_else(null_pointer)?;
        require(*mode <= RELAXED, "there is no such mode")?;
        *mode = MODE.replace(*mode);
        Ok(())
    }
);
