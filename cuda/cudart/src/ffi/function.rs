//! Launches, facts about kernels, and libraries.

use crate::context::{enter, initialize};
use crate::driver;
use crate::error::{Error, Result};
use crate::launch::Configuration;
use crate::properties::FunctionProperties;
use crate::registry::{self, Entry};
use crate::types::{Address, Device, Dim3, Function, Kernel, Library, Out, Passed, Stream, required};

/// The `CUfunction_attribute` of a `cudaFuncAttribute`.
fn driver_attribute(attribute: u32) -> Result<u32> {
    match attribute {
        8..=15 => Ok(attribute),
        // The shared memory mode, before which the driver has one more.
        16 => Ok(17),
        _ => Err(Error::InvalidValue),
    }
}

calls! {
    fn cudaLaunchKernel | cudaLaunchKernel_ptsz | __cudaLaunchKernel | __cudaLaunchKernel_ptsz(
        entry: Entry, grid: Dim3, block: Dim3, arguments: Passed, shared: usize, stream: Stream,
    ) {
        Configuration::new(grid, block, shared, stream).launch(entry, arguments)
    }

    fn cudaLaunchCooperativeKernel | cudaLaunchCooperativeKernel_ptsz(
        entry: Entry, grid: Dim3, block: Dim3, arguments: Passed, shared: usize, stream: Stream,
    ) {
        Configuration::new(grid, block, shared, stream).launch_cooperatively(entry, arguments)
    }

    fn cudaLaunchKernelExC | cudaLaunchKernelExC_ptsz(
        configuration: Option<&Configuration>, entry: Entry, arguments: Passed,
    ) {
        required(configuration)?.launch(entry, arguments)
    }

    fn cudaGetKernel(kernel: Out<Kernel>, stand_in: Address) {
        *required(kernel)? = registry::kernel(stand_in)?;
        Ok(())
    }

    fn cudaGetFuncBySymbol(function: Out<Function>, stand_in: Address) {
        driver::cuKernelGetFunction(function, registry::kernel(stand_in)?)
    }

    fn cudaFuncGetAttributes(properties: Out<FunctionProperties>, entry: Entry) {
        let properties = required(properties)?;
        *properties = FunctionProperties::of(entry.function()?)?;
        Ok(())
    }

    fn cudaFuncSetAttribute(entry: Entry, attribute: u32, value: i32) {
        driver::cuFuncSetAttribute(entry.function()?, driver_attribute(attribute)?, value)
    }

    fn cudaKernelSetAttributeForDevice(kernel: Kernel, attribute: u32, value: i32, device: Device) {
        initialize()?;
        driver::cuKernelSetAttribute(driver_attribute(attribute)?, value, kernel, device)
    }

    fn cudaOccupancyMaxPotentialClusterSize(
        size: Out<i32>, entry: Entry, configuration: Option<&Configuration>,
    ) {
        let configuration = required(configuration)?.for_driver()?;
        driver::cuOccupancyMaxPotentialClusterSize(size, entry.function()?, &configuration)
    }

    fn cudaOccupancyMaxActiveClusters(count: Out<i32>, entry: Entry, configuration: Option<&Configuration>) {
        let configuration = required(configuration)?.for_driver()?;
        driver::cuOccupancyMaxActiveClusters(count, entry.function()?, &configuration)
    }
}

forward! {
    after enter;
    cudaFuncGetName => cuFuncGetName(name: Passed, entry: Entry => function);
    cudaFuncGetParamCount => cuFuncGetParamCount(entry: Entry => function, count: Passed);
    cudaFuncGetParamInfo => cuFuncGetParamInfo(
        entry: Entry => function, index: usize, offset: Passed, size: Passed,
    );
    cudaFuncSetCacheConfig => cuFuncSetCacheConfig(entry: Entry => function, config: u32);
    cudaFuncSetSharedMemConfig => cuFuncSetSharedMemConfig(entry: Entry => function, config: u32);

    cudaOccupancyMaxActiveBlocksPerMultiprocessor => cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Passed, entry: Entry => function, threads: i32, shared: usize,
    );
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        => cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            blocks: Passed, entry: Entry => function, threads: i32, shared: usize, flags: u32,
        );
    cudaOccupancyAvailableDynamicSMemPerBlock => cuOccupancyAvailableDynamicSMemPerBlock(
        shared: Passed, entry: Entry => function, blocks: i32, threads: i32,
    );

    cudaLibraryLoadData => cuLibraryLoadData(
        library: Passed, image: Passed, jit_options: Passed, jit_values: Passed, jit_count: u32,
        options: Passed, values: Passed, count: u32,
    );
    cudaLibraryLoadFromFile => cuLibraryLoadFromFile(
        library: Passed, path: Passed, jit_options: Passed, jit_values: Passed, jit_count: u32,
        options: Passed, values: Passed, count: u32,
    );
    cudaLibraryUnload => cuLibraryUnload(library: Library);
    cudaLibraryGetKernel => cuLibraryGetKernel(kernel: Passed, library: Library, name: Passed);
    cudaLibraryGetKernelCount => cuLibraryGetKernelCount(count: Passed, library: Library);
    cudaLibraryEnumerateKernels => cuLibraryEnumerateKernels(kernels: Passed, count: u32, library: Library);
    cudaLibraryGetGlobal => cuLibraryGetGlobal(address: Passed, size: Passed, library: Library, name: Passed);
    cudaLibraryGetManaged => cuLibraryGetManaged(
        address: Passed, size: Passed, library: Library, name: Passed,
    );
}
