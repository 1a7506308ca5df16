//! Launches.

use super::arguments::{array, null_pointer};
use crate::code::Entry;
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::function::Function;
use crate::handles::Handle;
use crate::launch::Launch;
use crate::status::Status;
use crate::stream::{AttributeValue, Event, Stream};
use ptxaot_runtime::{Dim3, LaunchOptions};
use std::ptr;

// `CUlaunchAttributeID`. The others are hints, or allow work to overlap.
const COOPERATIVE: u32 = 2;
const CLUSTER: u32 = 4;
const PROGRAMMATIC_EVENT: u32 = 7;
const COMPLETION_EVENT: u32 = 12;
const UPDATABLE_NODE: u32 = 13;
const CLUSTER_MODE: u32 = 17;
const SHARED_MODE: u32 = 18;

// The names in `extra`.
const END: usize = 0;
const BUFFER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// `CUlaunchConfig`
#[repr(C)]
pub struct Config {
    grid: Dim3,
    block: Dim3,
    dynamic_shared: u32,
    stream: Handle<Stream>,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`
#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: AttributeValue,
}

impl Config {
    /// The launch, and the events that it records.
    pub fn read(&self) -> Result<(Launch, Vec<Handle<Event>>)> {
        let options = LaunchOptions::new(self.grid, self.block).dynamic_shared(self.dynamic_shared as usize);
        let (mut launch, mut events) = (Launch::new(options), Vec::new());
        // SAFETY: only a caller of the driver makes a configuration, with an array of that length.
        for &Attribute { id, value, .. } in unsafe { array(self.attributes, self.attribute_count as usize) }?
        {
            let [x, y, z, ..] = value;
            match id {
                COOPERATIVE => launch.options.cooperative = x != 0,
                CLUSTER => launch.options.cluster = ([x, y, z] != [0; 3]).then(|| Dim3::new(x, y, z)),
                PROGRAMMATIC_EVENT | COMPLETION_EVENT => {
                    events.push(Handle::from_number((y as usize) << 32 | x as usize));
                }
                UPDATABLE_NODE if x != 0 => return Err(Status::NOT_SUPPORTED.because("there are no graphs")),
                CLUSTER_MODE => launch.non_portable_cluster = allows_non_portable(x)?,
                SHARED_MODE => launch.non_portable_shared = allows_non_portable(x)?,
                _ => require(id < SHARED_MODE, format_args!("there is no launch attribute {id}"))?,
            }
        }
        Ok((launch, events))
    }
}

fn allows_non_portable(mode: u32) -> Result<Option<bool>> {
    match mode {
        0 => Ok(None),
        1 => Ok(Some(false)),
        2 => Ok(Some(true)),
        _ => Err(Status::NOT_SUPPORTED.because(format_args!("the mode {mode} is not supported"))),
    }
}

entry_points!(
    #[export(cuLaunchKernel = 4000, cuLaunchKernel_ptsz = 7000)]
    fn plain(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Handle<Stream>,
        params: *const *const u8,
        extra: *const usize,
    ) -> Result {
        let options = LaunchOptions::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        run(function, Launch::new(options.dynamic_shared(shared as usize)), stream, params, extra)
    }

    #[export(cuLaunchCooperativeKernel = 9000, cuLaunchCooperativeKernel_ptsz = 9000)]
    fn cooperative(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Handle<Stream>,
        params: *const *const u8,
    ) -> Result {
        let options = LaunchOptions::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let launch = Launch::new(options.dynamic_shared(shared as usize).cooperative(true));
        run(function, launch, stream, params, ptr::null())
    }

    #[export(cuLaunchKernelEx = 11060, cuLaunchKernelEx_ptsz = 11060)]
    fn configured(
        config: Option<&Config>,
        function: Handle<Function>,
        params: *const *const u8,
        extra: *const usize,
    ) -> Result {
        let (driver, config) = (driver()?, config.ok_or_else(null_pointer)?);
        let (launch, events) = config.read()?;
        let events: Vec<_> =
            events.into_iter().map(|event| driver.events.get(event)).collect::<Result<_>>()?;
        run(function, launch, config.stream, params, extra)?;
        events.iter().try_for_each(|event| event.record(&driver.stream(config.stream)?.context))
    }
);

fn run(
    function: Handle<Function>,
    launch: Launch,
    stream: Handle<Stream>,
    params: *const *const u8,
    extra: *const usize,
) -> Result {
    let driver = driver()?;
    let context = driver.context_of(stream)?;
    let function = driver.function_or_kernel(function, || Ok(context.clone()))?;
    // SAFETY: the caller of the driver gave the kernel's arguments in one of the two forms, and vouches for it.
    unsafe {
        let args = match (params.is_null(), extra.is_null()) {
            (_, true) => pointed_to(function.entry(), params)?,
            (true, false) => packed(function.entry(), extra)?,
            (false, false) => return Err(invalid("the arguments are given in both forms")),
        };
        driver.in_order(stream, |context| driver.launch(context, &function, launch, &args))
    }
}

/// # Safety
///
/// `params` is null or has a pointer for each parameter, which is null or points to its value.
unsafe fn pointed_to<'a>(entry: &Entry, params: *const *const u8) -> Result<Vec<&'a [u8]>> {
    // SAFETY: the caller's promise.
    unsafe {
        let pointers = array(params, entry.params.len())?.iter().zip(&entry.params);
        pointers.map(|(&value, param)| array(value, param.size as usize)).collect()
    }
}

/// # Safety
///
/// `extra` points to pairs of a name and a value, and then [`END`].
unsafe fn packed<'a>(entry: &Entry, mut extra: *const usize) -> Result<Vec<&'a [u8]>> {
    let (mut buffer, mut size) = (ptr::null::<u8>(), 0);
    // SAFETY: the caller's promise.
    let buffer = unsafe {
        while *extra != END {
            match (*extra, *extra.add(1)) {
                (BUFFER, value) => buffer = value as *const u8,
                (BUFFER_SIZE, value) => size = *(value as *const usize).as_ref().ok_or_else(null_pointer)?,
                (name, _) => return Err(invalid(format_args!("there is no launch parameter {name}"))),
            }
            extra = extra.add(2);
        }
        array(buffer, size)?
    };
    let values =
        entry.params.iter().map(|param| buffer.get(param.offset as usize..)?.get(..param.size as usize));
    values
        .collect::<Option<_>>()
        .ok_or_else(|| invalid(format_args!("the arguments do not fit in {size} bytes")))
}
