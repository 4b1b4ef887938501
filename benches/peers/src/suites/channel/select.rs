//! One thread selects among several channels.

use std::ops::Range;
use std::time::Instant;

use peers::workloads::checksum;
use peers::{Suite, Table, nanos_per, nanos_per_call};

use super::{CROSSBEAM, time_threads};

/// The same workloads for each crate, since the two have the same names.
macro_rules! workloads {
    ($module:ident, $($channel:ident)::+) => {
        mod $module {
            use super::*;
            use $($channel)::+::{Receiver, Select, Sender, bounded, select, unbounded};

            fn channels(count: usize, capacity: Option<usize>) -> (Vec<Sender<u64>>, Vec<Receiver<u64>>) {
                (0..count).map(|_| capacity.map_or_else(unbounded, bounded)).unzip()
            }

            /// A thread sends to each channel in turn, and another selects until all disconnect.
            pub fn stream(count: usize, capacity: Option<usize>, items: usize) -> f64 {
                let (senders, receivers) = channels(count, capacity);
                let produce = |senders: Vec<Sender<u64>>, ids: Range<usize>| {
                    for (id, sender) in ids.zip(senders.iter().cycle()) {
                        sender.send(id as u64).unwrap();
                    }
                };
                let consume = |receivers: Vec<Receiver<u64>>| {
                    let mut select = Select::new();
                    receivers.iter().for_each(|receiver| _ = select.recv(receiver));
                    let (mut connected, mut sum) = (count, 0);
                    while connected > 0 {
                        let operation = select.select();
                        let index = operation.index();
                        match operation.recv(&receivers[index]) {
                            Ok(id) => sum += id,
                            Err(_) => {
                                select.remove(index);
                                connected -= 1;
                            }
                        }
                    }
                    sum
                };
                time_threads(items, (vec![senders], produce), (vec![receivers], consume))
            }

            /// One thread sends to one of the channels, and selects that message among them all.
            pub fn one_ready(count: usize, capacity: Option<usize>, items: usize) -> f64 {
                let (senders, receivers) = channels(count, capacity);
                let mut select = Select::new();
                receivers.iter().for_each(|receiver| _ = select.recv(receiver));
                let (start, mut sum) = (Instant::now(), 0);
                for (id, index) in (0..items as u64).zip((0..count).cycle()) {
                    senders[index].send(id).unwrap();
                    sum += select.select().recv(&receivers[index]).unwrap();
                }
                checksum(sum, items);
                nanos_per(start.elapsed(), items)
            }

            /// One thread polls channels that have no message.
            pub fn none_ready(count: usize, capacity: Option<usize>, polls: usize) -> f64 {
                let (_senders, receivers) = channels(count, capacity);
                let mut select = Select::new();
                receivers.iter().for_each(|receiver| _ = select.recv(receiver));
                nanos_per_call(polls, || assert!(select.try_select().is_err()))
            }

            /// Both threads use the macro, over two channels.
            pub fn both_ends(count: usize, capacity: Option<usize>, items: usize) -> f64 {
                let (senders, receivers) = channels(count, capacity);
                let produce = |senders: &[Sender<u64>], ids: Range<usize>| {
                    for id in ids {
                        select! {
                            send(senders[0], id as u64) -> sent => sent.unwrap(),
                            send(senders[1], id as u64) -> sent => sent.unwrap(),
                        }
                    }
                };
                let consume = |receivers: &[Receiver<u64>]| {
                    let receive = |_| select! {
                        recv(receivers[0]) -> id => id.unwrap(),
                        recv(receivers[1]) -> id => id.unwrap(),
                    };
                    (0..items).map(receive).sum()
                };
                time_threads(items, (vec![&senders[..]], produce), (vec![&receivers[..]], consume))
            }
        }
    };
}

workloads!(ours, hazq::channel);
workloads!(theirs, crossbeam_channel);

pub fn run(suite: &mut Suite) {
    type Pair = [fn(usize, Option<usize>, usize) -> f64; 2];
    let stream: Pair = [ours::stream, theirs::stream];
    let one_ready: Pair = [ours::one_ready, theirs::one_ready];
    let none_ready: Pair = [ours::none_ready, theirs::none_ready];
    let both_ends: Pair = [ours::both_ends, theirs::both_ends];
    let mut table = Table::new("Select", "ns per item")
        .note("In a stream one thread sends to each channel in turn, and another selects.")
        .against(CROSSBEAM)
        .mean();
    for (row, [ours, theirs], count, capacity, items) in [
        ("stream, 2 unbounded", stream, 2, None, 200_000),
        ("stream, 16 unbounded", stream, 16, None, 200_000),
        ("stream, 2 of capacity 16", stream, 2, Some(16), 100_000),
        ("stream, 16 of capacity 16", stream, 16, Some(16), 100_000),
        ("one thread, 1 ready of 2", one_ready, 2, None, 200_000),
        ("one thread, 1 ready of 16", one_ready, 16, None, 100_000),
        ("one thread, none ready of 16", none_ready, 16, None, 30_000),
        (
            "both ends select, 2 of capacity 1024",
            both_ends,
            2,
            Some(1024),
            200_000,
        ),
        (
            "both ends select, 2 of capacity 0",
            both_ends,
            2,
            Some(0),
            10_000,
        ),
    ] {
        let items = suite.scale(items);
        table.cell(row, "hazq", move || ours(count, capacity, items));
        table.cell(row, CROSSBEAM, move || theirs(count, capacity, items));
    }
    suite.run(table);
}
