//! A function's address belongs to one loaded module.

use ptxaot_compiler::{Engine, Input, Instance, LaunchOptions, Options};

const PTX: &str = "
    .version 7.0 .target sm_80 .address_size 64
    .global .u32 calls;
    .func count() { red.global.add.u32 [calls], 1; }
    .global .u64 pointer = count;
    .entry call_it() {
        .reg .u64 %pointer;
        ld.global.u64 %pointer, [pointer];
        prototype: .callprototype _ ();
        call %pointer, prototype;
    }";

fn load(engine: Engine) -> Instance {
    Input::new().source("k.ptx", PTX).check().unwrap().load(engine, &Options::new()).unwrap()
}

#[test]
fn a_pointer_from_another_module_calls_nothing_in_this_one() {
    for engine in [Engine::Native, Engine::Interpreter] {
        let (ours, theirs) = (load(engine), load(engine));
        // SAFETY: the kernel touches only its module's variables, which are used between launches.
        unsafe {
            let launch = || ours.launch("call_it", &LaunchOptions::new(1, 1), &[]);
            launch().unwrap();
            let pointer = |instance: &Instance| instance.global("pointer").unwrap().cast::<u64>();
            pointer(&ours).write(pointer(&theirs).read());
            let error = launch().unwrap_err().to_string();
            assert!(error.contains("has no such target"), "{error}");
            assert_eq!(ours.global("calls").unwrap().cast::<u32>().read(), 1);
        }
    }
}
