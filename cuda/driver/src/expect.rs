//! Fits the device's compute capability to the containers of PTX that the program has.

use ptxaot_compiler::Input;
use ptxaot_cuda_core::capability::{raise_to, settled};
use ptxaot_cuda_core::code::image::{self, Part};
use ptxaot_cuda_core::environment::Capability;
use ptxaot_cuda_core::status::Status;
use std::panic;

/// The one function that ptxaot's `libcudart` needs beyond NVIDIA's. It says that the program may load `image`, and
/// needs no `cuInit`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_expect_image(image: *const u8) -> Status {
    if image.is_null() {
        return Status::INVALID_VALUE;
    }
    // SAFETY: the caller gives a whole image.
    let image = unsafe { image::measure(image) };
    if panic::catch_unwind(|| raise_for(image)).is_ok() { Status::SUCCESS } else { Status::UNKNOWN }
}

/// A library may have hundreds of images, so one is searched for PTX only if that could matter.
fn raise_for(image: &[u8]) {
    let so_far = raise_to(0).target();
    if Input::sufficient_target(image).is_none_or(|target| target > so_far)
        && let Some(targets) = Input::container_targets(image)
    {
        raise_to(*targets.start());
    }
}

/// The capability by which to choose among the versions of PTX in the files of a module.
pub fn capability_for(parts: &[Part]) -> Capability {
    let (mut needed, mut newest) = (0, 0);
    let containers =
        parts.iter().filter(|part| part.is_binary() || part.bytes.starts_with(&object::archive::MAGIC));
    for targets in containers.filter_map(|part| Input::container_targets(&part.bytes)) {
        (needed, newest) = (needed.max(*targets.start()), newest.max(*targets.end()));
    }
    let capability = raise_to(needed);
    // A device that rose later would have taken another version.
    if newest > capability.target() { settled() } else { capability }
}
