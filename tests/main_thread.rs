//! What can only be tested on a process's main thread, which the test harness keeps for itself.

fn main() {
    #[cfg(all(target_os = "linux", feature = "timer", not(miri)))]
    the_stack_can_be_prefaulted_past_its_present_size_but_not_past_its_limit();
}

#[cfg(all(target_os = "linux", feature = "timer", not(miri)))]
fn the_stack_can_be_prefaulted_past_its_present_size_but_not_past_its_limit() {
    let prefault = |bytes| hazq::rt::ThreadConfig::new().prefault_stack(bytes).apply();
    prefault(256 << 10).unwrap();
    // Up to the usual limit and beyond: each is granted or refused, and none overflows.
    for mebibytes in 1..=16 {
        if let Err(refusal) = prefault(mebibytes << 20) {
            assert!(refusal.to_string().contains("RLIMIT_STACK"), "{refusal}");
        }
    }
    prefault(usize::MAX).unwrap_err();
}
