//! Writes compiled kernels into an object file, and [loads](loader) one into this process.
//!
//! An object has the code, the variables, a [descriptor] that tells the runtime of both, and the tables that its
//! platform expects. Cranelift's writer lays it out, whichever generator made the code.

mod debug;
mod descriptor;
mod dwarf_sections;
mod globals;
mod loader;
mod protection;
mod symbols;
mod unwind;
mod unwinder;

pub use debug::{CodeInfo, Positions};
pub use globals::check_variables;
pub use loader::Loaded;

use crate::codegen::{Code, Destination, cranelift};
use crate::ir::{Sites, Symbol};
use crate::ptx;
use crate::regions::Regions;
use crate::source::Sources;
use crate::target::Target;
use cranelift_module::default_libcall_names;
use cranelift_object::{ObjectBuilder, ObjectModule, ObjectProduct};
use descriptor::Functions;
use object::BinaryFormat;
use ptxaot_runtime::abi;
use std::error::Error;

/// A whole module, ready to be written.
pub struct Parts<'a> {
    pub module: &'a ptx::Module,
    pub sources: &'a Sources,
    /// Each with its compilations, the highest CPU level first.
    pub kernels: &'a [(&'a ptx::Kernel, Vec<CompiledKernel>)],
}

/// A kernel's regions, compiled for one CPU level.
pub struct CompiledKernel {
    pub target: Target,
    pub regions: Regions,
    pub sites: Sites,
    /// Only for debug information.
    pub positions: Option<Positions>,
    pub local_size: u32,
    pub stack_reserve: Option<u32>,
    pub versions: Vec<Version>,
    /// In order of preference.
    pub variants: Vec<Variant>,
}

/// One region at one width.
pub struct Version {
    pub code: Code,
    pub debug: Option<CodeInfo>,
}

pub struct Variant {
    pub row_multiple: u32,
    /// The set of [warp widths](abi::warp_width) that it is for, or zero for all that its regions are right for.
    warp_widths: u32,
    /// For each region, an index into [`CompiledKernel::versions`].
    pub versions: Vec<usize>,
}

impl Variant {
    /// `regions` has the lanes of each region's versions, widest first. A variant takes the first that fits its rows.
    pub fn for_each_width(row_widths: &[u32], regions: &[Vec<u32>]) -> Vec<Variant> {
        let mut variants: Vec<Variant> = row_widths
            .iter()
            .map(|&row_multiple| Variant { row_multiple, warp_widths: 0, versions: Vec::new() })
            .collect();
        let mut first = 0;
        for versions in regions {
            for variant in &mut variants {
                let fitting = versions.iter().position(|&lanes| lanes <= variant.row_multiple);
                variant.versions.push(first + fitting.expect("the last version suits every width"));
            }
            first += versions.len();
        }
        // After the first two come those for the narrowest rows, which are tried first and take no others.
        for variant in variants.iter_mut().skip(2) {
            variant.warp_widths = if variant.row_multiple == 1 { 1 | 2 } else { variant.row_multiple };
        }
        variants.rotate_left(row_widths.len().min(2));
        // Any variant is right for any block, so the last one takes all that are left.
        variants.last_mut().expect("a kernel has a variant").row_multiple = 1;
        variants
    }
}

impl CompiledKernel {
    /// The bits of [`abi::Variant::needs`].
    fn needs(&self, variant: &Variant) -> u32 {
        let warp_widths =
            if variant.warp_widths != 0 { variant.warp_widths } else { self.regions.warp_widths };
        let mut needs = warp_widths << abi::needs::WARP_WIDTHS_SHIFT;
        if self.stack_reserve.is_some() {
            needs |= abi::needs::STACK;
        }
        if variant.versions.iter().any(|&index| self.versions[index].code.frame_size > abi::SMALL_FRAME) {
            needs |= abi::needs::LARGE_FRAME;
        }
        needs
    }
}

/// An object file that exports `{name}_module`.
pub fn write(
    parts: &Parts,
    target: &Target,
    destination: Destination,
    name: &str,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let isa = cranelift::isa(target, destination)?;
    let mut object = ObjectModule::new(ObjectBuilder::new(isa.clone(), name, default_libcall_names())?);
    let functions = descriptor::assemble(&mut object, parts, destination, name)?;
    let mut product = object.finish();
    globals::Globals::new(parts.module, &*isa).move_far(&mut product.object);
    protection::add_property_note(&mut product.object);
    let unwound = unwound_functions(&product, parts, &functions);
    if unwound.is_empty() {
        return Ok(product.emit()?);
    }
    unwind::add(&mut product.object, &unwound)?;
    debug::add(&mut product, parts, &functions, target)?;
    let mut bytes = product.object.write()?;
    if product.object.format() == BinaryFormat::MachO {
        unwind::resolve_mach_o(&mut bytes, &unwound)?;
    }
    Ok(bytes)
}

/// Loads an object that was made for [`Destination::Process`]. `address` tells where each variable is.
pub fn load(
    object: &[u8],
    name: &str,
    target: &Target,
    address: &dyn Fn(Symbol) -> u64,
) -> Result<Loaded, Box<dyn Error>> {
    Loaded::new(object, name, cranelift::isa(target, Destination::Process)?, address)
}

/// `functions` has those of each of the kernels in `parts`.
fn unwound_functions<'a>(
    product: &ObjectProduct,
    parts: &Parts<'a>,
    functions: &[Functions],
) -> Vec<unwind::DefinedFunction<'a>> {
    let compilations = parts.kernels.iter().flat_map(|(_, compilations)| compilations);
    let versions = compilations.flat_map(|compiled| &compiled.versions);
    versions
        .zip(functions.iter().flatten().flatten())
        .map(|(Version { code, .. }, &id)| unwind::DefinedFunction {
            symbol: product.function_symbol(id),
            size: code.bytes.len() as u32,
            frame: &code.call_frame,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variant_takes_the_widest_versions_that_fit_its_rows() {
        let variants = Variant::for_each_width(&[16, 8, 1], &[vec![8, 1], vec![16, 8, 1], vec![1]]);
        let versions: Vec<&[usize]> = variants.iter().map(|variant| &*variant.versions).collect();
        assert_eq!(versions, [[1, 4, 5], [0, 2, 5], [0, 3, 5]]);
    }
}
