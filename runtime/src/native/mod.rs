//! Runs compiled kernels.

use crate::engine::Launch;
use crate::{Error, ErrorCode, abi};

pub(crate) unsafe fn run(_variants: &[abi::Variant], launch: &Launch<'_>) -> Result<(), Error> {
    Err(launch.refusal(&Error::new(ErrorCode::Internal, "the block scheduler is not built yet")))
}
