//! Medians, quantiles and means.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The nanoseconds that each of `count` things took.
pub fn nanos_per(elapsed: Duration, count: usize) -> f64 {
    elapsed.as_nanos() as f64 / count as f64
}

/// The nanoseconds that each of so many `calls` takes, one after another on this thread.
pub fn nanos_per_call<R>(calls: usize, mut call: impl FnMut() -> R) -> f64 {
    let start = Instant::now();
    (0..calls).for_each(|_| _ = black_box(call()));
    nanos_per(start.elapsed(), calls)
}

/// The sample that has `fraction` of the others below it: 0.5 is the median, 1.0 the maximum.
/// Reorders `samples`, and panics if there are none or one is NaN.
pub fn quantile<T: Copy + PartialOrd>(samples: &mut [T], fraction: f64) -> T {
    assert!(!samples.is_empty(), "no samples");
    let rank = ((samples.len() - 1) as f64 * fraction).round() as usize;
    let order = |a: &T, b: &T| a.partial_cmp(b).expect("a sample is NaN");
    *samples.select_nth_unstable_by(rank, order).1
}

/// `None` if any value is missing, since a mean over fewer rows would not compare.
pub(crate) fn geometric_mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let logs: Vec<f64> = values.map(|v| v.map(f64::ln)).collect::<Option<_>>()?;
    Some((logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

/// What the rounds of one cell came to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub median: f64,
    /// Half the interquartile range, as a fraction of the median, if that means anything.
    pub spread: Option<f64>,
}

impl Summary {
    pub fn of(mut samples: Vec<f64>) -> Option<Self> {
        if samples.is_empty() || samples.iter().any(|sample| sample.is_nan()) {
            return None;
        }
        let [low, median, high] =
            [0.25, 0.5, 0.75].map(|fraction| quantile(&mut samples, fraction));
        let spread = (samples.len() > 1 && median > 0.0).then(|| (high - low) / 2.0 / median);
        Some(Self { median, spread })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_median_nor_spread() {
        let summary = Summary::of(vec![11.0, 900.0, 10.0, 8.0, 9.0]).unwrap();
        assert_eq!((summary.median, summary.spread), (10.0, Some(0.1)));
    }

    #[test]
    fn a_missing_value_leaves_no_summary_and_no_mean() {
        assert_eq!(Summary::of(vec![1.0, f64::NAN]), None);
        assert_eq!(geometric_mean([Some(2.0), None].into_iter()), None);
    }
}
