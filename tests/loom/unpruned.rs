//! Checks `schedules` against a search that prunes nothing, on seeded random programs.
//!
//! Both searches use loom's memory model, so they must find the same coherent outcomes. Set
//! `HAZQ_LOOM_PROGRAMS` to try more programs.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use loom::sync::Condvar;

use super::{Depth, explore};
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{AtomicUsize, fence, repeat};

const ATOMICS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Step {
    Load(usize, Ordering),
    Store(usize, Ordering),
    Swap(usize, Ordering),
    /// Expects what this thread last read or wrote there.
    Cas(usize, Ordering, Ordering),
    Fence(Ordering),
    /// Skips the next step if the last read gave 0, so that paths depend on the schedule.
    SkipIfZero,
}

impl Step {
    fn random(rng: &mut Rng) -> Self {
        let atomic = rng.usize(..ATOMICS);
        let kind = rng.u8(..12);
        let mut one_of = |orders: &[Ordering]| orders[rng.usize(..orders.len())];
        let read = one_of(&[Relaxed, Relaxed, Acquire, SeqCst]);
        let write = one_of(&[Relaxed, Relaxed, Release, SeqCst]);
        let both = one_of(&[Relaxed, Acquire, Release, AcqRel, SeqCst]);
        match kind {
            0..4 => Self::Load(atomic, read),
            4..6 => Self::Store(atomic, write),
            6 => Self::Swap(atomic, both),
            7 | 8 => Self::Cas(atomic, both, read),
            9 | 10 => Self::Fence(one_of(&[Acquire, Release, SeqCst, SeqCst, SeqCst])),
            _ => Self::SkipIfZero,
        }
    }
}

/// An access that was made. Each write has a value of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    at: usize,
    read: Option<usize>,
    wrote: Option<usize>,
}

/// The steps of each thread.
type Program = Vec<Vec<Step>>;
/// The accesses of each thread.
type Outcome = Vec<Vec<Event>>;
type Shared<T> = Arc<Mutex<T>>;
/// Runs one step of the thread that it is given.
type Stepper = dyn Fn(usize, &mut dyn FnMut());

fn run_thread(
    index: usize,
    steps: &[Step],
    atomics: &[AtomicUsize],
    stepper: &Stepper,
) -> Vec<Event> {
    let (mut events, mut known) = (Vec::<Event>::new(), [0; ATOMICS]);
    let mut steps = steps.iter().zip(10 * (index + 1)..);
    while let Some((&step, value)) = steps.next() {
        if let Step::SkipIfZero = step {
            if events.last().is_some_and(|event| event.read == Some(0)) {
                steps.next();
            }
            continue;
        }
        stepper(index, &mut || {
            let (at, read, wrote) = match step {
                Step::Load(at, order) => (at, Some(atomics[at].load(order)), None),
                Step::Store(at, order) => {
                    atomics[at].store(value, order);
                    (at, None, Some(value))
                }
                Step::Swap(at, order) => (at, Some(atomics[at].swap(value, order)), Some(value)),
                Step::Cas(at, success, failure) => {
                    match atomics[at].compare_exchange(known[at], value, success, failure) {
                        Ok(old) => (at, Some(old), Some(value)),
                        Err(found) => (at, Some(found), None),
                    }
                }
                Step::Fence(order) => return fence(order),
                Step::SkipIfZero => unreachable!(),
            };
            known[at] = wrote.or(read).unwrap();
            events.push(Event { at, read, wrote });
        });
    }
    events
}

/// Whether the accesses to each atomic can be put in one order. Loom sometimes lets a store come
/// between the halves of a read-modify-write, and such an outcome need not be found.
fn is_coherent(outcome: &Outcome) -> bool {
    fn can_finish(threads: &[&[Event]], at: usize, value: usize) -> bool {
        let can_go = |(index, events): (usize, &&[Event])| {
            let Some((next, later)) = events.split_first() else {
                return false;
            };
            let mut rest = threads.to_vec();
            rest[index] = later;
            if next.at != at {
                return can_finish(&rest, at, value);
            }
            next.read.is_none_or(|read| read == value)
                && can_finish(&rest, at, next.wrote.unwrap_or(value))
        };
        threads.iter().all(|events| events.is_empty()) || threads.iter().enumerate().any(can_go)
    }
    let threads = Vec::from_iter(outcome.iter().map(Vec::as_slice));
    (0..ATOMICS).all(|at| can_finish(&threads, at, 0))
}

/// Spawns all threads but the first, and runs that. Each leaves its accesses in `outcome`.
fn run(program: &Program, outcome: &Shared<Outcome>, stepper: Rc<Stepper>) -> Vec<JoinHandle<()>> {
    let atomics = Rc::new(repeat![AtomicUsize::new(0); ATOMICS]);
    *outcome.lock().unwrap() = vec![Vec::new(); program.len()];
    let body = |index: usize| {
        let (steps, outcome) = (program[index].clone(), Arc::clone(outcome));
        let (atomics, stepper) = (Rc::clone(&atomics), Rc::clone(&stepper));
        move || {
            let events = run_thread(index, &steps, &*atomics, &*stepper);
            outcome.lock().unwrap()[index] = events;
        }
    };
    let others = Vec::from_iter((1..program.len()).map(|index| thread::spawn(body(index))));
    body(0)();
    others
}

fn take<T: Default>(shared: &Shared<T>) -> T {
    std::mem::take(&mut shared.lock().unwrap())
}

fn pruned(program: Program, depth: Depth) -> BTreeSet<Outcome> {
    explore(depth, move || {
        let outcome = Shared::default();
        for other in run(&program, &outcome, Rc::new(|_, step| step())) {
            other.join().unwrap();
        }
        take(&outcome)
    })
}

/// Every order of the threads' steps, with each outcome that it can have. This is plain loom, told
/// that each step conflicts with every other.
fn unpruned(program: Program, depth: Depth) -> Vec<(Vec<usize>, Outcome)> {
    let executions = Shared::<Vec<_>>::default();
    let seen = Arc::clone(&executions);
    depth.builder().check(move || {
        let (turns, outcome) = (Shared::<Vec<_>>::default(), Shared::default());
        let (conflict, taken) = (Condvar::new(), Arc::clone(&turns));
        let stepper = move |thread, step: &mut dyn FnMut()| {
            conflict.notify_one();
            taken.lock().unwrap().push(thread);
            step();
            // Others ran between the conflict and the access, as if they had run before both.
            if taken.lock().unwrap().last() != Some(&thread) {
                loom::skip_branch();
            }
        };
        // Not joined, which would only multiply the schedules.
        run(&program, &outcome, Rc::new(stepper));
        seen.lock().unwrap().push((turns, outcome));
    });
    let executions = take(&executions).into_iter();
    Vec::from_iter(executions.map(|(turns, outcome)| (take(&turns), take(&outcome))))
}

#[test]
fn the_unpruned_search_tries_every_order() {
    let orders = |threads, steps| {
        let program = vec![vec![Step::Swap(0, Relaxed); steps]; threads];
        let executions = unpruned(program, Depth::Exhaustive).into_iter();
        BTreeSet::from_iter(executions.map(|(turns, _)| turns)).len()
    };
    assert_eq!(orders(2, 4), 70);
    assert_eq!(orders(3, 1), 6);
}

#[track_caller]
fn assert_finds_all(program: Program, depth: Depth) {
    let all = unpruned(program.clone(), depth).into_iter();
    let all = BTreeSet::from_iter(all.map(|(_, outcome)| outcome));
    let found = pruned(program.clone(), depth);
    let differing = all.symmetric_difference(&found);
    let differing = Vec::from_iter(differing.filter(|outcome| is_coherent(outcome)));
    assert!(differing.is_empty(), "{program:?} differs in {differing:?}");
}

fn assert_finds_all_at_random(depth: Depth, lengths: &[usize], programs: u64) {
    let programs = std::env::var("HAZQ_LOOM_PROGRAMS").map_or(programs, |n| n.parse().unwrap());
    for seed in 0..programs {
        let mut rng = Rng::with_seed(seed);
        let mut thread = |length| Vec::from_iter((0..length).map(|_| Step::random(&mut rng)));
        assert_finds_all(lengths.iter().map(|&n| thread(n)).collect(), depth);
    }
}

#[test]
fn two_threads() {
    assert_finds_all_at_random(Depth::Exhaustive, &[4, 3], 100);
}

#[test]
fn three_threads() {
    assert_finds_all_at_random(Depth::ThreePreemptions, &[2, 2, 2], 20);
}

/// The reader's fence can come before the writer's, though its first load comes after both stores.
#[test]
fn a_fence_is_a_step_of_its_own() {
    use Step::{Fence, Load, Store};
    let writer = vec![Store(0, Relaxed), Store(1, Relaxed), Fence(SeqCst)];
    let reader = vec![Load(1, Relaxed), Fence(SeqCst), Load(0, Relaxed)];
    assert_finds_all(vec![writer, reader], Depth::Exhaustive);
}
