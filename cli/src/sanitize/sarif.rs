//! Findings as a SARIF 2.1.0 log, which code hosts show beside the lines of a pull request.

use ptxaot_compiler::{Check, Finding};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

/// `subject` is the file that stands for a finding with no line, since GitHub refuses a log if a result has no location.
pub fn log(findings: &[&Finding], subject: &Path) -> String {
    let root = env::current_dir().unwrap_or_default();
    let rules = BTreeMap::from_iter(findings.iter().copied().map(rule));
    let rules = rules.iter().map(|(id, title)| json!({ "id": id, "shortDescription": { "text": title } }));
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

/// Its name, such as `memory/use-after-free`, and its title.
fn rule(finding: &Finding) -> (String, &str) {
    let Some(check) = finding.check.map(Check::name) else {
        return ("failed-launch".into(), "failed launch");
    };
    let words = finding.title.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    (format!("{check}/{}", Vec::from_iter(words).join("-")), &finding.title)
}

fn result(finding: &Finding, root: &Path, subject: &Path) -> Value {
    let mut places = Vec::from_iter(
        finding.places.iter().map(|place| (path_from(root, place.file.as_ref()), place.line, place.column)),
    );
    // A line of the project's own comes first, since no other can be shown.
    places.sort_by_key(|(path, ..)| path.is_absolute());
    let mut locations = Vec::new();
    for location in places.iter().map(|(path, line, column)| location(path, *line, *column)) {
        if !locations.contains(&location) {
            locations.push(location);
        }
    }
    let mut locations = locations.into_iter();
    let first = locations.next().unwrap_or_else(|| location(&path_from(root, subject), 1, 1));
    json!({
        "ruleId": rule(finding).0,
        "level": "error",
        "message": { "text": literal(finding.to_string().trim_start_matches("error: ")) },
        "locations": [first],
        "relatedLocations": Vec::from_iter(locations),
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
    let uri = if path.is_absolute() { format!("file://{uri}") } else { uri };
    let region = json!({ "startLine": line.max(1), "startColumn": column.max(1) });
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}

/// In a message, brackets would start a link and braces a placeholder.
fn literal(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}
