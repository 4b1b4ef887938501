//! Writes a suite's results into the manual.

use std::path::Path;
use std::{fs, io};

use crate::report::Report;
use crate::{chart, machine};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");

/// Replaces the suite's section with those of `reports` that are marked for the manual.
pub(crate) fn write(suite: &str, reports: &[Report]) -> io::Result<()> {
    let mut section = format!("The suite `{suite}`, measured on {}.\n", machine());
    for report in reports {
        let Some(excerpt) = report.excerpt() else {
            continue;
        };
        section += &format!("\n{excerpt}");
        chart::save(report, &Path::new(DOCS).join("charts"))?;
        for chart in &report.layout.charts {
            section += &format!("\n![{}](charts/{}.svg)\n", report.layout.title, chart.name);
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
