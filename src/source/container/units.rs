//! Keeps apart the translation units in nvcc's host files, as CUDA does when it loads them.

use super::{ADD_PTX, Search, damaged, fatbin, host, no_ptx, too_many_parts};
use crate::diagnostic::Diagnostic;
use crate::limits;

/// The device code of one translation unit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TranslationUnit<'a> {
    /// The file, with the member of an archive or the number of the unit where it has several.
    pub place: String,
    /// The fatbin that its host code registers. It has PTX.
    pub fatbin: &'a [u8],
    /// Whether it was compiled with `-rdc`, and must be linked with the others that were.
    pub is_relocatable: bool,
    /// The PTX `.version`, unless that is only in line information.
    pub isa: Option<(u32, u32)>,
}

/// The units of all the files. Any with kernels must have PTX.
pub fn translation_units<'a>(files: &[(&str, &'a [u8])]) -> Result<Vec<TranslationUnit<'a>>, Diagnostic> {
    let (mut found, mut size) = (Vec::new(), 0);
    for &(name, bytes) in files {
        size += bytes.len();
        if size > limits::INPUT_BYTES {
            let limit = limits::INPUT_BYTES >> 20;
            return Err(Diagnostic::unplaced(format!("{name}: the input is larger than {limit} MiB")));
        }
        if host::is_archive(bytes) {
            for (member, bytes) in host::members(name, bytes)? {
                add_fatbins(&format!("{name}({member})"), bytes, &mut found)?;
            }
        } else if !add_fatbins(name, bytes, &mut found)? {
            return Err(Diagnostic::unplaced(format!("{name} is not an object, an archive or a program"))
                .with_help("pass the objects that `nvcc -c` writes"));
        }
    }

    let has_relocatable = found.iter().any(|unit| unit.is_relocatable);
    let mut units = Vec::new();
    for mut unit in found {
        let mut search = Search::default();
        search.binary(&unit.place, unit.fatbin)?;
        // What the device linker made only repeats the relocatable units.
        let is_own = |may_be_linked: bool| unit.is_relocatable || !has_relocatable || !may_be_linked;
        if search.without_ptx.iter().any(|it| is_own(it.may_be_linked)) {
            return Err(no_ptx(&unit.place, "only code for a GPU", ADD_PTX));
        }
        unit.isa = search.modules.first().map(|module| module.versions[0].isa);
        if unit.isa.is_some() || search.from_line_info.iter().any(|it| is_own(it.may_be_linked)) {
            units.push(unit);
        }
    }
    Ok(units)
}

/// Returns whether this is a host file.
fn add_fatbins<'a>(
    place: &str,
    bytes: &'a [u8],
    found: &mut Vec<TranslationUnit<'a>>,
) -> Result<bool, Diagnostic> {
    let Some(holdings) = host::holdings(place, bytes)? else { return Ok(false) };
    let start = found.len();
    for host::Section { bytes, is_relocatable } in holdings.sections {
        for fatbin in fatbin::split_whole(bytes) {
            let fatbin = fatbin.map_err(|fault| damaged(place, fault))?;
            found.push(TranslationUnit { place: place.to_owned(), fatbin, is_relocatable, isa: None });
            if found.len() > limits::CONTAINER_PARTS {
                return Err(too_many_parts(place));
            }
        }
    }
    if found.len() > start + 1 {
        for (unit, number) in found[start..].iter_mut().zip(1..) {
            unit.place = format!("{place}(unit {number})");
        }
    }
    Ok(true)
}
