//! The reader of C string literals, and the way back from an error to its place in the C file.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.contains(&b'"') {
        return Corpus::Reject;
    }
    // With this start, the file is neither PTX nor a container.
    ptxaot_fuzz::examine(&[b"const char *ptx = ", bytes].concat());
    Corpus::Keep
});
