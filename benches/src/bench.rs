//! `cargo bench`: native code beside the OpenCL CPU runtimes and the interpreter, with results checked.

mod blas;
mod chart;
mod cublas;
mod opencl;
mod ours;
mod race;
mod table;
mod workload;
mod workloads;

use blas::Blas;
use clap::Parser;
use cublas::Cublas;
use opencl::Peer;
use ours::{CRANELIFT, GUARDED, INTERPRETER, NATIVE, SANITIZED};
use race::{Contender, Race};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};
use table::{Selection, Table};
use workload::Size;
use workloads::Suite;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times each kernel. OPENCL_LIBRARY and BLAS_LIBRARY name an OpenCL loader and an OpenBLAS that are not on the library path
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Settings {
    /// Only the benchmarks whose names contain one of these
    filters: Vec<String>,
    /// Only these tables
    #[arg(long = "table", value_name = "TABLE")]
    tables: Vec<Topic>,
    /// The timed runs of each contender, of which the fastest counts
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Draw the table of peers as a chart. A relative path starts at the project's root
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Print only the seconds that native code takes for this benchmark.
    #[arg(long, hide = true)]
    seconds_of: Option<String>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Topic {
    /// Native code and each OpenCL runtime
    Peers,
    /// The default code generators and Cranelift alone
    Codegen,
    /// The tensor-core products and OpenBLAS
    Blas,
    /// Under `ptxaot exec`, its cuBLAS and OpenBLAS
    Cublas,
    /// Native code and the interpreter, at a reduced size
    Interpreter,
    /// Native code and the sanitizer, with the checks of addresses and with all
    Sanitizer,
    /// Two workers and one
    Workers,
    /// The cost of a launch
    Latency,
}

fn main() -> ExitCode {
    match Settings::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("the benchmark failed: {error}");
            ExitCode::FAILURE
        }
    }
}

impl Settings {
    fn run(&self) -> Result<()> {
        if let Some(name) = &self.seconds_of {
            let mut benchmarks = workloads::KERNELS.iter().flat_map(|suite| suite.benchmarks);
            let (_, make) = benchmarks.find(|(known, _)| known == name).ok_or("no such name")?;
            println!("{}", self.race(1).best_times(&make(Size::Full), &[&NATIVE])?[0]);
            return Ok(());
        }
        let kernels = self.select(Topic::Peers, workloads::KERNELS);
        if self.svg.is_some() && kernels.is_empty() {
            return Err("--svg needs a benchmark in the table of peers".into());
        }
        let peers = Peer::installed().unwrap_or_else(|error| {
            println!("No OpenCL peers: {error}");
            Vec::new()
        });
        peers.iter().for_each(|peer| println!("{}", peer.description));

        let title = "Milliseconds, and ptxaot's speed over the faster peer";
        let against_peers = self.against_peers(title, &kernels, &peers, 1, 1e3)?;
        if let Some(path) = &self.svg {
            let path = workload::project_root().join(path);
            fs::write(&path, chart::draw(&against_peers)?)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        let against_cranelift = self.against_cranelift()?;
        let against_blas = self.against_blas()?;
        let cublas = self.cublas_against_blas()?;
        let against_interpreter = self.against_interpreter()?;
        let [guarded, sanitized] = self.against_sanitizer()?;
        let workers = self.workers()?;
        let launches = self.select(Topic::Latency, &[workloads::LAUNCHES]);
        let title = "Microseconds to launch an empty kernel and wait for it";
        let latency = self.against_peers(title, &launches, &peers, 1000, 1e6)?;

        if [
            against_peers,
            against_cranelift,
            against_blas,
            cublas,
            against_interpreter,
            guarded,
            sanitized,
            workers,
            latency,
        ]
        .iter()
        .all(|table| table.sections.is_empty())
        {
            return Err("no benchmark matches".into());
        }
        Ok(())
    }

    fn against_peers(
        &self,
        title: &str,
        selected: &[Selection],
        peers: &[Peer],
        repeats: u32,
        units_per_second: f64,
    ) -> Result<Table> {
        let columns = ["ptxaot"].into_iter().chain(peers.iter().map(Peer::name));
        Table::print(title, columns, units_per_second, selected, |_, make| {
            let workload = make(Size::Full);
            let mut contenders: Vec<&dyn Contender> = vec![&NATIVE];
            if workload.path("cl").exists() {
                contenders.extend(peers.iter().map(|peer| peer as &dyn Contender));
            }
            self.race(repeats).best_times(&workload, &contenders)
        })
    }

    fn against_cranelift(&self) -> Result<Table> {
        let title = "Milliseconds, and the default's speed over `--codegen cranelift`";
        let selected = self.select(Topic::Codegen, workloads::KERNELS);
        Table::print(title, ["default", "cranelift"], 1e3, &selected, |_, make| {
            self.race(1).best_times(&make(Size::Full), &[&NATIVE, &CRANELIFT])
        })
    }

    fn against_blas(&self) -> Result<Table> {
        let selected = self.select(Topic::Blas, &[workloads::TENSOR_PRODUCTS]);
        let blas = Blas::installed().inspect_err(|error| println!("No OpenBLAS: {error}")).ok();
        let title = "Milliseconds for a product of 1024 cubed, and ptxaot's speed over OpenBLAS in f32";
        Table::print(
            title,
            ["ptxaot"].into_iter().chain(blas.as_ref().map(Blas::name)),
            1e3,
            &selected,
            |_, make| {
                let mut times = self.race(1).best_times(&make(Size::Full), &[&NATIVE])?;
                if let Some(blas) = &blas {
                    times.extend(self.race(1).best_times(&workloads::plain_product(1024), &[blas])?);
                }
                Ok(times)
            },
        )
    }

    fn cublas_against_blas(&self) -> Result<Table> {
        let mut selected = self.select(Topic::Cublas, &[workloads::LIBRARY_PRODUCTS]);
        let libraries = Cublas::installed().and_then(|ours| Ok((ours, Blas::installed()?)));
        if let Err(error) = &libraries
            && selected.pop().is_some()
        {
            println!("No table of cuBLAS: {error}");
        }
        let title = "Milliseconds for a product in f32, and the speed of ptxaot's cuBLAS over OpenBLAS";
        Table::print(title, ["ptxaot", "OpenBLAS"], 1e3, &selected, |_, make| {
            let (ours, blas) = libraries.as_ref().map_err(ToString::to_string)?;
            let workload = make(Size::Full);
            // They do not take turns, since OpenBLAS's threads spin for long after a call.
            Ok([self.race(1).best_times(&workload, &[ours])?, self.race(1).best_times(&workload, &[blas])?]
                .concat())
        })
    }

    fn against_interpreter(&self) -> Result<Table> {
        let title = "Milliseconds at a reduced size, with the same inputs and workers for both";
        let selected = self.select(Topic::Interpreter, workloads::KERNELS);
        Table::print(title, ["native", "interpreter"], 1e3, &selected, |_, make| {
            self.race(1).best_times(&make(Size::Reduced), &[&NATIVE, &INTERPRETER])
        })
    }

    fn against_sanitizer(&self) -> Result<[Table; 2]> {
        let selected = self.select(Topic::Sanitizer, workloads::KERNELS);
        let table = |title, size, contender: &dyn Contender| {
            Table::print(title, ["native", "sanitized"], 1e3, &selected, |_, make| {
                self.race(1).best_times(&make(size), &[&NATIVE, contender])
            })
        };
        Ok([
            table("Milliseconds, and native code's speed over `--sanitize=memory`", Size::Full, &GUARDED)?,
            table(
                "Milliseconds at a reduced size, and native code's speed over `--sanitize`",
                Size::Reduced,
                &SANITIZED,
            )?,
        ])
    }

    fn workers(&self) -> Result<Table> {
        let selected = self.select(Topic::Workers, workloads::KERNELS);
        Table::print("Milliseconds of native code", ["2 workers", "1 worker"], 1e3, &selected, |name, _| {
            Ok(vec![self.seconds_with_workers(name, 2)?, self.seconds_with_workers(name, 1)?])
        })
    }

    /// A process has one pool of workers, so each count needs a process of its own.
    fn seconds_with_workers(&self, name: &str, workers: u32) -> Result<f64> {
        let child = Command::new(env::current_exe()?)
            .args(["--seconds-of", name, "--rounds", &self.rounds.to_string()])
            .env("PTXAOT_THREADS", workers.to_string())
            .stderr(Stdio::inherit())
            .output()?;
        if !child.status.success() {
            return Err(format!("with {workers} worker(s): {}", child.status).into());
        }
        Ok(str::from_utf8(&child.stdout)?.trim().parse()?)
    }

    /// Leaves out a suite of which nothing is wanted.
    fn select(&self, topic: Topic, suites: &[Suite]) -> Vec<Selection> {
        let wanted = |name: &str| {
            (self.tables.is_empty() || self.tables.contains(&topic))
                && (self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter)))
        };
        let selections = suites.iter().map(|suite| Selection {
            suite: suite.name,
            benchmarks: suite.benchmarks.iter().copied().filter(|(name, _)| wanted(name)).collect(),
        });
        selections.filter(|selection| !selection.benchmarks.is_empty()).collect()
    }

    fn race(&self, repeats: u32) -> Race {
        Race { rounds: self.rounds, repeats }
    }
}
