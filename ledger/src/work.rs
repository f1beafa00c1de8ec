//! Who did a run's work: the table that a paper gives.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::belief::Verdict;
use crate::evidence::{JobCount, Record, Source};

/// What one host has counted with one processor, kernel and commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HostWork {
    /// The host.
    pub host: String,
    /// Its processor. Empty where a release before 0.3.0 counted, as is the commit.
    pub processor: String,
    /// The kernel that counted.
    pub kernel: String,
    /// The commit of the program.
    pub commit: String,
    /// The jobs that it has counted, first or again.
    pub jobs: u64,
    /// Those in which its count is believed, and another host's agrees.
    pub confirmed: u64,
    /// Those in which its count differs from the believed one.
    pub wrong: u64,
    /// The processor time that its counts took.
    pub core_seconds: f64,
    /// The time that they took on a GPU.
    pub gpu_seconds: f64,
    /// When its first count came, in seconds since the Unix epoch.
    pub first_at: Option<u64>,
    /// When its last count came.
    pub last_at: Option<u64>,
}

/// The work of every host. Its times add up to the run's.
#[derive(Debug, Default)]
pub struct WorkTable {
    by_host: BTreeMap<String, Vec<HostWork>>,
}

impl WorkTable {
    /// The rows, in the order of their hosts.
    pub fn rows(&self) -> impl Iterator<Item = &HostWork> {
        self.by_host.values().flatten()
    }

    /// Takes in a job, with its record's verdict.
    pub(crate) fn add(&mut self, record: &Record, verdict: Verdict) {
        for (place, count) in record.counts().iter().enumerate() {
            let row = self.row_of(&count.source);
            row.add_time(count);
            let is_repeat = record.counts()[..place]
                .iter()
                .any(|earlier| row.has(&earlier.source));
            if !is_repeat {
                row.add_job(record, verdict);
            }
        }
    }

    fn row_of(&mut self, source: &Source) -> &mut HostWork {
        let rows = self.by_host.entry(source.host.clone()).or_default();
        let place = rows
            .iter()
            .position(|row| row.has(source))
            .unwrap_or(rows.len());
        if place == rows.len() {
            let Source {
                host,
                processor,
                kernel,
                commit,
                ..
            } = source.clone();
            rows.push(HostWork {
                host,
                processor,
                kernel,
                commit,
                ..HostWork::default()
            });
        }
        &mut rows[place]
    }
}

impl HostWork {
    fn has(&self, source: &Source) -> bool {
        self.host == source.host
            && self.processor == source.processor
            && self.kernel == source.kernel
            && self.commit == source.commit
    }

    fn add_time(&mut self, count: &JobCount) {
        let seconds = if count.source.is_gpu() {
            &mut self.gpu_seconds
        } else {
            &mut self.core_seconds
        };
        *seconds += count.micros as f64 / 1e6;
        self.first_at = self.first_at.into_iter().chain(count.at).min();
        self.last_at = self.last_at.max(count.at);
    }

    fn add_job(&mut self, record: &Record, verdict: Verdict) {
        let is_believed = |count: &&JobCount| Some(count.tally) == verdict.believed();
        let is_right = record
            .counts()
            .iter()
            .filter(is_believed)
            .any(|count| self.has(&count.source));
        let another_agrees = record
            .votes()
            .filter(is_believed)
            .any(|count| count.host() != self.host);
        let is_wrong = verdict.miscounts().any(|count| self.has(&count.source));
        self.jobs += 1;
        self.confirmed += u64::from(is_right && another_agrees);
        self.wrong += u64::from(is_wrong);
    }
}
