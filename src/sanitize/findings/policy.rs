//! What a user asks of the sanitizer.

use super::Place;
use super::pattern::Pattern;
use std::fmt;
use std::str::FromStr;

/// A family of findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Check {
    /// Accesses that are out of bounds, misaligned or to memory that is gone.
    Memory,
    /// Races between threads and between streams, and missing waits.
    Races,
    /// Uses of uninitialized memory.
    Init,
    /// Faults of barriers and of a warp's collectives.
    Sync,
}

impl Check {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Memory, Self::Races, Self::Init, Self::Sync];

    /// As in `--sanitize=memory`.
    pub fn name(self) -> &'static str {
        ["memory", "races", "init", "sync"][self as usize]
    }
}

impl FromStr for Check {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|check| check.name() == text);
        known.ok_or_else(|| format!("there is no check `{text}`: expected memory, races, init, sync or all"))
    }
}

/// A set of [`Check`]s, written as `memory,races` or `all`. The default has all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checks(u8);

impl Checks {
    pub(crate) const NONE: Self = Self(0);

    /// Whether `check` is among them.
    pub fn has(self, check: Check) -> bool {
        self.0 & Self::from(check).0 != 0
    }
}

impl Default for Checks {
    fn default() -> Self {
        Self((1 << Check::ALL.len()) - 1)
    }
}

impl From<Check> for Checks {
    fn from(check: Check) -> Self {
        Self(1 << check as u8)
    }
}

impl FromStr for Checks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').try_fold(Self::NONE, |checks, name| match name.trim() {
            "all" => Ok(Self::default()),
            name => Ok(Self(checks.0 | Self::from(name.parse::<Check>()?).0)),
        })
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Check::ALL.into_iter().filter(|&check| self.has(check)).map(Check::name);
        f.write_str(&Vec::from_iter(names).join(","))
    }
}

/// Known findings. Each line of its text is `CHECKS:PATTERN`, and `#` starts a comment.
///
/// ```
/// let known: ptxaot_compiler::Suppressions = "races:legacy::*\ninit,sync:blur.cu:40".parse().unwrap();
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Suppressions(Vec<(Checks, Pattern)>);

impl Suppressions {
    pub(super) fn cover(&self, check: Check, names: &[String], places: &[Place]) -> bool {
        self.0.iter().filter(|(checks, _)| checks.has(check)).any(|(_, pattern)| {
            names.iter().any(|name| pattern.names(name)) || places.iter().any(|it| pattern.covers(it))
        })
    }
}

impl FromStr for Suppressions {
    /// It starts with the number of the line and a colon.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rule = |line: &str| match line.split_once(':') {
            Some((checks, pattern)) if !pattern.trim().is_empty() => {
                Ok((checks.parse()?, Pattern(pattern.trim().into())))
            }
            _ => Err("expected checks, a colon and a name or a file, such as `races:reduce`".to_owned()),
        };
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines = text.split(['\n', '\r']).map(|line| without_comment(line).trim());
        let rules = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
        let rules = rules.map(|(number, line)| rule(line).map_err(|why| format!("{number}: {why}")));
        rules.collect::<Result<_, _>>().map(Self)
    }
}

/// A `#` within a word is part of a name, as in that of a lambda.
fn without_comment(line: &str) -> &str {
    let starts_word = |&at: &usize| at == 0 || line[..at].ends_with(char::is_whitespace);
    line.match_indices('#').map(|(at, _)| at).find(starts_word).map_or(line, |at| &line[..at])
}

/// What a [`Sanitizer`](crate::Sanitizer) looks for, and where. The default is everything, everywhere.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Policy {
    pub(crate) checks: Checks,
    kernels: Vec<Pattern>,
    pub(super) suppressions: Suppressions,
    pub(crate) is_detailed: bool,
}

impl Policy {
    /// With [`Check::Memory`] alone, most kernels run as compiled code. Its findings are reported even if it is not among
    /// `checks`, since an invalid access is never made.
    pub fn checks(self, checks: impl Into<Checks>) -> Self {
        Self { checks: checks.into(), ..self }
    }

    /// Adds the kernels of this name, in which `*` stands for any text. If any are added, no others are checked.
    pub fn kernel(mut self, pattern: &str) -> Self {
        self.kernels.push(Pattern(pattern.trim().into()));
        self
    }

    /// These findings fail no launch.
    pub fn suppressions(self, suppressions: Suppressions) -> Self {
        Self { suppressions, ..self }
    }

    /// Whether reports quote each line, and say where the host allocated, copied and freed. The sanitizer then takes
    /// backtraces, and reads source files.
    pub fn detailed(self, is_detailed: bool) -> Self {
        Self { is_detailed, ..self }
    }

    pub(crate) fn covers(&self, kernel: &str) -> bool {
        self.kernels.is_empty() || self.kernels.iter().any(|pattern| pattern.names(kernel))
    }
}
