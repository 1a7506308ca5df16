//! With only addresses to check, kernels run as compiled code, and have the interpreter's reports.

use crate::cases::{files, outcomes_with};
use crate::{allocate, check, launch, load};
use ptxaot_compiler::{Check, Checks, CodeCache, Engine, LaunchOptions, Loader, Options, Policy, Sanitizer};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
struct Compilations(AtomicUsize);

// SAFETY: it gives no code.
unsafe impl CodeCache for Compilations {
    fn get(&self, _: &[u8; 32]) -> Option<Vec<u8>> {
        None
    }

    fn put(&self, _: &[u8; 32], _: &[u8]) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn reports_are_those_of_the_interpreter() {
    let is_about_addresses = |name: &str| ["bounds.ptx", "compiled.ptx", "lifetimes.ptx"].contains(&name);
    for path in
        files("faulty").iter().filter(|it| is_about_addresses(it.file_name().unwrap().to_str().unwrap()))
    {
        let compilations = Arc::new(Compilations::default());
        let reports = |checks: &str| {
            let loader = Loader::new(Engine::Sanitizer, &Options::new()).cache(compilations.clone());
            let outcomes = outcomes_with(path, &loader, || {
                Sanitizer::with_policy(Policy::default().checks(checks.parse::<Checks>().unwrap()))
            });
            Vec::from_iter(outcomes.into_iter().map(|(_, outcome)| outcome.unwrap_err().to_string()))
        };
        let interpreted = reports("memory,sync");
        assert_eq!(compilations.0.load(Relaxed), 0);
        for (compiled, interpreted) in reports("memory").iter().zip(&interpreted) {
            assert!(compiled == interpreted, "{compiled}\nis not\n{interpreted}");
        }
        if path.ends_with("compiled.ptx") {
            assert_eq!(compilations.0.load(Relaxed), interpreted.len());
        }
    }
}

#[test]
fn each_launch_sees_which_buffers_are_alive() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry count(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; red.global.add.u32 [%p], 1; }";
    let sanitizer = Sanitizer::with_policy(Policy::default().checks(Check::Memory));
    let (instance, mut out) = (load(&check("k.ptx", ptx), &sanitizer), allocate(&sanitizer, "out"));
    let (address, options) = (out.address(), LaunchOptions::new(40, 3));
    launch(&instance, "count", &options, address).unwrap();
    sanitizer.released(address as usize);
    assert!(
        launch(&instance, "count", &options, address).unwrap_err().to_string().contains("use after free")
    );
    assert_eq!(out.contents()[0], 120);
}

#[test]
fn a_search_that_a_finding_has_made_endless_is_given_up() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry search(.param .u64 p) {
            .reg .pred %none; .reg .b32 %v; .reg .b64 %p;
            ld.param.u64 %p, [p];
        NEXT:
            ld.global.u32 %v, [%p]; add.u64 %p, %p, 4; setp.eq.u32 %none, %v, 0; @%none bra NEXT;
        }";
    for checks in [Check::Memory.into(), Checks::default()] {
        let sanitizer = Sanitizer::with_policy(Policy::default().checks(checks));
        let (instance, mut out) = (load(&check("k.ptx", ptx), &sanitizer), allocate(&sanitizer, "out"));
        let report =
            launch(&instance, "search", &LaunchOptions::new(1, 1), out.address()).unwrap_err().to_string();
        assert!(report.contains("offset 1024 of buffer `out`") && report.contains("given up"), "{report}");
    }
}

#[test]
fn a_loop_of_valid_accesses_that_a_finding_has_made_endless_is_given_up() {
    // `walk` is refused its step, and in `poll` the second warp is refused the store that the first waits for.
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry walk(.param .u64 p) {
            .reg .pred %more; .reg .b32 %step, %i; .reg .b64 %p;
            ld.param.u64 %p, [p]; ld.global.u32 %step, [%p+1024]; mov.u32 %i, 0;
        NEXT:
            add.u32 %i, %i, %step; setp.lt.u32 %more, %i, 100; @%more bra NEXT;
            st.global.u32 [%p], %i;
        }
        .entry poll(.param .u64 p) {
            .reg .pred %waits; .reg .b32 %v; .reg .b64 %p;
            ld.param.u64 %p, [p]; mov.u32 %v, %tid.x; setp.lt.u32 %waits, %v, 32; @%waits bra NEXT;
            st.volatile.global.u32 [%p+1024], 1; exit;
        NEXT:
            ld.volatile.global.u32 %v, [%p]; setp.eq.u32 %waits, %v, 0; @%waits bra NEXT;
        }";
    for kernel in ["walk", "poll"] {
        let sanitizer = Sanitizer::with_policy(Policy::default().checks(Check::Memory));
        let (instance, mut out) = (load(&check("k.ptx", ptx), &sanitizer), allocate(&sanitizer, "out"));
        let report =
            launch(&instance, kernel, &LaunchOptions::new(1, 33), out.address()).unwrap_err().to_string();
        assert!(report.contains("offset 1024 of buffer `out`") && report.contains("given up"), "{report}");
    }
}

#[test]
fn each_thread_may_sleep_for_a_second() {
    // 2^30 nanoseconds are 268,503 sleeps of 3,999, which are too short to be taken.
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry doze(.param .u64 p) {
            .reg .pred %more; .reg .b32 %i; .reg .b64 %p;
            ld.param.u64 %p, [p]; ld.global.u32 %i, [%p+1024];
        NEXT:
            nanosleep.u32 3999; add.u32 %i, %i, 1; setp.lt.u32 %more, %i, SLEEPS; @%more bra NEXT;
        }";
    for (threads, sleeps, is_given_up) in [(1024, "300", false), (1, "270000", true)] {
        let sanitizer = Sanitizer::with_policy(Policy::default().checks(Check::Memory));
        let instance = load(&check("k.ptx", &ptx.replace("SLEEPS", sleeps)), &sanitizer);
        let (mut out, options) = (allocate(&sanitizer, "out"), LaunchOptions::new(1, threads));
        let report = launch(&instance, "doze", &options, out.address()).unwrap_err().to_string();
        assert_eq!(report.contains("given up"), is_given_up, "{report}");
    }
}

#[test]
fn a_long_loop_goes_on_if_nothing_is_to_be_reported() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry count(.param .u64 p) {
            .reg .pred %more; .reg .b32 %i; .reg .b64 %p;
            ld.param.u64 %p, [p]; ld.global.u32 %i, [%p+1024];
        NEXT:
            add.u32 %i, %i, 1; setp.lt.u32 %more, %i, 3000000; @%more bra NEXT;
            st.global.u32 [%p], %i;
        }";
    let policy = Policy::default().checks(Check::Memory).suppressions("memory:count".parse().unwrap());
    let sanitizer = Sanitizer::with_policy(policy);
    let (instance, mut out) = (load(&check("k.ptx", ptx), &sanitizer), allocate(&sanitizer, "out"));
    launch(&instance, "count", &LaunchOptions::new(1, 32), out.address()).unwrap();
    assert_eq!(out.contents()[..4], 3_000_000u32.to_le_bytes());
}
