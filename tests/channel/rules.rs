//! The rules of waiting, under random calls and an executor that is driven by hand.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use fastrand::Rng;
use hazq::channel::*;

const SEEDS: u64 = if cfg!(miri) { 2 } else { 200 };
const STEPS: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Send,
    Recv,
}

/// A pending send or receive. A receive's output is its message.
struct Call<'a> {
    future: Pin<Box<dyn Future<Output = Option<u32>> + 'a>>,
    /// In order of arrival.
    id: usize,
    end: End,
    is_stream: bool,
    /// Whether it is kept but not polled, for now.
    is_parked: bool,
    /// Whether it has been parked at any time, and so may have missed its turn.
    was_parked: bool,
    /// Whether it has woken itself. It then takes what is there, or its place, a poll later.
    has_deferred: bool,
    /// Whether it has been woken while it is parked.
    is_woken: bool,
}

struct Runnable(usize, Arc<Mutex<VecDeque<usize>>>);

impl Wake for Runnable {
    fn wake(self: Arc<Self>) {
        let mut queue = self.1.lock().unwrap();
        if !queue.contains(&self.0) {
            queue.push_back(self.0);
        }
    }
}

struct World<'a> {
    sender: &'a Sender<u32>,
    receiver: &'a Receiver<u32>,
    random: Rng,
    /// Whether the executor runs after every step, so that no woken call is beaten to its message.
    is_prompt: bool,
    calls: Vec<Call<'a>>,
    woken: Arc<Mutex<VecDeque<usize>>>,
    /// The call that the latest action polled, which may have woken itself.
    polled: Option<usize>,
    /// How many calls have been made. A send's number is also its message.
    arrivals: usize,
    /// The messages whose sends have completed, and those that have been received, each in order.
    sent: Vec<u32>,
    received: Vec<u32>,
    /// Of futures that had been woken.
    polls: usize,
    /// How many futures were woken and then dropped or parked. Each passes a wake-up on.
    wasted: usize,
}

impl<'a> World<'a> {
    fn is_rendezvous(&self) -> bool {
        self.sender.capacity() == Some(0)
    }

    fn next_id(&mut self) -> usize {
        self.arrivals += 1;
        self.arrivals
    }

    fn start(&mut self, end: End, is_stream: bool) {
        let (id, sender, receiver) = (self.next_id(), self.sender, self.receiver);
        let is_stream = is_stream && cfg!(feature = "futures");
        let future: Pin<Box<dyn Future<Output = _>>> = match (end, is_stream) {
            #[cfg(feature = "futures")]
            (End::Send, true) => {
                use futures_sink::Sink;
                let mut sink = sender.sink();
                Pin::new(&mut sink).start_send(id as u32).unwrap();
                Box::pin(poll_fn(move |context| {
                    Pin::new(&mut sink).poll_flush(context).map(|_| None)
                }))
            }
            #[cfg(feature = "futures")]
            (End::Recv, true) => {
                use futures_core::Stream;
                let mut stream = receiver.stream();
                Box::pin(poll_fn(move |it| Pin::new(&mut stream).poll_next(it)))
            }
            (End::Send, _) => {
                let mut send = sender.send_async(id as u32);
                Box::pin(poll_fn(move |it| {
                    Pin::new(&mut send).poll(it).map(|_| None)
                }))
            }
            (End::Recv, _) => Box::pin(async move { receiver.recv_async().await.ok() }),
        };
        self.calls.push(Call {
            future,
            id,
            end,
            is_stream,
            is_parked: false,
            was_parked: false,
            has_deferred: false,
            is_woken: false,
        });
        self.poll(self.calls.len() - 1);
    }

    /// Returns the call if it has ended.
    fn poll(&mut self, index: usize) -> Option<Call<'a>> {
        let call = &mut self.calls[index];
        (self.polled, call.is_woken) = (Some(call.id), false);
        let waker = Waker::from(Arc::new(Runnable(call.id, Arc::clone(&self.woken))));
        self.woken.lock().unwrap().retain(|&id| id != call.id);
        let Poll::Ready(message) = call.future.as_mut().poll(&mut Context::from_waker(&waker))
        else {
            call.has_deferred |= self.woken.lock().unwrap().contains(&call.id);
            return None;
        };
        match message {
            Some(message) => self.received.push(message),
            None => self.sent.push(call.id as u32),
        }
        Some(self.calls.remove(index))
    }

    /// Polls the calls that have been woken, in that order, until none is.
    fn run(&mut self) {
        let mut budget = 4 * self.calls.len() + 8;
        let woken = Arc::clone(&self.woken);
        for id in std::iter::from_fn(|| woken.lock().unwrap().pop_front()) {
            budget = budget.checked_sub(1).expect("the wake-ups go on for ever");
            let Some(index) = self.calls.iter().position(|call| call.id == id) else {
                continue;
            };
            let call = &mut self.calls[index];
            if call.is_parked {
                call.is_woken = true;
                self.wasted += 1;
                continue;
            }
            self.polls += usize::from(!call.is_stream);
            let served = self.checking_wake_ups(|world| world.poll(index));
            if let Some(served) = served.filter(|_| self.is_prompt) {
                self.check_order(&served);
            }
        }
    }

    /// Runs `action`, and checks that it wakes no call while an older one sleeps at the same end.
    fn checking_wake_ups<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.woken.lock().unwrap().clone();
        self.polled = None;
        let result = action(self);
        let woken = self.woken.lock().unwrap();
        let is_new = |call: &&Call<'_>| woken.contains(&call.id) && !before.contains(&call.id);
        let by_others = |call: &&Call<'_>| Some(call.id) != self.polled;
        for call in self.calls.iter().filter(is_new).filter(by_others) {
            let mut older = (self.calls.iter()).filter(|it| it.end == call.end && it.id < call.id);
            let asleep =
                older.find(|it| !it.has_deferred && !it.is_woken && !woken.contains(&it.id));
            assert_eq!(asleep.map(|it| it.id), None, "{} is woken", call.id);
        }
        result
    }

    /// No future that is being polled sleeps on while a younger one is served.
    fn check_order(&self, served: &Call<'_>) {
        let passed_over = self.calls.iter().find(|call| {
            (call.end == served.end && call.id < served.id)
                && !(call.is_stream || call.was_parked || served.was_parked)
                && !(call.has_deferred || served.has_deferred)
        });
        assert_eq!(passed_over.map(|call| call.id), None, "by {}", served.id);
    }

    /// How many calls at `end` could proceed.
    fn available(&self, end: End) -> usize {
        let sends = self.calls.iter().filter(|call| call.end == End::Send);
        let is_unreceived = |id: &u32| !self.received.contains(id);
        match (end, self.sender.capacity()) {
            (End::Recv, Some(0)) => (sends.map(|call| call.id as u32))
                .chain(self.sent.iter().copied())
                .filter(is_unreceived)
                .count(),
            (End::Recv, _) => self.receiver.len(),
            (End::Send, capacity) => capacity.unwrap_or(usize::MAX) - self.sender.len(),
        }
    }

    /// A call that is being polled waits only beside messages that parked futures were woken for.
    fn check_nobody_sleeps(&self) {
        for end in [End::Send, End::Recv] {
            let calls = || self.calls.iter().filter(|call| call.end == end);
            let owed = calls()
                .filter(|call| call.is_woken && !call.is_stream)
                .count();
            let is_waiting = calls().any(|call| !call.is_parked);
            assert!(!is_waiting || self.available(end) <= owed, "at {end:?}");
        }
        let mut sends = self.calls.iter().filter(|call| !call.is_parked);
        assert!(!sends.any(|call| self.received.contains(&(call.id as u32))));
    }

    fn select(&mut self, end: End) {
        let (_, always_ready) = unbounded::<()>();
        let (is_ready, id) = (self.available(end) > 0, self.next_id() as u32);
        let took_first = match end {
            End::Recv => select_biased! {
                recv(self.receiver) -> message => {
                    self.received.push(message.unwrap());
                    true
                }
                recv(always_ready) -> _ => false,
            },
            End::Send => select_biased! {
                send(self.sender, id) -> _ => {
                    self.sent.push(id);
                    true
                }
                recv(always_ready) -> _ => false,
            },
        };
        let is_known = end == End::Recv || !self.is_rendezvous();
        assert!(!is_known || took_first == is_ready, "a select at {end:?}");
    }

    fn step(&mut self) {
        let end = *self.random.choice(&[End::Send, End::Recv]).unwrap();
        let some_call = self.random.usize(..self.calls.len().max(1));
        match (self.random.u8(..16), end) {
            (0..5, _) => self.start(end, false),
            (5..7, _) => self.start(end, true),
            (7..10, End::Send) => {
                let id = self.next_id() as u32;
                self.sent.extend(self.sender.try_send(id).map(|()| id));
            }
            (7..10, End::Recv) => self.received.extend(self.receiver.try_recv()),
            (10..12, _) => self.select(end),
            _ if self.calls.is_empty() => {}
            (12, _) => self.cancel(some_call),
            (13, _) if !self.calls[some_call].is_parked => _ = self.poll(some_call),
            _ => {
                let call = &mut self.calls[some_call];
                (call.is_parked, call.was_parked) = (!call.is_parked, true);
                if std::mem::take(&mut call.is_woken) {
                    self.polled = Some(call.id);
                    self.woken.lock().unwrap().push_back(call.id);
                }
            }
        }
    }

    fn cancel(&mut self, index: usize) {
        let id = self.calls.remove(index).id as u32;
        self.wasted += 1;
        // At capacity 0 a send can complete without being polled.
        self.sent.extend(self.received.contains(&id).then_some(id));
    }

    fn check_messages(mut self) {
        while !self.calls.is_empty() {
            self.cancel(0);
        }
        self.received.extend(self.receiver.try_iter());
        assert!(self.polls <= 4 * self.received.len() + self.wasted);
        if self.is_rendezvous() {
            self.sent.sort_unstable();
            self.received.sort_unstable();
        }
        assert_eq!(self.sent, self.received);
    }
}

fn check(capacity: Option<usize>) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let (sender, receiver) = &capacity.map_or_else(unbounded, bounded);
        let mut world = World {
            sender,
            receiver,
            random: Rng::with_seed(seed),
            is_prompt: seed % 2 == 0,
            calls: Vec::new(),
            woken: Arc::default(),
            polled: None,
            arrivals: 0,
            sent: Vec::new(),
            received: Vec::new(),
            polls: 0,
            wasted: 0,
        };
        for _ in 0..STEPS {
            let steps = if world.is_prompt { 1 } else { 3 };
            (0..steps).for_each(|_| world.checking_wake_ups(World::step));
            world.run();
            world.check_nobody_sleeps();
        }
        world.check_messages();
    }
}

#[test]
fn hold_at_capacity_0() {
    check(Some(0));
}

#[test]
fn hold_at_capacity_1() {
    check(Some(1));
}

#[test]
fn hold_at_capacity_2() {
    check(Some(2));
}

#[test]
fn hold_without_a_capacity() {
    check(None);
}
