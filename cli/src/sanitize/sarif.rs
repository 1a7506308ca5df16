//! Findings as a SARIF 2.1.0 log, which code hosts show beside the lines of a pull request.

use ptxaot_compiler::{Check, Finding, Place};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

pub fn log(findings: &[Finding]) -> String {
    let root = env::current_dir().unwrap_or_default();
    let rules = BTreeMap::from_iter(findings.iter().map(rule));
    let rules = rules.iter().map(|(id, title)| json!({ "id": id, "shortDescription": { "text": title } }));
    let tool =
        json!({ "name": "ptxaot", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules) });
    let results = Vec::from_iter(findings.iter().map(|finding| result(finding, &root)));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": tool }, "results": results }],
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

fn result(finding: &Finding, root: &Path) -> Value {
    let mut places = Vec::new();
    for place in finding.places.iter().map(|place| (path_from(root, &place.file), place)) {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    // A line of the project's own comes first, since no other can be shown.
    places.sort_by_key(|(path, _)| path.is_absolute());
    let mut locations = places.iter().map(|(path, place)| location(path, place));
    let report = finding.to_string();
    let mut result = json!({
        "ruleId": rule(finding).0,
        "level": "error",
        "message": { "text": literal(report.trim_start_matches("error: ")) },
        "locations": Vec::from_iter(locations.next()),
        "relatedLocations": Vec::from_iter(locations),
    });
    if finding.is_suppressed {
        result["suppressions"] = json!([{ "kind": "external" }]);
    }
    result
}

/// Relative, if the file is under `root`.
fn path_from(root: &Path, file: &str) -> PathBuf {
    let path = fs::canonicalize(file).unwrap_or_else(|_| file.into());
    let path = path.strip_prefix(root).unwrap_or(&path);
    path.components().filter(|&part| part != Component::CurDir).collect()
}

fn location(path: &Path, place: &Place) -> Value {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    let escaped = |&byte: &u8| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
    let uri: String = path.as_os_str().as_encoded_bytes().iter().map(escaped).collect();
    let uri = if path.is_absolute() { format!("file://{uri}") } else { uri };
    let region = json!({ "startLine": place.line.max(1), "startColumn": place.column.max(1) });
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}

/// In a message, brackets would start a link and braces a placeholder.
fn literal(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}
