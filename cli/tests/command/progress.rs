//! Progress on a terminal. Each command would run for long, and is ended once it has shown enough.

use crate::support::{Folder, PTXAOT, SAXPY, module};
use std::fs::File;
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Command;
use std::ptr;

/// Block 0 ends at once. Block 1 prints `before after` for ever, in halves with 0.3 s after each.
const CHATTER: &str = "
    .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
    .global .b8 halves[16] = {98, 101, 102, 111, 114, 101, 32, 0, 97, 102, 116, 101, 114, 10, 0, 0};
    .entry k() {
        .reg .u32 %block; .reg .u64 %half, %text, %now, %end; .reg .pred %p;
        .param .b64 format; .param .b64 arguments; .param .b32 count;
        mov.u32 %block, %ctaid.x;
        setp.eq.u32 %p, %block, 0;
        @%p ret;
        mov.u64 %half, 0;
    again:
        cvta.global.u64 %text, halves;
        add.u64 %text, %text, %half;
        xor.b64 %half, %half, 8;
        st.param.b64 [format], %text;
        st.param.b64 [arguments], 0;
        call (count), vprintf, (format, arguments);
        mov.u64 %end, %globaltimer;
        add.u64 %end, %end, 300000000;
    wait:
        mov.u64 %now, %globaltimer;
        setp.lt.u64 %p, %now, %end;
        @%p bra wait;
        bra again;
    }";

/// Runs the command on a terminal until what it has sent there is `enough`, or it ends.
fn on_terminal(mut command: Command, enough: impl Fn(&str) -> bool) -> String {
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the call makes two new descriptors, which nothing else owns.
    let (mut ours, theirs) = unsafe {
        assert_eq!(
            libc::openpty(&mut ours, &mut theirs, ptr::null_mut(), ptr::null_mut(), ptr::null_mut()),
            0
        );
        (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
    };
    let mut child =
        command.env("TERM", "xterm").stdout(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();
    drop(command);
    let (mut sent, mut bytes) = (String::new(), [0; 4096]);
    while !enough(&sent)
        && let Ok(count @ 1..) = ours.read(&mut bytes)
    {
        sent += std::str::from_utf8(&bytes[..count]).unwrap();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(enough(&sent), "{sent:?}");
    sent
}

/// The finished lines that a terminal would show.
fn screen(sent: &str) -> Vec<&str> {
    let lines = sent.split_inclusive("\r\n").filter_map(|line| line.strip_suffix("\r\n"));
    lines.map(|line| line.rsplit("\r\x1b[K").next().unwrap()).collect()
}

fn ptxaot(folder: &Folder, words: &str) -> Command {
    let mut command = folder.command(PTXAOT);
    command.args(words.split(' ')).env("PTXAOT_THREADS", "1").env("RAYON_NUM_THREADS", "1");
    command
}

#[test]
fn a_run_counts_its_blocks_between_the_kernels_lines() {
    let folder = Folder::new();
    folder.write("k.ptx", module(CHATTER));
    let lines_after_progress =
        |sent: &str| sent.split_once("running: 1 of 2 blocks").map_or(0, |(_, rest)| screen(rest).len());
    let command = ptxaot(&folder, "run k.ptx --grid 2 --block 1 --timeout 60");
    let sent = on_terminal(command, |sent| lines_after_progress(sent) >= 2);
    assert!(screen(&sent).iter().all(|line| *line == "before after"), "{sent:?}");
}

#[test]
fn a_message_takes_the_place_of_progress() {
    let folder = Folder::new();
    folder.write("k.ptx", module(".entry k() { again: bra again; }"));
    let sent = on_terminal(ptxaot(&folder, "run k.ptx --grid 1 --block 1 --timeout 1"), |sent| {
        screen(sent).len() == 2
    });
    assert_eq!(
        screen(&sent),
        ["error: kernel `k` timed out after 1 s", "note: it had got through 0 of 1 block"]
    );
}

#[test]
fn a_compile_counts_its_kernels() {
    let folder = Folder::new();
    let (_, kernel) = SAXPY.split_once(".visible").unwrap();
    let kernels: String = (0..3000).map(|index| kernel.replace("saxpy", &format!("k{index}"))).collect();
    folder.write("k.ptx", module(&kernels));
    let sent = on_terminal(ptxaot(&folder, "k.ptx -o k.o"), |sent| sent.contains(" of 3000 kernels"));
    assert!(screen(&sent).is_empty(), "{sent:?}");
}

#[test]
fn a_pipe_gets_no_progress() {
    let folder = Folder::new();
    folder.write("k.ptx", module(".entry k() { again: bra again; }"));
    let outcome = folder.shell("TERM=xterm ptxaot run k.ptx --grid 1 --block 1 --timeout 1").exits(4);
    assert!(outcome.stderr.starts_with("error: "), "{:?}", outcome.stderr);
}
