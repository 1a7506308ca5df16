//! Recognizes what people pass in place of PTX, to tell them how to get it.

/// A kind of file that is not PTX.
pub struct Format {
    pub what: &'static str,
    pub help: &'static str,
}

const GET_PTX: &str =
    "compile the CUDA source with `nvcc -ptx`, or pass a program or library that embeds PTX";

/// Formats that are not UTF-8 text.
pub fn binary(bytes: &[u8]) -> Option<Format> {
    let what = match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] => return Some(llvm("LLVM bitcode, not PTX")),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            let help = "save it as UTF-8, for example with `iconv -f UTF-16 -t UTF-8`";
            return Some(Format { what: "UTF-16 text, but PTX is ASCII or UTF-8", help });
        }
        _ if bytes[..bytes.len().min(1024)].windows(2).any(|pair| pair[0] == 0 && pair[1] > b' ') => {
            "a binary file, not PTX text"
        }
        _ => return None,
    };
    Some(Format { what, help: GET_PTX })
}

/// The listings of `cuobjdump` and `nvdisasm`, some of which start with a directive as PTX does.
pub fn disassembly(text: &str) -> Option<Format> {
    let starts = |prefix| has_line_starting(text, prefix);
    let what = if starts(".version") {
        return None;
    } else if starts("64bit elf:") || starts("64-bit ELF:") || starts("32bit elf:") {
        "a dump of a cubin: GPU machine code, not PTX"
    } else if starts("code for sm_") || starts(".headerflags") || starts(".elftype") || starts("/*0000*/") {
        "a SASS listing: GPU machine code, not PTX"
    } else if starts("Fatbin elf code:") {
        "a `cuobjdump` listing with GPU machine code but no PTX"
    } else {
        return None;
    };
    Some(Format { what, help: GET_PTX })
}

/// Text that does not start as PTX does.
pub fn text(text: &str) -> Option<Format> {
    let starts = |prefix| has_line_starting(text, prefix);
    if starts(".version") {
        None
    } else if starts("; ModuleID") || starts("target triple") || starts("define ") {
        Some(llvm("LLVM IR, not PTX"))
    } else if ["__global__", "__device__", "#include"].iter().any(|word| text.contains(word)) {
        let help = "compile it to PTX first, with `nvcc -ptx` or `clang++ --cuda-device-only -S`";
        Some(Format { what: "CUDA source code, not PTX", help })
    } else {
        disassembly(text)
    }
}

fn llvm(what: &'static str) -> Format {
    Format { what, help: "compile it to PTX first, with `llc -march=nvptx64`" }
}

fn has_line_starting(text: &str, prefix: &str) -> bool {
    text.lines().any(|line| line.trim_start().starts_with(prefix))
}
