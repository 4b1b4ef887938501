//! Runs scripts against each other under loom, and compares the outcomes with the specification's.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::item::Item;
use super::script::{Answer, Op, Plain, Player};
use crate::models::{Depth, explore};
use crate::queue::Queue;
use crate::sync::{NodeCounts, in_turns, thread};

/// What one thread does. First the threads take turns to prepare, which fills the queue and seats
/// them in it. Then they race.
#[derive(Clone, Copy)]
pub(super) struct Script {
    prepare: &'static [Op],
    race: &'static [Op],
}

pub(super) fn script(prepare: &'static [Op], race: &'static [Op]) -> Script {
    Script { prepare, race }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Outcome {
    answers: Vec<Vec<Answer>>,
    left: [Vec<usize>; 2],
}

/// How many nodes were allocated and freed during the race, in one schedule or another. It shows
/// that a model reaches the reclamation that it is meant to.
pub(super) struct Nodes {
    pub(super) allocated: Vec<usize>,
    pub(super) freed: Vec<usize>,
}

/// Like [`check_on`], on queues from `new`.
#[track_caller]
pub(super) fn check<const THREADS: usize>(scripts: [Script; THREADS]) -> Nodes {
    check_on(Queue::new, scripts)
}

/// Asserts that the scripts have just the outcomes that they can have on a plain queue. A batch
/// may take effect in pieces, and need not.
#[track_caller]
pub(super) fn check_on<const THREADS: usize>(
    new_queue: fn() -> Queue<Item>,
    scripts: [Script; THREADS],
) -> Nodes {
    let depth = match THREADS {
        2 => Depth::Exhaustive,
        _ => Depth::ThreePreemptions,
    };
    let executions = explore(depth, move || execute(new_queue, &scripts));
    let (seen, (allocated, freed)): (BTreeSet<_>, (BTreeSet<_>, BTreeSet<_>)) =
        executions.into_iter().unzip();

    let (allowed, required) = (specified(&scripts, true), specified(&scripts, false));
    let illegal = Vec::from_iter(seen.difference(&allowed));
    assert!(illegal.is_empty(), "illegal outcomes: {illegal:?}");
    let missing = Vec::from_iter(required.difference(&seen));
    assert!(missing.is_empty(), "outcomes never seen: {missing:?}");
    Nodes {
        allocated: Vec::from_iter(allocated),
        freed: Vec::from_iter(freed),
    }
}

/// One execution. Returns its outcome, and the nodes that the race allocated and freed.
fn execute(new_queue: fn() -> Queue<Item>, scripts: &[Script]) -> (Outcome, (usize, usize)) {
    let mut player = Player::new(0);
    let (queues, others) = in_turns(|| {
        let queues = Rc::new([new_queue(), Queue::new()]);
        play(&mut player, scripts[0].prepare, &queues);
        let other = |index| start(Player::new(index), scripts[index], &queues);
        let others = Vec::from_iter((1..scripts.len()).map(other));
        (queues, others)
    });

    let before = NodeCounts::now();
    others.iter().for_each(|other| other.thread().unpark());
    play(&mut player, scripts[0].race, &queues);
    let mut answers = vec![player.answers];
    answers.extend(others.into_iter().map(|other| other.join().unwrap()));
    let after = NodeCounts::now();
    let nodes = (
        after.allocated - before.allocated,
        after.freed - before.freed,
    );

    let queues = Rc::into_inner(queues).unwrap();
    let left = in_turns(|| queues.map(|queue| queue.into_iter().map(|item| item.0).collect()));
    Item::assert_none_alive();
    let end = NodeCounts::now();
    assert_eq!(end.allocated, end.freed, "a node was leaked");
    (Outcome { answers, left }, nodes)
}

fn start(
    mut player: Player,
    script: Script,
    queues: &Rc<[Queue<Item>; 2]>,
) -> thread::JoinHandle<Vec<Answer>> {
    let queues = Rc::clone(queues);
    let prepare = move || {
        play(&mut player, script.prepare, &queues);
        (player, queues)
    };
    thread::spawn_prepared(prepare, move |(mut player, queues)| {
        play(&mut player, script.race, &queues);
        player.answers
    })
}

fn play(player: &mut Player, ops: &[Op], queues: &[Queue<Item>; 2]) {
    ops.iter().for_each(|&op| player.perform(op, queues));
}

/// The outcomes of every interleaving of the scripts on plain queues.
fn specified(scripts: &[Script], split_batches: bool) -> BTreeSet<Outcome> {
    let mut queues = <[Plain; 2]>::default();
    let mut threads = Vec::new();
    for (index, script) in scripts.iter().enumerate() {
        let mut player = Player::new(index);
        for &op in script.prepare {
            finish(&mut player, Some(op), &mut queues);
        }
        threads.push((player, Vec::from_iter(script.race.iter().copied().rev())));
    }

    let mut outcomes = BTreeSet::new();
    let mut states = vec![(queues, threads)];
    while let Some((queues, threads)) = states.pop() {
        if threads.iter().all(|(_, to_do)| to_do.is_empty()) {
            outcomes.insert(Outcome {
                answers: Vec::from_iter(threads.into_iter().map(|(player, _)| player.answers)),
                left: queues.map(|queue| queue.items.into()),
            });
            continue;
        }
        for next in 0..threads.len() {
            let (mut queues, mut threads) = (queues.clone(), threads.clone());
            let (player, to_do) = &mut threads[next];
            let Some(op) = to_do.pop() else { continue };
            match player.step(op, &mut queues) {
                rest if split_batches => to_do.extend(rest),
                rest => finish(player, rest, &mut queues),
            }
            states.push((queues, threads));
        }
    }
    outcomes
}

fn finish(player: &mut Player, mut rest: Option<Op>, queues: &mut [Plain; 2]) {
    while let Some(op) = rest {
        rest = player.step(op, queues);
    }
}
