//! The program's own part of a backtrace that was taken in a call of CUDA's.

use super::Place;
use crate::demangle::plain_name;
use std::backtrace::Backtrace;

const MAX_CALLERS: usize = 4;

/// How the names of the functions start that allocate, copy, fill and free.
const ENTRY_POINTS: [&str; 8] =
    ["cuMem", "cuGraph", "cuStream", "cudaMalloc", "cudaMem", "cudaFree", "cudaHost", "cudaGraph"];

/// A container allocates a dozen calls below the program's own line.
const LIBRARIES: [&str; 4] = ["thrust::", "cub::", "cuda::", "std::"];

#[derive(Debug, PartialEq)]
pub struct Caller {
    pub function: String,
    pub place: Option<Place>,
}

/// Innermost first.
pub fn callers(backtrace: &Backtrace) -> Vec<Caller> {
    // A backtrace gives its frames only as text. The short form has paths from this process's folder, which others do not know.
    callers_in(&format!("{backtrace:#}"))
}

fn callers_in(text: &str) -> Vec<Caller> {
    let mut frames: Vec<Caller> = Vec::new();
    for line in text.lines().map(str::trim) {
        match (line.strip_prefix("at "), line.split_once(" - "), frames.last_mut()) {
            (Some(place), _, Some(frame)) => frame.place = parse_place(place),
            (None, Some((_, name)), _) => frames.push(Caller { function: plain_name(name), place: None }),
            _ => {}
        }
    }
    let is_entry = |frame: &Caller| ENTRY_POINTS.iter().any(|start| frame.function.starts_with(start));
    let Some(entry) = frames.iter().rposition(is_entry) else { return Vec::new() };
    frames.truncate(frames.iter().position(|it| it.function == "main").map_or(usize::MAX, |main| main + 1));
    let is_known = |frame: &Caller| frame.function != "<unknown>" && !frame.function.starts_with("__libc_");
    let is_own = |frame: &Caller| !LIBRARIES.iter().any(|start| frame.function.starts_with(start));
    frames.into_iter().skip(entry + 1).take_while(is_known).filter(is_own).take(MAX_CALLERS).collect()
}

/// `FILE:LINE` or `FILE:LINE:COLUMN`.
fn parse_place(text: &str) -> Option<Place> {
    fn last_number(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(rest, number)| Some((rest, number.parse().ok()?)))
    }
    let (rest, last) = last_number(text)?;
    let ((file, line), column) = last_number(rest).map_or(((rest, last), 0), |start| (start, last));
    Some(Place { file: file.into(), line, column })
}

#[cfg(test)]
mod tests {
    use super::{Caller, Place};

    #[test]
    fn callers_are_the_programs_own_from_the_entry_point_to_main() {
        let text = "0: 0x1 - cuMemAlloc_v2\n 1: 0x2 - cudaMalloc\n 2: 0x3 - _ZN6thrust8allocateEi
                    3: 0x4 - _Z4makei\n    at /a - b.cu:3:5\n 4: 0x5 - main\n 5: 0x6 - _start";
        let place = Some(Place { file: "/a - b.cu".into(), line: 3, column: 5 });
        let expected =
            [Caller { function: "make".into(), place }, Caller { function: "main".into(), place: None }];
        assert_eq!(super::callers_in(text), expected);
    }
}
