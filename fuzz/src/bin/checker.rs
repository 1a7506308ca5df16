//! The parser and the checker.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ptxaot_fuzz::examine(bytes));
