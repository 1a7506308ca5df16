//! The line tables in objects. `.ci/debugger` shows what gdb makes of them.

use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};
use ptxaot_compiler::{Input, Options};
use std::collections::BTreeSet;

const LINUX: &str = "x86_64-unknown-linux-gnu";

/// The lines that a breakpoint can go on, as `file:line`.
fn statements(ptx: &str, target: &str) -> BTreeSet<String> {
    let program = Input::new().source("k.ptx", ptx).check().unwrap();
    let object = program.object("k", &Options::new().target(target).debug_info(true)).unwrap();
    let file = object::File::parse(&*object).unwrap();
    let section = |id: SectionId| {
        let data = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
        data.map(|data| EndianSlice::new(data, LittleEndian))
    };
    let dwarf = Dwarf::load(section).unwrap();
    let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
    let (mut rows, mut lines) = (unit.line_program.clone().unwrap().rows(), BTreeSet::new());
    while let Some((header, row)) = rows.next_row().unwrap() {
        let name = dwarf.attr_string(&unit, row.file(header).unwrap().path_name()).unwrap().to_string_lossy();
        if row.is_stmt() && !row.end_sequence() {
            lines.insert(format!("{name}:{}", row.line().unwrap()));
        }
    }
    lines
}

/// A kernel that stores once after each of `marks`, on lines 2, 3 and so on.
fn stores(marks: &[&str], files: &str) -> String {
    let body: String = marks.iter().map(|mark| format!("{mark} st.volatile.global.u32 [g], 1;\n")).collect();
    format!(".version 7.2 .target sm_80 .address_size 64 .global .u32 g; .entry k() {{\n{body}}}\n{files}")
}

#[test]
fn every_format_has_the_source_lines() {
    for system in ["unknown-linux-gnu", "apple-darwin", "pc-windows-gnu"] {
        for architecture in ["x86_64", "aarch64"] {
            let lines = statements(include_str!("debugger/plain.ptx"), &format!("{architecture}-{system}"));
            for line in [3, 4, 9, 10, 11, 12, 13, 14, 17, 19] {
                assert!(lines.contains(&format!("kernel.cu:{line}")), "{architecture}-{system}: {lines:?}");
            }
        }
    }
}

#[test]
fn code_with_no_usable_loc_has_its_ptx_line() {
    let marks = ["", ".loc 1 7 0", ".loc 9 8 0", ".loc 1 99999999999 0", ".loc 1 0 0"];
    let lines = statements(&stores(&marks, r#".file 1 "a.cu""#), LINUX);
    assert_eq!(Vec::from_iter(lines), ["a.cu:7", "k.ptx:2", "k.ptx:4", "k.ptx:5"]);
}

#[test]
fn paths_are_unescaped_and_stay_text() {
    let files = r#".file 1 "c:\\src\\caf\303\251.cu" .file 2 "" .file 3 "a\000b" .file 4 "/src" "b.py""#;
    let lines = statements(&stores(&[".loc 1 1 0", ".loc 2 2 0", ".loc 3 3 0", ".loc 4 4 0"], files), LINUX);
    assert_eq!(Vec::from_iter(lines), ["/src/b.py:4", "?:2", "a?b:3", r"c:\src\café.cu:1"]);
}

#[test]
fn a_call_that_is_inlined_in_itself_ends() {
    let marks = vec![".loc 1 5 1, function_name missing, inlined_at 1 5 1"; 200];
    assert_eq!(Vec::from_iter(statements(&stores(&marks, r#".file 1 "a.cu""#), LINUX)), ["a.cu:5"]);
}
