//! Shows that the files reach each operation that the back end translates, in each type and at each width.

use libtest_mimic::Failed;
use ptxaot_compiler::{Form, Input, Options};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

/// The operations are read from here, so that a new one cannot be forgotten.
const DEFINITIONS: &str = include_str!("../../src/ir/op.rs");

const WIDTHS: [u32; 5] = [1, 4, 8, 16, 32];

/// The files run with each of these limits on the lanes.
pub const LIMITS: [u32; 3] = [1, 4, 32];

pub fn all_are_reached(files: &[PathBuf], options: &Options) -> Result<(), Failed> {
    let mut reached = BTreeSet::new();
    for path in files {
        let program = Input::new().source("test.ptx", fs::read(path)?).check()?;
        for limit in LIMITS {
            collect(&program.print(Form::Vector, &options.clone().max_lanes(limit))?, &mut reached);
        }
    }
    let missing: Vec<_> = wanted().into_iter().filter(|form| !reached.contains(form)).collect();
    if missing.is_empty() { Ok(()) } else { Err(format!("no file reaches:\n{}", missing.join("\n")).into()) }
}

/// Notes each operation with the types of its first argument and of its result, such as `Truncate b64 b32`.
fn collect(text: &str, reached: &mut BTreeSet<String>) {
    for function in text.split("kernel ").skip(1) {
        let (title, body) = function.split_once('\n').unwrap();
        reached.insert(title.rsplit(", ").next().unwrap().into());
        let type_of = |value: &str| {
            let (_, rest) = body.split_once(&format!("{value}: ")).filter(|_| value.starts_with('v'))?;
            rest.split([' ', ',', ')']).next()
        };
        for (_, instruction) in body.lines().filter_map(|line| line.strip_prefix("    ")?.split_once(": ")) {
            let (result, rest) = instruction.split_once(" = ").unwrap_or(("", instruction));
            let (op, args) = rest.split_once(' ').unwrap_or((rest, ""));
            let parts: Vec<_> = op.split(['.', '+', '-']).collect();
            match parts[..] {
                ["EachLane", name, _, element, ..] => {
                    _ = reached.insert(format!("EachLane {name} {element}"))
                }
                ["LoadLanes" | "StoreLanes", element, ..] => {
                    reached.insert(format!("{} {}", parts[0], element.split('x').next().unwrap()));
                }
                [name, _, element, ..] => _ = reached.insert(format!("{name} {element}")),
                _ => {}
            }
            let name = parts[usize::from(parts[0] == "EachLane")];
            let argument = args.split(", ").find_map(type_of).unwrap_or_default();
            let bare = |name: &str| name.split('(').next().unwrap().to_owned();
            reached.extend([name.into(), bare(name), bare(parts[0]), format!("{name} {result}")]);
            reached.insert(format!("{name} {argument} {result}"));
        }
    }
}

fn wanted() -> Vec<String> {
    let mut forms: Vec<String> = WIDTHS.iter().map(|lanes| format!("{lanes} lanes")).collect();
    for v in ["", "v"] {
        for bits in [32, 64] {
            let ty = format!("{v}b{bits}");
            // Only masks of lanes have their trailing zeros counted.
            let others =
                ["SignExtend", "ZeroExtend", "Truncate", if ty == "b32" { "" } else { "TrailingZeros" }];
            let same = variants("Unary").filter(|name| !others.contains(name));
            forms.extend(same.chain(variants("Binary")).chain(["Select"]).map(|name| format!("{name} {ty}")));
            forms.extend(
                variants("Float").filter(|&name| name != "Round").map(|name| format!("Float{name} {ty}")),
            );
            forms.extend(["NearestEven", "Zero", "Down", "Up"].map(|to| format!("FloatRound({to}) {ty}")));
            // Simplification writes these of vectors as negations of others.
            let remains = |name: &&str| v.is_empty() || !["Ne", "LeSigned", "LtUnsigned"].contains(name);
            forms.extend(variants("Condition").filter(remains).map(|name| format!("{name} {ty} {v}pred")));
            forms.extend(variants("FloatCondition").map(|name| format!("Float{name} {ty} {v}pred")));
            for to in [32, 64] {
                let conversions = variants("Convert").filter(|&name| match name {
                    "FloatToFloat" => to != bits,
                    "HalfToFloat" | "FloatToHalf" => (bits, to) == (32, 32),
                    _ => true,
                });
                forms.extend(conversions.map(|name| format!("{name} {ty} {v}b{to}")));
            }
        }
        forms.extend(["Not", "And", "Or", "Xor"].map(|name| format!("{name} {v}pred")));
        forms.extend(
            [("SignExtend", 64), ("ZeroExtend", 64), ("Truncate", 32)]
                .map(|(name, to)| format!("{name} {v}b{to}")),
        );
    }
    for prefix in ["", "EachLane "] {
        for name in variants("Atomic") {
            let forms_of_name: &[_] = match name {
                "Increment" | "Decrement" => &[("", "B32")],
                "AddFloat" => &[("(Flush)", "B32"), ("(Keep)", "B32"), ("(Keep)", "B64")],
                "CompareAndSwap" => &[("", "U16"), ("", "B32"), ("", "B64")],
                _ => &[("", "B32"), ("", "B64")],
            };
            forms.extend(
                forms_of_name.iter().map(|(mode, element)| format!("{prefix}Atomic{name}{mode} {element}")),
            );
        }
    }
    for access in ["Load", "Store", "LoadLanes", "StoreLanes", "EachLane Load", "EachLane Store"] {
        forms.extend(variants("Element").map(|element| format!("{access} {element}")));
    }
    // Those that stand for a group are covered above, and the vector form has none of the rest.
    let groups = ["Unary", "Binary", "Compare", "Float", "FloatCompare", "Convert", "Atomic", "Packed"];
    let absent = [
        "Constant",
        "Undefined",
        "Parameter",
        "Input",
        "Slot",
        "Get",
        "Set",
        "Call",
        "Meet",
        "Build",
        "Scratch",
        "GuardedDivision",
    ];
    forms.extend(
        variants("Op").filter(|name| !groups.contains(name) && !absent.contains(name)).map(String::from),
    );
    forms
}

fn variants(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    let (_, rest) = DEFINITIONS.split_once(&format!("pub enum {name} {{")).unwrap();
    let lines = rest.split("\n}").next().unwrap().lines().filter_map(|line| line.strip_prefix("    "));
    lines
        .filter(|line| line.starts_with(char::is_uppercase))
        .filter_map(|line| line.split(['(', ',', ' ']).next())
}
