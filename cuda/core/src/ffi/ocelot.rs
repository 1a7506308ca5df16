//! `ptx_run`, the one function of GPU Ocelot that tinygrad's mock GPU calls.

use super::arguments::{Text, array};
use crate::code::function::Function;
use crate::code::{Code, image};
use crate::driver::{self, Driver};
use crate::error::Result;
use crate::handles::lock;
use crate::status::Status;
use crate::stream::{Role, Stream};
use crate::work::launch::{Launch, Request};
use ptxaot_runtime::LaunchOptions;
use std::collections::VecDeque;
use std::process;
use std::sync::{Arc, Mutex, OnceLock};

/// Callers hand over the PTX with every launch, so this many modules stay loaded.
const KEPT: usize = 256;

/// Runs the first kernel of `source`. Each of `args` is a value itself, in the low bytes of a pointer.
///
/// It cannot return an error, so a failure ends the process with the exit status that the command would have.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptx_run(
    source: Text,
    count: u32,
    args: *const [u8; 8],
    block_x: u32,
    block_y: u32,
    block_z: u32,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    shared: u32,
) {
    let options = LaunchOptions::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let options = options.dynamic_shared(shared as usize);
    // SAFETY: the array has that length, and the caller vouches for the kernel.
    let launch = || unsafe { run(&source.get()?, options, array(args, count as usize)?) };
    let status = super::call("ptx_run", launch);
    match status {
        Status::SUCCESS => {}
        Status::NOT_SUPPORTED => process::exit(3),
        Status::LAUNCH_FAILED => process::exit(4),
        _ => process::exit(1),
    }
}

/// # Safety
///
/// The kernel reaches only memory that it may use.
unsafe fn run(source: &str, options: LaunchOptions, args: &[[u8; 8]]) -> Result {
    /// In a context of its own, which the caller never sees.
    static STREAM: OnceLock<Arc<Stream>> = OnceLock::new();

    let driver = driver::initialize()?;
    if driver.settings.sanitize.is_some() {
        let why = "error: the sanitizer cannot check `ptx_run`, which is not told of the program's buffers";
        return Err(Status::INVALID_VALUE.reporting(why));
    }
    let stream = STREAM.get_or_init(|| Stream::new(driver.contexts.create(0), Role::NonBlocking));
    let function = first_kernel(driver, stream, source)?;
    let sizes = function.entry()?.params.iter().map(|param| param.size as usize).chain(std::iter::repeat(8));
    let args = Vec::from_iter(args.iter().zip(sizes).map(|(value, size)| &value[..size.min(value.len())]));
    let request = Request { non_portable_shared: Some(true), ..Request::new(options) };
    // SAFETY: the caller's promise.
    let launch = unsafe { Launch::new(&driver.device, function, request, &args) };
    let launch = launch.map_err(|error| error.status.reporting(error.reason))?;
    let outcome = driver.launch(stream, launch);
    let outcome =
        outcome.and_then(|()| driver::synchronize(&stream.context, &driver.streams.pending_in(stream)?));
    outcome.map_err(|_| Status::LAUNCH_FAILED.into())
}

fn first_kernel(driver: &Driver, stream: &Stream, source: &str) -> Result<Arc<Function>> {
    /// The most recently used is first.
    static RECENT: Mutex<VecDeque<(String, Arc<Function>)>> = Mutex::new(VecDeque::new());

    let mut recent = lock(&RECENT);
    let known = recent.iter().position(|(known, _)| known == source);
    let (source, function) = match known.and_then(|index| recent.remove(index)) {
        Some(known) => known,
        None => {
            let code = Code::for_any_device(&*driver.loader, &image::parts("<module>", source.as_bytes())?)?;
            if let Some((_, why)) = code.summary.left_out.first() {
                return Err(why.clone());
            }
            let module = driver.code.load_module(stream.context.clone(), code)?;
            let first = module
                .functions
                .first()
                .ok_or_else(|| Status::NOT_FOUND.reporting("error: the PTX has no kernel"))?;
            (source.to_owned(), driver.code.functions.get(*first)?)
        }
    };
    recent.push_front((source, function.clone()));
    if recent.len() > KEPT
        && let Some((_, oldest)) = recent.pop_back()
    {
        driver.unload_module(&oldest.module)?;
    }
    Ok(function)
}
