//! Prometheus's text format, version 0.0.4.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::telemetry::metrics::names::{stem, suffixes};
use crate::telemetry::metrics::{HistogramReading, Kind, Reading, Value};

/// Displays readings, which are in order of name, as the body of a scrape.
pub(crate) struct Exposition<'a>(pub(crate) &'a [Reading]);

impl Display for Exposition<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for series in self.0.chunk_by(|a, b| a.metric.name == b.metric.name) {
            let (name, kind) = (&series[0].metric.name, series[0].kind);
            let mut helps = series.iter().map(|reading| reading.metric.help.trim());
            let help = helps.find(|help| !help.is_empty()).unwrap_or(name);
            let mut family = Family {
                f,
                stem: stem(name, kind),
                help: escape(help),
            };
            match kind {
                Kind::Histogram => family.histograms(series)?,
                Kind::Counter | Kind::Gauge => family.scalars(kind, series)?,
            }
        }
        Ok(())
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n")
}

/// Divides once, so that a whole number of nanoseconds prints without noise.
fn seconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e9
}

/// Writes the series that share a name.
struct Family<'a, 'f> {
    f: &'a mut Formatter<'f>,
    stem: String,
    help: String,
}

impl Family<'_, '_> {
    fn scalars(&mut self, kind: Kind, series: &[Reading]) -> fmt::Result {
        let suffix = suffixes(kind)[0];
        self.header(suffix, kind.name())?;
        series.iter().try_for_each(|reading| {
            let value = match reading.value {
                Value::Whole(value) => value.to_string(),
                Value::Real(f64::INFINITY) => "+Inf".to_owned(),
                Value::Real(f64::NEG_INFINITY) => "-Inf".to_owned(),
                Value::Real(value) => format!("{value:?}"),
                Value::Histogram(_) => unreachable!("a name has one kind"),
            };
            self.sample(suffix, reading, None, value)
        })
    }

    /// Percentiles and the maximum cover the whole run. The buckets give any other window.
    fn histograms(&mut self, series: &[Reading]) -> fmt::Result {
        let histograms = series.iter().filter_map(|reading| match &reading.value {
            Value::Histogram(histogram) => Some((reading, &**histogram)),
            _ => None,
        });
        self.header("_seconds", "summary")?;
        for (reading, histogram @ HistogramReading { total, .. }) in histograms.clone() {
            for (quantile, value) in [(0.5, total.p50), (0.99, total.p99), (0.999, total.p999)] {
                let value = if total.count == 0 {
                    f64::NAN
                } else {
                    seconds(value)
                };
                let quantile = format!(r#"quantile="{quantile}""#);
                self.sample("_seconds", reading, Some(quantile), value)?;
            }
            self.sum_and_count("_seconds", reading, histogram)?;
        }
        self.header("_max_seconds", "gauge")?;
        for (reading, histogram) in histograms.clone() {
            self.sample("_max_seconds", reading, None, seconds(histogram.total.max))?;
        }
        self.header("_distribution_seconds", "histogram")?;
        for (reading, histogram) in histograms {
            let bounded = histogram.cumulative.iter();
            let bounded = bounded.map(|&(bound, count)| (seconds(bound).to_string(), count));
            for (bound, count) in bounded.chain([("+Inf".to_owned(), histogram.total.count)]) {
                let bound = format!(r#"le="{bound}""#);
                self.sample("_distribution_seconds_bucket", reading, Some(bound), count)?;
            }
            self.sum_and_count("_distribution_seconds", reading, histogram)?;
        }
        Ok(())
    }

    fn sum_and_count(
        &mut self,
        suffix: &str,
        reading: &Reading,
        HistogramReading { total, .. }: &HistogramReading,
    ) -> fmt::Result {
        self.sample(&format!("{suffix}_sum"), reading, None, seconds(total.sum))?;
        self.sample(&format!("{suffix}_count"), reading, None, total.count)
    }

    fn header(&mut self, suffix: &str, kind: &str) -> fmt::Result {
        let Self { f, stem, help } = self;
        writeln!(f, "# HELP {stem}{suffix} {help}")?;
        writeln!(f, "# TYPE {stem}{suffix} {kind}")
    }

    fn sample(
        &mut self,
        suffix: &str,
        reading: &Reading,
        last_label: Option<String>,
        value: impl Display,
    ) -> fmt::Result {
        let label = |(key, value): (&String, &String)| {
            format!(r#"{key}="{}""#, escape(value).replace('"', r#"\""#))
        };
        let labels = Vec::from_iter(reading.metric.labels.iter().map(label).chain(last_label));
        write!(self.f, "{}{suffix}", self.stem)?;
        if !labels.is_empty() {
            write!(self.f, "{{{}}}", labels.join(","))?;
        }
        writeln!(self.f, " {value}")
    }
}
