//! What a [`Program`](super::Program) tells of its kernels and variables.

use crate::demangle::demangle;
use crate::ptx;
use ptxaot_runtime::abi::cluster::Demands;
use ptxaot_runtime::{Dim3, Param};
use std::fmt;

/// A kernel of a [`Program`](super::Program).
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub(super) module: &'a ptx::Module,
    pub(super) kernel: &'a ptx::Kernel,
}

/// A `.global` or `.const` variable of a [`Program`](super::Program) that the host can look up.
///
/// ```
/// let ptx = ".version 7.0 .target sm_80 .address_size 64 .const .f32 weights[3];";
/// let program = ptxaot_compiler::Input::new().source("weights.ptx", ptx).check()?;
/// let weights = program.globals().next().unwrap();
/// assert_eq!((weights.name(), weights.size(), weights.is_constant()), ("weights", 12, true));
/// # Ok::<(), ptxaot_compiler::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Global<'a>(pub(super) &'a ptx::Variable);

impl<'a> Kernel<'a> {
    /// The PTX (mangled) name.
    pub fn name(self) -> &'a str {
        &self.module.functions[self.kernel.function].name
    }

    /// The name as C++ or Rust writes it, such as `scale<float>(float*)`, or `None` if it is not mangled.
    /// A variadic template may have `...` for all its parameters.
    pub fn demangled_name(self) -> Option<String> {
        demangle(self.name())
    }

    /// The name of each parameter, and where it lies in NVIDIA's layout.
    pub fn params(self) -> impl ExactSizeIterator<Item = (&'a str, Param)> {
        self.module
            .kernel_params(self.kernel)
            .map(|(id, param)| (self.module.variables[id].name.as_str(), param))
    }

    /// The bytes of shared memory that a block needs before any dynamic shared memory.
    pub fn static_shared(self) -> usize {
        self.kernel.static_shared as usize
    }

    /// The bytes of the `.local` variables that the kernel and the functions it reaches declare.
    pub fn local_size(self) -> usize {
        self.kernel.local_size as usize
    }

    /// The block shape that `.reqntid` demands.
    pub fn required_block(self) -> Option<Dim3> {
        self.kernel.required_block.map(Dim3::from)
    }

    /// The most threads in a block that `.maxntid` allows.
    pub fn max_threads(self) -> Option<u32> {
        self.kernel.max_threads
    }

    /// The cluster shape that `.reqnctapercluster` demands.
    pub fn required_cluster(self) -> Option<Dim3> {
        let shape = self.kernel.cluster.shape;
        (shape != [0; 3]).then(|| shape.into())
    }

    /// All that the kernel asks of its clusters, as its descriptor in an object file has it.
    pub fn cluster_demands(self) -> Demands {
        self.kernel.cluster
    }

    /// The 80 of its module's `.target sm_80`.
    pub fn architecture(self) -> u32 {
        self.kernel.architecture
    }
}

impl<'a> Global<'a> {
    /// The PTX (mangled) name.
    pub fn name(self) -> &'a str {
        &self.0.name
    }

    /// The name as C++ or Rust writes it, or `None` if it is not mangled.
    pub fn demangled_name(self) -> Option<String> {
        demangle(self.name())
    }

    /// The size in bytes.
    pub fn size(self) -> usize {
        self.0.size as usize
    }

    /// Whether it is in `.const`, where kernels only read it.
    pub fn is_constant(self) -> bool {
        self.0.space == ptx::Space::Const
    }

    /// Whether it is `__managed__`, which makes no difference on a CPU.
    pub fn is_managed(self) -> bool {
        self.0.is_managed
    }

    /// Whether it is a `.texref`, which holds the handle of a texture.
    pub fn is_texture_reference(self) -> bool {
        self.0.opaque == Some(ptx::Opaque::Texture)
    }

    /// Whether it is a `.surfref`, which holds the handle of a surface.
    pub fn is_surface_reference(self) -> bool {
        self.0.opaque == Some(ptx::Opaque::Surface)
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

impl fmt::Debug for Global<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Global").field(&self.name()).finish()
    }
}
