//! Metrics as clients see them in JSON.

use std::io::BufRead;
use std::sync::mpsc;
use std::time::Duration;

use hazq::telemetry::Metric;
use hazq::timer::Scheduler;
use serde_json::json;

use crate::support::{Transport::Unix, chatty, quiet, series, serve};

#[test]
fn a_snapshot_shows_each_kind_of_metric() {
    let server = serve(chatty());
    let awkward = "a \"name\"\n\\ \u{1b}[2J 注文";
    let metric = Metric::new(awkward).label("venue", awkward);
    server.counter(metric).unwrap().add(u64::MAX);
    server.gauge("level").unwrap().set(-1.5e300);
    server.gauge("undefined").unwrap().set(f64::NAN);
    let wait = server.histogram("wait").unwrap();
    wait.record_nanos(1001);
    wait.record_nanos(3003);

    let snapshot = server.connect(Unix).expect("snapshot");
    assert_eq!(
        *series(&snapshot, awkward),
        json!({"name": awkward, "labels": {"venue": awkward}, "kind": "counter", "value": u64::MAX})
    );
    assert_eq!(series(&snapshot, "level")["value"], -1.5e300);
    assert_eq!(
        series(&snapshot, "undefined").get("value"),
        Some(&json!(null))
    );
    assert_eq!(series(&snapshot, "telemetry_clients")["value"], 1.0);
    let expected = json!({
        "count": 2, "mean_ns": 2002, "p50_ns": 1001, "p99_ns": 3003, "p999_ns": 3003, "max_ns": 3003
    });
    assert_eq!(series(&snapshot, "wait")["interval"], expected);
    assert_eq!(series(&snapshot, "wait")["total"], expected);
}

#[test]
fn each_sample_is_in_one_interval_whatever_prometheus_reads() {
    let server = serve(chatty());
    let wait = server.histogram("wait").unwrap();
    let mut client = server.connect(Unix);
    for (count, sample) in [(1, 5000), (2, 4999)] {
        wait.record_nanos(sample);
        server.scrape();
        let mut readings =
            std::iter::repeat_with(|| series(&client.expect("snapshot"), "wait").clone());
        let reading = readings.find(|it| it["total"]["count"] == count).unwrap();
        assert_eq!(reading["interval"]["count"], 1);
        assert_eq!(reading["interval"]["max_ns"], sample);
        assert_eq!(reading["total"]["max_ns"], 5000);
        assert_eq!(readings.next().unwrap()["interval"]["count"], 0);
    }
}

#[test]
fn a_snapshot_larger_than_the_high_water_mark_loses_no_client() {
    let settings = quiet().snapshot_interval(Duration::from_millis(500));
    let server = serve(settings.high_water_mark(1000).socket_buffer(1));
    for number in 0..1000 {
        server.counter(format!("count_{number}")).unwrap();
    }
    let mut client = server.connect(Unix);
    // The snapshot has begun to arrive, and most of it waits in the server.
    client.reader.fill_buf().unwrap();
    server.event("behind the snapshot").unwrap();
    server.scrape();
    assert_eq!(series(&client.line(), "count_999")["value"], 0);
    assert_eq!(client.text("event"), "behind the snapshot");
}

#[test]
fn one_call_shows_a_scheduler() {
    let server = serve(chatty());
    let (replaced, scheduler) = (Scheduler::new(1).unwrap(), Scheduler::new(1).unwrap());
    server.attach("control", &replaced).unwrap();
    server.attach("control", &scheduler).unwrap();

    let hour = Duration::from_secs(3600);
    scheduler.schedule_after(hour, || ()).unwrap();
    assert!(scheduler.schedule_after(hour, || ()).unwrap().cancel());
    let (ran, has_run) = mpsc::channel();
    let job = move || {
        std::thread::sleep(Duration::from_millis(3));
        ran.send(()).unwrap();
    };
    scheduler.schedule(job).unwrap();
    has_run.recv().unwrap();

    let mut client = server.connect(Unix);
    while series(&client.expect("snapshot"), "scheduler_run_time")["total"]["count"] != 1 {}
    while series(&client.expect("snapshot"), "scheduler_run")["value"] != 1 {}
    let snapshot = client.expect("snapshot");
    let figure = |name: &str| series(&snapshot, &format!("scheduler_{name}"));
    assert_eq!(figure("pending")["labels"], json!({"scheduler": "control"}));
    assert_eq!(figure("pending")["value"], 1);
    assert_eq!(figure("cancelled")["value"], 1);
    assert_eq!(figure("lateness")["total"]["count"], 1);
    assert!(figure("run_time")["total"]["max_ns"].as_u64() >= Some(3_000_000));

    assert!(server.detach("control") && !server.detach("control"));
    assert!(!server.scrape().contains("scheduler"));
}
