//! The table, the pool and the chunks, each alone.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use super::super::{Depth, assert_outcomes};
use super::{assert_race, start};
use crate::hazard::support::chunks::Chunks;
use crate::hazard::support::pool::{Idle, Pool};
use crate::hazard::support::table::Table;
use crate::sync::{AtomicBool, UnsafeCell};

/// Loom reports two writes that are not ordered.
#[derive(Default)]
struct Payload {
    data: UnsafeCell<()>,
    busy: AtomicBool,
}

impl Payload {
    fn write(&self) {
        self.data.with_mut(|_| ());
    }
}

impl Idle for Payload {
    fn is_idle(&self) -> bool {
        !self.busy.load(Relaxed)
    }
}

fn use_an_entry(table: &Table<Payload>) {
    let entry = table.claim();
    entry.write();
    entry.release();
}

/// The first segment has two entries. With one or both taken, claims race for the last, or to grow.
#[test]
fn claim_against_claim() {
    fn with_taken<const TAKEN: usize>() -> Table<Payload> {
        let table = Table::new();
        (0..TAKEN).for_each(|_| _ = table.claim());
        table
    }
    for table in [with_taken::<0>, with_taken::<1>, with_taken::<2>] {
        assert_race([((), ())], table, use_an_entry, use_an_entry);
    }
}

/// A walk passes over the entry because of its bit, or, if it is alone, because of the count.
#[test]
fn a_walk_that_skips_an_entry_comes_after_its_holder() {
    for others in [0, 1] {
        assert_outcomes(Depth::Exhaustive, [false, true], move || {
            let table = Rc::new(Table::<Payload>::new());
            (0..=others).for_each(|_| _ = table.claim());
            let holder = start(&table, |table| {
                let entry = table.iter().next().unwrap();
                entry.write();
                entry.release();
            });
            let skipped = table.iter().count() == others;
            if skipped {
                table.all().for_each(Payload::write);
            }
            holder.join().unwrap();
            skipped
        });
    }
}

#[test]
fn an_abandoned_member_has_one_holder_at_a_time() {
    fn leave_busy(pool: &Pool<Payload>) {
        let member = pool.lease();
        member.write();
        member.busy.store(true, Relaxed);
        pool.give_back(member);
    }
    let with_abandoned = || {
        let pool = Pool::new();
        leave_busy(&pool);
        pool
    };
    assert_race([((), ())], with_abandoned, leave_busy, leave_busy);
}

/// Both use one element, whichever of them made its chunk.
#[test]
fn growth_against_growth() {
    fn mark(chunks: &Chunks<AtomicBool, 1, 1>) -> bool {
        let element = chunks.get_or_grow(0, |_| Some([AtomicBool::new(false)].into()));
        element.unwrap().swap(true, Relaxed)
    }
    let legal = [(false, true), (true, false)];
    assert_race(legal, || Chunks::new(1), mark, mark);
}
