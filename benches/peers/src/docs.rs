//! Writes a suite's results into the manual.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io, thread};

use crate::chart;
use crate::report::Report;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");

/// The processor, kernel and compiler, in one line.
pub fn machine() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let model = model.map_or(env::consts::ARCH, |(_, model)| model.trim());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let kernel = output_of("uname", "-sr");
    let kernel = kernel.split('-').next().unwrap_or_default();
    format!(
        "{model}, {cores} cores, {kernel}, {}",
        output_of("rustc", "-V")
    )
}

fn output_of(program: &str, argument: &str) -> String {
    match Command::new(program).arg(argument).output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).trim().into(),
        Err(_) => format!("no {program}"),
    }
}

pub(crate) fn write(suite: &str, reports: &[Report]) -> io::Result<()> {
    let charts = Path::new(DOCS).join("charts");
    fs::create_dir_all(&charts)?;
    let mut section = format!(
        "Measured on {}, with\n\
         `cargo run --release --manifest-path benches/peers/Cargo.toml -- {suite} --write`.\n",
        machine()
    );
    for report in reports {
        section += &format!("\n{report}");
        for (name, contenders) in &report.layout.charts {
            svg::save(
                charts.join(format!("{name}.svg")),
                &chart::draw(report, contenders),
            )?;
            section += &format!("\n![{}](charts/{name}.svg)\n", report.layout.title);
        }
    }

    let path = Path::new(DOCS).join("performance.md");
    let page = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        page => page?,
    };
    fs::write(path, splice(&page, suite, &section)?)
}

/// `page` with `section` between the suite's markers, which are appended if it has neither.
fn splice(page: &str, suite: &str, section: &str) -> io::Result<String> {
    let (open, close) = (
        format!("<!-- peers:{suite} -->"),
        format!("<!-- /peers:{suite} -->"),
    );
    match (page.find(&open), page.find(&close)) {
        (Some(start), Some(end)) if start < end => Ok(format!(
            "{}{open}\n{section}\n{}",
            &page[..start],
            &page[end..]
        )),
        (None, None) => Ok(format!("{page}\n{open}\n{section}\n{close}\n")),
        _ => Err(io::Error::other(format!(
            "performance.md needs {open} and then {close}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::splice;

    #[test]
    fn only_the_suites_own_section_is_replaced() {
        let page = |first, second| {
            let page = splice("intro\n", "a", first).unwrap() + "prose\n";
            splice(&page, "b", second).unwrap()
        };
        assert_eq!(
            splice(&page("old", "kept"), "a", "new").unwrap(),
            page("new", "kept")
        );
    }

    #[test]
    fn a_lone_marker_is_refused() {
        assert!(splice("<!-- peers:a -->\nprose\n", "a", "new").is_err());
    }
}
