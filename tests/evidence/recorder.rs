//! Records what threads see as they make random calls, interrupted at random instructions.

use std::ops::Range;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::history::{Event, History, Step};
use crate::interrupter::Interrupter;

pub const THREADS: usize = 4;
/// The tick at which the threads hang up. A call takes two.
const HANG_UP_AT: u64 = 2000;
const CALLS_AFTER_HANGING_UP: usize = 100;
/// How far a thread's pushes get ahead of its pops. A short queue is often empty.
const LEAD: usize = 4;

/// A call, which a subject may make in the nearest way that it has.
pub enum Call {
    Push(u32),
    PushMany(Range<u32>),
    Pop,
    PopMany(usize),
    Len,
    IsEmpty,
    HangUp,
}

/// One thread's way to a queue: makes the call, and appends what happened.
pub trait Subject: FnMut(Call, &mut Vec<Event>) + Clone + Send {}
impl<F: FnMut(Call, &mut Vec<Event>) + Clone + Send> Subject for F {}

pub fn record(subject: impl Subject, capacity: Option<usize>) -> History {
    record_each(vec![move || subject; THREADS], capacity)
}

/// Gives each of `makers` a thread, on which it makes that thread's subject before any call.
pub fn record_each<S: FnMut(Call, &mut Vec<Event>)>(
    makers: Vec<impl FnOnce() -> S + Send>,
    capacity: Option<usize>,
) -> History {
    let (clock, start) = (&AtomicU64::new(0), &Barrier::new(makers.len()));
    let threads = thread::scope(|scope| {
        let threads = (0u32..).zip(makers).map(|(number, make)| {
            scope.spawn(move || {
                let subject = make();
                let nap = || thread::sleep(Duration::from_micros(1));
                Interrupter::run(&nap, |interrupter| {
                    start.wait();
                    play(subject, number << 24, clock, interrupter)
                })
            })
        });
        let threads: Vec<_> = threads.collect();
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    });
    History { threads, capacity }
}

fn play(
    mut subject: impl FnMut(Call, &mut Vec<Event>),
    first_value: u32,
    clock: &AtomicU64,
    interrupter: &Interrupter<'_>,
) -> Vec<Step> {
    let (mut steps, mut events) = (Vec::with_capacity(HANG_UP_AT as usize), Vec::new());
    let mut make = |call| {
        let called = clock.fetch_add(1, SeqCst);
        interrupter.during(|| subject(call, &mut events));
        let returned = clock.fetch_add(1, SeqCst);
        steps.extend(events.drain(..).map(|event| Step {
            event,
            called,
            returned,
        }));
        returned
    };
    let mut calls = Calls {
        next_value: first_value,
        lead: 0,
    };
    while make(calls.draw()) < HANG_UP_AT {}
    make(Call::HangUp);
    for _ in 0..CALLS_AFTER_HANGING_UP {
        make(calls.draw());
    }
    steps
}

struct Calls {
    next_value: u32,
    lead: usize,
}

impl Calls {
    fn draw(&mut self) -> Call {
        let many = fastrand::usize(1..=4);
        match fastrand::u8(..12) {
            0..4 if self.lead < LEAD => Call::Push(self.values(1).start),
            4 if self.lead < LEAD => Call::PushMany(self.values(many)),
            5 => Call::Len,
            6 => Call::IsEmpty,
            7 => {
                self.lead = self.lead.saturating_sub(many);
                Call::PopMany(many)
            }
            _ => {
                self.lead = self.lead.saturating_sub(1);
                Call::Pop
            }
        }
    }

    fn values(&mut self, count: usize) -> Range<u32> {
        let first = self.next_value;
        self.next_value += count as u32;
        self.lead += count;
        first..self.next_value
    }
}
