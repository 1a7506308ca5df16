//! Compiled kernels on disk.
//!
//! An entry is a checksum and then the code, in a file named after its key and the compiler's build. It appears
//! by a rename and never changes, so processes need no lock. Each of the shards keeps to its share of the size
//! limit, so that a write looks at only a part of the cache.

use crate::build_id::build_id;
use ptxaot_compiler::CodeCache;
use ptxaot_cuda_core::log::{self, Level};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const SHARDS: u8 = 16;
const CHECKSUM_SIZE: usize = 32;
/// What a file takes on disk is a multiple of this.
const BLOCK: u64 = 4096;

pub struct DiskCache {
    pub folder: PathBuf,
    build: Vec<u8>,
    shard_limit: u64,
}

impl DiskCache {
    /// The user's cache, if there can be one. Without it kernels are compiled each time.
    pub fn for_user(limit: u64) -> Option<Self> {
        if limit == 0 {
            return None;
        }
        let folder = dirs::cache_dir()?.join("ptxaot").join("kernels");
        let cache = Self::open(&folder, build_id()?, limit).inspect_err(|error| {
            log::write(Level::Events, format_args!("not using the cache {}: {error}", folder.display()));
        });
        cache.ok()
    }

    fn open(folder: &Path, build: &[u8], limit: u64) -> io::Result<Self> {
        create_private(folder)?;
        check_private(&fs::metadata(folder)?)?;
        Ok(Self {
            folder: folder.to_owned(),
            build: build.to_owned(),
            shard_limit: limit / u64::from(SHARDS),
        })
    }

    /// The shard and the name of a key's entry.
    fn locate(&self, key: &[u8; 32]) -> (PathBuf, String) {
        let hash = Sha256::new().chain_update(&self.build).chain_update(key).finalize();
        (self.folder.join(format!("{:x}", hash[0] % SHARDS)), format!("{hash:x}"))
    }

    fn read(&self, shard: &Path, name: &str) -> io::Result<Vec<u8>> {
        let file = File::open(shard.join(name))?;
        // The folder may have been replaced since it was checked.
        check_private(&file.metadata()?)?;
        let mut entry = Vec::new();
        (&file).take(self.shard_limit).read_to_end(&mut entry)?;
        let code = entry.split_off(CHECKSUM_SIZE.min(entry.len()));
        if entry != checksum(name, &code) {
            return Err(io::Error::other("it is damaged"));
        }
        // This only keeps the entry from being evicted soon, and a cache may be read-only.
        let _ = file.set_modified(SystemTime::now());
        Ok(code)
    }

    fn write(&self, shard: &Path, name: &str, code: &[u8]) -> io::Result<()> {
        let size = ((CHECKSUM_SIZE + code.len()) as u64).next_multiple_of(BLOCK);
        let room = self.shard_limit.checked_sub(size).ok_or_else(|| io::Error::other("it is too large"))?;
        create_private(shard)?;
        evict(shard, room)?;
        let mut file = tempfile::NamedTempFile::new_in(shard)?;
        file.write_all(&checksum(name, code))?;
        file.write_all(code)?;
        file.persist(shard.join(name))?;
        Ok(())
    }
}

// SAFETY: an entry is named after its key and this build, is private to the user, and has a checksum.
unsafe impl CodeCache for DiskCache {
    fn get(&self, key: &[u8; 32]) -> Option<Vec<u8>> {
        let (shard, name) = self.locate(key);
        let outcome = self.read(&shard, &name);
        match &outcome {
            Ok(_) => log::write(Level::Events, format_args!("cache: read {name}")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => log::write(Level::Events, format_args!("cache: cannot read {name}: {error}")),
        }
        outcome.ok()
    }

    fn put(&self, key: &[u8; 32], code: &[u8]) {
        let (shard, name) = self.locate(key);
        match self.write(&shard, &name, code) {
            Ok(()) => log::write(Level::Events, format_args!("cache: wrote {name}")),
            Err(error) => log::write(Level::Events, format_args!("cache: cannot write {name}: {error}")),
        }
    }
}

/// It covers the name too, so that no entry passes for another.
fn checksum(name: &str, code: &[u8]) -> [u8; CHECKSUM_SIZE] {
    Sha256::new().chain_update(name).chain_update(code).finalize().into()
}

fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Entries are code that will run, so nobody else may have been able to write them.
fn check_private(metadata: &fs::Metadata) -> io::Result<()> {
    // SAFETY: `geteuid` has no preconditions.
    if metadata.uid() != unsafe { libc::geteuid() } {
        Err(io::Error::other("it belongs to another user"))
    } else if metadata.mode() & 0o077 != 0 {
        Err(io::Error::other("other users have access to it"))
    } else {
        Ok(())
    }
}

/// Deletes the least recently used files, and those that a killed process left, until the rest fit in `room`.
fn evict(shard: &Path, room: u64) -> io::Result<()> {
    // Any file may vanish meanwhile, since other processes evict too.
    let describe = |file: fs::DirEntry| {
        let metadata = file.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len().next_multiple_of(BLOCK), file.path()))
    };
    let mut files: Vec<_> = fs::read_dir(shard)?.flatten().filter_map(describe).collect();
    files.sort_unstable();
    let mut kept = 0;
    for (_, size, path) in files.into_iter().rev() {
        kept += size;
        if kept > room {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;
    use std::thread;
    use std::time::Duration;
    use tempfile::TempDir;

    const ROOMY: u64 = 1 << 24;

    fn open(home: &TempDir, build: &str, limit: u64) -> io::Result<DiskCache> {
        DiskCache::open(&home.path().join("kernels"), build.as_bytes(), limit)
    }

    fn path(cache: &DiskCache, key: &[u8; 32]) -> PathBuf {
        let (shard, name) = cache.locate(key);
        shard.join(name)
    }

    #[test]
    fn an_entry_is_found_only_by_its_key_and_build() {
        let home = TempDir::new().unwrap();
        open(&home, "one", ROOMY).unwrap().put(&[1; 32], b"code");
        assert_eq!(open(&home, "one", ROOMY).unwrap().get(&[1; 32]).unwrap(), b"code");
        assert_eq!(open(&home, "one", ROOMY).unwrap().get(&[2; 32]), None);
        assert_eq!(open(&home, "two", ROOMY).unwrap().get(&[1; 32]), None);
    }

    #[test]
    fn a_damaged_entry_is_not_returned_and_can_be_replaced() {
        let home = TempDir::new().unwrap();
        let cache = open(&home, "build", ROOMY).unwrap();
        cache.put(&[1; 32], b"code");
        cache.put(&[2; 32], b"other");
        let [whole, other] = [1, 2].map(|key| fs::read(path(&cache, &[key; 32])).unwrap());
        let truncated = (0..whole.len()).map(|length| whole[..length].to_vec());
        let flipped = (0..whole.len()).map(|at| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat());
        for damaged in truncated.chain(flipped).chain([other]) {
            fs::write(path(&cache, &[1; 32]), damaged).unwrap();
            assert_eq!(cache.get(&[1; 32]), None);
        }
        cache.put(&[1; 32], b"code");
        assert_eq!(cache.get(&[1; 32]).unwrap(), b"code");
    }

    #[test]
    fn what_others_can_write_is_not_used() {
        let home = TempDir::new().unwrap();
        let cache = open(&home, "build", ROOMY).unwrap();
        cache.put(&[1; 32], b"code");
        fs::set_permissions(path(&cache, &[1; 32]), PermissionsExt::from_mode(0o666)).unwrap();
        assert_eq!(cache.get(&[1; 32]), None);
        fs::set_permissions(&cache.folder, PermissionsExt::from_mode(0o777)).unwrap();
        assert!(open(&home, "build", ROOMY).is_err());
    }

    #[test]
    fn a_full_shard_loses_its_least_recently_used_entry() {
        let home = TempDir::new().unwrap();
        let cache = open(&home, "build", 2 * BLOCK * u64::from(SHARDS)).unwrap();
        let shard = cache.locate(&[0; 32]).0;
        let keys = Vec::from_iter((0..=255).map(|key| [key; 32]).filter(|key| cache.locate(key).0 == shard));
        for (age, key) in [(200, &keys[0]), (100, &keys[1])] {
            cache.put(key, b"code");
            let then = SystemTime::now() - Duration::from_secs(age);
            File::open(path(&cache, key)).unwrap().set_modified(then).unwrap();
        }
        cache.get(&keys[0]).unwrap();
        cache.put(&keys[2], b"code");
        cache.put(&keys[3], &[0; 2 * BLOCK as usize]);
        assert_eq!(
            Vec::from_iter(keys[..4].iter().map(|key| cache.get(key).is_some())),
            [true, false, true, false]
        );
    }

    #[test]
    fn racing_writers_never_show_a_wrong_entry() {
        let home = TempDir::new().unwrap();
        let hits = || {
            let cache = open(&home, "build", 2 * BLOCK * u64::from(SHARDS)).unwrap();
            let is_hit = |&key: &u8| {
                cache.put(&[key; 32], &[key; 100]);
                cache.get(&[key; 32]).inspect(|code| assert_eq!(code, &[key; 100])).is_some()
            };
            (0..=255).filter(is_hit).count()
        };
        thread::scope(|scope| {
            let writers = [(); 4].map(|()| scope.spawn(hits));
            assert!(writers.into_iter().all(|writer| writer.join().unwrap() > 0));
        });
    }
}
