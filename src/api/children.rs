//! Runs the kernels that a loaded kernel launches.

use super::Error;
use crate::ptx::{Kernel, Module, Variables};
use ptxaot_runtime::LaunchOptions;
use ptxaot_runtime::engine::Signature;
use ptxaot_runtime::engine::device_runtime::{DeviceRuntime, Launchable};

/// What the device runtime must know of a module.
pub struct Children {
    /// For each kernel.
    calls_device_runtime: Vec<bool>,
    /// With the index of each in the module.
    launchable: Vec<(usize, Launchable)>,
}

impl Children {
    pub fn new(module: &Module, variables: &Variables) -> Self {
        let launchable = |kernel: &Kernel| {
            let table = variables.address(module.function_table.expect("an address is taken"));
            let signature = Signature {
                name: &module.functions[kernel.function].name,
                params: &Vec::from_iter(module.kernel_params(kernel).map(|(_, param)| param)),
                param_size: kernel.param_size,
                static_shared: kernel.static_shared,
                required_block: kernel.required_block.map(Into::into),
                max_threads: kernel.max_threads,
                cluster: kernel.cluster,
            };
            Launchable::new(table + kernel.function.table_offset(), signature)
        };
        let kernels = module.kernels.iter().enumerate().filter(|(_, kernel)| kernel.is_launchable);
        Self {
            calls_device_runtime: module.kernels.iter().map(|kernel| kernel.calls_device_runtime).collect(),
            launchable: kernels.map(|(index, kernel)| (index, launchable(kernel))).collect(),
        }
    }

    /// Has `run` run the grid of a launch, and those of its descendants.
    pub fn launch(
        &self,
        kernel: usize,
        options: &LaunchOptions,
        args: &[&[u8]],
        run: impl Fn(usize, &LaunchOptions, &[&[u8]]) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        if !self.calls_device_runtime[kernel] {
            return run(kernel, options, args);
        }
        DeviceRuntime::serve(
            self.launchable.iter().map(|(_, kernel)| kernel.clone()).collect(),
            options,
            |options| run(kernel, options, args),
            |child, options, args| run(self.launchable[child].0, options, args),
        )
    }
}
