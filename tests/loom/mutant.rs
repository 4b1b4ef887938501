//! The run-time half of `scripts/mutate`, so that no mutant needs a build of its own.
//!
//! A *site* is one ordering in one call: `FILE:LINE:COLUMN:INDEX`, where the index is 1 for a
//! failure ordering and 0 otherwise. `HAZQ_MUTANT=SITE=ORDERING` replaces the ordering there, and
//! `Relaxed` removes a fence. With `HAZQ_LIST_SITES` set, each site is printed when first reached.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::env;
use std::panic::Location;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    line: u32,
    column: u32,
    index: u32,
    file: &'static str,
}

static LISTING: LazyLock<bool> = LazyLock::new(|| env::var_os("HAZQ_LIST_SITES").is_some());

static MUTANT: LazyLock<Option<(Site, Ordering)>> = LazyLock::new(|| {
    let text = env::var("HAZQ_MUTANT").ok()?.leak();
    Some(parse(text).expect("HAZQ_MUTANT is not FILE:LINE:COLUMN:INDEX=ORDERING"))
});

thread_local! {
    static LISTED: RefCell<BTreeSet<Site>> = RefCell::default();
}

fn parse(text: &'static str) -> Option<(Site, Ordering)> {
    let (site, name) = text.split_once('=')?;
    let mut parts = site.split(':');
    let file = parts.next()?;
    let mut number = || parts.next()?.parse().ok();
    let site = Site {
        line: number()?,
        column: number()?,
        index: number()?,
        file,
    };
    let mut orderings = [AcqRel, Acquire, Release, Relaxed].into_iter();
    Some((site, orderings.find(|order| format!("{order:?}") == name)?))
}

/// The ordering to use in place of `order`, which is the calling site's `index`th.
#[track_caller]
pub(super) fn apply(order: Ordering, index: u32) -> Ordering {
    if order == Relaxed {
        return order;
    }
    let caller = Location::caller();
    let (file, line, column) = (caller.file(), caller.line(), caller.column());
    let site = Site {
        line,
        column,
        index,
        file,
    };
    if *LISTING && LISTED.with_borrow_mut(|listed| listed.insert(site)) {
        println!("site {file}:{line}:{column}:{index}");
    }
    match *MUTANT {
        Some((chosen, weaker)) if chosen == site => weaker,
        _ => order,
    }
}
