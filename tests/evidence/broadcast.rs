//! A frozen sender or receiver of a broadcast channel costs the others no progress and no memory.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Waker};

use hazq::broadcast::{self, Receiver, Sender, TryRecvError};

use crate::lock_free::assert_lock_free;
use common::{Drops, Token, heap};

type Message = ([usize; 8], Token);

/// While the other thread is frozen, the whole capacity must be there to use, many times over.
fn go_round(send: impl Fn(usize), sender: &Sender<Message>, receiver: &mut Receiver<Message>) {
    let capacity = sender.capacity();
    for _ in 0..4 {
        receiver.latest();
        (0..=capacity).for_each(&send);
        assert_eq!(receiver.try_recv().err(), Some(TryRecvError::Lagged(1)));
        (1..=capacity).for_each(|id| assert_eq!(receiver.try_recv().unwrap().0, [id; 8]));
    }
}

fn freeze_at(capacity: usize) {
    let (sender, mut reader) = broadcast::channel(capacity);
    let (mut holder, mut witness) = (reader.clone(), reader.clone());
    let (drops, made) = (Drops::default(), AtomicUsize::new(0));
    // Both threads send through one reference.
    let send = |id| {
        made.fetch_add(1, SeqCst);
        sender.send(([id; 8], drops.token())).unwrap();
    };
    assert_lock_free(
        |victim| {
            let held = victim.during("latest", || holder.latest());
            let words = held.as_ref().map(|held| held.0);
            for _ in 0..fastrand::usize(..=2 * capacity + 1) {
                victim.during("send", || send(usize::MAX));
                if let Ok(message) = victim.during("try_recv", || reader.try_recv()) {
                    assert_eq!(message.0, [message.0[0]; 8]);
                }
            }
            assert_eq!(held.map(|held| held.0), words);
        },
        || {
            let calls = heap::calls_during(|| go_round(send, &sender, &mut witness));
            let alive = made.load(SeqCst) - drops.count();
            // The ring with its slack, one for each receiver, and the frozen send's.
            assert!(
                calls == 0 && alive <= 2 * capacity - 1 + 3 + 1,
                "{calls}, {alive}"
            );
        },
    );
    drop((sender, reader, holder, witness));
    assert_eq!(drops.count(), made.load(SeqCst));
}

/// The waiter may be frozen while it holds the wait list's lock.
#[test]
fn a_frozen_waiter_holds_up_no_sender() {
    let (sender, mut receiver) = broadcast::channel(1);
    let mut context = Context::from_waker(Waker::noop());
    assert_lock_free(
        |victim| {
            receiver.latest();
            let next = pin!(receiver.recv_async());
            let _ = victim.during("leave and enlist", || next.poll(&mut context));
            if fastrand::bool() {
                victim.during("wake", || sender.send(0).unwrap());
            }
        },
        || assert_eq!(heap::calls_during(|| sender.send(1).unwrap()), 0),
    );
}

#[test]
fn a_frozen_thread_holds_up_nobody() {
    freeze_at(1);
    freeze_at(3);
}
