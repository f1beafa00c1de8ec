//! All that `/status` says.
//!
//! Programs build the types of [`status`] field by field, so those cannot grow. Each type here holds
//! one of them and the fields that it lacks. In JSON the two are one object.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::status::{self, Problem};

/// A coordinator's runs and workers. The fields that [`status::Status`] has mean what they do there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[expect(missing_docs)]
pub struct Status {
    pub version: String,
    pub taken_at: u64,
    pub problems: Vec<Problem>,
    pub runs: Vec<Run>,
    pub workers: Vec<Worker>,
    pub shut_out: Vec<String>,
    pub needs_token: bool,
    /// Whether this is the last status before the coordinator stops.
    pub stopping: bool,
}

/// A plan being worked on, or a shard of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Run {
    /// Its jobs are those of the shard, if it is one.
    #[serde(flatten)]
    pub basics: status::Run,
    /// In a few words, how the board differs from the full one.
    pub board: Option<String>,
    /// The part of the plan that it counts. A shard is done without ever having a total.
    pub shard: Option<Shard>,
    /// Whether it is running, but gets no worker because another run goes first.
    pub queued: bool,
    /// The jobs that silent workers hold, once there are no others to give out.
    pub waits_for_silent: u64,
    /// The jobs whose count a second host has agreed with. An older coordinator does not say.
    pub confirmed_by_other_host: Option<u64>,
}

/// One of the equal parts of a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shard {
    /// Which part, from 1.
    pub index: u64,
    /// How many parts there are.
    pub of: u64,
    /// The id of its first job. The others follow without a gap.
    pub first_job: u64,
}

/// A worker process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Worker {
    /// What it says of itself, and how it is doing.
    #[serde(flatten)]
    pub basics: status::Worker,
    /// Tells it from others of its name.
    pub id: String,
    /// Unless this is open, the worker is silent.
    pub connection: Connection,
}

/// What is known of a worker's connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Connection {
    /// It has not been seen to close.
    #[default]
    Open,
    /// It has closed, and the worker has not called again.
    Dropped,
    /// The worker has not called since the coordinator was restarted.
    None,
}

impl Run {
    /// Its state, or `queued`.
    pub fn state_name(&self) -> &'static str {
        if self.queued { "queued" } else { self.state.name() }
    }
}

impl Worker {
    /// Its name for people, with the start of its id if another worker has that name too.
    pub fn label(&self, shares_name: bool) -> String {
        let name = shortened(&self.name);
        if shares_name { format!("{name} #{:.6}", self.id) } else { name }
    }
}

/// A name that is longer than any Kubernetes pod's loses its middle, since numbers tend to come last.
pub fn shortened(name: &str) -> String {
    match Vec::from_iter(name.chars()).as_slice() {
        long if long.len() > 63 => long[..40].iter().chain(&['…']).chain(&long[long.len() - 22..]).collect(),
        _ => name.into(),
    }
}

impl From<Status> for status::Status {
    fn from(
        Status { version, taken_at, problems, runs, workers, shut_out, needs_token, .. }: Status,
    ) -> Self {
        let runs = runs.into_iter().map(|run| run.basics).collect();
        let workers = workers.into_iter().map(|worker| worker.basics).collect();
        Self { version, taken_at, problems, runs, workers, shut_out, needs_token }
    }
}

impl From<status::Run> for Run {
    fn from(basics: status::Run) -> Self {
        Self { basics, ..Self::default() }
    }
}

impl From<status::Worker> for Worker {
    fn from(basics: status::Worker) -> Self {
        Self { basics, ..Self::default() }
    }
}

impl Deref for Run {
    type Target = status::Run;

    fn deref(&self) -> &status::Run {
        &self.basics
    }
}

impl Deref for Worker {
    type Target = status::Worker;

    fn deref(&self) -> &status::Worker {
        &self.basics
    }
}
