//! The latest reading of a sensor, with a watchdog: `cargo run --release --example sensor_watchdog`.
//!
//! A channel of capacity 1 is a cell for the latest value. The controller reads it at its own rate,
//! and never waits. The watchdog waits on it, and fires each time that the sensor falls silent.

use std::thread;
use std::time::{Duration, Instant};

use hazq::broadcast::{self, Receiver, RecvTimeoutError};

const SILENCE: Duration = Duration::from_millis(50);

struct Reading {
    taken: Instant,
    metres: f64,
}

fn control(mut sensor: Receiver<Reading>) {
    let (mut driven, mut stopped) = (0, 0);
    while !sensor.is_disconnected() {
        match sensor.latest() {
            Some(it) if it.taken.elapsed() < SILENCE && it.metres > 0.5 => driven += 1,
            _ => stopped += 1,
        }
        thread::sleep(Duration::from_millis(5));
    }
    println!("controller: drove for {driven} cycles, and stood still for {stopped}");
}

fn watch(mut sensor: Receiver<Reading>) {
    let (mut alarms, mut is_silent) = (0, false);
    loop {
        match sensor.recv_timeout(SILENCE) {
            // A reading that was missed is a sign of life too.
            Ok(_) | Err(RecvTimeoutError::Lagged(_)) => is_silent = false,
            Err(RecvTimeoutError::Timeout) if is_silent => {}
            Err(RecvTimeoutError::Timeout) => {
                (alarms, is_silent) = (alarms + 1, true);
                println!("watchdog: alarm {alarms}, no reading for {SILENCE:?}");
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn main() {
    let (sensor, for_controller) = broadcast::channel(1);
    let for_watchdog = sensor.subscribe();
    thread::scope(|threads| {
        threads.spawn(|| control(for_controller));
        threads.spawn(|| watch(for_watchdog));
        for step in 1..300 {
            let (taken, metres) = (Instant::now(), 3.0 - f64::from(step) / 100.0);
            sensor
                .send(Reading { taken, metres })
                .expect("both readers stay to the end");
            // Its cable is loose.
            let is_cut_off = step % 100 == 0;
            thread::sleep(if is_cut_off {
                3 * SILENCE
            } else {
                Duration::from_millis(1)
            });
        }
        drop(sensor);
    });
}
