//! Works queues, a channel, a cell and a scheduler from more threads than cores, each of which
//! soon exits and is replaced. Nothing may be lost, and memory must stay flat.
//!
//! It lasts `HAZQ_SOAK_SECONDS`, or two. This binary has no other test, so the heap is all its own.

#![cfg(all(not(loom), not(miri), target_os = "linux", feature = "timer"))]

mod world;

use std::time::{Duration, Instant};
use std::{env, thread};

use common::{heap, watchdog};
use world::World;

/// The soak stops this often to check its books, or more if it is long.
const LEAST_ROUNDS: u32 = 10;
const LONGEST_ROUND: Duration = Duration::from_secs(10);
/// The heap that each running thread may account for, in backlog, garbage and pools.
const BYTES_PER_THREAD: isize = 2 << 20;
/// How far the heap at rest may wander, as pools and high-water marks settle.
const WANDER: isize = 512 << 10;

#[test]
fn nothing_is_lost_and_memory_stays_flat() {
    let seconds = env::var("HAZQ_SOAK_SECONDS").map_or(Ok(2), |text| text.trim().parse());
    let length = Duration::from_secs(seconds.expect("HAZQ_SOAK_SECONDS must be a whole number"));
    let rounds = LEAST_ROUNDS.max(length.div_duration_f64(LONGEST_ROUND) as u32);
    let lanes = 4 * thread::available_parallelism().unwrap().get();
    let world = World::new();
    let mut at_rest = Vec::with_capacity(rounds as usize);
    println!("{lanes} threads at a time");
    println!("round    threads        items         jobs  peak KiB  KiB at rest");
    for round in 1..=rounds {
        let _watchdog = watchdog();
        let peak = churn(&world, lanes, Instant::now() + length / rounds);
        let [threads, items, jobs] = world.settle();
        let rest = heap::live_bytes();
        let (peak_kib, rest_kib) = (peak >> 10, rest >> 10);
        println!("{round:5} {threads:10} {items:12} {jobs:12} {peak_kib:9} {rest_kib:12}");
        assert!(peak < BYTES_PER_THREAD * lanes as isize, "memory piled up");
        at_rest.push(rest);
    }
    // A leak lifts even the lowest of the last readings above the highest of the first.
    let third = at_rest.len() / 3;
    let first = at_rest.iter().take(third).max().unwrap();
    let last = at_rest.iter().rev().take(third).min().unwrap();
    assert!(last - first < WANDER, "memory grew from {first} to {last}");
}

/// Keeps `lanes` short-lived threads at work until `end`. Returns the largest heap seen.
fn churn(world: &World, lanes: usize, end: Instant) -> isize {
    let lane = || {
        let mut peak = 0;
        loop {
            thread::scope(|scope| scope.spawn(|| world.live()).join().unwrap());
            peak = peak.max(heap::live_bytes());
            if Instant::now() >= end {
                return peak;
            }
        }
    };
    thread::scope(|scope| {
        let lanes: Vec<_> = (0..lanes).map(|_| scope.spawn(lane)).collect();
        let peaks = lanes.into_iter().map(|lane| lane.join().unwrap());
        peaks.max().unwrap()
    })
}
