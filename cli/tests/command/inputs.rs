//! Input in the forms in which people have it.

use crate::support::{ENGINES, Folder, in_project, module};
use std::fs;

const HELLO: &str = include_str!("../../../examples/hello.ptx");
const GREETING: &str = "Hello from warp 0, whose threads add up to 496\n";

fn as_c_string(ptx: &str) -> String {
    let lines: String = ptx.lines().map(|line| format!("\"{}\\n\"\n", line.replace('\t', "\\t"))).collect();
    format!("const char * kernel =\n{lines};\n")
}

#[test]
fn every_form_of_a_file_runs_alike() {
    let folder = Folder::new();
    let forms: [(&str, Vec<u8>); 6] = [
        ("crlf.ptx", HELLO.replace('\n', "\r\n").into()),
        ("bom.ptx", format!("\u{feff}{HELLO}").into()),
        ("nul.ptx", format!("{HELLO}\0").into()),
        ("latin1.ptx", [b"// Andr\xe9\n", HELLO.as_bytes()].concat()),
        ("no newline.txt", HELLO.trim_end().into()),
        ("hello_ptx.h", as_c_string(HELLO).into()),
    ];
    for (name, contents) in forms {
        folder.write(name, contents);
        folder.shell(&format!("ptxaot run '{name}' --grid 1 --block 32")).prints(GREETING);
        folder.shell(&format!("ptxaot run - --grid 1 --block 32 < '{name}'")).prints(GREETING);
    }
}

#[test]
fn an_error_names_its_place_in_the_file_as_given() {
    let folder = Folder::new();
    let ptx = module(".entry k() { bra nowhere; }");
    folder.write("k.h", as_c_string(&ptx));
    folder.write("k.ptx", ptx);
    folder.shell("ptxaot k.h -o k.o").exits(1).says("k.h:5:19");
    folder.shell("ptxaot - -o k.o < k.ptx").exits(1).says("<stdin>:4:18");
}

#[test]
fn machine_code_is_refused_with_advice() {
    let folder = Folder::new();
    let listing = "\tcode for sm_70\n\t\tFunction : k\n        /*0000*/  MOV R1, c[0x0][0x28] ;\n";
    for contents in [listing, "64bit elf: type=2, abi=7, sm=70\nSections:\n"] {
        folder.write("k.txt", contents);
        folder.shell("ptxaot k.txt -o k.o").exits(1).says("GPU machine code").says("nvcc -ptx");
    }
}

#[test]
fn several_files_link() {
    let folder = Folder::new();
    folder.write("library.ptx", module(".visible .func (.reg .u32 y) answer() { mov.u32 y, 42; ret; }"));
    let caller = "
        .extern .func (.reg .u32 y) answer();
        .entry k(.param .u64 out) {
            .reg .u32 %r; .reg .u64 %out;
            call (%r), answer;
            ld.param.u64 %out, [out];
            st.global.u32 [%out], %r;
        }";
    folder.write("k.ptx", module(caller));
    folder.shell("ptxaot k.ptx -o k.o").exits(1).says("answer");
    folder.shell("ptxaot k.ptx library.ptx -o k.o").prints("");
    for engine in ENGINES {
        let launch = format!("--engine {engine} --grid 1 --block 1 out:{engine}.npy:u32:1");
        folder.shell(&format!("ptxaot run k.ptx library.ptx {launch}")).prints("");
        assert!(folder.read(&format!("{engine}.npy")).ends_with(&[42, 0, 0, 0]));
    }
}

/// `expected.tsv` gives the line that each message must name and a word that it must hold, or blanks.
#[test]
fn invalid_files_are_refused() {
    let (folder, bad) = (Folder::new(), in_project("cli/tests/bad"));
    let table = fs::read_to_string(bad.join("expected.tsv")).unwrap();
    for row in table.lines().skip(1) {
        let [file, line, word] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("a bad row: {row}") };
        fs::copy(bad.join(file), folder.path("k.ptx")).unwrap();
        let place = if line.is_empty() { "k.ptx".into() } else { format!("k.ptx:{line}:") };
        let message = folder.shell("ptxaot k.ptx -o k.o").exits(1).stderr.to_lowercase();
        assert!(message.contains(&place) && message.contains(&word.to_lowercase()), "{file}:\n{message}");
        assert!(!folder.path("k.o").exists());
    }
}

#[cfg(unix)]
#[test]
fn endless_input_is_refused() {
    let outcome = Folder::new().shell("ptxaot /dev/zero /dev/zero - -o k.o < /dev/zero");
    outcome.exits(1).says("/dev/zero: the input is larger than 500 MiB");
}
