//! PTX in the strings and arrays of C files, and in the data of host files. No kernel may go missing.

use crate::wrap::{archive, object};
use crate::{input, kernels, report, sample};
use object::BinaryFormat;

const HEADER: &str = ".version 8.0 .target sm_80 .address_size 64 ";

fn module(kernel: &str) -> String {
    format!("{HEADER}.visible .entry {kernel}() {{ ret; }}")
}

/// Returns the warnings.
#[track_caller]
fn assert_has(bytes: impl Into<Vec<u8>>, expected: &[&str]) -> String {
    let program = input(bytes).check().unwrap();
    assert_eq!(kernels(&program), expected);
    program.warnings().to_owned()
}

fn list(bytes: &[u8], element: impl Fn(u8) -> String) -> String {
    Vec::from_iter(bytes.iter().map(|&byte| element(byte))).join(", ")
}

fn array(name: &str, bytes: &[u8]) -> String {
    format!("const unsigned char {name}[] = {{\n{}\n}};\n", list(bytes, |byte| format!("{byte:#04x}")))
}

#[test]
fn a_string_that_needs_no_preprocessor_is_read_whole() {
    let (a, b) = (module("a"), ".entry b() { ret; }");
    for file in [
        format!("#ifndef K\n#define K\nchar *p = \"{a}\" /* more */\n\"{b}\";\n#endif"),
        format!("#define PTX \"{a}\" \\\r\n \"{b}\"\r\nint next;"),
        format!("char *p =\n#if 1\n\"{a}{b}\"\n#endif\n;"),
        format!("auto p = u8\"{a}\" u8R\"({b})\"sv; char q = '\\\"'; puts(\"no .entry found\");"),
    ] {
        assert_has(file, &["a", "b"]);
    }
}

#[test]
fn a_string_that_goes_on_elsewhere_is_refused_there() {
    let (a, b) = (module("a"), ".entry b() { ret; }");
    for (file, advice) in [
        (format!("char *p = \"{a}\"\n#if 1\n\"{b}\"\n#endif\n;"), "cpp -P"),
        (format!("char *p = \"{a}\"\nKERNEL(b);"), "cpp -P"),
        (format!("char *p = \"{a}\"\n#include \"more.inc\"\n;"), "cpp -P"),
        (format!("#define PTX \"{a}\" \\\n MORE"), "cpp -P"),
        (format!("#define START \"{a}\"\nchar *p = START \"{b}\";"), "join the pieces"),
        (format!("char *lines[] = {{ \"{a}\",\n\"{b}\" }};"), "join the pieces"),
        (format!("auto p = std::string(\"{a}\");\np += \"{b}\";"), "join the pieces"),
    ] {
        let report = report(file);
        assert!(report.contains("--> in:2:") && report.contains(advice), "{report}");
    }
}

#[test]
fn arrays_are_read_in_each_spelling() {
    let ptx = format!("// caf\u{e9}\n{}\0", module("a")).into_bytes();
    let mut padded = ptx.clone();
    padded.resize(ptx.len().next_multiple_of(8), 0);
    let words = padded.as_chunks().0.iter().map(|&word| format!("{:#018x}ULL,", u64::from_le_bytes(word)));
    for file in [
        format!("#ifdef __cplusplus\nextern \"C\" {{\n#endif\n{}\n}}", array("k", &ptx)),
        format!("{}unsigned int k_len = 99;\nint others[] = {{1, 2, N}};", array("k", &ptx)),
        list(&ptx, |byte| format!("{byte:#X}")),
        format!("char k[99] = {{{},}};", list(&ptx, |byte| (byte as i8).to_string())),
        format!("unsigned long long k[] = {{{}}};", String::from_iter(words)),
    ] {
        assert_eq!(assert_has(file, &["a"]), "");
    }
}

#[test]
fn every_array_and_string_of_a_file_counts() {
    let arrays = array("text", module("a").as_bytes()) + &array("fat", &sample("saxpy.fatbin"));
    assert_has(format!("{arrays}char *p = \"{}\";", module("b")), &["a", "saxpy", "b"]);
    let warnings = assert_has(arrays + &array("sass", &sample("saxpy_no_ptx.cubin")), &["a", "saxpy"]);
    assert!(warnings.contains("in(sass) has a module with no PTX"), "{warnings}");
}

#[test]
fn a_fault_in_an_array_is_named() {
    let whole = array("k", module("a").as_bytes());
    assert!(report(whole.replace("};", "")).contains("in:2: the file ends within an array"));
    assert!(report(whole.replace("\n}", ",\n#if 1\n0x20\n#endif\n}")).contains("in:3: this array"));
    assert!(
        report(array("k", format!("{HEADER}\n.entry k() {{ bra x; }}").as_bytes())).contains("in(k):2:18")
    );
}

#[test]
fn strings_in_host_files_are_read() {
    let (a, b) = (module("a"), module("b"));
    let data = format!("usage: .version 1.0\0// comment\n{a}\0other text\0{b}");
    for format in [BinaryFormat::Elf, BinaryFormat::Coff, BinaryFormat::MachO] {
        assert_eq!(assert_has(object(format, &[(".rodata", &[data.as_bytes()])]), &["a", "b"]), "");
    }
    assert_has(archive(&[("a.ptx", a.as_bytes()), ("b.o", b.as_bytes())]), &["a", "b"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_string_with_no_nul_ends_with_its_symbol() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = list(module("a").as_bytes(), |byte| byte.to_string());
    let source =
        format!("struct {{ char c[{}]; }} k = {{{{{bytes}}}}}; char after[] = \"junk\";", module("a").len());
    std::fs::write(folder.path().join("k.c"), source).unwrap();
    assert!(
        std::process::Command::new("cc").args(["-c", "k.c"]).current_dir(&folder).status().unwrap().success()
    );
    assert_has(std::fs::read(folder.path().join("k.o")).unwrap(), &["a"]);
}

#[test]
fn strings_beside_fatbins_are_read_or_warned_of() {
    let fatbin = sample("saxpy_uncompressed.fatbin");
    let with = |string: &str| object(BinaryFormat::Elf, &[(".rodata", &[&fatbin, string.as_bytes()])]);
    assert_eq!(assert_has(with(&module("a")), &["saxpy", "a"]), "");
    for unusable in [&format!("{HEADER}.entry a() {{ %s }}"), ".entry piece() { ret; }"] {
        let warnings = assert_has(with(unusable), &["saxpy"]);
        assert!(warnings.contains("left out"), "{warnings}");
    }
    let pieces = object(BinaryFormat::Elf, &[(".rodata", &[HEADER.as_bytes(), b".entry piece() { ret; }"])]);
    assert!(report(pieces).contains("only in pieces"));
}
