//! The connections that read JSON lines and send requests.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use super::connection::{Connection, READ_SIZE};
use crate::channel::Sender;
use crate::sys::event::Interest;
use crate::telemetry::handle::ServerState;
use crate::telemetry::wire::json::Line;
use crate::telemetry::wire::lines::{BadLine, Splitter};
use crate::telemetry::{ClientId, Request};

struct Client {
    connection: Connection,
    splitter: Splitter,
}

pub(super) struct Clients {
    shared: Arc<ServerState>,
    connected: BTreeMap<ClientId, Client>,
    requests: Sender<Request>,
    /// The length of the latest snapshot. It is allowed on top of the mark, so that a program with
    /// many metrics does not lose clients that keep up.
    snapshot_len: usize,
    /// The line being sent.
    encoded: String,
}

impl Clients {
    pub(super) fn new(shared: Arc<ServerState>, requests: Sender<Request>) -> Self {
        Self {
            shared,
            connected: BTreeMap::new(),
            requests,
            snapshot_len: 0,
            encoded: String::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.connected.is_empty()
    }

    pub(super) fn have_backlog(&self) -> bool {
        let mut clients = self.connected.values();
        clients.any(|client| client.connection.backlog() > 0)
    }

    pub(super) fn admit(&mut self, id: ClientId, connection: Connection) {
        let limit = self.shared.settings.max_clients;
        // A client that stopped sending earlier closes without a sign. Look for such ones early,
        // since the answer takes a round trip.
        if self.connected.len() >= limit / 2 {
            let finished = (self.connected.iter()).filter(|(_, it)| !it.connection.is_reading());
            for id in Vec::from_iter(finished.map(|(&id, _)| id)) {
                self.probe(id);
            }
        }
        if self.connected.len() >= limit {
            self.shared.own.clients_refused.increment();
            let reason = format!("too many clients: the limit is {limit}");
            return connection.close_with(&Line::Error(&reason).to_string());
        }
        let splitter = Splitter::new(self.shared.settings.max_request_len);
        self.connected.insert(
            id,
            Client {
                connection,
                splitter,
            },
        );
        self.publish_count();
        self.send(id, Line::Hello(id));
    }

    pub(super) fn ready(&mut self, id: ClientId, event: Interest) {
        let mut buffer = [0; READ_SIZE];
        let Some(client) = self.connected.get_mut(&id) else {
            return;
        };
        let Some(received) = client.connection.ready(event, &mut buffer) else {
            return;
        };
        let ended = received.is_empty();
        for line in client.splitter.feed(if ended { b"\n" } else { received }) {
            if self.connected.contains_key(&id) {
                self.take_request(id, line);
            }
        }
        if ended {
            self.probe(id);
        }
    }

    /// Over TCP, only a write tells a peer that has gone from one that is still reading.
    fn probe(&mut self, id: ClientId) {
        self.send(id, Line::Drops(self.shared.own.read()));
    }

    fn take_request(&mut self, client: ClientId, line: Result<String, BadLine>) {
        let is_http = line == Err(BadLine::Http);
        let reason = match line.map(|line| self.requests.try_send(Request { client, line })) {
            Ok(Ok(())) => return,
            Ok(Err(_)) => "too many requests are waiting for the program",
            Err(BadLine::TooLong) => &format!(
                "request too long: the limit is {} bytes",
                self.shared.settings.max_request_len
            ),
            Err(BadLine::NotUtf8) => "request is not UTF-8",
            Err(BadLine::Http) => "this port serves JSON lines, not HTTP",
        };
        self.shared.own.requests_refused.increment();
        if !is_http {
            self.send(client, Line::Error(reason));
        } else if let Some(Client { connection, .. }) = self.connected.remove(&client) {
            connection.close_with(&Line::Error(reason).to_string());
        }
    }

    /// Queues a line for one client, and says whether that client is there to take it.
    pub(super) fn send(&mut self, id: ClientId, line: Line<'_>) -> bool {
        let allowance = self.encode(line);
        let Some(Client { connection, .. }) = self.connected.get_mut(&id) else {
            return false;
        };
        if offer(connection, &self.encoded, allowance, &self.shared) {
            return connection.is_writing();
        }
        self.connected.remove(&id);
        false
    }

    pub(super) fn broadcast(&mut self, line: Line<'_>) {
        if !self.is_empty() {
            let allowance = self.encode(line);
            self.connected.retain(|_, Client { connection, .. }| {
                offer(connection, &self.encoded, allowance, &self.shared)
            });
        }
    }

    /// Fills `encoded`, and returns the backlog that a client may have before it.
    fn encode(&mut self, line: Line<'_>) -> usize {
        self.encoded.clear();
        write!(self.encoded, "{line}").expect("a String takes any text");
        if matches!(line, Line::Snapshot(..)) {
            self.snapshot_len = self.encoded.len();
        }
        self.shared
            .settings
            .high_water_mark
            .saturating_add(self.snapshot_len)
    }

    /// Writes what has been queued, and forgets the clients that have gone.
    pub(super) fn flush(&mut self) {
        self.connected.retain(|_, client| client.connection.flush());
        self.publish_count();
    }

    fn publish_count(&self) {
        self.shared.own.clients.set(self.connected.len() as f64);
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.shared.own.clients.set(0.0);
    }
}

/// Queues `line`. Returns false, and counts the client as dropped, if it is too far behind.
fn offer(connection: &mut Connection, line: &str, allowance: usize, shared: &ServerState) -> bool {
    if connection.backlog() > allowance {
        connection.write();
    }
    let keeps_up = connection.backlog() <= allowance;
    if keeps_up {
        connection.queue(line);
    } else {
        shared.own.clients_dropped.increment();
    }
    keeps_up
}
