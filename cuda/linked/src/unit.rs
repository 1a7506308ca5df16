//! The code that is linked into the process.

use crate::variables::Variables;
use ptxaot_cuda_core::capability;
use ptxaot_cuda_core::code::image::Part;
use ptxaot_cuda_core::code::manifest::{self, Manifest};
use ptxaot_cuda_core::log::{self, Level};
use ptxaot_runtime::Module;
use std::slice;
use std::sync::{Mutex, PoisonError};

/// A unit, as the object has it.
#[repr(C)]
pub struct Record {
    module: Option<&'static Module>,
    manifest: *const u8,
    manifest_size: usize,
}

/// What was compiled from one translation unit, or from all that are relocatable.
pub struct Unit {
    pub module: &'static Module,
    pub manifest: Manifest,
    pub variables: Variables,
}

static UNITS: Mutex<Vec<&'static Unit>> = Mutex::new(Vec::new());

/// # Safety
///
/// The records end with one that has no module. They, and all that they point to, last as long as the process.
pub unsafe fn add_all(records: *const Record) {
    // SAFETY: the caller's promise, and the walk stops at the last.
    for record in (0..).map(|index| unsafe { &*records.add(index) }) {
        let Some(module) = record.module else { return };
        // SAFETY: the caller's promise.
        let bytes = unsafe { slice::from_raw_parts(record.manifest, record.manifest_size) };
        let Some(manifest) = Manifest::decode(bytes) else {
            log::write(Level::Always, "an object from `ptxaot --cudart` is damaged");
            continue;
        };
        capability::raise_to(manifest.target);
        let unit = Box::leak(Box::new(Unit { module, manifest, variables: Variables::default() }));
        UNITS.lock().unwrap_or_else(PoisonError::into_inner).push(unit);
    }
}

/// The units that were compiled from these fatbins. Translation units with equal device code have one each.
pub fn compiled_from(parts: &[Part]) -> Vec<&'static Unit> {
    let digests = Vec::from_iter(parts.iter().map(|part| manifest::digest(&part.bytes)));
    let shared = |unit: &Unit| digests.iter().filter(|digest| unit.manifest.fatbins.contains(digest)).count();
    // The device linker may have added fatbins of NVIDIA's, or passed over members of an archive. But one fatbin in
    // place of another is an object that has changed.
    let is_current = |unit: &Unit| {
        shared(unit) == digests.len() || unit.manifest.fatbins.iter().all(|digest| digests.contains(digest))
    };
    let mut units = UNITS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    units.retain(|unit| is_current(unit));
    let most = units.iter().map(|unit| shared(unit)).max().unwrap_or(0);
    units.retain(|unit| most > 0 && shared(unit) == most);
    units
}
