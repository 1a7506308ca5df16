//! Modules, and linking them.

use super::arguments::{Out, Text, array};
use super::jit::{Image, JitOptions, read_file};
use crate::driver::driver;
use crate::error::{Result, require};
use crate::function::Function;
use crate::handles::Handle;
use crate::image::{self, Part};
use crate::linker::Linker;
use crate::module::Module;
use crate::status::Status;
use std::ops::Range;

const LAZY_LOADING: u32 = 2;
/// The last `CUjitInputType`. The others are told apart by their contents.
const NVVM: u32 = 5;

entry_points!(
    #[export(cuModuleLoad = 2000)]
    fn load_file(module: Out<Handle<Module>>, path: Text) -> Result {
        load(module, || read_file(&path), &JitOptions::default())
    }

    #[export(cuModuleLoadData = 2000, cuModuleLoadFatBinary = 2000)]
    fn load_image(module: Out<Handle<Module>>, image: Image) -> Result {
        load(module, || image.parts(), &JitOptions::default())
    }

    #[export(cuModuleLoadDataEx = 2010)]
    fn load_image_with(
        module: Out<Handle<Module>>,
        image: Image,
        count: u32,
        options: *const u32,
        values: *mut usize,
    ) -> Result {
        // SAFETY: the arrays have that length.
        load(module, || image.parts(), &unsafe { JitOptions::new(count, options, values) }?)
    }

    #[export(cuModuleUnload = 2000)]
    fn unload(module: Handle<Module>) -> Result {
        driver()?.unload_module(module)
    }

    #[export(cuModuleGetLoadingMode = 11070)]
    fn loading_mode(mode: Out<u32>) -> Result {
        driver()?;
        mode.set(LAZY_LOADING)
    }

    #[export(cuModuleGetFunction = 2000)]
    fn function(function: Out<Handle<Function>>, module: Handle<Module>, name: Text) -> Result {
        let module = driver()?.modules.get(module)?;
        function.set(module.functions[module.code.find(&name.get()?)?])
    }

    #[export(cuModuleGetFunctionCount = 12040)]
    fn function_count(count: Out<u32>, module: Handle<Module>) -> Result {
        count.set(driver()?.modules.get(module)?.functions.len() as u32)
    }

    #[export(cuModuleEnumerateFunctions = 12040)]
    fn functions(functions: Out<Handle<Function>>, room: u32, module: Handle<Module>) -> Result {
        let all = &driver()?.modules.get(module)?.functions;
        // SAFETY: the array has that much room.
        unsafe { functions.set_all(&all[..all.len().min(room as usize)]) }
    }

    #[export(cuModuleGetGlobal_v2 = 3020)]
    fn global(address: Out<usize>, size: Out<usize>, module: Handle<Module>, name: Text) -> Result {
        give_variable(address, size, driver()?.modules.get(module)?.variable(&name.get()?)?)
    }

    #[export(cuLinkCreate = 5050, cuLinkCreate_v2 = 6050)]
    fn create_linker(
        count: u32,
        options: *const u32,
        values: *mut usize,
        linker: Out<Handle<Linker>>,
    ) -> Result {
        let driver = driver()?;
        let context = driver.current()?;
        // SAFETY: the arrays have that length, and the program keeps them until it destroys the linker.
        let options = unsafe { JitOptions::new(count, options, values) }?;
        linker.set_with(|| Ok(driver.linkers.add(Linker::new(context.handle, options))))
    }

    /// The further arguments are options for NVIDIA's code generator.
    #[export(cuLinkAddData = 5050, cuLinkAddData_v2 = 6050)]
    fn add_data(linker: Handle<Linker>, kind: u32, data: *const u8, size: usize, name: Text) -> Result {
        require(size != 0, "the input is empty")?;
        let name = name.get().ok().filter(|name| !name.is_empty()).unwrap_or("<input>".into());
        // SAFETY: the data has that size.
        add(linker, kind, image::parts(&name, unsafe { array(data, size) }?)?)
    }

    #[export(cuLinkAddFile = 5050, cuLinkAddFile_v2 = 6050)]
    fn add_file(linker: Handle<Linker>, kind: u32, path: Text) -> Result {
        add(linker, kind, read_file(&path)?)
    }

    #[export(cuLinkComplete = 5050)]
    fn complete(linker: Handle<Linker>, image: Out<*const u8>, size: Out<usize>) -> Result {
        let linker = driver()?.linkers.get(linker)?;
        let linked =
            linker.complete(|parts| linker.options.check(parts).map(drop)).map_err(|mut error| {
                // This is how NVIDIA's linker names an undefined symbol.
                if error.status == Status::INVALID_PTX {
                    error.status = Status::INVALID_SOURCE;
                }
                error
            })?;
        size.offer(linked.len());
        image.set(linked.cast())
    }

    #[export(cuLinkDestroy = 5050)]
    fn destroy_linker(linker: Handle<Linker>) -> Result {
        driver()?.linkers.remove(linker).map(drop)
    }
);

fn load(
    module: Out<Handle<Module>>,
    read: impl FnOnce() -> Result<Vec<Part>>,
    options: &JitOptions,
) -> Result {
    let driver = driver()?;
    let context = driver.current()?;
    module.set_with(|| driver.load_module(context, options.check(&read()?)?))
}

fn add(linker: Handle<Linker>, kind: u32, parts: Vec<Part>) -> Result {
    let linker = driver()?.linkers.get(linker)?;
    require(kind <= NVVM, "there is no such type of input")?;
    if kind == NVVM {
        return Err(Status::NOT_SUPPORTED.because("the input is NVVM IR, not PTX"));
    }
    linker.add(parts);
    Ok(())
}

pub fn give_variable(address: Out<usize>, size: Out<usize>, bytes: Range<usize>) -> Result {
    address.offer(bytes.start);
    size.offer(bytes.len());
    require(!address.is_null() || !size.is_null(), "both pointers are null")
}
