//! The hazard domain, shared with a plug-in and used by a coroutine that changes threads.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use generator::{Gn, done};
use hazq::hazard::{Atomic, Domain};

use crate::{load_plugin, migrate};
use common::{Drops, watchdog};

type Cell = Atomic<Box<dyn Send + Sync>>;

/// The plug-in has a global domain of its own, and must not announce the host's values there.
#[test]
fn a_plugins_guard_protects_the_hosts_value() {
    let plugin = Box::leak(Box::new(load_plugin()));
    // SAFETY: this is the function's type, and the library is never unloaded.
    let while_guarding: fn(&Cell, &dyn Fn()) = *unsafe { plugin.get(b"while_guarding") }.unwrap();
    for domain in [Domain::global(), &Domain::new(), &Domain::new()] {
        let drops = Drops::default();
        let cell = Cell::new_in(Box::new(drops.token()), domain);
        while_guarding(&cell, &|| {
            cell.store(Box::new(()));
            assert_eq!(drops.count(), 0);
        });
        cell.store(Box::new(()));
        assert_eq!(drops.count(), 1);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod unloading {
    use std::ffi::CString;
    use std::os::unix::ffi::OsStrExt;
    use std::sync::Barrier;
    use std::time::Duration;
    use std::{env, fs, process, thread};

    use hazq::Queue;
    use hazq::hazard::{Atomic, Domain};
    use libloading::Library;

    use super::Cell;
    use crate::load_plugin;
    use common::{Drops, isolated};

    fn is_mapped() -> bool {
        (fs::read_to_string("/proc/self/maps").unwrap()).contains("libplugin")
    }

    /// Loads the plug-in, calls one function, and closes it again.
    fn visit<R>(function: &str) -> R {
        let plugin = load_plugin();
        // SAFETY: each caller names a function that takes nothing and returns an `R`.
        unsafe { plugin.get::<fn() -> R>(function.as_bytes()) }.unwrap()()
    }

    #[test]
    fn occasional_use_of_a_queue_leaves_nothing() {
        // SAFETY: the call takes no pointer.
        let in_use = || unsafe { libc::mallinfo2() }.uordblks;
        let visits = |count| {
            for _ in 0..count {
                assert_eq!(visit::<Option<u8>>("use_a_queue_briefly"), Some(1));
                assert!(!is_mapped());
            }
        };
        isolated(|| {
            visits(20);
            let before = in_use();
            visits(200);
            assert!(in_use() < before + 2000, "{} bytes", in_use() - before);
        });
    }

    #[test]
    fn a_value_that_a_plugin_replaced_is_dropped_after_the_plugin_has_gone() {
        isolated(|| {
            let (domain, drops) = (Domain::new(), Drops::default());
            let cell = Cell::new_in(Box::new(drops.token()), &domain);
            let guard = cell.load();
            let replace = || {
                let plugin = load_plugin();
                // SAFETY: this is the function's type.
                let store = unsafe { plugin.get::<fn(&Cell, Box<dyn Send + Sync>)>(b"store") };
                store.unwrap()(&cell, Box::new(()));
            };
            thread::scope(|scope| scope.spawn(replace).join().unwrap());
            assert!(!is_mapped());
            drop(guard);
            domain.reclaim();
            assert_eq!(drops.count(), 1);
        });
    }

    /// There are more rounds than a process has keys.
    #[test]
    fn a_plugin_that_used_a_cell_is_unloaded_and_gives_its_keys_back() {
        isolated(|| {
            for _ in 0..1100 {
                assert_eq!((visit::<u8>("use_a_cell"), is_mapped()), (1, false));
            }
            let mut key = 0;
            // SAFETY: the call writes only `key`.
            assert_eq!(unsafe { libc::pthread_key_create(&mut key, None) }, 0);
        });
    }

    #[test]
    fn unloading_gives_back_the_record_of_the_thread_that_does_it() {
        isolated(|| {
            let cell = Cell::new_in(Box::new(()), &Domain::new());
            let plugin = load_plugin();
            // SAFETY: this is the function's type.
            let store = unsafe { plugin.get::<fn(&Cell, Box<dyn Send + Sync>)>(b"store") };
            store.unwrap()(&cell, Box::new(()));
            assert_eq!(cell.domain().stats().threads, 1);
            drop(plugin);
            assert_eq!(cell.domain().stats().threads, 0);
        });
    }

    /// A thread's exit runs the plug-in's code, which frees the thread's spare blocks.
    #[test]
    fn unloading_waits_for_a_thread_that_is_exiting() {
        static EXITING: Barrier = Barrier::new(2);
        fn stall() {
            EXITING.wait();
            // Time for `dlclose` to unmap the code that this returns to, if it would.
            thread::sleep(Duration::from_millis(100));
        }
        isolated(|| {
            let plugin = load_plugin();
            // SAFETY: these are the functions' types.
            let (use_a_cell, before_next_free) = unsafe {
                (
                    *plugin.get::<fn() -> u8>(b"use_a_cell").unwrap(),
                    *plugin.get::<fn(fn())>(b"before_next_free").unwrap(),
                )
            };
            let visitor = thread::spawn(move || {
                (0..200).for_each(|_| _ = use_a_cell());
                before_next_free(stall);
            });
            EXITING.wait();
            drop(plugin);
            assert!(!is_mapped());
            visitor.join().unwrap();
        });
    }

    #[test]
    fn a_thread_may_outlive_a_plugin_that_it_used() {
        isolated(|| {
            let (plugin, step) = (load_plugin(), Barrier::new(2));
            // SAFETY: this is the function's type.
            let use_a_cell = *unsafe { plugin.get::<fn() -> u8>(b"use_a_cell") }.unwrap();
            thread::scope(|scope| {
                let visitor = scope.spawn(|| (use_a_cell(), step.wait(), step.wait()).0);
                step.wait();
                drop(plugin);
                let was_mapped = is_mapped();
                step.wait();
                assert_eq!((visitor.join().unwrap(), was_mapped), (1, false));
            });
        });
    }

    /// The loader holds its locks while it reads a library, here from a pipe that stays silent.
    #[test]
    fn no_first_use_waits_for_the_loader() {
        isolated(|| {
            let plugin = load_plugin();
            // SAFETY: this is the function's type.
            let in_plugin = *unsafe { plugin.get::<fn() -> u8>(b"use_everything") }.unwrap();
            let pipe = env::temp_dir().join(format!("hazq-loader-{}", process::id()));
            let name = CString::new(pipe.as_os_str().as_bytes()).unwrap();
            // SAFETY: the name is a C string.
            assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
            // Starting a thread takes the loader's lock too, so that comes first.
            let step = Barrier::new(2);
            thread::scope(|scope| {
                scope.spawn(|| {
                    step.wait();
                    // SAFETY: it is no library, so nothing is run.
                    assert!(unsafe { Library::new(&pipe) }.is_err());
                });
                step.wait();
                // This returns once the loader has opened the other end.
                let _silent = fs::File::create(&pipe).unwrap();
                fs::remove_file(&pipe).unwrap();
                let queue = Queue::new();
                assert!((0..2000).all(|item| (queue.push(item), queue.pop()).1 == Some(item)));
                assert_eq!((*Atomic::new(1).load(), in_plugin()), (1, 1));
            });
        });
    }
}

/// Counts the values that are alive.
struct Checked(Box<u64>);

static ALIVE: AtomicU64 = AtomicU64::new(0);

impl Checked {
    fn new(number: u64) -> Self {
        ALIVE.fetch_add(1, Relaxed);
        Self(Box::new(number))
    }
}

impl Drop for Checked {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Relaxed);
    }
}

/// A coroutine that kept the record of the thread that it has left would share slots, a retire
/// list and spare blocks with that thread. Its guards move with it.
#[test]
fn a_coroutine_loads_and_stores_as_it_moves_between_threads() {
    static DOMAIN: LazyLock<Domain> = LazyLock::new(Domain::new);
    static PLAIN: LazyLock<Atomic<[u64; 2]>> = LazyLock::new(|| Atomic::new_in([0; 2], &DOMAIN));
    static BOXED: LazyLock<Atomic<Checked>> =
        LazyLock::new(|| Atomic::new_in(Checked::new(0), &DOMAIN));
    #[inline(always)]
    fn churn(rounds: u64, mut in_each: impl FnMut(u64)) {
        for round in 0..rounds {
            let (plain, boxed) = (PLAIN.load(), BOXED.load());
            let seen = (*plain, *boxed.0);
            PLAIN.store([round; 2]);
            BOXED.store(Checked::new(round));
            in_each(round);
            assert_eq!((*plain, *boxed.0), seen);
            assert_eq!(plain[0], plain[1]);
        }
    }

    let _watchdog = watchdog();
    let coroutine = Gn::new_scoped(|mut scope| {
        churn(400_000, |round| {
            if round % 2000 == 0 {
                scope.yield_(());
            }
        });
        done!()
    });
    migrate(coroutine, || {
        churn(200, |_| ());
        thread::yield_now();
    });
    DOMAIN.reclaim();
    assert_eq!((ALIVE.load(Relaxed), DOMAIN.stats().pending), (1, 0));
}

/// A destructor that blocks, as on a coroutine's mutex, ends its scan or its write on another
/// thread. The one that it has left goes on with the list and the spare blocks.
#[test]
#[allow(deprecated, reason = "a destructor has no scope to yield through")]
fn a_coroutine_may_move_inside_a_destructor() {
    static DOMAIN: LazyLock<Domain> = LazyLock::new(Domain::new);
    static DROPS: AtomicU64 = AtomicU64::new(0);
    struct Yields;
    impl Drop for Yields {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Relaxed);
            if generator::is_generator() {
                generator::yield_with(());
            }
        }
    }

    let _watchdog = watchdog();
    let coroutine = Gn::new_opt(0x8000, || {
        let cell = Atomic::new_in(Yields, &DOMAIN);
        for _ in 0..200 {
            cell.store(Yields);
            // SAFETY: the box was never shared.
            unsafe { DOMAIN.retire(Box::into_raw(Box::new(Yields))) };
            DOMAIN.reclaim();
        }
    });
    let plain = Atomic::new_in([0u64; 2], &DOMAIN);
    migrate(coroutine, || {
        for round in 0..200 {
            let old = plain.swap([round; 2]);
            assert_eq!(old[0], old[1]);
        }
        thread::yield_now();
    });
    DOMAIN.reclaim();
    assert_eq!((DROPS.load(Relaxed), DOMAIN.stats().pending), (401, 0));
}
