//! Items of every shape, and who drops them.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe, catch_unwind};
use std::thread;

use hazq::ArrayQueue;

use common::{Drops, Token};

/// Sends items round a small ring, through its own cells and through the spares.
fn go_round<T: PartialEq + Debug>(item: impl Fn(u8) -> T) {
    let queue = ArrayQueue::new(3);
    for id in 0..3 {
        queue.push(item(id)).unwrap();
    }
    for id in 3..40 {
        if id % 3 == 0 {
            assert_eq!(queue.pop(), Some(item(id - 3)));
            queue.push(item(id)).unwrap();
        } else {
            assert_eq!(queue.force_push(item(id)), Some(item(id - 3)));
        }
    }
    assert!(queue.into_iter().eq((37..40).map(item)));
}

#[test]
fn items_of_any_size_and_alignment_arrive_intact() {
    #[derive(Debug, PartialEq)]
    #[repr(align(256))]
    struct Aligned<T>(T);

    go_round(|_| ());
    go_round(|id| id);
    go_round(|id| [id; 13]);
    go_round(u128::from);
    go_round(|_| [0_u128; 0]);
    go_round(|id| id.to_string());
    go_round(Aligned);
    go_round(|_| Aligned(()));
}

#[test]
fn making_a_queue_of_huge_items_takes_no_stack() {
    let make = || ArrayQueue::<[u8; 1 << 20]>::new(1).capacity();
    let small = thread::Builder::new().stack_size(128 << 10).spawn(make);
    assert_eq!(small.unwrap().join().unwrap(), 1);
}

#[test]
fn each_item_is_dropped_once_by_its_last_owner() {
    let drops = Drops::default();
    let queue = ArrayQueue::new(3);
    let mut batch: Vec<_> = (0..5).map(|_| drops.token()).collect();
    assert_eq!((queue.push_batch(&mut batch), drops.count()), (3, 0));
    drop(batch);
    assert_eq!(drops.count(), 2);
    drop(queue.push(drops.token()).unwrap_err());
    drop(queue.force_push(drops.token()).unwrap());
    assert_eq!(drops.count(), 4);
    let mut rest = queue.into_iter();
    drop(rest.next());
    assert_eq!(drops.count(), 5);
    drop(rest);
    assert_eq!(drops.count(), 7);
}

#[test]
fn a_destructor_that_panics_does_not_leak_the_other_items() {
    struct Item(bool, #[expect(dead_code)] Token);

    impl Drop for Item {
        fn drop(&mut self) {
            assert!(!self.0, "this destructor panics");
        }
    }

    let drops = Drops::default();
    let queue = ArrayQueue::new(4);
    (0..4).for_each(|id| assert!(queue.push(Item(id == 1, drops.token())).is_ok()));
    assert!(catch_unwind(|| drop(queue)).is_err());
    assert_eq!(drops.count(), 4);
}

#[test]
fn it_has_the_traits_of_crossbeams() {
    fn describe(queue: impl Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug) -> String {
        format!("{queue:?}")
    }

    struct Awkward(
        #[expect(dead_code)] std::cell::Cell<u8>,
        std::marker::PhantomPinned,
    );

    assert_eq!(describe(ArrayQueue::<Awkward>::new(1)), "ArrayQueue { .. }");
}
