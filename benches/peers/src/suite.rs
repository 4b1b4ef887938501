//! Runs tables: filters, interleaved rounds and the time limit.

use std::collections::HashMap;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, process, thread};

use crate::report::Report;
use crate::table::{Probe, Table};
use crate::{chart, docs};

/// A contender that loses an item or a wake-up would otherwise run for ever.
const MEASUREMENT_LIMIT: Duration = Duration::from_secs(60);

/// Admits the names that contain one of its strings, in any letter case. Empty, it admits all.
#[derive(Debug, Default)]
pub struct Filter(pub Vec<String>);

impl Filter {
    pub(crate) fn admits(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.0.is_empty()
            || self
                .0
                .iter()
                .any(|part| name.contains(&part.trim().to_lowercase()))
    }
}

/// What to measure, and how thoroughly.
#[derive(Debug, Default)]
pub struct Options {
    pub tables: Filter,
    pub rows: Filter,
    pub contenders: Filter,
    pub rounds: usize,
    pub quick: bool,
}

/// The tables of one part of hazq.
pub struct Suite<'a> {
    name: &'a str,
    options: &'a Options,
    reports: Vec<Report>,
}

impl<'a> Suite<'a> {
    pub fn new(name: &'a str, options: &'a Options) -> Self {
        Self {
            name,
            options,
            reports: Vec::new(),
        }
    }

    /// `count`, or a fifth of it under `--quick`.
    pub fn scale(&self, count: usize) -> usize {
        if self.options.quick {
            count.div_ceil(5)
        } else {
            count
        }
    }

    /// Measures the part of `table` that the filters admit, and prints it.
    pub fn run(&mut self, table: Table<'_>) {
        let Table {
            layout,
            max_rounds,
            mut probes,
        } = table;
        let options = self.options;
        probes.retain(|probe| {
            options.tables.admits(&layout.title)
                && options.contenders.admits(&probe.contender)
                && probe.rows.iter().any(|row| options.rows.admits(row))
        });
        if probes.is_empty() {
            return;
        }
        let contenders = distinct(probes.iter().map(|probe| &probe.contender));
        let mut rows = distinct(probes.iter().flat_map(|probe| &probe.rows));
        // Rivals in one row run next to each other, so that they meet the same machine.
        probes.sort_by_key(|probe| rows.iter().position(|row| probe.rows.first() == Some(row)));

        let rounds = options.rounds.min(max_rounds);
        let samples = measure(&mut probes, rounds);
        rows.retain(|row| options.rows.admits(row));
        let report = Report {
            layout,
            rounds,
            contenders,
            rows,
            samples,
        };
        println!("{report}");
        self.reports.push(report);
    }

    /// Whether nothing has been measured.
    pub fn is_empty(&self) -> bool {
        self.reports.is_empty()
    }

    /// Draws the charts of all the tables that were measured in `folder`.
    pub fn draw(&self, folder: &Path) -> io::Result<()> {
        (self.reports.iter()).try_for_each(|report| chart::save(report, folder))
    }

    /// Writes the published tables to `docs/performance.md`, and their charts to `docs/charts/`.
    pub fn write(&self) -> io::Result<()> {
        docs::write(self.name, &self.reports)
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = Vec::new();
    for name in names {
        if !seen.contains(name) {
            seen.push(name.clone());
        }
    }
    seen
}

/// The samples of each row and contender.
fn measure(probes: &mut [Probe<'_>], rounds: usize) -> HashMap<(String, String), Vec<f64>> {
    let watchdog = watchdog();
    let mut samples = HashMap::<_, Vec<f64>>::new();
    for _ in 0..rounds {
        for probe in &mut *probes {
            let label = format!("{} in \"{}\"", probe.contender, probe.rows.join(", "));
            watchdog.send(label).expect("the watchdog is running");
            for (row, value) in probe.rows.iter().zip((probe.measure)()) {
                let cell = (row.clone(), probe.contender.clone());
                samples.entry(cell).or_default().push(value);
            }
        }
        // Nobody always runs first, or always inherits the same rival's heap.
        for row in probes.chunk_by_mut(|a, b| a.rows == b.rows) {
            fastrand::shuffle(row);
        }
    }
    samples
}

/// Takes the name of each measurement as it starts, and ends the process if one never finishes.
fn watchdog() -> mpsc::Sender<String> {
    let (sender, started) = mpsc::channel();
    thread::spawn(move || {
        let mut current = String::new();
        loop {
            match started.recv_timeout(MEASUREMENT_LIMIT) {
                Ok(next) => current = next,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    eprintln!("error: {current} did not finish in {MEASUREMENT_LIMIT:?}");
                    process::exit(1);
                }
            }
        }
    });
    sender
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Line;

    fn costs() -> Table<'static> {
        Table::new("Costs", "ns")
    }

    fn measured(table: Table, options: Options) -> Report {
        let mut table = table.against("old").aside("ring").mean().max_rounds(1);
        table.cells(["a", "b"], "hazq", || [1.0, 4.0]);
        table.cells(["a", "b"], "old", || [8.0, 8.0]);
        table.cells(["a", "b"], "new", || [18.0, 2.0]);
        table.cells(["a", "b"], "ring", || [0.5, f64::NAN]);
        let options = Options {
            rounds: 3,
            ..options
        };
        let mut suite = Suite::new("test", &options);
        suite.run(table);
        suite.reports.remove(0)
    }

    fn printed(options: Options) -> Vec<String> {
        cells(&measured(costs(), options).to_string())
    }

    /// The cells of each line of a table's Markdown, without the rule.
    fn cells(text: &str) -> Vec<String> {
        let lines = text
            .lines()
            .filter(|line| line.starts_with('|') && !line.contains("--"));
        let cells = |line: &str| {
            line.replace('|', "")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        lines.map(cells).collect()
    }

    #[test]
    fn leads_are_over_the_reference_and_the_best_peer() {
        assert_eq!(
            printed(Options::default()),
            [
                "hazq old new ring vs old vs best peer",
                "a 1.00 8.00 18.0 0.50 8.00× 8.00× old",
                "b 4.00 8.00 2.00 – 2.00× 0.50× new",
                "geometric mean 2.00 8.00 6.00 – 4.00× 3.00× new",
            ]
        );
    }

    #[test]
    fn the_manual_gets_what_is_marked_and_the_best_of_all_peers() {
        let excerpt = |table| Some(measured(table, Options::default()).excerpt()?.to_string());
        assert_eq!(excerpt(costs()), None);
        let marked = costs().publish(&["hazq", "old"]).publish_rows(&["B"]);
        assert_eq!(
            cells(&excerpt(marked).unwrap()),
            [
                "hazq old vs old vs best peer",
                "b 4.00 8.00 2.00× 0.50× new"
            ]
        );
    }

    #[test]
    fn a_lead_compares_neighbours_in_time() {
        // The machine becomes ten times slower in the middle of the second round.
        let (mut ours, mut theirs) = ([1.0, 1.0, 10.0].into_iter(), [2.0, 20.0, 20.0].into_iter());
        let mut table = Table::new("Costs", "ns");
        table.cell("a", "hazq", || ours.next().unwrap());
        table.cell("a", "old", || theirs.next().unwrap());
        let options = Options {
            rounds: 3,
            ..Options::default()
        };
        let mut suite = Suite::new("test", &options);
        suite.run(table);
        assert_eq!(suite.reports[0].lead(Line::Row("a"), "old"), Some(2.0));
    }

    #[test]
    fn filters_ignore_case_and_spaces() {
        let options = Options {
            rows: Filter(vec!["B".into()]),
            contenders: Filter(vec!["HAZQ".into(), " old".into()]),
            ..Options::default()
        };
        assert_eq!(printed(options), ["hazq old vs old", "b 4.00 8.00 2.00×"]);
    }
}
