//! Findings as a SARIF 2.1.0 log, which code hosts show beside the lines of a pull request.

use ptxaot_compiler::{Check, Finding};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

/// `subject` is the file that stands for a finding with no line, since GitHub refuses a log if a result has no location.
pub fn log(findings: &[&Finding], subject: &Path) -> String {
    let root = env::current_dir().unwrap_or_default();
    let rules = BTreeMap::from_iter(findings.iter().map(|finding| (rule_id(finding), rule(finding))));
    let rules = rules.into_values();
    let tool =
        json!({ "name": "ptxaot", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules) });
    let results = Vec::from_iter(findings.iter().map(|finding| result(finding, &root, subject)));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": tool }, "columnKind": "unicodeCodePoints", "results": results }],
    });
    format!("{log:#}\n")
}

/// Such as `memory/use-after-free`.
fn rule_id(finding: &Finding) -> String {
    let Some(check) = finding.check.map(Check::name) else { return "failed-launch".into() };
    let words = finding.title.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    format!("{check}/{}", Vec::from_iter(words).join("-"))
}

/// GitHub requires each of these texts.
fn rule(finding: &Finding) -> Value {
    let description = match finding.check {
        Some(Check::Memory) => "An address is out of bounds or misaligned, or its memory is gone.",
        Some(Check::Races) => "Two accesses use the same memory, one writes it, and nothing orders them.",
        Some(Check::Init) => "A result depends on memory that nothing has written.",
        Some(Check::Sync) => "Threads do not agree at a barrier or at a warp's collective.",
        _ => "A kernel has not run to its end.",
    };
    let (title, help) = match finding.check.map(Check::name) {
        Some(check) => (
            &*finding.title,
            format!(
                "To silence a known finding, add `{check}:KERNEL` or `{check}:FILE:LINE` to the file of `--suppressions`."
            ),
        ),
        None => ("failed launch", "A trap, a failed assertion or a deadlock cannot be suppressed.".into()),
    };
    json!({
        "id": rule_id(finding),
        "shortDescription": { "text": title },
        "fullDescription": { "text": description },
        "help": { "text": help },
    })
}

fn result(finding: &Finding, root: &Path, subject: &Path) -> Value {
    let mut places = Vec::new();
    for place in finding.places.iter().map(|it| (path_from(root, it.file.as_ref()), it.line, it.column)) {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    // A line of the project's own comes first, since no other can be shown.
    places.sort_by_key(|(path, ..)| path.is_absolute());
    let mut places = places.into_iter();
    let (path, line, column) = places.next().unwrap_or_else(|| (path_from(root, subject), 1, 1));

    let (mut message, mut related) = (literal(finding.to_string().trim_start_matches("error: ")), Vec::new());
    for (id, (path, line, column)) in (1..).zip(places) {
        // GitHub shows a related location only where the message links to it.
        message += &format!("\nsee [{}:{line}]({id})", literal(&path.to_string_lossy()));
        related.push(json!({ "id": id, "physicalLocation": location(&path, line, column) }));
    }
    json!({
        "ruleId": rule_id(finding),
        "level": "error",
        "message": { "text": message },
        "locations": [{ "physicalLocation": location(&path, line, column) }],
        "relatedLocations": related,
    })
}

/// Relative, if the file is under `root`.
fn path_from(root: &Path, file: &Path) -> PathBuf {
    let path = fs::canonicalize(file).unwrap_or_else(|_| file.into());
    let path = path.strip_prefix(root).unwrap_or(&path);
    path.components().filter(|&part| part != Component::CurDir).collect()
}

fn location(path: &Path, line: u32, column: u32) -> Value {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    let escaped = |&byte: &u8| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
    let uri: String = path.as_os_str().as_encoded_bytes().iter().map(escaped).collect();
    let artifact = match path.is_absolute() {
        true => json!({ "uri": format!("file://{uri}") }),
        false => json!({ "uri": uri, "uriBaseId": "%SRCROOT%" }),
    };
    // A place is only a point, but GitHub requires an end.
    let (line, column) = (line.max(1), u64::from(column.max(1)));
    let region =
        json!({ "startLine": line, "startColumn": column, "endLine": line, "endColumn": column + 1 });
    json!({ "artifactLocation": artifact, "region": region })
}

/// In a message, brackets would start a link and braces a placeholder.
fn literal(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}
