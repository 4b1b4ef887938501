//! The connections that ask for `/metrics`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::connection::{Connection, READ_SIZE};
use crate::sys::event::Event;
use crate::telemetry::handle::Shared;
use crate::telemetry::metrics::Interval;
use crate::telemetry::wire::http;
use crate::telemetry::wire::prometheus::Exposition;

struct Scraper {
    connection: Connection,
    /// The request so far. `None` once it has been answered.
    request: Option<Vec<u8>>,
}

pub(super) struct Scrapers {
    shared: Arc<Shared>,
    /// By token, and so oldest first.
    connected: BTreeMap<u64, Scraper>,
    limit: usize,
}

impl Scrapers {
    pub(super) fn new(limit: usize, shared: Arc<Shared>) -> Self {
        Self {
            shared,
            connected: BTreeMap::new(),
            limit,
        }
    }

    pub(super) fn have_backlog(&self) -> bool {
        let mut scrapers = self.connected.values();
        scrapers.any(|scraper| scraper.connection.backlog() > 0)
    }

    /// At the limit the oldest connection makes way. A scrape takes moments, so stalled ones cannot
    /// lock Prometheus out, and no timer has to look for them.
    pub(super) fn admit(&mut self, token: u64, connection: Connection) {
        if self.connected.len() >= self.limit
            && let Some((_, oldest)) = self.connected.pop_first()
        {
            self.shared.own.clients_refused.increment();
            if oldest.request.is_some() {
                oldest.connection.dismiss(&http::displaced(self.limit));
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

    pub(super) fn ready(&mut self, event: Event) {
        let mut buffer = [0; READ_SIZE];
        if let Some(scraper) = self.connected.get_mut(&event.token)
            && let Some(received) = scraper.connection.ready(event, &mut buffer)
            && let Some(request) = &mut scraper.request
        {
            request.extend(received);
            let metrics = || Exposition(&self.shared.registry.read(Interval::Continue)).to_string();
            if let Some(response) = http::respond(request, metrics) {
                scraper.connection.queue(&response);
                scraper.request = None;
            }
        }
    }

    /// Writes what has been queued, and closes the connections that are finished.
    pub(super) fn settle(&mut self) {
        self.connected.retain(
            |_,
             Scraper {
                 connection,
                 request,
             }| {
                connection.settle()
                    && (connection.backlog() > 0 || request.is_some() && connection.is_reading())
            },
        );
    }
}
