//! A forked child has none of its parent's threads.

use std::time::Duration;

use futures_lite::future::block_on;
use hazq::channel::after;

use crate::task::Task;
use common::{in_forked_child, isolated};

#[test]
fn a_task_in_a_child_is_woken_by_a_timer_channel() {
    isolated(|| {
        let distant = after(Duration::from_secs(3600));
        let _keeps_the_parents_thread_alive = Task::pending(distant.recv_async());
        let soon = after(Duration::from_millis(200));
        in_forked_child(|| assert!(block_on(soon.recv_async()).is_ok()));
    });
}
