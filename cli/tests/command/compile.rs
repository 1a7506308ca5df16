//! `ptxaot FILE... -o FILE.o`: its options, its exit statuses and its care for files.

use crate::support::{Folder, SAXPY, module};
use std::os::unix::fs::PermissionsExt;

const ONE_UNSUPPORTED: &str = "
// Only a graphics interface makes a texture with several samples.
.entry plain() { ret; }
.entry textured() {
    .reg .f32 %f<4>; .reg .u64 %image;
    tex.2dms.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%image, {0, 0, 0, 0}];
}";

fn holds(file: &[u8], text: &str) -> bool {
    file.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn the_descriptor_is_named_after_the_output_or_by_the_option() {
    let folder = Folder::new();
    folder.shell("ptxaot saxpy.ptx -o 2d-blur.o && ptxaot saxpy.ptx -o other.o --name chosen").prints("");
    assert!(holds(&folder.read("2d-blur.o"), "_2d_blur_module\0"));
    assert!(holds(&folder.read("other.o"), "chosen_module\0"));
}

#[test]
fn pipes_give_the_same_object_as_files() {
    let folder = Folder::new();
    folder.shell("ptxaot saxpy.ptx -o saxpy.o && ptxaot saxpy.ptx -o - | cat > piped.o").prints("");
    assert_eq!(folder.read("saxpy.o"), folder.read("piped.o"));
}

#[test]
fn bad_usage_has_status_2_and_writes_nothing() {
    let folder = Folder::new();
    for (options, words) in [
        ("", "--output"),
        ("-o k.o --name 9lives", "not a C identifier"),
        ("-o k.o --cpu pentium", "pentium"),
        ("-o k.o --target pdp11-unix", "pdp11"),
        ("-o k.o --lanes 3", "not 3"),
        ("-o saxpy.ptx", "also an input"),
        ("-o k.o --header ./saxpy.ptx", "also an input"),
        ("-o k.o --header k.h --rust ./k.h", "two outputs"),
        ("-o - --header -", "two outputs"),
    ] {
        folder.shell(&format!("ptxaot saxpy.ptx {options}")).exits(2).says(words);
    }
    assert_eq!(folder.names(), ["saxpy.ptx"]);
    assert_eq!(folder.read("saxpy.ptx"), SAXPY.as_bytes());
}

#[test]
fn a_file_that_cannot_be_used_has_status_1() {
    let folder = Folder::new();
    folder.shell("ptxaot absent.ptx -o k.o").exits(1).says("cannot read absent.ptx");
    folder.shell("ptxaot . -o k.o").exits(1).says("cannot read .");
    folder.shell("ptxaot saxpy.ptx -o .").exits(1).says("it is a folder");
    folder.shell("ptxaot saxpy.ptx -o k.o --header absent/k.h").exits(1).says("cannot write absent/k.h");
    assert_eq!(folder.names(), ["saxpy.ptx"]);
}

#[test]
fn a_failed_compile_leaves_the_old_outputs() {
    let folder = Folder::new();
    folder.write("typo.ptx", module(".entry k() { rett; }"));
    folder.write("k.o", "old object");
    folder.shell("ptxaot typo.ptx -o k.o --header k.h").exits(1).says("typo.ptx:4:14");
    assert_eq!(folder.read("k.o"), b"old object");
    assert_eq!(folder.names(), ["k.o", "saxpy.ptx", "typo.ptx"]);
}

#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    let folder = Folder::new();
    folder
        .shell("touch real && chmod 640 real && ln -s real link && ptxaot saxpy.ptx --emit ptx -o link")
        .exits(0);
    assert!(folder.path("link").is_symlink());
    assert!(holds(&folder.read("real"), ".entry saxpy"));
    assert_eq!(folder.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_unsupported_kernel_has_status_3_unless_it_is_left_out() {
    let folder = Folder::new();
    folder.write("k.ptx", module(ONE_UNSUPPORTED));
    folder.shell("ptxaot k.ptx -o k.o").exits(3).says("k.ptx:8:");
    folder.shell("ptxaot k.ptx -o k.o --kernel absent").exits(1).says("absent");
    assert!(!folder.path("k.o").exists());

    folder.shell("ptxaot k.ptx -o chosen.o --kernel plain").exits(0);
    folder.shell("ptxaot k.ptx -o rest.o --skip-unsupported").exits(0).says("textured");
    for object in ["chosen.o", "rest.o"].map(|name| folder.read(name)) {
        assert!(holds(&object, "plain") && !holds(&object, "textured"));
    }
    folder.shell("ptxaot run k.ptx --kernel plain --grid 1 --block 1").prints("");
}

#[test]
fn each_form_is_printed_and_differs_from_the_others() {
    let folder = Folder::new();
    let mut seen = Vec::new();
    for form in ["ptx", "syntax", "checked", "ssa", "regions", "vector", "clif", "asm"] {
        let text = folder.shell(&format!("ptxaot saxpy.ptx --emit {form}")).exits(0).stdout;
        assert!(text.contains("saxpy") && !seen.contains(&text), "{form}:\n{text}");
        seen.push(text);
    }
}

#[test]
fn debug_information_is_written_on_request() {
    let folder = Folder::new();
    folder.shell("ptxaot saxpy.ptx -o plain.o && ptxaot saxpy.ptx -g -o lines.o").prints("");
    assert!(holds(&folder.read("lines.o"), "debug_line") && !holds(&folder.read("plain.o"), "debug_line"));
    folder.shell("ptxaot run saxpy.ptx -g --grid 1 --block 1 s32:0 f32:0 u64:0 u64:0").prints("");
}

#[test]
fn remarks_come_with_the_object() {
    let folder = Folder::new();
    folder.shell("ptxaot saxpy.ptx -o saxpy.o --remarks").prints("").says("saxpy");
    assert!(holds(&folder.read("saxpy.o"), "saxpy_module"));
}
