//! Findings: which are wanted, how they are put together, and how they reach the host.

mod callers;
mod pattern;
mod policy;
mod position;
mod report;

pub use policy::{Check, Checks, Policy, Suppressions};
pub use position::{Listing, Place};
pub use report::{Doer, Editor, Report};

use position::Position;
use std::fmt;

/// One fault of a program, at one place in its source. It displays as a whole report for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// `None` for a failure that ends its launch whatever is checked, such as a trap or a deadlock.
    pub check: Option<Check>,
    /// Its kind, such as "out-of-bounds access".
    pub title: String,
    /// The lines that the report names, in its order. Each is followed by the calls that lead to it.
    pub places: Vec<Place>,
    /// The same for all findings of one kind at one place, in any launch and any process.
    pub identity: String,
    /// Whether the policy's [`Suppressions`] name it.
    pub is_suppressed: bool,
    report: String,
}

/// ASCII's separator of units, which no report holds.
const SEPARATOR: char = '\x1f';

impl Finding {
    /// The finding as text with no NUL, from which another process can [`decode`](Self::decode) it.
    pub fn encode(&self) -> String {
        let Self { check, title, places, identity, is_suppressed, report } = self;
        let check = check.map_or("", Check::name);
        let own = [check, title, identity, &is_suppressed.to_string(), report].map(str::to_owned);
        let places =
            places.iter().flat_map(|it| [it.file.clone(), it.line.to_string(), it.column.to_string()]);
        let fields = own.into_iter().chain(places).map(|field| field.replace([SEPARATOR, '\0'], "?"));
        Vec::from_iter(fields).join(&SEPARATOR.to_string())
    }

    /// Any text that [`encode`](Self::encode) did not give is the report of a failure that has no place.
    pub fn decode(text: &str) -> Self {
        let fields = Vec::from_iter(text.split(SEPARATOR));
        let [check, title, identity, is_suppressed, report, places @ ..] = &fields[..] else {
            let (title, identity, report) = ("failure".into(), text.into(), text.into());
            return Self { check: None, title, places: Vec::new(), identity, is_suppressed: false, report };
        };
        let place = |&[file, line, column]: &[&str; 3]| Place {
            file: file.into(),
            line: line.parse().unwrap_or(0),
            column: column.parse().unwrap_or(0),
        };
        Self {
            check: check.parse().ok(),
            title: (*title).into(),
            places: places.as_chunks().0.iter().map(place).collect(),
            identity: (*identity).into(),
            is_suppressed: *is_suppressed == "true",
            report: (*report).into(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}
