//! A measured table, and the ratios that follow from it.

use std::collections::HashMap;
use std::iter::zip;

use crate::chart::Chart;
use crate::stats::{Summary, geometric_mean};
use crate::suite::Filter;

/// How a table is presented. [`Table`](crate::Table)'s methods explain the fields.
#[derive(Default)]
pub(crate) struct Layout {
    pub title: String,
    pub unit: String,
    pub notes: Vec<String>,
    pub references: Vec<String>,
    pub asides: Vec<String>,
    pub mean: bool,
    pub higher_is_better: bool,
    pub charts: Vec<Chart>,
    /// The contenders that the manual shows. With none, it leaves the table out.
    pub published: Vec<String>,
    pub published_rows: Filter,
}

impl Layout {
    pub fn caption(&self) -> String {
        let better = if self.higher_is_better {
            "more"
        } else {
            "less"
        };
        format!("{}; {better} is better", self.unit)
    }
}

/// What was measured.
pub(crate) struct Report {
    pub layout: Layout,
    pub rounds: usize,
    pub contenders: Vec<String>,
    pub rows: Vec<String>,
    /// By row and contender, in the order of the rounds.
    pub samples: HashMap<(String, String), Vec<f64>>,
}

/// A line of a table, or a group of bars.
#[derive(Clone, Copy)]
pub(crate) enum Line<'a> {
    Row(&'a str),
    Mean,
}

impl<'a> Line<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Row(name) => name,
            Self::Mean => "geometric mean",
        }
    }
}

pub(crate) fn is_ours(contender: &str) -> bool {
    contender.starts_with("hazq")
}

impl Report {
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mean = (self.layout.mean && self.rows.len() > 1).then_some(Line::Mean);
        self.rows.iter().map(|row| Line::Row(row)).chain(mean)
    }

    pub fn summary(&self, line: Line, contender: &str) -> Option<Summary> {
        match line {
            Line::Row(row) => Summary::of(self.samples(row, contender)?.to_vec()),
            Line::Mean => {
                let median = self.mean(|row| Some(self.summary(row, contender)?.median))?;
                Some(Summary {
                    median,
                    spread: None,
                })
            }
        }
    }

    /// How many times better than `rival` hazq is: below 1, it is behind.
    ///
    /// This is the median of each round's ratio. A machine can switch between a fast and a slow
    /// state, and then two medians may come from different states, which neighbours seldom do.
    pub fn lead(&self, line: Line, rival: &str) -> Option<f64> {
        let Line::Row(row) = line else {
            return self.mean(|row| self.lead(row, rival));
        };
        let mut ours = self.contenders.iter().filter(|name| is_ours(name));
        let ours = ours.find_map(|name| self.samples(row, name))?;
        let leads = zip(ours, self.samples(row, rival)?).map(|(ours, theirs)| {
            if self.layout.higher_is_better {
                ours / theirs
            } else {
                theirs / ours
            }
        });
        Some(Summary::of(leads.collect())?.median).filter(|lead| lead.is_finite())
    }

    pub fn peers(&self) -> impl Iterator<Item = &String> {
        let is_peer = |name: &&String| !is_ours(name) && !self.layout.asides.contains(name);
        self.contenders.iter().filter(is_peer)
    }

    /// The peer over which hazq's lead is least, and that lead.
    pub fn best_peer(&self, line: Line) -> Option<(&String, f64)> {
        self.peers()
            .filter_map(|peer| Some((peer, self.lead(line, peer)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn samples(&self, row: &str, contender: &str) -> Option<&Vec<f64>> {
        self.samples.get(&(row.into(), contender.into()))
    }

    fn mean(&self, value: impl Fn(Line) -> Option<f64>) -> Option<f64> {
        geometric_mean(self.rows.iter().map(|row| value(Line::Row(row))))
    }
}
