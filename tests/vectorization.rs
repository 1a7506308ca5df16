//! What the compiler makes of common patterns, as its remarks tell, and that odd ones do not overwhelm it.

use ptxaot_compiler::{Engine, Form, Input, LaunchOptions, Options, Program};

/// `%out` points to the thread's own word of the one parameter's array.
fn kernel(functions: &str, body: &str) -> Program {
    let ptx = format!(
        ".version 7.8 .target sm_80 .address_size 64
        {functions}
        .entry k(.param .u64 data) {{
            .reg .b32 %i, %x; .reg .b64 %data, %out, %in; .reg .pred %p, %q;
            ld.param.u64 %data, [data];
            mov.u32 %i, %tid.x;
            mad.wide.u32 %out, %i, 4, %data;
            {body}
        }}"
    );
    Input::new().source("k.ptx", ptx).check().unwrap()
}

fn remarks(program: &Program) -> Vec<String> {
    let text = program.print(Form::Remarks, &Options::new()).unwrap();
    text.lines().map(|line| line.split_once("remark: ").unwrap().1.to_owned()).collect()
}

/// Loads from the index in `%x`, with enough arithmetic after it to be worth vectors.
fn remarks_on_load(index: &str) -> Vec<String> {
    let arithmetic = "fma.rn.f32 %x, %x, %x, %x;".repeat(20);
    let body = format!(
        "{index} mad.wide.s32 %in, %x, 4, %data; ld.global.b32 %x, [%in]; {arithmetic} st.global.b32 [%out], %x;"
    );
    let mut remarks = remarks(&kernel("", &body));
    assert!(remarks.remove(0).contains(" threads at a time"));
    remarks
}

#[test]
fn a_scalar_region_is_told_why_at_its_cuda_line() {
    let body = ".loc 1 12 5\n ld.global.u32 %x, [%out];
        mad.wide.u32 %in, %x, 4, %data; red.global.add.u32 [%in], 1;";
    let text = kernel(".file 1 \"count.cu\"\n", body).print(Form::Remarks, &Options::new()).unwrap();
    let expected = "count.cu:12:5: remark: the region from the start of `k` runs one thread at a time: \
        more would be no faster, as gathers, atomics and calls go lane by lane\n";
    assert_eq!(text, expected);
}

fn run(program: &Program, words: [u32; 4]) -> [u32; 4] {
    run_with(program, &Options::new(), words)
}

fn run_with<const N: usize>(program: &Program, options: &Options, mut words: [u32; N]) -> [u32; N] {
    let pointer = (words.as_mut_ptr() as u64).to_ne_bytes();
    let instance = program.load(Engine::Native, options).unwrap();
    // SAFETY: each of the four threads touches only its own words.
    unsafe { instance.launch("k", &LaunchOptions::new(1, 4), &[&pointer]).unwrap() };
    words
}

#[test]
fn values_that_live_across_hundreds_of_accesses_are_kept() {
    const ROWS: u32 = 300;
    let load = |row| {
        format!(
            "ld.global.u32 %v{row}, [%out];
            mul.wide.u32 %w{row}, %v{row}, {row}; setp.gt.u32 %t{row}, %v{row}, {row};"
        )
    };
    let add = |row| format!("cvt.u32.u64 %x, %w{row}; @%t{row} red.global.add.u32 [%out], %x;");
    let body = format!(
        ".reg .b32 %v<{ROWS}>; .reg .b64 %w<{ROWS}>; .reg .pred %t<{ROWS}>; {} {}",
        String::from_iter((0..ROWS).map(load)),
        String::from_iter((0..ROWS).map(add))
    );
    let (program, options) = (kernel("", &body), Options::new().force_lanes(4));
    assert!(program.print(Form::Vector, &options).unwrap().contains("Scratch"));
    let words = [0, 7, 200, 1000];
    let expected = words.map(|word| word + (0..ROWS.min(word)).map(|row| word * row).sum::<u32>());
    assert_eq!(run_with(&program, &options, words), expected);
}

#[test]
fn a_flat_index_needs_no_gather() {
    let index = "mov.u32 %x, %ctaid.x; mad.lo.u32 %x, %x, 1000, %i;";
    assert_eq!(remarks_on_load(index), [""; 0]);
}

#[test]
fn only_a_vector_that_skips_the_cache_is_moved_by_the_runtime() {
    let calls = |load: &str, store: &str| {
        let body = format!(
            "mad.wide.u32 %in, %i, 16, %data;
            ld.global{load}.v2.u64 {{%in, %out}}, [%in];
            st.global{store}.v2.u64 [%data], {{%out, %in}};"
        );
        let code = kernel("", &body).print(Form::Vector, &Options::new()).unwrap();
        [" Routine(Load128)", " Routine(Store128)"].map(|call_for_group| code.contains(call_for_group))
    };
    assert_eq!(calls(".cg", ".cg"), [true; 2]);
    assert_eq!(calls("", ""), [false; 2]);
    assert_eq!(calls(".nc.cg", ".cs"), [false; 2]);
}

/// PTX calls this a race, so it cannot be a file test, but it works on a GPU.
#[test]
fn a_load_that_skips_the_cache_can_poll() {
    let body = "setp.eq.u32 %p, %i, 3; @%p bra SIGNAL;
        WAIT: ld.global.cg.u32 %x, [%data+12]; setp.eq.u32 %q, %x, 0; @%q bra WAIT;
        st.global.u32 [%out], %x; ret;
        SIGNAL: st.global.cg.u32 [%out], 7;";
    let program = kernel("", body);
    assert!(remarks(&program).iter().any(|remark| remark.contains("polling")));
    assert_eq!(run(&program, [0; 4]), [7; 4]);
}

#[test]
fn a_clamped_index_is_tested() {
    let expected = "a vector access if the addresses, tested at run time, are consecutive or equal";
    assert_eq!(remarks_on_load("min.s32 %x, %i, 100;"), [expected]);
}

#[test]
fn a_stride_is_named() {
    let expected = "gathered or scattered: neighbouring threads are 28 bytes apart";
    assert_eq!(remarks_on_load("mul.lo.u32 %x, %i, 7;"), [expected]);
}

#[test]
fn a_loaded_index_is_gathered() {
    let expected = "gathered or scattered: the address is not a fixed step from thread to thread";
    assert_eq!(remarks_on_load("ld.global.u32 %x, [%out];"), [expected]);
}

/// The same on every host.
fn assembly(program: &Program) -> String {
    program.print(Form::Asm, &Options::new().target("x86_64-unknown-linux-gnu").cpu("x86-64-v3")).unwrap()
}

#[test]
fn the_path_for_huge_numbers_is_out_of_line() {
    let body = "ld.global.f32 %x, [%out]; abs.f32 %i, %x; setp.ltu.f32 %p, %i, 105615.0; @%p bra SMALL;
        div.rn.f32 %x, %x, %i;
        SMALL: fma.rn.f32 %x, %x, %x, %x; st.global.f32 [%out], %x;";
    let text = assembly(&kernel("", body));
    let (in_line, out_of_line) = text.split_once("ret").unwrap();
    assert!(
        in_line.contains("vfmadd") && !in_line.contains("vdivps") && out_of_line.contains("vdivps"),
        "{text}"
    );
}

#[test]
fn the_path_for_long_dividends_is_out_of_line() {
    let body = "ld.global.u64 %in, [%out]; and.b64 %data, %in, 0xffffffff00000000; setp.eq.u64 %p, %data, 0; @%p bra SHORT;
        rem.u64 %in, %in, %out; cvt.u32.u64 %x, %in; bra JOIN;
        SHORT: cvt.u32.u64 %x, %in; rem.u32 %x, %x, %i;
        JOIN: st.global.u32 [%out], %x;";
    let text = assembly(&kernel("", body));
    let (in_line, out_of_line) = text.split_once("ret").unwrap();
    assert!(!in_line.contains("div r") && out_of_line.contains("div r"), "{text}");
}

#[test]
fn a_division_after_a_loop_until_a_high_word_is_set_stays_in_line() {
    let body = "ld.global.u64 %in, [%out];
        AGAIN: mul.lo.u64 %in, %in, 3; and.b64 %data, %in, 0xffffffff00000000; setp.eq.u64 %p, %data, 0; @%p bra AGAIN;
        div.u64 %in, %in, %out; st.global.u64 [%out], %in;";
    let text = kernel("", body).print(Form::Vector, &Options::new().force_lanes(8)).unwrap();
    let division = text.split("\nblock").find(|block| block.contains("DivUnsigned")).unwrap();
    assert!(!division.contains("cold"), "{text}");
}

#[test]
fn nested_early_exits_that_set_flags_stay_in_vectors() {
    const FLAGS: u32 = 9;
    let each_flag = |level: u32, line: &dyn Fn(u32) -> String| {
        String::from_iter((level * FLAGS..(level + 1) * FLAGS).map(line))
    };
    let nest = |inner: String, level: u32| {
        let clear = each_flag(level, &|flag| format!("mov.u32 %f{flag}, 0;"));
        let set = each_flag(level, &|flag| {
            format!(
                "setp.eq.u32 %p, %x, {flag}; @%p bra JOIN{level}; st.global.u32 [%out], %i; mov.u32 %f{flag}, 1;"
            )
        });
        let keep = each_flag(level, &|flag| format!("st.global.u32 [%out+{}], %f{flag};", 4096 * flag));
        format!("{clear} {set} {inner} JOIN{level}: {keep}")
    };
    for choice in ["ld.global.u32 %x, [%out];", "shr.u32 %x, %i, 3;"] {
        let body = format!(".reg .b32 %f<54>; {choice} {}", (0..6).fold(String::new(), nest));
        let text = kernel("", &body).print(Form::Remarks, &Options::new().force_lanes(16)).unwrap();
        assert!(text.contains("runs 16 threads at a time"), "{text}");
    }
}

#[test]
fn a_warp_that_loads_a_run_fetches_beyond_it() {
    let first_prefetch = |step: u32| {
        let loads: String = (0..4)
            .map(|row| format!("ld.global.u32 %x, [%out+{}]; add.u32 %i, %i, %x;", row * step))
            .collect();
        let text = assembly(&kernel("", &format!("{loads} st.global.u32 [%out], %i;")));
        let line = text.lines().find(|line| line.contains("prefetcht0")).unwrap();
        line.rsplit_once('+').unwrap().1.to_owned()
    };
    assert_eq!([128, 4096].map(first_prefetch), ["800h]", "100h]"]);
}

#[test]
fn a_grid_stride_loop_fetches_a_later_turn() {
    let body = "mov.u32 %x, %nctaid.x; shl.b32 %x, %x, 8;
        AGAIN: mad.wide.s32 %in, %i, 4, %data; st.global.b32 [%in], 0;
        add.s32 %i, %i, %x; setp.lt.s32 %p, %i, 1000000; @%p bra AGAIN;";
    let text = assembly(&kernel("", body));
    let (first_turn, later_turns) = text.split_once("region 1").unwrap();
    let fetches_neighbours =
        |code: &str| code.lines().find(|line| line.contains("prefetcht0")).unwrap().contains("+100h");
    assert_eq!([first_turn, later_turns].map(fetches_neighbours), [true, false], "{text}");
}

/// The width of the first region, the same on every host.
fn lanes(body: &str) -> u32 {
    let text = assembly(&kernel("", body));
    let (_, title) = text.split_once("region 0, ").unwrap();
    title.split_once(' ').unwrap().0.parse().unwrap()
}

#[test]
fn a_loop_that_waits_for_each_step_gets_wide_groups() {
    let chase = "mad.wide.u32 %in, %x, 4, %data; ld.global.u32 %i, [%in]; and.b32 %i, %i, 1; mad.lo.u32 %x, %x, 2, %i;
        setp.lt.u32 %p, %x, 256;";
    let euclid = "mov.b64 %in, {%x, %i}; rem.u32 %x, %i, %x; mov.b64 {%i, _}, %in; setp.ne.u32 %p, %x, 0;";
    for step in [chase, euclid] {
        let body = format!(
            "ld.global.u32 %x, [%out]; AGAIN: {step} @%p bra AGAIN; add.u32 %x, %x, %i; st.global.u32 [%out], %x;"
        );
        assert!(lanes(&body) >= 16, "{step}");
    }
}

#[test]
fn the_benchmark_of_long_double_chains_keeps_16_lanes() {
    let program =
        Input::new().source("k.ptx", include_str!("../benches/kernels/ephemeris_f64.ptx")).check().unwrap();
    assert!(assembly(&program).contains("region 0, 16 lanes"));
}

#[test]
fn rows_that_may_share_a_cache_set_get_at_most_16_lanes() {
    let lanes_for_rows_of = |length: &str| {
        lanes(&format!(
            ".reg .b32 %n, %sum; ld.global.u32 %n, [%data]; mul.lo.u32 %i, %i, {length}; mov.u32 %sum, 0;
            AGAIN: mad.wide.u32 %in, %i, 4, %data; ld.global.u32 %x, [%in]; {}
            add.u32 %i, %i, 1; sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra AGAIN; st.global.u32 [%out], %sum;",
            "fma.rn.f32 %sum, %sum, %x, %x;".repeat(6)
        ))
    };
    assert_eq!(["1000", "1024", "%n"].map(lanes_for_rows_of), [32, 16, 16]);
}

#[test]
fn what_no_thread_writes_is_loaded_before_a_loop() {
    let loads_in_loop = |modifier: &str| {
        let body = format!(
            "mov.u32 %i, 100;
            AGAIN: ld.global{modifier}.f32 %x, [%data+8192]; sub.u32 %i, %i, %x; setp.gt.s32 %p, %i, 0; @%p bra AGAIN;
            st.global.f32 [%out], %i;"
        );
        let text = kernel("", &body).print(Form::Vector, &Options::new().force_lanes(1)).unwrap();
        text.split("\nblock").any(|block| block.contains("+8192") && block.contains("Sub"))
    };
    assert_eq!([".nc", ""].map(loads_in_loop), [false, true]);
}

#[test]
fn a_thread_reads_back_its_own_store_even_with_nc() {
    let body = "mov.u32 %i, 10;
        AGAIN: ld.global.nc.u32 %x, [%out]; add.u32 %x, %x, 1; st.global.u32 [%out], %x;
        sub.u32 %i, %i, 1; setp.ne.u32 %p, %i, 0; @%p bra AGAIN;
        ld.global.nc.u8 %i, [%out+2]; st.global.u8 [%out+3], 7; ld.global.nc.u8 %x, [%out+3];
        add.u32 %x, %x, %i; st.global.u8 [%out+1], %x;";
    for lanes in [1, 8] {
        assert_eq!(run_with(&kernel("", body), &Options::new().force_lanes(lanes), [0; 4]), [0x0700_070a; 4]);
    }
}

#[test]
fn combined_loads_with_nc_do_not_cross_combined_stores() {
    let bytes = "st.global.u8 [%out+1], 7; ld.global.nc.u8 %i, [%out];
        st.global.u8 [%out+2], 9; ld.global.nc.u8 %x, [%out+1];
        add.u32 %x, %x, %i; st.global.u32 [%out], %x;";
    let words = "mad.wide.u32 %in, %i, 16, %data;
        st.global.cg.u32 [%in+4], 7; ld.global.nc.u32 %i, [%in];
        st.global.cg.u32 [%in+8], 9; ld.global.nc.u32 %x, [%in+4];
        add.u32 %x, %x, %i; st.global.u32 [%in], %x;";
    for lanes in [1, 8] {
        let options = Options::new().force_lanes(lanes);
        assert_eq!(run_with(&kernel("", bytes), &options, [0; 4]), [7; 4]);
        assert_eq!(run_with(&kernel("", words), &options, [0; 16])[..], [7, 7, 9, 0].repeat(4));
    }
}

#[test]
fn the_remainder_of_nvccs_loop_makes_all_trips_in_scalar_code() {
    let program =
        Input::new().source("k.ptx", include_str!("ptx/control/unrolled_rows.ptx")).check().unwrap();
    let text = program.print(Form::Vector, &Options::new().force_lanes(1)).unwrap();
    assert_eq!(text.matches("Load.Global").count(), 3, "{text}");
}

#[test]
fn a_remainder_may_end_where_two_counters_meet() {
    let step = "mad.lo.u32 %x, %x, 2, 1;";
    let body = format!(
        ".reg .b32 %n, %rest, %slow, %fast; ld.global.u32 %n, [%out]; mov.u32 %x, 0; setp.lt.s32 %p, %n, 1; @%p bra EXIT;
        and.b32 %rest, %n, 3; setp.eq.u32 %p, %rest, 0; @%p bra MIDDLE; add.u32 %slow, %rest, %n; mov.u32 %fast, %n;
        REST: {step} add.u32 %slow, %slow, 2; add.u32 %fast, %fast, 3; setp.ne.u32 %p, %slow, %fast; @%p bra REST;
        MIDDLE: sub.u32 %i, %n, 1; setp.lt.u32 %p, %i, 3; @%p bra EXIT; sub.u32 %i, %n, %rest;
        MAIN: {step} {step} {step} {step} sub.u32 %i, %i, 4; setp.ne.u32 %p, %i, 0; @%p bra MAIN;
        EXIT: st.global.u32 [%out], %x;"
    );
    assert_eq!(run_with(&kernel("", &body), &Options::new().force_lanes(1), [0, 3, 4, 9]), [0, 7, 15, 511]);
}

#[test]
fn a_ladder_of_divergent_jumps_does_not_get_whole_warps() {
    let jumps: String =
        (0..60).map(|rung| format!("setp.eq.u32 %p, %x, {rung}; @%p bra RUNG{rung};")).collect();
    let rungs: String =
        (0..60).map(|rung| format!("RUNG{rung}: st.global.u32 [%out+{}], %x;", 4096 * rung)).collect();
    let body = format!(
        ".shared .b32 cells[64]; .reg .b32 %own, %other; mov.u32 %own, cells; mad.lo.u32 %own, %i, 4, %own;
        ld.global.u32 %x, [%out]; add.u32 %other, %own, %x;
        AGAIN: st.shared.u32 [%own], %x; ld.shared.u32 %x, [%other]; setp.gt.u32 %p, %x, 99; @%p bra AGAIN;
        {jumps} {rungs}"
    );
    let options = Options::new().target("x86_64-unknown-linux-gnu").cpu("x86-64-v3");
    assert!(!kernel("", &body).print(Form::Regions, &options).unwrap().contains("WholeWarp"));
}

#[test]
fn narrow_rows_get_narrow_groups() {
    let body = "mov.u32 %x, %tid.y; mad.wide.u32 %out, %x, 4096, %out; st.global.u32 [%out], %i;";
    let text = assembly(&kernel("", body));
    let titles: Vec<&str> =
        text.lines().filter_map(|line| line.strip_prefix("kernel k, region 0, ")).collect();
    assert_eq!(titles, ["16 lanes", "8 lanes", "4 lanes", "1 lanes"]);
}

#[test]
fn a_known_mask_needs_no_loop_over_its_lanes() {
    let program = Input::new().source("k.ptx", include_str!("ptx/memory/known_mask.ptx")).check().unwrap();
    let options = Options::new().target("x86_64-unknown-linux-gnu").cpu("x86-64-v3").force_lanes(16);
    let text = program.print(Form::Legal, &options).unwrap();
    assert_eq!(
        [text.matches("Load.Generic").count(), text.matches("Store.Generic").count()],
        [10, 5],
        "{text}"
    );
}

#[test]
fn only_recursion_takes_the_general_form() {
    let is_general = |call: &str| {
        let function = format!(
            ".func (.reg .b32 y) f(.reg .b32 x) {{ .reg .pred p; shr.u32 y, x, 1; setp.ne.u32 p, y, 0; {call} ret; }}"
        );
        let program = kernel(&function, "call (%x), f, (%i); st.global.u32 [%out], %x;");
        remarks(&program).iter().any(|remark| remark.contains("takes the general form"))
    };
    assert!(!is_general(""));
    assert!(is_general("@p call (y), f, (y);"));
}

#[test]
fn a_long_chain_of_logic_fits_the_stack() {
    let chain = "or.b32 %x, %x, %i;".repeat(30_000);
    let body =
        format!("ld.global.u32 %x, [%out]; {chain} and.b32 %x, %x, 0xff000; st.global.u32 [%out], %x;");
    assert_eq!(run(&kernel("", &body), [0x1234, 0, u32::MAX, 0x5000]), [0x1000, 0, 0xff000, 0x5000]);
}

#[test]
fn a_loop_may_have_hundreds_of_exits() {
    let tests: String =
        (0..300).map(|exit| format!("setp.eq.u32 %p, %x, {exit}; @%p bra exit{exit};")).collect();
    let exits: String =
        (0..300).map(|exit| format!("exit{exit}: st.global.u32 [%out], {}; ret;", 2 * exit)).collect();
    let body = format!("ld.global.u32 %x, [%out]; again: {tests} shr.u32 %x, %x, 1; bra again; {exits}");
    assert_eq!(run(&kernel("", &body), [0, 299, 300, 4000]), [0, 598, 300, 500]);
}

#[test]
fn loops_may_nest_hundreds_deep() {
    let heads: String = (0..400).map(|depth| format!("loop{depth}: add.u32 %x, %x, 1;")).collect();
    let tails: String =
        (0..400).rev().map(|depth| format!("setp.lt.u32 %p, %x, 500; @%p bra loop{depth};")).collect();
    let body = format!("ld.global.u32 %x, [%out]; {heads} {tails} st.global.u32 [%out], %x;");
    assert_eq!(run(&kernel("", &body), [0, 100, 101, 1000]), [500, 500, 501, 1400]);
}

#[test]
fn a_long_chain_of_rare_exits_stays_in_vectors() {
    for ending in ["ret;", "bra done;"] {
        let step = |number: u32| {
            format!(
                "fma.rn.f32 %x, %x, %x, %x; abs.f32 %i, %x; setp.lt.f32 %p, %i, 1e9; @%p bra usual{number};
                st.global.u32 [%out+4096], {number}; {ending}
                usual{number}:"
            )
        };
        let steps: String = (0..60).map(step).collect();
        let body = format!("ld.global.f32 %x, [%out]; {steps} done: st.global.f32 [%out], %x;");
        assert!(remarks(&kernel("", &body))[0].contains(" threads at a time"), "{ending}");
    }
}
