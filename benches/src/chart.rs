//! A table as an SVG bar chart.

use crate::table::{Row, Section, Table};
use std::fmt::{self, Write};

const WIDTH: usize = 760;
const BARS_LEFT: usize = 130;
const SECTIONS_TOP: usize = 56;
const LONGEST_BAR: f64 = 480.0;
const BAR_HEIGHT: usize = 12;
const ROW_GAP: usize = 10;
const HEADING_HEIGHT: usize = 36;
/// Told apart by readers with any common colour blindness.
const COLOURS: [&str; 4] = ["#0072b2", "#e69f00", "#999999", "#009e73"];

/// A heading for each suite, and a group of bars for each row, scaled to that row's longest time.
pub fn draw(table: &Table) -> Result<String, fmt::Error> {
    let row_height = table.columns.len() * BAR_HEIGHT + ROW_GAP;
    let section_height = |section: &Section| HEADING_HEIGHT + section.rows.len() * row_height;
    let height = SECTIONS_TOP + table.sections.iter().map(section_height).sum::<usize>();
    let title = "Times, scaled to each kernel's slowest";

    let mut svg = String::new();
    let size = format!(r#"width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}""#);
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    text(&mut svg, (12, 24), r#"font-size="14" font-weight="bold""#, title)?;
    for (column, name) in table.columns.iter().enumerate() {
        let x = BARS_LEFT + column * 130;
        bar(&mut svg, (x, 38), BAR_HEIGHT, column, name)?;
    }
    let mut top = SECTIONS_TOP;
    for section in &table.sections {
        heading(&mut svg, top, section)?;
        for (index, row) in section.rows.iter().enumerate() {
            group(&mut svg, top + HEADING_HEIGHT + index * row_height, row)?;
        }
        top += section_height(section);
    }
    writeln!(svg, "</svg>")?;
    Ok(svg)
}

fn heading(svg: &mut String, top: usize, section: &Section) -> fmt::Result {
    let (baseline, right, style) = (top + 22, WIDTH - 12, r#"font-size="13" font-weight="bold""#);
    writeln!(svg, r##"<path d="M12 {} H{right}" stroke="#ccc"/>"##, top + 4)?;
    text(svg, (12, baseline), style, section.suite)?;
    let Some(mean) = section.mean_speedup() else { return Ok(()) };
    let summary = format!("geometric mean of the speed over the faster peer: {mean:.2}x");
    text(svg, (right, baseline), &format!(r#"text-anchor="end" {style}"#), &summary)
}

fn group(svg: &mut String, top: usize, row: &Row) -> fmt::Result {
    let middle = top + row.seconds.len() * BAR_HEIGHT / 2 + 4;
    text(svg, (BARS_LEFT - 8, middle), r#"text-anchor="end" font-size="12""#, row.name)?;
    let longest = row.seconds.iter().copied().fold(0.0, f64::max);
    for (column, seconds) in row.seconds.iter().enumerate() {
        let length = (seconds / longest * LONGEST_BAR).ceil() as usize;
        bar(
            svg,
            (BARS_LEFT, top + column * BAR_HEIGHT),
            length,
            column,
            &format!("{:.1} ms", seconds * 1e3),
        )?;
    }
    let Some(speedup) = row.speedup() else { return Ok(()) };
    text(svg, (WIDTH - 12, middle), r#"text-anchor="end" font-weight="bold""#, &format!("{speedup:.2}x"))
}

fn bar(svg: &mut String, (x, y): (usize, usize), length: usize, column: usize, label: &str) -> fmt::Result {
    let (height, colour) = (BAR_HEIGHT - 1, COLOURS[column % COLOURS.len()]);
    writeln!(svg, r#"<rect x="{x}" y="{y}" width="{length}" height="{height}" fill="{colour}"/>"#)?;
    text(svg, (x + length + 5, y + height - 1), r##"fill="#333""##, label)
}

fn text(svg: &mut String, (x, y): (usize, usize), style: &str, content: &str) -> fmt::Result {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(svg, r#"<text x="{x}" y="{y}" {style}>{content}</text>"#)
}
