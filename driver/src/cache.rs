//! Compiled kernels on disk.
//!
//! An entry is a checksum and then the code, in a file named after its key and the compiler's build. It appears
//! by a rename and never changes, so processes need no lock. Each of the shards keeps to its share of the size
//! limit, so that a write looks at only a part of the cache.

use crate::build_id::build_id;
use crate::log::{self, Level};
use ptxaot_compiler::internal::CodeCache;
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
    folder: PathBuf,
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
