//! A 1 kHz control loop run three ways, and how late each way's steps begin.
//!
//! `cargo run --release --example control_loop [SECONDS]`
//!
//! All three get the same real-time set-up, as far as the system grants it.

#[cfg(all(target_os = "linux", feature = "timer"))]
fn main() -> std::io::Result<()> {
    linux::compare()
}

#[cfg(not(all(target_os = "linux", feature = "timer")))]
fn main() {
    eprintln!("This example needs Linux and the `timer` feature.");
}

#[cfg(all(target_os = "linux", feature = "timer"))]
mod linux {
    use std::time::Duration;
    use std::{io, mem, ptr};

    use hazq::channel;
    use hazq::rt::{self, Settings, ThreadConfig};
    use hazq::timer::{Scheduler, Ticker};

    const PERIOD: Duration = Duration::from_millis(1);

    /// A mass that a PD controller steers to position 1, and a log of the controller's timing.
    #[derive(Default)]
    struct Control {
        position: f64,
        velocity: f64,
        lateness: Vec<Duration>,
        missed: u64,
        steps: usize,
    }

    impl Control {
        fn new(steps: usize) -> Self {
            let lateness = Vec::with_capacity(steps);
            Self {
                lateness,
                steps,
                ..Self::default()
            }
        }

        /// Takes one step, and says whether there are more to take.
        fn step(&mut self, lateness: Duration, missed: u64) -> bool {
            let elapsed = PERIOD.as_secs_f64() * (1 + missed) as f64;
            let force = 100.0 * (1.0 - self.position) - 20.0 * self.velocity;
            self.velocity += force * elapsed;
            self.position += self.velocity * elapsed;
            self.lateness.push(lateness);
            self.missed += missed;
            self.lateness.len() < self.steps
        }

        fn report(mut self, name: &str) {
            self.lateness.sort_unstable();
            print!("{name:<16}");
            for per_mille in [500, 900, 990, 999, 1000] {
                let rank = (self.steps * per_mille).div_ceil(1000);
                print!("{:>9.1}", self.lateness[rank - 1].as_secs_f64() * 1e6);
            }
            println!("{:>9}{:>10.3}", self.missed, self.position);
        }
    }

    /// The loop owns its thread.
    fn with_ticker(mut control: Control) -> io::Result<Control> {
        Ticker::new(PERIOD)?.run(|tick| {
            if !control.step(tick.lateness(), tick.missed()) {
                tick.stop();
            }
        });
        Ok(control)
    }

    /// The loop is one job among any others.
    fn with_scheduler(mut control: Control, scheduler: &Scheduler) -> io::Result<Control> {
        let (finish, finished) = channel::bounded(1);
        scheduler.schedule_every(PERIOD, move |tick| {
            if !control.step(tick.lateness(), tick.missed()) {
                tick.stop();
                let _ = finish.send(mem::take(&mut control));
            }
        })?;
        finished.recv().map_err(io::Error::other)
    }

    /// The loop as it is written by hand. Like the others, it skips the ticks that it has missed.
    fn with_clock_nanosleep(mut control: Control) -> Control {
        const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
        // SAFETY: a `timespec` holds only integers.
        let mut time: libc::timespec = unsafe { mem::zeroed() };
        let now = |time: &mut libc::timespec| {
            // SAFETY: `time` is valid for the write.
            unsafe { libc::clock_gettime(CLOCK, time) };
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        };
        let mut due = now(&mut time);
        loop {
            due += PERIOD;
            (time.tv_sec, time.tv_nsec) = (due.as_secs() as _, due.subsec_nanos() as _);
            // SAFETY: `time` is valid for the read, and an absolute sleep writes no remainder.
            while unsafe {
                libc::clock_nanosleep(CLOCK, libc::TIMER_ABSTIME, &time, ptr::null_mut())
            } == libc::EINTR
            {}
            let woke = now(&mut time);
            let missed = ((woke - due).as_nanos() / PERIOD.as_nanos()) as u32;
            due += PERIOD * missed;
            if !control.step(woke - due, missed.into()) {
                return control;
            }
        }
    }

    pub fn compare() -> io::Result<()> {
        let seconds = std::env::args().nth(1).map_or(Ok(2.0), |text| text.parse());
        let seconds = seconds
            .ok()
            .filter(|seconds| (0.01..=3600.0).contains(seconds));
        let usage = || io::Error::other("usage: control_loop [SECONDS], from 0.01 to 3600");
        let steps = (seconds.ok_or_else(usage)? / PERIOD.as_secs_f64()) as usize;

        let (config, report) = ThreadConfig::new()
            .name("control")
            .fifo(80)
            .cpus(Settings::current()?.cpus.pop())
            .timer_slack(Duration::ZERO)
            .prefault_stack(256 << 10)
            .best_effort()?;
        println!("{report}");
        config.apply()?;
        let scheduler = Scheduler::builder()
            .workers(1)
            .worker_threads(config)
            .build()?;
        // Last, so that a small allowance refuses the lock rather than a thread's stack.
        let controls = [(); 3].map(|()| Control::new(steps));
        match rt::lock_memory() {
            Ok(()) => println!("memory locked"),
            Err(refusal) => println!("{refusal}"),
        }

        println!("\nLateness of {steps} steps, in µs");
        println!(
            "{:16}      p50      p90      p99    p99.9      max   missed  position",
            ""
        );
        let [bare, ticked, scheduled] = controls;
        with_clock_nanosleep(bare).report("clock_nanosleep");
        with_ticker(ticked)?.report("Ticker");
        with_scheduler(scheduled, &scheduler)?.report("Scheduler");
        Ok(())
    }
}
