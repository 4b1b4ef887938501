//! Many senders and receivers at once.

use std::collections::HashMap;
use std::thread;

use hazq::broadcast::{self, Receiver, TryRecvError};

use common::{Drops, Token, watchdog};

const SENDERS: usize = 3;
const EACH: usize = if cfg!(miri) { 30 } else { 20_000 };

/// The words are all alike, unless a cell is reused while it is read.
struct Message<D>([usize; 8], D);

/// Returns the id of the message at each position that was not missed.
fn follow<D>(mut receiver: Receiver<Message<D>>) -> Vec<(usize, usize)> {
    let (mut seen, mut position) = (Vec::new(), 0);
    loop {
        match receiver.try_recv() {
            Ok(message) => {
                let id = message.0[0];
                if id % 512 == 0 {
                    thread::yield_now();
                }
                assert_eq!(message.0, [id; 8]);
                seen.push((position, id));
                position += 1;
            }
            Err(TryRecvError::Lagged(missed)) => position += missed as usize,
            Err(TryRecvError::Empty) => thread::yield_now(),
            Err(TryRecvError::Disconnected) => break,
        }
    }
    assert_eq!(position, SENDERS * EACH);
    seen
}

/// Subscribes again and again, and never sees a sender go back.
fn sample<D>(mut receiver: Receiver<Message<D>>) {
    let mut newest = [0; SENDERS];
    while !receiver.is_disconnected() {
        receiver = receiver.clone();
        if let Some(message) = receiver.latest() {
            let id = message.0[0];
            thread::yield_now();
            assert_eq!(message.0, [id; 8]);
            assert!(std::mem::replace(&mut newest[id / EACH], id) <= id);
        }
    }
}

fn race<D: Send + Sync>(capacity: usize, extra: impl Fn() -> D + Sync) {
    let (sender, receiver) = broadcast::channel(capacity);
    let shared = std::sync::Arc::new(sender.clone());
    let senders: [_; SENDERS] = [sender.into(), shared.clone(), shared];
    let seen = thread::scope(|threads| {
        let followers = [(); 2].map(|()| receiver.clone());
        let followers = followers.map(|receiver| threads.spawn(|| follow(receiver)));
        threads.spawn(|| sample(receiver));
        for (index, sender) in senders.into_iter().enumerate() {
            let (ids, extra) = (index * EACH..(index + 1) * EACH, &extra);
            threads
                .spawn(move || ids.for_each(|id| sender.send(Message([id; 8], extra())).unwrap()));
        }
        followers.map(|follower| follower.join().unwrap())
    });
    let mut order = HashMap::new();
    for seen in seen {
        let mut next = [0; SENDERS];
        for (position, id) in seen {
            assert_eq!(
                *order.entry(position).or_insert(id),
                id,
                "one order for all"
            );
            assert!(std::mem::replace(&mut next[id / EACH], id + 1) <= id);
        }
    }
    if capacity >= SENDERS * EACH {
        assert_eq!(order.len(), SENDERS * EACH);
    }
}

#[test]
fn all_see_one_order_and_count_what_they_miss() {
    let _watchdog = watchdog();
    for capacity in [1, 3, 64, SENDERS * EACH] {
        race(capacity, || ());
        let drops = Drops::default();
        race::<Token>(capacity, || drops.token());
        assert_eq!(drops.count(), SENDERS * EACH);
    }
}
