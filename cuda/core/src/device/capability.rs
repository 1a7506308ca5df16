//! Chooses the device's compute capability.
//!
//! Unless the user has given one, it is the least from 8.0 up that runs all the PTX that has been seen. It is
//! settled, and rises no more, as soon as anything that the program can tell depends on it.

use crate::environment::Capability;
use crate::handles::lock;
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
