//! The `/metrics` endpoint.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use hazq::telemetry::Metric;
use hazq::timer::Scheduler;

use crate::support::{Fixture, quiet, serve};

fn with_every_kind_of_metric() -> Fixture {
    let server = serve(quiet());
    let awkward = "a \"b\" \\n\n# TYPE c gauge\r é";
    let fills = || Metric::new("orders.filled");
    server
        .counter(fills().label("venue", awkward))
        .unwrap()
        .add(3);
    server.counter(fills().help(awkward)).unwrap().add(4);
    server.counter("bytes_total").unwrap();
    server.gauge("9 lives\n注").unwrap().set(f64::NEG_INFINITY);
    server.gauge("undefined").unwrap().set(f64::NAN);
    server.histogram("unused_seconds").unwrap();
    let wait = server
        .histogram(Metric::new("wait").label("side", "buy"))
        .unwrap();
    for nanos in [1023, 1024, 2_000_000] {
        wait.record(Duration::from_nanos(nanos));
    }
    server
}

#[test]
fn metrics_are_in_prometheus_form_and_text_stays_text() {
    let body = with_every_kind_of_metric().scrape();
    for line in [
        "# HELP orders_filled_total a \"b\" \\\\n\\n# TYPE c gauge\r é",
        "# TYPE orders_filled_total counter",
        "orders_filled_total 4",
        "orders_filled_total{venue=\"a \\\"b\\\" \\\\n\\n# TYPE c gauge\r é\"} 3",
        "bytes_total 0",
        r"# HELP _9_lives_u6ce8 9 lives\n注",
        "_9_lives_u6ce8 -Inf",
        "undefined NaN",
        r#"unused_seconds{quantile="0.5"} NaN"#,
        r#"wait_seconds{side="buy",quantile="0.5"} 0.000001024"#,
        r#"wait_seconds_sum{side="buy"} 0.002002047"#,
        r#"wait_seconds_count{side="buy"} 3"#,
        r#"wait_max_seconds{side="buy"} 0.002"#,
        r#"wait_distribution_seconds_bucket{side="buy",le="0.000001023"} 1"#,
        r#"wait_distribution_seconds_bucket{side="buy",le="0.000002047"} 2"#,
        r#"wait_distribution_seconds_bucket{side="buy",le="+Inf"} 3"#,
    ] {
        let count = body.lines().filter(|&found| found == line).count();
        assert_eq!(count, 1, "{line} in\n{body}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let check = |text: &str| {
        let mut promtool = Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("promtool, from Debian's prometheus package, must be installed");
        promtool
            .stdin
            .take()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        promtool.wait_with_output().unwrap()
    };
    let (server, scheduler) = (with_every_kind_of_metric(), Scheduler::new(1).unwrap());
    server.attach("control", &scheduler).unwrap();
    let body = server.scrape();
    let verdict = check(&body);
    assert!(verdict.status.success(), "{verdict:?}");
    assert!(!check(&body.replace("\\\"", "\"")).status.success());
}

#[test]
fn each_kind_of_request_gets_its_status() {
    let server = serve(quiet());
    let oversized = format!("GET /metrics HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(20_000));
    for (request, status) in [
        ("GET /metrics?name[]=a HTTP/1.0\n\n", 200),
        ("GET /Metrics/ HTTP/1.1\r\n\r\n", 200),
        ("GET http://localhost/metrics HTTP/1.1\r\n\r\n", 200),
        (
            "GET HTTP://[::1]:9100/metrics?a=b://c HTTP/1.1\r\n\r\n",
            200,
        ),
        ("GET http://metrics HTTP/1.1\r\n\r\n", 404),
        ("GET /a://b/metrics HTTP/1.1\r\n\r\n", 404),
        ("GET / HTTP/1.1\r\n\r\n", 404),
        ("POST /metrics HTTP/1.1\r\n\r\n", 405),
        ("metrics please\r\n", 400),
        (&oversized, 431),
    ] {
        let response = server.http(request);
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status} ")),
            "{response}"
        );
    }
    assert!(
        server
            .http("HEAD /metrics HTTP/1.1\r\n\r\n")
            .ends_with("\r\n\r\n")
    );
}

#[test]
fn a_large_response_survives_a_small_socket_buffer() {
    let server = serve(quiet().socket_buffer(1));
    for number in 0..20 {
        server.histogram(format!("wait_{number}")).unwrap();
    }
    assert_eq!(server.scrape().matches("le=\"+Inf\"").count(), 20);
}

#[test]
fn stalled_connections_cannot_lock_prometheus_out() {
    let server = serve(quiet().max_clients(2));
    let connect = |()| TcpStream::connect(server.prometheus_addr().unwrap()).unwrap();
    let [mut oldest, mut slow] = [(); 2].map(connect);
    slow.write_all(b"GET /met").unwrap();
    assert!(
        server
            .scrape()
            .contains("telemetry_clients_refused_total 1")
    );
    slow.write_all(b"rics HTTP/1.1\r\n\r\n").unwrap();
    for (stream, status) in [(&mut oldest, "HTTP/1.1 503"), (&mut slow, "HTTP/1.1 200")] {
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert!(response.starts_with(status), "{response}");
    }
}
