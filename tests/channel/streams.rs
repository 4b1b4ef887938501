//! `Stream` and `Sink`.

use std::future::poll_fn;
use std::pin::Pin;
use std::thread;

use futures_core::{FusedFuture, FusedStream};
use futures_lite::{StreamExt, future::block_on};
use futures_sink::Sink;
use hazq::channel::*;

use crate::task::Task;
use common::watchdog;

async fn feed<T>(sink: &mut SendSink<'_, T>, message: T) -> Result<(), SendError<T>> {
    poll_fn(|context| Pin::new(&mut *sink).poll_ready(context)).await?;
    Pin::new(sink).start_send(message)
}

async fn close<T>(sink: &mut SendSink<'_, T>) -> Result<(), SendError<T>> {
    poll_fn(|context| Pin::new(&mut *sink).poll_close(context)).await
}

#[test]
fn a_sink_feeds_a_stream() {
    let _watchdog = watchdog();
    for (sender, receiver) in [unbounded(), bounded(0), bounded(2)] {
        let mut sink = sender.into_sink();
        thread::spawn(move || {
            (0..1000).for_each(|number| block_on(feed(&mut sink, number)).unwrap());
            block_on(close(&mut sink)).unwrap();
        });
        let mut stream = receiver.into_stream();
        assert!(!stream.is_terminated());
        let received: Vec<_> = block_on((&mut stream).collect());
        assert!(received.into_iter().eq(0..1000));
        assert!(stream.is_terminated() && block_on(stream.next()).is_none());
    }
}

#[test]
fn a_sink_hands_back_what_it_could_not_send() {
    let (sender, receiver) = bounded(1);
    let mut sink = sender.sink();
    assert_eq!(block_on(feed(&mut sink, 1)), Ok(()));
    drop(receiver);
    assert_eq!(block_on(close(&mut sink)), Err(SendError(1)));
}

#[test]
fn an_idle_stream_keeps_no_message_from_another() {
    for (sender, receiver) in [unbounded(), bounded(0), bounded(1), bounded(16)] {
        let [mut idle, mut busy] = [(); 2].map(|()| receiver.stream());
        drop(Task::pending(idle.next()));
        for number in 0..3 {
            let next = Task::pending(busy.next());
            sender.try_send(number).unwrap();
            assert_eq!(next.finish(), Some(number));
            // It has lost a message, and still no future defers to it.
            drop(Task::pending(idle.next()));
        }
        let future = Task::pending(receiver.recv_async());
        sender.try_send(9).unwrap();
        assert_eq!(future.finish(), Ok(9));
    }
}

#[test]
fn an_idle_sink_keeps_no_room_from_another() {
    let (sender, receiver) = crate::full(0);
    let mut idle = sender.sink();
    block_on(feed(&mut idle, 1)).unwrap();
    drop(Task::pending(Box::pin(feed(&mut idle, 2))));
    let sending = Task::pending(sender.send_async(3));
    assert_eq!(receiver.recv(), Ok(0));
    assert_eq!(sending.finish(), Ok(()));
}

#[test]
fn closing_a_sink_gives_up_its_sender() {
    let (sender, receiver) = unbounded();
    let mut borrowed = sender.sink();
    block_on(close(&mut borrowed)).unwrap();
    assert_eq!(block_on(feed(&mut borrowed, 0)), Err(SendError(0)));
    drop(borrowed);

    let first = sender.into_sink();
    let mut sinks = [first.clone(), first];
    for (number, sink) in (1..).zip(&mut sinks) {
        assert!(!receiver.is_disconnected());
        block_on(feed(sink, number)).unwrap();
        assert_eq!([block_on(close(sink)), block_on(close(sink))], [Ok(()); 2]);
        assert_eq!(block_on(feed(sink, 9)), Err(SendError(9)));
        assert!(sink.clone().is_disconnected());
    }
    assert!(receiver.iter().eq([1, 2]));
}

#[test]
fn futures_streams_and_sinks_describe_their_channel() {
    let (sender, receiver) = crate::full(1);
    macro_rules! check {
        ($($it:expr),*) => {$(
            let it = $it;
            assert_eq!((it.len(), it.capacity()), (1, Some(1)));
            assert!(it.is_full() && !it.is_empty() && !it.is_disconnected());
        )*};
    }
    let (sink, stream) = (sender.sink(), receiver.stream());
    check!(sender.send_async(2), receiver.recv_async(), &sink, &stream);
    assert!(sink.same_channel(&sink.clone()) && sink.sender().same_channel(&sender));
    assert!(stream.same_channel(&stream.clone()));
    assert!(!stream.same_channel(&never().into_stream()));
}

#[test]
fn a_future_is_terminated_once_it_has_completed() {
    let (sender, receiver) = unbounded();
    let mut batch = Vec::new();
    let mut sending = sender.send_async(1);
    let mut receiving = receiver.recv_async();
    let mut batching = receiver.recv_batch_async(&mut batch, 2);
    assert!(!sending.is_terminated() && !receiving.is_terminated());
    assert_eq!(block_on(&mut sending), Ok(()));
    assert_eq!(block_on(&mut receiving), Ok(1));
    sender.close();
    // Or `select!` would never report the disconnection.
    assert!(!batching.is_terminated());
    assert_eq!(block_on(&mut batching), Err(RecvError));
    assert!(sending.is_terminated() && receiving.is_terminated() && batching.is_terminated());
}
