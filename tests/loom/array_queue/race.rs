//! Runs a script of calls on each thread. The results must be exactly those that a plain queue
//! gives for the interleavings of the scripts: each of them, and no other.
//!
//! Up to three calls on two threads are explored in full, and longer races to three preemptions.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use crate::array_queue::{ArrayQueue, Popped, Pushed};
use crate::models::{Depth, explore};
use crate::sync::{NodeCounts, UnsafeCell, thread};

/// An item with memory of its own, so that loom checks that it is handed over too.
pub struct Item(Box<UnsafeCell<u8>>);

impl Item {
    pub fn new(id: u8) -> Option<Self> {
        Some(Self(Box::new(UnsafeCell::new(id))))
    }

    pub fn id(self) -> u8 {
        // SAFETY: loom checks this.
        self.0.with_mut(|id| unsafe { *id })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Push(u8),
    Force(u8),
    Pop,
    Len,
    Close,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Answer {
    /// With the item that was displaced or handed back.
    Pushed(Pushed, Option<u8>),
    Popped(Result<u8, Popped>),
    Len(usize),
    Closed(bool),
}

impl Call {
    fn on_ring(self, ring: &ArrayQueue<Item>) -> Answer {
        let push = |id, push: fn(&ArrayQueue<Item>, &mut Option<Item>) -> Pushed| {
            let mut item = Item::new(id);
            Answer::Pushed(push(ring, &mut item), item.map(Item::id))
        };
        match self {
            Self::Push(id) => push(id, ArrayQueue::offer),
            Self::Force(id) => push(id, ArrayQueue::force),
            Self::Pop => {
                let mut item = None;
                let popped = ring.pop_into(&mut item);
                Answer::Popped(item.map(Item::id).ok_or(popped))
            }
            Self::Len => Answer::Len(ring.len()),
            Self::Close => Answer::Closed(ring.raw.close()),
        }
    }

    fn on_plain(self, plain: &mut Plain) -> Answer {
        let is_full = plain.items.len() == plain.capacity;
        match self {
            Self::Push(id) | Self::Force(id) if plain.closed => {
                Answer::Pushed(Pushed::Closed, Some(id))
            }
            Self::Push(id) if is_full => Answer::Pushed(Pushed::Full, Some(id)),
            Self::Push(id) | Self::Force(id) => {
                plain.items.push_back(id);
                let displaced = is_full.then(|| plain.items.pop_front()).flatten();
                Answer::Pushed(Pushed::Done, displaced)
            }
            Self::Pop => Answer::Popped(plain.items.pop_front().ok_or(match plain.closed {
                true => Popped::Closed,
                false => Popped::Empty,
            })),
            Self::Len => Answer::Len(plain.items.len()),
            Self::Close => Answer::Closed(!std::mem::replace(&mut plain.closed, true)),
        }
    }
}

#[derive(Clone, Default)]
struct Plain {
    capacity: usize,
    items: VecDeque<u8>,
    closed: bool,
}

/// Each thread's answers, and the items that are left.
type Outcome = (Vec<Vec<Answer>>, Vec<u8>);

pub type Script = &'static [Call];

#[derive(Clone, Copy)]
pub struct Race {
    pub capacity: usize,
    /// With 0, a thread that stays stalled throughout owns the only one.
    pub spares: usize,
    /// Runs before the threads start.
    pub before: Script,
}

impl Race {
    /// Returns each number of extra cells that some schedule allocated.
    #[track_caller]
    pub fn run(self, scripts: &'static [Script]) -> BTreeSet<usize> {
        let is_short = scripts.len() == 2 && scripts.concat().len() <= 3;
        let depth = match is_short {
            true => Depth::Exhaustive,
            false => Depth::ThreePreemptions,
        };
        let (outcomes, extra_cells): (BTreeSet<_>, _) =
            (explore(depth, move || self.execute(scripts)).into_iter()).unzip();
        let mut plain = Plain {
            capacity: self.capacity,
            ..Plain::default()
        };
        (self.before.iter()).for_each(|call| _ = call.on_plain(&mut plain));
        let mut legal = BTreeSet::new();
        interleave(plain, scripts, vec![Vec::new(); scripts.len()], &mut legal);
        assert_eq!(outcomes, legal);
        extra_cells
    }

    fn execute(self, scripts: &'static [Script]) -> (Outcome, usize) {
        let start = NodeCounts::now();
        let ring = Arc::new(ArrayQueue::with_threads(self.capacity, self.spares));
        let play = |script: Script| {
            let ring = Arc::clone(&ring);
            move || Vec::from_iter(script.iter().map(|call| call.on_ring(&ring)))
        };
        play(self.before)();
        let race = || {
            let others = Vec::from_iter(scripts[1..].iter().map(|it| thread::spawn(play(it))));
            let mut answers = vec![play(scripts[0])()];
            answers.extend(others.into_iter().map(|other| other.join().unwrap()));
            answers
        };
        let answers = match self.spares {
            0 => ring.raw.without_spares(race),
            _ => race(),
        };

        let left = std::iter::from_fn(|| ring.pop().map(Item::id)).collect();
        let extra_cells = ring.raw.assert_every_cell_has_one_owner();
        drop(ring);
        let end = NodeCounts::now();
        let allocated = end.allocated - start.allocated;
        assert_eq!(allocated, end.freed - start.freed);
        assert_eq!(allocated > 1, extra_cells > 0);
        ((answers, left), extra_cells)
    }
}

fn interleave(
    plain: Plain,
    scripts: &[Script],
    answers: Vec<Vec<Answer>>,
    outcomes: &mut BTreeSet<Outcome>,
) {
    let mut finished = true;
    for (thread, script) in scripts.iter().enumerate() {
        if let Some(call) = script.get(answers[thread].len()) {
            let (mut plain, mut answers) = (plain.clone(), answers.clone());
            answers[thread].push(call.on_plain(&mut plain));
            interleave(plain, scripts, answers, outcomes);
            finished = false;
        }
    }
    if finished {
        outcomes.insert((answers, plain.items.into()));
    }
}
