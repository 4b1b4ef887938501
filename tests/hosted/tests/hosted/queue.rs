//! The queue, shared with a plug-in and used by a coroutine that changes threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{iter, thread};

use generator::{Generator, Gn, done};
use hazq::{Consumer, Producer, Queue};
use libloading::Library;

use crate::{load_plugin, migrate};
use common::{isolated, watchdog};

#[derive(Clone, Copy)]
struct Plugin {
    own_queue: fn() -> &'static Queue<u64>,
    push_all: fn(&Queue<u64>, Range<u64>),
    pop_one: fn(&Queue<u64>) -> Option<u64>,
    forward: fn(&mut Consumer<u64>, &mut Producer<u64>),
}

impl Plugin {
    fn load() -> Self {
        let library: &Library = Box::leak(Box::new(load_plugin()));
        // SAFETY: these are the functions' types, and the library is never unloaded.
        unsafe {
            Self {
                own_queue: *library.get(b"own_queue").unwrap(),
                push_all: *library.get(b"push_all").unwrap(),
                pop_one: *library.get(b"pop_one").unwrap(),
                forward: *library.get(b"forward").unwrap(),
            }
        }
    }
}

fn drain(queue: &Queue<u64>) -> Vec<u64> {
    iter::from_fn(|| queue.pop()).collect()
}

/// Isolated, so that each queue is the first that its copy of hazq meets.
#[test]
fn a_plugin_tells_its_own_queue_from_the_hosts() {
    isolated(|| {
        let plugin = Plugin::load();
        let (lent, own) = (Queue::new(), (plugin.own_queue)());
        // Short runs of calls, and runs that are long enough for a lease.
        for run in [1, 1_000, 1, 10_000] {
            (0..run).for_each(|item| lent.push(item));
            (plugin.push_all)(own, 0..run);
            (plugin.push_all)(&lent, run..2 * run);
            (run..3 * run).for_each(|item| own.push(item));
            assert_eq!(drain(&lent), Vec::from_iter(0..2 * run));
            assert!(iter::from_fn(|| (plugin.pop_one)(own)).eq(0..3 * run));
        }
    });
}

/// Each copy must respect the other's hazards, whichever of them reuses a node.
#[test]
fn a_plugin_and_its_host_keep_one_queue_busy() {
    const EACH: u64 = 1_000_000;
    let _watchdog = watchdog();
    let plugin = Plugin::load();
    for queue in [Queue::new(), Queue::with_capacity(64)] {
        let work = |thread: u64| {
            let pair = |item| match thread % 2 {
                0 => {
                    queue.push(item);
                    queue.pop()
                }
                _ => {
                    (plugin.push_all)(&queue, item..item + 1);
                    (plugin.pop_one)(&queue)
                }
            };
            let items = thread * EACH..(thread + 1) * EACH;
            Vec::from_iter(items.map(|item| pair(item).expect("an item was lost")))
        };
        let mut popped = thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|thread| scope.spawn(move || work(thread)));
            threads.map(|thread| thread.join().unwrap()).concat()
        });
        popped.sort_unstable();
        assert!(popped.into_iter().eq(0..4 * EACH), "lost or doubled");
    }
}

#[test]
fn a_plugin_uses_the_hosts_owned_ends() {
    let plugin = Plugin::load();
    let ((mut requests, mut from), (mut to, mut replies)) =
        (Queue::new().split(), Queue::new().split());
    for run in [1, 10_000, 3] {
        requests.push_batch(0..run);
        (plugin.forward)(&mut from, &mut to);
        assert!(iter::from_fn(|| replies.pop()).eq(0..run));
    }
}

const MOVES: u64 = 400;
/// The calls between two moves: enough for a lease within a few moves.
const RUN: u64 = 2_000;
/// The items of the coroutine are below this, and those of the threads from here on.
const THREADS_ITEMS: u64 = MOVES * RUN;

/// Gives the thread that the coroutine has left further items for `handle`. Returns how many items
/// there were in all.
fn migrate_beside(coroutine: Generator<'static, (), ()>, handle: fn(Range<u64>)) -> u64 {
    const STEP: u64 = 200;
    let next = AtomicU64::new(THREADS_ITEMS);
    migrate(coroutine, || {
        let first = next.fetch_add(STEP, Relaxed);
        handle(first..first + STEP);
        thread::yield_now();
    });
    next.into_inner()
}

/// The compiler may keep a thread-local's address across the switch, and the coroutine would then
/// share a lease with the thread that it has left.
#[test]
fn a_coroutine_pushes_as_it_moves_between_threads() {
    static QUEUE: Queue<u64> = Queue::new();
    let _watchdog = watchdog();
    let coroutine = Gn::new_scoped(|mut scope| {
        for item in 0..THREADS_ITEMS {
            QUEUE.push(item);
            if item % RUN == 0 {
                scope.yield_(());
            }
        }
        done!()
    });
    let total = migrate_beside(coroutine, |items| items.for_each(|item| QUEUE.push(item)));
    let mut items = drain(&QUEUE);
    let coroutines = items.iter().filter(|&&item| item < THREADS_ITEMS);
    assert!(coroutines.is_sorted(), "out of order");
    items.sort_unstable();
    assert!(items.into_iter().eq(0..total), "lost or doubled");
}

#[test]
fn a_coroutine_pops_as_it_moves_between_threads() {
    static QUEUE: Queue<u64> = Queue::new();
    /// The sum of the items pushed, less that of those popped.
    static BALANCE: AtomicU64 = AtomicU64::new(0);
    #[inline(always)]
    fn exchange(items: Range<u64>, mut after_each: impl FnMut(u64)) {
        let mut balance = 0u64;
        for item in items {
            QUEUE.push(item);
            let popped = QUEUE.pop().expect("an item was lost");
            balance = balance.wrapping_add(item).wrapping_sub(popped);
            after_each(item);
        }
        BALANCE.fetch_add(balance, Relaxed);
    }

    let _watchdog = watchdog();
    let coroutine = Gn::new_scoped(|mut scope| {
        exchange(0..THREADS_ITEMS, |item| {
            if item % RUN == 0 {
                scope.yield_(());
            }
        });
        done!()
    });
    migrate_beside(coroutine, |items| exchange(items, |_| ()));
    assert_eq!((QUEUE.pop(), BALANCE.load(Relaxed)), (None, 0));
}
