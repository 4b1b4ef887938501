//! Names for metrics. Registering and reading take a lock; recording never comes here.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use super::names::{self, Kind};
use super::{Counter, Gauge, Histogram, HistogramReading, Interval};
use crate::sync::lock;
use crate::telemetry::invalid;

/// A metric's name, labels and help text. A plain name converts into one.
///
/// ```
/// use hazq::telemetry::{Metric, Server};
///
/// let server = Server::builder().build()?;
/// let fills = Metric::new("fills").help("Orders filled").label("venue", "XLON");
/// server.counter(fills)?.increment();
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Metric {
    pub(crate) name: String,
    pub(crate) labels: Labels,
    pub(crate) help: String,
}

type Labels = BTreeMap<String, String>;

impl Metric {
    /// The name may be any text that is not blank.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            labels: Labels::new(),
            help: String::new(),
        }
    }

    /// Tells this series from others of the same name. The key is made of ASCII letters, digits
    /// and underscores. The value is any text; as in Prometheus, an empty one means no label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self.labels.retain(|_, value| !value.is_empty());
        self
    }

    /// Describes the metric to Prometheus.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = help.into();
        self
    }

    fn key(&self) -> (String, Labels) {
        (self.name.clone(), self.labels.clone())
    }
}

impl<Name: Into<String>> From<Name> for Metric {
    fn from(name: Name) -> Self {
        Self::new(name)
    }
}

/// Where a series gets its value.
#[derive(Clone)]
pub(crate) enum Source {
    Counter(Counter),
    Gauge(Gauge),
    Histogram(Histogram),
    /// A counter or gauge that is kept elsewhere, and asked for at each reading.
    Polled(Kind, Arc<dyn Fn() -> u64 + Send + Sync>),
}

impl Source {
    fn kind(&self) -> Kind {
        match self {
            Self::Counter(_) => Kind::Counter,
            Self::Gauge(_) => Kind::Gauge,
            Self::Histogram(_) => Kind::Histogram,
            Self::Polled(kind, _) => *kind,
        }
    }

    fn read(&self, interval: Interval) -> Value {
        match self {
            Self::Counter(counter) => Value::Whole(counter.get()),
            Self::Gauge(gauge) => Value::Real(gauge.get()),
            Self::Histogram(histogram) => Value::Histogram(Box::new(histogram.read(interval))),
            Self::Polled(_, poll) => Value::Whole(poll()),
        }
    }
}

pub(crate) enum Value {
    Whole(u64),
    Real(f64),
    Histogram(Box<HistogramReading>),
}

/// One series at one moment.
pub(crate) struct Reading {
    pub(crate) metric: Arc<Metric>,
    pub(crate) kind: Kind,
    pub(crate) value: Value,
}

#[derive(Default)]
pub(crate) struct Registry(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    series: BTreeMap<(String, Labels), (Arc<Metric>, Source)>,
    /// The kind that each name was first registered with.
    kinds: BTreeMap<String, Kind>,
    /// The metric name behind each name that Prometheus sees.
    exported: BTreeMap<String, String>,
}

impl Entries {
    /// Reserves a name for one kind of metric, in both formats.
    fn reserve(&mut self, name: &str, kind: Kind) -> io::Result<()> {
        match self.kinds.get(name) {
            Some(&earlier) if earlier == kind => return Ok(()),
            Some(earlier) => return Err(refusal(name, format!("is a {}", earlier.name()))),
            None if name.trim().is_empty() => return Err(refusal(name, "has a blank name")),
            None => {}
        }
        let wanted = names::exported_names(name, kind);
        if let Some((shared, other)) = wanted.iter().find_map(|n| self.exported.get_key_value(n)) {
            let clash = format!("and {other:?} would both be {shared} in Prometheus");
            return Err(refusal(name, clash));
        }
        let reserved = wanted.into_iter().map(|wanted| (wanted, name.to_owned()));
        self.exported.extend(reserved);
        self.kinds.insert(name.to_owned(), kind);
        Ok(())
    }
}

fn refusal(name: &str, reason: impl AsRef<str>) -> io::Error {
    invalid(format!("the metric {name:?} {}", reason.as_ref()))
}

impl Registry {
    /// Returns the source already registered as `metric`, or else registers and returns `new`.
    pub(crate) fn register(&self, metric: Metric, new: Source) -> io::Result<Source> {
        if let Some(key) = metric.labels.keys().find(|key| !names::is_label(key)) {
            let reason = format!("cannot have the label {key:?}: {}", names::LABEL_RULE);
            return Err(refusal(&metric.name, reason));
        }
        let mut entries = lock(&self.0);
        entries.reserve(&metric.name, new.kind())?;
        let entry = entries.series.entry(metric.key());
        Ok(entry.or_insert((Arc::new(metric), new)).1.clone())
    }

    pub(crate) fn counter(&self, metric: Metric) -> io::Result<Counter> {
        match self.register(metric.clone(), Source::Counter(Counter::new()))? {
            Source::Counter(counter) => Ok(counter),
            _ => Err(refusal(&metric.name, "is kept by a scheduler")),
        }
    }

    pub(crate) fn gauge(&self, metric: Metric) -> io::Result<Gauge> {
        match self.register(metric.clone(), Source::Gauge(Gauge::new()))? {
            Source::Gauge(gauge) => Ok(gauge),
            _ => Err(refusal(&metric.name, "is kept by a scheduler")),
        }
    }

    pub(crate) fn histogram(&self, metric: Metric) -> io::Result<Histogram> {
        match self.register(metric, Source::Histogram(Histogram::new()))? {
            Source::Histogram(histogram) => Ok(histogram),
            _ => unreachable!("a name has one kind, and no histogram is polled"),
        }
    }

    pub(crate) fn remove(&self, metric: &Metric) -> bool {
        lock(&self.0).series.remove(&metric.key()).is_some()
    }

    /// Reads every series, in order of name and then labels.
    pub(crate) fn read(&self, interval: Interval) -> Vec<Reading> {
        let series = Vec::from_iter(lock(&self.0).series.values().cloned());
        let read = |(metric, source): (Arc<Metric>, Source)| Reading {
            metric,
            kind: source.kind(),
            value: source.read(interval),
        };
        series.into_iter().map(read).collect()
    }
}
