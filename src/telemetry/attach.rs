//! A scheduler's figures as metrics.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use super::Metric;
use super::metrics::{Kind, Registry, Source};
use crate::sync::lock;
use crate::timer::{Handle, Observation, Stats};

/// A name, its help text, its kind, and where to find it.
type Figure = (&'static str, &'static str, Kind, fn(Stats) -> u64);

#[rustfmt::skip]
const FIGURES: [Figure; 6] = [
    ("pending", "Jobs waiting to run", Kind::Gauge, |stats| stats.pending),
    ("run", "Runs of jobs", Kind::Counter, |stats| stats.run),
    ("cancelled", "Jobs cancelled", Kind::Counter, |stats| stats.cancelled),
    ("rejected", "Jobs not accepted", Kind::Counter, |stats| stats.rejected),
    ("panicked", "Jobs that panicked", Kind::Counter, |stats| stats.panicked),
    ("missed_ticks", "Ticks that periodic jobs missed", Kind::Counter, |stats| stats.missed_ticks),
];

/// The attached schedulers, by name.
#[derive(Default)]
pub(super) struct Attachments(Mutex<BTreeMap<String, Attachment>>);

#[derive(Default)]
struct Attachment {
    metrics: Vec<Metric>,
    /// Dropping it ends the recording.
    observation: Option<Observation>,
}

impl Attachments {
    pub(super) fn attach(&self, registry: &Registry, name: &str, to: &Handle) -> io::Result<()> {
        let mut attached = lock(&self.0);
        if let Some(earlier) = attached.remove(name) {
            earlier.unregister(registry);
        }
        let mut attachment = Attachment::default();
        let outcome = attachment.register(registry, name, to);
        match outcome {
            Ok(()) => drop(attached.insert(name.to_owned(), attachment)),
            Err(_) => attachment.unregister(registry),
        }
        outcome
    }

    pub(super) fn detach(&self, registry: &Registry, name: &str) -> bool {
        let mut attached = lock(&self.0);
        let attachment = attached.remove(name);
        attachment.map(|it| it.unregister(registry)).is_some()
    }
}

impl Attachment {
    fn register(&mut self, registry: &Registry, name: &str, scheduler: &Handle) -> io::Result<()> {
        let metric = |figure, help| {
            let metric = Metric::new(format!("scheduler_{figure}"));
            metric.label("scheduler", name).help(help)
        };
        for (figure, help, kind, pick) in FIGURES {
            let scheduler = scheduler.clone();
            let source = Source::Polled(kind, Arc::new(move || pick(scheduler.stats())));
            registry.register(metric(figure, help), source)?;
            self.metrics.push(metric(figure, help));
        }
        let mut histogram = |figure, help| {
            let registered = registry.histogram(metric(figure, help));
            registered.inspect(|_| self.metrics.push(metric(figure, help)))
        };
        let lateness = histogram("lateness", "Time from a job's deadline to its start")?;
        let run_time = histogram("run_time", "Time that a job ran for")?;
        self.observation = Some(scheduler.observe(move |late, ran| {
            lateness.record(late);
            run_time.record(ran);
        }));
        Ok(())
    }

    fn unregister(self, registry: &Registry) {
        for metric in &self.metrics {
            registry.remove(metric);
        }
    }
}
