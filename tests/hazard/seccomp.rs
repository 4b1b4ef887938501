//! A sandbox that refuses `membarrier`. Each filter binds only the thread that installs it.

#![cfg(not(miri))]

use std::thread;

use hazq::hazard::{Atomic, Domain, FenceMode};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_ulong, sock_filter};

use common::Drops;

/// Runs `body` on a thread whose `membarrier` calls fail.
fn with_membarrier_refused(body: impl FnOnce() + Send) {
    let step = |code: u32, jf, k| sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, libc::SYS_membarrier as u32),
        step(
            BPF_RET | BPF_K,
            0,
            libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
        ),
        step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filtered = move || {
        let program = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        let [off, on, filter] = [0, 1, libc::SECCOMP_MODE_FILTER].map(c_ulong::from);
        // SAFETY: the kernel copies the program during the call.
        let installed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, off, off, off) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, filter, &raw const program) == 0
        };
        if installed {
            body();
        } else {
            eprintln!("skipped: no seccomp filters here, as under an emulator");
        }
    };
    thread::scope(|scope| scope.spawn(filtered).join().unwrap());
}

#[test]
fn a_refusal_at_build_falls_back_to_real_fences() {
    with_membarrier_refused(|| {
        let (domain, drops) = (Domain::builder().asymmetric(true).build(), Drops::default());
        let cell = Atomic::new_in(drops.token(), &domain);
        let _guard = cell.swap(drops.token());
        cell.store(drops.token());
        assert_eq!(
            (drops.count(), domain.stats().fence),
            (1, FenceMode::Fallback)
        );
    });
}

#[test]
fn a_later_refusal_frees_nothing_and_loses_nothing() {
    const STORES: usize = 10_000;
    let (domain, drops) = (Domain::builder().asymmetric(true).build(), Drops::default());
    if domain.stats().fence != FenceMode::Asymmetric {
        return eprintln!("skipped: no membarrier here");
    }
    let cell = Atomic::new_in(drops.token(), &domain);
    with_membarrier_refused(|| {
        for _ in 0..STORES / 2 {
            cell.store(drops.token());
            crate::retire(&domain, drops.token());
        }
        assert_eq!((domain.reclaim(), drops.count()), (0, 0));
        let stats = domain.stats();
        assert_eq!((stats.fence, stats.pending), (FenceMode::Refused, STORES));
        assert!(stats.scans < 10, "futile scans must grow rarer");
    });
    // This thread has no filter.
    let pending = domain.stats().pending;
    assert_eq!((domain.reclaim(), drops.count()), (pending, pending));
    assert_eq!(domain.stats().fence, FenceMode::Asymmetric);
}

#[test]
fn an_ordinary_domain_never_asks() {
    with_membarrier_refused(|| {
        let cell = Atomic::new_in(0, &Domain::new());
        cell.store(1);
        assert_eq!(
            (cell.domain().reclaim(), cell.domain().stats().fence),
            (1, FenceMode::Symmetric)
        );
    });
}
