//! Slow clients, and clients that ask for too much.

use std::io::Read;
use std::net::Shutdown;

use crate::support::Transport::{Tcp, Unix};
use crate::support::{TRANSPORTS, quiet, serve, wait_until};

#[test]
fn partial_writes_keep_lines_whole_and_in_order() {
    for transport in TRANSPORTS {
        let server = serve(quiet().socket_buffer(1));
        let mut client = server.connect(transport);
        let text = |number: usize| format!("{number}:{}", "é".repeat(number * 37 % 3000));
        // Two lines in for each one out, so that the buffer both grows and wraps around.
        for number in 0..50 {
            server.insist(text(2 * number));
            server.insist(text(2 * number + 1));
            assert_eq!(client.line()["text"], text(number));
        }
        for number in 50..100 {
            assert_eq!(client.line()["text"], text(number));
        }
    }
}

#[test]
fn a_client_past_its_mark_is_disconnected_and_the_others_lose_nothing() {
    for transport in TRANSPORTS {
        let server = serve(quiet().high_water_mark(200_000).socket_buffer(16 << 10));
        let (mut stalled, mut prompt) = (server.connect(transport), server.connect(Unix));
        let mut sent = 0;
        while server.stats().clients_dropped == 0 {
            let text = format!("{sent:50000}");
            server.event(&text).unwrap();
            assert_eq!(prompt.text("event"), text);
            sent += text.len();
        }
        let received = stalled.reader.read_to_end(&mut Vec::new()).unwrap();
        assert!(sent - received > 200_000, "dropped before its mark");
        assert!(sent - received < 400_000, "kept long past its mark");
        wait_until(|| server.stats().clients == 1);
        assert_eq!(server.stats().clients_dropped, 1);
    }
}

#[test]
fn a_client_too_many_is_told_why_and_may_come_back() {
    let server = serve(quiet().max_clients(2));
    let (first, _second) = (server.connect(Tcp), server.connect(Unix));
    for transport in TRANSPORTS {
        let mut refused = server.dial(transport);
        assert_eq!(refused.line()["text"], "too many clients: the limit is 2");
        assert_eq!(refused.next(), None);
    }
    assert_eq!(server.stats().clients_refused, 2);
    drop(first);
    wait_until(|| server.stats().clients == 1);
    server.connect(Tcp);
}

/// Like `echo status | nc -q 1`, whose final close sends the server nothing.
#[test]
fn one_shot_clients_that_have_left_do_not_use_up_the_limit() {
    let server = serve(quiet().max_clients(8));
    let mut monitor = server.connect(Tcp);
    monitor.shutdown(Shutdown::Write);
    for _ in 0..30 {
        let mut client = server.connect(Tcp);
        client.shutdown(Shutdown::Write);
        client.expect("drops");
    }
    server.event("still here").unwrap();
    assert_eq!(monitor.text("event"), "still here");
}

#[test]
fn a_bad_request_is_explained_and_the_next_one_works() {
    let server = serve(quiet().max_request_len(10));
    let mut client = server.connect(Tcp);
    client.send("x".repeat(1 << 20));
    assert_eq!(
        client.text("error"),
        "request too long: the limit is 10 bytes"
    );
    client.send(b"\n\xff\xfe\n0123456789\r\n");
    assert_eq!(client.text("error"), "request is not UTF-8");
    assert_eq!(server.requests().recv().unwrap().line, "0123456789");
    assert_eq!(server.stats().requests_refused, 2);
}

#[test]
fn requests_that_the_program_does_not_take_are_refused() {
    let server = serve(quiet().request_capacity(2));
    let mut client = server.connect(Unix);
    client.send("one\ntwo\nthree\n");
    assert!(client.text("error").contains("too many requests"));
    let waiting = server.requests().try_iter().map(|request| request.line);
    assert_eq!(Vec::from_iter(waiting), ["one", "two"]);
}

#[test]
fn an_http_request_on_the_json_port_is_not_taken_for_requests() {
    let server = serve(quiet());
    let mut client = server.connect(Tcp);
    client.send("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nreset\n");
    assert!(client.text("error").contains("not HTTP"));
    assert_eq!(client.next(), None);
    assert!(server.requests().is_empty());
}

#[test]
fn senseless_settings_are_refused_by_name() {
    for (settings, name) in [
        (quiet().queue_capacity(0), "queue_capacity"),
        (quiet().queue_capacity(usize::MAX), "queue_capacity"),
        (quiet().request_capacity(0), "request_capacity"),
        (quiet().max_request_len(0), "max_request_len"),
        (quiet().max_clients(0), "max_clients"),
        (quiet().high_water_mark(0), "high_water_mark"),
        (quiet().socket_buffer(usize::MAX), "socket_buffer"),
        (
            quiet().snapshot_interval(Default::default()),
            "snapshot_interval",
        ),
    ] {
        let refusal = settings.build().unwrap_err().to_string();
        assert!(refusal.starts_with(name), "{refusal}");
    }
}
