//! Runs a grid's blocks on the calling thread, in an order that depends on the seed alone.
//!
//! A cluster counts as one block here.

use ptxaot_runtime::engine::{BlockRunner, FloatEnvironment, Launch, OBSERVER, Progress};
use ptxaot_runtime::{Dim3, Error};

/// A seed shuffles each run of this many blocks. As a whole run can be resident, a block can still wait for
/// an earlier one.
const SHUFFLED: u64 = 16;
/// The blocks that a seed interleaves even if none waits for another.
const INTERLEAVED: usize = 4;
/// The most blocks that are resident in a launch that is not cooperative, unless its occupancy promises more.
const MAX_RESIDENT: usize = 256;
/// The rounds in which no block ends, for each resident one, after which another starts.
const PATIENCE: usize = 8;
/// The rounds in which no block starts or ends, after which the launch may be waiting for another or for the host.
const TURN: usize = 8;

/// SplitMix64.
pub struct Dice(u64);

impl Dice {
    /// `None` for the seed that leaves everything in order.
    pub fn new(seed: u64, stream: u64) -> Option<Self> {
        (seed != 0).then(|| Self(Self(seed).next() ^ Self(!stream).next()))
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }
}

/// Starts a runner at each index of `size`, and returns the first failure. `give_way` lets other launches run.
pub fn run<R: BlockRunner>(
    launch: &Launch,
    size: Dim3,
    seed: u64,
    mut give_way: impl FnMut(),
    new_runner: impl Fn() -> Result<R, Error>,
) -> Result<(), Error> {
    let mut mode = FloatEnvironment::enter();
    let mut waiting = order(size.volume(), seed).map(|number| size.index_of(number)).peekable();
    let (mut residents, mut spare): (Vec<(Dim3, R)>, Vec<R>) = Default::default();
    let wanted = match seed {
        _ if launch.options.cooperative => usize::MAX,
        0 => 1,
        _ => INTERLEAVED,
    };
    let most = MAX_RESIDENT.max(launch.occupancy() * launch.workers as usize);
    let mut rounds = 0;
    while (!residents.is_empty() || waiting.peek().is_some()) && !launch.options.is_interrupted() {
        let is_stalled = rounds > PATIENCE * residents.len() && residents.len() < most;
        if (residents.len() < wanted || is_stalled)
            && let Some(index) = waiting.next()
        {
            let mut runner = spare.pop().map_or_else(&new_runner, Ok).map_err(|why| launch.refusal(&why))?;
            runner.start(index);
            residents.push((index, runner));
            rounds = 0;
            continue;
        }
        rounds += 1;
        if rounds.is_multiple_of(TURN) {
            if let Some(runtime) = &launch.options.device_runtime {
                runtime.stall(TURN).map_err(|fault| launch.failure(residents[0].0, fault))?;
            }
            give_way();
        }
        let mut turn = 0;
        while let Some((index, runner)) = residents.get_mut(turn) {
            match runner
                .resume(&mut mode)
                .map_err(|fault| launch.failure(runner.failed_block(*index), fault))?
            {
                Progress::Yielded | Progress::Paused => turn += 1,
                Progress::Done => {
                    spare.push(residents.remove(turn).1);
                    rounds = 0;
                    if let Some(observer) = OBSERVER.get() {
                        observer.advance(1, size.volume());
                    }
                    if let Some(runtime) = &launch.options.device_runtime {
                        runtime.advance();
                    }
                }
            }
        }
    }
    Ok(())
}

fn order(blocks: u64, seed: u64) -> impl Iterator<Item = u64> {
    let mut dice = Dice::new(seed, u64::MAX);
    (0..blocks).step_by(SHUFFLED as usize).flat_map(move |first| {
        let mut run = Vec::from_iter(first..blocks.min(first + SHUFFLED));
        if let Some(dice) = &mut dice {
            for last in 1..run.len() {
                run.swap(last, dice.below(last + 1));
            }
        }
        run
    })
}
