//! One kernel gives the same results in every wrapping.

use crate::wrap::{archive, elf, object};
use crate::{input, instances, sample, samples};
use object::BinaryFormat;
use ptxaot_compiler::LaunchOptions;

#[track_caller]
fn assert_is_saxpy(name: &str, bytes: Vec<u8>) {
    let program = input(bytes).check().unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(program.warnings(), "", "{name}");
    for instance in instances(&program) {
        let (x, mut y) = ([1f32, 2.0, 3.0, 4.0], [10f32, 20.0, 30.0, 40.0]);
        let [x_pointer, y_pointer] = [x.as_ptr() as u64, y.as_mut_ptr() as u64].map(u64::to_ne_bytes);
        let arguments: [&[u8]; 4] = [&3i32.to_ne_bytes(), &0.5f32.to_ne_bytes(), &x_pointer, &y_pointer];
        // SAFETY: the kernel touches three elements of each array.
        unsafe { instance.launch("saxpy", &LaunchOptions::new(1, 32), &arguments).unwrap() };
        assert_eq!(y, [10.5, 21.0, 31.5, 40.0], "{name}");
    }
}

#[test]
fn every_sample_with_ptx_computes_saxpy() {
    let names = samples().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let lacks_ptx = |name: &str| name.ends_with(".cu") || name.contains("no_ptx") || name.contains("lto");
    let names: Vec<_> = names.filter(|name| name.starts_with("saxpy") && !lacks_ptx(name)).collect();
    assert_eq!(names.len(), 10);
    for name in &names {
        assert_is_saxpy(name, sample(name));
    }
}

#[test]
fn objects_of_every_system_are_read() {
    let fatbin = sample("saxpy.fatbin");
    for (format, section) in [
        (BinaryFormat::Elf, "__nv_relfatbin"),
        (BinaryFormat::Elf, ".rodata"),
        (BinaryFormat::Coff, ".nv_fatb"),
        (BinaryFormat::MachO, "__nv_fatbin"),
    ] {
        assert_is_saxpy(section, object(format, &[(section, &[&fatbin])]));
    }
}

#[test]
fn an_archive_may_have_other_members() {
    let (host, plain) = (sample("saxpy_host.o"), elf(&[]));
    assert_is_saxpy("archive", archive(&[("notes.txt", b"odd"), ("cpu.o", &plain), ("saxpy.o", &host)]));
}

#[test]
fn a_listing_may_come_from_windows_or_a_terminal() {
    let listing = String::from_utf8(sample("saxpy_cuobjdump.txt")).unwrap();
    assert_is_saxpy("CRLF", listing.replace('\n', "\r\n").into());
    assert_is_saxpy("prompt", format!("$ cuobjdump -ptx saxpy.fatbin\n{listing}").into());
    let ptx = String::from_utf8(sample("saxpy.ptx")).unwrap();
    assert_is_saxpy("quoted banner", format!("{ptx}/*\nFatbin ptx code:\n.version 1.0\n*/").into());
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn linked_libraries_and_programs_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("linked");
    for flags in [&["-shared", "-Wl,-z,notext"][..], &["-no-pie", "-Wl,--defsym=main=0", "-s"]] {
        let mut cc = std::process::Command::new("cc");
        cc.arg(samples().join("saxpy_host.o")).args(flags).arg("-Wl,--unresolved-symbols=ignore-all");
        assert!(cc.arg("-o").arg(&output).status().unwrap().success());
        assert_is_saxpy(flags[0], std::fs::read(&output).unwrap());
    }
}
