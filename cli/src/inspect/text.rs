//! The report for people.

use crate::terminal::counted;
use ptxaot_compiler::{Global, Location, Parameter, Surveyed, Unsupported};

pub fn report(kernels: &[Surveyed], globals: &[Global]) -> String {
    let mut paragraphs: Vec<_> = kernels.iter().map(kernel).collect();
    if !globals.is_empty() {
        paragraphs.push(format!("variables\n{}", table(globals.iter().map(global).collect(), "  ")));
    }
    let unsupported = match kernels.iter().filter(|kernel| !kernel.unsupported.is_empty()).count() {
        0 => String::new(),
        count => format!(" ({count} not supported)"),
    };
    let (kernels, variables) = (counted(kernels.len(), "kernel"), counted(globals.len(), "variable"));
    paragraphs.push(format!("{kernels}{unsupported}, {variables}\n"));
    paragraphs.join("\n")
}

/// A line for each parameter, counted from 1.
pub fn parameter_table(parameters: &[Parameter], indent: &str) -> String {
    let row = |(index, parameter): (usize, &Parameter)| {
        let ty = if parameter.is_pointer { "pointer" } else { parameter.ty };
        [format!("{}.", index + 1), ty.into(), bytes(parameter.layout.size as usize), parameter.name.into()]
    };
    table(parameters.iter().enumerate().map(row).collect(), indent)
}

fn kernel(surveyed: &Surveyed) -> String {
    let kernel = surveyed.kernel;
    let demangled = kernel.demangled_name();
    let dynamic = if surveyed.uses_dynamic_shared { ", and dynamic (--shared)" } else { "" };
    let facts = [
        ("PTX name", demangled.as_ref().map(|_| kernel.name().into())),
        ("defined", Some(format!("{}, for sm_{}", position(surveyed.location), kernel.architecture()))),
        ("shared", Some(format!("{}{dynamic}", bytes(kernel.static_shared())))),
        ("local", Some(format!("{} for each thread", bytes(kernel.local_size())))),
        ("block", kernel.required_block().map(|block| format!("must be {block}"))),
        ("block", kernel.max_threads().map(|count| format!("at most {}", counted(count as usize, "thread")))),
        ("cluster", kernel.required_cluster().map(|cluster| format!("must be {cluster}"))),
    ];
    let facts = facts.into_iter().filter_map(|(label, fact)| Some([label.into(), fact?])).collect();
    let mut text =
        format!("kernel {}\n{}", demangled.as_deref().unwrap_or(kernel.name()), table(facts, "  "));
    text += &match &kernel.typed_params()[..] {
        [] => "  no parameters\n".into(),
        parameters => format!("  parameters\n{}", parameter_table(parameters, "    ")),
    };
    if !surveyed.unsupported.is_empty() {
        text += "  not supported\n";
        text.extend(surveyed.unsupported.iter().map(unsupported));
    }
    text
}

fn unsupported(Unsupported { message, location, origin, .. }: &Unsupported) -> String {
    let origin = origin.map_or(String::new(), |origin| format!(" (from {}:{})", origin.file, origin.line));
    format!("    {}: {message}{origin}\n", position(*location))
}

fn global(global: &Global) -> [String; 3] {
    let kind = match (global.is_constant(), global.is_managed()) {
        (true, _) => "const",
        (false, true) => "managed",
        (false, false) => "global",
    };
    [kind.into(), bytes(global.size()), super::title(global.name(), global.demangled_name())]
}

fn position(Location { file, line, column }: Location) -> String {
    format!("{file}:{line}:{column}")
}

fn bytes(count: usize) -> String {
    counted(count, "byte")
}

/// Lines up every column. Only the last may be long.
fn table<const COLUMNS: usize>(rows: Vec<[String; COLUMNS]>, indent: &str) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..COLUMNS - 1).map(width).collect();
    let line = |row: &[String; COLUMNS]| {
        let start: String =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect();
        format!("{indent}{start}{}\n", row[COLUMNS - 1])
    };
    rows.iter().map(line).collect()
}
