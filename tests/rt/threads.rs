//! Names, priorities, CPUs and slack: granted, refused and best effort.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use hazq::rt::{Error, Policy, Setting, Settings, ThreadConfig};

use crate::privilege::{drop_privileges, kernel_policy, may_use_priority, on_new_thread};
use common::{Drops, isolated, watchdog};

const ABSENT_CPU: usize = 8000;

fn inside<T: Send + 'static>(config: &ThreadConfig, look: fn() -> T) -> Result<T, Error> {
    let _watchdog = watchdog();
    config.spawn(look).map(|thread| thread.join().unwrap())
}

fn settings() -> Settings {
    Settings::current().unwrap()
}

#[test]
fn an_empty_configuration_changes_nothing() {
    let before = settings();
    assert_eq!(ThreadConfig::new().apply().unwrap(), before);
}

#[test]
fn unprivileged_settings_reach_the_kernel() {
    let cpu = *settings().cpus.last().unwrap();
    let config = ThreadConfig::new()
        .name("sampler")
        .cpus([cpu, cpu])
        .timer_slack(Duration::from_micros(7));
    let look = || {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        // SAFETY: the option takes no pointer.
        (status, unsafe { libc::prctl(libc::PR_GET_TIMERSLACK) })
    };
    let applied = on_new_thread(|| config.apply().map(|_| look()));
    for (status, slack) in [applied.unwrap(), inside(&config, look).unwrap()] {
        assert!(status.contains("Name:\tsampler\n"), "{status}");
        assert!(status.contains(&format!("Cpus_allowed_list:\t{cpu}\n")));
        assert_eq!(slack, 7000);
    }
}

#[test]
fn real_time_policies_are_granted_exactly_where_the_kernel_allows_them() {
    let allowed = may_use_priority(3);
    for (config, expected) in [
        (ThreadConfig::new().fifo(3), (libc::SCHED_FIFO, 3)),
        (ThreadConfig::new().round_robin(3), (libc::SCHED_RR, 3)),
    ] {
        let config = config.timer_slack(Duration::from_micros(1));
        let outcome = inside(&config, kernel_policy).map_err(|refusal| refusal.setting());
        assert_eq!(outcome, allowed.then_some(expected).ok_or(Setting::Policy));
    }
}

#[test]
fn a_thread_has_its_priority_before_it_moves_to_a_busy_cpu() {
    static ARRIVED: AtomicBool = AtomicBool::new(false);
    let _watchdog = watchdog();
    let (&[spare, busy, ..], true) = (&settings().cpus[..], may_use_priority(2)) else {
        return println!("not checked: it takes two CPUs and a real-time priority");
    };
    // Shorter than the kernel lets a real-time thread keep an ordinary one waiting.
    let spin = || {
        let start = Instant::now();
        while !ARRIVED.load(SeqCst) && start.elapsed() < Duration::from_millis(800) {
            std::hint::spin_loop();
        }
        ARRIVED.load(SeqCst)
    };
    on_new_thread(|| {
        let on = |cpu| ThreadConfig::new().cpus([cpu]);
        on(spare).apply().unwrap();
        let poller = on(busy).fifo(1).spawn(spin).unwrap();
        inside(&on(busy).fifo(2), || ARRIVED.store(true, SeqCst)).unwrap();
        assert!(poller.join().unwrap(), "it waited behind a lower priority");
    });
}

#[test]
fn a_refused_priority_names_its_remedy_and_never_runs_the_body() {
    isolated(|| {
        drop_privileges();
        let drops = Drops::default();
        let token = drops.token();
        let config = ThreadConfig::new().fifo(42);
        let refusal = config.spawn(|| std::mem::forget(token)).unwrap_err();
        assert_eq!(drops.count(), 1);

        let source = std::error::Error::source(&refusal).unwrap();
        let code = source.downcast_ref().and_then(io::Error::raw_os_error);
        assert_eq!(code, Some(libc::EPERM));

        let refusal = io::Error::from(refusal);
        assert_eq!(refusal.kind(), io::ErrorKind::PermissionDenied);
        for word in ["SCHED_FIFO priority 42", "CAP_SYS_NICE", "RLIMIT_RTPRIO"] {
            assert!(refusal.to_string().contains(word), "{refusal}");
        }
    });
}

#[test]
fn a_refusal_undoes_the_settings_made_before_it() {
    isolated(|| {
        let before = settings();
        let config = ThreadConfig::new().name("undone").cpus([before.cpus[0]]);
        let refused = |config: ThreadConfig| {
            let refusal = config.apply().unwrap_err();
            assert_eq!(settings(), before);
            refusal.setting()
        };
        let late = config.clone().prefault_stack(usize::MAX);
        assert_eq!(refused(late.clone()), Setting::StackPrefault);
        if may_use_priority(1) {
            assert_eq!(refused(late.fifo(1)), Setting::StackPrefault);
        }
        drop_privileges();
        assert_eq!(refused(config.fifo(1)), Setting::Policy);
    });
}

#[test]
fn best_effort_reports_what_took_effect() {
    isolated(|| {
        drop_privileges();
        let cpu = settings().cpus[0];
        let wanted = ThreadConfig::new()
            .name("modest")
            .cpus([cpu, ABSENT_CPU])
            .fifo(5);
        let (granted, tried) = wanted.best_effort().unwrap();
        assert_eq!(inside(&granted, settings).unwrap(), tried.settings);

        for report in [tried, wanted.apply_best_effort().unwrap()] {
            let refused = Vec::from_iter(report.refused.iter().map(Error::setting));
            assert_eq!(refused, [Setting::Policy, Setting::Cpus]);
            assert_eq!(report.settings.name, "modest");
            assert_eq!(report.settings.cpus, [cpu]);
            assert_eq!(report.settings.policy, Policy::Normal);
            assert_eq!(report.to_string().lines().count(), 3);
        }
    });
}

#[test]
fn bad_input_is_explained() {
    let new = ThreadConfig::new;
    let present = settings().cpus[0];
    for (config, explanation) in [
        (new().fifo(0), "1 to 99"),
        (new().round_robin(100), "1 to 99"),
        (new().cpus([]), "empty"),
        (new().cpus([ABSENT_CPU]), "no such CPU: 8000"),
        (new().cpus([present, ABSENT_CPU]), "no such CPU: 8000"),
        (new().cpus([usize::MAX]), "no such CPU"),
        (new().name("a\0b"), "NUL"),
        (new().timer_slack(Duration::MAX), "timer slack"),
    ] {
        let refusal = inside(&config, || ()).unwrap_err();
        assert_eq!(refusal.kind(), io::ErrorKind::InvalidInput, "{refusal}");
        assert!(refusal.to_string().contains(explanation), "{refusal}");
    }
}

#[test]
fn a_long_name_is_cut_between_characters_for_the_kernel_only() {
    let config = ThreadConfig::new().name("ééééééééé");
    let names = || (settings().name, thread::current().name().map(String::from));
    let (kernel, rust) = inside(&config, names).unwrap();
    assert_eq!(kernel, "ééééééé");
    assert_eq!(rust.unwrap(), "ééééééééé");
}

#[test]
fn zero_slack_is_the_least_and_not_the_default() {
    let config = ThreadConfig::new().timer_slack(Duration::ZERO);
    let slack = inside(&config, settings).unwrap().timer_slack;
    assert_eq!(slack, Duration::from_nanos(1));
}

#[test]
fn a_panic_in_the_body_reaches_join() {
    let thread = ThreadConfig::new().spawn(|| panic!("expected")).unwrap();
    let payload = thread.join().unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"expected"));
}

#[test]
fn the_thread_for_timer_channels_inherits_neither_cpus_nor_policy() {
    isolated(|| {
        let before = settings();
        let (woke, wakes) = mpsc::channel();
        let first_to_wait = move || {
            let waker = Waker::from(Arc::new(TellsSettings(woke)));
            // Until one is not due at once.
            loop {
                let timer = hazq::channel::after(Duration::from_millis(5));
                let mut due = pin!(timer.recv_async());
                let polled = due.as_mut().poll(&mut Context::from_waker(&waker));
                if polled.is_pending() {
                    break wakes.recv().unwrap();
                }
            }
        };
        let pinned = ThreadConfig::new().cpus([before.cpus[0]]).fifo(1);
        let thread = pinned.best_effort().unwrap().0.spawn(first_to_wait);
        let alarms = thread.unwrap().join().unwrap();
        assert_eq!(alarms.name, "hazq-alarms");
        assert_eq!((alarms.policy, alarms.cpus), (Policy::Normal, before.cpus));
    });
}

/// A waker that sends the settings of the thread that calls it.
struct TellsSettings(mpsc::Sender<Settings>);

impl Wake for TellsSettings {
    fn wake(self: Arc<Self>) {
        self.0.send(settings()).unwrap();
    }
}
