//! Checks that threads leave nothing behind. `scripts/keyed-tls` runs it on a target whose
//! thread-locals are pthread keys, as on Android and OpenBSD.

use std::cell::Cell;
use std::sync::LazyLock;
use std::thread;

use hazq::Queue;
use hazq::hazard::{Atomic, Domain};

static QUEUE: Queue<u32> = Queue::new();
static CELLS: LazyLock<[Atomic<String>; 2]> = LazyLock::new(|| {
    [
        Atomic::default(),
        Atomic::new_in(String::new(), &Domain::new()),
    ]
});

fn use_everything() {
    hazq::prepare_thread();
    for item in 0..300 {
        QUEUE.push(item);
        assert_eq!(QUEUE.pop(), Some(item));
    }
    for cell in &*CELLS {
        cell.update(|text| format!("{text}."));
    }
}

struct UsesAtExit;

impl Drop for UsesAtExit {
    fn drop(&mut self) {
        use_everything();
    }
}

thread_local! {
    static HAS_NO_DESTRUCTOR: Cell<bool> = const { Cell::new(false) };
    // Keys' destructors run in the order in which the keys were made.
    static BEFORE_HAZQ: UsesAtExit = const { UsesAtExit };
    static AFTER_HAZQ: UsesAtExit = const { UsesAtExit };
}

/// Tells whether even a thread-local with no destructor is freed as its thread exits.
fn thread_locals_are_keys() -> bool {
    struct Report(std::sync::mpsc::Sender<bool>);
    impl Drop for Report {
        fn drop(&mut self) {
            self.0.send(!HAS_NO_DESTRUCTOR.get()).unwrap();
        }
    }
    thread_local!(static REPORT: Cell<Option<Report>> = const { Cell::new(None) });
    let (report, reported) = std::sync::mpsc::channel();
    thread::spawn(|| {
        HAS_NO_DESTRUCTOR.set(true);
        REPORT.set(Some(Report(report)));
    });
    reported.recv().unwrap()
}

fn main() {
    assert!(
        thread_locals_are_keys(),
        "this target has native thread-locals"
    );
    let lives: [fn(); 5] = [
        || BEFORE_HAZQ.with(|_| ()),
        use_everything,
        || AFTER_HAZQ.with(|_| ()),
        || BEFORE_HAZQ.with(|_| use_everything()),
        || AFTER_HAZQ.with(|_| use_everything()),
    ];
    for life in lives.into_iter().cycle().take(100) {
        thread::spawn(life).join().unwrap();
        for cell in &*CELLS {
            let stats = cell.domain().stats();
            assert!(stats.threads == 0 && stats.records <= 3, "{stats:?}");
        }
    }
    assert!(CELLS.iter().all(|cell| cell.load().len() == 140));
    println!("100 threads have left nothing behind");
}
