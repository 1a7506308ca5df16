//! The readers of fatbins, cubins, host files, archives and listings.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    // Plain PTX has a target of its own, and would soon crowd out the containers.
    if bytes.starts_with(b".") || bytes.starts_with(b"/") {
        return Corpus::Reject;
    }
    // The checker runs only where it has to choose among versions.
    if let Err(error) = ptxaot_compiler::Input::new().source("in", bytes).text() {
        assert!(error.to_string().starts_with("error: "));
    }
    Corpus::Keep
});
