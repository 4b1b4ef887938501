//! What a queue takes from the allocator, and when.

use std::panic::catch_unwind;
use std::thread;

use hazq::ArrayQueue;

use common::{heap, isolated, watchdog};

fn assert_within_the_limit<T>() {
    for capacity in [1, 2, 16, 1_000, 1_025] {
        let before = heap::live_bytes();
        let queue = Box::new(ArrayQueue::<T>::new(capacity));
        let taken = (heap::live_bytes() - before) as usize;
        let limit = (capacity + 8) * (size_of::<T>() + 16) + 512;
        assert!(taken <= limit, "{taken} bytes, over {limit}");
        drop(queue);
        assert_eq!(heap::live_bytes(), before);
    }
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn memory_stays_within_the_stated_limit() {
    #[repr(align(32))]
    struct Aligned32(#[expect(dead_code)] u8);
    #[repr(align(4096))]
    struct Page(#[expect(dead_code)] u8);

    isolated(|| {
        assert_within_the_limit::<()>();
        assert_within_the_limit::<u8>();
        assert_within_the_limit::<u64>();
        assert_within_the_limit::<u128>();
        assert_within_the_limit::<[u8; 257]>();
        assert_within_the_limit::<Aligned32>();
        assert_within_the_limit::<Page>();
    });
}

#[test]
fn eight_new_threads_never_call_the_allocator() {
    let _watchdog = watchdog();
    for capacity in [1, 5, 1_024] {
        let queue = ArrayQueue::new(capacity);
        let work = || {
            let (mut batch, mut out) = (Vec::with_capacity(4), Vec::with_capacity(4));
            let calls = heap::calls_during(|| {
                for id in 0..if cfg!(miri) { 5 } else { 10_000 } {
                    let _ = (queue.push([id; 32]), queue.force_push([id; 32]));
                    let _ = (queue.pop(), queue.len());
                    batch.resize(4, [id; 32]);
                    out.clear();
                    queue.push_batch(&mut batch);
                    queue.pop_batch(&mut out, 4);
                }
            });
            assert_eq!(calls, 0);
        };
        thread::scope(|threads| (0..8).for_each(|_| drop(threads.spawn(work))));
    }
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn threads_that_come_and_go_leave_nothing_behind() {
    isolated(|| {
        let queue = ArrayQueue::new(1);
        let visit = |id| {
            let pass = || assert_eq!((queue.push(id), queue.pop()), (Ok(()), Some(id)));
            thread::scope(|threads| threads.spawn(pass).join().unwrap());
        };
        visit(0);
        let before = heap::live_bytes();
        (0..200).for_each(visit);
        assert_eq!(heap::live_bytes(), before);
    });
}

#[test]
#[should_panic(expected = "capacity must be non-zero")]
fn a_capacity_of_zero_is_refused() {
    ArrayQueue::<u8>::new(0);
}

fn assert_refused<T>(capacity: usize, threads: usize) {
    let panic = catch_unwind(|| ArrayQueue::<T>::with_threads(capacity, threads)).unwrap_err();
    let message = panic.downcast::<String>().unwrap();
    let expected = format!("cannot allocate {capacity} items");
    assert!(message.contains(&expected), "{message}");
}

#[test]
fn a_size_that_overflows_is_refused() {
    assert_refused::<u8>(usize::MAX, 8);
    assert_refused::<()>(usize::MAX / 2, 8);
    assert_refused::<u8>(1, usize::MAX);
    assert_refused::<[u8; 1 << 20]>(usize::MAX >> 20, 8);
}

#[test]
#[cfg(all(target_pointer_width = "64", not(miri)))]
fn a_size_that_the_allocator_refuses_is_a_panic_and_not_an_abort() {
    assert_refused::<[u8; 1 << 20]>(1 << 42, 8);
}
