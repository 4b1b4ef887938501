//! The operations that a model's threads perform, on the real queue and on a plain one.

use std::collections::VecDeque;

use super::item::Item;
use crate::queue::{Queue, Refused, Vacant};

#[derive(Clone, Copy)]
pub(super) enum Op {
    Push,
    TryPush,
    PushUnlessClosed,
    PushWithin(usize),
    PushBatch(usize),
    Pop,
    PopOrReason,
    PopBatch(usize),
    Len,
    IsEmpty,
    Close,
    IsClosed,
    /// Turns to the other of two queues.
    Switch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Answer {
    Pushed,
    Popped(usize),
    Empty,
    Full,
    Closed,
    Count(usize),
    Is(bool),
}

/// The specification: a queue on which each operation is one step.
#[derive(Clone, Default)]
pub(super) struct Plain {
    pub(super) items: VecDeque<usize>,
    closed: bool,
}

/// One thread's view. Thread `n` pushes the items `20 n`, `20 n + 1` and so on.
#[derive(Clone)]
pub(super) struct Player {
    queue: usize,
    next_item: usize,
    pub(super) answers: Vec<Answer>,
}

impl Player {
    pub(super) fn new(thread: usize) -> Self {
        Self {
            queue: 0,
            next_item: 20 * thread,
            answers: Vec::new(),
        }
    }

    fn fresh_id(&mut self) -> usize {
        self.next_item += 1;
        self.next_item - 1
    }

    pub(super) fn perform(&mut self, op: Op, queues: &[Queue<Item>; 2]) {
        use Answer::*;
        let queue = &queues[self.queue];
        let mut item = || Item::new(self.fresh_id());
        let answer = match op {
            Op::Push => {
                queue.push(item());
                Pushed
            }
            Op::TryPush => queue.try_push(item()).map_or(Full, |()| Pushed),
            Op::PushUnlessClosed => queue.push_unless_closed(item()).map_or(Closed, |()| Pushed),
            Op::PushWithin(capacity) => match queue.push_within(item(), capacity) {
                Ok(()) => Pushed,
                Err(Refused::Full(_)) => Full,
                Err(Refused::Closed(_)) => Closed,
            },
            Op::PushBatch(count) => {
                queue.push_batch(std::iter::repeat_with(item).take(count));
                return self.answers.extend(vec![Pushed; count]);
            }
            Op::Pop => queue.pop().map_or(Empty, |item| Popped(item.0)),
            Op::PopOrReason => match queue.pop_or_reason() {
                Ok(item) => Popped(item.0),
                Err(Vacant::Empty) => Empty,
                Err(Vacant::Closed) => Closed,
            },
            Op::PopBatch(most) => {
                let mut items = Vec::with_capacity(most);
                let ran_dry = queue.pop_batch(&mut items, most) < most;
                let popped = items.iter().map(|item| Popped(item.0));
                return self.answers.extend(popped.chain(ran_dry.then_some(Empty)));
            }
            Op::Len => Count(queue.len()),
            Op::IsEmpty => Is(queue.is_empty()),
            Op::Close => {
                queue.close();
                Closed
            }
            Op::IsClosed => Is(queue.is_closed()),
            Op::Switch => return self.queue ^= 1,
        };
        self.answers.push(answer);
    }

    /// Performs `op` on plain queues, or only its first item if it is a batch. Returns the rest.
    pub(super) fn step(&mut self, op: Op, queues: &mut [Plain; 2]) -> Option<Op> {
        use Answer::*;
        let Plain { items, closed } = &mut queues[self.queue];
        let answer = match op {
            Op::Push
            | Op::TryPush
            | Op::PushUnlessClosed
            | Op::PushWithin(_)
            | Op::PushBatch(_) => {
                let id = self.fresh_id();
                match op {
                    _ if *closed => Closed,
                    Op::PushWithin(capacity) if items.len() >= capacity => Full,
                    _ => {
                        items.push_back(id);
                        Pushed
                    }
                }
            }
            Op::PopOrReason if *closed => items.pop_front().map_or(Closed, Popped),
            Op::Pop | Op::PopOrReason | Op::PopBatch(_) => items.pop_front().map_or(Empty, Popped),
            Op::Len => Count(items.len()),
            Op::IsEmpty => Is(items.is_empty()),
            Op::Close => {
                *closed = true;
                Closed
            }
            Op::IsClosed => Is(*closed),
            Op::Switch => {
                self.queue ^= 1;
                return None;
            }
        };
        self.answers.push(answer);
        match op {
            Op::PushBatch(count @ 2..) => Some(Op::PushBatch(count - 1)),
            Op::PopBatch(most @ 2..) if answer != Empty => Some(Op::PopBatch(most - 1)),
            _ => None,
        }
    }
}
