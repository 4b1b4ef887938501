//! Finding out and giving up privileges, without the code under test.

use std::thread;

/// Runs `body` on a thread of its own, so that what it changes ends with it.
pub fn on_new_thread<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(body).join().unwrap())
}

/// Whether the kernel grants this real-time priority. A test takes the granted path if so, and
/// must see a refusal if not.
pub fn may_use_priority(priority: i32) -> bool {
    let granted = on_new_thread(|| {
        // SAFETY: the kernel's `sched_param` is a single int.
        unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_FIFO, &priority) == 0 }
    });
    println!("real-time priority {priority} available: {granted}");
    granted
}

/// The calling thread's policy and priority.
pub fn kernel_policy() -> (i32, i32) {
    let mut priority = 0;
    // SAFETY: the kernel's `sched_param` is a single int.
    let policy = unsafe {
        libc::syscall(libc::SYS_sched_getparam, 0, &mut priority);
        libc::syscall(libc::SYS_sched_getscheduler, 0)
    };
    (policy as i32, priority)
}

/// Takes every capability from this thread and those that it starts, and the real-time and
/// memory-lock allowances from the process. For isolated tests only.
pub fn drop_privileges() {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    let mut header = [CAPABILITY_VERSION_3, 0];
    let no_capabilities = [0u32; 6];
    let nothing = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: each pointer is to a live value with the layout that the kernel expects.
    unsafe {
        assert_eq!(libc::setrlimit(libc::RLIMIT_RTPRIO, &nothing), 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_MEMLOCK, &nothing), 0);
        assert_eq!(
            libc::syscall(libc::SYS_capset, &mut header, &no_capabilities),
            0
        );
    }
}
