//! Tests of code that ends the process, or changes it for good.

use std::process::Command;
use std::{env, thread};

/// Runs the calling test again in a process of its own, where it does `work`. Returns that process's exit
/// status and standard error.
pub fn isolated(work: impl FnOnce()) -> (Option<i32>, String) {
    const MARK: &str = "PTXAOT_TEST_IS_ISOLATED";
    if env::var_os(MARK).is_some() {
        work();
        std::process::exit(0);
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    let output = command.env(MARK, "1").env("RUST_BACKTRACE", "0").output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}
