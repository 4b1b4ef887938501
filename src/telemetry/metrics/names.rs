//! The kinds of metric, and the names and labels that Prometheus knows each by.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Counter,
    Gauge,
    Histogram,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
        }
    }
}

pub(super) const LABEL_RULE: &str = "a key is ASCII letters, digits and underscores, starts with \
    neither a digit nor two underscores, and is neither \"le\" nor \"quantile\"";

pub(super) fn is_label(key: &str) -> bool {
    key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        && key.starts_with(|c: char| !c.is_ascii_digit())
        && !key.starts_with("__")
        && !matches!(key, "le" | "quantile")
}

/// `name` in the characters that Prometheus allows, less the suffix that its kind will add.
pub(crate) fn stem(name: &str, kind: Kind) -> String {
    let mut stem = String::new();
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        stem.push('_');
    }
    for c in name.chars() {
        match c {
            _ if c.is_ascii_alphanumeric() => stem.push(c),
            _ if c.is_ascii() => stem.push('_'),
            _ => stem += &format!("u{:04x}", u32::from(c)),
        }
    }
    let suffix = suffixes(kind)[0];
    stem.strip_suffix(suffix).unwrap_or(&stem).to_owned()
}

/// What a metric of this kind adds to its stem. The first is the main series.
pub(crate) fn suffixes(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Counter => &["_total"],
        Kind::Gauge => &[""],
        Kind::Histogram => &[
            "_seconds",
            "_seconds_sum",
            "_seconds_count",
            // Never written, but parsers would take it for a part of the summary.
            "_seconds_bucket",
            "_max_seconds",
            "_distribution_seconds",
            "_distribution_seconds_bucket",
            "_distribution_seconds_sum",
            "_distribution_seconds_count",
        ],
    }
}

/// Every name that a metric takes up.
pub(super) fn exported_names(name: &str, kind: Kind) -> Vec<String> {
    let stem = stem(name, kind);
    Vec::from_iter(suffixes(kind).iter().map(|suffix| stem.clone() + suffix))
}
