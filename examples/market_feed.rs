//! A market feed with a slow subscriber: `cargo run --release --example market_feed`.
//!
//! The feed never waits, and copies no quote. The screen is too slow for it, and is told exactly how
//! many quotes it missed, while the strategy goes on at its own speed.

use std::thread;
use std::time::Duration;

use hazq::broadcast::{self, Receiver, RecvError};

const QUOTES: u64 = 100_000;

/// It needs no `Clone`: subscribers borrow it.
struct Quote {
    sequence: u64,
    bid: f64,
    ask: f64,
}

/// Calls `handle` for each quote until the feed ends.
fn follow(name: &str, mut quotes: Receiver<Quote>, mut handle: impl FnMut(&Quote)) {
    let (mut seen, mut missed) = (0, 0);
    loop {
        match quotes.recv() {
            Ok(quote) => {
                assert_eq!(quote.sequence, seen + missed);
                handle(&quote);
                seen += 1;
            }
            // A subscriber that keeps an order book would ask for a snapshot here.
            Err(RecvError::Lagged(count)) => missed += count,
            Err(RecvError::Disconnected) => break,
        }
    }
    assert_eq!(seen + missed, QUOTES);
    println!("{name}: saw {seen} quotes, and missed {missed}");
}

fn main() {
    let (feed, for_strategy) = broadcast::channel(1024);
    let for_screen = feed.subscribe();
    thread::scope(|threads| {
        threads.spawn(|| {
            let mut widest = 0.0_f64;
            follow("strategy", for_strategy, |quote| {
                widest = widest.max(quote.ask - quote.bid)
            });
            println!("strategy: the widest spread was {widest:.2}");
        });
        threads.spawn(|| {
            follow("screen", for_screen, |_| {
                thread::sleep(Duration::from_micros(200))
            })
        });

        for sequence in 0..QUOTES {
            let bid = 100.0 + (sequence as f64 / 500.0).sin();
            let ask = bid + 0.01 * (1 + sequence % 5) as f64;
            feed.send(Quote { sequence, bid, ask })
                .expect("both subscribers stay to the end");
            // Quotes come off the network in bursts.
            if sequence % 100 == 99 {
                thread::sleep(Duration::from_micros(100));
            }
        }
        drop(feed);
    });
}
