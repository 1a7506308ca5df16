//! Replaces nvcc's options for GPU architectures with ones that keep PTX.

use super::nvcc::take_option;
use super::units::LEAST_CAPABILITY;
use std::collections::BTreeSet;
use std::ffi::OsString;

/// The oldest architecture that CUDA 13 compiles for.
const OLDEST: u32 = 75;

/// With these the output is device code, which should be as it was asked for.
const DEVICE_OUTPUTS: [&str; 4] = ["ptx", "cubin", "ltoir", "optix-ir"];
/// Optimizing at link time leaves no PTX.
const LINK_TIME: [&str; 4] = ["dlto", "dlink-time-opt", "lto", "gen-opt-lto"];

/// Only the architecture whose code the device would run is kept, since each takes as long to compile.
pub fn keep_ptx(arguments: &mut Vec<OsString>) {
    if arguments.iter().any(|argument| is_among(argument, &DEVICE_OUTPUTS)) {
        return;
    }
    arguments.retain(|argument| !is_among(argument, &LINK_TIME));
    take_option(arguments, ["-code", "--gpu-code"]);
    let mut values = take_option(arguments, ["-arch", "--gpu-architecture"]);
    values.extend(take_option(arguments, ["-gencode", "--generate-code"]));

    let mut asked = BTreeSet::new();
    for value in values {
        match parse(&value.to_string_lossy()) {
            Some(architecture) => drop(asked.insert(architecture)),
            // nvcc explains it.
            None => arguments.extend(["-arch".into(), value]),
        }
    }
    let chosen = asked.iter().rfind(|(number, _)| *number <= LEAST_CAPABILITY).or(asked.first());
    // A device link that names no architecture needs machine code for the oldest.
    let is_relocatable =
        arguments.iter().any(|it| is_among(it, &["dc", "device-c", "rdc", "relocatable-device-code"]));
    let for_linking = asked.first().filter(|(number, _)| is_relocatable && *number == OLDEST);
    for (number, suffix) in BTreeSet::from_iter(chosen.into_iter().chain(for_linking)) {
        let name = format!("{number}{suffix}");
        arguments.push(format!("-gencode=arch=compute_{name},code=sm_{name}").into());
        arguments.push(format!("-gencode=arch=compute_{name},code=compute_{name}").into());
    }
}

/// Whether it is one of these options, with any value.
fn is_among(argument: &OsString, names: &[&str]) -> bool {
    let option = argument.to_str().and_then(|text| text.strip_prefix('-'));
    option
        .and_then(|option| option.trim_start_matches('-').split('=').next())
        .is_some_and(|name| names.contains(&name))
}

/// The number and the suffix in `sm_90a`, or in `arch=compute_90a,code=...`.
fn parse(value: &str) -> Option<(u32, String)> {
    let name = value.split_once("arch=").map_or(value, |(_, rest)| rest).split(',').next()?;
    let name = name.trim_matches(['"', '\\']);
    if matches!(name, "native" | "all" | "all-major") {
        return Some((LEAST_CAPABILITY, String::new()));
    }
    let name = ["sm_", "compute_", "lto_"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    let digits = name.trim_end_matches(['a', 'f']);
    Some((digits.parse::<u32>().ok()?.max(OLDEST), name[digits.len()..].to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(line: &str) -> String {
        let mut arguments = line.split(' ').map(OsString::from).collect();
        keep_ptx(&mut arguments);
        arguments.join(" ".as_ref()).into_string().unwrap()
    }

    fn both(name: &str) -> String {
        format!(
            "-gencode=arch=compute_{name},code=sm_{name} -gencode=arch=compute_{name},code=compute_{name}"
        )
    }

    #[test]
    fn the_architecture_that_would_run_keeps_its_ptx() {
        for (options, name) in [
            ("-arch=native", "80"),
            ("-arch sm_90a", "90a"),
            ("--gpu-architecture=compute_52 -code sm_52,sm_60", "75"),
            ("-gencode arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=sm_80 -arch=sm_90", "80"),
            (
                "--generate-code=arch=compute_120,code=[sm_120] -gencode code=lto_86,arch=compute_86 -dlto",
                "86",
            ),
        ] {
            assert_eq!(rewritten(&format!("{options} a.cu")), format!("a.cu {}", both(name)));
        }
        assert_eq!(rewritten("-dc -arch=sm_75 -arch=sm_80"), format!("-dc {} {}", both("75"), both("80")));
    }

    #[test]
    fn the_rest_is_left_to_nvcc() {
        for line in
            ["a.cu", "-cubin -arch=sm_90 a.cu", "a.cu -arch pascal", "-Xptxas -arch=sm_80", "a.cu -arch"]
        {
            assert_eq!(rewritten(line), line);
        }
    }
}
