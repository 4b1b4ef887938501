//! The thread configuration, and the ways to put it into effect.

use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use super::{Error, Policy, Report, Setting, Settings, apply};

/// The stack that a new thread gets beyond what it prefaults: std's default size.
const SPARE_STACK: usize = 2 << 20;

/// How a thread should run. Whatever is not set stays as it is, or as a new thread inherits it.
///
/// ```
/// use hazq::rt::{Settings, ThreadConfig};
///
/// # if !cfg!(target_os = "linux") { return Ok(()); }
/// let cpu = Settings::current()?.cpus[0];
/// let config = ThreadConfig::new().name("sampler").cpus([cpu]);
/// let inside = config.spawn(Settings::current)?.join().unwrap()?;
/// assert_eq!((inside.name.as_str(), inside.cpus), ("sampler", vec![cpu]));
/// # Ok::<(), hazq::rt::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ThreadConfig {
    pub(crate) name: Option<String>,
    pub(crate) policy: Option<Policy>,
    /// Ascending, without repeats.
    cpus: Option<Vec<usize>>,
    pub(crate) timer_slack: Option<Duration>,
    prefault: Option<usize>,
    stack_size: Option<usize>,
}

impl ThreadConfig {
    /// A configuration that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the thread. The kernel keeps the first 15 bytes.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the scheduling policy and priority.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = Some(policy);
        self
    }

    /// Runs the thread under `SCHED_FIFO`, at a priority from 1 to 99.
    pub fn fifo(self, priority: u8) -> Self {
        self.policy(Policy::Fifo(priority))
    }

    /// Runs the thread under `SCHED_RR`, at a priority from 1 to 99.
    pub fn round_robin(self, priority: u8) -> Self {
        self.policy(Policy::RoundRobin(priority))
    }

    /// Confines the thread to these CPUs, every one of which must be available.
    pub fn cpus(mut self, cpus: impl IntoIterator<Item = usize>) -> Self {
        let mut cpus = Vec::from_iter(cpus);
        cpus.sort_unstable();
        cpus.dedup();
        self.cpus = Some(cpus);
        self
    }

    /// Sets how late the kernel may end the thread's sleeps; its default is 50 µs. Zero gives the
    /// least possible, 1 ns. A real-time thread has no slack, whatever is set here.
    pub fn timer_slack(mut self, slack: Duration) -> Self {
        self.timer_slack = Some(slack);
        self
    }

    /// Touches this many bytes of stack now, so that using them later causes no page fault.
    pub fn prefault_stack(mut self, bytes: usize) -> Self {
        self.prefault = Some(bytes);
        self
    }

    /// Sets the stack size of a new thread. By default there is room for what is prefaulted.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Configures the calling thread and returns what is then in force. If a setting is refused,
    /// those made before it are undone.
    pub fn apply(&self) -> Result<Settings, Error> {
        let before = Settings::current()?;
        if let Some(refusal) = self.refusals().next() {
            // The first refusal is the one to report, whatever becomes of these.
            self.undoing(before).refusals().for_each(drop);
            return Err(refusal);
        }
        Settings::current()
    }

    /// Configures the calling thread as far as the system allows, and reports the outcome. Fails
    /// only if the thread's settings cannot be read.
    ///
    /// ```
    /// let report = hazq::rt::ThreadConfig::new().fifo(10).apply_best_effort()?;
    /// assert_eq!(report.settings.policy.is_real_time(), report.refused.is_empty());
    /// println!("{report}");
    /// # Ok::<(), hazq::rt::Error>(())
    /// ```
    pub fn apply_best_effort(&self) -> Result<Report, Error> {
        let refused = self.refusals().collect();
        let settings = Settings::current()?;
        Ok(Report { settings, refused })
    }

    /// Best effort for threads that are yet to start, such as a scheduler's. Tries this
    /// configuration on a short-lived thread, and returns the part that was granted.
    ///
    /// ```
    /// let (config, report) = hazq::rt::ThreadConfig::new().fifo(10).best_effort()?;
    /// println!("{report}");
    /// config.spawn(|| ())?.join().unwrap();
    /// # Ok::<(), hazq::rt::Error>(())
    /// ```
    pub fn best_effort(&self) -> Result<(Self, Report), Error> {
        let wanted = self.clone();
        let trial = self.start(move || wanted.apply_best_effort())?;
        let report = trial.join().expect("configuring does not panic")?;
        let mut granted = self.clone();
        for refusal in &report.refused {
            match refusal.setting() {
                Setting::Name => granted.name = None,
                Setting::Policy => granted.policy = None,
                Setting::Cpus => granted.cpus = Some(report.settings.cpus.clone()),
                Setting::TimerSlack => granted.timer_slack = None,
                Setting::StackPrefault => granted.prefault = None,
                Setting::MemoryLock | Setting::Thread => {}
            }
        }
        Ok((granted, report))
    }

    /// Starts a thread that configures itself and then runs `body`. If a setting is refused, `body`
    /// never runs, and the thread has been joined when the error is returned.
    pub fn spawn<T: Send + 'static>(
        &self,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Error> {
        let config = self.clone();
        let (tell, told) = mpsc::sync_channel(1);
        let thread = self.start(move || {
            let refusal = config.refusals().next();
            let granted = refusal.is_none();
            tell.send(refusal).expect("the spawning thread waits");
            granted.then(body)
        })?;
        match told.recv().expect("configuring does not panic") {
            None => Ok(JoinHandle(thread)),
            Some(refusal) => {
                // A panic can only come from dropping `body`, and has been printed.
                let _ = thread.join();
                Err(refusal)
            }
        }
    }

    /// Starts a thread with the name and the stack size, and nothing else applied.
    fn start<T: Send + 'static>(
        &self,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> Result<thread::JoinHandle<T>, Error> {
        let mut builder = thread::Builder::new();
        // std panics on a NUL; the thread itself will refuse that name.
        if let Some(name) = self.name.clone().filter(|name| !name.contains('\0')) {
            builder = builder.name(name);
        }
        let roomy = |bytes| apply::stack_needed(bytes).saturating_add(SPARE_STACK);
        if let Some(bytes) = self.stack_size.or(self.prefault.map(roomy)) {
            builder = builder.stack_size(bytes.min(isize::MAX as usize));
        }
        builder.spawn(body).map_err(|cause| {
            Error::new(Setting::Thread, "start a thread", cause).remedy(
                "check its stack size, RLIMIT_NPROC and, if memory is locked, RLIMIT_MEMLOCK",
            )
        })
    }

    /// Applies the settings one by one, as far as the iterator is driven.
    ///
    /// The thread changes CPUs at the higher of its two priorities, or a busy real-time thread on
    /// either side could stop it halfway. The CPUs come before the stack, so that its pages are
    /// local to them; the policy before the slack, which it resets.
    fn refusals(&self) -> impl Iterator<Item = Error> {
        type Step = fn(&ThreadConfig) -> Option<Result<(), Error>>;
        let name: Step = |config| config.name.as_deref().map(apply::name);
        let cpus: Step = |config| config.cpus.as_deref().map(apply::cpus);
        let stack: Step = |config| config.prefault.map(apply::prefault_stack);
        let policy: Step = |config| config.policy.map(apply::policy);
        let slack: Step = |config| config.timer_slack.map(apply::timer_slack);
        let steps = if self.policy.is_some_and(Policy::is_promotion) {
            [name, policy, cpus, stack, slack]
        } else {
            [name, cpus, stack, policy, slack]
        };
        steps.into_iter().filter_map(|step| step(self)?.err())
    }

    /// The configuration that puts back whatever this one changes.
    fn undoing(&self, before: Settings) -> Self {
        Self {
            name: self.name.as_ref().and(Some(before.name)),
            policy: self.policy.and(Some(before.policy)),
            cpus: self.cpus.as_ref().and(Some(before.cpus)),
            timer_slack: Some(before.timer_slack),
            ..Self::default()
        }
    }
}

/// A thread started by [`ThreadConfig::spawn`]. Like std's handle, it detaches when dropped.
pub struct JoinHandle<T>(thread::JoinHandle<Option<T>>);

impl<T> JoinHandle<T> {
    /// Waits for the thread to end. Returns its result, or the payload of its panic.
    pub fn join(self) -> thread::Result<T> {
        let result = self.0.join()?;
        Ok(result.expect("a refused thread is never handed out"))
    }

    /// The thread, for its id or to unpark it.
    pub fn thread(&self) -> &thread::Thread {
        self.0.thread()
    }

    /// Whether the thread's body has returned.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinHandle").field(self.thread()).finish()
    }
}
