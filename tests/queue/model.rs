//! Random sequences of operations, against `VecDeque`.

use std::collections::VecDeque;

use hazq::Queue;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use common::access::Access;

#[derive(Clone, Debug)]
enum Operation {
    Push(usize),
    PushMut(usize),
    TryPush(usize),
    PushBatch(usize),
    Extend(usize),
    Pop(usize),
    PopMut(usize),
    PopBatch(usize),
    Replace,
}

fn count() -> impl Strategy<Value = usize> {
    prop_oneof![4 => 0..4usize, 4 => 0..150usize, 1 => 0..3_000usize]
}

fn operation() -> impl Strategy<Value = Operation> {
    use Operation::*;
    let counted = [
        Push, PushMut, TryPush, PushBatch, Extend, Pop, PopMut, PopBatch,
    ];
    prop_oneof![
        30 => (0..counted.len(), count()).prop_map(move |(kind, count)| counted[kind](count)),
        1 => Just(Replace),
    ]
}

/// Applies `operation` to `queue` and `model`, unless it needs a `&mut Queue`.
fn apply(
    operation: &Operation,
    queue: &mut impl Access<String>,
    model: &mut VecDeque<String>,
    step: usize,
) {
    match *operation {
        Operation::Push(count) => {
            values(step, count).for_each(|value| queue.push(value));
            model.extend(values(step, count));
        }
        Operation::PushBatch(count) => {
            queue.push_batch(values(step, count));
            model.extend(values(step, count));
        }
        Operation::TryPush(count) => {
            for value in values(step, count) {
                match queue.try_push(value.clone()) {
                    Ok(()) => model.push_back(value),
                    Err(returned) => assert_eq!(returned, value),
                }
            }
        }
        Operation::Pop(count) => {
            (0..count).for_each(|_| assert_eq!(queue.pop(), model.pop_front()))
        }
        Operation::PopBatch(max) => {
            let mut out = vec!["kept".to_owned()];
            let expected = max.min(model.len());
            assert_eq!(queue.pop_batch(&mut out, max), expected);
            assert_eq!(out.remove(0), "kept");
            assert!(out.into_iter().eq(model.drain(..expected)));
        }
        _ => {}
    }
    assert_eq!(
        (queue.len(), queue.is_empty()),
        (model.len(), model.is_empty())
    );
}

fn apply_to_queue(
    operation: &Operation,
    queue: &mut Queue<String>,
    model: &mut VecDeque<String>,
    step: usize,
) {
    match *operation {
        Operation::PushMut(count) => {
            values(step, count).for_each(|value| queue.push_mut(value));
            model.extend(values(step, count));
        }
        Operation::Extend(count) => {
            queue.extend(values(step, count));
            model.extend(values(step, count));
        }
        Operation::PopMut(count) => {
            (0..count).for_each(|_| assert_eq!(queue.pop_mut(), model.pop_front()));
        }
        Operation::Replace => {
            let items = std::mem::take(queue).into_iter();
            assert_eq!(items.len(), model.len());
            assert!(items.eq(model.drain(..)));
        }
        _ => {}
    }
    apply(operation, &mut &*queue, model, step);
}

fn values(step: usize, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |number| format!("{step}.{number}"))
}

fn new(capacity: Option<usize>) -> Queue<String> {
    capacity.map_or_else(Queue::new, Queue::with_capacity)
}

/// Clones or drops one of `handles`, or does neither. One or two are left, most of the time.
fn vary<End: Clone>(handles: &mut Vec<End>, choice: u8) {
    let which = usize::from(choice / 8) % handles.len();
    match choice % 8 {
        0 => handles.push(handles[which].clone()),
        1 | 2 if handles.len() > 1 => drop(handles.swap_remove(which)),
        _ => handles.swap(0, which),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: common::access::scaled(100) as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// With many queues, some of them compete for a place in the thread's cache.
    #[test]
    fn queues_behave_like_deques(
        capacities in prop::collection::vec(prop::option::of(0..3_000usize), 1..24),
        operations in prop::collection::vec((any::<prop::sample::Index>(), operation()), 0..200),
    ) {
        let mut pairs: Vec<_> = capacities.into_iter().map(|n| (new(n), VecDeque::new())).collect();
        for (step, (which, operation)) in operations.into_iter().enumerate() {
            let (queue, model) = which.get_mut(&mut pairs);
            apply_to_queue(&operation, queue, model, step);
        }
        for (queue, model) in pairs {
            prop_assert!(queue.into_iter().eq(model));
        }
    }

    #[test]
    fn ends_behave_like_deques_as_they_are_cloned_and_dropped(
        capacity in prop::option::of(0..3_000usize),
        before in prop::collection::vec(operation(), 0..8),
        after in prop::collection::vec((any::<[u8; 2]>(), operation()), 0..200),
    ) {
        let (mut queue, mut model) = (new(capacity), VecDeque::new());
        for (step, operation) in before.iter().enumerate() {
            apply_to_queue(operation, &mut queue, &mut model, step);
        }
        let (producer, consumer) = queue.split();
        let (mut producers, mut consumers) = (vec![producer], vec![consumer]);
        for (step, (choices, operation)) in (before.len()..).zip(&after) {
            vary(&mut producers, choices[0]);
            vary(&mut consumers, choices[1]);
            let mut ends = (producers.remove(0), consumers.remove(0));
            apply(operation, &mut ends, &mut model, step);
            producers.push(ends.0);
            consumers.push(ends.1);
        }
        prop_assert!(std::iter::from_fn(|| consumers[0].pop()).eq(model));
    }
}

#[test]
fn pop_batch_takes_any_maximum() {
    let queue = Queue::from_iter(0..5_000);
    let mut out = Vec::new();
    assert_eq!(queue.pop_batch(&mut out, usize::MAX), 5_000);
    assert!(out.into_iter().eq(0..5_000));
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
#[should_panic(expected = "capacity overflow")]
fn an_impossible_capacity_is_refused() {
    Queue::<u64>::with_capacity(usize::MAX);
}
