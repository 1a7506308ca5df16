//! The directives at the top of a file: `.version`, `.target` and `.address_size`.

use super::Checked;
use crate::diagnostic::Diagnostic;
use crate::span::Span;
use crate::syntax::{File, Item, Word};

/// Major and minor.
pub type Version = (u32, u32);

const NEWEST_VERSION: Version = (9, 5);
const ARCHITECTURES: &[u32] = &[
    10, 11, 12, 13, 20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 82, 86, 87, 88, 89, 90,
    100, 101, 103, 107, 110, 120, 121,
];
const OPTIONS: &[&str] = &["texmode_unified", "texmode_independent", "debug", "map_f64_to_f32"];

pub struct Header {
    pub version: Version,
    /// The 80 of `sm_80`.
    pub architecture: u32,
    pub maps_f64_to_f32: bool,
    /// Where the file says `.address_size 32`. A file that says nothing may still use 64-bit pointers.
    pub narrow_addresses: Option<Span>,
}

impl Header {
    pub fn read(file: &File, errors: &mut Vec<Diagnostic>) -> Self {
        // After an error, these defaults cause no further ones.
        let mut header = Self {
            version: NEWEST_VERSION,
            architecture: u32::MAX,
            maps_f64_to_f32: false,
            narrow_addresses: None,
        };
        if !matches!(file.items.first(), Some(Item::Version(_))) {
            errors.push(Diagnostic::invalid(file.start, "a PTX module must start with `.version`"));
        }
        let mut has_target = false;
        for (index, item) in file.items.iter().enumerate() {
            let outcome = match *item {
                Item::Version(word) if index > 0 => {
                    Err(Diagnostic::invalid(word.span, "`.version` must come first, and only once")
                        .with_help("to link several modules, give each as a file of its own"))
                }
                Item::Version(word) => version(word).map(|version| header.version = version),
                Item::Target(ref words) => {
                    has_target = true;
                    header.read_target(words)
                }
                Item::AddressSize(32, span) => {
                    header.narrow_addresses = Some(span);
                    Ok(())
                }
                Item::AddressSize(bits, span) if bits != 64 => {
                    Err(Diagnostic::invalid(span, "`.address_size` must be 32 or 64"))
                }
                _ => Ok(()),
            };
            errors.extend(outcome.err());
        }
        if !has_target && !file.items.is_empty() {
            let error = Diagnostic::invalid(file.start, "the module has no `.target`");
            errors.push(error.with_help("add a line such as `.target sm_80` after `.version`"));
        }
        header
    }

    /// In PTX from the future, a word that we do not know may well be valid.
    pub fn unknown_word(&self, error: Diagnostic) -> Diagnostic {
        if self.version <= NEWEST_VERSION {
            return error;
        }
        let (major, minor) = NEWEST_VERSION;
        error.into_unsupported().with_help(format!("ptxaot knows PTX up to version {major}.{minor}"))
    }

    /// sm_1x has no subnormal `.f32` numbers.
    pub fn flushes_f32(&self) -> bool {
        self.architecture < 20
    }

    fn read_target(&mut self, words: &[Word]) -> Checked<()> {
        for word in words {
            self.maps_f64_to_f32 |= word.text == "map_f64_to_f32";
            match architecture(word.text) {
                Some(number) if ARCHITECTURES.contains(&number) || self.version > NEWEST_VERSION => {
                    self.architecture = number;
                }
                None if OPTIONS.contains(&word.text) => {}
                _ => {
                    let known = ARCHITECTURES.iter().map(|number| format!("sm_{number}"));
                    let known = known.chain(OPTIONS.iter().map(|&option| option.to_owned()));
                    let error = Diagnostic::invalid(word.span, format!("unknown target `{word}`"));
                    return Err(error.suggesting(word.text, known));
                }
            }
        }
        if self.architecture == u32::MAX {
            return Err(Diagnostic::invalid(
                words[0].span,
                "`.target` needs an architecture, such as `sm_80`",
            ));
        }
        Ok(())
    }
}

/// Whether ptxaot knows this `.version` and this `.target`.
pub fn is_known(version: Version, architecture: u32) -> bool {
    version <= NEWEST_VERSION && ARCHITECTURES.contains(&architecture)
}

fn version(word: Word) -> Checked<Version> {
    let parts = word.text.split_once('.');
    let version = parts.and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)));
    let version = version.filter(|&version| version >= (1, 0));
    version.ok_or_else(|| Diagnostic::invalid(word.span, "expected a version such as `7.8`"))
}

fn architecture(name: &str) -> Option<u32> {
    let number = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"))?;
    number.strip_suffix(['a', 'f']).unwrap_or(number).parse().ok()
}
