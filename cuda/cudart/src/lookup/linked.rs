//! Finds the functions of the driver that is in the same static library.

use crate::error::{Error, Result};
use crate::types::Address;

unsafe extern "Rust" {
    safe fn find_in_linked_driver(name: &str) -> Option<Address>;
}

pub fn find(name: &str) -> Result<Address> {
    find_in_linked_driver(name).ok_or(Error::CallRequiresNewerDriver)
}
