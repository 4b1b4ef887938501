//! What a server costs its process: memory, descriptors, wake-ups, CPU and signals.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::net::Shutdown;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{iter, thread};

use hazq::rt::ThreadConfig;
use socket2::{Domain, SockAddr, Socket, Type};

use crate::support::Transport::{Tcp, Unix};
use crate::support::{Client, TRANSPORTS, chatty, quiet, serve, wait_until};
use common::{heap, isolated};

/// The one I/O thread of an isolated test, as `/proc` shows it.
struct IoThread(PathBuf);

impl IoThread {
    fn find() -> Option<Self> {
        let tasks = fs::read_dir("/proc/self/task").unwrap();
        let mut tasks = tasks.map(|task| task.unwrap().path());
        let name = |task: &PathBuf| fs::read_to_string(task.join("comm")).unwrap_or_default();
        tasks
            .find(|task| name(task) == "hazq-telemetry\n")
            .map(Self)
    }

    /// A field of `stat`, numbered as in proc(5).
    fn stat(&self, field: usize) -> u64 {
        let stat = fs::read_to_string(self.0.join("stat")).unwrap();
        stat.split(' ').nth(field - 1).unwrap().parse().unwrap()
    }

    /// CPU time, in hundredths of a second.
    fn ticks(&self) -> u64 {
        self.stat(14) + self.stat(15)
    }

    /// Counts how often the thread has gone to sleep. It needs no new descriptor to do so.
    fn sleeps(&self) -> impl FnMut() -> u64 {
        let mut file = File::open(self.0.join("status")).unwrap();
        move || {
            file.rewind().unwrap();
            let status = io::read_to_string(&file).unwrap();
            let mut lines = status.lines();
            let count = lines.find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
            count.unwrap().trim().parse().unwrap()
        }
    }

    /// Returns once the thread has slept without a break for a fifth of a second.
    fn wait_for_deep_sleep(&self) {
        let state = || {
            let status = fs::read_to_string(self.0.join("status")).unwrap();
            let telling = |line: &&str| line.starts_with("State") || line.contains("ctxt_switches");
            String::from_iter(status.lines().filter(telling))
        };
        wait_until(|| {
            let before = state();
            thread::sleep(Duration::from_millis(200));
            before.contains("sleeping") && state() == before
        });
    }
}

fn descriptors() -> Vec<String> {
    let entries = fs::read_dir("/proc/self/fd").unwrap();
    let targets = entries.filter_map(|entry| fs::read_link(entry.unwrap().path()).ok());
    targets.map(|it| it.display().to_string()).collect()
}

#[test]
fn nothing_listens_unless_asked_and_nothing_is_left_behind() {
    isolated(|| {
        let before = descriptors();
        let sockets = |all: &[String]| all.iter().filter(|it| it.starts_with("socket:")).count();
        let server = quiet().build().unwrap();
        assert_eq!(sockets(&descriptors()), sockets(&before));
        drop(server);

        let server = serve(chatty());
        let clients = TRANSPORTS.map(|transport| server.connect(transport));
        drop((server, clients));
        let refused = ThreadConfig::new().fifo(0);
        quiet().tcp(0).thread(refused).build().unwrap_err();
        assert_eq!(descriptors(), before);
        wait_until(|| IoThread::find().is_none());
    });
}

#[test]
fn an_unwatched_server_is_never_woken() {
    isolated(|| {
        let server = serve(chatty());
        let io_thread = IoThread::find().unwrap();
        io_thread.wait_for_deep_sleep();
        server.connect(Tcp).expect("snapshot");
        server.event("to nobody").unwrap();
        io_thread.wait_for_deep_sleep();
    });
}

#[test]
fn only_a_sleeping_thread_is_woken() {
    isolated(|| {
        let server = serve(quiet());
        IoThread::find().unwrap().wait_for_deep_sleep();
        server.event("wake up").unwrap();
        assert_eq!(server.stats().wakeups, 1);
        (0..5000).for_each(|number| server.insist(number));
        assert!(server.stats().wakeups < 500, "{:?}", server.stats());
    });
}

#[test]
fn clients_that_are_stalled_caught_up_or_half_closed_cause_no_wake_ups() {
    isolated(|| {
        let server = serve(quiet().socket_buffer(1));
        let mut clients = [Unix, Unix, Tcp].map(|transport| server.connect(transport));
        let [_stalled, caught_up, half_closed] = &mut clients;
        half_closed.shutdown(Shutdown::Write);
        server.event("x".repeat(50_000)).unwrap();
        caught_up.expect("event");
        half_closed.expect("event");
        IoThread::find().unwrap().wait_for_deep_sleep();
        assert_eq!(server.stats().clients, 3);
    });
}

#[test]
fn memory_and_recording_stay_flat_with_no_client_and_with_one_that_never_reads() {
    isolated(|| {
        const MARK: usize = 256 << 10;
        let server = serve(chatty().high_water_mark(MARK));
        let (counter, wait) = (
            server.counter("n").unwrap(),
            server.histogram("wait").unwrap(),
        );
        // Returns the peak of the heap, and the quickest batch, which load on the machine spares.
        let work = |until: &dyn Fn(u64) -> bool| {
            let (mut peak, mut quickest) = (0, Duration::MAX);
            for batch in (0..).take_while(|&batch| !until(batch)) {
                let start = Instant::now();
                for sample in 0..500 {
                    counter.increment();
                    wait.record_nanos(sample * 1000);
                }
                quickest = quickest.min(start.elapsed());
                server.insist(format_args!("{batch:100}"));
                peak = peak.max(heap::live_bytes());
            }
            (peak as usize, quickest)
        };
        let (warm, unwatched) = work(&|batch| batch == 1000);
        let (peak, _) = work(&|batch| batch == 4000);
        assert!(peak < warm + (64 << 10), "{warm} grew to {peak}");

        let _never_reads = server.connect(Unix);
        let (peak, watched) = work(&|batch| batch > 4000 && server.stats().clients_dropped == 1);
        assert!(peak < warm + 4 * MARK, "{warm} grew to {peak}");
        assert!(watched < 3 * unwatched, "{unwatched:?} became {watched:?}");
        wait_until(|| (heap::live_bytes() as usize) < warm + (128 << 10));
    });
}

#[test]
fn at_the_descriptor_limit_the_thread_rests_and_then_accepts_again() {
    isolated(|| {
        let server = serve(quiet());
        let io_thread = IoThread::find().unwrap();
        let mut earlier = server.connect(Unix);
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
        let (ticks, mut sleeps) = (io_thread.ticks(), io_thread.sleeps());

        let limit = libc::rlimit {
            rlim_cur: 128,
            rlim_max: 128,
        };
        // SAFETY: `limit` outlives the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
        let hoard = Vec::from_iter(iter::from_fn(|| File::open("/dev/null").ok()));
        socket
            .connect(&SockAddr::unix(&server.path).unwrap())
            .unwrap();
        // A thread that spun on the listener would never sleep.
        let before = sleeps();
        wait_until(|| sleeps() >= before + 8);
        server.event("still served").unwrap();
        assert_eq!(earlier.text("event"), "still served");
        assert_eq!(server.stats().clients, 1);

        drop(hoard);
        assert_eq!(Client::new(socket).line()["type"], "hello");
        let used = io_thread.ticks() - ticks;
        assert!(used < 7, "{used} ticks of CPU");
        io_thread.wait_for_deep_sleep();
    });
}

#[test]
fn writing_to_a_closed_client_raises_no_sigpipe() {
    isolated(|| {
        // SAFETY: the default action is no handler of ours. It would end this process.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let server = serve(quiet());
        // Epoll does not report this, so the server finds out by writing.
        let mut deaf = server.connect(Unix);
        deaf.send("question\n");
        deaf.shutdown(Shutdown::Read);
        let request = server.requests().recv().unwrap();
        wait_until(|| {
            server.reply(request.client, "answer").unwrap();
            server.stats().replies_undelivered > 0
        });
    });
}

#[test]
fn the_io_thread_is_real_time_only_when_asked() {
    const POLICY: usize = 41;
    isolated(|| {
        let real_time = ThreadConfig::new().fifo(1);
        let granted = real_time.apply().is_ok();
        println!("real-time priority available: {granted}");
        let server = quiet().build().unwrap();
        assert_eq!(
            IoThread::find().unwrap().stat(POLICY),
            libc::SCHED_OTHER as u64
        );
        drop(server);
        wait_until(|| IoThread::find().is_none());

        let server = quiet().thread(real_time).build();
        assert_eq!(server.is_ok(), granted);
        let policy = server
            .as_ref()
            .ok()
            .map(|_| IoThread::find().unwrap().stat(POLICY));
        assert_eq!(policy, granted.then_some(libc::SCHED_FIFO as u64));
    });
}
