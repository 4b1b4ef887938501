//! Random calls on one thread, against a list of everything that was sent.

use std::sync::{Arc, Weak};

use hazq::broadcast::{self, Receiver, TryRecvError};

/// A receiver, its next message in the model, and the one that its leaked `Ref` holds.
struct Subscriber {
    receiver: Receiver<Arc<usize>>,
    next: usize,
    held: Option<usize>,
}

fn run(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let capacity = random.choice([1, 2, 3, 7, 33, 64]).unwrap();
    let slack = (capacity - 1).min(32);
    let (sender, _connected) = broadcast::channel(capacity);
    let mut subscribers = Vec::<Subscriber>::new();
    // Each message, and how many had been sent when it was last held.
    let mut sent = Vec::<(Weak<usize>, usize)>::new();
    for _ in 0..300 {
        let (count, index) = (sent.len(), random.usize(..6));
        match (random.u8(..10), subscribers.get_mut(index)) {
            (0..=2, _) => {
                for id in count..count + random.usize(1..=capacity + 1) {
                    let message = Arc::new(id);
                    sent.push((Arc::downgrade(&message), 0));
                    sender.clone().send(message).unwrap();
                }
            }
            (_, None) => {
                let (receiver, next, held) = (sender.subscribe(), count, None);
                subscribers.push(Subscriber {
                    receiver,
                    next,
                    held,
                });
            }
            (3, Some(_)) => drop(subscribers.swap_remove(index)),
            (call, Some(it)) => {
                let oldest = count.saturating_sub(capacity);
                assert_eq!(it.receiver.len(), count - it.next.max(oldest));
                let (expected, got) = if call == 4 {
                    it.next = count;
                    let newest = count.checked_sub(1).ok_or(TryRecvError::Empty);
                    (newest, it.receiver.latest().ok_or(TryRecvError::Empty))
                } else if it.next < oldest {
                    let missed = oldest - std::mem::replace(&mut it.next, oldest);
                    it.held = None;
                    (
                        Err(TryRecvError::Lagged(missed as u64)),
                        it.receiver.try_recv(),
                    )
                } else if it.next < count {
                    it.next += 1;
                    (Ok(it.next - 1), it.receiver.try_recv())
                } else {
                    (Err(TryRecvError::Empty), it.receiver.try_recv())
                };
                assert_eq!(
                    got.as_ref().map(|id| ***id),
                    expected.as_ref().copied(),
                    "seed {seed}"
                );
                if let Ok(message) = got {
                    it.held = random.bool().then_some(**message);
                    std::mem::forget(it.held.map(|_| message));
                }
            }
        }
        let count = sent.len();
        for id in subscribers.iter().filter_map(|it| it.held) {
            assert_eq!(sent[id].0.upgrade().as_deref(), Some(&id), "seed {seed}");
            sent[id].1 = count;
        }
        if random.u8(..10) == 0 {
            let expired = &sent[..count.saturating_sub(capacity + slack)];
            let mut due = expired
                .iter()
                .filter(|(_, held_at)| count > held_at + slack);
            assert!(
                due.all(|(message, _)| message.strong_count() == 0),
                "seed {seed}"
            );
        }
    }
    drop((sender, _connected, subscribers));
    assert!(sent.iter().all(|(message, _)| message.strong_count() == 0));
}

#[test]
fn results_and_drops_are_those_of_the_model() {
    (0..if cfg!(miri) { 1 } else { 100 }).for_each(run);
}
