//! A table as an SVG bar chart.

use crate::table::{Row, Table};
use std::fmt::{self, Write};

const WIDTH: usize = 760;
const BARS_LEFT: usize = 130;
const BARS_TOP: usize = 64;
const LONGEST_BAR: f64 = 480.0;
const BAR_HEIGHT: usize = 12;
const ROW_GAP: usize = 10;
/// Told apart by readers with any common colour blindness.
const COLOURS: [&str; 4] = ["#0072b2", "#e69f00", "#999999", "#009e73"];

/// A group of bars for each row, scaled to that row's longest time.
pub fn draw(table: &Table) -> Result<String, fmt::Error> {
    let row_height = table.columns.len() * BAR_HEIGHT + ROW_GAP;
    let height = BARS_TOP + table.rows.len() * row_height;
    let mut title = "Times, scaled to each kernel's slowest".to_owned();
    if let Some(mean) = table.mean_speedup() {
        write!(title, ". Geometric mean: {mean:.2}x the faster peer's speed")?;
    }

    let mut svg = String::new();
    let size = format!(r#"width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}""#);
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    text(&mut svg, (12, 24), r#"font-size="14" font-weight="bold""#, &title)?;
    for (column, name) in table.columns.iter().enumerate() {
        let x = BARS_LEFT + column * 130;
        bar(&mut svg, (x, 38), BAR_HEIGHT, column, name)?;
    }
    for (index, row) in table.rows.iter().enumerate() {
        group(&mut svg, BARS_TOP + index * row_height, row)?;
    }
    writeln!(svg, "</svg>")?;
    Ok(svg)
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
