use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use hazq::{ArrayQueue, Queue};
use loom::sync::atomic::{AtomicBool, fence};
use loom::thread;

use crate::{RACE, assert_fails, assert_outcomes, hand_over, race, share};

#[test]
fn a_hand_over_passes() {
    assert_outcomes([false, true], || {
        let (ours, theirs) = share(Queue::new());
        hand_over(move || theirs.push(1), || ours.pop().is_some())
    });
    assert_outcomes([false, true], || {
        let (ours, theirs) = share(ArrayQueue::new(1));
        hand_over(move || theirs.push(1), || ours.pop().is_some())
    });
    assert_outcomes([false, true], || {
        let (mut producer, mut consumer) = Queue::new().split();
        hand_over(move || producer.push(1), || consumer.pop().is_some())
    });
}

#[test]
fn a_race_between_is_empty_and_pop_fails() {
    macro_rules! careless_pop {
        ($queue:ident) => {
            move || $queue.is_empty() || $queue.pop().expect("it was not empty")
        };
    }
    assert_fails("it was not empty", || {
        let (ours, theirs) = share(Queue::from_iter([true]));
        race(careless_pop!(ours), careless_pop!(theirs))
    });
    assert_fails("it was not empty", || {
        let (ours, theirs) = share(ArrayQueue::new(1));
        ours.push(true).unwrap();
        race(careless_pop!(ours), careless_pop!(theirs))
    });
    assert_fails("it was not empty", || {
        let (_, mut ours) = Queue::from_iter([true]).split();
        let mut theirs = ours.clone();
        race(careless_pop!(ours), careless_pop!(theirs))
    });
}

#[test]
fn every_order_of_calls_is_tried() {
    assert_outcomes([[1, 2, 3], [1, 3, 2], [3, 1, 2]], || {
        let (ours, theirs) = share(Queue::new());
        race(|| ours.push_batch([1, 2]), move || theirs.push(3));
        [(); 3].map(|()| ours.pop().unwrap())
    });
    assert_outcomes([(None, Some(2)), (Some(1), Some(3))], || {
        let (ours, theirs) = share(ArrayQueue::new(2));
        assert_eq!(ours.push_batch(&mut vec![1, 2, 9]), 2);
        let (displaced, _) = race(|| ours.force_push(3), move || theirs.pop());
        (displaced, ours.pop())
    });
}

#[test]
fn only_the_item_that_is_popped_is_handed_over() {
    assert_fails(RACE, || {
        let (ours, theirs) = share(Queue::from_iter([1]));
        let flag = share(AtomicBool::new(false));
        let publish = move || (theirs.push(2), flag.0.store(true, Relaxed));
        hand_over(publish, || flag.1.load(Relaxed) && ours.pop() == Some(1))
    });
}

#[test]
fn calls_that_hand_nothing_over_order_nothing() {
    let calls: [fn(&Queue<u8>); 3] = [|q| q.push(1), |q| _ = q.pop(), |q| _ = q.len()];
    for call in calls {
        assert_fails(RACE, move || {
            let (ours, theirs) = share(Queue::from_iter([1]));
            let flag = share(AtomicBool::new(false));
            let publish = move || (call(&theirs), flag.0.store(true, Relaxed));
            hand_over(publish, || {
                flag.1.load(Relaxed).then(|| call(&ours)).is_some()
            })
        });
    }
}

#[test]
fn a_pop_hands_over_the_room_that_it_makes() {
    assert_outcomes([false, true], || {
        let (ours, theirs) = share(ArrayQueue::new(1));
        ours.push(1).unwrap();
        hand_over(move || theirs.pop(), || ours.push(2).is_ok())
    });
}

/// Each thread pushes to its own queue, and then pops from the other's. Returns who found an item.
fn push_then_pop(between: fn()) -> (bool, bool) {
    let [
        (mut our_back, mut our_front),
        (mut their_back, mut their_front),
    ] = [(); 2].map(|()| Queue::new().split());
    let ours = || {
        (our_back.push(()), between(), their_front.pop())
            .2
            .is_some()
    };
    let theirs = move || {
        (their_back.push(()), between(), our_front.pop())
            .2
            .is_some()
    };
    race(ours, theirs)
}

#[test]
fn a_sole_producers_push_is_no_fence() {
    let some_found = [(true, true), (true, false), (false, true)];
    assert_outcomes(some_found, || push_then_pop(|| fence(SeqCst)));
    let or_none = some_found.into_iter().chain([(false, false)]);
    assert_outcomes(or_none, || push_then_pop(|| ()));
}

#[test]
fn a_consumer_that_polls_until_disconnection_gets_everything() {
    assert_outcomes([3], || {
        let (mut producer, mut consumer) = Queue::new().split();
        thread::spawn(move || producer.push_batch([1, 2]));
        let mut sum = 0;
        loop {
            let finished = consumer.is_disconnected();
            match consumer.pop() {
                Some(number) => sum += number,
                None if finished => return sum,
                None => thread::yield_now(),
            }
        }
    });
}

#[test]
fn a_static_queue_starts_each_execution_empty() {
    static QUEUE: Queue<u8> = Queue::new();
    assert_outcomes([(false, 1), (true, 0)], || {
        let popped = hand_over(|| QUEUE.push(1), || QUEUE.pop().is_some());
        (popped, QUEUE.len())
    });
}

#[test]
fn three_threads_are_quick() {
    assert_outcomes([10], || {
        let queue = loom::sync::Arc::new(Queue::new());
        let work = |queue: loom::sync::Arc<Queue<u8>>, items: [u8; 2]| {
            move || (queue.push_batch(items), queue.pop().unwrap_or(0)).1
        };
        let workers = [[1, 2], [3, 4]].map(|items| thread::spawn(work(queue.clone(), items)));
        let early = queue.pop().unwrap_or(0);
        let popped: u8 = workers.map(|worker| worker.join().unwrap()).iter().sum();
        early + popped + std::iter::from_fn(|| queue.pop()).sum::<u8>()
    });
}

#[test]
fn a_queue_works_outside_a_model_too() {
    let queue = Queue::new();
    std::thread::scope(|threads| drop(threads.spawn(|| queue.push(1))));
    assert_eq!(queue.pop(), Some(1));
}

#[test]
fn a_model_may_stop_exploring() {
    assert_outcomes([Some(1)], || {
        let queue = Queue::new();
        loom::stop_exploring();
        queue.push(1);
        loom::explore();
        queue.pop()
    });
}
