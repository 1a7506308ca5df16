//! Compares the code of each generator with the interpreter on random race-free kernels.
//!
//! ```text
//! RANDOM_COUNT=100000 RANDOM_SEED=0 cargo test --release --test random
//! RANDOM_REPLAY=target/tmp/random/17.ptx cargo test --test random
//! ```
//!
//! A seed decides the kernel, its launch, the width or its limit, and the CPU level. A kernel that fails is
//! shrunk, printed and saved, and `RANDOM_REPLAY` runs such a file again in this process.

#[path = "../support/buffer.rs"]
mod buffer;
mod case;
#[path = "../support/device.rs"]
mod device;
mod generate;
#[path = "../support/remote.rs"]
mod remote;
#[path = "../support/rng.rs"]
mod rng;
mod tree;
mod worker;

use case::Verdict;
use libtest_mimic::{Arguments, Failed, Trial};
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;
use std::{env, fs, io, thread};
use worker::Worker;

const DEFAULT_COUNT: u64 = 300;
const PROGRESS_INTERVAL: u64 = 1000;
/// The failures after which the search ends.
const ENOUGH_FAILURES: usize = 8;

fn main() -> ExitCode {
    if worker::is_this_process() {
        return worker::serve();
    }
    let trial = Trial::test("engines_agree", || match env::var_os("RANDOM_REPLAY") {
        Some(path) => case::judge(&fs::read_to_string(path)?).map_err(Failed::from),
        None => {
            let first = number("RANDOM_SEED", 0)?;
            search(first..first.saturating_add(number("RANDOM_COUNT", DEFAULT_COUNT)?))
        }
    });
    libtest_mimic::run(&Arguments::from_args(), vec![trial]).exit_code()
}

fn number(variable: &str, default: u64) -> Result<u64, String> {
    let Ok(text) = env::var(variable) else { return Ok(default) };
    text.parse().map_err(|_| format!("{variable} must be a number, not `{text}`"))
}

fn search(seeds: Range<u64>) -> Result<(), Failed> {
    let (seeds, failures) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let next_seed =
        || seeds.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < ENOUGH_FAILURES);
    let work = || -> io::Result<()> {
        let mut worker = Worker::default();
        while let Some(seed) = next_seed() {
            if seed % PROGRESS_INTERVAL == PROGRESS_INTERVAL - 1 {
                eprintln!("at seed {seed}, with {} failure(s)", failures.lock().unwrap().len());
            }
            let failure = try_seed(seed, &mut worker)?;
            failures.lock().unwrap().extend(failure);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let jobs: Vec<_> = (0..thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("the generator does not panic"))
    })?;
    let failures = failures.into_inner()?;
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

/// The report of a failure.
fn try_seed(seed: u64, worker: &mut Worker) -> io::Result<Option<String>> {
    let mut kernel = generate::kernel(seed);
    let Err(mut verdict) = worker.judge(&kernel.to_string())? else { return Ok(None) };
    if verdict.kind != Verdict::INVALID {
        kernel.shrink(|smaller| {
            let same = worker.judge(&smaller.to_string())?.err().filter(|other| other.kind == verdict.kind);
            Ok(same.map(|other| verdict = other).is_some())
        })?;
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random");
    let path = folder.join(format!("{seed}.ptx"));
    fs::create_dir_all(folder)?;
    fs::write(&path, kernel.to_string())?;
    Ok(Some(format!("seed {seed}, saved as {}: {verdict}\n\n{kernel}", path.display())))
}
