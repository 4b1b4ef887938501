//! One mio loop that waits on a socket, a channel and `Timers` together.
//!
//! The socket and the timers have descriptors. The channel needs none: the loop polls its receive
//! future with a waker that wakes mio. Run it with `cargo run --example event_loop`.

#[cfg(not(all(target_os = "linux", feature = "timer")))]
fn main() {
    println!("This example needs Linux and the `timer` feature.");
}

#[cfg(all(target_os = "linux", feature = "timer"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    event_loop::run()
}

#[cfg(all(target_os = "linux", feature = "timer"))]
mod event_loop {
    use std::error::Error;
    use std::io::{self, ErrorKind};
    use std::net::SocketAddr;
    use std::os::fd::AsRawFd;
    use std::pin::Pin;
    use std::sync::Arc;
    use std::task::{Context, Poll, Wake, Waker};
    use std::thread;
    use std::time::{Duration, Instant};

    use hazq::channel::{self, RecvError, Sender};
    use hazq::timer::Timers;
    use mio::unix::SourceFd;
    use mio::{Events, Interest, Token};

    const SOCKET: Token = Token(0);
    const TIMERS: Token = Token(1);
    const CHANNEL: Token = Token(2);

    const ROUNDS: usize = 3;
    const PAUSE: Duration = Duration::from_millis(30);

    /// Asks the loop to print a note after a delay.
    type Reminder = (Duration, String);

    struct WakeMio(mio::Waker);

    impl Wake for WakeMio {
        fn wake(self: Arc<Self>) {
            self.0.wake().expect("cannot wake the event loop");
        }
    }

    pub fn run() -> Result<(), Box<dyn Error>> {
        let mut poll = mio::Poll::new()?;
        let mut socket = mio::net::UdpSocket::bind(([127, 0, 0, 1], 0).into())?;
        let timers = Timers::new()?;
        let (sender, reminders) = channel::bounded::<Reminder>(16);

        let registry = poll.registry();
        registry.register(&mut socket, SOCKET, Interest::READABLE)?;
        registry.register(
            &mut SourceFd(&timers.as_raw_fd()),
            TIMERS,
            Interest::READABLE,
        )?;
        let waker = Waker::from(Arc::new(WakeMio(mio::Waker::new(registry, CHANNEL)?)));

        let address = socket.local_addr()?;
        let client = thread::spawn(move || client(address, sender));
        let start = Instant::now();
        let log = |event: String| println!("{:4} ms  {event}", start.elapsed().as_millis());

        // The future is kept while the loop sleeps, since dropping it would cancel the wake-up.
        let mut next = Some(reminders.recv_async());
        let (mut events, mut notes_due) = (Events::with_capacity(8), 0);
        loop {
            // Until it is pending, which is when a send will call the waker.
            while let Some(future) = &mut next {
                match Pin::new(future).poll(&mut Context::from_waker(&waker)) {
                    Poll::Ready(Ok((delay, note))) => {
                        log(format!("channel: remind me of {note} in {delay:?}"));
                        timers.schedule_after(delay, note)?;
                        notes_due += 1;
                        next = Some(reminders.recv_async());
                    }
                    Poll::Ready(Err(RecvError)) => next = None,
                    Poll::Pending => break,
                }
            }
            if next.is_none() && notes_due == 0 {
                return Ok(client.join().expect("the client has panicked")?);
            }

            match poll.poll(&mut events, None) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            }
            // mio reports a source once, so each is read until it has no more.
            for event in &events {
                if event.token() == SOCKET {
                    while let Some(text) = receive(&socket)? {
                        log(format!("socket: {text}"));
                    }
                } else if event.token() == TIMERS {
                    while let Some(note) = timers.pop_due() {
                        log(format!("timer: {note}"));
                        notes_due -= 1;
                    }
                }
            }
        }
    }

    fn receive(socket: &mio::net::UdpSocket) -> io::Result<Option<String>> {
        let mut buffer = [0; 1500];
        match socket.recv(&mut buffer) {
            Ok(len) => Ok(Some(String::from_utf8_lossy(&buffer[..len]).into_owned())),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn client(server: SocketAddr, reminders: Sender<Reminder>) -> io::Result<()> {
        let socket = std::net::UdpSocket::bind("127.0.0.1:0")?;
        for round in 1..=ROUNDS {
            socket.send_to(format!("datagram {round}").as_bytes(), server)?;
            thread::sleep(PAUSE);
            let reminder = (PAUSE / 2, format!("note {round}"));
            reminders.send(reminder).map_err(io::Error::other)?;
            thread::sleep(PAUSE);
        }
        Ok(())
    }
}
