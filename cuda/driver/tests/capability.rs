//! The compute capability is chosen once in a process, so this test has one to itself.

#![cfg(target_os = "linux")]

#[path = "api/cuda.rs"]
mod cuda;

use cuda::*;

const INVALID_PTX: u32 = 218;

fn load_for(target: u32) -> Result<(), u32> {
    load(format!(".version 8.7 .target sm_{target} .address_size 64 .entry k() {{ ret; }}\0").as_bytes())
        .map(drop)
}

#[test]
fn the_capability_fits_the_ptx_until_the_program_is_told() {
    new_context();
    assert_eq!([75, 90, 86].map(load_for), [Ok(()); 3]);
    let (mut major, mut minor) = (0, 0);
    assert_eq!((cuDeviceComputeCapability(&mut major, &mut minor, 0), major, minor), (0, 9, 0));
    assert_eq!([90, 100].map(load_for), [Ok(()), Err(INVALID_PTX)]);
}
