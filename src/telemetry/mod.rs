//! Metrics, and a debug server that never blocks the threads that it watches.
//!
//! Threads record to [`Counter`]s, [`Gauge`]s and [`Histogram`]s, and send events and replies
//! through a bounded lock-free queue. One I/O thread does everything that can be slow: it serves
//! JSON lines on a Unix socket or TCP, and Prometheus text over HTTP. When the queue is full a
//! message is dropped and counted; when a client falls behind it is disconnected and counted.
//!
//! ```
//! use std::io::{BufRead, BufReader};
//! use std::net::TcpStream;
//! use std::time::Duration;
//!
//! let server = hazq::telemetry::Server::builder().tcp(0).build()?;
//! let latency = server.histogram("order_latency")?;
//!
//! // What `nc 127.0.0.1 PORT` would show.
//! let mut lines = BufReader::new(TcpStream::connect(server.tcp_addr().unwrap())?).lines();
//! assert!(lines.next().unwrap()?.starts_with(r#"{"type":"hello""#));
//!
//! latency.record(Duration::from_micros(12));
//! server.event(format_args!("order {} filled", 7))?;
//! assert!(lines.any(|line| line.unwrap().contains(r#""text":"order 7 filled""#)));
//! # Ok::<(), std::io::Error>(())
//! ```

// | File | Job |
// |---|---|
// | `builder`, `server`, `handle`, `message`, `stats` | the public types |
// | `metrics` | recording, and the registry of names |
// | `attach` | a scheduler's figures as metrics |
// | `mailbox` | the queue to the I/O thread, and waking it |
// | `io` | that thread: its event loop and its sockets |
// | `wire` | JSON lines, HTTP and Prometheus text |

mod attach;
mod builder;
mod handle;
mod io;
pub(crate) mod mailbox;
mod message;
mod metrics;
mod server;
mod stats;
mod wire;

pub use builder::Builder;
pub use handle::Telemetry;
pub use message::{ClientId, Dropped, MAX_MESSAGE_LEN, Request};
pub use metrics::{Counter, Gauge, Histogram, Metric, Summary};
pub use server::Server;
pub use stats::Stats;

use crate::rt::invalid;
