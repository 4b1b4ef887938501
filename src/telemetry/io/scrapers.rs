//! The connections that ask for `/metrics`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::connection::{Connection, READ_SIZE};
use crate::sys::event::Interest;
use crate::telemetry::handle::ServerState;
use crate::telemetry::metrics::Interval;
use crate::telemetry::wire::http;
use crate::telemetry::wire::prometheus::Exposition;

struct Scraper {
    connection: Connection,
    /// The request so far. `None` once it has been answered.
    request: Option<Vec<u8>>,
}

pub(super) struct Scrapers {
    shared: Arc<ServerState>,
    /// By token, and so oldest first.
    connected: BTreeMap<u64, Scraper>,
}

impl Scrapers {
    pub(super) fn new(shared: Arc<ServerState>) -> Self {
        Self {
            shared,
            connected: BTreeMap::new(),
        }
    }

    pub(super) fn have_backlog(&self) -> bool {
        let mut scrapers = self.connected.values();
        scrapers.any(|scraper| scraper.connection.backlog() > 0)
    }

    /// At the limit the oldest connection makes way. A scrape takes moments, so stalled ones cannot
    /// lock Prometheus out, and no timer has to look for them.
    pub(super) fn admit(&mut self, token: u64, connection: Connection) {
        let limit = self.shared.settings.max_clients;
        if self.connected.len() >= limit {
            let (_, oldest) = self.connected.pop_first().expect("the limit is not zero");
            self.shared.own.clients_refused.increment();
            if oldest.request.is_some() {
                oldest.connection.close_with(&http::displaced(limit));
            }
        }
        let request = Some(Vec::new());
        self.connected.insert(
            token,
            Scraper {
                connection,
                request,
            },
        );
    }

    pub(super) fn ready(&mut self, token: u64, event: Interest) {
        let mut buffer = [0; READ_SIZE];
        let Some(scraper) = self.connected.get_mut(&token) else {
            return;
        };
        let received = scraper.connection.ready(event, &mut buffer);
        if let Some((received, request)) = received.zip(scraper.request.as_mut()) {
            request.extend(received);
            let metrics = || Exposition(&self.shared.registry.read(Interval::Continue)).to_string();
            if let Some(response) = http::respond(request, metrics) {
                scraper.connection.queue(&response);
                scraper.request = None;
            }
        }
    }

    /// Writes what has been queued, and closes the connections that are finished.
    pub(super) fn flush(&mut self) {
        self.connected.retain(|_, it| {
            it.connection.flush()
                && (it.connection.backlog() > 0
                    || it.request.is_some() && it.connection.is_reading())
        });
    }
}
