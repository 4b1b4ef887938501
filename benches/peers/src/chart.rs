//! Reports as SVG charts.

use std::path::Path;
use std::{fs, io};

use svg::Document;
use svg::node::element::{Circle, Polyline, Rectangle, Text, Title};

use crate::markdown::figure;
use crate::report::{Line, Report};

/// From the Okabe-Ito palette, which colour-blind readers can tell apart.
const COLOURS: [&str; 7] = [
    "#0072b2", "#e69f00", "#a0a7b0", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
];
const INK: &str = "#1f2328";
const FAINT_INK: &str = "#59636e";

const WIDTH: f64 = 760.0;
const MARGIN: f64 = 20.0;
const HEADER: f64 = 96.0;
/// Room to the right of the longest bar, for its label.
const LABEL_ROOM: f64 = 70.0;
const BAR_PITCH: f64 = 15.0;
const ROW_GAP: f64 = 13.0;
/// A generous mean width of a character, since only the reader's browser knows the font.
const CHARACTER: f64 = 7.5;

/// A picture of some of a table's contenders.
pub(crate) struct Chart {
    pub style: Style,
    pub name: String,
    pub contenders: Vec<String>,
}

pub(crate) enum Style {
    Bars,
    Lines,
}

/// Draws the report's charts in `folder`, without the contenders that were not measured.
pub(crate) fn save(report: &Report, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for chart in &report.layout.charts {
        let mut contenders = chart.contenders.clone();
        contenders.retain(|name| report.contenders.contains(name));
        let drawing = match chart.style {
            Style::Bars => bars(report, &contenders),
            Style::Lines => lines(report, &contenders),
        };
        svg::save(folder.join(format!("{}.svg", chart.name)), &drawing)?;
    }
    Ok(())
}

fn series(contenders: &[String]) -> impl Iterator<Item = (&String, &'static str)> {
    contenders.iter().zip(COLOURS.into_iter().cycle())
}

/// The background, the title and the legend.
fn frame(report: &Report, contenders: &[String], caption: &str, height: f64) -> Document {
    // The chart brings its own background, so it reads the same on light and dark pages.
    let mut chart = Document::new()
        .set("viewBox", (0, 0, WIDTH, height))
        .set("width", WIDTH)
        .set("height", height)
        .set("font-family", "Helvetica, Arial, sans-serif")
        .set("font-size", 13)
        .add(Title::new(&report.layout.title))
        .add(rectangle(0.0, 0.0, WIDTH, height, "#ffffff").set("rx", 8))
        .add(
            text(&report.layout.title, MARGIN, 32.0, INK)
                .set("font-size", 17)
                .set("font-weight", "bold"),
        )
        .add(text(caption, MARGIN, 52.0, FAINT_INK));

    let mut x = MARGIN;
    for (name, colour) in series(contenders) {
        chart =
            chart
                .add(rectangle(x, 67.0, 12.0, 12.0, colour))
                .add(text(name, x + 17.0, 78.0, INK));
        x += text_width(name) + 36.0;
    }

    chart
}

/// One group of bars for each row, with a bar for each of `contenders`.
fn bars(report: &Report, contenders: &[String]) -> Document {
    let rows: Vec<_> = report.lines().collect();
    let median = |row, name: &str| Some(report.summary(row, name)?.median);
    let group = contenders.len() as f64 * BAR_PITCH;
    let height = HEADER + rows.len() as f64 * (group + ROW_GAP) + MARGIN - ROW_GAP;
    let axis = MARGIN
        + rows
            .iter()
            .map(|row| text_width(row.name()))
            .fold(0.0, f64::max)
        + 10.0;
    let caption = format!("{}. Each group has its own scale.", report.layout.caption());
    let mut chart = frame(report, contenders, &caption, height);

    let mut y = HEADER;
    for row in rows {
        // On one scale, a slow row would flatten the differences within all the others.
        let medians = contenders.iter().filter_map(|name| median(row, name));
        let scale = (WIDTH - LABEL_ROOM - axis) / medians.fold(f64::MIN_POSITIVE, f64::max);
        let label = text(row.name(), axis - 10.0, y + group / 2.0 + 3.0, INK);
        chart = chart.add(label.set("text-anchor", "end"));
        for (name, colour) in series(contenders) {
            if let Some(median) = median(row, name) {
                let length = (median * scale).round().max(1.0);
                let label = text(&figure(median), axis + length + 5.0, y + 11.0, INK);
                chart = chart
                    .add(rectangle(axis, y, length, BAR_PITCH - 2.0, colour))
                    .add(label.set("font-size", 12));
            }
            y += BAR_PITCH;
        }
        y += ROW_GAP;
    }
    chart
}

/// One line across the rows for each of `contenders`, on one scale from zero.
fn lines(report: &Report, contenders: &[String]) -> Document {
    const HEIGHT: f64 = 400.0;
    const TICKS: u8 = 4;
    let (left, right) = (MARGIN + 50.0, WIDTH - MARGIN);
    let (top, bottom) = (HEADER + 10.0, HEIGHT - MARGIN - 20.0);
    let median = |row, name: &str| Some(report.summary(Line::Row(row), name)?.median);
    let medians = |name| report.rows.iter().filter_map(move |row| median(row, name));
    let highest = contenders.iter().flat_map(|name| medians(name));
    let highest = highest.fold(f64::MIN_POSITIVE, f64::max);
    let pitch = (right - left) / report.rows.len() as f64;
    let x = |column: usize| (left + pitch * (column as f64 + 0.5)).round();
    let y = |value: f64| (bottom - (bottom - top) * value / highest).round();

    let mut chart = frame(report, contenders, &report.layout.caption(), HEIGHT);
    for tick in 0..=TICKS {
        let value = highest * f64::from(tick) / f64::from(TICKS);
        let label = text(&figure(value), left - 8.0, y(value) + 4.0, FAINT_INK);
        chart = chart
            .add(rectangle(left, y(value), right - left, 1.0, "#d1d9e0"))
            .add(label.set("text-anchor", "end"));
    }
    for (column, row) in report.rows.iter().enumerate() {
        chart = chart.add(text(row, x(column), bottom + 20.0, INK).set("text-anchor", "middle"));
    }
    for (name, colour) in series(contenders) {
        let points: Vec<_> = (report.rows.iter().enumerate())
            .filter_map(|(column, row)| Some((x(column), y(median(row, name)?))))
            .collect();
        for &(x, y) in &points {
            let dot = Circle::new().set("cx", x).set("cy", y).set("r", 4);
            chart = chart.add(dot.set("fill", colour));
        }
        let line = Polyline::new().set("points", points).set("fill", "none");
        chart = chart.add(line.set("stroke", colour).set("stroke-width", 2));
    }
    chart
}

fn text_width(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER
}

fn text(content: &str, x: f64, y: f64, colour: &str) -> Text {
    Text::new(content)
        .set("x", x)
        .set("y", y)
        .set("fill", colour)
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> Rectangle {
    Rectangle::new()
        .set("x", x)
        .set("y", y)
        .set("width", width)
        .set("height", height)
        .set("fill", colour)
}
