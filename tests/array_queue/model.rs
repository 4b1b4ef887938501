//! On one thread, any sequence of calls gives what a `VecDeque` with a bound gives.

use std::collections::VecDeque;

use hazq::ArrayQueue;

fn compare(capacity: usize, threads: usize, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut queue = ArrayQueue::with_threads(capacity, threads);
    let mut model = VecDeque::new();
    let mut values = 0_u32..;
    for _ in 0..if cfg!(miri) { 20 } else { 2_000 } {
        let value = values.next().unwrap();
        let room = capacity - model.len();
        match random.u8(..7) {
            call @ (0 | 1) => {
                let pushed = match call {
                    0 => queue.push(value),
                    _ => queue.push_mut(value),
                };
                assert_eq!(pushed, if room > 0 { Ok(()) } else { Err(value) });
                model.extend(pushed.is_ok().then_some(value));
            }
            2 => assert_eq!(queue.pop(), model.pop_front()),
            3 => assert_eq!(queue.pop_mut(), model.pop_front()),
            4 => {
                for value in values.by_ref().take(random.usize(..=capacity)) {
                    let displaced = (model.len() == capacity).then(|| model.pop_front().unwrap());
                    assert_eq!(queue.force_push(value), displaced);
                    model.push_back(value);
                }
            }
            5 => {
                let all: Vec<_> = values.by_ref().take(random.usize(..=capacity)).collect();
                let (fitting, rest) = all.split_at(room.min(all.len()));
                let mut batch = all.clone();
                assert_eq!(queue.push_batch(&mut batch), fitting.len());
                assert_eq!(batch, rest);
                model.extend(fitting);
            }
            _ => {
                let (max, mut out) = (random.usize(..=2 * capacity), vec![value]);
                let count = queue.pop_batch(&mut out, max);
                assert_eq!(count, max.min(model.len()));
                assert!((out.into_iter()).eq([value].into_iter().chain(model.drain(..count))));
            }
        }
        assert_eq!(queue.len(), model.len());
        assert_eq!(queue.is_empty(), model.is_empty());
        assert_eq!(queue.is_full(), model.len() == capacity);
    }
    assert_eq!(queue.capacity(), capacity);
    let rest = queue.into_iter();
    assert_eq!(rest.len(), model.len());
    assert!(rest.eq(model));
}

#[test]
fn every_call_matches_a_bounded_deque() {
    for capacity in [1, 2, 3, 7, 8, 9, 16, 100] {
        for threads in [0, 1, 8] {
            (0..4).for_each(|seed| compare(capacity, threads, seed));
        }
    }
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn the_capacity_is_exact_on_both_sides_of_a_power_of_two() {
    for capacity in [65_527, 65_528, 65_535, 65_536, 65_537] {
        let queue = ArrayQueue::new(capacity);
        for _ in 0..2 {
            let accepted = (0..).take_while(|&item| queue.push(item).is_ok()).count();
            assert_eq!((accepted, queue.len()), (capacity, capacity));
            assert!(queue.try_iter().eq(0..capacity));
        }
    }
}

#[test]
fn try_iter_goes_on_once_there_are_items_again() {
    let queue = ArrayQueue::new(2);
    let mut items = queue.try_iter();
    assert_eq!(items.next(), None);
    queue.push_batch(&mut vec![1, 2]);
    assert_eq!((items.next(), queue.len()), (Some(1), 1));
}
