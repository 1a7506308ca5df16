//! Which PTX is taken when a module has several.

use crate::wrap::{Entry, elf, fatbin};
use crate::{input, kernels, report, sample};
use ptxaot_compiler::{Input, Outline};

const SUPPORTED: &str = ".entry k() { ret; }";
const UNSUPPORTED: &str = ".entry k() { .reg .u64 t; .reg .u32 r; txq.channel_order.b32 r, [t]; }";

fn version(architecture: u32, body: &str) -> Entry {
    Entry::ptx((8, 8), architecture, body)
}

/// The `.target` of each module that is taken.
fn targets(input: &Input) -> Vec<String> {
    input.text().unwrap().lines().filter_map(|line| line.strip_prefix(".target ")).map(String::from).collect()
}

#[test]
fn the_newest_is_taken() {
    assert_eq!(targets(&input(fatbin(&[75, 90, 80].map(|it| version(it, SUPPORTED))))), ["sm_90"]);
    assert_eq!(targets(&input(sample("saxpy_two_ptx.fatbin"))), ["sm_90a"]);
    assert_eq!(targets(&input(sample("saxpy_concat.fatbin"))), ["sm_100f"]);
    assert_eq!(targets(&input(sample("units_cuobjdump.txt"))), ["sm_90", "sm_90"]);
}

#[test]
fn a_preferred_target_is_a_ceiling_if_it_can_be() {
    let bytes = fatbin(&[75, 90, 80].map(|it| version(it, SUPPORTED)));
    for (preferred, taken) in [(80, "sm_80"), (89, "sm_80"), (79, "sm_75"), (50, "sm_75"), (120, "sm_90")] {
        assert_eq!(targets(&input(bytes.clone()).prefer_target(preferred)), [taken]);
    }
    assert_eq!(targets(&input(sample("saxpy_concat.fatbin")).prefer_target(90)), ["sm_90a"]);
}

#[test]
fn ptx_from_the_future_is_the_last_resort() {
    let future = Entry::ptx((12, 0), 150, SUPPORTED);
    for newer in [future.clone(), Entry::ptx((12, 0), 90, SUPPORTED), version(150, SUPPORTED)] {
        assert_eq!(targets(&input(fatbin(&[newer, version(80, SUPPORTED)]))), ["sm_80"]);
    }
    assert_eq!(kernels(&input(fatbin(&[future])).check().unwrap()), ["k"]);
}

#[test]
fn each_module_falls_back_by_itself_with_a_warning() {
    let falls = fatbin(&[
        version(100, "?"),
        version(90, UNSUPPORTED),
        version(80, SUPPORTED),
        version(75, SUPPORTED),
    ]);
    let stays = fatbin(&[version(90, ".entry other() { ret; }"), version(80, "")]);
    for skip in [false, true] {
        let input = input(elf(&[&falls, &stays])).skip_unsupported(skip);
        assert_eq!(targets(&input), ["sm_80", "sm_90"]);
        assert_eq!(
            input.check().unwrap().warnings(),
            "warning: in[module 1, sm_100] is not fully supported, so in[module 1, sm_80] is used"
        );
    }
}

#[test]
fn a_large_module_falls_back_too() {
    let filler = String::from_iter((0..3000).map(|n| format!(".entry filler{n}() {{ {:80} }}\n", "ret;")));
    for (newer, taken) in [(SUPPORTED, 90), (UNSUPPORTED, 80), (".entry k() { unheard_of; }", 80)] {
        let bytes = fatbin(&[(90, newer), (80, SUPPORTED)].map(|(sm, k)| version(sm, &(filler.clone() + k))));
        let outline = Outline::new(&[("in", &bytes)], 90, |text| Box::new(text.to_vec())).unwrap();
        assert_eq!(outline.architecture(), taken);
        assert_eq!(kernels(&outline.program_with("k").unwrap()), ["k"]);
    }
}

#[test]
fn only_the_selected_kernels_need_support() {
    let newer = version(90, &format!("{UNSUPPORTED} .entry wanted() {{ ret; }}"));
    let bytes = fatbin(&[newer, version(80, ".entry wanted() { ret; }")]);
    assert_eq!(targets(&input(bytes).kernel("wanted")), ["sm_90"]);
}

#[test]
fn if_none_is_supported_the_least_bad_is_taken() {
    let twice = format!("{UNSUPPORTED}\n{}", UNSUPPORTED.replace(" k(", " k2("));
    let bytes = fatbin(&[version(100, &twice), version(90, UNSUPPORTED), version(80, UNSUPPORTED)]);
    assert!(report(bytes.clone()).contains("--> in[sm_90]:4:"));
    assert_eq!(targets(&input(bytes).skip_unsupported(true)), ["sm_90"]);
}
