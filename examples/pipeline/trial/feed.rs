//! The debug feed, and the monitoring client at its other end.

use std::fmt;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use hazq::telemetry::{Histogram, Server};
use tempfile::TempDir;

/// How the publisher gets a debug line to the monitor.
#[derive(Clone, Copy)]
pub enum Writes {
    Blocking,
    Telemetry,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Monitor {
    Absent,
    Prompt,
    /// Stops reading for the middle half of the run, like a paused terminal.
    Stalling,
}

pub enum Feed {
    Blocking {
        socket: Option<UnixStream>,
        line: Vec<u8>,
    },
    Telemetry {
        server: Server,
        _folder: TempDir,
    },
}

impl Feed {
    /// Returns the feed, and the monitor's end of it if there is a monitor.
    pub fn open(writes: Writes, monitor: Monitor) -> io::Result<(Self, Option<UnixStream>)> {
        let watched = monitor != Monitor::Absent;
        Ok(match writes {
            Writes::Blocking => {
                let (socket, theirs) = watched.then(UnixStream::pair).transpose()?.unzip();
                (
                    Self::Blocking {
                        socket,
                        line: Vec::new(),
                    },
                    theirs,
                )
            }
            Writes::Telemetry => {
                let folder = tempfile::tempdir()?;
                let path = folder.path().join("debug.sock");
                let server = Server::builder().unix(&path).build()?;
                let theirs = watched.then(|| UnixStream::connect(path)).transpose()?;
                if let Some(theirs) = &theirs {
                    // After the greeting, the monitor gets every event.
                    BufReader::new(theirs).read_line(&mut String::new())?;
                }
                (
                    Self::Telemetry {
                        server,
                        _folder: folder,
                    },
                    theirs,
                )
            }
        })
    }

    /// A histogram, which a telemetry feed also shows in its snapshots.
    pub fn histogram(&self, name: &str) -> io::Result<Histogram> {
        match self {
            Self::Blocking { .. } => Ok(Histogram::new()),
            Self::Telemetry { server, .. } => server.histogram(name),
        }
    }

    pub fn publish(&mut self, text: fmt::Arguments<'_>) -> io::Result<()> {
        match self {
            Self::Blocking { socket: None, .. } => Ok(()),
            Self::Blocking {
                socket: Some(socket),
                line,
            } => {
                line.clear();
                writeln!(line, "{text}")?;
                socket.write_all(line)
            }
            Self::Telemetry { server, .. } => {
                // A dropped line is counted, and the monitor is told.
                let _ = server.event(text);
                Ok(())
            }
        }
    }
}

impl Monitor {
    /// Reads until the feed closes, and returns how many orders it saw filled.
    pub fn watch(self, feed: UnixStream, start: Instant, run_length: Duration) -> io::Result<u64> {
        let (mut feed, mut line) = (BufReader::with_capacity(64 << 10, feed), String::new());
        let (mut will_stall, mut seen) = (self == Self::Stalling, 0);
        while feed.read_line(&mut line)? > 0 {
            seen += u64::from(line.contains("filled at"));
            line.clear();
            if will_stall && start.elapsed() > run_length / 4 {
                will_stall = false;
                thread::sleep(run_length / 2);
            }
        }
        Ok(seen)
    }
}
