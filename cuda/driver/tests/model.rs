//! Random work on many streams from many threads gives what a serial model gives.
//!
//! The work is on *cells*. Each use of a cell is ordered after the last one by the least that CUDA's rules ask for,
//! and no two operations commute, so any wrong order shows in the values.

#![cfg(target_os = "linux")]

#[path = "api/cuda.rs"]
mod cuda;

use cuda::*;
use std::ffi::{CStr, c_void};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::{env, ptr, slice, thread};

const SEEDS: u64 = 3;
const THREADS: u64 = 6;
const STEPS: usize = 400;
const CELLS: usize = 12;
const WORDS: usize = 256;
const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;

/// Each word becomes three times itself plus `step`.
const MIX: &CStr = c"
    .version 8.0 .target sm_80 .address_size 64
    .entry mix(.param .u32 step, .param .u64 cell) {
        .reg .u32 %step, %word, %block, %thread;
        .reg .u64 %address;
        ld.param.u32 %step, [step];
        ld.param.u64 %address, [cell];
        mov.u32 %block, %ctaid.x;
        mov.u32 %thread, %tid.x;
        mad.wide.u32 %address, %block, 8, %address;
        mad.wide.u32 %address, %thread, 4, %address;
        ld.global.u32 %word, [%address];
        mad.lo.u32 %word, %word, 3, %step;
        st.global.u32 [%address], %word;
    }";

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Legacy,
    PerThread(u64),
    Blocking(Handle),
    NonBlocking(Handle),
}

impl Stream {
    fn handle(self) -> Handle {
        match self {
            Self::Legacy => LEGACY,
            Self::PerThread(_) => PER_THREAD,
            Self::Blocking(handle) | Self::NonBlocking(handle) => handle,
        }
    }

    fn follows(self, earlier: Self) -> bool {
        let pair = [self, earlier];
        self == earlier
            || pair.contains(&Self::Legacy) && !pair.iter().any(|it| matches!(it, Self::NonBlocking(_)))
    }
}

struct Cell {
    address: usize,
    /// What the model has in each word.
    value: u32,
    /// The stream of its last use, and the event recorded after that.
    stream: Stream,
    event: Handle,
}

struct Worker<'a> {
    random: u64,
    streams: Vec<Stream>,
    cells: &'a [Mutex<Cell>],
    mix: Handle,
}

unsafe extern "C" fn rotate(cell: *const c_void) {
    // SAFETY: the test orders all uses of a cell.
    for word in unsafe { slice::from_raw_parts_mut(cell as *mut u32, WORDS) } {
        *word = word.rotate_left(7) ^ 1;
    }
}

impl<'a> Worker<'a> {
    fn below(&mut self, limit: usize) -> usize {
        self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.random >> 33) as usize % limit
    }

    fn acquire(&mut self, index: usize, stream: Stream) -> MutexGuard<'a, Cell> {
        let cell = self.cells[index].lock().unwrap();
        if !stream.follows(cell.stream) {
            let on_host = self.below(8) == 0;
            let status = if on_host {
                cuEventSynchronize(cell.event)
            } else {
                cuStreamWaitEvent(stream.handle(), cell.event, 0)
            };
            assert_eq!(status, 0);
        }
        cell
    }

    fn launch(&mut self, cell: &mut Cell, stream: Handle) {
        let step = self.below(1000) as u32;
        let args = [(&raw const step).cast(), (&raw const cell.address).cast()];
        // SAFETY: the grid has a thread for each word.
        let status = unsafe {
            cuLaunchKernel(self.mix, WORDS as u32 / 2, 1, 1, 2, 1, 1, 0, stream, args.as_ptr(), ptr::null())
        };
        assert_eq!(status, 0);
        cell.value = cell.value.wrapping_mul(3).wrapping_add(step);
    }

    fn call_host(cell: &mut Cell, stream: Handle) {
        // SAFETY: the function takes a cell.
        assert_eq!(unsafe { cuLaunchHostFunc(stream, rotate, cell.address as _) }, 0);
        cell.value = cell.value.rotate_left(7) ^ 1;
    }

    /// Captures work on both cells in two branches, and launches that.
    fn launch_graph(&mut self, cells: [&mut Cell; 2], stream: Handle) {
        const RELAXED: u32 = 2;
        let [origin, side] = [(); 2].map(|()| made(|stream| cuStreamCreate(stream, 1)).unwrap());
        let event = made(|event| cuEventCreate(event, 0)).unwrap();
        let order = |first, second| {
            assert_eq!([cuEventRecord(event, first), cuStreamWaitEvent(second, event, 0)], [0; 2])
        };
        assert_eq!(cuStreamBeginCapture_v2(origin, RELAXED), 0);
        self.launch(cells[1], origin);
        order(origin, side);
        self.launch(cells[0], origin);
        Self::call_host(cells[1], side);
        order(side, origin);
        self.launch(cells[1], origin);
        let graph = made(|graph| cuStreamEndCapture(origin, graph)).unwrap();
        let executable = made(|executable| cuGraphInstantiateWithFlags(executable, graph, 0)).unwrap();
        assert_eq!(
            [cuGraphLaunch(executable, stream), cuGraphExecDestroy(executable), cuGraphDestroy(graph)],
            [0; 3]
        );
        assert_eq!([origin, side].map(|stream| cuStreamDestroy_v2(stream)), [0; 2]);
    }

    fn step(&mut self) {
        let choice = self.below(self.streams.len());
        let (stream, first) = (self.streams[choice], self.below(CELLS - 1));
        let second = first + 1 + self.below(CELLS - 1 - first);
        let (mut cell, mut other) = (self.acquire(first, stream), self.acquire(second, stream));
        let handle = stream.handle();
        match self.below(12) {
            0..4 => self.launch(&mut cell, handle),
            4..6 => self.launch(&mut other, handle),
            6..8 => Self::call_host(&mut other, handle),
            8 => self.launch_graph([&mut cell, &mut other], handle),
            9 => {
                // SAFETY: both are cells.
                assert_eq!(unsafe { cuMemcpyAsync(cell.address, other.address, 4 * WORDS, handle) }, 0);
                cell.value = other.value;
                self.launch(&mut other, handle);
            }
            10 => {
                check(&cell, handle);
                cell.value = self.below(1 << 30) as u32;
                let words = [cell.value; WORDS];
                // SAFETY: the source is pageable, so it has been read when the call returns.
                let status =
                    unsafe { cuMemcpyAsync(cell.address, words.as_ptr() as usize, 4 * WORDS, handle) };
                assert_eq!(status, 0);
            }
            _ => check(&other, handle),
        }
        for cell in [&mut cell, &mut other] {
            cell.stream = stream;
            assert_eq!(cuEventRecord(cell.event, handle), 0);
        }
    }
}

fn check(cell: &Cell, stream: Handle) {
    let mut words = [0_u32; WORDS];
    // SAFETY: the target is pageable, so it has been written when the call returns.
    assert_eq!(unsafe { cuMemcpyAsync(words.as_mut_ptr() as usize, cell.address, 4 * WORDS, stream) }, 0);
    assert_eq!(words, [cell.value; WORDS]);
}

#[test]
fn random_work_agrees_with_a_serial_model() {
    for seed in 0..SEEDS {
        let context = new_context();
        let mix = function(load(MIX.to_bytes_with_nul()).unwrap(), c"mix").unwrap();
        let new_stream = |flags| made(|stream| cuStreamCreate(stream, flags)).unwrap();
        let mut streams = vec![Stream::Legacy];
        streams.extend(
            (0..6).flat_map(|_| [Stream::Blocking(new_stream(0)), Stream::NonBlocking(new_stream(1))]),
        );
        let new_cell = |_| {
            let address = made(|address| cuMemAllocManaged(address, 4 * WORDS, 1)).unwrap();
            let event = made(|event| cuEventCreate(event, 0)).unwrap();
            Mutex::new(Cell { address, value: 0, stream: Stream::Legacy, event })
        };
        let cells = Vec::from_iter((0..CELLS).map(new_cell));
        thread::scope(|scope| {
            for thread in 0..THREADS {
                let streams = [&streams[..], &[Stream::PerThread(thread)]].concat();
                let mut worker = Worker { random: seed * THREADS + thread, streams, cells: &cells, mix };
                scope.spawn(move || {
                    assert_eq!(cuCtxSetCurrent(context), 0);
                    for _ in 0..STEPS {
                        worker.step();
                    }
                });
            }
        });
        assert_eq!(cuCtxSynchronize(), 0);
        for cell in &cells {
            check(&cell.lock().unwrap(), LEGACY);
        }
    }
}

/// The number of workers is fixed in a process.
#[test]
fn so_it_does_with_one_worker_and_with_many() {
    for workers in ["1", "64"] {
        let mut test = Command::new(env::current_exe().unwrap());
        let output = test.arg("random_work").env("PTXAOT_THREADS", workers).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("1 passed"), "with {workers}: {report}");
    }
}
