//! What `count` and `coordinator` share: finding a count in a state directory, and serving the port.

use std::path::Path;

use anyhow::anyhow;
use nqueens_coordinator::access::{Listener, Socket};
use nqueens_coordinator::{Coordinator, RunHeader, Submission, http};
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

impl Wanted {
    pub fn submission(&self) -> Submission {
        Submission { method: self.plan.method.0, jobs: self.plan.jobs, ..Submission::new(self.board) }
    }

    /// The latest of the runs that makes this count.
    pub fn find<'a>(&self, runs: &'a [RunHeader]) -> Option<&'a RunHeader> {
        let has_jobs = |run: &RunHeader, jobs| {
            // A plan has fewer jobs than were asked for when there is no work for more.
            Plan::with_version(run.board, run.method, jobs, run.plan_version)
                .is_ok_and(|plan| plan.len() == run.jobs)
        };
        runs.iter().rfind(|run| {
            run.board == self.board
                && self.plan.method.0.is_none_or(|method| method == run.method)
                && self.plan.jobs.is_none_or(|jobs| has_jobs(run, jobs))
        })
    }

    /// The error for a directory that holds `other` instead of this count.
    pub fn refusal(&self, dir: &Path, other: &RunHeader, way_out: &str) -> anyhow::Error {
        let RunHeader { id, method, jobs, .. } = other;
        let n = other.board.n();
        let board = if n == self.board.n() && other.board != self.board { " with other squares" } else { "" };
        anyhow!(
            "{} belongs to another count (run {id}: n = {n}{board}, --method {method}, --jobs {jobs}): {way_out}",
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

/// Says what became of a run that was found in `dir`.
pub fn note_found(run: &Run, dir: &Path) {
    let (id, dir, jobs) = (&run.id, dir.display(), run.jobs);
    logging::note(match run.state {
        RunState::Running => {
            format!("resuming run {id} from {dir}: {} of {} jobs are done", jobs.done, jobs.total)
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
