//! Models of the broadcast channel. Its rings are tiny, so that every model reuses cells.
//!
//! Loom checks each use of a cell for races. `run` checks that each message is dropped once.

mod reuse;
mod waiting;

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Depth, explore};
use crate::broadcast::{self, TryRecvError};
use crate::sync::{in_turns, thread};

/// An id, and a count of the messages that are alive.
struct Message(u8, #[expect(dead_code)] Rc<()>);

type Receiver = broadcast::Receiver<Message>;

#[derive(Clone)]
struct Sender(broadcast::Sender<Message>, Rc<()>);

impl Sender {
    fn send(&self, ids: impl IntoIterator<Item = u8>) {
        for id in ids {
            assert!(self.0.send(Message(id, Rc::clone(&self.1))).is_ok());
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Got {
    Id(u8),
    Lagged(u64),
    Empty,
    Disconnected,
}

fn try_recv(receiver: &mut Receiver) -> Got {
    match receiver.try_recv() {
        Ok(message) => Got::Id(message.0),
        Err(TryRecvError::Lagged(missed)) => Got::Lagged(missed),
        Err(TryRecvError::Empty) => Got::Empty,
        Err(TryRecvError::Disconnected) => Got::Disconnected,
    }
}

/// Explores `model` on a channel of that capacity and slack, to which 1 to `sent` have been sent.
/// The ends outlive the model, so that their drops order nothing.
fn run<R: Ord + Send + 'static>(
    depth: Depth,
    (capacity, slack, sent): (usize, usize, u8),
    model: fn(&Rc<Sender>, &mut Receiver) -> R,
) -> BTreeSet<R> {
    explore(depth, move || {
        let alive = Rc::new(());
        let (sender, mut receiver) = in_turns(|| {
            let (sender, receiver) = broadcast::with_slack(capacity, slack);
            let sender = Rc::new(Sender(sender, Rc::clone(&alive)));
            sender.send(1..=sent);
            (sender, receiver)
        });
        let outcome = model(&sender, &mut receiver);
        in_turns(|| drop((sender, receiver)));
        assert_eq!(Rc::strong_count(&alive), 1, "a message was leaked");
        outcome
    })
}

/// Sends `ids` on another thread, which hands the sender back.
fn spawn_sends(sender: &Rc<Sender>, ids: &'static [u8]) -> thread::JoinHandle<Rc<Sender>> {
    let sender = Rc::clone(sender);
    thread::spawn(move || {
        sender.send(ids.iter().copied());
        sender
    })
}

/// A sender with a spare cell of its own.
fn another(sender: &Sender) -> Rc<Sender> {
    in_turns(|| Rc::new(sender.clone()))
}
