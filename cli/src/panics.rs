//! Reports a panic as what it is: a fault of ptxaot, and not of the user.

use crate::terminal::harmless;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};
use std::panic::{self, PanicHookInfo};
use std::sync::Once;

pub fn report_briefly() {
    panic::set_hook(Box::new(|info| {
        // Workers often meet the same fault together.
        static FIRST: Once = Once::new();
        FIRST.call_once(|| {
            let _ = writeln!(io::stderr(), "{}{}", crate::progress::erase(), harmless(&report(info)));
        });
    }));
}

fn report(info: &PanicHookInfo) -> String {
    let cause = info.payload_as_str().and_then(|text| text.lines().next()).unwrap_or("no cause was given");
    let place = info.location().map_or(String::new(), |place| format!(" at {place}"));
    let mut text = format!(
        "error: internal error: {cause:.300}\n\
         note: this is a fault in ptxaot {}{place}, not in your input. Please report it with the command and its files",
        env!("CARGO_PKG_VERSION")
    );
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        text += &format!("\n{backtrace}");
    }
    text
}

#[cfg(test)]
mod tests {
    use crate::isolated::isolated;

    #[test]
    fn panics_on_many_threads_make_one_short_report() {
        let (_, report) = isolated(|| {
            super::report_briefly();
            let workers = [(); 3].map(|()| std::thread::spawn(|| panic!("no such value\nin a long dump")));
            assert!(workers.into_iter().all(|worker| worker.join().is_err()));
        });
        let [error, note] = report.lines().collect::<Vec<_>>()[..] else { panic!("{report}") };
        assert_eq!(error, "error: internal error: no such value");
        assert!(note.contains("a fault in ptxaot") && note.contains("panics.rs"), "{note}");
    }
}
