//! Outlines images, and caches the text of a large container: nvcc's compression takes far longer to undo than the text
//! takes to scan, and LZ4's does not. The cache also saves choosing among the container's versions again.

use crate::cache::DiskCache;
use crate::spill;
use ptxaot_compiler::{CodeCache, Outline};
use sha2::{Digest, Sha256};
use std::sync::{Mutex, PoisonError};

/// A smaller container, or less text, is unpacked in a few hundredths of a second.
const LEAST_CONTAINER: usize = 64 << 10;
const LEAST_TEXT: usize = 1 << 20;

/// `are_containers` says that no source is plain text.
pub fn outline(
    sources: &[(&str, &[u8])],
    are_containers: bool,
    target: u32,
    cache: Option<&DiskCache>,
) -> Option<Outline> {
    let store = |text: &[u8]| spill::store(text, cache.map(|cache| &*cache.folder));
    let (&[(name, container)], Some(cache), true) = (sources, cache, are_containers) else {
        return Outline::new(sources, target, store);
    };
    if container.len() < LEAST_CONTAINER {
        return Outline::new(sources, target, store);
    }

    let key =
        Sha256::new_with_prefix(format!("text for sm_{target}\n")).chain_update(container).finalize().into();
    if let Some((architecture, text)) = cache.get(&key).and_then(|entry| decode(&entry)) {
        return Outline::new(&[(&format!("{name}[sm_{architecture}]"), &text)], target, store);
    }
    let modules = Mutex::new(Vec::new());
    let outline = Outline::new(sources, target, |text| {
        let packed = (text.len() >= LEAST_TEXT).then(|| lz4_flex::block::compress_prepend_size(text));
        modules.lock().unwrap_or_else(PoisonError::into_inner).push(packed);
        store(text)
    })?;
    if let [Some(packed)] = &modules.into_inner().unwrap_or_else(PoisonError::into_inner)[..] {
        cache.put(&key, &[&outline.architecture().to_le_bytes()[..], packed].concat());
    }
    Some(outline)
}

fn decode(entry: &[u8]) -> Option<(u32, Vec<u8>)> {
    let (architecture, packed) = entry.split_first_chunk()?;
    Some((u32::from_le_bytes(*architecture), lz4_flex::block::decompress_size_prepended(packed).ok()?))
}
