//! An item that must be dropped exactly once.

use std::cell::RefCell;

pub(super) struct Item(pub(super) usize);

// Std's and not loom's: all the threads of a model share one real thread, and so this.
thread_local! {
    static ALIVE: RefCell<Vec<usize>> = RefCell::default();
}

impl Item {
    pub(super) fn new(id: usize) -> Self {
        ALIVE.with_borrow_mut(|alive| alive.push(id));
        Self(id)
    }

    pub(super) fn assert_none_alive() {
        ALIVE.with_borrow(|alive| assert!(alive.is_empty(), "items {alive:?} were leaked"));
    }
}

impl Drop for Item {
    fn drop(&mut self) {
        ALIVE.with_borrow_mut(|alive| {
            let index = alive.iter().position(|&id| id == self.0);
            alive.swap_remove(index.expect("an item was dropped twice"));
        });
    }
}
