//! No receiver sleeps through a message or the disconnection. Loom would report a deadlock.

use loom::future::block_on;

use super::*;
use crate::broadcast::RecvError;
use crate::models::Depth::TwoPreemptions;

#[test]
fn a_send_wakes_a_thread() {
    let outcomes = run(TwoPreemptions, (1, 1, 1), |sender, receiver| {
        in_turns(|| drop(receiver.latest()));
        let sends = spawn_sends(sender, &[2]);
        let got = receiver.recv().unwrap().0;
        sends.join().unwrap();
        got
    });
    assert_eq!(outcomes, [2].into());
}

#[test]
fn the_last_sender_wakes_a_task() {
    let outcomes = explore(TwoPreemptions, || {
        let (sender, mut receiver) = in_turns(|| broadcast::with_slack::<()>(1, 0));
        let hangs_up = thread::spawn(|| drop(sender));
        let error = block_on(receiver.recv_async()).err();
        hangs_up.join().unwrap();
        error == Some(RecvError::Disconnected)
    });
    assert_eq!(outcomes, [true].into());
}
