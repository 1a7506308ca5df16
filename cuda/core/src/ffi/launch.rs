//! Launches.

use super::arguments::{array, null_pointer};
use super::stream::usable;
use crate::code::Entry;
use crate::code::function::Function;
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::event::Event;
use crate::handles::Handle;
use crate::status::Status;
use crate::stream::Stream;
use crate::work::launch::{AttributeValue, Launch, Request};
use ptxaot_runtime::{Dim3, LaunchOptions};
use std::ptr;
use std::sync::Arc;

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
    pub fn read(&self) -> Result<(Request, Vec<Handle<Event>>)> {
        let options = LaunchOptions::new(self.grid, self.block).dynamic_shared(self.dynamic_shared as usize);
        let (mut request, mut events) = (Request::new(options), Vec::new());
        // SAFETY: only a caller of the driver makes a configuration, with an array of that length.
        for &Attribute { id, value, .. } in unsafe { array(self.attributes, self.attribute_count as usize) }?
        {
            if let PROGRAMMATIC_EVENT | COMPLETION_EVENT = id {
                events.push(Handle::from_number((value[1] as usize) << 32 | value[0] as usize));
            } else {
                set_attribute(&mut request, id, value)?;
            }
        }
        Ok((request, events))
    }
}

pub fn set_attribute(request: &mut Request, id: u32, value: AttributeValue) -> Result {
    let [x, y, z, ..] = value;
    match id {
        COOPERATIVE => request.options.cooperative = x != 0,
        CLUSTER => request.options.cluster = ([x, y, z] != [0; 3]).then(|| Dim3::new(x, y, z)),
        UPDATABLE_NODE if x != 0 => {
            return Err(Status::NOT_SUPPORTED.because("a kernel cannot update a graph"));
        }
        CLUSTER_MODE => request.non_portable_cluster = allows_non_portable(x)?,
        SHARED_MODE => request.non_portable_shared = allows_non_portable(x)?,
        _ => require(id < SHARED_MODE, format_args!("there is no launch attribute {id}"))?,
    }
    request.attributes.insert(id, value);
    Ok(())
}

/// A kernel's arguments in one of the two forms, as a caller of the driver gave them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub(super) pointers: *const *const u8,
    pub(super) extra: *const usize,
}

impl Arguments {
    pub fn launch(self, function: Arc<Function>, request: Request) -> Result<Launch> {
        // SAFETY: the caller of the driver vouches for the arguments and for the kernel.
        unsafe {
            let args = match (self.pointers.is_null(), self.extra.is_null()) {
                (_, true) => pointed_to(function.entry()?, self.pointers)?,
                (true, false) => packed(function.entry()?, self.extra)?,
                (false, false) => return Err(invalid("the arguments are given in both forms")),
            };
            Launch::new(&driver()?.device, function, request, &args)
        }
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
        run(
            function,
            Request::new(options.dynamic_shared(shared as usize)),
            stream,
            Arguments { pointers: params, extra },
        )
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
        let mut request = Request::new(options.dynamic_shared(shared as usize));
        set_attribute(&mut request, COOPERATIVE, std::array::from_fn(|word| u32::from(word == 0)))?;
        run(function, request, stream, Arguments { pointers: params, extra: ptr::null() })
    }

    #[export(cuLaunchKernelEx = 11060, cuLaunchKernelEx_ptsz = 11060)]
    fn configured(
        config: Option<&Config>,
        function: Handle<Function>,
        params: *const *const u8,
        extra: *const usize,
    ) -> Result {
        let (driver, config) = (driver()?, config.ok_or_else(null_pointer)?);
        let (request, events) = config.read()?;
        let events: Vec<_> =
            events.into_iter().map(|event| driver.events.get(event)).collect::<Result<_>>()?;
        run(function, request, config.stream, Arguments { pointers: params, extra })?;
        for event in events {
            driver.streams.record(&*usable(config.stream)?, event, false)?;
        }
        Ok(())
    }
);

fn run(function: Handle<Function>, request: Request, stream: Handle<Stream>, arguments: Arguments) -> Result {
    let (driver, stream) = (driver()?, usable(stream)?);
    let function = driver.code.function_or_kernel(function, || Ok(stream.context.clone()))?;
    driver.launch(&stream, arguments.launch(function, request)?)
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
    split(entry, buffer)
}

/// Each argument in a buffer that has NVIDIA's layout.
pub fn split<'a>(entry: &Entry, buffer: &'a [u8]) -> Result<Vec<&'a [u8]>> {
    let values =
        entry.params.iter().map(|param| buffer.get(param.offset as usize..)?.get(..param.size as usize));
    values
        .collect::<Option<_>>()
        .ok_or_else(|| invalid(format_args!("the arguments do not fit in {} bytes", buffer.len())))
}
