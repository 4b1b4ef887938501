//! The operations that a model's threads perform, and what they do to a plain queue.

use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Op {
    Push,
    TryPush,
    PushUnlessClosed,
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
    LeaseFront,
    LeaseBack,
    /// Takes the guests' idle slots out of the scans.
    Unlist,
    CloneProducer,
    CloneConsumer,
    DropProducer,
    DropConsumer,
    HasNoProducer,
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
    pub(super) producers: usize,
}

/// One thread's view. Thread `n` pushes the items `20 n`, `20 n + 1` and so on.
#[derive(Clone)]
pub(super) struct Player {
    pub(super) queue: usize,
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

    pub(super) fn fresh_id(&mut self) -> usize {
        self.next_item += 1;
        self.next_item - 1
    }

    /// Performs `op` on plain queues, or only its first item if it is a batch. Returns the rest.
    pub(super) fn step(&mut self, op: Op, queues: &mut [Plain; 2]) -> Option<Op> {
        use Answer::*;
        let Plain {
            items,
            closed,
            producers,
        } = &mut queues[self.queue];
        let answer = match op {
            Op::Push | Op::TryPush | Op::PushUnlessClosed | Op::PushBatch(_) => {
                let id = self.fresh_id();
                match op {
                    _ if *closed => Closed,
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
            Op::Close => Is(!std::mem::replace(closed, true)),
            Op::IsClosed => Is(*closed),
            Op::HasNoProducer => Is(*producers == 0),
            Op::CloneProducer | Op::DropProducer => {
                *producers = *producers + 2 * usize::from(op == Op::CloneProducer) - 1;
                return None;
            }
            Op::Unlist | Op::LeaseFront | Op::LeaseBack => return None,
            Op::CloneConsumer | Op::DropConsumer => return None,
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
