//! What the front end accepts, how it links, and every word of what it says when it refuses.

mod containers;
mod limits;
mod linking;
mod reports;
mod selection;

use ptxaot_compiler::{Error, Input, Program};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// Files named `a.ptx`, `b.ptx` and so on, each with three lines of header before its text.
fn input(texts: &[&str]) -> Input {
    let files = ('a'..).zip(texts);
    files.fold(Input::new(), |input, (name, text)| {
        input.source(format!("{name}.ptx"), format!("{HEADER}{text}"))
    })
}

fn check(texts: &[&str]) -> Result<Program, Error> {
    input(texts).check()
}

/// The first line of the report.
fn headline(texts: &[&str]) -> String {
    check(texts).unwrap_err().to_string().lines().next().unwrap().to_owned()
}
