//! Times as Markdown tables, one for each suite, printed a row at a time.

use crate::Result;
use crate::workloads::{Benchmark, Maker};

const NAME_WIDTH: usize = 24;
const CELL_WIDTH: usize = 12;

/// The benchmarks of one suite that are to run.
pub struct Selection {
    pub suite: &'static str,
    pub benchmarks: Vec<Benchmark>,
}

/// Compares its first column with the fastest of the others.
pub struct Table {
    pub columns: Vec<String>,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub suite: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: &'static str,
    /// For as many of the first columns as can run this benchmark.
    pub seconds: Vec<f64>,
}

impl Row {
    pub fn speedup(&self) -> Option<f64> {
        Some(self.seconds[1..].iter().copied().reduce(f64::min)? / self.seconds[0])
    }
}

impl Section {
    /// The geometric mean, over the rows that have something to compare.
    pub fn mean_speedup(&self) -> Option<f64> {
        let logarithms: Vec<_> = self.rows.iter().filter_map(Row::speedup).map(f64::ln).collect();
        (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
    }
}

impl Table {
    /// Measures and prints a row for each benchmark. With none, it prints nothing.
    pub fn print<'a>(
        title: &str,
        columns: impl IntoIterator<Item = &'a str>,
        units_per_second: f64,
        selections: &[Selection],
        measure: impl Fn(&str, Maker) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let mut table =
            Self { columns: columns.into_iter().map(String::from).collect(), sections: Vec::new() };
        if !selections.is_empty() {
            println!("\n{title}");
        }
        for Selection { suite, benchmarks } in selections {
            table.heading(suite);
            let mut section = Section { suite, rows: Vec::new() };
            for &(name, make) in benchmarks {
                let row =
                    Row { name, seconds: measure(name, make).map_err(|error| format!("{name}: {error}"))? };
                let times: Vec<_> =
                    row.seconds.iter().map(|time| format!("{:.2}", time * units_per_second)).collect();
                table.line(name, &times, &ratio(row.speedup()));
                section.rows.push(row);
            }
            if let Some(mean) = section.mean_speedup() {
                table.line("geometric mean", &[], &ratio(Some(mean)));
            }
            table.sections.push(section);
        }
        Ok(table)
    }

    fn heading(&self, suite: &str) {
        let rule = format!("{:->CELL_WIDTH$}", ":");
        println!();
        self.line(suite, &self.columns, "speed-up");
        self.line(&"-".repeat(NAME_WIDTH), &vec![rule.clone(); self.columns.len()], &rule);
    }

    fn line(&self, name: &str, cells: &[String], last: &str) {
        let cells: String = (0..self.columns.len())
            .map(|column| format!(" {:>CELL_WIDTH$} |", cells.get(column).map_or("", String::as_str)))
            .collect();
        println!("| {name:NAME_WIDTH$} |{cells} {last:>CELL_WIDTH$} |");
    }
}

fn ratio(ratio: Option<f64>) -> String {
    ratio.map_or_else(String::new, |ratio| format!("{ratio:.2}x"))
}
