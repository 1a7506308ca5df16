//! The example that needs only `cc`. `.ci/examples` runs them all.

use crate::link::SAXPY_OUTPUT;
use crate::support::{Folder, Outcome, in_project};

#[test]
fn the_c_host_runs_with_a_space_in_the_path_of_the_cache() {
    let folder = Folder::new();
    let mut script = folder.command(in_project("examples/c/run.sh"));
    Outcome::of(script.env("XDG_CACHE_HOME", folder.path("my cache"))).prints(SAXPY_OUTPUT);
}
