//! Off Linux and under Miri, where a thread takes only a name and a stack size.

use std::io::ErrorKind;
use std::time::Duration;

use hazq::rt::{self, Error, Setting, Settings, ThreadConfig};

#[test]
fn what_the_platform_lacks_is_refused_and_best_effort_leaves_it_out() {
    let wanted = ThreadConfig::new()
        .name("modest")
        .stack_size(1 << 20)
        .fifo(5);
    let wanted = wanted
        .cpus([8000])
        .prefault_stack(4096)
        .timer_slack(Duration::ZERO);
    assert_eq!(
        wanted.spawn(|| ()).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    assert_eq!(
        rt::lock_memory().unwrap_err().kind(),
        ErrorKind::Unsupported
    );

    let (granted, report) = wanted.best_effort().unwrap();
    let refused = Vec::from_iter(report.refused.iter().map(Error::setting));
    assert_eq!(
        refused,
        [
            Setting::Policy,
            Setting::Cpus,
            Setting::StackPrefault,
            Setting::TimerSlack
        ]
    );
    let inside = granted.spawn(Settings::current).unwrap().join().unwrap();
    assert_eq!(inside.unwrap().name, "modest");
}
