//! What a model's thread calls: shared queues, or its own handles to a split one.

use std::rc::Rc;

use super::item::Item;
use super::script::{Answer, Op, Player};
use crate::outcome;
use crate::queue::list::End;
use crate::queue::{Consumer, Producer, Queue};

pub(super) enum Subject {
    Shared(Rc<[Queue<Item>; 2]>),
    /// Calls go to the last handle of their kind.
    Ends(Vec<Producer<Item>>, Vec<Consumer<Item>>),
}

impl Subject {
    pub(super) fn perform(&mut self, op: Op, player: &mut Player) {
        let answers = match self {
            _ if op == Op::Switch => return player.queue ^= 1,
            Self::Shared(queues) => on_queue(&queues[player.queue], op, player),
            Self::Ends(producers, consumers) => on_ends(producers, consumers, op, player),
        };
        player.answers.extend(answers);
    }

    /// The items that are left in each queue.
    pub(super) fn drain(all: Vec<Self>) -> [Vec<usize>; 2] {
        let mut left = [vec![], vec![]];
        for subject in all {
            match subject {
                Self::Shared(queues) => {
                    if let Some(queues) = Rc::into_inner(queues) {
                        left = queues.map(|queue| queue.into_iter().map(|item| item.0).collect());
                    }
                }
                Self::Ends(_, mut consumers) => {
                    let pop = || Some(consumers.last_mut()?.pop()?.0);
                    left[0].extend(std::iter::from_fn(pop));
                }
            }
        }
        left
    }
}

fn on_queue(queue: &Queue<Item>, op: Op, player: &mut Player) -> Vec<Answer> {
    use Answer::*;
    let mut item = || Item::new(player.fresh_id());
    vec![match op {
        Op::Push => {
            queue.push(item());
            Pushed
        }
        Op::TryPush => queue.try_push(item()).map_or(Full, |()| Pushed),
        Op::PushUnlessClosed => match queue.offer(&mut Some(item())) {
            outcome::Pushed::Done => Pushed,
            _ => Closed,
        },
        Op::PushBatch(count) => {
            queue.push_batch(std::iter::repeat_with(item).take(count));
            return vec![Pushed; count];
        }
        Op::Pop => queue.pop().map_or(Empty, |item| Popped(item.0)),
        Op::PopOrReason => {
            let mut received = None;
            match queue.pop_into(&mut received) {
                outcome::Popped::Done => Popped(received.unwrap().0),
                outcome::Popped::Closed => Closed,
                outcome::Popped::Empty => Empty,
            }
        }
        Op::PopBatch(most) => return popped(most, |out| queue.pop_batch(out, most)),
        Op::Len => Count(queue.len()),
        Op::IsEmpty => Is(queue.is_empty()),
        Op::Close => Is(queue.close()),
        Op::IsClosed => Is(queue.is_closed()),
        Op::LeaseFront => return silently(|| queue.list.lease_to_thread(End::Front, true)),
        Op::LeaseBack => return silently(|| queue.list.lease_to_thread(End::Back, true)),
        Op::Unlist => return silently(|| queue.list.guests.unlist_idle()),
        _ => panic!("a shared queue has no {op:?}"),
    }]
}

fn silently(step: impl FnOnce()) -> Vec<Answer> {
    step();
    vec![]
}

fn on_ends(
    producers: &mut Vec<Producer<Item>>,
    consumers: &mut Vec<Consumer<Item>>,
    op: Op,
    player: &mut Player,
) -> Vec<Answer> {
    use Answer::*;
    let mut item = || Item::new(player.fresh_id());
    match (op, producers.last_mut(), consumers.last_mut()) {
        (Op::Push, Some(producer), _) => {
            producer.push(item());
            return vec![Pushed];
        }
        (Op::PushBatch(count), Some(producer), _) => {
            producer.push_batch(std::iter::repeat_with(item).take(count));
            return vec![Pushed; count];
        }
        (Op::Pop, _, Some(consumer)) => {
            return vec![consumer.pop().map_or(Empty, |it| Popped(it.0))];
        }
        (Op::PopBatch(most), _, Some(consumer)) => {
            return popped(most, |out| consumer.pop_batch(out, most));
        }
        (Op::Len, Some(producer), _) => return vec![Count(producer.len())],
        (Op::Len, _, Some(consumer)) => return vec![Count(consumer.len())],
        (Op::HasNoProducer, _, Some(consumer)) => return vec![Is(consumer.is_disconnected())],
        (Op::CloneProducer, ..) => producers.extend(producers.last().cloned()),
        (Op::CloneConsumer, ..) => consumers.extend(consumers.last().cloned()),
        (Op::DropProducer, Some(_), _) => drop(producers.pop()),
        (Op::DropConsumer, _, Some(_)) => drop(consumers.pop()),
        _ => panic!("these handles have no {op:?}"),
    }
    vec![]
}

fn popped(most: usize, pop_batch: impl FnOnce(&mut Vec<Item>) -> usize) -> Vec<Answer> {
    let mut items = Vec::with_capacity(most);
    let ran_dry = pop_batch(&mut items) < most;
    let popped = items.iter().map(|item| Answer::Popped(item.0));
    popped.chain(ran_dry.then_some(Answer::Empty)).collect()
}
