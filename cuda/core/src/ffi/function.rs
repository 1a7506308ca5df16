//! Functions and kernels.

use super::arguments::{Ordinal, Out};
use super::context::known_cache_config;
use crate::code::Entry;
use crate::code::function::{Function, Kernel};
use crate::code::module::{Library, Module};
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::handles::Handle;
use std::ffi::c_char;
use std::sync::Arc;

entry_points!(
    #[export(cuFuncGetAttribute = 2020)]
    fn attribute(value: Out<i32>, attribute: u32, function: Handle<Function>) -> Result {
        value.set(find(function)?.attributes(&driver()?.device)?.get(attribute)?)
    }

    #[export(cuFuncSetAttribute = 9000)]
    fn set_attribute(function: Handle<Function>, attribute: u32, value: i32) -> Result {
        find(function)?.attributes(&driver()?.device)?.set(attribute, value)
    }

    #[export(cuFuncSetCacheConfig = 3000)]
    fn set_cache_config(function: Handle<Function>, config: u32) -> Result {
        find(function)?;
        known_cache_config(config).map(drop)
    }

    #[export(cuFuncSetSharedMemConfig = 4020)]
    fn set_shared_config(function: Handle<Function>, config: u32) -> Result {
        find(function)?;
        require(config <= 2, "there is no such size of bank")
    }

    #[export(cuFuncGetModule = 11000)]
    fn module(module: Out<Handle<Module>>, function: Handle<Function>) -> Result {
        module.set(find(function)?.module.handle)
    }

    #[export(cuFuncGetName = 12030)]
    fn name(name: Out<*const c_char>, function: Handle<Function>) -> Result {
        name.set(find(function)?.c_name().as_ptr())
    }

    #[export(cuFuncGetParamCount = 13020)]
    fn param_count(function: Handle<Function>, count: Out<usize>) -> Result {
        count.set(find(function)?.entry()?.params.len())
    }

    #[export(cuFuncGetParamInfo = 12040)]
    fn param(function: Handle<Function>, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
        give_param(find(function)?.entry()?, index, offset, size)
    }

    #[export(cuFuncIsLoaded = 12040)]
    fn is_loaded(state: Out<u32>, function: Handle<Function>) -> Result {
        state.set(find(function)?.is_prepared().into())
    }

    #[export(cuFuncLoad = 12040)]
    fn load(function: Handle<Function>) -> Result {
        find(function)?.prepare(None).map(drop)
    }

    #[export(cuKernelGetFunction = 12000)]
    fn kernel_function(function: Out<Handle<Function>>, kernel: Handle<Kernel>) -> Result {
        let driver = driver()?;
        function.set(driver.code.function_of(&*driver.code.kernels.get(kernel)?, &driver.current()?)?)
    }

    #[export(cuKernelGetLibrary = 12050)]
    fn kernel_library(library: Out<Handle<Library>>, kernel: Handle<Kernel>) -> Result {
        library.set(driver()?.code.kernels.get(kernel)?.library.handle)
    }

    #[export(cuKernelGetAttribute = 12000)]
    fn kernel_attribute(value: Out<i32>, attribute: u32, kernel: Handle<Kernel>, device: Ordinal) -> Result {
        let driver = device.driver()?;
        value.set(driver.code.kernels.get(kernel)?.attributes(&driver.device)?.get(attribute)?)
    }

    #[export(cuKernelSetAttribute = 12000)]
    fn set_kernel_attribute(attribute: u32, value: i32, kernel: Handle<Kernel>, device: Ordinal) -> Result {
        let driver = device.driver()?;
        driver.code.kernels.get(kernel)?.attributes(&driver.device)?.set(attribute, value)
    }

    #[export(cuKernelSetCacheConfig = 12000)]
    fn set_kernel_cache_config(kernel: Handle<Kernel>, config: u32, device: Ordinal) -> Result {
        device.driver()?.code.kernels.get(kernel)?;
        known_cache_config(config).map(drop)
    }

    #[export(cuKernelGetName = 12030)]
    fn kernel_name(name: Out<*const c_char>, kernel: Handle<Kernel>) -> Result {
        name.set(driver()?.code.kernels.get(kernel)?.c_name().as_ptr())
    }

    #[export(cuKernelGetParamCount = 13020)]
    fn kernel_param_count(kernel: Handle<Kernel>, count: Out<usize>) -> Result {
        count.set(driver()?.code.kernels.get(kernel)?.entry()?.params.len())
    }

    #[export(cuKernelGetParamInfo = 12040)]
    fn kernel_param(kernel: Handle<Kernel>, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
        give_param(driver()?.code.kernels.get(kernel)?.entry()?, index, offset, size)
    }
);

/// A function, or a kernel's function in the current context.
pub fn find(function: Handle<Function>) -> Result<Arc<Function>> {
    let driver = driver()?;
    driver.code.function_or_kernel(function, || driver.current())
}

fn give_param(entry: &Entry, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
    let param =
        entry.params.get(index).ok_or_else(|| invalid(format_args!("there is no parameter {index}")))?;
    size.offer(param.size as usize);
    offset.set(param.offset as usize)
}
