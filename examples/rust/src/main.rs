//! Launches the kernel of `saxpy.cu` from Rust.

use ptxaot_runtime::{Error, LaunchOptions};

mod saxpy {
    include!(concat!(env!("OUT_DIR"), "/saxpy.rs"));
}

const COUNT: u32 = 1000;
const BLOCK: u32 = 256;

fn main() -> Result<(), Error> {
    let x: Vec<f32> = (0..COUNT).map(|i| i as f32).collect();
    let mut y = vec![0.5f32; x.len()];

    let options = LaunchOptions::new(COUNT.div_ceil(BLOCK), BLOCK);
    // SAFETY: the kernel reads `COUNT` elements of `x`, and updates as many of `y`.
    unsafe { saxpy::launch_saxpy(&options, COUNT, 2.0, x.as_ptr().cast(), y.as_mut_ptr().cast())? };

    println!("y = {}, {}, {}, ..., {}", y[0], y[1], y[2], y[y.len() - 1]);
    Ok(())
}
