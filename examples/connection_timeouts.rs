//! A `poll` loop that closes idle connections, with `Timers` as one more descriptor in it.
//!
//! Three clients on the loopback interface talk for different lengths of time and then fall silent
//! or hang up. Run it with `cargo run --example connection_timeouts`.

#[cfg(not(all(target_os = "linux", feature = "timer")))]
fn main() {
    println!("This example needs Linux and the `timer` feature.");
}

#[cfg(all(target_os = "linux", feature = "timer"))]
fn main() -> std::io::Result<()> {
    server::run()
}

#[cfg(all(target_os = "linux", feature = "timer"))]
mod server {
    use std::collections::HashMap;
    use std::io::{self, Read, Write};
    use std::net::{SocketAddr, TcpListener, TcpStream};
    use std::os::fd::{AsRawFd, RawFd};
    use std::thread;
    use std::time::{Duration, Instant};

    use hazq::timer::{Entry, Timers};

    const IDLE_LIMIT: Duration = Duration::from_millis(100);

    /// How many messages each client sends, and whether it then hangs up.
    const CLIENTS: [(u32, bool); 3] = [(0, false), (4, true), (8, false)];

    struct Connection {
        stream: TcpStream,
        peer: SocketAddr,
        timeout: Entry<RawFd>,
    }

    pub fn run() -> io::Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        let clients = CLIENTS.map(|habits| thread::spawn(move || client(address, habits)));

        let (timers, start) = (Timers::new()?, Instant::now());
        let log = |peer, event| println!("{:4} ms  {peer} {event}", start.elapsed().as_millis());
        let (mut connections, mut accepted) = (HashMap::new(), 0);
        while accepted < CLIENTS.len() || !connections.is_empty() {
            let fixed = [listener.as_raw_fd(), timers.as_raw_fd()];
            let fd = next_readable(fixed.into_iter().chain(connections.keys().copied()))?;
            if fd == listener.as_raw_fd() {
                let (stream, peer) = listener.accept()?;
                let fd = stream.as_raw_fd();
                let timeout = timers.schedule_after(IDLE_LIMIT, fd)?;
                connections.insert(
                    fd,
                    Connection {
                        stream,
                        peer,
                        timeout,
                    },
                );
                accepted += 1;
                log(peer, "connected");
            } else if fd == timers.as_raw_fd() {
                while let Some(idle) = timers.pop_due() {
                    let closed = connections
                        .remove(&idle)
                        .expect("a timeout has a connection");
                    log(closed.peer, "timed out");
                }
            } else if let Some(connection) = connections.get_mut(&fd) {
                if matches!(connection.stream.read(&mut [0; 1024]), Ok(1..)) {
                    // One compare-and-swap: cheap enough to do for every message.
                    connection.timeout.reschedule_after(IDLE_LIMIT);
                } else {
                    connection.timeout.cancel();
                    log(connection.peer, "hung up");
                    connections.remove(&fd);
                }
            }
        }
        clients
            .into_iter()
            .try_for_each(|client| client.join().unwrap())
    }

    fn client(server: SocketAddr, (messages, hangs_up): (u32, bool)) -> io::Result<()> {
        let mut stream = TcpStream::connect(server)?;
        for _ in 0..messages {
            thread::sleep(IDLE_LIMIT / 3);
            stream.write_all(b"still here\n")?;
        }
        if !hangs_up {
            stream.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }

    /// Blocks until one of `fds` is readable. A real server would have mio or tokio do this.
    fn next_readable(fds: impl Iterator<Item = RawFd>) -> io::Result<RawFd> {
        let (events, revents) = (libc::POLLIN, 0);
        let mut requests = Vec::from_iter(fds.map(|fd| libc::pollfd {
            fd,
            events,
            revents,
        }));
        // SAFETY: the pointer and the length describe `requests`.
        unsafe { libc::poll(requests.as_mut_ptr(), requests.len() as _, -1) };
        let ready = requests.iter().find(|request| request.revents != 0);
        ready
            .map(|request| request.fd)
            .ok_or_else(io::Error::last_os_error)
    }
}
