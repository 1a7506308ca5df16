//! How much memory the system can give this process: the machine's, within the limits of its cgroups.

use std::fs;
use std::path::{Path, PathBuf};

/// Where one version of cgroups keeps its figures.
struct Hierarchy {
    /// Its name in `/proc/self/cgroup`.
    controller: &'static str,
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` that count cached files, which give way to other memory.
    cache: [&'static str; 2],
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy {
        controller: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        cache: ["active_file", "inactive_file"],
    },
    Hierarchy {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        cache: ["total_active_file", "total_inactive_file"],
    },
];

/// A cgroup's limit, and what is left of it.
#[derive(Debug, PartialEq, Eq)]
struct Quota {
    limit: usize,
    left: usize,
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn total() -> usize {
    // SAFETY: as above.
    let machine = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize * page_size();
    quotas(Path::new("/")).iter().fold(machine, |least, quota| least.min(quota.limit))
}

/// What more can be used without swapping, or `usize::MAX` if the system does not say.
pub fn available() -> usize {
    let machine = field(&read("/proc/meminfo".into()), "MemAvailable:").map_or(usize::MAX, |kib| kib << 10);
    quotas(Path::new("/")).iter().fold(machine, |least, quota| least.min(quota.left))
}

/// Those of the process's cgroups and of their ancestors, in the file system at `root`.
fn quotas(root: &Path) -> Vec<Quota> {
    let mut quotas = Vec::new();
    for line in read(root.join("proc/self/cgroup")).lines() {
        let [_, controllers, path] = Vec::from_iter(line.splitn(3, ':'))[..] else { continue };
        let is_named =
            |hierarchy: &&Hierarchy| controllers.split(',').any(|name| name == hierarchy.controller);
        let Some(hierarchy) = HIERARCHIES.iter().find(is_named) else { continue };
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        quotas.extend(groups.filter_map(|group| hierarchy.quota(&root.join(hierarchy.mount).join(group))));
    }
    quotas
}

impl Hierarchy {
    fn quota(&self, group: &Path) -> Option<Quota> {
        let number = |file| read(group.join(file)).trim().parse::<usize>().ok();
        let limit = number(self.limit)?;
        let statistics = read(group.join("memory.stat"));
        let cache = self.cache.iter().filter_map(|name| field(&statistics, name)).sum();
        let used = number(self.usage).unwrap_or(0).saturating_sub(cache);
        Some(Quota { limit, left: limit.saturating_sub(used) })
    }
}

/// A file that is missing says nothing.
fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The number that follows the word `name`.
fn field(text: &str, name: &str) -> Option<usize> {
    text.split_whitespace().skip_while(|&word| word != name).nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_of_cgroups_limit_memory_from_any_ancestor() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/self/cgroup", "5:cpu:/job\n4:memory:/outside/the/container\n0::/job/step\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "500\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "100\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "1000\n"),
            ("sys/fs/cgroup/job/memory.current", "900\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon 600\ninactive_file 200\nactive_file 50\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(quotas(root.path()), [Quota { limit: 500, left: 400 }, Quota { limit: 1000, left: 350 }]);
    }
}
