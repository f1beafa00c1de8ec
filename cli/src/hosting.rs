//! What `count` and `coordinator` share: finding a count in a state directory, and serving the port.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::anyhow;
use nqueens_coordinator::access::{Listener, Socket};
use nqueens_coordinator::{Coordinator, RunHeader, Submission, http};
use nqueens_ledger::Shard;
use nqueens_proto::detailed;
use nqueens_proto::status::{Run, RunState};
use nqueens_search::{Board, Plan};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::logging;
use crate::options::{PlanOptions, percent};

/// A count as the arguments ask for it. What they leave open, a stored run decides.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub board: Board,
    pub plan: PlanOptions,
}

/// The shard of each run that counts only one, by the run's id.
pub type Shards = BTreeMap<String, Shard>;

impl Wanted {
    pub fn submission(&self) -> Submission {
        Submission { method: self.plan.method.0, jobs: self.plan.jobs, ..Submission::new(self.board) }
    }

    /// Whether the run counts the same solutions, by whatever plan.
    pub fn has_same_goal(&self, run: &RunHeader, shards: &Shards) -> bool {
        run.board == self.board && shards.get(&run.id) == self.plan.shard.as_ref()
    }

    /// The latest of the runs that makes this count.
    pub fn find<'a>(&self, runs: &'a [RunHeader], shards: &Shards) -> Option<&'a RunHeader> {
        let has_jobs = |run: &RunHeader, jobs| {
            // A plan has fewer jobs than were asked for when there is no work for more.
            Plan::with_version(run.board, run.method, jobs, run.plan_version)
                .is_ok_and(|plan| plan.len() == run.jobs)
        };
        runs.iter().rfind(|run| {
            self.has_same_goal(run, shards)
                && self.plan.method.0.is_none_or(|method| method == run.method)
                && self.plan.jobs.is_none_or(|jobs| has_jobs(run, jobs))
        })
    }

    /// The error for a directory that holds `other` instead of this count.
    pub fn refusal(&self, dir: &Path, other: &RunHeader, shards: &Shards, way_out: &str) -> anyhow::Error {
        let RunHeader { id, method, jobs, .. } = other;
        let n = other.board.n();
        let shard = match (shards.get(id), self.plan.shard) {
            (Some(shard), _) => format!(", --shard {shard}"),
            (None, Some(_)) => ", not a shard".into(),
            (None, None) => String::new(),
        };
        let board = if n == self.board.n() && other.board != self.board { " with other squares" } else { "" };
        anyhow!(
            "{} belongs to another count (run {id}: n = {n}{board}, --method {method}, --jobs {jobs}{shard}): {way_out}",
            dir.display()
        )
    }
}

/// Gives a run that was found the audit share that was asked for, and says so if that is a change.
pub async fn apply_audit(
    coordinator: &Coordinator,
    run: &RunHeader,
    share: Option<f64>,
) -> anyhow::Result<()> {
    let Some(share) = share.filter(|&share| share != run.audit && run.state != RunState::Cancelled) else {
        return Ok(());
    };
    coordinator.set_audit(&run.id, share).await?;
    let reach = if share > run.audit { "its finished jobs too" } else { "the jobs still to come" };
    logging::note(format!(
        "run {} now audits {}, not {}, of {reach}",
        run.id,
        percent(share),
        percent(run.audit)
    ));
    Ok(())
}

/// A run that has ended, with the rest of its status.
pub async fn with_details(coordinator: &Coordinator, run: Run) -> anyhow::Result<detailed::Run> {
    let mut details = coordinator.run_details(&run.id).await?;
    details.basics = run;
    Ok(details)
}

/// Says what became of a run that was found in `dir`.
pub fn note_found(run: &Run, dir: &Path) {
    let (id, dir, jobs) = (&run.id, dir.display(), run.jobs);
    logging::note(match run.state {
        RunState::Running => {
            format!("resuming run {id} from {dir}: {} of {} jobs are done", jobs.done, jobs.total)
        }
        RunState::Done if run.total.is_none() => {
            format!("the shard is counted already, as run {id} in {dir}")
        }
        RunState::Done | RunState::Failed => format!("the answer is the stored one, of run {id} in {dir}"),
        RunState::Paused | RunState::Cancelled => format!("run {id} in {dir} is {}", run.state.name()),
    });
}

/// A coordinator's port or socket, being served.
pub struct Server {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(listener: Listener, coordinator: &Coordinator) -> Self {
        let stop = CancellationToken::new();
        if let Some(certificate) = listener.certificate() {
            coordinator.watch_certificate(certificate);
        }
        let routes = http::router(coordinator, listener.needs_token()).await;
        Self { task: tokio::spawn(listener.serve(routes, stop.clone())), stop }
    }

    pub async fn on_socket(socket: Socket, coordinator: &Coordinator) -> Self {
        let stop = CancellationToken::new();
        let routes = http::router(coordinator, false).await;
        Self { task: tokio::spawn(socket.serve(routes, stop.clone())), stop }
    }

    /// Lets the calls under way finish before it closes the coordinator, so that `wait` hears the total.
    pub async fn finish(self, coordinator: &Coordinator) -> anyhow::Result<()> {
        self.stop.cancel();
        self.task.await?;
        Ok(coordinator.close().await?)
    }

    /// Closes the coordinator, which ends the calls that it holds, and then the port.
    pub async fn close(self, coordinator: &Coordinator) -> anyhow::Result<()> {
        let closed = coordinator.close().await;
        self.stop.cancel();
        self.task.await?;
        Ok(closed?)
    }
}
