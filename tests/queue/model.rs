//! Random sequences of operations, against `VecDeque`.

use std::collections::VecDeque;

use hazq::Queue;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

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

fn operation() -> impl Strategy<Value = Operation> {
    use Operation::*;
    let counted = [
        Push, PushMut, TryPush, PushBatch, Extend, Pop, PopMut, PopBatch,
    ];
    let count = prop_oneof![4 => 0..4usize, 4 => 0..150usize, 1 => 0..3_000usize];
    prop_oneof![
        30 => (0..counted.len(), count).prop_map(move |(kind, count)| counted[kind](count)),
        1 => Just(Replace),
    ]
}

fn apply(
    operation: Operation,
    queue: &mut Queue<String>,
    model: &mut VecDeque<String>,
    step: usize,
) {
    let values = |count| (0..count).map(move |number| format!("{step}.{number}"));
    match operation {
        Operation::Push(count) => values(count).for_each(|value| queue.push(value)),
        Operation::PushMut(count) => values(count).for_each(|value| queue.push_mut(value)),
        Operation::PushBatch(count) => queue.push_batch(values(count)),
        Operation::Extend(count) => queue.extend(values(count)),
        Operation::TryPush(count) => {
            for value in values(count) {
                match queue.try_push(value.clone()) {
                    Ok(()) => model.push_back(value),
                    Err(returned) => assert_eq!(returned, value),
                }
            }
        }
        Operation::Pop(count) => {
            (0..count).for_each(|_| assert_eq!(queue.pop(), model.pop_front()))
        }
        Operation::PopMut(count) => {
            (0..count).for_each(|_| assert_eq!(queue.pop_mut(), model.pop_front()));
        }
        Operation::PopBatch(max) => {
            let mut out = vec!["kept".to_owned()];
            let expected = max.min(model.len());
            assert_eq!(queue.pop_batch(&mut out, max), expected);
            assert_eq!(out.remove(0), "kept");
            assert!(out.into_iter().eq(model.drain(..expected)));
        }
        Operation::Replace => {
            let items = std::mem::take(queue).into_iter();
            assert_eq!(items.len(), model.len());
            assert!(items.eq(model.drain(..)));
        }
    }
    use Operation::{Extend, Push, PushBatch, PushMut};
    if let Push(count) | PushMut(count) | PushBatch(count) | Extend(count) = operation {
        model.extend(values(count));
    }
    assert_eq!(
        (queue.len(), queue.is_empty()),
        (model.len(), model.is_empty())
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// With many queues, some of them share a seat.
    #[test]
    fn queues_behave_like_deques(
        capacities in prop::collection::vec(prop::option::of(0..3_000usize), 1..24),
        operations in prop::collection::vec((any::<prop::sample::Index>(), operation()), 0..200),
    ) {
        let new = |capacity: Option<usize>| capacity.map_or_else(Queue::new, Queue::with_capacity);
        let mut pairs: Vec<_> = capacities.into_iter().map(|n| (new(n), VecDeque::new())).collect();
        for (step, (which, operation)) in operations.into_iter().enumerate() {
            let (queue, model) = which.get_mut(&mut pairs);
            apply(operation, queue, model, step);
        }
        for (queue, model) in pairs {
            prop_assert!(queue.into_iter().eq(model));
        }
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
