//! The loom side of `src/sync.rs`.
//!
//! Loom treats `SeqCst` accesses as `AcqRel`. What `SeqCst` adds, and hazq relies on, is that a
//! write is ordered before a later read by the same thread when *both* are `SeqCst`. The atomics
//! here put a fence in exactly that place, so weakening either access is visible to a model.

#[path = "mutant.rs"]
mod mutant;
#[path = "nodes.rs"]
mod nodes;
#[path = "schedules.rs"]
mod schedules;
#[path = "threads.rs"]
pub(crate) mod thread;

use std::cell::Cell;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::{Arc, Mutex, MutexGuard};

pub(crate) use self::nodes::{NodeCounts, alloc, dealloc};
use self::schedules::{Access, AtomicId};
pub(crate) use self::schedules::{corrected, in_turns};

pub(crate) const MODEL: bool = true;

/// Does nothing: every spin in hazq is bounded, so none may rely on another thread running.
pub(crate) fn spin_loop() {}

#[track_caller]
pub(crate) fn fence(order: Ordering) {
    match mutant::apply(order, 0) {
        Relaxed => {}
        order => unmutated_fence(order),
    }
}

fn unmutated_fence(order: Ordering) {
    if order == SeqCst {
        schedules::order_among_fences();
    }
    loom::sync::atomic::fence(order);
}

macro_rules! const_fn {
    ($(#[$attribute:meta])* $visibility:vis const fn $($rest:tt)*) => {
        $(#[$attribute])* $visibility fn $($rest)*
    };
}
pub(crate) use const_fn;

macro_rules! global {
    ($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;) => {
        loom::lazy_static! { $(#[$attribute])* static ref $name: $type = $value; }
    };
}
pub(crate) use global;

macro_rules! repeat {
    ($value:expr; $count:expr) => {
        std::array::from_fn::<_, { $count }, _>(|_| $value)
    };
}
pub(crate) use repeat;

macro_rules! model_thread_local {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = const $value:block;)*) => {
        $(
            $(#[$attribute])*
            static $name: $crate::sync::thread::LocalKey<$type> =
                $crate::sync::thread::LocalKey::new(|| $value);
        )*
    };
}
pub(crate) use model_thread_local as thread_local;

loom::thread_local! {
    /// Whether this thread has made a `SeqCst` write that no fence has followed yet.
    static UNFENCED_WRITE: Cell<bool> = Cell::new(false);
}

fn before_read(order: Ordering) {
    if order == SeqCst && UNFENCED_WRITE.try_with(Cell::take).unwrap_or(true) {
        unmutated_fence(SeqCst);
    }
}

fn after_write(order: Ordering) {
    if order == SeqCst {
        // A thread that is exiting has no flag, and `before_read` then always fences.
        let _ = UNFENCED_WRITE.try_with(|unfenced| unfenced.set(true));
    }
}

macro_rules! atomic {
    ($name:ident $(<$param:ident>)?, $value:ty, [$($modify:ident)*]) => {
        #[derive(Debug)]
        pub struct $name$(<$param>)?(loom::sync::atomic::$name$(<$param>)?, AtomicId);

        impl$(<$param>)? Default for $name$(<$param>)? {
            fn default() -> Self {
                Self(Default::default(), AtomicId::unique())
            }
        }

        impl$(<$param>)? $name$(<$param>)? {
            #[track_caller]
            pub(crate) fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$name::new(value), AtomicId::unique())
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                self.load_as(mutant::apply(order, 0))
            }

            #[track_caller]
            fn load_as(&self, order: Ordering) -> $value {
                before_read(order);
                let access = self.1.begin(Access::Load);
                let value = self.0.load(order);
                access.end();
                value
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                let order = mutant::apply(order, 0);
                let access = self.1.begin(Access::Write);
                self.0.store(value, order);
                access.end();
                after_write(order);
            }

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                let (success, failure) = (mutant::apply(success, 0), mutant::apply(failure, 1));
                before_read(if failure == SeqCst { failure } else { success });
                let access = self.1.begin(Access::Write);
                let result = self.0.compare_exchange(current, new, success, failure);
                access.end();
                result.inspect(|_| after_write(success))
            }

            #[track_caller]
            pub(crate) fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            #[track_caller]
            pub(crate) fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut update: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut seen = self.load_as(mutant::apply(failure, 1));
                while let Some(new) = update(seen) {
                    match self.compare_exchange(seen, new, success, failure) {
                        Ok(old) => return Ok(old),
                        Err(now) => seen = now,
                    }
                }
                Err(seen)
            }

            $(
                #[track_caller]
                pub(crate) fn $modify(&self, value: $value, order: Ordering) -> $value {
                    let order = mutant::apply(order, 0);
                    before_read(order);
                    let access = self.1.begin(Access::Write);
                    let old = self.0.$modify(value, order);
                    access.end();
                    after_write(order);
                    old
                }
            )*
        }
    };
    ($($name:ident: $integer:ty),*) => {
        $(atomic!($name, $integer, [swap fetch_add fetch_sub fetch_and fetch_or fetch_max fetch_min]);)*
    };
}

atomic!(AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize);
atomic!(AtomicBool, bool, [swap fetch_and fetch_or]);
atomic!(AtomicPtr<T>, *mut T, [swap]);

pub(crate) type AtomicU128 = AtomicWide<u128>;
pub(crate) type AtomicPair = AtomicWide<(*mut (), usize)>;

/// Loom has no 128-bit atomic, so this one holds an index into a table of the values met so far.
/// Loom does not see the table's lock, which therefore hides no ordering bug.
pub(crate) struct AtomicWide<V> {
    index: AtomicUsize,
    table: std::sync::Mutex<Vec<V>>,
}

// SAFETY: the values are plain bits, and a pointer among them is never followed here.
unsafe impl<V> Send for AtomicWide<V> {}
// SAFETY: as above.
unsafe impl<V> Sync for AtomicWide<V> {}

impl<V: Copy + PartialEq> AtomicWide<V> {
    #[track_caller]
    pub(crate) fn new(value: V) -> Self {
        Self {
            index: AtomicUsize::new(0),
            table: std::sync::Mutex::new(vec![value]),
        }
    }

    pub(crate) fn is_lock_free() -> bool {
        true
    }

    fn index_of(&self, value: V) -> usize {
        let mut table = self.table.lock().unwrap();
        let known = table.iter().position(|known| *known == value);
        known.unwrap_or_else(|| {
            table.push(value);
            table.len() - 1
        })
    }

    fn value_at(&self, index: usize) -> V {
        self.table.lock().unwrap()[index]
    }

    #[track_caller]
    pub(crate) fn load(&self, order: Ordering) -> V {
        self.value_at(self.index.load(order))
    }

    #[track_caller]
    pub(crate) fn store(&self, value: V, order: Ordering) {
        self.index.store(self.index_of(value), order);
    }

    #[track_caller]
    pub(crate) fn swap(&self, value: V, order: Ordering) -> V {
        self.value_at(self.index.swap(self.index_of(value), order))
    }

    #[track_caller]
    pub(crate) fn compare_exchange(
        &self,
        current: V,
        new: V,
        success: Ordering,
        failure: Ordering,
    ) -> Result<V, V> {
        self.index
            .compare_exchange(self.index_of(current), self.index_of(new), success, failure)
            .map(|index| self.value_at(index))
            .map_err(|index| self.value_at(index))
    }

    #[track_caller]
    pub(crate) fn fetch_update(
        &self,
        success: Ordering,
        failure: Ordering,
        mut update: impl FnMut(V) -> Option<V>,
    ) -> Result<V, V> {
        let update = |index| Some(self.index_of(update(self.value_at(index))?));
        (self.index.fetch_update(success, failure, update))
            .map(|index| self.value_at(index))
            .map_err(|index| self.value_at(index))
    }
}

impl AtomicPair {
    #[track_caller]
    pub(crate) fn load_pointer(&self, order: Ordering) -> *mut () {
        self.load(order).0
    }
}
