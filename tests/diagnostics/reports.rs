//! Each `cases/NAME.ptx` must give the report in `cases/NAME.txt`, whose first line is the error's kind.
//!
//! To rewrite the reports, run with `UPDATE_EXPECTED=1`, then read the difference.

use ptxaot_compiler::Input;
use std::{env, fs, path::Path};

#[test]
fn reports_are_as_recorded() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diagnostics/cases");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "ptx")).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let name = case.file_name().unwrap().to_str().unwrap();
        let error = Input::new().source(name, fs::read(&case).unwrap()).check().expect_err(name);
        let report = format!("{error:?}\n");
        let recorded = case.with_extension("txt");
        if env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&recorded, &report).unwrap();
        }
        assert!(report == fs::read_to_string(recorded).unwrap(), "{name} now gives:\n{report}");
    }
}
