//! Counters, gauges and histograms, and the registry that names them.

mod distribution;
mod histogram;
mod lanes;
pub(super) mod names;
mod registry;
mod scalar;

pub use distribution::Summary;
pub use histogram::Histogram;
pub(super) use histogram::{HistogramReading, Interval};
pub(super) use names::Kind;
pub use registry::Metric;
pub(super) use registry::{Reading, Registry, Source, Value};
pub use scalar::{Counter, Gauge};
