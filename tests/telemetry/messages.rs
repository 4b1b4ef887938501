//! Events, requests, replies and shutdown.

use std::collections::BTreeSet;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use hazq::telemetry::{Dropped, MAX_MESSAGE_LEN};

use crate::support::Transport::{Tcp, Unix};
use crate::support::{TRANSPORTS, quiet, series, serve, wait_until};
use common::heap;

#[test]
fn an_event_reaches_every_client_as_the_same_text() {
    let server = serve(quiet());
    let mut clients = TRANSPORTS.map(|transport| server.connect(transport));
    let awkward = ["", "\"}\n{\"type\":\"hello\"}", "\\\r\0\u{9b}\u{2028}😀"].map(String::from);
    let around_the_inline_limit = (45..60).map(|count| "é".repeat(count));
    for text in awkward.into_iter().chain(around_the_inline_limit) {
        server.event(format_args!("{}{text}", 7)).unwrap();
        for client in &mut clients {
            assert_eq!(client.text("event"), format!("7{text}"));
        }
    }
}

#[test]
fn an_event_carries_the_time_at_which_it_was_sent() {
    let server = serve(quiet());
    let mut client = server.connect(Unix);
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
    let (before, _, after) = (now(), server.event("now"), now());
    assert!((before..=after).contains(&client.line()["time_us"].as_u64().unwrap()));
}

#[test]
fn a_short_event_does_not_allocate() {
    let server = serve(quiet());
    let calls = heap::calls_during(|| {
        for number in 0..50_000 {
            server.insist(format_args!("{number:100}"));
        }
    });
    assert_eq!(calls, 0);
}

#[test]
fn a_reply_reaches_only_the_client_that_asked() {
    let server = serve(quiet());
    let (mut asker, mut bystander) = (server.connect(Tcp), server.connect(Unix));
    asker.send("\r\n  Status now \r\n");
    let request = server.requests().recv().unwrap();
    assert_eq!(request.line, "Status now");
    assert_eq!(request.client.to_string(), asker.id.unwrap().to_string());
    server.reply(request.client, "fine").unwrap();
    server.event("after").unwrap();
    assert_eq!(asker.text("reply"), "fine");
    assert_eq!(bystander.line()["text"], "after");
}

#[test]
fn a_client_that_has_finished_sending_still_gets_its_reply() {
    let server = serve(quiet());
    for transport in TRANSPORTS {
        let mut client = server.dial(transport);
        client.send("no line ending");
        client.shutdown(Shutdown::Write);
        let request = server.requests().recv().unwrap();
        server.reply(request.client, request.line).unwrap();
        assert_eq!(client.text("reply"), "no line ending");
    }
}

#[test]
fn a_request_sent_just_before_hanging_up_arrives() {
    let server = serve(quiet());
    for transport in [Unix, Tcp].repeat(20) {
        server.dial(transport).send("reset\n");
        assert_eq!(server.requests().recv().unwrap().line, "reset");
    }
}

#[test]
fn after_a_hundred_hang_ups_the_next_client_gets_only_its_own_data() {
    for transport in TRANSPORTS {
        let server = serve(quiet());
        let mut departed = BTreeSet::new();
        for _ in 0..100 {
            server.connect(transport).send("question\n");
            departed.insert(server.requests().recv().unwrap().client);
            // And one that does not wait to be greeted.
            server.dial(transport);
        }
        assert_eq!(departed.len(), 100);
        let mut next = server.connect(transport);
        wait_until(|| server.stats().clients == 1);
        for client in departed {
            server.reply(client, "too late").unwrap();
        }
        server.event("fresh").unwrap();
        assert_eq!(next.line()["text"], "fresh");
        assert_eq!(server.stats().replies_undelivered, 100);
    }
}

#[test]
fn a_full_queue_drops_counts_and_tells_the_clients() {
    let server = serve(quiet().queue_capacity(4));
    let mut client = server.connect(Unix);
    let (mut accepted, mut dropped) = (Vec::new(), 0);
    while dropped < 100 {
        match server.event(accepted.len()) {
            Ok(()) => accepted.push(accepted.len().to_string()),
            Err(reason) => {
                assert_eq!(reason, Dropped::Full);
                dropped += 1;
            }
        }
    }
    assert_eq!(server.stats().messages_dropped, 100);
    let (mut received, mut reported) = (Vec::new(), 0);
    while received.len() < accepted.len() || reported < 100 {
        let line = client.line();
        received.extend(line["text"].as_str().map(String::from));
        reported = line["messages"].as_u64().unwrap_or(reported);
    }
    assert_eq!((received, reported), (accepted, 100));
}

#[test]
fn text_that_cannot_be_sent_is_dropped_and_counted() {
    struct Failing;
    impl fmt::Display for Failing {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            Err(fmt::Error)
        }
    }
    let server = serve(quiet());
    let mut client = server.connect(Unix);
    let longest = "x".repeat(MAX_MESSAGE_LEN);
    server.event(&longest).unwrap();
    assert_eq!(client.text("event"), longest);
    assert_eq!(
        server.event(format_args!("{longest}x")),
        Err(Dropped::TooLong)
    );
    assert_eq!(client.expect("drops")["messages"], 1);
    assert_eq!(server.event(Failing), Err(Dropped::Unprintable));
    assert_eq!(client.expect("drops")["messages"], 2);
}

/// The sleeps sweep the 2 ms for which the I/O thread stays awake. No result depends on them.
#[test]
fn no_wake_up_is_lost_around_the_moment_of_falling_asleep() {
    let server = serve(quiet());
    let mut client = server.connect(Unix);
    for step in 0..200 {
        thread::sleep(Duration::from_micros(1500 + 5 * step));
        server.event(step).unwrap();
        assert_eq!(client.text("event"), step.to_string());
    }
}

#[test]
fn a_flood_starves_neither_sockets_nor_shutdown() {
    // More than the server delivers in one turn, but few enough for an emulator to overflow.
    let fixture = serve(quiet().queue_capacity(300).high_water_mark(usize::MAX));
    let telemetry = fixture.handle();
    let served = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while telemetry.event("flood") != Err(Dropped::ShutDown) {}
                assert!(served.load(SeqCst));
            });
        }
        wait_until(|| telemetry.stats().messages_dropped > 0);
        let mut client = fixture.connect(Tcp);
        client.send("ping\n");
        assert_eq!(telemetry.requests().recv().unwrap().line, "ping");
        assert!(fixture.scrape().contains("telemetry_clients 1"));
        served.store(true, SeqCst);
        fixture.server.shutdown().unwrap();
    });
}

#[test]
fn shutdown_delivers_what_was_accepted_and_a_last_snapshot() {
    let fixture = serve(quiet());
    let (telemetry, client) = (fixture.handle(), fixture.connect(Unix));
    telemetry.counter("late").unwrap().add(9);
    (0..1000).for_each(|number| telemetry.event(number).unwrap());
    fixture.server.shutdown().unwrap();

    let lines = Vec::from_iter(client);
    assert_eq!(lines.len(), 1001);
    assert_eq!(lines[999]["text"], "999");
    assert_eq!(series(&lines[1000], "late")["value"], 9);
    assert_eq!(telemetry.event("anyone?"), Err(Dropped::ShutDown));
    assert!(telemetry.requests().recv().is_err());
    assert_eq!(telemetry.stats().clients, 0);
}
