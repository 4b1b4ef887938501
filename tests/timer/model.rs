//! The core against a sorted list, on the manual clock.

use std::collections::BTreeSet;
use std::time::Duration;

use hazq::timer::{ManualClock, Timers};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

#[cfg(all(target_os = "linux", not(miri)))]
use crate::descriptor::readable;
use crate::us;

/// Times are in steps of 100 µs, so that there are ties, and both sides of the heap's lookahead.
#[derive(Clone, Debug)]
enum Step {
    /// This many values, this far from now. Enough of them cross every budget and threshold.
    Schedule(usize, i64),
    ScheduleNever,
    /// This many values, from the one picked onwards.
    Cancel(usize, Index),
    Reschedule(usize, Index, i64),
    Advance(u64),
    Pop(usize),
    NextDeadline,
}

fn step() -> impl Strategy<Value = Step> {
    let count = || prop_oneof![30 => Just(1), 8 => 2..10usize, 1 => 200..2000usize];
    let (offset, pick) = (|| -5..40i64, any::<Index>);
    prop_oneof![
        6 => (count(), offset()).prop_map(|(count, offset)| Step::Schedule(count, offset)),
        1 => Just(Step::ScheduleNever),
        3 => (count(), pick()).prop_map(|(count, first)| Step::Cancel(count, first)),
        5 => (count(), pick(), offset()).prop_map(|(n, first, to)| Step::Reschedule(n, first, to)),
        3 => (0..15u64).prop_map(Step::Advance),
        5 => count().prop_map(Step::Pop),
        2 => Just(Step::NextDeadline),
    ]
}

const NEVER: i64 = i64::MAX;

fn check(capacity: usize, steps: Vec<Step>) {
    let clock = ManualClock::new();
    let timers = Timers::builder().clock(&clock).capacity(capacity);
    let (timers, origin) = (timers.build().unwrap(), clock.now() - us(1000));
    let instant = |time: i64| origin + us(100 * time as u64);
    // Each value is its number in `entries`, which keeps its handle and its last deadline.
    let (mut now, mut entries, mut sorted) = (10, Vec::new(), BTreeSet::new());
    let picked = |count, first: Index, len| (first.index(len + 1)..len).take(count);

    for step in steps
        .into_iter()
        .chain([Step::Advance(100), Step::Pop(usize::MAX)])
    {
        let mut schedule = |deadline| {
            let accepted = match deadline {
                NEVER => timers.schedule_after(Duration::MAX, entries.len()),
                _ => timers.schedule_at(instant(deadline), entries.len()),
            };
            assert_eq!(accepted.is_ok(), sorted.len() < capacity);
            if let Ok(entry) = accepted {
                sorted.insert((deadline, entries.len()));
                entries.push((entry, deadline));
            }
        };
        match step {
            Step::Schedule(count, offset) => (0..count).for_each(|_| schedule(now + offset)),
            Step::ScheduleNever => schedule(NEVER),
            Step::Cancel(count, first) => {
                for number in picked(count, first, entries.len()) {
                    let (entry, deadline) = &entries[number];
                    assert_eq!(
                        entry.take(),
                        sorted.remove(&(*deadline, number)).then_some(number)
                    );
                }
            }
            Step::Reschedule(count, first, offset) => {
                for number in picked(count, first, entries.len()) {
                    let (entry, deadline) = &mut entries[number];
                    let pending = sorted.remove(&(*deadline, number));
                    *deadline = now + offset;
                    assert_eq!(entry.reschedule(instant(*deadline)), pending);
                    sorted.extend(pending.then_some((*deadline, number)));
                }
            }
            Step::Advance(by) => {
                clock.advance(us(100 * by));
                now += by as i64;
            }
            Step::NextDeadline => {
                let first = sorted.first().filter(|first| first.0 != NEVER);
                assert_eq!(timers.next_deadline(), first.map(|first| instant(first.0)));
            }
            Step::Pop(count) => {
                for _ in 0..count {
                    let due = sorted.first().copied().filter(|first| first.0 <= now);
                    assert_eq!(timers.pop_due(), due.map(|first| first.1));
                    if due.is_none() {
                        #[cfg(all(target_os = "linux", not(miri)))]
                        assert!(!readable(&timers, 0), "an event loop would spin");
                        break;
                    }
                    sorted.pop_first();
                }
            }
        }
        assert_eq!(timers.len(), sorted.len());
        #[cfg(all(target_os = "linux", not(miri)))]
        if sorted.first().is_some_and(|first| first.0 <= now) {
            assert!(readable(&timers, 10_000), "an event loop would oversleep");
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: crate::scaled(300) as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn timers_behave_like_a_sorted_list(
        capacity in prop_oneof![1..20usize, Just(100_000)],
        steps in prop::collection::vec(step(), 0..150),
    ) {
        check(capacity, steps);
    }
}
