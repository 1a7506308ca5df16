//! The one function that ptxaot's `libcudart` needs beyond NVIDIA's.

use super::arguments::null_pointer;
use crate::status::Status;
use crate::{capability, image};

/// Says that the program may load `image`, so that the device's compute capability can suit it. It needs no `cuInit`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_expect_image(image: *const u8) -> Status {
    super::call("ptxaot_expect_image", || {
        if image.is_null() {
            return Err(null_pointer());
        }
        // SAFETY: the caller gives a whole image.
        capability::expect(unsafe { image::measure(image) });
        Ok(())
    })
}
