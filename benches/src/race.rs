//! Times several implementations of one workload on equal terms.

use crate::Result;
use crate::workload::Workload;
use std::thread;
use std::time::{Duration, Instant};

/// Long enough for the previous contender's idle threads to stop spinning.
const PAUSE: Duration = Duration::from_millis(30);

/// Something that can run workloads.
pub trait Contender {
    fn name(&self) -> &str;
    /// Compiles the kernels and allocates the buffers.
    fn prepare<'a>(&self, workload: &'a Workload) -> Result<Box<dyn Prepared + 'a>>;
}

pub trait Prepared {
    /// Gives every buffer its initial contents.
    fn reset(&mut self) -> Result<()>;
    /// Performs the launches and waits for them. Only this is timed.
    fn run(&mut self) -> Result<()>;
    fn read(&self, buffer: usize) -> Result<Vec<u8>>;
}

pub struct Race {
    pub rounds: u32,
    /// The runs that are timed together in each round, for a workload too short for the clock.
    pub repeats: u32,
}

impl Race {
    /// Each contender's seconds for one run in its best round. They take turns, so that a change in the
    /// machine's load affects them alike. The results of an untimed first round and of the last are checked.
    pub fn best_times(&self, workload: &Workload, contenders: &[&dyn Contender]) -> Result<Vec<f64>> {
        let blame = |index: usize| move |error| format!("{}: {error}", contenders[index].name());
        let mut entrants = Vec::new();
        for (index, contender) in contenders.iter().enumerate() {
            entrants.push(contender.prepare(workload).map_err(blame(index))?);
        }
        let mut best = vec![f64::INFINITY; entrants.len()];
        for round in 0..=self.rounds {
            for (index, entrant) in entrants.iter_mut().enumerate() {
                let seconds = self.time(entrant.as_mut()).map_err(blame(index))?;
                if round == 0 || round == self.rounds {
                    workload.check(|buffer| entrant.read(buffer)).map_err(blame(index))?;
                }
                if round > 0 {
                    best[index] = best[index].min(seconds);
                }
            }
        }
        Ok(best)
    }

    fn time(&self, entrant: &mut dyn Prepared) -> Result<f64> {
        entrant.reset()?;
        thread::sleep(PAUSE);
        let start = Instant::now();
        (0..self.repeats).try_for_each(|_| entrant.run())?;
        Ok(start.elapsed().as_secs_f64() / f64::from(self.repeats))
    }
}
