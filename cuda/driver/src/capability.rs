//! Chooses the device's compute capability.
//!
//! Unless the user has given one, it is the least from 8.0 up that runs all the PTX that has been seen. It is
//! settled, and rises no more, as soon as anything that the program can tell depends on it.

use crate::environment::Capability;
use crate::handles::lock;
use ptxaot_compiler::Input;
use std::sync::Mutex;

struct Choice {
    capability: Capability,
    is_settled: bool,
}

/// Not part of the driver's state, as a program registers its binaries before `cuInit`.
static CHOICE: Mutex<Choice> =
    Mutex::new(Choice { capability: Capability { major: 8, minor: 0 }, is_settled: false });

/// Takes the user's choice.
pub fn impose(capability: Capability) {
    *lock(&CHOICE) = Choice { capability, is_settled: true };
}

/// The capability, for anything that the program can tell.
pub fn settled() -> Capability {
    let mut choice = lock(&CHOICE);
    choice.is_settled = true;
    choice.capability
}

/// Raises the capability to a target such as 90, unless it is settled. Returns what it then is.
pub fn raise_to(target: u32) -> Capability {
    let mut choice = lock(&CHOICE);
    if !choice.is_settled {
        choice.capability = choice.capability.max(Capability::of_target(target));
    }
    choice.capability
}

/// Makes room for the PTX in a container that the program may load.
pub fn expect(image: &[u8]) {
    if let Some(targets) = Input::container_targets(image) {
        raise_to(*targets.start());
    }
}

/// The capability by which to choose among the versions of PTX in the files of a module.
pub fn for_loading<'a>(files: impl Iterator<Item = &'a [u8]>) -> Capability {
    let (mut needed, mut newest) = (0, 0);
    for targets in files.filter_map(Input::container_targets) {
        (needed, newest) = (needed.max(*targets.start()), newest.max(*targets.end()));
    }
    let capability = raise_to(needed);
    // A device that rose later would have taken another version.
    if newest > capability.target() { settled() } else { capability }
}
