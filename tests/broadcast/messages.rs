//! Who drops a message, and when.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use hazq::broadcast::{self, Sender, TryRecvError};

use common::{Drops, Token};

#[test]
fn a_replaced_message_is_dropped_after_the_stated_number_of_sends() {
    for (capacity, later) in [(1, 0), (2, 1), (33, 32), (100, 32)] {
        let (drops, (sender, _receiver)) = (Drops::default(), broadcast::channel(capacity));
        for sent in 1..=300_usize {
            sender.send(drops.token()).unwrap();
            assert_eq!(drops.count(), sent.saturating_sub(capacity + later));
        }
    }
}

#[test]
fn a_held_message_is_dropped_by_the_send_after_its_last_reader() {
    let (held, (sender, mut first)) = (Drops::default(), broadcast::channel(1));
    let mut second = first.clone();
    sender.send(Some(held.token())).unwrap();
    for message in [first.latest(), second.latest()] {
        (0..3).for_each(|_| sender.send(None).unwrap());
        drop(message);
        assert_eq!(held.count(), 0);
    }
    drop((first, second));
    let _receiver = sender.subscribe();
    assert_eq!(held.count(), 0, "receivers run no destructor");
    sender.send(None).unwrap();
    assert_eq!(held.count(), 1);
}

#[test]
fn a_leaked_ref_keeps_its_message_until_the_receiver_moves_on_or_goes() {
    let (drops, (sender, mut receiver)) = (Drops::default(), broadcast::channel(1));
    let (_other, send) = (sender.subscribe(), || sender.send(drops.token()).unwrap());
    for sent in [2, 4] {
        send();
        std::mem::forget(receiver.latest());
        send();
        assert_eq!(drops.count(), sent - 2);
    }
    drop(receiver);
    send();
    assert_eq!(drops.count(), 4);
}

struct OnDrop(
    Option<Box<dyn FnOnce() + Send + Sync>>,
    #[expect(dead_code)] Token,
);

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}

#[test]
fn a_destructor_that_panics_loses_nothing() {
    for capacity in [1, 3] {
        let (drops, (sender, mut holder)) = (Drops::default(), broadcast::channel(capacity));
        let mut reader = holder.clone();
        let mut send = || {
            let bomb = OnDrop(Some(Box::new(|| panic!("in a destructor"))), drops.token());
            let outcome = catch_unwind(AssertUnwindSafe(|| sender.send(bomb).unwrap()));
            assert!(reader.try_recv().is_ok(), "it was sent all the same");
            outcome.is_err()
        };
        let mut panics = 0;
        for _ in 0..4 {
            let _held = holder.latest();
            panics += (0..8).filter(|_| send()).count();
        }
        assert_eq!(drops.count(), panics);
        assert!(panics >= 32 - 2 * capacity - 1, "{panics}");
        drop((holder, reader));
        assert!(catch_unwind(AssertUnwindSafe(|| drop(sender))).is_err());
        assert_eq!(drops.count(), 32);
    }
}

/// Each destructor runs inside the send before, so all those sends overlap.
#[test]
fn a_destructor_may_send_on_its_own_channel() {
    fn send(sender: &Arc<Sender<OnDrop>>, drops: &Drops, left: usize) {
        let (again, token) = ((Arc::downgrade(sender), drops.clone()), drops.token());
        let resend = move || send(&again.0.upgrade().unwrap(), &again.1, left - 1);
        let action = (left > 0).then(|| Box::new(resend) as _);
        sender.send(OnDrop(action, token)).unwrap();
    }
    let (drops, (sender, mut receiver)) = (Drops::default(), broadcast::channel(1));
    let sender = Arc::new(sender);
    send(&sender, &drops, 15);
    send(&sender, &drops, 15);
    assert_eq!(receiver.try_recv().err(), Some(TryRecvError::Lagged(31)));
    assert_eq!(drops.count(), 31);
}
