//! What the sanitizer reports, word for word, and what it lets pass. Every file test also runs under it.

#[path = "../support/buffer.rs"]
#[expect(dead_code, reason = "no buffer here goes to another process")]
mod buffer;
mod cases;
mod compiled;
mod host;
mod policy;
mod streams;
mod textures;

use buffer::Buffer;
use ptxaot_compiler::{Engine, Error, Input, Instance, LaunchOptions, Loader, Options, Program, Sanitizer};

const BUFFER_SIZE: usize = 1024;

fn check(name: &str, ptx: &str) -> Program {
    Input::new().source(name, ptx).check().unwrap()
}

fn load(program: &Program, sanitizer: &Sanitizer) -> Instance {
    Loader::new(Engine::Sanitizer, &Options::new()).sanitizer(sanitizer).load(program).unwrap()
}

/// Zeros that the sanitizer knows as `name`.
fn allocate(sanitizer: &Sanitizer, name: &str) -> Buffer {
    let mut buffer = Buffer::new(&[0; BUFFER_SIZE]);
    let start = buffer.address() as usize;
    sanitizer.allocated(name, start..start + BUFFER_SIZE);
    buffer
}

/// Every kernel here takes one pointer.
fn launch(instance: &Instance, kernel: &str, options: &LaunchOptions, pointer: u64) -> Result<(), Error> {
    // SAFETY: the tests keep each buffer for as long as they launch with its sanitizer.
    unsafe { instance.launch(kernel, options, &[&pointer.to_le_bytes()]) }
}
