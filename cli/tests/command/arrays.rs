//! `.npy` files for tests, and how `ptxaot run` reads and prints them.

use crate::support::{Folder, module};

/// A `.npy` file as numpy writes it.
pub fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

pub fn floats(shape: &str, values: [f32; 4]) -> Vec<u8> {
    npy("<f4", shape, values.map(f32::to_le_bytes).as_flattened())
}

/// A folder with `x.npy` and `y.npy`.
pub fn with_arrays() -> Folder {
    let folder = Folder::new();
    folder.write("x.npy", floats("(4,)", [1.0, 2.0, 3.0, 4.0]));
    folder.write("y.npy", floats("(2, 2)", [0.5; 4]));
    folder
}

/// `text` is the header's dictionary.
fn with_header(version: u8, text: &[u8], data: &[u8]) -> Vec<u8> {
    let length = (text.len() as u32 + 1).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], text, b"\n", data].concat()
}

fn described(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    with_header(
        1,
        format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}").as_bytes(),
        data,
    )
}

const PRINT: &str = "ptxaot run k.ptx --grid 1 --block 1 inout:a.npy --print a.npy";

fn with_idle_kernel() -> Folder {
    let folder = Folder::new();
    folder.write("k.ptx", module(".entry k(.param .u64 a) { ret; }"));
    folder
}

/// The headers are spelled as numpy spells them.
#[test]
fn every_kind_of_array_is_printed_and_saved_unchanged() {
    let folder = with_idle_kernel();
    let fortran = |shape: &str, data| {
        with_header(
            1,
            format!("{{'descr': '|u1', 'fortran_order': True, 'shape': {shape}, }}").as_bytes(),
            data,
        )
    };
    let named = |name: &[u8]| {
        [b"{'descr': [('", name, b"', '|i1')], 'fortran_order': False, 'shape': (1,), }"].concat()
    };
    let padded = "[('a', '|u1'), ('', '|V1'), ('b', [('c', '<i2')], (2,))]";
    for (file, text) in [
        (described("'<f8'", "()", &2.5f64.to_le_bytes()), "2.5"),
        (described("'<f4'", "(0,)", &[]), "[]"),
        (described("'<i8'", "(1000000000000, 0)", &[]), "[]"),
        (described("'|b1'", "(2,)", &[1, 0]), "[true, false]"),
        (described("'<f2'", "(2,)", &[0, 0x3e, 0, 0xfc]), "[1.5, -inf]"),
        (described("'<c8'", "(1,)", [1f32, -2.0].map(f32::to_le_bytes).as_flattened()), "[1.0-2.0j]"),
        (described("'|i1'", "(2, 2)", &[1, 2, 3, 0xff]), "[[1, 2],\n         [3, -1]]"),
        (described("'|u1'", "(1L, 2L)", &[1, 2]), "[[1, 2]]"),
        (described("'<U1'", "(1,)", b"x\0\0\0"), "[bytes:78000000]"),
        (described("'<M8[10ms]'", "()", &[0; 8]), "bytes:0000000000000000"),
        (described(padded, "(1,)", &[1, 9, 2, 0, 3, 0]), "[(1, [(2), (3)])]"),
        (described(r#"[(('a title', "it's"), '|u1'), ('\'"\\', '|u1')]"#, "()", &[1, 2]), "(1, 2)"),
        (described("[('s', ('|u1', (2,)), (1,))]", "()", &[1, 2]), "([[1, 2]])"),
        (fortran("(1, 2)", &[1, 2]), "[[1, 2]]"),
        (with_header(1, &named(b"\xe9"), &[7]), "[(7)]"),
        (with_header(2, &named(&[b'x'; 70000]), &[7]), "[(7)]"),
        (with_header(3, &named("λ".as_bytes()), &[7]), "[(7)]"),
    ] {
        folder.write("a.npy", &file);
        folder.shell(PRINT).prints(&format!("a.npy = {text}\n"));
        assert_eq!(folder.read("a.npy"), file);
    }
}

#[test]
fn an_array_that_cannot_be_used_is_refused_with_the_reason() {
    let folder = with_idle_kernel();
    let fortran = b"{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2), }";
    for (file, reason) in [
        (with_header(1, fortran, &[0; 4]), "Fortran order"),
        (described("'>f4'", "(1,)", &[0; 4]), "big-endian"),
        (described("[('a', '|u1'), ('b', '>i2')]", "(1,)", &[0; 3]), "big-endian"),
        (described("'|O'", "(1,)", b"a pickle"), "Python objects"),
        (described("'<q9'", "(1,)", &[]), "dtype `<q9` is not known"),
        (described("'<f4'", "(4,)", &[0; 4]), "promises 4 elements of type f32, but it has 4 bytes"),
        (described("'<f4'", "(1,)", &[0; 5]), "it has 5 bytes"),
        (described("'<f4'", "(1000000000000000,)", &[]), "it has 0 bytes"),
        (described("'<f4'", "(4294967296, 4294967296)", &[]), "too large"),
        (described("'<f4'", "(-1,)", &[]), "header is damaged"),
        (described(&"[".repeat(50000), "()", &[]), "header is damaged"),
        (with_header(4, b"", &[]), "version"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "ends within its header"),
        (b"PK\x03\x04 and so on".to_vec(), ".npz archive"),
        (b"1.0,2.0\n".to_vec(), "not a .npy file"),
        (Vec::new(), "not a .npy file"),
    ] {
        folder.write("a.npy", &file);
        folder.shell(PRINT).exits(1).says("cannot read a.npy").says(reason);
    }
}

#[test]
fn an_array_may_come_through_a_pipe() {
    let folder = with_arrays();
    let run = "ptxaot run saxpy.ptx --grid 1 --block 2 s32:2 f32:2 in:/dev/stdin out:-:f32:2";
    folder.shell(&format!("cat x.npy | {run}")).prints("argument 4 = [2.0, 4.0]\n");
    folder.shell(&format!("head -c 130 x.npy | {run}")).exits(1).says("it has 2 bytes");
}
