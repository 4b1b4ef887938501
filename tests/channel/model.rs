//! Random sequences of operations, against a `VecDeque`.

use std::collections::VecDeque;
use std::task::Poll;

use hazq::channel::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::task::Task;

#[derive(Clone, Debug)]
enum Operation {
    Send(usize),
    Receive(usize),
    /// Starts a receiving task, if it would have to wait.
    Wait,
    DropTask(usize),
    RunWokenTasks,
    CloneSender,
    DropSender,
}

fn operation() -> impl Strategy<Value = Operation> {
    let count = || prop_oneof![4 => 1..4_usize, 1 => 1..300_usize];
    prop_oneof![
        8 => count().prop_map(Operation::Send),
        8 => count().prop_map(Operation::Receive),
        12 => Just(Operation::Wait),
        4 => any::<usize>().prop_map(Operation::DropTask),
        4 => Just(Operation::RunWokenTasks),
        2 => Just(Operation::CloneSender),
        1 => Just(Operation::DropSender),
    ]
}

fn check(capacity: Option<usize>, operations: Vec<Operation>) {
    let (sender, receiver) = capacity.map_or_else(unbounded, bounded);
    let mut senders = vec![sender];
    let mut tasks = Vec::new();
    let mut model = VecDeque::new();
    let mut numbers = 0_u32..;
    for operation in operations {
        let connected = !senders.is_empty();
        let has_rivals = connected && tasks.len() > 1;
        let vacant = match connected {
            true => TryRecvError::Empty,
            false => TryRecvError::Disconnected,
        };
        match operation {
            Operation::Send(count) if connected => {
                for number in numbers.by_ref().take(count) {
                    let sent = senders[count % senders.len()].try_send(number);
                    if capacity == Some(model.len()) {
                        assert_eq!(sent, Err(TrySendError::Full(number)));
                    } else {
                        assert_eq!(sent, Ok(()));
                        model.push_back(number);
                    }
                }
            }
            Operation::Receive(count) => {
                for _ in 0..count {
                    assert_eq!(receiver.try_recv(), model.pop_front().ok_or(vacant));
                }
            }
            Operation::Wait if connected && model.is_empty() => {
                tasks.push(Task::pending(receiver.recv_async()));
            }
            Operation::DropTask(index) if !tasks.is_empty() => {
                tasks.swap_remove(index % tasks.len());
            }
            Operation::RunWokenTasks => tasks.retain_mut(|task| {
                if !task.is_woken() {
                    return true;
                }
                let polled = task.poll();
                // One that holds back for an overtaken task looks again by itself.
                if has_rivals && polled.is_pending() && task.is_woken() {
                    return true;
                }
                let expected = match model.pop_front() {
                    None if connected => Poll::Pending,
                    message => Poll::Ready(message.ok_or(RecvError)),
                };
                assert_eq!(polled, expected);
                expected.is_pending()
            }),
            Operation::CloneSender => senders.extend(senders.first().cloned()),
            Operation::DropSender => drop(senders.pop()),
            _ => {}
        }
        assert_eq!(receiver.len(), model.len());
        assert_eq!(receiver.is_empty(), model.is_empty());
        assert_eq!(receiver.is_full(), capacity == Some(model.len()));
        let owed = match senders.is_empty() {
            true => tasks.len(),
            false => tasks.len().min(model.len()),
        };
        assert!(tasks.iter().filter(|task| task.is_woken()).count() >= owed);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_channel_behaves_like_a_deque(
        capacity in prop::option::of(prop_oneof![1..5_usize, 1..400_usize]),
        operations in prop::collection::vec(operation(), 0..200),
    ) {
        check(capacity, operations);
    }
}
