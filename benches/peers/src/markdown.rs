//! Reports as Markdown, padded so that it also reads well in a terminal.

use std::fmt;
use std::iter::once;

use crate::report::{Line, Report, is_ours};
use crate::stats::Summary;
use crate::suite::Filter;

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

/// Some of a report's columns and rows.
pub(crate) struct Excerpt<'a> {
    report: &'a Report,
    contenders: &'a [String],
    rows: &'a Filter,
}

impl Report {
    /// The part that belongs in the manual, if any does.
    pub fn excerpt(&self) -> Option<Excerpt<'_>> {
        (!self.layout.published.is_empty()).then_some(Excerpt {
            report: self,
            contenders: &self.layout.published,
            rows: &self.layout.published_rows,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = Excerpt {
            report: self,
            contenders: &self.contenders,
            rows: &Filter::default(),
        };
        whole.fmt(f)
    }
}

impl Excerpt<'_> {
    /// The heading and the rows, as text.
    fn grid(&self) -> Vec<Vec<String>> {
        let report = self.report;
        let has_ours = report.contenders.iter().any(|name| is_ours(name));
        let mut references = report.layout.references.clone();
        let shows_best = has_ours
            && !references.is_empty()
            && report.peers().any(|peer| Some(peer) != references.first());
        references.retain(|name| has_ours && self.contenders.contains(name));

        let heading = once(String::new())
            .chain(self.contenders.iter().cloned())
            .chain(references.iter().map(|name| format!("vs {name}")))
            .chain(shows_best.then(|| "vs best peer".into()));
        let times = |lead| figure(lead) + "×";
        let texts = |line: Line| {
            let cells = self.contenders.iter();
            let leads = references.iter().map(|name| report.lead(line, name));
            let best = report.best_peer(line);
            let best = best.map(|(peer, lead)| format!("{} {peer}", times(lead)));
            once(Some(line.name().into()))
                .chain(cells.map(|name| report.summary(line, name).map(cell)))
                .chain(leads.map(|lead| lead.map(times)))
                .chain(shows_best.then_some(best))
                .map(|text| text.unwrap_or_else(|| "–".into()))
                .collect()
        };
        let lines = report.lines().filter(|line| self.rows.admits(line.name()));
        once(heading.collect()).chain(lines.map(texts)).collect()
    }
}

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = &self.report.layout;
        writeln!(f, "### {}\n", layout.title)?;
        match self.report.rounds {
            1 => writeln!(f, "One round, in {}.", layout.caption())?,
            rounds => writeln!(f, "Median of {rounds} rounds, in {}.", layout.caption())?,
        }
        for note in &layout.notes {
            writeln!(f, "{note}")?;
        }
        let is_shown = |line: Line| self.rows.admits(line.name());
        if layout.mean && is_shown(Line::Mean) && !self.report.lines().all(is_shown) {
            writeln!(
                f,
                "The mean is of all {} rows that the command prints.",
                self.report.rows.len()
            )?;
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
