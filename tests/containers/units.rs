//! Several translation units in one input, whose names repeat.

use crate::wrap::{Entry, archive, elf, fatbin, object};
use crate::{input, instances, kernels, report, sample, stored};
use object::BinaryFormat;
use ptxaot_compiler::{Input, Outline, Program};

const FILL: &str = "_Z4fillIiEvPT_S0_";

/// Each unit's kernel sees its own `static` variable, and the template's kernel is there once.
#[track_caller]
fn assert_both_units(program: &Program) {
    assert_eq!(kernels(program).iter().filter(|name| name.contains(FILL)).count(), 1);
    let counts: Vec<_> = kernels(program).into_iter().filter(|name| name.contains("count")).collect();
    for instance in instances(program) {
        assert_eq!([stored(&instance, "first"), stored(&instance, "second")], [20, 40]);
        let mut counted: Vec<_> = counts.iter().map(|name| stored(&instance, name)).collect();
        counted.sort_unstable();
        assert_eq!(counted, [10, 20]);
    }
}

#[test]
fn whole_programs_keep_their_own_definitions() {
    let [first, second] = ["first.fatbin", "second.fatbin"].map(sample);
    for input in [
        input(elf(&[&first, &second])),
        input(archive(&[("first.o", &elf(&[&first])), ("second.o", &elf(&[&second]))])),
        input(sample("units_cuobjdump.txt")),
        Input::new().source("first", first).source("second", second),
    ] {
        let program = input.check().unwrap();
        assert_both_units(&program);
        assert!(
            program.warnings().ends_with("has a kernel whose name is taken, so it is called `_Z5countPi.2`")
        );
    }
}

#[test]
fn an_outline_loses_no_renamed_kernel() {
    let outline = |linkage: &str| {
        let body = format!("{linkage} .entry k() {{ ret; }} // {}", "x".repeat(200 << 10));
        let unit = fatbin(&[Entry::ptx((8, 8), 80, &body)]);
        Outline::new(&[("in", &elf(&[&unit, &unit]))], 80, |text| Box::new(text.to_vec()))
    };
    assert!(outline(".visible").is_none());
    assert_eq!(outline(".weak").unwrap().kernels(), ["k"]);
}

#[test]
fn an_outline_knows_the_children_whose_addresses_another_kernel_takes() {
    let ptx = format!(
        ".version 8.0 .target sm_80 .address_size 64
        .extern .func (.param .b32 error) cudaLaunchDeviceV2(.param .b64 buffer, .param .b64 stream);
        .entry child() {{ ret; }}
        .entry chooser() {{ .reg .b64 %kernel; mov.u64 %kernel, child; }}
        .entry parent() {{ .reg .b32 %error; call (%error), cudaLaunchDeviceV2, (0, 0); }} // {}",
        "x".repeat(300 << 10)
    );
    let outline = Outline::new(&[("in", ptx.as_bytes())], 80, |text| Box::new(text.to_vec())).unwrap();
    assert_eq!(kernels(&outline.program_with("child").unwrap()), ["child"]);
    assert_eq!(kernels(&outline.program_with("parent").unwrap()), ["child", "chooser", "parent"]);
}

#[test]
fn a_renamed_kernel_can_be_selected() {
    let library = elf(&[&sample("first.fatbin"), &sample("second.fatbin")]);
    let program = input(library.clone()).kernel("_Z5countPi.2").check().unwrap();
    assert_eq!(instances(&program).map(|instance| stored(&instance, "_Z5countPi.2")), [20, 20]);
    assert!(program.c_header("k").unwrap().contains(" k_launch__Z5countPi_2("));
    let ambiguous = input(library).kernel("count").check().unwrap_err().to_string();
    assert!(ambiguous.contains("count(int*)  [_Z5countPi.2]"), "{ambiguous}");
}

#[test]
fn separately_compiled_units_link() {
    let [first, second, linked] = ["first_dc.fatbin", "second_dc.fatbin", "linked_debug.cubin"].map(sample);
    let linked_fatbin =
        fatbin(&[Entry { kind: 2, architecture: 80, payload: linked.clone(), ..Entry::default() }]);
    let sections = [(".nv_fatbin", &[&linked_fatbin[..]][..]), ("__nv_relfatbin", &[&first, &second])];
    for bytes in [object(BinaryFormat::Elf, &sections), linked] {
        let program = input(bytes).check().unwrap();
        assert_both_units(&program);
        assert_eq!(program.warnings(), "");
    }
}

fn unit(body: &str) -> Vec<u8> {
    fatbin(&[Entry::ptx((8, 0), 80, body)])
}

#[test]
fn an_import_gets_the_first_export_and_a_later_unit_keeps_its_own() {
    let reader = |name| {
        format!(
            ".entry {name}(.param .u64 out) {{ .reg .u64 p; .reg .u32 r;
             ld.param.u64 p, [out]; ld.global.u32 r, [x]; st.u32 [p], r; }}"
        )
    };
    let importer = unit(&format!(".extern .global .u32 x; {}", reader("imports")));
    let first = unit(".visible .global .u32 x = 1;");
    let second = unit(&format!(".visible .global .u32 x = 2; {}", reader("owns")));
    for instance in instances(&input(elf(&[&importer, &first, &second])).check().unwrap()) {
        assert_eq!([stored(&instance, "imports"), stored(&instance, "owns")], [1, 2]);
    }
}

#[test]
fn a_module_without_ptx_is_a_warning() {
    let program = input(elf(&[&sample("saxpy_no_ptx.fatbin"), &sample("first.fatbin")])).check().unwrap();
    assert_eq!(program.warnings(), "warning: in has a module with no PTX, whose kernels are left out");
}

#[test]
fn machine_code_beside_separately_compiled_units_is_not_lost() {
    let units = ["first_dc.fatbin", "second_dc.fatbin"].map(sample);
    let beside_units = |name| {
        let beside = sample(name);
        let sections = [(".nv_fatbin", &[&beside[..]][..]), ("__nv_relfatbin", &[&units[0], &units[1]])];
        input(object(BinaryFormat::Elf, &sections)).check().unwrap()
    };
    assert!(kernels(&beside_units("saxpy_lineinfo.fatbin")).contains(&"saxpy"));
    for name in ["saxpy_no_ptx.fatbin", "saxpy_lto.fatbin"] {
        assert!(beside_units(name).warnings().ends_with("whose kernels are left out"), "{name}");
    }
}

#[test]
fn an_error_names_the_container_and_the_member() {
    let (good, bad) = (unit(""), unit(".entry k() {\nbra nowhere; }"));
    assert!(report(bad.clone()).contains("--> in[sm_80]:5:5"));
    assert!(report(archive(&[("k.o", &elf(&[&good, &bad]))])).contains("--> in(k.o)[module 2, sm_80]:5:5"));
    let listing = String::from_utf8(sample("saxpy_cuobjdump.txt")).unwrap().replace("ret;", "bra nowhere;");
    let line = 1 + listing.lines().position(|line| line.contains("nowhere")).unwrap();
    assert!(report(listing).contains(&format!("--> in:{line}:5")));
}
