//! The load: orders sent over loopback connections.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use hazq::rt::ThreadConfig;
use hazq::telemetry::Counter;

use super::gateway::{Gateway, Order};

const CONNECTIONS: usize = 1000;
/// At saturation: orders in one write, so that the sender is not the bottleneck.
const BURST: u64 = 32;
/// At saturation: the most orders under way, which bounds the queues.
const WINDOW: u64 = 20_000;

#[derive(Clone, Copy)]
pub struct Load {
    pub length: Duration,
    pub pace: Pace,
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// On a fixed schedule, however far behind the pipeline is.
    PerSecond(f64),
    /// As fast as the pipeline finishes them.
    Saturating,
}

/// Both ends of every connection.
pub struct Traders {
    pub connections: Vec<TcpStream>,
    pub gateway: Gateway,
}

impl Traders {
    pub fn connect() -> io::Result<Self> {
        raise_descriptor_limit();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (mut connections, mut gateway) = (Vec::new(), Gateway::new()?);
        for _ in 0..CONNECTIONS {
            let connection = TcpStream::connect(listener.local_addr()?)?;
            connection.set_nodelay(true)?;
            connections.push(connection);
            gateway.add(listener.accept()?.0)?;
        }
        Ok(Self {
            connections,
            gateway,
        })
    }
}

/// Sends the load, then waits until the pipeline has finished it.
pub fn trade(
    connections: &[TcpStream],
    load: Load,
    start: Instant,
    done: &Counter,
) -> io::Result<()> {
    ThreadConfig::new().timer_slack(Duration::ZERO).apply()?;
    let rest_until_done = |orders| {
        while done.get() < orders {
            thread::sleep(Duration::from_micros(200));
        }
    };
    let (mut sent, mut bytes) = (0u64, Vec::new());
    for mut connection in connections.iter().cycle() {
        let (due, count) = match load.pace {
            Pace::PerSecond(rate) => (Duration::from_secs_f64(sent as f64 / rate), 1),
            Pace::Saturating => {
                rest_until_done(sent.saturating_sub(WINDOW));
                (start.elapsed(), BURST)
            }
        };
        if due >= load.length {
            break;
        }
        thread::sleep(due.saturating_sub(start.elapsed()));
        bytes.clear();
        bytes.extend((sent..sent + count).flat_map(|id| Order { id, due, price: 0 }.encode()));
        connection.write_all(&bytes)?;
        sent += count;
    }
    rest_until_done(sent);
    (&connections[0]).write_all(&Order::END)
}

/// The usual soft limit is 1,024. If it cannot be raised, connecting reports that.
fn raise_descriptor_limit() {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` outlives both calls.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
