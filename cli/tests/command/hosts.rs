//! The runtime's C interface, used by the hosts in `tests/hosts`.

use crate::support::{Folder, Outcome, in_project};
use std::fs;

const STRICT: &str = "-Wall -Wextra -pedantic -Werror $(ptxaot config --cflags)";

/// A folder with `kernels.o` and a link to the `hosts`.
fn with_kernels() -> Folder {
    let folder = Folder::new();
    std::os::unix::fs::symlink(in_project("tests/hosts"), folder.path("hosts")).unwrap();
    folder.shell("ptxaot hosts/kernels.ptx -o kernels.o").prints("");
    folder
}

/// The same, with a host built as `a.out`.
fn with_host(name: &str, flags: &str) -> Folder {
    let folder = with_kernels();
    link(&folder, &format!("{flags} hosts/{name}.c"));
    folder
}

fn link(folder: &Folder, arguments: &str) {
    folder.shell(&format!("cc {STRICT} -pthread {arguments} kernels.o $(ptxaot config --libs)")).prints("");
}

fn run(folder: &Folder, workers: u32, arguments: &str) -> Outcome {
    folder.shell(&format!("PTXAOT_THREADS={workers} ./a.out {arguments}"))
}

fn expected(name: &str) -> String {
    fs::read_to_string(in_project(&format!("tests/hosts/{name}.txt"))).unwrap()
}

#[test]
fn modules_are_described_and_bad_launches_are_refused_with_the_reason() {
    run(&with_host("describe", "-std=c99"), 2, "").prints(&expected("describe"));
}

#[test]
fn a_failure_names_its_thread_and_ends_the_blocks_that_wait() {
    let folder = with_host("failures", "");
    for workers in [1, 2, 4] {
        run(&folder, workers, "").prints(&expected("failures"));
    }
}

#[test]
fn a_host_makes_textures_and_surfaces_over_its_own_memory() {
    let folder = with_kernels();
    folder.shell("ptxaot hosts/textures.ptx -o kernels.o").prints("");
    link(&folder, "-std=c99 hosts/textures.c");
    run(&folder, 2, "").prints(&expected("textures"));
}

#[test]
fn a_child_launches_though_other_threads_were_printing_at_the_fork() {
    let outcome = run(&with_host("fork", ""), 3, "").exits(0);
    let others: Vec<_> = outcome.stdout.lines().filter(|&line| line != "parent").collect();
    assert_eq!(others, ["child"; 200]);
}

#[test]
fn a_process_can_launch_as_it_exits_and_exit_as_it_launches() {
    let folder = with_host("exit", "");
    run(&folder, 3, "").prints("bye\nbye\nbye\n");
    run(&folder, 3, "busy").prints("bye\nbye\nbye\n");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod counting {
    use super::*;

    #[test]
    fn workers_keep_to_the_affinity_mask_and_the_cgroup_quota() {
        let folder = with_host("workers", "-Wl,--wrap=open64");
        let run = |arguments| folder.shell(&format!("unset PTXAOT_THREADS; ./a.out {arguments}"));
        let cpus = std::thread::available_parallelism().unwrap().get();
        run("").prints(&format!("{cpus} {}\n", cpus.min(8)));
        run("pinned").prints("1 1\n");
        super::run(&folder, 5, "pinned").prints("5 5\n");

        // The group's path leads from the system's cgroups into this folder.
        folder.write("cgroup", format!("0::/../../..{}\n", folder.path("").display()));
        folder.write("cgroup.controllers", "cpu\n");
        folder.write("cpu.max", "150000 100000\n");
        run("").prints("1 1\n");
    }

    #[test]
    fn launches_from_many_threads_leave_memory_steady() {
        run(&with_host("load", ""), 3, "").prints("");
    }

    #[test]
    fn a_library_with_the_runtime_is_unloaded_whole() {
        let folder = with_host("plugin", "-shared -fPIC -o plugin.so");
        folder.shell(&format!("cc {STRICT} hosts/unload.c -ldl")).prints("");
        // glibc counts the freed chunks in a thread's cache as in use, and aligned allocations fill that slowly.
        folder.shell("GLIBC_TUNABLES=glibc.malloc.tcache_count=0 PTXAOT_THREADS=3 ./a.out 1000").prints("");
    }
}
