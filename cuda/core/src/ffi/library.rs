//! Libraries.

use super::arguments::{Out, Text};
use super::jit::{Image, read_file};
use super::module::give_variable;
use crate::code::function::Kernel;
use crate::code::image::Part;
use crate::code::linker::Reports;
use crate::code::module::{Library, Module};
use crate::driver::{driver, foresee_exit};
use crate::error::Result;
use crate::handles::Handle;
use crate::status::Status;
use std::sync::Arc;

entry_points!(
    /// The further arguments are options that spare NVIDIA's loader some work.
    #[export(cuLibraryLoadData = 12000)]
    fn load_image(
        library: Out<Handle<Library>>,
        image: Image,
        options: *const u32,
        values: *mut usize,
        count: u32,
    ) -> Result {
        // SAFETY: the arrays have that length.
        load(library, &image.parts()?, &unsafe { Reports::new(count, options, values) }?)
    }

    #[export(cuLibraryLoadFromFile = 12000)]
    fn load_file(
        library: Out<Handle<Library>>,
        path: Text,
        options: *const u32,
        values: *mut usize,
        count: u32,
    ) -> Result {
        // SAFETY: the arrays have that length.
        let reports = unsafe { Reports::new(count, options, values) }?;
        read_file(&path, |parts| load(library, &parts, &reports))
    }

    #[export(cuLibraryUnload = 12000)]
    fn unload(library: Handle<Library>) -> Result {
        let driver = driver()?;
        for module in driver.code.remove_library(library)? {
            driver.unload_module(&module)?;
        }
        Ok(())
    }

    #[export(cuLibraryGetKernel = 12000)]
    fn kernel(kernel: Out<Handle<Kernel>>, library: Handle<Library>, name: Text) -> Result {
        let library = driver()?.code.libraries.get(library)?;
        kernel.set(library.kernels[library.code.find(&name.get()?)?])
    }

    #[export(cuLibraryGetKernelCount = 12040)]
    fn kernel_count(count: Out<u32>, library: Handle<Library>) -> Result {
        count.set(driver()?.code.libraries.get(library)?.kernels.len() as u32)
    }

    #[export(cuLibraryEnumerateKernels = 12040)]
    fn kernels(kernels: Out<Handle<Kernel>>, room: u32, library: Handle<Library>) -> Result {
        let all = &driver()?.code.libraries.get(library)?.kernels;
        // SAFETY: the array has that much room.
        unsafe { kernels.set_all(&all[..all.len().min(room as usize)]) }
    }

    #[export(cuLibraryGetModule = 12000)]
    fn module(module: Out<Handle<Module>>, library: Handle<Library>) -> Result {
        module.set(current_module(library)?.handle)
    }

    #[export(cuLibraryGetGlobal = 12000)]
    fn global(address: Out<usize>, size: Out<usize>, library: Handle<Library>, name: Text) -> Result {
        give_variable(address, size, current_module(library)?.variable(&name.get()?)?)
    }

    #[export(cuLibraryGetManaged = 12000)]
    fn managed(address: Out<usize>, size: Out<usize>, library: Handle<Library>, name: Text) -> Result {
        let (module, name) = (current_module(library)?, name.get()?);
        if !module.variable(&name)?.is_managed {
            return Err(Status::NOT_FOUND.because(format_args!("there is no managed variable `{name}`")));
        }
        give_variable(address, size, module.variable(&name)?)
    }
);

fn load(library: Out<Handle<Library>>, parts: &[Part], options: &Reports) -> Result {
    library.set_with(|| Ok(driver()?.code.load_library(options.check(parts)?)))?;
    foresee_exit();
    Ok(())
}

fn current_module(library: Handle<Library>) -> Result<Arc<Module>> {
    let driver = driver()?;
    driver.code.module_of(&*driver.code.libraries.get(library)?, &driver.current()?)
}
