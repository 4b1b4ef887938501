//! What a suite asks to have measured.

use crate::chart::{Chart, Style};
use crate::report::Layout;
use crate::suite::Filter;

/// Rows by contenders, and the closures that measure them.
///
/// Contenders whose names start with `hazq` are ours, and the ratios are those of the first of
/// them in each row. Rows and columns appear in the order in which they were first named.
pub struct Table<'a> {
    pub(crate) layout: Layout,
    pub(crate) max_rounds: usize,
    pub(crate) probes: Vec<Probe<'a>>,
}

/// One run of one contender, which gives a value for each of `rows`.
pub(crate) struct Probe<'a> {
    pub rows: Vec<String>,
    pub contender: String,
    pub measure: Box<dyn FnMut() -> Vec<f64> + 'a>,
}

impl<'a> Table<'a> {
    /// An empty table of values in `unit`, of which less is better.
    pub fn new(title: impl Into<String>, unit: impl Into<String>) -> Self {
        Self {
            layout: Layout {
                title: title.into(),
                unit: unit.into(),
                ..Layout::default()
            },
            max_rounds: usize::MAX,
            probes: Vec::new(),
        }
    }

    /// Adds a column of hazq's lead over `reference`, and one of its lead over the best peer.
    pub fn against(mut self, reference: &str) -> Self {
        self.layout.references.push(reference.into());
        self
    }

    /// Shows `contender` without counting it as a peer, because it does another job.
    pub fn aside(mut self, contender: &str) -> Self {
        self.layout.asides.push(contender.into());
        self
    }

    /// Adds a row of geometric means.
    pub fn mean(mut self) -> Self {
        self.layout.mean = true;
        self
    }

    /// Marks the values as rates rather than costs.
    pub fn higher_is_better(mut self) -> Self {
        self.layout.higher_is_better = true;
        self
    }

    /// Adds a sentence above the table.
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.layout.notes.push(text.into());
        self
    }

    /// Has `--write` put the table in the manual, with the figures of `contenders` only, hazq's
    /// lead over those of them that are references, and its lead over the best of all the peers.
    /// Other tables are only printed.
    pub fn publish(mut self, contenders: &[&str]) -> Self {
        self.layout.published = owned(contenders);
        self
    }

    /// Limits the manual to the rows whose names contain one of `parts`, in any letter case. The
    /// row "geometric mean" is chosen like any other, and a sentence then says that it covers all rows.
    pub fn publish_rows(mut self, parts: &[&str]) -> Self {
        self.layout.published_rows = Filter(owned(parts));
        self
    }

    /// Adds the chart `{name}.svg`, with a bar for each row and each of `contenders`.
    pub fn chart(self, name: &str, contenders: &[&str]) -> Self {
        self.with_chart(Style::Bars, name, contenders)
    }

    /// Adds the chart `{name}.svg`, with a line across the rows for each of `contenders`.
    pub fn line_chart(self, name: &str, contenders: &[&str]) -> Self {
        self.with_chart(Style::Lines, name, contenders)
    }

    fn with_chart(mut self, style: Style, name: &str, contenders: &[&str]) -> Self {
        self.layout.charts.push(Chart {
            style,
            name: name.into(),
            contenders: owned(contenders),
        });
        self
    }

    /// Caps the rounds, for values that are slow to measure or never vary.
    pub fn max_rounds(mut self, rounds: usize) -> Self {
        self.max_rounds = rounds;
        self
    }

    /// Adds a cell. `measure` is called once a round, and returns NaN if there is no value.
    pub fn cell(&mut self, row: &str, contender: &str, mut measure: impl FnMut() -> f64 + 'a) {
        self.cells([row], contender, move || [measure()]);
    }

    /// Adds several cells that one run measures together, such as percentiles.
    pub fn cells<const N: usize>(
        &mut self,
        rows: [impl AsRef<str>; N],
        contender: &str,
        mut measure: impl FnMut() -> [f64; N] + 'a,
    ) {
        self.probes.push(Probe {
            rows: owned(&rows),
            contender: contender.into(),
            measure: Box::new(move || measure().into()),
        });
    }
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().into()).collect()
}
