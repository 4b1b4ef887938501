//! Decides whether what some threads saw of a queue or channel is linearizable.
//!
//! It is if all the events can be put in one order that keeps each thread's own order, never puts
//! a call before one that had returned when it began, and makes sense for a plain sequential queue.
//! This is a depth-first search for such an order, which visits no state twice.

use std::collections::{HashSet, VecDeque};
use std::fmt::Write;

/// Something that must have been true, or been done, at one moment of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// No value is pushed twice in one history.
    Pushed(u32),
    Popped(u32),
    Empty,
    Full,
    NoReceiver,
    NoSender,
    Len(usize),
    IsEmpty(bool),
    DroppedSender,
    DroppedReceiver,
}

/// An event, and the times between which its call ran. The events of a batch share their times.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub event: Event,
    pub called: u64,
    pub returned: u64,
}

/// Each thread's steps. Every thread starts with one sender and one receiver.
pub struct History {
    pub threads: Vec<Vec<Step>>,
    pub capacity: Option<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// How many of each thread's steps are in the order so far.
    done: Vec<usize>,
    /// How many of each thread's pops have had their value pushed.
    supplied: Vec<usize>,
    /// `None` stands for any value that is never popped.
    items: VecDeque<Option<u32>>,
    senders: usize,
    receivers: usize,
}

impl History {
    /// The error shows the furthest point that any order reached.
    pub fn check(&self) -> Result<(), String> {
        let is_pop = |step: &&Step| matches!(step.event, Event::Popped(_));
        let pops_of = |steps: &Vec<Step>| steps.iter().filter(is_pop).copied().collect();
        let pops: Vec<Vec<Step>> = self.threads.iter().map(pops_of).collect();
        let threads = self.threads.len();
        let total: usize = self.threads.iter().map(Vec::len).sum();
        let mut furthest = State {
            done: vec![0; threads],
            supplied: vec![0; threads],
            items: VecDeque::new(),
            senders: threads,
            receivers: threads,
        };
        let mut open = vec![furthest.clone()];
        let mut visited = HashSet::new();
        while let Some(state) = open.pop() {
            if state.progress() == total {
                return Ok(());
            }
            let successors = self.successors(&state, &pops).into_iter();
            open.extend(successors.filter(|next| visited.insert(next.clone())));
            if state.progress() > furthest.progress() {
                furthest = state;
            }
        }
        Err(self.describe(&furthest))
    }

    /// How many calls began while another thread was in a call.
    pub fn overlaps(&self) -> usize {
        let mut calls: Vec<_> = (self.threads.iter().flatten())
            .map(|step| (step.called, step.returned))
            .collect();
        calls.sort_unstable();
        calls.dedup();
        let mut busy_until = 0;
        calls.retain(|&(called, returned)| {
            let overlaps = called < busy_until;
            busy_until = busy_until.max(returned);
            overlaps
        });
        calls.len()
    }

    fn successors(&self, state: &State, pops: &[Vec<Step>]) -> Vec<State> {
        let mut successors = Vec::new();
        for (thread, event) in may_come_next(&self.threads, &state.done) {
            let mut next = state.clone();
            if !next.apply(event, self.capacity, pops) {
                continue;
            }
            let changes_nothing = next == *state;
            next.done[thread] += 1;
            if changes_nothing {
                // Putting it off could only lose the moment at which it is true.
                return vec![next];
            }
            successors.push(next);
        }
        successors
    }

    fn describe(&self, state: &State) -> String {
        let mut text = format!("no order gets past a queue of {:?}", state.items);
        for (thread, (steps, &done)) in self.threads.iter().zip(&state.done).enumerate() {
            write!(text, "\nthread {thread}:").unwrap();
            let around = done.saturating_sub(4)..steps.len().min(done + 4);
            for index in around {
                let mark = if index == done { '>' } else { ' ' };
                write!(text, "\n  {mark} {:?}", steps[index]).unwrap();
            }
        }
        text
    }
}

impl State {
    fn progress(&self) -> usize {
        self.done.iter().sum()
    }

    /// The sequential specification. Returns whether it allows `event` now.
    fn apply(&mut self, event: Event, capacity: Option<usize>, pops: &[Vec<Step>]) -> bool {
        let len = self.items.len();
        let (full, heard) = (Some(len) == capacity, self.receivers > 0);
        match event {
            Event::Pushed(value) => heard && !full && self.push(value, pops),
            Event::Popped(value) => self.items.pop_front() == Some(Some(value)),
            Event::Empty => len == 0 && self.senders > 0,
            Event::NoSender => len == 0 && self.senders == 0,
            Event::Full => heard && full,
            Event::NoReceiver => !heard,
            // The last receiver discards the messages one at a time.
            Event::Len(seen) => seen == len || !heard && seen < len,
            Event::IsEmpty(seen) => seen == (len == 0) || !heard && seen,
            Event::DroppedSender => take_one(&mut self.senders),
            Event::DroppedReceiver => take_one(&mut self.receivers),
        }
    }

    /// Refuses an order of pushes that the pops are going to contradict. Finding that out only
    /// when they come would make the search exponential.
    fn push(&mut self, value: u32, pops: &[Vec<Step>]) -> bool {
        let next_pops = may_come_next(pops, &self.supplied);
        match next_pops.iter().find(|pop| pop.1 == Event::Popped(value)) {
            Some(&(thread, _)) => {
                self.supplied[thread] += 1;
                self.items.push_back(Some(value));
            }
            None if next_pops.is_empty() => self.items.push_back(None),
            None => return false,
        }
        true
    }
}

fn take_one(count: &mut usize) -> bool {
    count.checked_sub(1).map(|rest| *count = rest).is_some()
}

/// Each thread's first event after those `done`, unless another's returned before it was called.
fn may_come_next(threads: &[Vec<Step>], done: &[usize]) -> Vec<(usize, Event)> {
    let firsts = (threads.iter().zip(done).enumerate())
        .filter_map(|(thread, (steps, &done))| Some((thread, steps.get(done)?)));
    let first_return = firsts.clone().map(|(_, step)| step.returned).min();
    firsts
        .filter(|(_, step)| Some(step.called) < first_return)
        .map(|(thread, step)| (thread, step.event))
        .collect()
}

#[test]
fn the_checker_judges_known_histories() {
    use Event::*;
    type Thread<'a> = &'a [(Event, u64, u64)];
    let accepts = |first: Thread, second: Thread| {
        let step = |&(event, called, returned): &_| Step {
            event,
            called,
            returned,
        };
        let threads = [first, second].map(|steps| steps.iter().map(step).collect());
        let (threads, capacity) = (threads.into(), Some(2));
        History { threads, capacity }.check().is_ok()
    };

    // Pushes that overlap may land either way round. Others may not, nor may those of a batch.
    let swapped = [(Pushed(2), 3, 4), (Popped(2), 7, 8), (Popped(1), 9, 10)];
    assert!(accepts(&[(Pushed(1), 1, 5)], &swapped));
    assert!(!accepts(&[(Pushed(1), 1, 2)], &swapped));
    let batch = [(Pushed(1), 1, 6), (Pushed(2), 1, 6)];
    assert!(!accepts(&batch, &swapped[1..]));

    // Lost, doubled, invented, and popped before it was pushed.
    let one = [(Pushed(1), 3, 6)];
    assert!(accepts(&one, &[(Empty, 4, 5), (Popped(1), 7, 8)]));
    assert!(!accepts(&one, &[(Empty, 7, 8)]));
    assert!(!accepts(&one, &[(Popped(1), 7, 8), (Popped(1), 9, 10)]));
    assert!(!accepts(&one, &[(Popped(2), 7, 8)]));
    assert!(!accepts(&one, &[(Popped(1), 1, 2)]));

    // Counts and capacity.
    assert!(accepts(&batch, &[(Len(1), 2, 3), (Full, 4, 5)]));
    assert!(!accepts(&batch, &[(Len(1), 2, 3), (IsEmpty(true), 4, 5)]));
    assert!(!accepts(&batch, &[(Len(1), 7, 8)]));
    assert!(!accepts(&batch, &[(Pushed(3), 7, 8)]));
    assert!(!accepts(&one, &[(Full, 7, 8)]));

    // Disconnection comes after the last handle and the last message, and is final.
    let last_words = [(Pushed(1), 3, 4), (DroppedSender, 5, 6)];
    let (gone, popped) = ((DroppedSender, 1, 2), (Popped(1), 7, 8));
    assert!(accepts(&last_words, &[gone, popped, (NoSender, 9, 10)]));
    assert!(!accepts(&last_words, &[gone, popped, (Empty, 9, 10)]));
    assert!(!accepts(&last_words, &[gone, (NoSender, 7, 8)]));
    assert!(!accepts(&last_words, &[popped, (NoSender, 9, 10)]));
    let deaf = [(DroppedReceiver, 1, 2)];
    let leaves = (DroppedReceiver, 3, 4);
    assert!(accepts(&deaf, &[leaves, (NoReceiver, 5, 6)]));
    assert!(!accepts(&deaf, &[leaves, (Pushed(1), 5, 6)]));
    assert!(!accepts(&deaf, &[(NoReceiver, 5, 6)]));
}
