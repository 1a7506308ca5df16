//! Outputs under a full disk, a kill and a closed pipe.

use crate::arrays::with_arrays;
use crate::support::{Folder, Outcome, PTXAOT, in_project, module};
use std::io::{self, Read};
use std::process::Stdio;

#[test]
fn a_full_disk_leaves_the_old_outputs_whole_and_no_litter() {
    let folder = with_arrays();
    folder.write("k.o", "old object");
    let (names, array) = (folder.names(), folder.read("y.npy"));
    let run = "ptxaot run saxpy.ptx --grid 1 --block 4 s32:4 f32:2";
    for (line, culprit) in [
        ("ulimit -f 1; ptxaot saxpy.ptx -o k.o", "k.o"),
        ("ptxaot saxpy.ptx -o k.o --header /dev/full", "/dev/full"),
        ("ptxaot saxpy.ptx -o k.o --header - > /dev/full", "standard output"),
        ("ptxaot inspect saxpy.ptx > /dev/full", "standard output"),
        (&format!("ulimit -f 1; {run} out:z.npy:f32:1000 inout:y.npy"), "z.npy"),
        (&format!("{run} in:x.npy inout:y.npy --print y.npy > /dev/full"), "standard output"),
    ] {
        folder.shell(line).exits(1).says(&format!("cannot write {culprit}"));
        assert_eq!(folder.names(), names, "{line}");
    }
    assert_eq!(folder.read("k.o"), b"old object");
    assert_eq!(folder.read("y.npy"), array);
}

#[test]
fn a_kernels_output_is_not_lost_quietly() {
    let line = format!(
        "ptxaot run '{}' --grid 1 --block 32 > /dev/full",
        in_project("examples/hello.ptx").display()
    );
    Folder::new().shell(&line).exits(1).says("cannot write standard output");
}

#[test]
fn a_kill_leaves_the_old_output_whole_and_no_litter() {
    let folder = Folder::new();
    folder.write("k.ptx", module(&format!(".entry {}() {{ ret; }}", "k".repeat(1 << 20))));
    folder.write("k.o", "old object");
    // The header is too long for the pipe, so the command is still writing when its first byte comes.
    let mut command = folder.command(PTXAOT);
    let mut child =
        command.args(["k.ptx", "-o", "k.o", "--header", "-"]).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    assert_eq!(folder.read("k.o"), b"old object");
    assert_eq!(folder.names(), ["k.o", "k.ptx", "saxpy.ptx"]);
}

#[test]
fn closed_pipes_change_no_status() {
    let folder = Folder::new();
    std::fs::copy(in_project("examples/hello.ptx"), folder.path("hello.ptx")).unwrap();
    for (words, status) in [
        ("--help", 0),
        ("--no-such-option", 2),
        ("completions bash", 0),
        ("saxpy.ptx -o - --remarks", 0),
        ("inspect saxpy.ptx --json", 0),
        ("check absent.ptx", 1),
        ("run hello.ptx --grid 9 --block 32 --repeat 2", 0),
        ("run saxpy.ptx --grid 1 --block 1 s32:1 f32:1 out:-:f32:1 out:z.npy:f32:1", 0),
        ("run saxpy.ptx --grid 1 --block 1 s32:1 f32:1 u64:0 u64:0", 4),
    ] {
        let (_, closed) = io::pipe().unwrap();
        let mut command = folder.command(PTXAOT);
        command.args(words.split(' ')).stdout(closed.try_clone().unwrap()).stderr(closed);
        Outcome::of(&mut command).exits(status);
    }
    assert!(folder.path("z.npy").exists());
}
