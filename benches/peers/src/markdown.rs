//! Reports as Markdown, padded so that it also reads well in a terminal.

use std::fmt;
use std::iter::once;

use crate::report::{Line, Report, is_ours};
use crate::stats::Summary;

/// At least three significant digits, and no exponent.
pub(crate) fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

fn cell(summary: Summary) -> String {
    match summary.spread {
        Some(10.0..) => format!("{} ±>999%", figure(summary.median)),
        Some(spread) => format!("{} ±{:.0}%", figure(summary.median), spread * 100.0),
        None => figure(summary.median),
    }
}

impl Report {
    /// The heading and the rows, as text.
    fn grid(&self) -> Vec<Vec<String>> {
        let has_ours = self.contenders.iter().any(|name| is_ours(name));
        let mut references = self.layout.references.clone();
        let shows_best = has_ours
            && !references.is_empty()
            && self.peers().any(|peer| Some(peer) != references.first());
        references.retain(|name| has_ours && self.contenders.contains(name));

        let heading = once(String::new())
            .chain(self.contenders.iter().cloned())
            .chain(references.iter().map(|name| format!("vs {name}")))
            .chain(shows_best.then(|| "vs best peer".into()));
        let texts = |line: Line| {
            let cells = self.contenders.iter().map(|name| self.summary(line, name));
            let leads = references.iter().map(|name| self.lead(line, name));
            let leads = leads.chain(shows_best.then(|| self.lead_over_best_peer(line)));
            once(Some(line.name().into()))
                .chain(cells.map(|summary| summary.map(cell)))
                .chain(leads.map(|lead| lead.map(|lead| figure(lead) + "×")))
                .map(|text| text.unwrap_or_else(|| "–".into()))
                .collect()
        };
        once(heading.collect())
            .chain(self.lines().map(texts))
            .collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {}\n", self.layout.title)?;
        match self.rounds {
            1 => writeln!(f, "One round, in {}.", self.layout.caption())?,
            rounds => writeln!(
                f,
                "Median of {rounds} rounds, in {}.",
                self.layout.caption()
            )?,
        }
        for note in &self.layout.notes {
            writeln!(f, "{note}")?;
        }
        writeln!(f)?;

        let grid = self.grid();
        let width = |column: usize| {
            let lengths = grid.iter().map(|line| line[column].chars().count());
            lengths.fold(2, usize::max)
        };
        let widths: Vec<usize> = (0..grid[0].len()).map(width).collect();
        for (index, line) in grid.iter().enumerate() {
            write!(f, "| {:<1$} |", line[0], widths[0])?;
            for (text, &width) in line.iter().zip(&widths).skip(1) {
                write!(f, " {text:>width$} |")?;
            }
            if index == 0 {
                write!(f, "\n| {:-<1$} |", "", widths[0])?;
                for &width in &widths[1..] {
                    write!(f, " {:->width$} |", ":")?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
