//! Checks the checker, on programs small enough that their outcomes are known.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, SeqCst};

use super::{Depth, explore};
use crate::sync::{AtomicUsize, fence, repeat, thread};

#[derive(Clone, Copy, Debug)]
enum Step {
    Load(usize),
    Increment(usize),
}

/// What each of two threads read.
type Reads = [Vec<usize>; 2];

/// The outcomes that loom finds. `between` runs after each step.
fn explored(program: [Vec<Step>; 2], orders: [Ordering; 2], between: fn()) -> BTreeSet<Reads> {
    let run = move |steps: &[Step], counters: &[AtomicUsize; 2]| {
        let reads = steps.iter().map(|step| match *step {
            Step::Load(index) => counters[index].load(orders[0]),
            Step::Increment(index) => counters[index].fetch_add(1, orders[1]),
        });
        Vec::from_iter(reads.inspect(|_| between()))
    };
    explore(Depth::Exhaustive, move || {
        let counters = Rc::new(repeat![AtomicUsize::new(0); 2]);
        let (steps, shared) = (program[1].clone(), Rc::clone(&counters));
        let other = thread::spawn(move || run(&steps, &shared));
        [run(&program[0], &counters), other.join().unwrap()]
    })
}

/// The outcomes of every interleaving. Bit `n` of `turns` says which thread takes step `n`.
fn interleaved(program: &[Vec<Step>; 2]) -> BTreeSet<Reads> {
    let steps = program[0].len() + program[1].len();
    let schedules = (0..1_usize << steps).filter(|n| n.count_ones() as usize == program[1].len());
    let outcome = |turns: usize| {
        let (mut counters, mut reads) = ([0; 2], Reads::default());
        for thread in (0..steps).map(|step| turns >> step & 1) {
            let step = program[thread][reads[thread].len()];
            let (Step::Load(index) | Step::Increment(index)) = step;
            reads[thread].push(counters[index]);
            counters[index] += usize::from(matches!(step, Step::Increment(_)));
        }
        reads
    };
    schedules.map(outcome).collect()
}

/// One in eleven of the programs of three steps a thread.
#[test]
fn every_interleaving_is_found() {
    use Step::{Increment, Load};
    const STEPS: [Step; 4] = [Load(0), Load(1), Increment(0), Increment(1)];
    for code in (0..1 << 12).step_by(11) {
        let step = |place: usize| STEPS[code >> (2 * place) & 3];
        let program = [(0..3).map(step).collect(), (3..6).map(step).collect()];
        let expected = interleaved(&program);
        let found = explored(program.clone(), [Relaxed; 2], || fence(SeqCst));
        assert_eq!(found, expected, "{program:?}");
        // Without fences, stale reads add outcomes.
        let found = explored(program.clone(), [Relaxed; 2], || ());
        assert!(found.is_superset(&expected), "{program:?}");
    }
}

#[test]
fn two_writes_are_both_missed_unless_all_is_seq_cst() {
    let both_missed = |orders| {
        let thread = |own| vec![Step::Increment(own), Step::Load(1 - own)];
        explored([thread(0), thread(1)], orders, || ()).contains(&[vec![0, 0], vec![0, 0]])
    };
    assert!(!both_missed([SeqCst, SeqCst]));
    assert!(both_missed([Acquire, SeqCst]));
    assert!(both_missed([SeqCst, AcqRel]));
}
