//! The command line as a whole: subcommands, help, completions and odd names.

use crate::arrays::{floats, with_arrays};
use crate::support::{Folder, Outcome, PTXAOT, SAXPY, module};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

fn subcommands(folder: &Folder) -> Vec<String> {
    let help = folder.shell("ptxaot --help").exits(0).stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    lines
        .map_while(|line| line.split_whitespace().next())
        .filter(|&name| name != "help")
        .map(Into::into)
        .collect()
}

#[test]
fn every_command_has_examples() {
    let folder = Folder::new();
    let names = subcommands(&folder);
    assert!(names.len() >= 5, "{names:?}");
    for name in names.iter().map(String::as_str).chain([""]) {
        let help = folder.shell(&format!("ptxaot {name} --help")).exits(0).stdout;
        let (_, examples) = help.split_once("Example").unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!("ptxaot {name}")), "{help}");
    }
}

#[test]
fn a_file_may_have_the_name_of_a_command() {
    let folder = Folder::new();
    folder.shell("ptxaot saxpy.ptx -o k.o").prints("");
    let object = folder.read("k.o");
    for name in subcommands(&folder) {
        folder.write(&name, SAXPY);
        folder.shell(&format!("rm k.o && ptxaot {name} -o k.o")).prints("");
        assert_eq!(folder.read("k.o"), object, "{name}");
    }
    assert!(folder.shell("ptxaot check --emit ptx").exits(0).stdout.contains(".entry saxpy"));
    folder.shell("ptxaot check check").prints("");
}

#[test]
fn a_misspelt_command_gets_the_right_one() {
    Folder::new().shell("ptxaot inspct saxpy.ptx").exits(2).says("similar").says("'inspect'");
}

#[test]
fn shells_get_completions() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = folder.shell(&format!("ptxaot completions {shell}")).exits(0).stdout;
        assert!(script.contains("inspect") && script.contains("timeout"), "{shell}");
    }
}

#[test]
fn odd_names_work_and_stay_text() {
    let folder = with_arrays();
    let odd = |before: &str, after: &str| {
        [before.as_bytes(), b"a\"$'\\\n\x1b[31m\xc2\x9b\xff", after.as_bytes()].concat()
    };
    let shown = r#"a"$'\\n\u{1b}[31m\u{9b}\xff"#;
    let ptxaot = |words: &str, last: &[&[u8]]| {
        let last = last.iter().map(|word| OsStr::from_bytes(word));
        let outcome = Outcome::of(folder.command(PTXAOT).args(words.split(' ')).args(last));
        let is_text = |text: &str| text.chars().all(|it| it == '\n' || !it.is_control());
        assert!(
            is_text(&outcome.stdout) && is_text(&outcome.stderr),
            "{:?}",
            [&outcome.stdout, &outcome.stderr]
        );
        outcome
    };
    let ptx = odd("", ".ptx");
    let path = folder.path("").join(OsStr::from_bytes(&ptx));
    ptxaot("check", &[&ptx]).exits(1).says(&format!("cannot read {shown}.ptx: "));
    fs::write(&path, module(".entry k() { rett; } // \x1b[2J\u{9b}")).unwrap();
    ptxaot("check", &[&ptx]).exits(1).says(&format!("{shown}.ptx:4:14"));

    fs::write(&path, SAXPY).unwrap();
    assert!(ptxaot("inspect", &[&ptx]).exits(0).stdout.contains(shown));
    let json: serde_json::Value = ptxaot("inspect --json", &[&ptx]).exits(0).stdout.parse().unwrap();
    assert_eq!(json["kernels"][0]["position"]["file"], *String::from_utf8_lossy(&ptx));

    let (run, array) = ("run saxpy.ptx --grid 1 --block 1 s32:1 f32:3 in:x.npy", odd("", ".npy"));
    ptxaot(run, &[&odd("out:", ".npy:f32:4"), b"--print", &array])
        .prints(&format!("{shown}.npy = [3.0, 0.0, 0.0, 0.0]\n"));
    ptxaot(run, &[&odd("inout:", ".npy")]).prints("");
    let saved = fs::read(path.with_extension("npy")).unwrap();
    assert_eq!(saved, floats("(4,)", [6.0, 0.0, 0.0, 0.0]));
    ptxaot(run, &[&odd("", ":1")]).exits(2).says(shown);
}
