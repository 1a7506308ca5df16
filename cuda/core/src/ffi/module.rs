//! Modules, and linking them.

use super::arguments::{Out, Text, array};
use super::jit::{Image, name_of, read_file};
use crate::code::Variable;
use crate::code::function::Function;
use crate::code::image::{self, Part};
use crate::code::linker::{Linker, Reports};
use crate::code::module::Module;
use crate::driver::driver;
use crate::error::{Result, require};
use crate::handles::Handle;
use crate::status::Status;

const LAZY_LOADING: u32 = 2;
/// The last `CUjitInputType`. The others are told apart by their contents.
const NVVM: u32 = 5;

entry_points!(
    #[export(cuModuleLoad = 2000)]
    fn load_file(module: Out<Handle<Module>>, path: Text) -> Result {
        driver()?.current()?;
        read_file(&path, |parts| load(module, || Ok(parts), &Reports::default()))
    }

    #[export(cuModuleLoadData = 2000, cuModuleLoadFatBinary = 2000)]
    fn load_image(module: Out<Handle<Module>>, image: Image) -> Result {
        load(module, || image.parts(), &Reports::default())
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
        load(module, || image.parts(), &unsafe { Reports::new(count, options, values) }?)
    }

    #[export(cuModuleUnload = 2000)]
    fn unload(module: Handle<Module>) -> Result {
        let module = driver()?.code.modules.get(module)?;
        if module.is_in_library {
            return Err(Status::NOT_PERMITTED.because("the module is unloaded with its library"));
        }
        driver()?.unload_module(&module)
    }

    #[export(cuModuleGetLoadingMode = 11070)]
    fn loading_mode(mode: Out<u32>) -> Result {
        driver()?;
        mode.set(LAZY_LOADING)
    }

    #[export(cuModuleGetFunction = 2000)]
    fn function(function: Out<Handle<Function>>, module: Handle<Module>, name: Text) -> Result {
        let module = driver()?.code.modules.get(module)?;
        function.set(module.functions[module.code.find(&name.get()?)?])
    }

    #[export(cuModuleGetFunctionCount = 12040)]
    fn function_count(count: Out<u32>, module: Handle<Module>) -> Result {
        count.set(driver()?.code.modules.get(module)?.functions.len() as u32)
    }

    #[export(cuModuleEnumerateFunctions = 12040)]
    fn functions(functions: Out<Handle<Function>>, room: u32, module: Handle<Module>) -> Result {
        let all = &driver()?.code.modules.get(module)?.functions;
        // SAFETY: the array has that much room.
        unsafe { functions.set_all(&all[..all.len().min(room as usize)]) }
    }

    #[export(cuModuleGetGlobal_v2 = 3020)]
    fn global(address: Out<usize>, size: Out<usize>, module: Handle<Module>, name: Text) -> Result {
        give_variable(address, size, driver()?.code.modules.get(module)?.variable(&name.get()?)?)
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
        let options = unsafe { Reports::new(count, options, values) }?;
        linker.set_with(|| Ok(driver.linkers.add(Linker::new(context.handle, options))))
    }

    /// The further arguments are options for NVIDIA's code generator.
    #[export(cuLinkAddData = 5050, cuLinkAddData_v2 = 6050)]
    fn add_data(linker: Handle<Linker>, kind: u32, data: *const u8, size: usize, name: Text) -> Result {
        require(size != 0, "the input is empty")?;
        // SAFETY: the data has that size.
        let data = unsafe { array(data, size) }?;
        let name = match (name_of(data), name.get().ok().filter(|name| !name.is_empty())) {
            (Some(file), Some(name)) => format!("{file}({name})"),
            (file, name) => file.or(name.map(String::from)).unwrap_or_else(|| "<input>".into()),
        };
        add(linker, kind, image::parts(&name, data)?)
    }

    #[export(cuLinkAddFile = 5050, cuLinkAddFile_v2 = 6050)]
    fn add_file(linker: Handle<Linker>, kind: u32, path: Text) -> Result {
        read_file(&path, |parts| add(linker, kind, parts))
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

fn load<'a>(
    module: Out<Handle<Module>>,
    read: impl FnOnce() -> Result<Vec<Part<'a>>>,
    options: &Reports,
) -> Result {
    let driver = driver()?;
    let context = driver.current()?;
    module.set_with(|| Ok(driver.code.load_module(context, options.check(&read()?)?)?.handle))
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

pub fn give_variable(address: Out<usize>, size: Out<usize>, Variable { bytes, .. }: &Variable) -> Result {
    address.offer(bytes.start);
    size.offer(bytes.len());
    require(!address.is_null() || !size.is_null(), "both pointers are null")
}
