//! The jobs and the time that each host contributed to a run.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::belief::Verdict;
use crate::evidence::{JobCount, Record, Source};

/// What one host has counted with one processor, kernel and commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HostWork {
    /// The host.
    pub host: String,
    /// The host's processor. Releases before 0.3.0 recorded neither this nor the commit.
    pub processor: String,
    /// The kernel that counted.
    pub kernel: String,
    /// The commit of the program.
    pub commit: String,
    /// The jobs that the host has counted, audits and recounts included.
    pub jobs: u64,
    /// The jobs in which the host's count is believed, and another host's agrees.
    pub confirmed: u64,
    /// The jobs in which the host's count differs from the believed one.
    pub wrong: u64,
    /// The processor time of the host's counts.
    pub core_seconds: f64,
    /// The GPU time of the host's counts.
    pub gpu_seconds: f64,
    /// When the host's first count arrived, in seconds since the Unix epoch.
    pub first_at: Option<u64>,
    /// When the host's last count arrived, in seconds since the Unix epoch.
    pub last_at: Option<u64>,
}

/// The work of every host. The rows' times add up to the run's.
#[derive(Debug, Default)]
pub struct WorkTable {
    by_host: BTreeMap<String, Vec<HostWork>>,
}

impl WorkTable {
    /// The rows, in the order of their hosts.
    pub fn rows(&self) -> impl Iterator<Item = &HostWork> {
        self.by_host.values().flatten()
    }

    /// Adds a job. A row gets the time of each of its counts, but the job only once.
    pub(crate) fn add(&mut self, record: &Record, verdict: Verdict) {
        for (place, count) in record.counts().iter().enumerate() {
            let row = self.row_of(&count.source);
            row.add_time(count);
            let is_repeat = record.counts()[..place]
                .iter()
                .any(|earlier| row.matches(&earlier.source));
            if !is_repeat {
                row.add_job(record, verdict);
            }
        }
    }

    fn row_of(&mut self, source: &Source) -> &mut HostWork {
        let rows = self.by_host.entry(source.host.clone()).or_default();
        let place = rows
            .iter()
            .position(|row| row.matches(source))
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
    fn matches(&self, source: &Source) -> bool {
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
        let believed = verdict.believed();
        let is_right = record
            .counts()
            .iter()
            .any(|count| Some(count.tally) == believed && self.matches(&count.source));
        let another_agrees = record
            .votes()
            .any(|vote| Some(vote.tally) == believed && vote.host() != self.host);
        let is_wrong = verdict.miscounts().any(|count| self.matches(&count.source));

        self.jobs += 1;
        self.confirmed += u64::from(is_right && another_agrees);
        self.wrong += u64::from(is_wrong);
    }
}
