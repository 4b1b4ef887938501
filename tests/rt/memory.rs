//! Memory locking and stack prefaulting.

use std::hint::black_box;
use std::{fs, mem};

use hazq::rt::{self, Setting, ThreadConfig};

use crate::privilege::drop_privileges;
use common::{isolated, watchdog};

fn locked_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmLck:"));
    let amount = line.unwrap().split_whitespace().nth(1);
    amount.unwrap().parse().unwrap()
}

fn may_lock_memory() -> bool {
    // SAFETY: neither call takes a pointer.
    let granted = unsafe { libc::mlockall(libc::MCL_CURRENT) == 0 && libc::munlockall() == 0 };
    println!("memory locking available: {granted}");
    granted
}

#[test]
fn memory_is_locked_exactly_where_the_kernel_allows_it() {
    isolated(|| {
        let allowed = may_lock_memory();
        assert_eq!(rt::lock_memory().is_ok(), allowed);
        let locked = locked_kib();
        assert_eq!(locked > 0, allowed);
        let _later = black_box(Vec::<u8>::with_capacity(1 << 20));
        assert_eq!(locked_kib() >= locked + 1024, allowed);
        rt::unlock_memory().unwrap();
        assert_eq!(locked_kib(), 0);
    });
}

#[test]
fn a_refused_memory_lock_names_its_remedy() {
    isolated(|| {
        drop_privileges();
        let refusal = rt::lock_memory().unwrap_err();
        assert_eq!(refusal.setting(), Setting::MemoryLock);
        assert!(refusal.to_string().contains("RLIMIT_MEMLOCK"), "{refusal}");
        assert_eq!(locked_kib(), 0);
    });
}

fn page_faults() -> i64 {
    // SAFETY: `rusage` holds only integers, and the call fills it in.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &mut usage), 0);
        usage.ru_minflt as _
    }
}

#[test]
fn a_prefaulted_stack_takes_no_page_faults() {
    #[inline(never)]
    fn use_stack() {
        black_box(&mut [1u8; 1 << 20]);
    }
    let faults = |config: ThreadConfig| {
        let thread = config.spawn(|| {
            let before = page_faults();
            use_stack();
            page_faults() - before
        });
        thread.unwrap().join().unwrap()
    };
    // A process of its own has no used stacks for libc to hand out again.
    isolated(|| {
        let cold = faults(ThreadConfig::new().stack_size(3 << 19));
        let warm = faults(ThreadConfig::new().prefault_stack(4 << 20));
        assert!(warm * 4 < cold, "{warm} faults prefaulted, {cold} not");
    });
}

#[test]
fn prefaulting_past_the_stack_is_refused_and_never_overflows() {
    let _watchdog = watchdog();
    let config = ThreadConfig::new().stack_size(512 << 10);
    let attempt = |bytes| config.clone().prefault_stack(bytes).spawn(|| ());
    for kib in (256..=640).step_by(8) {
        match attempt(kib << 10) {
            Ok(thread) => thread.join().unwrap(),
            Err(refusal) => assert_eq!(refusal.setting(), Setting::StackPrefault),
        }
    }
    let refusal = attempt(usize::MAX).unwrap_err();
    assert!(refusal.to_string().contains("stack_size"), "{refusal}");
    let unbounded = ThreadConfig::new().prefault_stack(usize::MAX).spawn(|| ());
    // A 32-bit process may be granted the largest stack that is ever asked for.
    let refused = unbounded.unwrap_err().setting();
    assert!(refused == Setting::Thread || usize::BITS == 32 && refused == Setting::StackPrefault);
}
