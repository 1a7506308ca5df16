//! Launches from before CUDA 4.0, whose shape and arguments are set in several calls.

use super::arguments::array;
use super::function::find;
use super::launch::split;
use super::stream::usable;
use crate::code::function::Function;
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::handles::{Handle, lock};
use crate::stream::Stream;
use crate::work::launch::{Launch, Request};
use ptxaot_runtime::{Dim3, LaunchOptions};

/// The most bytes of parameters that any GPU takes.
const MAX_PARAMETERS: usize = 32764;

entry_points!(
    #[export(cuFuncSetBlockShape = 2000)]
    fn set_block(function: Handle<Function>, x: i32, y: i32, z: i32) -> Result {
        let function = find(function)?;
        require(x > 0 && y > 0 && z > 0, "the block is empty")?;
        lock(&function.staged).block = Some(Dim3::new(x as u32, y as u32, z as u32));
        Ok(())
    }

    #[export(cuFuncSetSharedSize = 2000)]
    fn set_shared(function: Handle<Function>, size: u32) -> Result {
        lock(&find(function)?.staged).dynamic_shared = size as usize;
        Ok(())
    }

    #[export(cuParamSetSize = 2000)]
    fn set_size(function: Handle<Function>, size: u32) -> Result {
        require(size as usize <= MAX_PARAMETERS, "the parameters are too large")?;
        lock(&find(function)?.staged).parameters.resize(size as usize, 0);
        Ok(())
    }

    #[export(cuParamSeti = 2000)]
    fn set_integer(function: Handle<Function>, offset: u32, value: u32) -> Result {
        set(function, offset, &value.to_ne_bytes())
    }

    #[export(cuParamSetf = 2000)]
    fn set_float(function: Handle<Function>, offset: u32, value: f32) -> Result {
        set(function, offset, &value.to_ne_bytes())
    }

    #[export(cuParamSetv = 2000)]
    fn set_bytes(function: Handle<Function>, offset: u32, value: *const u8, size: u32) -> Result {
        // SAFETY: the value has that size.
        set(function, offset, unsafe { array(value, size as usize) }?)
    }

    #[export(cuLaunch = 2000)]
    fn launch_block(function: Handle<Function>) -> Result {
        launch_grid(function, 1, 1)
    }

    #[export(cuLaunchGrid = 2000)]
    fn launch_grid(function: Handle<Function>, width: u32, height: u32) -> Result {
        launch_grid_in(function, width, height, Handle::NULL)
    }

    #[export(cuLaunchGridAsync = 2000)]
    fn launch_grid_in(function: Handle<Function>, width: u32, height: u32, stream: Handle<Stream>) -> Result {
        let (driver, stream, function) = (driver()?, usable(stream)?, find(function)?);
        let staged = lock(&function.staged).clone();
        let block = staged.block.ok_or_else(|| invalid("the block's shape has not been set"))?;
        let request =
            Request::new(LaunchOptions::new([width, height], block).dynamic_shared(staged.dynamic_shared));
        let args = split(function.entry()?, &staged.parameters)?;
        // SAFETY: the caller of the driver vouches for the kernel.
        driver.launch(&stream, unsafe { Launch::new(&driver.device, function, request, &args) }?)
    }
);

fn set(function: Handle<Function>, offset: u32, value: &[u8]) -> Result {
    let (function, end) = (find(function)?, offset as usize + value.len());
    require(end <= MAX_PARAMETERS, "the parameters are too large")?;
    let parameters = &mut lock(&function.staged).parameters;
    parameters.resize(end.max(parameters.len()), 0);
    parameters[offset as usize..end].copy_from_slice(value);
    Ok(())
}
