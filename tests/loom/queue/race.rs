//! Runs scripts against each other under loom, and compares the outcomes with the specification's.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::item::Item;
use super::script::{Answer, Op, Plain, Player};
use super::subject::Subject;
use crate::models::{Depth, explore};
use crate::queue::Queue;
use crate::sync::{NodeCounts, in_turns, thread};

/// What one thread does. First the threads take turns to prepare, which fills the queue and moves
/// their cursors. Then they race.
#[derive(Clone, Copy)]
pub(super) struct Script {
    way: Way,
    prepare: &'static [Op],
    race: &'static [Op],
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Guest,
    Leased,
    Producer,
    Consumer,
}

/// A thread that calls as a guest, until it asks for a lease.
pub(super) fn script(prepare: &'static [Op], race: &'static [Op]) -> Script {
    let way = Way::Guest;
    Script { way, prepare, race }
}

impl Script {
    /// The thread starts with a lease at each end of the first queue.
    pub(super) fn leased(self) -> Self {
        self.by(Way::Leased)
    }

    /// The queue is split, and the thread starts with one handle of this kind.
    pub(super) fn producer(self) -> Self {
        self.by(Way::Producer)
    }

    pub(super) fn consumer(self) -> Self {
        self.by(Way::Consumer)
    }

    fn by(self, way: Way) -> Self {
        Self { way, ..self }
    }

    fn preparation(self) -> Vec<Op> {
        let lease: &[Op] = &[Op::LeaseFront, Op::LeaseBack];
        [
            if self.way == Way::Leased { lease } else { &[] },
            self.prepare,
        ]
        .concat()
    }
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

/// Like [`check_on`] with leases, and with three preemptions for guests, who take more steps.
#[track_caller]
pub(super) fn check_both_ways(new_queue: fn() -> Queue<Item>, scripts: [Script; 2]) {
    check_to(Depth::ThreePreemptions, new_queue, scripts);
    check_on(new_queue, scripts.map(Script::leased));
}

/// Like [`check_both_ways`], with three preemptions, for a race to append a node.
#[track_caller]
pub(super) fn check_appending(scripts: [Script; 2]) {
    check_to(Depth::ThreePreemptions, Queue::new, scripts);
    check_to(
        Depth::ThreePreemptions,
        Queue::new,
        scripts.map(Script::leased),
    );
}

/// Like [`check`] with leases and two preemptions, for scripts with too many schedules.
#[track_caller]
pub(super) fn check_briefly<const THREADS: usize>(scripts: [Script; THREADS]) -> Nodes {
    check_to(
        Depth::TwoPreemptions,
        Queue::new,
        scripts.map(Script::leased),
    )
}

/// Like [`check_to`]: in full for two threads, and with three preemptions for more.
#[track_caller]
pub(super) fn check_on<const THREADS: usize>(
    new_queue: fn() -> Queue<Item>,
    scripts: [Script; THREADS],
) -> Nodes {
    match THREADS {
        2 => check_to(Depth::Exhaustive, new_queue, scripts),
        _ => check_to(Depth::ThreePreemptions, new_queue, scripts),
    }
}

/// Asserts that the scripts have just the outcomes that they can have on a plain queue. A batch
/// may take effect in pieces, and need not.
#[track_caller]
pub(super) fn check_to<const THREADS: usize>(
    depth: Depth,
    new_queue: fn() -> Queue<Item>,
    scripts: [Script; THREADS],
) -> Nodes {
    let executions = explore(depth, move || execute(new_queue, &scripts));
    let (seen, (allocated, freed)): (BTreeSet<_>, (BTreeSet<_>, BTreeSet<_>)) =
        executions.into_iter().unzip();

    let (allowed, required) = (specified(&scripts, true), specified(&scripts, false));
    let illegal = Vec::from_iter(seen.difference(&allowed));
    assert!(illegal.is_empty(), "illegal outcomes: {illegal:?}");
    let missing = Vec::from_iter(required.difference(&seen));
    // Some outcomes take more preemptions than these.
    let may_miss = matches!(depth, Depth::OnePreemption | Depth::TwoPreemptions);
    assert!(
        missing.is_empty() || may_miss,
        "outcomes never seen: {missing:?}"
    );
    Nodes {
        allocated: Vec::from_iter(allocated),
        freed: Vec::from_iter(freed),
    }
}

/// One execution. Returns its outcome, and the nodes that the race allocated and freed.
fn execute(new_queue: fn() -> Queue<Item>, scripts: &[Script]) -> (Outcome, (usize, usize)) {
    let (racing, main) = (Rc::new(Cell::new(0)), thread::current());
    let (mut own, others) = in_turns(|| {
        let mut parts = subjects(new_queue(), scripts).into_iter().enumerate();
        let own = prepare(parts.next().unwrap(), scripts[0]);
        let start = |part: (usize, Subject)| {
            let (script, racing, main) = (scripts[part.0], Rc::clone(&racing), main.clone());
            racing.set(racing.get() + 1);
            let race = move |mut part| {
                play(&mut part, script.race);
                racing.set(racing.get() - 1);
                main.unpark();
                thread::park();
                part
            };
            thread::spawn_prepared(move || prepare(part, script), race)
        };
        (own, Vec::from_iter(parts.map(start)))
    });

    let before = NodeCounts::now();
    others.iter().for_each(|other| other.thread().unpark());
    play(&mut own, scripts[0].race);
    while racing.get() > 0 {
        thread::park();
    }
    let finish = |other: thread::JoinHandle<_>| {
        other.thread().unpark();
        other.join().unwrap()
    };
    let others = in_turns(|| Vec::from_iter(others.into_iter().map(finish)));
    let (answers, subjects) = std::iter::once(own)
        .chain(others)
        .map(|(player, subject)| (player.answers, subject))
        .unzip();
    let after = NodeCounts::now();
    let nodes = (
        after.allocated - before.allocated,
        after.freed - before.freed,
    );

    let left = in_turns(|| Subject::drain(subjects));
    Item::assert_none_alive();
    let end = NodeCounts::now();
    assert_eq!(end.allocated, end.freed, "a node was leaked");
    (Outcome { answers, left }, nodes)
}

fn subjects(queue: Queue<Item>, scripts: &[Script]) -> Vec<Subject> {
    if let Way::Guest | Way::Leased = scripts[0].way {
        let queues = Rc::new([queue, Queue::new()]);
        return Vec::from_iter(scripts.iter().map(|_| Subject::Shared(Rc::clone(&queues))));
    }
    let (producer, consumer) = queue.split();
    let has_consumer = scripts.iter().any(|script| script.way == Way::Consumer);
    let mut subjects = Vec::from_iter(scripts.iter().map(|script| match script.way {
        Way::Producer => Subject::Ends(vec![producer.clone()], vec![]),
        _ => Subject::Ends(vec![], vec![consumer.clone()]),
    }));
    // The first thread also gets the end that no script asks for.
    if let Subject::Ends(producers, consumers) = &mut subjects[0] {
        producers.extend((count_producers(scripts) == 0).then_some(producer));
        consumers.extend((!has_consumer).then_some(consumer));
    }
    subjects
}

fn count_producers(scripts: &[Script]) -> usize {
    let producers = scripts.iter().filter(|script| script.way == Way::Producer);
    producers.count()
}

fn prepare((index, subject): (usize, Subject), script: Script) -> (Player, Subject) {
    let mut part = (Player::new(index), subject);
    play(&mut part, &script.preparation());
    part
}

fn play((player, subject): &mut (Player, Subject), ops: &[Op]) {
    ops.iter().for_each(|&op| subject.perform(op, player));
}

/// The outcomes of every interleaving of the scripts on plain queues.
fn specified(scripts: &[Script], split_batches: bool) -> BTreeSet<Outcome> {
    let mut queues = <[Plain; 2]>::default();
    queues[0].producers = count_producers(scripts).max(1);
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
