//! The two kinds of queue between the stages. Both put an idle consumer to sleep.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};

use hazq::channel::{self, Receiver, Sender};

pub trait Queue<T>: Default + Sync {
    fn put(&self, item: T);
    fn take(&self) -> T;
}

pub struct HazqQueue<T>(Sender<T>, Receiver<T>);

impl<T> Default for HazqQueue<T> {
    fn default() -> Self {
        let (sender, receiver) = channel::unbounded();
        Self(sender, receiver)
    }
}

impl<T: Send> Queue<T> for HazqQueue<T> {
    fn put(&self, item: T) {
        self.0.send(item).expect("the receiver is alongside");
    }

    fn take(&self) -> T {
        self.1.recv().expect("the sender is alongside")
    }
}

#[derive(Default)]
pub struct MutexQueue<T> {
    state: Mutex<State<T>>,
    filled: Condvar,
}

#[derive(Default)]
struct State<T> {
    items: VecDeque<T>,
    /// Counted so that `put` makes no system call when nobody sleeps.
    sleepers: usize,
}

impl<T: Default + Send> Queue<T> for MutexQueue<T> {
    fn put(&self, item: T) {
        let mut state = self.state.lock().unwrap();
        state.items.push_back(item);
        if state.sleepers > 0 {
            drop(state);
            self.filled.notify_one();
        }
    }

    fn take(&self) -> T {
        let mut state = self.state.lock().unwrap();
        loop {
            if let Some(item) = state.items.pop_front() {
                return item;
            }
            state.sleepers += 1;
            state = self.filled.wait(state).unwrap();
            state.sleepers -= 1;
        }
    }
}
