//! Objects for each architecture in each format, which no test here can run.

use gimli::UnwindSection;
use object::{Architecture, BinaryFormat, Object, ObjectSection, ObjectSymbol, RelocationFlags, SectionKind};
use object::{elf, macho, pe};
use ptxaot_compiler::{Form, Input, Options, Program};

const KERNELS: &str = include_str!("objects/kernels.ptx");
const ARM_TARGETS: [&str; 3] =
    ["aarch64-unknown-linux-gnu", "aarch64-apple-darwin", "aarch64-pc-windows-msvc"];

fn check(ptx: &str) -> Program {
    Input::new().source("k.ptx", ptx).check().unwrap()
}

/// Checks the object of `target`, whose relocations must be of exactly these types.
fn inspect(target: &str, format: BinaryFormat, relocations: &[u32]) -> Vec<u8> {
    let bytes = check(KERNELS).object("k", &Options::new().target(target)).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let architecture =
        if target.starts_with("x86_64") { Architecture::X86_64 } else { Architecture::Aarch64 };
    assert_eq!((file.format(), file.architecture()), (format, architecture));

    let external: Vec<_> =
        file.symbols().filter(|symbol| symbol.is_global() || symbol.is_undefined()).collect();
    let names: Vec<_> = external.iter().map(|symbol| symbol.name().unwrap()).collect();
    assert_eq!(names, [if format == BinaryFormat::MachO { "_k_module" } else { "k_module" }], "{target}");
    assert!(external[0].is_definition() && external[0].address() % 8 == 0);

    let mut found = Vec::new();
    for section in file.sections() {
        for (_, relocation) in section.relocations() {
            found.push(match relocation.flags() {
                RelocationFlags::Elf { r_type } => r_type,
                RelocationFlags::MachO { r_type, .. } => r_type.into(),
                RelocationFlags::Coff { typ } => typ.into(),
                other => panic!("{other:?} in {target}"),
            });
            // A dynamic linker may bind that name to another library's descriptor.
            assert_ne!(relocation.target(), object::RelocationTarget::Symbol(external[0].index()));
            // Only Windows's loader patches code.
            let patches_code = section.kind() == SectionKind::Text && relocation.size() == 64;
            assert!(format == BinaryFormat::Coff || !patches_code, "{relocation:?} in {target}");
        }
    }
    found.sort_unstable();
    found.dedup();
    assert_eq!(found, relocations, "{target}");
    bytes
}

#[test]
fn elf_objects_are_position_independent_and_need_no_executable_stack() {
    let arm = [
        elf::R_AARCH64_ABS64,
        elf::R_AARCH64_PREL32,
        elf::R_AARCH64_ADR_GOT_PAGE,
        elf::R_AARCH64_LD64_GOT_LO12_NC,
    ];
    for (target, relocations) in [
        ("x86_64-unknown-linux-gnu", &[elf::R_X86_64_64, elf::R_X86_64_PC32, elf::R_X86_64_GOTPCREL][..]),
        ("aarch64-unknown-linux-gnu", &arm),
    ] {
        let bytes = inspect(target, BinaryFormat::Elf, relocations);
        assert!(object::File::parse(&*bytes).unwrap().section_by_name(".note.GNU-stack").is_some());
    }
}

#[test]
fn mach_o_objects_name_their_platform() {
    let x86 = [macho::X86_64_RELOC_UNSIGNED, macho::X86_64_RELOC_GOT].map(u32::from);
    let arm = [
        macho::ARM64_RELOC_UNSIGNED,
        macho::ARM64_RELOC_GOT_LOAD_PAGE21,
        macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12,
    ]
    .map(u32::from);
    for (target, relocations) in [("x86_64-apple-darwin", &x86[..]), ("aarch64-apple-darwin", &arm)] {
        let bytes = inspect(target, BinaryFormat::MachO, relocations);
        let file = object::read::macho::MachOFile64::<object::Endianness>::parse(&*bytes).unwrap();
        let version = file.build_version().unwrap().expect("Apple's linker needs LC_BUILD_VERSION");
        assert_eq!(version.platform.get(file.endian()), macho::PLATFORM_MACOS);
    }
}

#[test]
fn coff_objects_have_only_absolute_and_image_relative_addresses() {
    for target in ["x86_64-pc-windows-msvc", "x86_64-pc-windows-gnu"] {
        inspect(
            target,
            BinaryFormat::Coff,
            &[pe::IMAGE_REL_AMD64_ADDR64, pe::IMAGE_REL_AMD64_ADDR32NB].map(u32::from),
        );
    }
    inspect(
        "aarch64-pc-windows-msvc",
        BinaryFormat::Coff,
        &[pe::IMAGE_REL_ARM64_ADDR32NB, pe::IMAGE_REL_ARM64_ADDR64].map(u32::from),
    );
}

/// The address and the bytes of each function.
fn functions<'a>(file: &object::File<'a>) -> Vec<(u64, &'a [u8])> {
    let regions = file.symbols().filter(|symbol| symbol.name().unwrap().contains(".part"));
    let mut starts: Vec<_> = regions.map(|symbol| symbol.address()).collect();
    starts.sort_unstable();
    assert!(!starts.is_empty());
    let text = file.sections().find(|section| section.kind() == SectionKind::Text).unwrap();
    let ends = starts.iter().copied().skip(1).chain([text.address() + text.size()]);
    let bytes = |start, end| text.data_range(start, end - start).unwrap().unwrap();
    starts.iter().zip(ends).map(|(&start, end)| (start, bytes(start, end))).collect()
}

#[test]
fn elf_objects_claim_control_flow_protection_and_have_landing_pads() {
    let (endbr64, bti_c) = ([0xf3, 0x0f, 0x1e, 0xfa], 0xd503_245f_u32.to_le_bytes());
    for (target, property, features, landing_pad) in [
        ("x86_64-unknown-linux-gnu", elf::GNU_PROPERTY_X86_FEATURE_1_AND, 0b11, endbr64),
        ("aarch64-unknown-linux-gnu", elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, 0b101, bti_c),
    ] {
        let bytes = check(KERNELS).object("k", &Options::new().target(target)).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let note = file.section_by_name(".note.gnu.property").unwrap().data().unwrap();
        assert_eq!(note[16..28], *[property, 4, features].map(u32::to_le_bytes).as_flattened(), "{target}");
        assert!(functions(&file).iter().all(|(_, code)| code.starts_with(&landing_pad)), "{target}");
    }
}

#[test]
fn call_frame_tables_cover_each_function_and_its_returns() {
    let x86 = (gimli::X86_64::RSP, gimli::X86_64::RBP, &[0xc3][..]);
    let arm = (gimli::AArch64::SP, gimli::AArch64::X29, &0xd65f_03c0_u32.to_le_bytes()[..]);
    for (target, (stack_pointer, frame_pointer, ret)) in [
        ("x86_64-unknown-linux-gnu", x86),
        ("x86_64-apple-darwin", x86),
        ("aarch64-unknown-linux-gnu", arm),
        ("aarch64-apple-darwin", arm),
    ] {
        let bytes = check(KERNELS).object("k", &Options::new().target(target)).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let section = file.section_by_name(".eh_frame").unwrap();
        let table = gimli::EhFrame::new(section.data().unwrap(), gimli::LittleEndian);
        let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
        let (mut entries, mut returns) = (table.entries(&bases), 0);
        entries.next().unwrap().expect("the common entry comes first");
        for (start, code) in functions(&file) {
            let Some(gimli::CieOrFde::Fde(entry)) = entries.next().unwrap() else { panic!("{target}") };
            let entry = entry.parse(gimli::EhFrame::cie_from_offset).unwrap();
            // In ELF, a relocation gives the address.
            assert!(file.format() == BinaryFormat::Elf || entry.initial_address() == start, "{target}");
            let mut context = gimli::UnwindContext::new();
            let (mut rows, mut has_frame) = (entry.rows(&table, &bases, &mut context).unwrap(), false);
            while let Some(row) = rows.next_row().unwrap() {
                let gimli::CfaRule::RegisterAndOffset { register, .. } = *row.cfa() else {
                    panic!("{row:?}")
                };
                if has_frame && register == stack_pointer {
                    let [from, to] = [row.start_address(), row.end_address()]
                        .map(|address| (address - entry.initial_address()) as usize);
                    assert_eq!(&code[from..to], ret, "{target}");
                    returns += 1;
                }
                has_frame |= register == frame_pointer;
            }
        }
        assert!(returns > 0, "{target}");
    }
}

#[test]
fn windows_unwind_codes_undo_the_frame_record_last() {
    let x64_push_rbp = [1, 0x50];
    let arm64_set_fp_and_save_fplr = [0xe1, 0x81, 0xe4];
    for target in ["x86_64-pc-windows-msvc", "aarch64-pc-windows-msvc"] {
        let bytes = check(KERNELS).object("k", &Options::new().target(target)).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let [pdata, xdata] =
            [".pdata", ".xdata"].map(|name| file.section_by_name(name).unwrap().data().unwrap());
        let record = |entry: &[u8]| &xdata[u32::from_le_bytes(*entry.last_chunk().unwrap()) as usize..];
        if target.starts_with("x86_64") {
            assert_eq!(pdata.len() / 12, functions(&file).len());
            for record in pdata.chunks(12).map(record) {
                assert!(record[..4 + 2 * usize::from(record[2])].ends_with(&x64_push_rbp), "{record:x?}");
            }
        } else {
            assert!(!pdata.is_empty());
            for record in pdata.chunks(8).map(record) {
                let codes = &record[4..][..4 * usize::from(record[3] >> 3)];
                assert!(codes.windows(3).any(|codes| codes == arm64_set_fp_and_save_fplr), "{codes:x?}");
            }
        }
    }
}

#[test]
fn a_variable_that_the_format_cannot_hold_is_refused_at_its_line() {
    let object = |target: &str, align: u32, size: u64| {
        let ptx =
            format!(".version 7.0 .target sm_70 .address_size 64\n.global .align {align} .b8 v[{size}];");
        check(&ptx).object("k", &Options::new().target(target)).map_err(|error| error.to_string())
    };
    for (target, most) in
        [("x86_64-pc-windows-msvc", 8192), ("x86_64-apple-darwin", 4096), ("aarch64-apple-darwin", 16384)]
    {
        let bytes = object(target, most, 1).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        assert!(file.sections().any(|section| section.align() == u64::from(most)), "{target}");
        let error = object(target, 2 * most, 1).unwrap_err();
        assert!(error.contains("k.ptx:2") && error.contains(&format!("at most {most}")), "{error}");
    }
    let error = object("x86_64-pc-windows-msvc", 1, 5 << 30).unwrap_err();
    assert!(error.contains("k.ptx:2") && error.contains("2 GiB"), "{error}");
}

/// The code of a kernel that has an address in `%at` which differs from thread to thread.
fn assembly(body: &str, options: &Options) -> String {
    let ptx = format!(
        ".version 8.0 .target sm_80 .address_size 64
        .extern .func free(.param .b64 pointer);
        .entry k(.param .u64 data) {{
            .reg .b32 %i, %x, %r<1200>; .reg .b64 %data, %at, %d<40>;
            ld.param.u64 %data, [data];
            mov.u32 %i, %tid.x;
            mad.wide.u32 %at, %i, 4, %data;
            {body}
        }}"
    );
    check(&ptx).print(Form::Asm, options).unwrap()
}

/// Keeps `count` values alive across a call.
fn crowded(register: &str, bits: u32, count: usize, options: &Options) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let loads = each(&|i| format!("ld.global.b{bits} {register}{i}, [%at+{}];", 256 * i));
    let stores = each(&|i| format!("st.global.b{bits} [%at+{}], {register}{i};", 512 * i));
    assembly(
        &format!("{loads} {{ .param .b64 p; st.param.b64 [p], %at; call free, (p); }} {stores}"),
        options,
    )
}

#[test]
fn the_platform_register_of_aarch64_is_left_alone() {
    for target in ARM_TARGETS {
        let code = crowded("%d", 64, 40, &Options::new().target(target).max_lanes(1));
        let uses = |name| code.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
        assert!(uses("x19") && uses("x28") && !uses("x18") && !uses("w18"), "{target}:\n{code}");
    }
}

#[test]
fn windows_code_follows_its_calling_convention() {
    // There these registers belong to the caller, and elsewhere they do not.
    for (target, is_windows) in [("x86_64-pc-windows-msvc", true), ("x86_64-apple-darwin", false)] {
        let code = crowded("%d", 64, 40, &Options::new().target(target).max_lanes(1));
        let prologue = code.split("block0:").next().unwrap();
        assert_eq!(
            ["%rsi", "%rdi"].map(|name| prologue.contains(name)),
            [is_windows; 2],
            "{target}:\n{code}"
        );
    }
}

#[test]
fn frames_of_several_pages_probe_the_stack() {
    for (target, probe) in
        [("x86_64-pc-windows-msvc", "subq $0x1000, %rsp"), ("aarch64-pc-windows-msvc", "sub sp, sp, #4096")]
    {
        let code = crowded("%r", 32, 1200, &Options::new().target(target).max_lanes(1));
        let prologue = code.split("block0:").next().unwrap();
        assert!(prologue.contains(probe) || prologue.contains("stack_probe_loop"), "{target}:\n{prologue}");
    }
}

/// An emulator on x86-64 would run the code correctly without them.
#[test]
fn aarch64_has_an_ordering_instruction_for_each_ordered_access() {
    const ORDERING: [&str; 5] = ["ldar", "stlr", "dmb ish", "atomic_rmw", "atomic_cas"];
    let cases: [(&str, &[&str]); _] = [
        ("ld.global.u32 %x, [@]; st.global.u32 [@+4], %x;", &[]),
        ("ld.volatile.shared.u32 %x, [@]; st.volatile.shared.u32 [@+4], %x;", &[]),
        ("ld.volatile.global.u32 %x, [@];", &["ldar"]),
        ("ld.relaxed.gpu.u8 %x, [@];", &["ldar"]),
        ("ld.acquire.sys.global.u32 %x, [@];", &["ldar"]),
        ("st.volatile.u32 [@], %i;", &["stlr"]),
        ("st.relaxed.gpu.global.u16 [@], %i;", &["stlr"]),
        ("st.release.gpu.global.u64 [@], %at;", &["stlr"]),
        ("membar.gl;", &["dmb ish"]),
        ("fence.acq_rel.sys;", &["dmb ish"]),
        ("fence.sc.gpu;", &["dmb ish"]),
        ("atom.global.cas.b32 %x, [@], 0, %i;", &["atomic_cas"]),
        ("red.global.add.f32 [@], %i;", &["atomic_cas"]),
    ];
    for (body, expected) in cases {
        for (address, lanes) in [("%at", 1), ("%at", 32), ("%data", 1), ("%data", 32)] {
            // The arithmetic makes vectors worth while.
            let body = "fma.rn.f32 %i, %i, %i, %i;".repeat(60)
                + &body.replace('@', address)
                + "st.global.u32 [%at+64], %i;";
            let code = assembly(&body, &Options::new().target(ARM_TARGETS[0]).max_lanes(lanes));
            let found: Vec<_> = ORDERING.into_iter().filter(|name| code.contains(name)).collect();
            assert_eq!(found, expected, "{body}\n{code}");
            assert!(lanes == 1 || code.contains(".4s"), "{body}\n{code}");
        }
    }
}
