//! Counters, gauges and histograms, and the registry that names them.

mod distribution;
mod histogram;
mod lanes;
mod registry;
mod scalar;

pub use distribution::Summary;
pub use histogram::Histogram;
pub(super) use histogram::{HistogramReading, Interval};
pub use registry::Metric;
pub(super) use registry::{Kind, Reading, Registry, Source, Value};
pub use scalar::{Counter, Gauge};
