//! What a kernel gets from its surroundings: a stack and clocks, but nothing of the calling thread's state.

use ptxaot_compiler::{Engine, ErrorCode, Input, LaunchOptions, Options};
use std::thread;
use std::time::{Duration, SystemTime};

const ENGINES: [Engine; 2] = [Engine::Native, Engine::Interpreter];

/// Runs a kernel with this body, in which `%out` is the address of the thread's result.
fn run(engine: Engine, functions: &str, body: &str, options: &LaunchOptions) -> Result<Vec<u64>, ErrorCode> {
    let ptx = format!(
        ".version 8.0 .target sm_80 .address_size 64
        {functions}
        .entry k(.param .u64 out) {{
            .reg .u32 %thread; .reg .u64 %out;
            ld.param.u64 %out, [out];
            mov.u32 %thread, %tid.x;
            mad.wide.u32 %out, %thread, 8, %out;
            {body}
        }}"
    );
    let instance = Input::new().source("k.ptx", ptx).check().unwrap().load(engine, &Options::new()).unwrap();
    let mut out = vec![0_u64; options.block.x as usize];
    let pointer = (out.as_mut_ptr() as u64).to_ne_bytes();
    // SAFETY: each thread writes its own element.
    unsafe { instance.launch("k", options, &[&pointer]) }.map_err(|error| error.code().unwrap())?;
    Ok(out)
}

#[cfg(target_arch = "x86_64")]
#[test]
fn constants_are_folded_in_the_default_mode() {
    const ROUND_DOWN_AND_FLUSH: u32 = 0xbfc0;
    let fold = || {
        // SAFETY: no reserved bit is set, and this thread does no arithmetic on floats.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &ROUND_DOWN_AND_FLUSH) };
        let body = ".reg .f32 %third, %tiny;
            div.rn.f32 %third, 1.0, 3.0;
            mul.rn.f32 %tiny, 0f00800000, 0.5;
            st.v2.f32 [%out], {%third, %tiny};";
        ENGINES.map(|engine| run(engine, "", body, &LaunchOptions::new(1, 1)).unwrap())
    };
    assert_eq!(thread::spawn(fold).join().unwrap(), [[0x0040_0000_3eaa_aaab]; 2]);
}

#[test]
fn a_small_thread_compiles_and_launches_a_kernel_that_spills_much() {
    const VALUES: u64 = 300;
    let loads = String::from_iter((0..VALUES).map(|i| {
        format!("ld.volatile.u64 %v{i}, [%out]; add.u64 %next, %v{i}, 1; st.volatile.u64 [%out], %next;")
    }));
    let sums = String::from_iter((0..VALUES).map(|i| format!("add.u64 %next, %next, %v{i};")));
    let body = format!(".reg .u64 %next, %v<{VALUES}>; {loads} {sums} st.u64 [%out], %next;");
    let launch = move || ENGINES.map(|engine| run(engine, "", &body, &LaunchOptions::new(1, 2)).unwrap());
    let outputs = thread::Builder::new().stack_size(64 << 10).spawn(launch).unwrap().join().unwrap();
    assert_eq!(outputs, [[VALUES * (VALUES + 1) / 2; 2]; 2]);
}

#[test]
fn a_small_thread_multiplies_matrices() {
    let body = ".reg .b32 %ones; .reg .f32 %zero, %d<4>;
        mov.b32 %ones, 0x3c003c00;
        mov.f32 %zero, 0.0;
        mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
            {%d0, %d1, %d2, %d3}, {%ones, %ones}, {%ones}, {%zero, %zero, %zero, %zero};
        st.f32 [%out], %d0;";
    let launch = || ENGINES.map(|engine| run(engine, "", body, &LaunchOptions::new(1, 32)).unwrap());
    let outputs = thread::Builder::new().stack_size(64 << 10).spawn(launch).unwrap().join().unwrap();
    assert_eq!(outputs, [[u64::from(8_f32.to_bits()); 32]; 2]);
}

#[test]
fn a_launch_chooses_the_size_of_the_stack() {
    // Each level keeps its number in 256 bytes of its own, and reads it back through a generic address.
    let sum = ".func (.reg .u64 %sum) sum(.reg .u64 %n) {
        .local .align 8 .b8 frame[256];
        .reg .u64 %own, %less; .reg .pred %last, %local;
        cvta.local.u64 %own, frame;
        st.u64 [%own], %n;
        mov.u64 %sum, 0;
        setp.eq.u64 %last, %n, 0;
        @%last ret;
        sub.u64 %less, %n, 1;
        call (%sum), sum, (%less);
        isspacep.local %local, %own;
        @%local ld.volatile.u64 %less, [%own];
        add.u64 %sum, %sum, %less;
    }";
    let body = ".reg .u64 %n, %sum;
        cvt.u64.u32 %n, %thread;
        add.u64 %n, %n, 1900;
        call (%sum), sum, (%n);
        st.u64 [%out], %sum;";
    let options = LaunchOptions::new(1, 35);
    for engine in ENGINES {
        assert_eq!(run(engine, sum, body, &options), Err(ErrorCode::StackOverflow));
        let sums = run(engine, sum, body, &options.clone().stack_size(512 << 10));
        assert_eq!(sums, Ok(Vec::from_iter((1900..1935).map(|n| n * (n + 1) / 2))));
    }
}

#[test]
fn the_global_timer_counts_from_1970() {
    let body = ".reg .u64 %time; mov.u64 %time, %globaltimer; st.u64 [%out], %time;";
    for engine in ENGINES {
        let time = Duration::from_nanos(run(engine, "", body, &LaunchOptions::new(1, 1)).unwrap()[0]);
        assert!(time.abs_diff(SystemTime::UNIX_EPOCH.elapsed().unwrap()) < Duration::from_secs(3600));
    }
}

#[test]
fn a_sleep_takes_its_time_and_keeps_a_warp_together() {
    let body = ".reg .u64 %start, %end; .reg .u32 %time, %lanes;
        mov.u64 %start, %globaltimer;
        nanosleep.u32 0xffffffff;
        activemask.b32 %lanes;
        mov.u64 %end, %globaltimer;
        sub.u64 %end, %end, %start;
        cvt.sat.u32.u64 %time, %end;
        st.v2.u32 [%out], {%time, %lanes};";
    for engine in ENGINES {
        for result in run(engine, "", body, &LaunchOptions::new(1, 64)).unwrap() {
            assert!(result as u32 >= 1_000_000 && result >> 32 == 0xffff_ffff, "{engine:?}: {result:x}");
        }
    }
}
