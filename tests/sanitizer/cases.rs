//! The kernels in `faulty/NAME.ptx` must give the reports in `faulty/NAME.txt`, and those in `correct` none.
//!
//! A line `//> GRID BLOCK [shared=BYTES] [cooperative]` launches the kernel below it. To rewrite the reports,
//! run with `UPDATE_EXPECTED=1`, then read the difference.

use crate::{allocate, check, launch};
use ptxaot_compiler::{Engine, Error, ErrorKind, LaunchOptions, Loader, Options, Sanitizer};
use std::path::{Path, PathBuf};
use std::{env, fs};

const SEEDS: [u64; 4] = [0, 1, 2, 3];

pub fn files(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sanitizer").join(folder);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "ptx")).collect();
    assert!(!files.is_empty());
    files
}

fn options(directive: &str) -> LaunchOptions {
    let mut words = directive.split_whitespace();
    let [grid, block]: [u32; 2] = [(); 2].map(|()| words.next().unwrap().parse().unwrap());
    words.fold(LaunchOptions::new(grid, block), |options, word| match word {
        "cooperative" => options.cooperative(true),
        _ => options.dynamic_shared(word.strip_prefix("shared=").unwrap().parse().unwrap()),
    })
}

fn outcomes(path: &Path, seed: u64) -> Vec<(String, Result<(), Error>)> {
    outcomes_with(path, &Loader::new(Engine::Sanitizer, &Options::new()), || Sanitizer::new(seed))
}

/// The name of each kernel in a file, and how it ends.
pub fn outcomes_with(
    path: &Path,
    loader: &Loader,
    sanitizer: impl Fn() -> Sanitizer,
) -> Vec<(String, Result<(), Error>)> {
    let text = fs::read_to_string(path).unwrap();
    let program = check(path.file_name().unwrap().to_str().unwrap(), &text);
    let run = |section: &str| {
        let (directive, rest) = section.split_once("\n.entry ").unwrap();
        let (kernel, sanitizer) = (rest.split_once('(').unwrap().0, sanitizer());
        let mut out = allocate(&sanitizer, "out");
        let instance = loader.clone().sanitizer(&sanitizer).load(&program).unwrap();
        let outcome = launch(&instance, kernel, &options(directive), out.address());
        assert!(out.is_intact(), "`{kernel}` stored outside its buffer");
        (kernel.to_owned(), outcome)
    };
    let outcomes: Vec<_> = text.split("//>").skip(1).map(run).collect();
    assert_eq!(outcomes.len(), text.matches(".entry").count());
    outcomes
}

#[test]
fn reports_are_as_recorded() {
    for path in files("faulty") {
        let report = |(kernel, outcome): (String, Result<(), Error>)| {
            outcome.map_or_else(|error| format!("{error}\n"), |()| format!("`{kernel}` passed\n"))
        };
        let reports = Vec::from_iter(outcomes(&path, 0).into_iter().map(report)).join("\n");
        let recorded = path.with_extension("txt");
        if env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&recorded, &reports).unwrap();
        }
        assert!(reports == fs::read_to_string(recorded).unwrap(), "{} now gives:\n{reports}", path.display());
    }
}

#[test]
fn faults_are_found_in_every_schedule() {
    for (path, seed) in files("faulty").iter().flat_map(|path| SEEDS.map(|seed| (path, seed))) {
        for (kernel, outcome) in outcomes(path, seed) {
            let kind = outcome.err().map(|error| error.kind());
            assert_eq!(kind, Some(ErrorKind::KernelFailed), "`{kernel}` with seed {seed}");
        }
    }
}

#[test]
fn correct_kernels_pass_in_every_schedule() {
    for (path, seed) in files("correct").iter().flat_map(|path| SEEDS.map(|seed| (path, seed))) {
        let findings =
            Vec::from_iter(outcomes(path, seed).into_iter().filter_map(|(_, outcome)| outcome.err()));
        assert!(findings.is_empty(), "with seed {seed}: {findings:#?}");
    }
}
