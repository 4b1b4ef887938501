//! A measured table, and the ratios that follow from it.

use crate::stats::{Summary, geometric_mean};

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
    pub charts: Vec<(String, Vec<String>)>,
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

pub(crate) struct Row {
    pub name: String,
    /// One for each of the report's contenders.
    pub cells: Vec<Option<Summary>>,
}

pub(crate) struct Report {
    pub layout: Layout,
    pub rounds: usize,
    pub contenders: Vec<String>,
    pub rows: Vec<Row>,
}

pub(crate) fn is_ours(contender: &str) -> bool {
    contender.starts_with("hazq")
}

impl Report {
    pub fn median(&self, row: &Row, contender: &str) -> Option<f64> {
        let column = self.contenders.iter().position(|name| name == contender)?;
        Some(row.cells[column]?.median)
    }

    /// The row of geometric means, if the table asks for one.
    pub fn means(&self) -> Option<Row> {
        let mean = |contender: &String| {
            let median = geometric_mean(self.rows.iter().map(|row| self.median(row, contender)))?;
            Some(Summary {
                median,
                spread: None,
            })
        };
        (self.layout.mean && self.rows.len() > 1).then(|| Row {
            name: "geometric mean".into(),
            cells: self.contenders.iter().map(mean).collect(),
        })
    }

    /// How many times better than `rival` hazq is: below 1, it is behind.
    pub fn lead(&self, row: &Row, rival: &str) -> Option<f64> {
        let mut ours = self.contenders.iter().filter(|name| is_ours(name));
        let ours = ours.find_map(|name| self.median(row, name))?;
        let theirs = self.median(row, rival)?;
        let lead = if self.layout.higher_is_better {
            ours / theirs
        } else {
            theirs / ours
        };
        lead.is_finite().then_some(lead)
    }

    pub fn peers(&self) -> impl Iterator<Item = &String> {
        let is_peer = |name: &&String| !is_ours(name) && !self.layout.asides.contains(name);
        self.contenders.iter().filter(is_peer)
    }

    pub fn lead_over_best_peer(&self, row: &Row) -> Option<f64> {
        self.peers()
            .filter_map(|peer| self.lead(row, peer))
            .min_by(f64::total_cmp)
    }
}
