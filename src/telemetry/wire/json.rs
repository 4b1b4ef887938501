//! The JSON lines that the server sends.

use std::fmt::{self, Display, Formatter, Write};
use std::time::{Duration, SystemTime};

use crate::telemetry::message::Message;
use crate::telemetry::metrics::{Reading, Value};
use crate::telemetry::{ClientId, Stats, Summary};

/// The time as it is sent: microseconds since 1970, which a double holds exactly.
pub(crate) fn now() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros())
}

/// Displays as one JSON object and a line feed.
pub(crate) enum Line<'a> {
    Hello(ClientId),
    Message(&'a Message),
    Error(&'a str),
    Drops(Stats),
    /// The metrics, and the length of the interval that they cover.
    Snapshot(Duration, &'a [Reading]),
}

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(r#"{"type":"#)?;
        match *self {
            Self::Hello(client) => write!(f, r#""hello","client":{client}"#)?,
            Self::Message(Message { to, time, text }) => {
                let kind = if to.is_some() { "reply" } else { "event" };
                let text = Quoted(text.as_str());
                write!(f, r#""{kind}","time_us":{time},"text":{text}"#)?;
            }
            Self::Error(text) => write!(f, r#""error","text":{}"#, Quoted(text))?,
            Self::Drops(stats) => write!(
                f,
                r#""drops","messages":{},"clients":{}"#,
                stats.messages_dropped, stats.clients_dropped
            )?,
            Self::Snapshot(interval, readings) => {
                let (time, interval) = (now(), interval.as_micros());
                write!(
                    f,
                    r#""snapshot","time_us":{time},"interval_us":{interval},"metrics":["#
                )?;
                separated(f, readings, series)?;
                f.write_char(']')?;
            }
        }
        f.write_str("}\n")
    }
}

fn separated<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        if index > 0 {
            f.write_char(',')?;
        }
        write(f, item)
    })
}

fn series(f: &mut Formatter<'_>, reading: &Reading) -> fmt::Result {
    write!(
        f,
        r#"{{"name":{},"labels":{{"#,
        Quoted(&reading.metric.name)
    )?;
    separated(f, &reading.metric.labels, |f, (key, value)| {
        write!(f, "{}:{}", Quoted(key), Quoted(value))
    })?;
    write!(f, r#"}},"kind":"{}","#, reading.kind.name())?;
    match &reading.value {
        Value::Whole(value) => write!(f, r#""value":{value}"#)?,
        Value::Real(value) if value.is_finite() => write!(f, r#""value":{value:?}"#)?,
        Value::Real(_) => f.write_str(r#""value":null"#)?,
        Value::Histogram(histogram) => {
            summary(f, "interval", &histogram.interval)?;
            f.write_char(',')?;
            summary(f, "total", &histogram.total)?;
        }
    }
    f.write_char('}')
}

fn summary(f: &mut Formatter<'_>, key: &str, summary: &Summary) -> fmt::Result {
    write!(f, r#""{key}":{{"count":{}"#, summary.count)?;
    for (key, value) in [
        ("mean", summary.mean),
        ("p50", summary.p50),
        ("p99", summary.p99),
        ("p999", summary.p999),
        ("max", summary.max),
    ] {
        write!(f, r#","{key}_ns":{}"#, value.as_nanos())?;
    }
    f.write_char('}')
}

/// A JSON string. Beyond what JSON demands, it escapes every character that a terminal would obey
/// or that a reader might take for the end of a line.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_special =
            |c: char| c.is_control() || matches!(c, '"' | '\\' | '\u{2028}' | '\u{2029}');
        f.write_char('"')?;
        let mut written = 0;
        for (at, special) in self.0.char_indices().filter(|&(_, c)| is_special(c)) {
            f.write_str(&self.0[written..at])?;
            written = at + special.len_utf8();
            match special {
                '"' | '\\' => write!(f, "\\{special}")?,
                '\n' => f.write_str("\\n")?,
                _ => write!(f, "\\u{:04x}", u32::from(special))?,
            }
        }
        f.write_str(&self.0[written..])?;
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_survives_quoting_and_none_is_a_control() {
        let text = String::from_iter('\0'..=char::MAX);
        let quoted = Quoted(&text).to_string();
        assert!(!quoted.contains(|c: char| c.is_control() || c == '\u{2028}'));
        assert!(serde_json::from_str::<String>(&quoted).unwrap() == text);
    }
}
