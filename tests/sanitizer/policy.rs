//! Choosing checks and kernels, suppressing findings, and what a detailed report has.

use crate::{allocate, check, launch, load};
use ptxaot_compiler::{Check, Checks, Finding, LaunchOptions, Policy, Sanitizer, Suppressions};
use std::fs;

const SEVERAL: &str = include_str!("faulty/several.ptx");

/// `ptx` has `kernel`. The launch must fail just if some finding is not suppressed.
fn findings(policy: Policy, ptx: &str, kernel: &str, options: &LaunchOptions) -> Vec<Finding> {
    let sanitizer = Sanitizer::with_policy(policy);
    let mut out = allocate(&sanitizer, "out");
    let outcome = launch(&load(&check("several.ptx", ptx), &sanitizer), kernel, options, out.address());
    let findings = sanitizer.take_findings();
    assert_eq!(outcome.is_ok(), findings.iter().all(|finding| finding.is_suppressed));
    findings
}

fn open_checks(policy: Policy) -> Vec<Check> {
    let findings = findings(policy, SEVERAL, "one_of_each", &LaunchOptions::new(2, 64));
    findings.iter().filter(|finding| !finding.is_suppressed).filter_map(|finding| finding.check).collect()
}

#[test]
fn only_the_chosen_checks_and_invalid_accesses_have_findings() {
    assert_eq!(open_checks(Policy::default()), Check::ALL);
    assert_eq!(open_checks(Policy::default().checks(Check::Memory)), [Check::Memory]);
    for check in [Check::Races, Check::Init, Check::Sync] {
        assert_eq!(open_checks(Policy::default().checks(check)), [Check::Memory, check]);
    }
    let checks: Checks = "sync, races".parse().unwrap();
    assert_eq!(open_checks(Policy::default().checks(checks)), [Check::Memory, Check::Races, Check::Sync]);
    assert!("race".parse::<Checks>().unwrap_err().contains("no check `race`"));
}

#[test]
fn suppressions_name_kernels_variables_and_lines() {
    let text =
        "\u{feff}# known\r\n races , memory : one_of_* # for now\r\n\r\ninit:tile\nsync:several.ptx:1\n";
    assert_eq!(open_checks(Policy::default().suppressions(text.parse().unwrap())), [Check::Sync]);
    assert_eq!(open_checks(Policy::default().suppressions("all:several.ptx:14".parse().unwrap())).len(), 3);
    for (text, why) in [("\nraces", "2: expected checks"), ("leak:k", "1: there is no check `leak`")] {
        assert!(text.parse::<Suppressions>().unwrap_err().starts_with(why));
    }
}

#[test]
fn a_suppressed_finding_hides_no_other() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry racing(.param .u64 p) {
            .shared .align 4 .b32 tile[2]; .reg .pred %first; .reg .b32 %t, %s, %v; .reg .b64 %p;
            ld.param.u64 %p, [p]; mov.u32 %t, %tid.x; mad.wide.u32 %p, %t, 4, %p;
            mov.u32 %s, tile; mad.lo.u32 %s, %t, 4, %s; ld.shared.u32 %v, [%s];
            setp.eq.u32 %first, %t, 0; @%first st.shared.u32 [tile+4], 1;
            st.global.u32 [%p], %v;
        }
        .entry astray(.param .u64 p) {
            .shared .align 4 .b32 index; .reg .b32 %v; .reg .b64 %p;
            ld.param.u64 %p, [p]; ld.shared.u32 %v, [index]; and.b32 %v, %v, 1; mad.wide.u32 %p, %v, 4, %p;
            st.global.u32 [%p+1024], 1;
        }";
    for (kernel, cause, effect) in
        [("racing", Check::Races, Check::Init), ("astray", Check::Init, Check::Memory)]
    {
        let open = |known: &str| {
            let policy = Policy::default().suppressions(known.parse().unwrap());
            let findings = findings(policy, ptx, kernel, &LaunchOptions::new(1, 2));
            Vec::from_iter(findings.iter().filter(|it| !it.is_suppressed).filter_map(|it| it.check))
        };
        assert_eq!(open(""), [cause]);
        assert_eq!(open(&format!("{}:{kernel}", cause.name())), [effect]);
    }
}

#[test]
fn a_suppressed_variable_hides_no_other_of_the_same_instruction() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry k(.param .u64 p) {
            .shared .align 4 .b32 a, b; .reg .pred %low; .reg .b32 %t, %a, %b, %s;
            mov.u32 %t, %tid.x; setp.lt.u32 %low, %t, 32; mov.u32 %a, a; mov.u32 %b, b;
            selp.u32 %s, %a, %b, %low; st.shared.u32 [%s], %t;
        }";
    for (known, open) in [("races:a", vec!["`b`"]), ("races:b", vec!["`a`"]), ("races:a\nraces:b", vec![])] {
        let policy = Policy::default().suppressions(known.parse().unwrap());
        let mut findings = findings(policy, ptx, "k", &LaunchOptions::new(1, 64));
        findings.retain(|finding| !finding.is_suppressed);
        assert_eq!(findings.len(), open.len(), "{known}");
        assert!(findings.iter().zip(open).all(|(finding, name)| finding.to_string().contains(name)));
    }
}

#[test]
fn a_kernel_that_is_not_chosen_still_initializes() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry fill(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; st.global.u32 [%p], 7; }
        .entry add(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; red.global.add.u32 [%p], 1; }";
    let sanitizer = Sanitizer::with_policy(Policy::default().kernel("add"));
    let instance = load(&check("k.ptx", ptx), &sanitizer);
    let mut buffers = ["filled", "other"].map(|name| allocate(&sanitizer, name));
    let [filled, other] = buffers.each_mut().map(|buffer| buffer.address());
    for start in [filled as usize, other as usize] {
        sanitizer.allocated_uninitialized("device", start..start + 4);
    }
    // The blocks race.
    launch(&instance, "fill", &LaunchOptions::new(2, 1), filled).unwrap();
    assert!(!sanitizer.has_checked());
    launch(&instance, "add", &LaunchOptions::new(1, 1), filled).unwrap();
    launch(&instance, "add", &LaunchOptions::new(1, 1), other).unwrap_err();
    assert_eq!(buffers[0].contents()[0], 8);
}

#[test]
fn a_kernel_that_is_not_chosen_loses_no_store_in_silence() {
    // The heap keeps it on the interpreter.
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .extern .func free(.param .b64 pointer);
        .entry k(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; st.global.u32 [%p+1024], 7; call free, (0); }";
    let findings = findings(Policy::default().kernel("other"), ptx, "k", &LaunchOptions::new(1, 1));
    assert_eq!(Vec::from_iter(findings.iter().map(|it| &it.title)), ["out-of-bounds access"]);
}

#[test]
fn modules_of_one_name_each_have_their_findings() {
    let sanitizer = Sanitizer::new(0);
    for kernel in ["a", "b", "a"] {
        let ptx = format!(
            ".version 8.0 .target sm_80 .address_size 64
            .entry {kernel}(.param .u64 p) {{ .reg .b64 %p; ld.param.u64 %p, [p]; st.global.u32 [%p], 7; }}"
        );
        launch(&load(&check("k.ptx", &ptx), &sanitizer), kernel, &LaunchOptions::new(1, 1), 0).unwrap_err();
    }
    assert_eq!(sanitizer.take_findings().len(), 2);
}

#[test]
fn a_detailed_report_quotes_its_lines() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("several.cu");
    fs::write(&source, "\r\n".repeat(6) + "\tsum += in[i];\r\n").unwrap();
    let ptx = SEVERAL.replace("several.cu", source.to_str().unwrap());
    let first = |kernel| {
        findings(Policy::default().detailed(true), &ptx, kernel, &LaunchOptions::new(1, 1)).remove(0)
    };
    let finding = first("unrolled");
    assert!(finding.to_string().contains("several.cu:7)\n         7 | sum += in[i];\n"), "{finding}");
    assert_eq!(Finding::decode(&finding.encode()), finding);
    assert!(first("one_of_each").to_string().contains("14 | ld.global.u32 %v, [%out+1024]"));
}

#[test]
fn blocks_that_run_side_by_side_are_checked_against_each_other() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry k(.param .u64 out) {
            .reg .b32 %b; .reg .b64 %p;
            ld.param.u64 %p, [out]; mov.u32 %b, %ctaid.x;
            rem.u32 %b, %b, 199; mad.wide.u32 %p, %b, 4, %p;
            st.global.u32 [%p], %b;
        }";
    let titles = |blocks| {
        let findings = findings(Policy::default(), ptx, "k", &LaunchOptions::new(blocks, 1));
        Vec::from_iter(findings.into_iter().map(|finding| finding.title))
    };
    assert!(titles(199).is_empty());
    assert_eq!(titles(200), ["data race in global memory"]);
}
