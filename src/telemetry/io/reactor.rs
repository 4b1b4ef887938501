//! The event loop. Each turn does a bounded share of every kind of work, so none starves another.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, iter, mem};

use super::clients::Clients;
use super::connection::Connection;
use super::listener::{Listener, Protocol};
use super::scrapers::Scrapers;
use crate::channel::Sender;
use crate::sys::event::{Epoll, Event, Events, Interest, TimerFd};
use crate::sys::net;
use crate::telemetry::handle::ServerState;
use crate::telemetry::message::Message;
use crate::telemetry::metrics::Interval;
use crate::telemetry::wire::json::{self, Line};
use crate::telemetry::{Builder, ClientId, Request};

/// Messages delivered in one turn.
const BATCH: usize = 256;
/// How long the thread waits for more messages before it asks to be woken. A sender that is back
/// within this time, such as a 1 kHz loop, makes no system call.
const LINGER: Duration = Duration::from_millis(2);
/// How long the listeners are ignored when a connection cannot be accepted.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long shutdown waits for clients to take what is left.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(250);

// Epoll tokens. Those of connections count up from 1 and are never reused, so an event for a
// closed connection finds nothing.
const MAIL: u64 = u64::MAX;
const SNAPSHOT_DUE: u64 = MAIL - 1;
const PAUSE_OVER: u64 = MAIL - 2;
const FIRST_LISTENER: u64 = 1 << 63;

pub(crate) struct Reactor {
    shared: Arc<ServerState>,
    epoll: Arc<Epoll>,
    listeners: Vec<Listener>,
    socket_buffer: Option<usize>,
    pause: TimerFd,
    last_token: u64,
    clients: Clients,
    scrapers: Scrapers,
    snapshots: Snapshots,
    /// The count of dropped messages that clients were last told.
    reported_drops: u64,
}

/// The timer runs only while there are clients, so that an unwatched program is never woken.
struct Snapshots {
    timer: TimerFd,
    period: Duration,
    running: bool,
    previous: Instant,
}

impl Snapshots {
    fn run_if(&mut self, wanted: bool) {
        match (mem::replace(&mut self.running, wanted), wanted) {
            (false, true) => self.timer.arm_every(self.period),
            (true, false) => self.timer.disarm(),
            _ => {}
        }
    }
}

impl Reactor {
    pub(crate) fn new(
        settings: &Builder,
        shared: Arc<ServerState>,
        listeners: Vec<Listener>,
        requests: Sender<Request>,
    ) -> io::Result<Self> {
        let (epoll, timer, pause) = (Epoll::new()?, TimerFd::new()?, TimerFd::new()?);
        epoll.add(&shared.mail, MAIL, Interest::IN)?;
        epoll.add(&timer, SNAPSHOT_DUE, Interest::IN)?;
        epoll.add(&pause, PAUSE_OVER, Interest::IN)?;
        for (listener, token) in listeners.iter().zip(FIRST_LISTENER..) {
            epoll.add(&listener.socket, token, Interest::IN)?;
        }
        Ok(Self {
            epoll: Arc::new(epoll),
            listeners,
            socket_buffer: settings.socket_buffer,
            pause,
            last_token: 0,
            clients: Clients::new(settings, Arc::clone(&shared), requests),
            scrapers: Scrapers::new(settings.max_clients, Arc::clone(&shared)),
            snapshots: Snapshots {
                timer,
                period: settings.snapshot_interval,
                running: false,
                previous: Instant::now(),
            },
            reported_drops: 0,
            shared,
        })
    }

    pub(crate) fn run(mut self) -> io::Result<()> {
        let mut events = Events::with_capacity(BATCH);
        let served = self.serve(&mut events);
        // After an error it is still open.
        self.shared.mailbox.queue.close();
        served.and_then(|()| self.shut_down(&mut events))
    }

    fn serve(&mut self, events: &mut Events) -> io::Result<()> {
        while !self.shared.mailbox.queue.is_closed() {
            let delivered = self.deliver_mail();
            self.flush();
            self.snapshots.run_if(!self.clients.is_empty());
            let timeout = match delivered {
                0 if self.shared.mailbox.may_sleep(self.reported_drops) => None,
                1..BATCH => Some(LINGER),
                _ => Some(Duration::ZERO),
            };
            self.epoll.wait(events, timeout)?;
            self.shared.mailbox.doorbell.awake();
            events.iter().try_for_each(|event| self.dispatch(event))?;
        }
        Ok(())
    }

    /// Sends what is left in the closed queue, and a last snapshot.
    fn shut_down(&mut self, events: &mut Events) -> io::Result<()> {
        self.watch_listeners(false)?;
        self.listeners.clear();
        self.snapshots.run_if(false);
        self.pause.disarm();
        while self.deliver_mail() > 0 {
            self.flush();
        }
        self.send_snapshot();
        let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        loop {
            self.flush();
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || !(self.clients.have_backlog() || self.scrapers.have_backlog()) {
                return Ok(());
            }
            self.epoll.wait(events, Some(left))?;
            events.iter().try_for_each(|event| self.dispatch(event))?;
        }
    }

    fn dispatch(&mut self, event: Event) -> io::Result<()> {
        match event.token {
            MAIL => drop(self.shared.mail.take()),
            SNAPSHOT_DUE => {
                self.snapshots.timer.take();
                self.send_snapshot();
            }
            PAUSE_OVER => {
                self.pause.disarm();
                self.watch_listeners(true)?;
            }
            token @ FIRST_LISTENER.. => self.accept((token - FIRST_LISTENER) as usize)?,
            _ => {
                self.clients.ready(event);
                self.scrapers.ready(event);
            }
        }
        Ok(())
    }

    fn flush(&mut self) {
        self.clients.flush();
        self.scrapers.flush();
    }

    /// Takes one connection a turn, so that a burst of them cannot outrun their own hang-ups.
    fn accept(&mut self, listener: usize) -> io::Result<()> {
        let listener = &self.listeners[listener];
        let token = self.last_token + 1;
        let socket = listener.accept(self.socket_buffer);
        match socket.and_then(|socket| Connection::new(socket, &self.epoll, token)) {
            Ok(connection) => {
                self.last_token = token;
                match listener.protocol {
                    Protocol::JsonLines => self.clients.admit(ClientId(token), connection),
                    Protocol::Http => self.scrapers.admit(token, connection),
                }
            }
            Err(error) if net::concerns_one_connection(&error) => {}
            // Most likely out of descriptors. The listener stays readable, and would spin the loop.
            Err(_) => {
                self.watch_listeners(false)?;
                self.pause.arm_every(ACCEPT_PAUSE);
            }
        }
        Ok(())
    }

    fn watch_listeners(&self, watch: bool) -> io::Result<()> {
        // `ET` alone asks for nothing.
        let interest = if watch { Interest::IN } else { Interest::ET };
        let mut listeners = self.listeners.iter().zip(FIRST_LISTENER..);
        listeners.try_for_each(|(it, token)| self.epoll.modify(&it.socket, token, interest))
    }

    /// Hands a batch of messages to their clients, and returns its size.
    fn deliver_mail(&mut self) -> usize {
        let mut delivered = 0;
        let mail = iter::from_fn(|| self.shared.mailbox.queue.pop().ok());
        for Message { to, time, text } in mail.take(BATCH) {
            let text = text.as_str();
            match to {
                None => self.clients.broadcast(Line::Event { time, text }),
                Some(client) if self.clients.send(client, Line::Reply { time, text }) => {}
                Some(_) => self.shared.own.replies_undelivered.increment(),
            }
            delivered += 1;
        }
        let stats = self.shared.own.read();
        if mem::replace(&mut self.reported_drops, stats.messages_dropped) != self.reported_drops {
            self.clients.broadcast(Line::Drops(stats));
        }
        delivered
    }

    fn send_snapshot(&mut self) {
        if self.clients.is_empty() {
            return;
        }
        let now = Instant::now();
        self.clients.broadcast(Line::Snapshot {
            time: json::now(),
            interval: now - mem::replace(&mut self.snapshots.previous, now),
            readings: &self.shared.registry.read(Interval::End),
        });
    }
}
