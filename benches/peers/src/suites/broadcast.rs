//! The broadcast channel, as a feed and as a cell for the latest value.
//!
//! Receivers read every cache line of a message. Peers that clone for each receiver also run with
//! the message in an `Arc`. No receiver of a feed may miss anything, so senders keep within the
//! capacity of the slowest, in the same way for all contenders.

use std::hint::black_box;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use peers::{Suite, Table, nanos_per, race};

const CAPACITY: usize = 1024;
/// How many messages are sent between two looks at the receivers.
const BURST: u64 = 128;
const RECEIVERS: [usize; 3] = [1, 4, 16];

trait Message: Clone + Send + Sync + 'static {
    fn new(id: u64) -> Self;
    fn id(&self) -> u64;
}

impl<const WORDS: usize> Message for [u64; WORDS] {
    fn new(id: u64) -> Self {
        [id; WORDS]
    }

    fn id(&self) -> u64 {
        // Or the compiler could leave a peer's copy out.
        let words = black_box(self).iter().step_by(8);
        words.fold(0, |id, word| id | word)
    }
}

impl<M: Message> Message for Arc<M> {
    fn new(id: u64) -> Self {
        Arc::new(M::new(id))
    }

    fn id(&self) -> u64 {
        M::id(self)
    }
}

/// The ends of one contender. Each receiver gives the id of its next, or of the latest, message.
struct Ends<S, R>(S, Vec<R>);

trait Sends: FnMut(u64) + Send {}
impl<S: FnMut(u64) + Send> Sends for S {}

trait Receives: FnMut() -> Option<u64> + Send {}
impl<R: FnMut() -> Option<u64> + Send> Receives for R {}

fn ends<S, Rx, R: Receives>(
    count: usize,
    sender: S,
    mut subscribe: impl FnMut(&mut S) -> Rx,
    send: impl Fn(&mut S, u64) + Send,
    receive: impl Fn(Rx) -> R,
) -> Ends<impl Sends, R>
where
    S: Send,
{
    let mut sender = sender;
    let receivers = (0..count)
        .map(|_| receive(subscribe(&mut sender)))
        .collect();
    Ends(move |id| send(&mut sender, id), receivers)
}

fn hazq_feed<M: Message>(count: usize, waits: bool) -> Ends<impl Sends, impl Receives> {
    ends(
        count,
        hazq::broadcast::channel(CAPACITY).0,
        |sender| sender.subscribe(),
        |sender, id| assert!(sender.send(M::new(id)).is_ok()),
        move |mut receiver| {
            move || match waits {
                true => Some(receiver.recv().ok()?.id()),
                false => Some(receiver.try_recv().ok()?.id()),
            }
        },
    )
}

fn tokio_feed<M: Message>(count: usize, waits: bool) -> Ends<impl Sends, impl Receives> {
    ends(
        count,
        tokio::sync::broadcast::Sender::new(CAPACITY),
        |sender| sender.subscribe(),
        |sender, id| assert!(sender.send(M::new(id)).is_ok()),
        move |mut receiver| {
            move || match waits {
                true => Some(receiver.blocking_recv().ok()?.id()),
                false => Some(receiver.try_recv().ok()?.id()),
            }
        },
    )
}

fn async_broadcast_feed<M: Message>(count: usize, waits: bool) -> Ends<impl Sends, impl Receives> {
    let (sender, first) = async_broadcast::broadcast(CAPACITY);
    ends(
        count,
        sender,
        move |_| first.clone(),
        |sender, id| assert!(sender.try_broadcast(M::new(id)).is_ok()),
        move |mut receiver| {
            move || match waits {
                true => Some(receiver.recv_blocking().ok()?.id()),
                false => Some(receiver.try_recv().ok()?.id()),
            }
        },
    )
}

fn bus_feed<M: Message>(count: usize, waits: bool) -> Ends<impl Sends, impl Receives> {
    ends(
        count,
        bus::Bus::new(CAPACITY),
        |bus| bus.add_rx(),
        |bus, id| bus.broadcast(M::new(id)),
        move |mut receiver| {
            move || match waits {
                true => Some(receiver.recv().ok()?.id()),
                false => Some(receiver.try_recv().ok()?.id()),
            }
        },
    )
}

fn hazq_cell<M: Message>(count: usize) -> Ends<impl Sends, impl Receives> {
    ends(
        count,
        hazq::broadcast::channel(1).0,
        |sender| sender.subscribe(),
        |sender, id| drop(sender.send(M::new(id))),
        |mut receiver| move || Some(receiver.latest()?.id()),
    )
}

fn watch_cell<M: Message>(count: usize) -> Ends<impl Sends, impl Receives> {
    ends(
        count,
        tokio::sync::watch::Sender::new(M::new(0)),
        |sender| sender.subscribe(),
        |sender, id| drop(sender.send(M::new(id))),
        |mut receiver| move || Some(receiver.borrow_and_update().id()),
    )
}

/// A buffer has one reader, so the sender writes to one for each.
fn triple_buffer_cell<M: Message>(count: usize) -> Ends<impl Sends, impl Receives> {
    let subscribe = |inputs: &mut Vec<_>| {
        let (input, output) = triple_buffer::triple_buffer(&M::new(0));
        inputs.push(input);
        output
    };
    ends(
        count,
        Vec::new(),
        subscribe,
        |inputs, id| inputs.iter_mut().for_each(|input| input.write(M::new(id))),
        |mut output| move || Some(output.read().id()),
    )
}

/// On one thread: sends a `burst`, has each receiver take it, and so on.
fn in_turns(ends: Ends<impl Sends, impl Receives>, messages: u64, burst: u64) -> f64 {
    let Ends(mut send, mut receivers) = ends;
    let start = Instant::now();
    for first in (0..messages).step_by(burst as usize) {
        (first..first + burst).for_each(&mut send);
        for receive in &mut receivers {
            (first..first + burst).for_each(|id| assert_eq!(receive(), Some(id)));
        }
    }
    nanos_per(start.elapsed(), messages as usize)
}

/// Runs `sender` on one thread, and `receiver` on one for each receiver. Returns ns per message.
fn on_threads<S: Sends, R: Receives>(
    Ends(send, receivers): Ends<S, R>,
    messages: u64,
    sender: impl Fn(S) + Sync,
    receiver: impl Fn(usize, R) + Sync,
) -> f64 {
    let send = Mutex::new(Some(send));
    let receivers = Vec::from_iter(receivers.into_iter().map(|it| Mutex::new(Some(it))));
    let (elapsed, _) = race(receivers.len() + 1, |index| match receivers.get(index) {
        Some(receive) => receiver(index, receive.lock().unwrap().take().unwrap()),
        None => sender(send.lock().unwrap().take().unwrap()),
    });
    nanos_per(elapsed, messages as usize)
}

fn feed<S: Sends, R: Receives>(ends: Ends<S, R>, messages: u64) -> f64 {
    let received = Vec::from_iter(ends.1.iter().map(|_| CachePadded::new(AtomicU64::new(0))));
    let sender = |mut send: S| {
        for first in (0..messages).step_by(BURST as usize) {
            for count in &received {
                while first + BURST > count.load(Acquire) + CAPACITY as u64 {
                    thread::yield_now();
                }
            }
            (first..first + BURST).for_each(&mut send);
        }
    };
    on_threads(ends, messages, sender, |index, mut receive| {
        for id in 0..messages {
            let message = loop {
                match receive() {
                    Some(message) => break message,
                    None => thread::yield_now(),
                }
            };
            assert_eq!(message, id);
            if (id + 1) % BURST == 0 {
                received[index].store(id + 1, Release);
            }
        }
    })
}

/// Each receiver reads the latest value so many times, while the sender writes every microsecond.
fn readings<S: Sends, R: Receives>(ends: Ends<S, R>, reads: u64) -> f64 {
    let receivers = ends.1.len();
    let done = Vec::from_iter((0..receivers).map(|_| AtomicBool::new(false)));
    let sender = |mut send: S| {
        for id in (0..).take_while(|_| !done.iter().all(|done| done.load(Relaxed))) {
            send(id);
            let sent = Instant::now();
            while sent.elapsed().as_micros() == 0 {}
        }
    };
    on_threads(ends, reads * receivers as u64, sender, |index, mut read| {
        (0..reads).fold(None, |last, _| {
            let id = read();
            assert!(id >= last);
            id
        });
        done[index].store(true, Relaxed);
    })
}

/// Adds the rows of each size of message to `table`, with `$add::<Message>(table, row, receivers)`.
macro_rules! rows {
    ($table:ident, $add:ident $(, $argument:expr)*) => {
        for receivers in RECEIVERS {
            let row = |bytes| format!("{bytes} B to {receivers}");
            $add::<[u64; 1]>(&mut $table, &row("8"), receivers $(, $argument)*);
            $add::<[u64; 8]>(&mut $table, &row("64"), receivers $(, $argument)*);
            $add::<[u64; 128]>(&mut $table, &row("1,024"), receivers $(, $argument)*);
        }
    };
}

#[derive(Clone, Copy, PartialEq)]
enum Receiving {
    InTurns,
    Polling,
    Blocking,
}

fn feeds<M: Message>(table: &mut Table<'_>, row: &str, count: usize, how: Receiving, work: usize) {
    let messages = ((work / (count + 2)) as u64).next_multiple_of(BURST);
    let waits = how == Receiving::Blocking;
    macro_rules! add {
        ($name:literal, $ends:expr) => {
            table.cell(row, $name, move || match how {
                Receiving::InTurns => in_turns($ends(count, waits), messages, BURST),
                _ => feed($ends(count, waits), messages),
            })
        };
    }
    add!("hazq", hazq_feed::<M>);
    add!("tokio", tokio_feed::<M>);
    add!("tokio, Arc", tokio_feed::<Arc<M>>);
    add!("async-broadcast", async_broadcast_feed::<M>);
    add!("async-broadcast, Arc", async_broadcast_feed::<Arc<M>>);
    add!("bus", bus_feed::<M>);
}

fn cells<M: Message>(table: &mut Table<'_>, row: &str, count: usize, how: Receiving, work: usize) {
    // Threads that share a core would only time the scheduler.
    if how == Receiving::Polling && count >= peers::cores().max(2) {
        return;
    }
    let calls = (work * if how == Receiving::Polling { 10 } else { 1 } / count) as u64;
    macro_rules! add {
        ($name:literal, $ends:expr) => {
            table.cell(row, $name, move || match how {
                Receiving::InTurns => in_turns($ends(count), calls, 1),
                _ => readings($ends(count), calls),
            })
        };
    }
    add!("hazq", hazq_cell::<M>);
    add!("tokio watch", watch_cell::<M>);
    add!("triple_buffer", triple_buffer_cell::<M>);
}

fn published<'a>(table: Table<'a>, contenders: &[&str]) -> Table<'a> {
    (table.note("The rows are 8, 64 and 1,024 bytes to 1, 4 and 16 receivers."))
        .publish(contenders)
        .publish_rows(&["64 B to 4", "geometric"])
}

pub fn run(suite: &mut Suite) {
    let work = suite.scale(300_000);
    for (title, how) in [
        ("Broadcast on one thread", Receiving::InTurns),
        ("Broadcast to threads that poll", Receiving::Polling),
        ("Broadcast to threads that block", Receiving::Blocking),
    ] {
        let mut table = Table::new(title, "ns for a message to reach every receiver")
            .against("tokio")
            .aside("bus")
            .note("`bus` allows one sender.")
            .mean();
        if how == Receiving::Polling {
            table = published(table, &["hazq", "tokio", "bus"]);
        }
        rows!(table, feeds, how, work);
        suite.run(table);
    }
    for (title, unit, how) in [
        (
            "The latest value on one thread",
            "ns for a write, and a read by each receiver",
            Receiving::InTurns,
        ),
        (
            "The latest value, written every microsecond",
            "ns per read",
            Receiving::Polling,
        ),
    ] {
        let mut table = Table::new(title, unit)
            .against("tokio watch")
            .aside("triple_buffer")
            .note("`triple_buffer` allows one sender, which writes a copy for each receiver.")
            .mean();
        if how == Receiving::InTurns {
            table = published(table, &["hazq", "tokio watch", "triple_buffer"]);
        }
        rows!(table, cells, how, work);
        suite.run(table);
    }
}
