//! Items that are awkward: huge, empty, over-aligned, borrowed, or panicking.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{iter, thread};

use hazq::Queue;

use common::access::Access;
use common::{Drops, Token, heap, isolated};

/// Sends `count` items through every way in and out, and leaves half of them to the queue's drop.
fn round_trip<T: Send>(count: usize, make: impl Fn(usize) -> T, check: impl Fn(usize, &T)) {
    fn through<T>(
        mut queue: impl Access<T>,
        count: usize,
        make: &dyn Fn(usize) -> T,
        check: &dyn Fn(usize, &T),
    ) {
        (0..count / 2).for_each(|number| queue.push(make(number)));
        queue.push_batch((count / 2..count).map(make));
        assert_eq!(queue.len(), count);
        (0..count / 4).for_each(|number| check(number, &queue.pop().unwrap()));
        let mut out = Vec::new();
        assert_eq!(queue.pop_batch(&mut out, count / 4), count / 4);
        (count / 4..)
            .zip(&out)
            .for_each(|(number, item)| check(number, item));
    }
    for new in [Queue::new, || Queue::with_capacity(10)] {
        through(&new(), count, &make, &check);
        through(new().split(), count, &make, &check);
    }
}

/// Hardest unoptimised, where each move of an item takes its size in stack.
#[test]
fn huge_items_fit_a_small_stack() {
    const SIZE: usize = 32 << 10;
    let drops = Drops::default();
    let make = |number| ([number as u8; SIZE], drops.token());
    let work = || {
        round_trip(40, make, |number, item| {
            assert!(item.0 == [number as u8; SIZE])
        })
    };
    thread::scope(|scope| {
        let small = thread::Builder::new().stack_size(512 << 10);
        small.spawn_scoped(scope, work).unwrap();
    });
    assert_eq!(drops.count(), 160);
}

#[test]
fn zero_sized_items_are_counted_and_dropped() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Nothing;
    impl Drop for Nothing {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }
    round_trip(100_000, |_| Nothing, |_, _| ());
    assert_eq!(DROPS.load(SeqCst), 400_000);
}

#[test]
fn over_aligned_items_stay_aligned() {
    #[repr(align(256))]
    struct Aligned(usize, #[expect(dead_code)] Token);
    impl Drop for Aligned {
        fn drop(&mut self) {
            assert_eq!(
                std::hint::black_box(std::ptr::from_ref(self)).addr() % 256,
                0
            );
        }
    }
    let drops = Drops::default();
    let make = |number| Aligned(number, drops.token());
    round_trip(1_000, make, |number, item| assert_eq!(item.0, number));
    assert_eq!(drops.count(), 4_000);
}

#[test]
fn items_may_borrow() {
    let words: Vec<_> = (0..100).map(|number| number.to_string()).collect();
    round_trip(
        100,
        |number| words[number].as_str(),
        |number, word| assert_eq!(*word, words[number]),
    );
}

/// Runs a closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_destructor_that_panics_does_not_stop_the_queues_drop() {
    isolated(|| {
        std::panic::set_hook(Box::new(|_| ()));
        let drops = [const { AtomicUsize::new(0) }; 100];
        let before = heap::live_bytes();
        let queue = Queue::from_iter(drops.iter().enumerate().map(|(number, count)| {
            OnDrop(move || {
                count.fetch_add(1, SeqCst);
                assert_ne!(number, 2);
            })
        }));
        let panicked = catch_unwind(|| drop(queue)).is_err();
        let leaked = heap::live_bytes() - before;
        drop(std::panic::take_hook());
        assert!(panicked);
        assert!(drops.iter().all(|count| count.load(SeqCst) == 1));
        assert_eq!(leaked, 0);
    });
}

#[test]
fn a_destructor_may_use_the_queue_and_then_panic() {
    type Trap = OnDrop<fn()>;
    static QUEUE: Queue<Option<Trap>> = Queue::new();
    let misbehave: fn() = || {
        QUEUE.push(None);
        panic!("as planned");
    };
    QUEUE.push_batch((0..100).map(|number| (number == 2).then(|| OnDrop(misbehave))));
    assert!(catch_unwind(|| while QUEUE.pop().is_some() {}).is_err());
    assert_eq!(iter::from_fn(|| QUEUE.pop()).count(), 98);
}

#[test]
fn an_iterator_that_panics_leaves_what_it_yielded_in_the_queue() {
    fn check(mut queue: impl Access<(usize, Token)>, panic_at: usize) {
        let drops = Drops::default();
        let values = (0..).map(|number| {
            assert_ne!(number, panic_at);
            (number, drops.token())
        });
        assert!(catch_unwind(AssertUnwindSafe(|| queue.push_batch(values))).is_err());
        assert_eq!(drops.count(), 0);
        queue.push((panic_at, drops.token()));
        assert!(
            iter::from_fn(|| queue.pop())
                .map(|item| item.0)
                .eq(0..=panic_at)
        );
        assert_eq!(drops.count(), panic_at + 1);
    }
    for panic_at in [0, 2, 128, 300] {
        check(&Queue::new(), panic_at);
        check(Queue::new().split(), panic_at);
    }
}

#[test]
fn an_iterator_may_use_and_drop_a_clone_of_its_producer() {
    let (mut producer, mut consumer) = Queue::new().split();
    let mut clone = Some(producer.clone());
    let mut received = Vec::new();
    producer.push_batch((0..5_000).inspect(|&number| {
        clone.take_if(|_| number == 3_000);
        clone.iter_mut().for_each(|clone| clone.push(-1));
        received.extend(consumer.pop());
    }));
    consumer.pop_batch(&mut received, usize::MAX);
    assert_eq!(received.len(), 8_000);
    received.retain(|&number| number >= 0);
    assert!(received.into_iter().eq(0..5_000));
}

#[test]
fn an_iterator_may_use_the_same_queue_and_others() {
    let queue = Queue::new();
    let others: Vec<_> = (0..40).map(|_| Queue::new()).collect();
    let mut received = Vec::new();
    queue.push_batch((0..5_000).inspect(|&number| {
        queue.push(-1);
        received.extend(queue.pop());
        others.iter().for_each(|other| other.push(number));
    }));
    received.extend(queue);
    assert_eq!(received.len(), 10_000);
    assert!(
        received
            .into_iter()
            .filter(|&number| number >= 0)
            .eq(0..5_000)
    );
    assert!(
        others
            .into_iter()
            .all(|other| other.into_iter().eq(0..5_000))
    );
}

#[test]
fn dropping_an_empty_queue_takes_no_stack_for_an_item() {
    let queue = Queue::<([u8; 4 << 20], String)>::new();
    let small = thread::Builder::new().stack_size(512 << 10);
    small.spawn(|| drop(queue)).unwrap().join().unwrap();
}
