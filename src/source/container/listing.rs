//! What `cuobjdump -ptx` prints: each entry of each fatbin, under a banner.

use super::{Content, Features, Module, Target, Version, too_many_parts};
use crate::diagnostic::Diagnostic;
use crate::limits;
use sha2::{Digest, Sha256};

const PTX_BANNER: &str = "Fatbin ptx code:";

/// An entry that is being read.
#[derive(Default)]
struct Entry {
    /// The offset of `.version`, and the number of lines before it.
    start: Option<(usize, u32)>,
    isa: (u32, u32),
    target: Option<Target>,
    /// A digest of the lines that define its kernels and exports, in any order.
    exports: [u8; 32],
}

/// None if this is not a listing.
///
/// A listing does not show where a fatbin ends. Neighbours count as versions of one module if they export
/// the same names for different targets.
pub fn modules<'a>(name: &str, bytes: &'a [u8]) -> Result<Vec<Module<'a>>, Diagnostic> {
    let mut modules: Vec<Module> = Vec::new();
    if memchr::memmem::find(bytes, PTX_BANNER.as_bytes()).is_none() {
        return Ok(modules);
    }
    let (mut entry, mut previous_exports) = (None::<Entry>, None);
    let mut offset = 0;
    let end = [b"Fatbin end code:".as_slice()];
    for (raw, lines_before) in bytes.split_inclusive(|&byte| byte == b'\n').chain(end).zip(0..) {
        let line = str::from_utf8(raw).unwrap_or("").trim_start_matches('\u{feff}').trim_ascii();
        let is_banner = line.starts_with("Fatbin ") && line.ends_with(" code:");
        if is_banner || (line.starts_with("member ") && line.ends_with(':')) {
            if let Some(Entry { start: Some((start, lines_before)), isa, target, exports }) = entry {
                let content = Content::Lines(&bytes[start..offset], lines_before);
                let version = Version { target, isa, content };
                let is_new = |it: &Module| {
                    it.versions.len() < limits::VERSIONS_TRIED
                        && it.versions.iter().all(|it| it.target != target)
                };
                match modules.last_mut() {
                    Some(last) if previous_exports == Some(exports) && is_new(last) => {
                        last.versions.push(version)
                    }
                    _ => modules.push(Module::new(name, vec![version])),
                }
                previous_exports = Some(exports);
            }
            if modules.len() > limits::CONTAINER_PARTS {
                return Err(too_many_parts(name));
            }
            entry = (line == PTX_BANNER).then(Entry::default);
        } else if let Some(entry) = &mut entry {
            entry.read(line, (offset, lines_before));
        } else if modules.is_empty() && line.starts_with(".version") {
            // PTX that only quotes a banner.
            break;
        }
        offset += raw.len();
    }
    Ok(modules)
}

impl Entry {
    fn read(&mut self, line: &str, position: (usize, u32)) {
        let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        match words.next() {
            Some(".version") if self.start.is_none() => {
                self.start = Some(position);
                self.isa = words.next().and_then(isa).unwrap_or_default();
            }
            Some(".target") => self.target = words.find_map(target),
            Some(".visible" | ".entry") => {
                for (all, one) in self.exports.iter_mut().zip(Sha256::digest(line)) {
                    *all ^= one;
                }
            }
            _ => {}
        }
    }
}

fn isa(word: &str) -> Option<(u32, u32)> {
    let (major, minor) = word.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn target(word: &str) -> Option<Target> {
    let name = word.strip_prefix("sm_")?;
    let number = name.trim_end_matches(['a', 'f']);
    let features = match &name[number.len()..] {
        "a" => Features::Architecture,
        "f" => Features::Family,
        _ => Features::Portable,
    };
    Some(Target { architecture: number.parse().ok()?, features })
}
