//! `after`, `at`, `tick` and `never`.

use std::time::{Duration, Instant};

use futures_lite::future::{block_on, or};
use hazq::channel::*;

use crate::Receive;
use crate::task::Task;
use common::watchdog;

const SOON: Duration = Duration::from_millis(3);
const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn one_message_comes_when_it_is_due_however_it_is_awaited() {
    let _watchdog = watchdog();
    let receives: [Receive<Instant>; 4] = [
        |timer| timer.recv().ok(),
        |timer| timer.recv_timeout(HOUR).ok(),
        |timer| block_on(or(after(HOUR).recv_async(), timer.recv_async())).ok(),
        |timer| select! { recv(timer) -> time => time.ok(), recv(never::<u8>()) -> _ => None },
    ];
    for receive in receives {
        let due = Instant::now() + SOON;
        let timer = at(due);
        assert_eq!(receive(&timer.clone()), Some(due));
        assert!(Instant::now() >= due);
        assert_eq!(timer.recv_timeout(SOON), Err(RecvTimeoutError::Timeout));
    }
}

#[test]
fn ticks_neither_drift_nor_pile_up() {
    let _watchdog = watchdog();
    let ticks = tick(SOON);
    let received = Vec::from_iter(ticks.iter().take(20).map(|due| (due, Instant::now())));
    for pair in received.windows(2) {
        let [(due, seen), (next, _)] = [pair[0], pair[1]];
        assert!(next == due + SOON || (seen >= due + SOON && next >= due + 2 * SOON));
    }
    // Several periods pass unseen, and leave one tick.
    std::thread::sleep(4 * SOON);
    let now = Instant::now();
    assert!(ticks.len() == 1 && ticks.try_recv().is_ok());
    assert!(ticks.recv().unwrap() >= now + SOON);
}

#[test]
fn a_time_that_never_comes_is_never_due() {
    for timer in [
        never(),
        after(Duration::MAX),
        tick(Duration::MAX),
        after(HOUR),
    ] {
        assert!(timer.is_empty() && !timer.close() && !timer.is_disconnected());
        assert_eq!(timer.try_recv(), Err(TryRecvError::Empty));
        let task = Task::pending(timer.recv_async());
        let wakes = task.wakes.clone();
        drop(task);
        assert_eq!(std::sync::Arc::strong_count(&wakes), 1);
    }
}
