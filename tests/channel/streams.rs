//! `Stream` and `Sink`.

use std::future::poll_fn;
use std::pin::Pin;
use std::thread;

use futures_core::FusedStream;
use futures_lite::{StreamExt, future::block_on};
use futures_sink::Sink;
use hazq::channel::*;

use crate::common::watchdog;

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
