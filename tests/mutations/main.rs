//! Truncated and mutated files give a diagnostic or an object, never a panic or a hang.
//!
//! ```text
//! MUTATION_SEED=1000 MUTATION_SCALE=100 cargo test --test mutations -- --nocapture
//! ```
//!
//! A seed decides a mutant. One that fails is saved in `target/tmp`.

mod bytes;
#[path = "../support/rng.rs"]
mod rng;
mod tokens;

use ptxaot_compiler::{Engine, ErrorKind, Input, Options};
use rng::Rng;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

/// Not a measure of speed: a mutant takes milliseconds, and this only ends a run that would never end.
const HANG: Duration = Duration::from_secs(300);

/// The files under a folder of the project that have one of these extensions, in a fixed order.
fn files(folder: &str, extensions: &[&str]) -> Vec<Vec<u8>> {
    let mut pending = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)];
    let mut found = Vec::<PathBuf>::new();
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) if extensions.iter().any(|&it| path.extension() == Some(it.as_ref())) => found.push(path),
            Err(_) => {}
        }
    }
    found.sort();
    found.iter().map(|path| fs::read(path).unwrap()).collect()
}

fn modules() -> Vec<String> {
    files("tests/ptx", &["ptx"]).iter().map(|bytes| String::from_utf8_lossy(bytes).into()).collect()
}

fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().expect("a number"))
}

/// Whether the file compiles. Only one kernel is built, so that more mutants fit in the time.
fn compiles(bytes: Vec<u8>, kernel: Option<String>, lanes: u32) -> bool {
    let input = kernel.into_iter().fold(Input::new().source("mutant", bytes), Input::kernel);
    let program = match input.check() {
        Ok(program) => program,
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported));
            assert!(error.to_string().starts_with("error: "), "{error}");
            return false;
        }
    };
    let options = Options::new().max_lanes(lanes);
    let object = program.object("mutant", &options);
    for error in [object.as_ref().err(), program.load(Engine::Interpreter, &options).as_ref().err()] {
        assert!(error.is_none_or(|error| error.kind() != ErrorKind::Internal), "{error:?}");
    }
    object.is_ok_and(|object| !object.is_empty())
}

/// Tries `count` mutants. Unless `least_percent` of them compile, they test little beyond the first error.
fn survey(
    name: &str,
    count: u64,
    least_percent: u64,
    mutate: impl Fn(&mut Rng) -> (Vec<u8>, Option<String>),
) {
    let (first, count) = (setting("MUTATION_SEED", 0), count * setting("MUTATION_SCALE", 1));
    let (mut compiled, mut failures) = (0, Vec::new());
    for seed in first..first + count {
        let mut rng = Rng(seed);
        let ((bytes, kernel), lanes) = (mutate(&mut rng), rng.pick(&[1, 4, 4, 8, 32]));
        let (sender, receiver) = mpsc::channel();
        let copy = bytes.clone();
        thread::spawn(move || sender.send(compiles(copy, kernel, lanes)));
        match receiver.recv_timeout(HANG) {
            Ok(outcome) => compiled += u64::from(outcome),
            Err(fault) => {
                let path = format!("{}/{name}-{seed}", env!("CARGO_TARGET_TMPDIR"));
                fs::write(&path, bytes).unwrap();
                assert_ne!(fault, mpsc::RecvTimeoutError::Timeout, "{path} hangs at {lanes} lanes");
                failures.push(format!("{path} at {lanes} lanes"));
            }
        }
    }
    println!("{name}: {compiled} of {count} mutants compiled");
    assert!(failures.is_empty(), "these panic:\n{}", failures.join("\n"));
    assert!(100 * compiled >= least_percent * count, "only {compiled} of {count} mutants compiled");
    assert!(compiled < count, "no mutant was refused");
}

#[test]
fn modules_with_changed_tokens() {
    let modules = modules();
    survey("tokens", 400, 35, |rng| {
        let module = &modules[rng.below(modules.len() as u32) as usize];
        let (text, kernel) = tokens::mutate(module, rng);
        (text.into(), kernel)
    });
}

#[test]
fn modules_with_changed_bytes() {
    let modules = modules();
    survey("bytes", 400, 5, |rng| (bytes::mutate(rng.pick(&modules).into(), rng), None));
}

#[test]
fn c_strings_with_changed_bytes() {
    let quote = |line: &str| format!("\"{}\\n\"\n", line.escape_default());
    let files: Vec<String> = modules().iter().map(|module| module.lines().map(quote).collect()).collect();
    survey("strings", 200, 4, |rng| (bytes::mutate(rng.pick(&files).into(), rng), None));
}

#[test]
fn containers_with_changed_bytes() {
    let containers = files("tests/containers/samples", &["fatbin", "cubin", "o", "txt"]);
    survey("containers", 300, 5, |rng| (bytes::mutate(rng.pick(&containers), rng), None));
}
