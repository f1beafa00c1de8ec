//! Runs one count in this process, from opening its checkpoint to its outcome.

use std::time::Instant;

use anyhow::Context;
use nqueens_coordinator::Submission;
use nqueens_coordinator::server::{Role, Server, in_process};
use nqueens_coordinator::{Config, Coordinator};
use nqueens_ledger::{Count, RunHeader, RunState, checks};
use nqueens_proto::status::Run;
use nqueens_search::Symmetric;
use nqueens_worker::Route;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Args;
use super::checkpoint::Checkpoint;
use crate::hosting::{
    TIME_TO_JOIN, apply_audit, blocked, note_found, note_widened, out_of_budget, wrong_directory,
};
use crate::outcome::Outcome;
use crate::ssh::Fleet;
use crate::term::exit::Interrupted;
use crate::term::logging;
use crate::term::progress::{self, Progress};

/// One count's coordinator, worker and ssh hosts. Call [`count`](Self::count), and then
/// [`close`](Self::close) whether or not the count succeeded.
struct Local<'a> {
    args: &'a Args,
    worker: nqueens_worker::Config,
    coordinator: Coordinator,
    checkpoint: Checkpoint,
    server: Option<Server>,
    fleet: Fleet,
    /// Whether the run had ended before this command began.
    was_finished: bool,
    /// Whether the user has been told that the count waits for another machine.
    has_noted_wait: bool,
}

pub async fn count(
    args: &Args,
    wanted: Submission,
    unique: bool,
    stop: &CancellationToken,
) -> anyhow::Result<Outcome> {
    let started = Instant::now();
    let worker = args.identity.apply(args.work.config()?);
    let fleet = args.ssh.fleet()?;
    let (checkpoint, coordinator) = Checkpoint::open(args, &wanted, &worker.host()).await?;
    let mut local = Local {
        args,
        worker,
        coordinator,
        checkpoint,
        server: None,
        fleet,
        was_finished: false,
        has_noted_wait: false,
    };

    let counted = local.count(wanted, stop).await;
    let closed = local.close(stop).await;
    let (run, symmetric) = counted?;
    closed?;
    if !local.was_finished {
        local.checkpoint.end(&run, local.worker.threads);
    }

    let mut outcome = Outcome::of(run, local.checkpoint.source())?;
    outcome.seconds = Some(started.elapsed().as_secs_f64());
    outcome.half_turn = symmetric.map(|counts| Count(counts.half_turn));
    outcome.quarter_turn = symmetric.map(|counts| Count(counts.quarter_turn));
    if unique {
        let unique = symmetric
            .zip(outcome.total)
            .and_then(|(counts, total)| counts.unique(total.0));
        outcome.unique = Some(Count(
            unique.context("the symmetric solutions were not counted")?,
        ));
    }
    Ok(outcome)
}

impl Local<'_> {
    /// Returns the run once it has ended, with its symmetric solutions if the board is full.
    async fn count(
        &mut self,
        wanted: Submission,
        stop: &CancellationToken,
    ) -> anyhow::Result<(Run, Option<Symmetric>)> {
        let id = self.start(wanted).await?;
        let run = if self.was_finished {
            // The run's final checks may still be under way.
            stop.run_until_cancelled(self.coordinator.wait(&id))
                .await
                .ok_or(Interrupted)??
        } else {
            self.work(&id, stop).await?
        };
        Ok((run, self.coordinator.header(&id).await?.symmetric))
    }

    /// Opens the port if asked to, and resumes the stored run or submits a new one. Returns the run's id.
    async fn start(&mut self, wanted: Submission) -> anyhow::Result<String> {
        let coordinator = &self.coordinator;
        let wanted = Submission {
            audit: self.audit_share(None),
            ..wanted
        };

        let Some(dir) = self.checkpoint.source() else {
            return Ok(coordinator.submit(wanted).await?.0.id);
        };

        let mut runs = coordinator.runs().await?;
        if let Some(other) = runs.iter().find(|run| !wanted.has_same_goal(run)) {
            return Err(wrong_directory(&wanted, dir, other, "give another --state"));
        }

        runs.retain(|run| run.state != RunState::Cancelled);
        let found = runs
            .iter()
            .rfind(|run| wanted.matches(run))
            .filter(|_| !self.args.fresh)
            .map(|run| run.id.clone());
        if found.is_none()
            && !self.args.fresh
            && let Some(other) = runs.last()
        {
            return Err(wrong_directory(
                &wanted,
                dir,
                other,
                "ask for that, give another --state, or start over with --fresh",
            ));
        }

        if self.args.listen.is_given() {
            let token_dir = self.checkpoint.token_dir().unwrap_or(dir);
            let listener = self.args.listen.bind(dir, token_dir).await?;
            self.server = Some(Server::start(coordinator, Role::Count, dir, Some(listener)).await);
        }

        if let Some(id) = &found {
            coordinator.set_budget(id, wanted.budget).await?;
        }
        // Starting over cancels the old run and keeps its ledger, so nothing in a chosen directory is lost.
        for run in runs.iter().filter(|run| run.state.is_open()) {
            if self.args.fresh {
                coordinator.cancel(&run.id).await?;
            } else if run.state == RunState::Paused && Some(&run.id) == found.as_ref() {
                coordinator.resume(&run.id).await?;
            }
        }

        let Some(id) = found else {
            return Ok(coordinator.submit(wanted).await?.0.id);
        };

        let header = coordinator.header(&id).await?;
        note_widened(&wanted, &header);
        apply_audit(coordinator, &header, self.audit_share(Some(&header))).await?;
        let run = coordinator.run(&id).await?;
        note_found(&run, dir);
        self.was_finished = !run.state.is_open() && !may_be_reopened(&run);
        Ok(id)
    }

    /// The audit share to set on a new run, or on the `found` one. Without `--audit`, audits are turned on when a
    /// GPU or another machine may count.
    fn audit_share(&self, found: Option<&RunHeader>) -> Option<f64> {
        let needs_audits = found.is_none_or(|run| run.policy.audit == 0.0 && run.state.is_open());
        let has_other_hosts = self.args.is_open_to_others() || self.args.work.has_gpus();
        self.args
            .audit
            .or((needs_audits && has_other_hosts).then(|| Config::default().audit))
    }

    /// Runs the worker until the run ends or a signal comes.
    async fn work(&mut self, id: &str, stop: &CancellationToken) -> anyhow::Result<Run> {
        let stop_worker = stop.child_token();
        let config = self.worker.clone();
        let coordinator = self.coordinator.clone();
        self.fleet.start(&coordinator);
        let has_only_hosts = config.workers() == 0 && !self.args.listen.is_given();
        let no_host_left = self.fleet.failure();

        let worker = async {
            if config.workers() == 0 {
                stop_worker.cancelled().await;
                return Ok(());
            }
            nqueens_worker::work(
                &config,
                Route::Direct(in_process(&coordinator)),
                &stop_worker,
            )
            .await
        };
        tokio::pin!(worker);
        let ended = tokio::select! {
            biased;
            error = coordinator.failure() => return Err(error.into()),
            error = no_host_left, if has_only_hosts => return Err(error),
            run = self.follow(id) => Some(run?),
            stopped = &mut worker => stopped.map(|()| None)?,
        };

        let Some(run) = ended else {
            if let Some(dir) = self.checkpoint.dir() {
                logging::note(format!(
                    "stopped; the same command resumes from {}",
                    dir.display()
                ));
            }
            return Err(Interrupted.into());
        };

        if self.args.listen.is_given() {
            // The coordinator would otherwise wait for this worker too when it dismisses the others.
            stop_worker.cancel();
            worker.await?;
        }
        Ok(run)
    }

    /// Shows the run's progress until it ends, and begins the checkpoint when that is due.
    async fn follow(&mut self, id: &str) -> anyhow::Result<Run> {
        let started = Instant::now();
        let mut progress = Progress::new();
        let mut is_announced = false;
        let coordinator = self.coordinator.clone();

        // A finished run is reopened if a new host joins to check it, so give the expected hosts time to join.
        while may_be_reopened(&coordinator.run(id).await?)
            && self
                .awaits_workers(started, "only one host has checked the run")
                .await?
        {
            tokio::time::sleep(progress::REFRESH).await;
        }

        let mut ended = std::pin::pin!(coordinator.wait(id));
        loop {
            if started.elapsed() >= self.args.checkpoint_after {
                self.checkpoint.begin(&coordinator).await;
            }
            if !is_announced && self.checkpoint.dir().is_some() {
                is_announced = true;
                self.open_to_watchers(id).await?;
            }

            if let Ok(run) = timeout(progress::REFRESH, &mut ended).await {
                return Ok(run?);
            }

            let run = coordinator.run(id).await?;
            progress.update(&run);
            if let Some(spent) = run.spent_budget().filter(|_| run.stopped_by_budget) {
                self.checkpoint.begin(&coordinator).await;
                return Err(out_of_budget(id, spent));
            }
            if let Some(why) = &run.blocked
                && !self.awaits_workers(started, why).await?
            {
                self.checkpoint.begin(&coordinator).await;
                return Err(blocked(id, why, self.checkpoint.dir()));
            }
        }
    }

    /// Whether an expected worker may still join. The first time, it tells the user `why` one is needed.
    async fn awaits_workers(&mut self, started: Instant, why: &str) -> anyhow::Result<bool> {
        let expected = self.worker.workers() + self.fleet.size();
        let expects_more = self.args.listen.is_given()
            || self.coordinator.status().await?.workers.len() < expected;
        let awaits = expects_more && started.elapsed() < TIME_TO_JOIN;

        if awaits && self.args.is_open_to_others() && !self.has_noted_wait {
            self.has_noted_wait = true;
            logging::note(format!(
                "waiting a minute for another machine to join: {why}"
            ));
        }
        Ok(awaits)
    }

    /// Lets the user's other commands find the count, and reach it through a socket if it has no port.
    async fn open_to_watchers(&mut self, id: &str) -> anyhow::Result<()> {
        if let (None, Some(dir)) = (&self.server, self.checkpoint.dir()) {
            self.server = Some(Server::start(&self.coordinator, Role::Count, dir, None).await);
        }
        self.checkpoint
            .announce(self.args, self.coordinator.header(id).await?.board.n());
        Ok(())
    }

    async fn close(&mut self, stop: &CancellationToken) -> anyhow::Result<()> {
        self.fleet.stop().await;
        let Some(server) = self.server.take() else {
            return Ok(self.coordinator.close().await?);
        };
        if self.args.listen.is_given() {
            stop.run_until_cancelled(self.coordinator.wait_until_workers_told_done())
                .await;
        } else if !stop.is_cancelled() {
            return Ok(server.finish().await?);
        }
        Ok(server.close().await?)
    }
}

/// Whether the run has ended with results that only one host vouches for, which another host would check.
fn may_be_reopened(run: &Run) -> bool {
    matches!(run.state, RunState::Done | RunState::Failed)
        && run
            .checks
            .iter()
            .any(|check| checks::SINGLE_HOST.contains(&check.name.as_str()))
}
