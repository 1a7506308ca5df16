//! Kernels that are compiled at their first launch, through a cache.

use ptxaot_compiler::{CodeCache, Engine, Input, Instance, LaunchOptions, Loader, Options, Tally};
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const PTX: &str = "
    .version 7.0 .target sm_80 .address_size 64
    .global .u32 total;
    .const .u32 step = 5;
    .entry one() { red.global.add.u32 [total], 1; }
    .entry more() { .reg .u32 %r; ld.const.u32 %r, [step]; red.global.add.u32 [total], %r; }";

#[derive(Default)]
struct Cache {
    entries: Mutex<HashMap<[u8; 32], Vec<u8>>>,
    compilations: AtomicUsize,
}

// SAFETY: it returns what it was given.
unsafe impl CodeCache for Cache {
    fn get(&self, key: &[u8; 32]) -> Option<Vec<u8>> {
        self.entries.lock().unwrap().get(key).cloned()
    }

    fn put(&self, key: &[u8; 32], code: &[u8]) {
        self.compilations.fetch_add(1, Relaxed);
        self.entries.lock().unwrap().insert(*key, code.to_vec());
    }
}

fn load(ptx: &str, options: &Options, cache: &Arc<Cache>) -> Instance {
    let program = Input::new().source("k.ptx", ptx).check().unwrap();
    Loader::new(Engine::Native, options).on_demand(true).cache(cache.clone()).load(&program).unwrap()
}

/// The total after three threads have run the kernel.
fn launch(instance: &Instance, kernel: &str) -> u32 {
    // SAFETY: the kernels touch only their module's variables, which are read after the launch.
    unsafe {
        instance.launch(kernel, &LaunchOptions::new(1, 3), &[]).unwrap();
        instance.global("total").unwrap().cast::<u32>().read()
    }
}

#[test]
fn kernels_are_compiled_once_and_share_their_variables() {
    let cache = Arc::default();
    let instance = load(PTX, &Options::new(), &cache);
    assert_eq!(cache.compilations.load(Relaxed), 0);
    for (kernel, total, compilations) in [("one", 3, 1), ("more", 18, 2), ("one", 21, 2)] {
        assert_eq!((launch(&instance, kernel), cache.compilations.load(Relaxed)), (total, compilations));
    }
}

#[test]
fn a_kernel_is_specialized_for_four_blocks_and_then_for_any() {
    let cache = Arc::<Cache>::default();
    let ptx = ".version 7.0 .target sm_80 .address_size 64 .global .u32 total;
        .entry k() { .reg .u32 %r; mov.u32 %r, %ntid.x; red.global.add.u32 [total], %r; }";
    let program = Input::new().source("k.ptx", ptx).check().unwrap();
    let loader = Loader::new(Engine::Native, &Options::new()).specialize(true).cache(cache.clone());
    let instance = loader.load(&program).unwrap();
    let total = instance.global("total").unwrap().cast::<u32>();
    for (threads, compilations) in [(1, 1), (2, 2), (1, 2), (33, 3), (64, 4), (5, 5), (6, 5), (33, 5)] {
        // SAFETY: the kernel touches only this variable, which is read after the launch.
        let sum = unsafe {
            instance.launch("k", &LaunchOptions::new(1, threads), &[]).unwrap();
            total.replace(0)
        };
        assert_eq!((sum, cache.compilations.load(Relaxed)), (threads * threads, compilations));
    }
}

#[test]
fn specializing_changes_no_rounding() {
    let ptx = ".version 7.0 .target sm_80 .address_size 64 .global .f32 total = -1.0;
        .entry k() {
            .reg .b32 %size, %tenths, %sum;
            mov.u32 %size, %ntid.x; cvt.rn.f32.u32 %size, %size; mul.f32 %tenths, %size, 0.1;
            ld.global.f32 %sum, [total]; add.f32 %sum, %sum, %tenths; bar.sync 0; st.global.f32 [total], %sum;
        }";
    let program = Input::new().source("k.ptx", ptx).check().unwrap();
    let [for_any, specialized] = [false, true].map(|specializes| {
        let instance =
            Loader::new(Engine::Native, &Options::new()).specialize(specializes).load(&program).unwrap();
        // SAFETY: the kernel touches only this variable, which is read after the launch.
        unsafe {
            instance.launch("k", &LaunchOptions::new(1, 10), &[]).unwrap();
            instance.global("total").unwrap().cast::<u32>().read()
        }
    });
    assert_eq!(for_any, specialized);
}

#[test]
fn stored_code_uses_the_variables_of_the_instance_that_loads_it() {
    let cache = Arc::default();
    let [first, second] = [(); 2].map(|()| load(PTX, &Options::new(), &cache));
    // SAFETY: no kernel is running.
    unsafe { second.global("step").unwrap().cast::<u32>().write(100) };
    assert_eq!([launch(&first, "more"), launch(&second, "more"), launch(&first, "more")], [15, 300, 30]);
    assert_eq!(cache.compilations.load(Relaxed), 1);
}

#[test]
fn other_text_or_options_have_other_keys() {
    let cache = Arc::default();
    let changed = PTX.replace("[total], 1", "[total], 2");
    for (ptx, options, total) in [
        (PTX, Options::new(), 3),
        (&changed, Options::new(), 6),
        (PTX, Options::new().max_lanes(1), 3),
        (PTX, Options::new().debug_info(true), 3),
    ] {
        assert_eq!(launch(&load(ptx, &options, &cache), "one"), total);
    }
    assert_eq!(cache.compilations.load(Relaxed), 4);
}

#[test]
fn counting_progress_does_not_change_the_key() {
    let (cache, tally) = (Arc::default(), Arc::new(Tally::default()));
    for options in [Options::new().tally(tally.clone()), Options::new().tally(tally), Options::new()] {
        assert_eq!(launch(&load(PTX, &options, &cache), "one"), 3);
    }
    assert_eq!(cache.compilations.load(Relaxed), 1);
}
