//! Pins what each pass, each shape rule and legalization make of a tiny kernel.
//!
//! ```text
//! INSTA_UPDATE=always cargo test --test snapshots    # accepts all changes, for `git diff` to show
//! ```
//!
//! A snapshot shows the earliest form in which its effect appears, and of the later forms only an excerpt.

mod excerpt;
mod legalization;
mod matrices;
mod passes;
mod shapes;
mod speed;

use libtest_mimic::{Arguments, Trial};
use ptxaot_compiler::{Form, Input, Options, Program};
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut trials = passes::trials();
    trials.extend(shapes::trials());
    trials.extend(legalization::trials());
    trials.extend(matrices::trials());
    trials.extend(speed::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// The same on every host.
fn options(lanes: u32) -> Options {
    Options::new().target("x86_64-unknown-linux-gnu").cpu("x86-64-v3").force_lanes(lanes)
}

/// Statements of PTX. They start with `%i`, the thread's index, `%n`, a uniform number, and `%data`, a pointer.
/// `%own` is the thread's word of shared memory. `keep.b32 %x` stands for a store of `%x` to a place of its own.
#[derive(Clone, Copy)]
struct Kernel(&'static str);

impl Kernel {
    fn program(self) -> Program {
        let mut body = String::new();
        for (index, statement) in self.0.split_inclusive(';').enumerate() {
            match statement.trim().strip_prefix("keep").and_then(|rest| rest.split_once(' ')) {
                Some((ty, value)) => body += &format!("st.global{ty} [%data+{}], {value}", 16 * index),
                None => body += statement,
            }
        }
        let ptx = format!(
            ".version 7.8 .target sm_80 .address_size 64
            .entry k(.param .u64 data, .param .u32 n) {{
                .reg .pred %p; .reg .b16 %h; .reg .b32 %i, %n, %own, %x, %y, %z; .reg .b64 %data, %d;
                ld.param.u64 %data, [data]; ld.param.u32 %n, [n]; mov.u32 %i, %tid.x;
                .shared .b32 words[1032]; mov.u32 %own, words; mad.lo.u32 %own, %i, 4, %own;
                {body}
            }}"
        );
        Input::new().source("k.ptx", ptx).check().unwrap_or_else(|error| panic!("{error}"))
    }

    fn print(self, form: Form, options: &Options) -> String {
        self.program().print(form, options).unwrap_or_else(|error| panic!("{error}"))
    }

    /// A test that compares `text` with `expected/GROUP-NAME.snap`, which also quotes the kernel.
    fn trial(self, group: &str, name: &str, text: impl FnOnce() -> String + Send + 'static) -> Trial {
        let file = format!("{group}-{name}");
        Trial::test(format!("{group}::{name}"), move || {
            let source: Vec<&str> = self.0.lines().map(str::trim).collect();
            let snapshot = format!("{}\n\n{}", source.join("\n"), excerpt::renumbered(&text()));
            insta::with_settings!(
                { snapshot_path => "expected", prepend_module_to_snapshot => false, omit_expression => true },
                { insta::assert_snapshot!(file, snapshot) }
            );
            Ok(())
        })
    }
}
