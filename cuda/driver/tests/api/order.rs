//! Which streams' work may overlap when several threads issue it.

use crate::cuda::*;
use std::ffi::c_void;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;

type Launch = unsafe extern "C" fn(Handle, HostFunction, *const c_void) -> u32;

const NOT_READY: u32 = 600;

/// Runs `work` as a host function.
fn in_stream<F: Fn()>(launch: Launch, stream: Handle, work: F) {
    unsafe extern "C" fn call<F: Fn()>(work: *const c_void) {
        // SAFETY: it is the closure below, and the driver calls it before it returns.
        unsafe { (*work.cast::<F>())() }
    }
    // SAFETY: the function takes this data.
    assert_eq!(unsafe { launch(stream, call::<F>, (&raw const work).cast()) }, 0);
}

fn on_two_threads(context: Handle, streams: [Handle; 2], work: impl Fn(Handle) + Sync) {
    let work = &work;
    thread::scope(|scope| {
        for stream in streams {
            scope.spawn(move || {
                assert_eq!(cuCtxSetCurrent(context), 0);
                work(stream);
            });
        }
    });
}

fn new_stream(flags: u32) -> Handle {
    made(|stream| cuStreamCreate(stream, flags)).unwrap()
}

#[test]
fn one_stream_and_the_legacy_stream_exclude_other_work() {
    let context = new_context();
    let (blocking, non_blocking) = (new_stream(0), new_stream(1));
    for streams in [[0, 0], [0, 1], [0, 2], [0, blocking], [blocking; 2], [non_blocking; 2]] {
        let count = AtomicU32::new(0);
        let add = || {
            let seen = count.load(Relaxed);
            thread::yield_now();
            count.store(seen + 1, Relaxed);
        };
        on_two_threads(context, streams, |stream| {
            (0..50).for_each(|_| in_stream(cuLaunchHostFunc, stream, add))
        });
        assert_eq!(count.into_inner(), 100, "{streams:?}");
    }
}

#[test]
fn independent_streams_overlap() {
    let (context, meeting) = (new_context(), Barrier::new(2));
    let (first, second) = (new_stream(0), new_stream(0));
    let cases: [(Launch, _); 3] = [
        (cuLaunchHostFunc, [first, second]),
        (cuLaunchHostFunc, [0, new_stream(1)]),
        (cuLaunchHostFunc_ptsz, [0, 0]),
    ];
    for (launch, streams) in cases {
        on_two_threads(context, streams, |stream| in_stream(launch, stream, || _ = meeting.wait()));
    }
    in_stream(cuLaunchHostFunc, first, || {
        assert_eq!([first, second].map(|it| cuStreamQuery(it)), [NOT_READY, 0])
    });
}
