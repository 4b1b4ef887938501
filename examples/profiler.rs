//! A sampling profiler. A timer signal interrupts whichever thread is using the CPU, and its handler
//! pushes a sample to an `ArrayQueue`: it may take no lock, and may not allocate.
//!
//! The thread that collects the samples is profiled too, so a handler can interrupt a pop of the very
//! queue that it pushes to.
//!
//! ```sh
//! cargo run --release --example profiler
//! ```

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("This example needs Linux.");
}

#[cfg(target_os = "linux")]
fn main() -> std::io::Result<()> {
    linux::main()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeMap;
    use std::ffi::c_int;
    use std::hint::black_box;
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
    use std::{io, mem, ptr, thread};

    use hazq::ArrayQueue;

    const WORKERS: usize = 2;
    const SAMPLES: usize = 500;

    /// What a thread can be doing. A real profiler would sample the stack instead.
    const SPANS: [&str; 4] = ["collect", "parse", "compute", "write"];

    struct Sample {
        span: u8,
    }

    static QUEUE: OnceLock<ArrayQueue<Sample>> = OnceLock::new();
    static LOST: AtomicUsize = AtomicUsize::new(0);

    thread_local! {
        // A constant with no destructor needs no set-up, so a handler may read it.
        static SPAN: AtomicU8 = const { AtomicU8::new(0) };
    }

    extern "C" fn take_sample(_: c_int) {
        let span = SPAN.with(|span| span.load(Relaxed));
        // `get` never waits, unlike `get_or_init`.
        if QUEUE
            .get()
            .is_none_or(|queue| queue.push(Sample { span }).is_err())
        {
            LOST.fetch_add(1, Relaxed);
        }
    }

    /// Calls `take_sample` for each millisecond of the process's CPU time, or each kernel tick.
    fn start_sampling() -> io::Result<()> {
        let period = libc::timeval {
            tv_sec: 0,
            tv_usec: 1_000,
        };
        let timer = libc::itimerval {
            it_interval: period,
            it_value: period,
        };
        // SAFETY: zero is valid for the struct, and the handler does only what a handler may.
        let failed = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = take_sample as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(libc::SIGPROF, &action, ptr::null_mut()) != 0
                || libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) != 0
        };
        if failed {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }

    /// Spends its time on three spans, in the ratio 2 : 7 : 1.
    fn work(is_done: &AtomicBool) {
        while !is_done.load(Relaxed) {
            for (span, steps) in [(1, 20_000), (2, 70_000), (3, 10_000)] {
                SPAN.with(|current| current.store(span, Relaxed));
                (0..steps).for_each(|step| _ = black_box(step));
            }
        }
    }

    pub fn main() -> io::Result<()> {
        // The calls that can be under way at once: a handler on each thread, and the collector's pop.
        let calls = WORKERS + 2;
        let queue = QUEUE.get_or_init(|| ArrayQueue::with_threads(1_024, calls));
        start_sampling()?;

        let (is_done, mut counts) = (AtomicBool::new(false), BTreeMap::new());
        thread::scope(|threads| {
            (0..WORKERS).for_each(|_| _ = threads.spawn(|| work(&is_done)));
            while counts.values().sum::<usize>() < SAMPLES {
                for Sample { span } in queue.try_iter() {
                    *counts.entry(span).or_insert(0) += 1;
                }
                thread::sleep(std::time::Duration::from_millis(10));
            }
            is_done.store(true, Relaxed);
        });

        let total: usize = counts.values().sum();
        for (span, count) in counts {
            let percent = 100.0 * count as f64 / total as f64;
            println!("{:8} {percent:5.1}%", SPANS[usize::from(span)]);
        }
        println!("{total} samples, {} lost", LOST.load(Relaxed));
        Ok(())
    }
}
