//! Containers that have no PTX, or are damaged.

use crate::wrap::{Entry, LZ4, PTX, ZSTD, archive, elf, fatbin, member_header};
use crate::{report, sample};

#[test]
fn a_cubin_without_ptx_names_the_flag_to_add() {
    let expected = "\
error: in has no PTX, only GPU machine code: it is a cubin without line information
 |
 = help: compile with `nvcc -ptx` or `-fatbin` in place of `-cubin`, or add `-lineinfo`, which keeps the PTX in the cubin";
    assert_eq!(report(sample("saxpy_no_ptx.cubin")), expected);
}

#[test]
fn other_files_without_ptx_say_what_they_have() {
    let machine_code = sample("saxpy_no_ptx.fatbin");
    for (bytes, instead) in [
        (archive(&[("k.o", &elf(&[&machine_code]))]), "only GPU machine code"),
        (machine_code, "only GPU machine code"),
        (sample("saxpy_lto.fatbin"), "only LTO-IR"),
    ] {
        let report = report(bytes);
        assert!(report.starts_with(&format!("error: in has no PTX, {instead}")), "{report}");
        assert!(report.contains("-gencode arch=compute_80,code=compute_80"), "{report}");
    }
    assert!(report(elf(&[])).starts_with("error: in has no PTX, and no other GPU code"));
    assert!(report("\nFatbin elf code:\n====\narch = sm_80\n").contains("GPU machine code but no PTX"));
}

#[test]
fn a_thin_archive_names_the_files_to_pass() {
    let report = report(format!("!<thin>\n{}{}", member_header("a.o", 100), member_header("b.o", 100)));
    assert!(
        report.contains("in is a thin archive") && report.ends_with("pass the members: a.o b.o"),
        "{report}"
    );
}

#[test]
fn a_file_that_is_cut_short_is_called_damaged() {
    let archived = archive(&[("k.o", &sample("saxpy_host.o"))]);
    let samples = ["saxpy.fatbin", "saxpy_host.o", "saxpy_lineinfo.cubin"].map(sample);
    for bytes in samples.into_iter().chain([archived]) {
        let report = report(&bytes[..bytes.len() / 2]);
        assert!(report.starts_with("error: in is damaged: "), "{report}");
    }
}

#[test]
fn no_more_is_unpacked_than_the_entry_declares() {
    // Ten gigabytes of spaces, in blocks of one repeated byte.
    let blocks = [2, 0, 0x10, b' '].repeat(80_000);
    let entry = |flags, window, unpacked_size| {
        let payload = [&[0x28, 0xb5, 0x2f, 0xfd, 0, window], &blocks[..]].concat();
        report(fatbin(&[Entry {
            kind: PTX,
            architecture: 80,
            flags,
            payload,
            unpacked_size,
            ..Entry::default()
        }]))
    };
    for (flags, window) in [(ZSTD, 7 << 3), (ZSTD, 30 << 3), (LZ4, 0)] {
        assert_eq!(
            entry(flags, window, 1000),
            "error: in[sm_80] is damaged: its compressed data does not unpack"
        );
        assert_eq!(
            entry(flags, window, 10 << 30),
            "error: in[sm_80]: the input has more than 250 MiB of text"
        );
    }
    assert!(entry(0x1000, 0, 1000).contains("--no-compress"));
}
