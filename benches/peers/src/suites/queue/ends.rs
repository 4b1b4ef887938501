//! Owned ends, beside each rival in the narrowest flavour that fits the row.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use peers::workloads::{Contender, Idle, Load, Pattern, ROOM, Traffic, Workload, checksum, share};
use peers::{Suite, Table, nanos_per, nanos_per_call, race};

use super::rivals::{HAZQ, RAPIDFIRE, SEG_QUEUE, contenders, push_when_there_is_room};
use super::{load_for, per_item, row};

const BY_REFERENCE: &str = "hazq &Queue";
const STD_MPSC: &str = "std mpsc";
const RTRB: &str = "rtrb";
const NEXUS: &str = "nexus-queue";

pub fn run(suite: &mut Suite) {
    let table = |title| per_item(title).aside(RTRB).aside(NEXUS).max_rounds(7);
    let load = Load::new(suite.scale(1_000_000));

    let mut sole = table("Owned ends")
        .mean()
        .publish(&[HAZQ, BY_REFERENCE, RTRB, NEXUS])
        .note("hazq is a `Producer` or `Consumer` for each thread. Each peer is in its narrowest flavour.")
        .note("rtrb and nexus-queue are rings of 1,024 items for one producer and one consumer, and no peers.");
    for (name, traffic) in [
        ("1 thread push+pop", Traffic::PushPop(1)),
        ("1P1C", Traffic::Stream(1, 1)),
        ("8P1C", Traffic::Stream(8, 1)),
        ("1P8C", Traffic::Stream(1, 8)),
    ] {
        ends_row(&mut sole, name, Shape::Traffic(traffic), load);
    }
    suite.run(sole);

    let mut other = table("Owned ends in other uses");
    for (name, traffic) in [
        ("round trip", Traffic::RoundTrip),
        ("2 threads push+pop", Traffic::PushPop(2)),
        ("2P2C", Traffic::Stream(2, 2)),
        ("8P8C", Traffic::Stream(8, 8)),
        ("32P32C", Traffic::Stream(32, 32)),
    ] {
        ends_row(
            &mut other,
            name,
            Shape::Traffic(traffic),
            load_for(traffic, load),
        );
    }
    ends_row(
        &mut other,
        "10000 queues in turn",
        Shape::InTurn(10_000),
        load,
    );
    suite.run(other);
    cloning(suite);
}

fn cloning(suite: &mut Suite) {
    fn time<E: Ends<Producer: Clone>>(others: usize, clones: usize) -> f64 {
        let (mut producers, _consumers) = E::new(others, 1);
        producers.iter_mut().for_each(|end| E::push(end, 0));
        nanos_per_call(clones, || producers[0].clone())
    }
    let mut table = Table::new("Cloning an owned end", "ns per clone and drop").against(STD_MPSC);
    let clones = suite.scale(200_000);
    for others in [1, 1_000] {
        let name = format!("beside {others}");
        table.cell(&name, HAZQ, move || time::<Hazq>(others, clones));
        table.cell(&name, STD_MPSC, move || time::<StdMpsc>(others, clones));
    }
    suite.run(table);
}

#[derive(Clone, Copy)]
enum Shape {
    Traffic(Traffic),
    /// As `Pattern::InTurn`.
    InTurn(usize),
}

impl Shape {
    /// How many producers and consumers each queue has.
    fn ends(self) -> (usize, usize) {
        match self {
            Self::Traffic(Traffic::PushPop(threads)) => (threads, threads),
            Self::Traffic(Traffic::Stream(producers, consumers)) => (producers, consumers),
            Self::Traffic(Traffic::RoundTrip) | Self::InTurn(_) => (1, 1),
        }
    }
}

fn ends_row(table: &mut Table, name: &str, shape: Shape, load: Load) {
    let flavours = flavours(shape);
    for &(queue, run) in &flavours {
        table.cell(name, queue, move || nanos_per(run(shape, load), load.items));
    }
    match shape {
        Shape::Traffic(traffic) => row(table, name, &shared(&flavours), traffic, load),
        Shape::InTurn(count) => row(
            table,
            name,
            &shared(&flavours),
            Pattern::InTurn(count),
            load,
        ),
    }
}

/// The fastest queues that are shared by reference, less those that have a narrower flavour.
fn shared<W: Workload>(narrower: &[Flavour]) -> Vec<Contender<W>> {
    let keep = |(name, run)| match name {
        HAZQ => Some((BY_REFERENCE, run)),
        _ if narrower.iter().any(|flavour| flavour.0 == name) => None,
        SEG_QUEUE | RAPIDFIRE | "ubq" => Some((name, run)),
        _ => None,
    };
    contenders::<u64, W>()
        .into_iter()
        .filter_map(keep)
        .collect()
}

type Flavour = (&'static str, fn(Shape, Load) -> Duration);

/// The queues with owned ends that can take `shape`.
fn flavours(shape: Shape) -> Vec<Flavour> {
    let (producers, consumers) = shape.ends();
    let mut flavours: Vec<Flavour> = vec![(HAZQ, time::<Hazq>)];
    if consumers == 1 {
        flavours.push((RAPIDFIRE, time::<RapidfireMpsc>));
        flavours.push((STD_MPSC, time::<StdMpsc>));
    }
    #[cfg(feature = "queue")]
    flavours.push(match (producers, consumers) {
        (1, 1) => ("crossfire", time::<CrossfireSpsc>),
        (_, 1) => ("crossfire", time::<CrossfireMpsc>),
        _ => ("crossfire", time::<CrossfireMpmc>),
    });
    if (producers, consumers) == (1, 1) && matches!(shape, Shape::Traffic(_)) {
        flavours.push((RTRB, time::<Rtrb>));
        flavours.push((NEXUS, time::<Nexus>));
    }
    flavours
}

/// A queue of `u64` whose threads each own an end.
trait Ends {
    type Producer: Send;
    type Consumer: Send;

    fn new(producers: usize, consumers: usize) -> (Vec<Self::Producer>, Vec<Self::Consumer>);
    fn push(producer: &mut Self::Producer, id: u64);
    fn pop(consumer: &mut Self::Consumer) -> Option<u64>;
}

/// Declares an `Ends`. `$producers` and `$consumers` make an end for each thread out of the first.
macro_rules! ends {
    (
        $name:ident: $new:expr,
        $producers:ident $producer:ty, $consumers:ident $consumer:ty,
        push: |$end:ident, $id:ident| $push:expr,
        pop: $pop:expr,
    ) => {
        struct $name;

        impl Ends for $name {
            type Producer = $producer;
            type Consumer = $consumer;

            fn new(producers: usize, consumers: usize) -> (Vec<$producer>, Vec<$consumer>) {
                let (producer, consumer) = $new;
                (
                    $producers(producer, producers),
                    $consumers(consumer, consumers),
                )
            }

            #[inline]
            fn push($end: &mut $producer, $id: u64) {
                $push
            }

            #[inline]
            fn pop($end: &mut $consumer) -> Option<u64> {
                $pop
            }
        }
    };
}

fn many<End: Clone>(end: End, count: usize) -> Vec<End> {
    vec![end; count]
}

fn one<End>(end: End, count: usize) -> Vec<End> {
    assert_eq!(count, 1, "this end cannot be shared");
    vec![end]
}

ends! {
    Hazq: hazq::Queue::new().split(),
    many hazq::Producer<u64>, many hazq::Consumer<u64>,
    push: |end, id| end.push(id),
    pop: end.pop(),
}

ends! {
    RapidfireMpsc: rapidfire::mpsc::unbounded(),
    many rapidfire::Sender<u64>, one rapidfire::mpsc::Receiver<u64>,
    push: |end, id| assert!(end.try_send(id).is_ok()),
    pop: end.try_recv().ok(),
}

ends! {
    StdMpsc: mpsc::channel(),
    many mpsc::Sender<u64>, one mpsc::Receiver<u64>,
    push: |end, id| assert!(end.send(id).is_ok()),
    pop: end.try_recv().ok(),
}

#[cfg(feature = "queue")]
macro_rules! crossfire {
    ($name:ident, $flavour:ident, $producers:ident $sender:ident, $consumers:ident $receiver:ident) => {
        ends! {
            $name: crossfire::$flavour::unbounded_blocking(),
            $producers crossfire::$sender<crossfire::$flavour::List<u64>>,
            $consumers crossfire::$receiver<crossfire::$flavour::List<u64>>,
            push: |end, id| assert!(end.try_send(id).is_ok()),
            pop: end.try_recv().ok(),
        }
    };
}

#[cfg(feature = "queue")]
crossfire!(CrossfireSpsc, spsc, one Tx, one Rx);
#[cfg(feature = "queue")]
crossfire!(CrossfireMpsc, mpsc, many MTx, one Rx);
#[cfg(feature = "queue")]
crossfire!(CrossfireMpmc, mpmc, many MTx, many MRx);

ends! {
    Rtrb: rtrb::RingBuffer::new(ROOM),
    one rtrb::Producer<u64>, one rtrb::Consumer<u64>,
    push: |end, id| push_when_there_is_room(id, |id| end.push(id).map_err(|_| id)),
    pop: end.pop().ok(),
}

ends! {
    Nexus: nexus_queue::spsc::ring_buffer(ROOM),
    one nexus_queue::spsc::Producer<u64>, one nexus_queue::spsc::Consumer<u64>,
    push: |end, id| push_when_there_is_room(id, |id| end.push(id).map_err(|_| id)),
    pop: end.pop(),
}

/// Ends that wait for their threads. They outlive the race, so that no queue disconnects in it.
fn lend<End>(ends: Vec<End>) -> Vec<Mutex<CachePadded<End>>> {
    ends.into_iter()
        .map(CachePadded::new)
        .map(Mutex::new)
        .collect()
}

#[inline(always)]
fn wait_for<E: Ends>(consumer: &mut E::Consumer, idle: Idle) -> u64 {
    let mut misses = 0;
    loop {
        match E::pop(consumer) {
            Some(id) => return id,
            None => idle.wait(&mut misses),
        }
    }
}

fn time<E: Ends>(shape: Shape, load: Load) -> Duration {
    let (elapsed, sums) = match shape {
        Shape::Traffic(traffic) => race_traffic::<E>(traffic, load),
        Shape::InTurn(count) => race_in_turn::<E>(count, load),
    };
    checksum(sums.iter().sum(), load.items);
    elapsed
}

/// The time taken, and the sum of the ids that each thread received.
fn race_traffic<E: Ends>(traffic: Traffic, load: Load) -> (Duration, Vec<u64>) {
    let Load { items, idle, .. } = load;
    let (producer_count, consumer_count) = Shape::Traffic(traffic).ends();
    let (mut producers, mut consumers) = E::new(producer_count, consumer_count);
    if let Traffic::RoundTrip = traffic {
        // Thread 0 pushes to the first queue and pops from the second.
        let (mut repliers, replies) = E::new(1, 1);
        producers.append(&mut repliers);
        consumers.splice(..0, replies);
    }
    let (producers, consumers) = (lend(producers), lend(consumers));
    let ends_of = |index: usize| {
        (
            producers[index].lock().unwrap(),
            consumers[index].lock().unwrap(),
        )
    };
    let push_then_pop = |index, threads| {
        let (mut producer, mut consumer) = ends_of(index);
        let mut sum = 0;
        for id in share(items, threads, index) {
            E::push(&mut producer, id as u64);
            sum += wait_for::<E>(&mut consumer, idle);
        }
        sum
    };
    match traffic {
        Traffic::PushPop(threads) => race(threads, |index| push_then_pop(index, threads)),
        Traffic::RoundTrip => race(2, |index| {
            if index == 0 {
                return push_then_pop(0, 1);
            }
            let (mut producer, mut consumer) = ends_of(1);
            (0..items).for_each(|_| E::push(&mut producer, wait_for::<E>(&mut consumer, idle)));
            0
        }),
        Traffic::Stream(..) => race(producer_count + consumer_count, |index| {
            if let Some(index) = index.checked_sub(producer_count) {
                let mut consumer = consumers[index].lock().unwrap();
                let ids = share(items, consumer_count, index);
                return ids.map(|_| wait_for::<E>(&mut consumer, idle)).sum();
            }
            let mut producer = producers[index].lock().unwrap();
            share(items, producer_count, index).for_each(|id| E::push(&mut producer, id as u64));
            0
        }),
    }
}

fn race_in_turn<E: Ends>(count: usize, load: Load) -> (Duration, Vec<u64>) {
    let used_queue = |_| {
        let (mut producers, mut consumers) = E::new(1, 1);
        let (mut producer, mut consumer) = (producers.remove(0), consumers.remove(0));
        E::push(&mut producer, 0);
        E::pop(&mut consumer).expect("an item was lost");
        (producer, consumer)
    };
    let ends: Mutex<(Vec<_>, Vec<_>)> = Mutex::new((0..count).map(used_queue).unzip());
    race(1, |_| {
        let (producers, consumers) = &mut *ends.lock().unwrap();
        let mut sum = 0;
        for first in (0..load.items).step_by(count) {
            let ids = first as u64..load.items as u64;
            for (producer, id) in producers.iter_mut().zip(ids.clone()) {
                E::push(producer, id);
            }
            for (consumer, _) in consumers.iter_mut().zip(ids) {
                sum += wait_for::<E>(consumer, load.idle);
            }
        }
        sum
    })
}
