//! A single-threaded executor, with either of the usual orders of running.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

pub type Job<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Fifo,
    /// The task that was woken last runs next, as on tokio's multi-threaded runtime.
    LastWokenFirst,
}

pub const ORDERS: [Order; 2] = [Order::Fifo, Order::LastWokenFirst];

struct Runnable(usize, Arc<Mutex<VecDeque<usize>>>);

impl Wake for Runnable {
    fn wake(self: Arc<Self>) {
        let mut queue = self.1.lock().unwrap();
        if !queue.contains(&self.0) {
            queue.push_back(self.0);
        }
    }
}

/// Runs the `jobs` until the first is done. Panics if they all wait before that. Returns how many
/// times the others were polled.
pub fn run(order: Order, jobs: Vec<Job<'_>>) -> usize {
    let mut jobs = Vec::from_iter(jobs.into_iter().map(Some));
    let queue = Arc::new(Mutex::new(VecDeque::from_iter(0..jobs.len())));
    let waker = |index| Waker::from(Arc::new(Runnable(index, Arc::clone(&queue))));
    let wakers = Vec::from_iter((0..jobs.len()).map(waker));
    let (mut jumped, mut polls) = (false, 0);
    while jobs[0].is_some() {
        let next = queue.lock().unwrap().pop_front();
        let index = next.expect("every task is waiting");
        polls += usize::from(index != 0);
        let waiting = queue.lock().unwrap().len();
        let context = &mut Context::from_waker(&wakers[index]);
        jobs[index].take_if(|job| job.as_mut().poll(context).is_ready());
        // Never twice in a row, or two tasks could keep the rest from running.
        let mut queue = queue.lock().unwrap();
        let last_woken = (waiting..queue.len()).rfind(|&at| queue[at] != index);
        let jumper = last_woken.filter(|_| order == Order::LastWokenFirst && !jumped);
        jumped = jumper.is_some();
        if let Some(jumper) = jumper.and_then(|at| queue.remove(at)) {
            queue.push_front(jumper);
        }
    }
    polls
}
