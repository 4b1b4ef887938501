//! Signal handlers that interrupt calls on their own queue, and one another.
//!
//! Not under ThreadSanitizer, which puts signals off and never nests them.

use std::ffi::c_int;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr};

use hazq::ArrayQueue;

use common::{heap, isolated};

/// Runs `body`, during which each `signal` calls `handler`, also while that is running.
fn with_handler(signal: c_int, mut handler: &dyn Fn(), body: impl FnOnce()) {
    static HANDLER: AtomicPtr<&dyn Fn()> = AtomicPtr::new(ptr::null_mut());

    extern "C" fn on_signal(_: c_int) {
        // SAFETY: signals come only during `body`, and only to its thread.
        unsafe { (*HANDLER.load(SeqCst))() };
    }

    HANDLER.store((&raw mut handler).cast(), SeqCst);
    // SAFETY: zero is valid for the struct.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_NODEFER;
        assert_eq!(libc::sigaction(signal, &action, ptr::null_mut()), 0);
    }
    body();
}

/// Makes a signal come to this thread, once for each call of the result, after so many nanoseconds.
fn timer(signal: c_int) -> impl Fn(u32) {
    let mut timer = ptr::null_mut();
    // SAFETY: zero is valid for the struct, and each pointer is to a live value.
    unsafe {
        let mut event: libc::sigevent = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
        event.sigev_notify_thread_id = libc::gettid();
        assert_eq!(
            libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer),
            0
        );
    }
    // SAFETY: zero is valid for the struct, and the timer lasts as long as the process.
    move |nanos| unsafe {
        let mut once: libc::itimerspec = mem::zeroed();
        once.it_value.tv_nsec = nanos as _;
        assert_eq!(libc::timer_settime(timer, 0, &once, ptr::null_mut()), 0);
    }
}

/// The thread itself, a handler, and a handler that interrupts that one.
const LEVELS: usize = 3;
/// A push, a pop and a forced push.
const KINDS: usize = 3;

/// A level and its count of items, repeated so that a torn copy shows.
type Item = [(usize, u64); 64];

#[derive(Default)]
struct Level {
    /// One more than the kind of the call that is under way, or 0.
    calling: AtomicUsize,
    entered: AtomicUsize,
    pushed: AtomicU64,
    /// How many of this level's items have come out, and the sum of their counts.
    returned: [AtomicU64; 2],
    /// The last count that this level has had from each.
    last_seen: [AtomicU64; LEVELS],
}

fn call(queue: &ArrayQueue<Item>, levels: &[Level; LEVELS], depth: usize, kind: usize) {
    let level = &levels[depth];
    let item = [(depth, level.pushed.load(SeqCst) + 1); 64];
    level.calling.store(kind + 1, SeqCst);
    let (is_pushed, returned) = match kind {
        0 => (queue.push(item).is_ok(), None),
        1 => (false, queue.pop()),
        _ => (true, queue.force_push(item)),
    };
    level.calling.store(0, SeqCst);
    level.pushed.fetch_add(is_pushed.into(), SeqCst);
    if let Some(item @ [(from, count), ..]) = returned {
        assert!(item[63] == item[0] && item[31] == item[0]);
        assert!(level.last_seen[from].swap(count, SeqCst) < count);
        levels[from].returned[0].fetch_add(1, SeqCst);
        levels[from].returned[1].fetch_add(count, SeqCst);
    }
}

fn interrupt_at_random(capacity: usize, arm: &dyn Fn(u32)) {
    let queue = ArrayQueue::with_threads(capacity, LEVELS);
    let levels: [Level; LEVELS] = Default::default();
    // How often the innermost handler has interrupted each pair of kinds.
    let nested: [[AtomicUsize; KINDS + 1]; KINDS + 1] = Default::default();
    let current = AtomicUsize::new(0);
    let run_level = || {
        let depth = current.fetch_add(1, SeqCst);
        let seed = levels[depth].entered.fetch_add(1, SeqCst) * LEVELS + depth;
        let mut random = fastrand::Rng::with_seed(seed as u64);
        if let Some(inner) = levels.get(depth + 1) {
            let before = inner.entered.load(SeqCst);
            arm(1_000 << random.u32(2..8));
            while inner.entered.load(SeqCst) == before {
                call(&queue, &levels, depth, random.usize(..KINDS));
            }
        } else {
            let calling = |depth: usize| levels[depth].calling.load(SeqCst);
            nested[calling(0)][calling(1)].fetch_add(1, SeqCst);
            (0..8).for_each(|_| call(&queue, &levels, depth, random.usize(..KINDS)));
        }
        current.fetch_sub(1, SeqCst);
    };
    let pairs = || nested[1..].iter().flat_map(|inner| &inner[1..]);
    with_handler(libc::SIGUSR1, &run_level, || {
        let allocations = heap::calls_during(|| {
            while pairs().any(|count| count.load(SeqCst) < 20) {
                run_level();
            }
        });
        assert_eq!(allocations, 0);
    });
    (0..capacity).for_each(|_| call(&queue, &levels, 0, 1));
    for level in levels {
        let pushed = level.pushed.into_inner();
        let returned = level.returned.map(AtomicU64::into_inner);
        assert_eq!(returned, [pushed, pushed * (pushed + 1) / 2]);
    }
}

#[test]
fn nested_handlers_push_pop_and_force_without_loss_or_allocation() {
    isolated(|| {
        let arm = timer(libc::SIGUSR1);
        for capacity in [1, 2, 5] {
            interrupt_at_random(capacity, &arm);
        }
    });
}

/// Has whole pages to itself, whatever their size.
#[repr(align(65536))]
struct Pages(usize);

fn protect(item: *const Pages, access: c_int) {
    // SAFETY: these pages hold only the item, and the handler opens them again when it is read.
    let result = unsafe { libc::mprotect(item as _, size_of::<Pages>(), access) };
    assert_eq!(result, 0);
}

/// Stops each of `depth` pushes halfway through its copy, with a page fault whose handler makes the
/// next. The last handler uses the whole queue. Returns how often the allocator was called.
fn allocations_under_stopped_pushes(depth: usize, threads: usize) -> usize {
    let queue = ArrayQueue::with_threads(2, threads);
    let batches = Vec::from_iter((0..depth).map(|id| std::cell::Cell::new(vec![Pages(id)])));
    // SAFETY: nothing else uses the batches yet.
    let items = Vec::from_iter(batches.iter().map(|it| unsafe { (*it.as_ptr()).as_ptr() }));
    let push = |id: usize| {
        protect(items[id], libc::PROT_NONE);
        let mut batch = batches[id].take();
        assert_eq!(queue.push_batch(&mut batch), 1);
        batches[id].set(batch);
        assert_eq!(queue.pop().map(|item| item.0), Some(id));
    };
    let use_the_whole_queue = || {
        let accepted = (100..).take_while(|&id| queue.push(Pages(id)).is_ok());
        assert_eq!(accepted.count(), 2);
        assert_eq!(queue.force_push(Pages(102)).map(|item| item.0), Some(100));
        assert!(queue.try_iter().map(|item| item.0).eq([101, 102]));
    };
    let faults = AtomicUsize::new(0);
    let on_fault = || {
        let id = faults.fetch_add(1, SeqCst);
        protect(items[id], libc::PROT_READ | libc::PROT_WRITE);
        match id + 1 < depth {
            true => push(id + 1),
            false => use_the_whole_queue(),
        }
    };
    let mut allocations = 0;
    with_handler(libc::SIGSEGV, &on_fault, || {
        allocations = heap::calls_during(|| push(0))
    });
    assert_eq!(faults.into_inner(), depth);
    allocations
}

#[test]
fn a_handler_allocates_only_beyond_the_number_of_threads() {
    let test = || {
        for threads in [2, 3, 8] {
            // With the last handler's own, that many calls are under way.
            assert_eq!(allocations_under_stopped_pushes(threads - 1, threads), 0);
            assert_eq!(allocations_under_stopped_pushes(threads, threads), 1);
            assert_eq!(allocations_under_stopped_pushes(threads + 2, threads), 3);
        }
    };
    isolated(|| {
        let roomy = std::thread::Builder::new().stack_size(64 << 20);
        roomy.spawn(test).unwrap().join().unwrap();
    });
}
