//! Messages of awkward shapes, and sends from awkward places.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use hazq::channel::*;

use crate::{assert_leaks_nothing, both_kinds};
use common::{Drops, Token, watchdog};

#[test]
fn large_messages_fit_a_small_stack() {
    const SIZE: usize = 32 << 10;
    let _watchdog = watchdog();
    let small_stack = || thread::Builder::new().stack_size(1 << 20);
    let receive = move || {
        for (sender, receiver) in both_kinds(2) {
            let send = move || (0..100).for_each(|byte| sender.send([byte; SIZE]).unwrap());
            small_stack().spawn(send).unwrap();
            for byte in 0..100_u8 {
                assert!(receiver.recv().unwrap() == [byte; SIZE]);
            }
        }
    };
    small_stack().spawn(receive).unwrap().join().unwrap();
}

#[test]
fn zero_sized_messages_are_counted_and_dropped() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Nothing;
    impl Drop for Nothing {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }
    for (sender, receiver) in both_kinds(1000) {
        (0..1000).for_each(|_| sender.send(Nothing).unwrap());
        assert_eq!(receiver.iter().take(400).count(), 400);
        assert_eq!((receiver.len(), DROPS.load(SeqCst)), (600, 400));
        drop(receiver);
        assert_eq!(DROPS.swap(0, SeqCst), 1000);
    }
}

#[test]
fn over_aligned_messages_arrive_intact() {
    #[repr(align(256))]
    struct Aligned(usize, #[expect(dead_code)] Token);
    for (sender, receiver) in both_kinds(300) {
        let drops = Drops::default();
        (0..300).for_each(|number| sender.send(Aligned(number, drops.token())).unwrap());
        assert!(receiver.iter().take(200).map(|m| m.0).eq(0..200));
        drop(receiver);
        assert_eq!(drops.count(), 300);
    }
}

#[test]
fn a_channel_works_inside_a_thread_locals_destructor() {
    struct Farewell(Sender<usize>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            for (sender, receiver) in both_kinds(500) {
                assert!(receiver.recv_timeout(Duration::from_millis(2)).is_err());
                (0..500).for_each(|number| sender.send(Box::new(number)).unwrap());
                self.0.send(receiver.iter().take(300).count()).unwrap();
            }
        }
    }
    thread_local! {
        static EARLY: RefCell<Option<Farewell>> = const { RefCell::new(None) };
        static LATE: RefCell<Option<Farewell>> = const { RefCell::new(None) };
    }
    fn run_a_thread() {
        let (sender, receiver) = unbounded();
        // One is destroyed before the crate's own thread-locals, and one after them.
        let thread = thread::spawn(move || {
            EARLY.set(Some(Farewell(sender.clone())));
            sender.send(0).unwrap();
            LATE.set(Some(Farewell(sender)));
        });
        thread.join().unwrap();
        assert_eq!(Vec::from_iter(receiver), [0, 300, 300, 300, 300]);
    }
    assert_leaks_nothing(run_a_thread);
}
