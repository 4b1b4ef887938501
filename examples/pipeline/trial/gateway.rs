//! The epoll thread, which turns bytes from many connections into orders.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

const FRAME: usize = 16;

pub struct Order {
    pub id: u64,
    /// When it should have been sent, from the start of the run.
    pub due: Duration,
    /// Filled in by a worker.
    pub price: u64,
}

impl Order {
    /// The frame that ends a run.
    pub const END: [u8; FRAME] = [0xff; FRAME];

    pub fn encode(self) -> [u8; FRAME] {
        (self.due.as_nanos() << 64 | u128::from(self.id)).to_le_bytes()
    }

    fn decode(frame: [u8; FRAME]) -> Self {
        let both = u128::from_le_bytes(frame);
        Self {
            id: both as u64,
            due: Duration::from_nanos((both >> 64) as u64),
            price: 0,
        }
    }
}

pub struct Gateway {
    poll: Poll,
    /// Each with the bytes of an order that has arrived in part.
    connections: Vec<(TcpStream, Vec<u8>)>,
}

impl Gateway {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            connections: Vec::new(),
        })
    }

    pub fn add(&mut self, connection: std::net::TcpStream) -> io::Result<()> {
        connection.set_nonblocking(true)?;
        let (mut connection, token) = (
            TcpStream::from_std(connection),
            Token(self.connections.len()),
        );
        self.poll
            .registry()
            .register(&mut connection, token, Interest::READABLE)?;
        self.connections.push((connection, Vec::new()));
        Ok(())
    }

    /// Passes each order to `forward`, until the run ends.
    pub fn run(&mut self, forward: impl Fn(Order)) -> io::Result<()> {
        let mut events = Events::with_capacity(256);
        loop {
            match self.poll.poll(&mut events, None) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled?,
            }
            for event in &events {
                let (connection, received) = &mut self.connections[event.token().0];
                read_available(connection, received)?;
                let frames = (received.chunks_exact(FRAME))
                    .map(|frame| <[u8; FRAME]>::try_from(frame).expect("it is exact"));
                let (whole, ended) = (
                    frames.len() * FRAME,
                    frames.clone().next_back() == Some(Order::END),
                );
                let orders = frames.filter(|&frame| frame != Order::END);
                orders.for_each(|frame| forward(Order::decode(frame)));
                received.drain(..whole);
                if ended {
                    return Ok(());
                }
            }
        }
    }
}

fn read_available(connection: &mut TcpStream, received: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let count = match connection.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            count => count?,
        };
        received.extend(&buffer[..count]);
        // On a stream socket a short read has taken all there is, as epoll(7) says.
        if count < buffer.len() {
            return Ok(());
        }
    }
}
