//! One count, from the opening of its checkpoint to its outcome.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, bail};
use nqueens_coordinator::Coordinator;
use nqueens_coordinator::access::Socket;
use nqueens_proto::detailed;
use nqueens_proto::status::{Count, Run, RunState, Trouble};
use nqueens_search::Symmetric;
use nqueens_worker::Route;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Args;
use super::checkpoint::Checkpoint;
use crate::exit::Interrupted;
use crate::hosting::{Server, Wanted, apply_audit, note_found, with_details};
use crate::logging;
use crate::outcome::Outcome;
use crate::progress::{self, Progress};
use crate::ssh::Fleet;

struct Local<'a> {
    args: &'a Args,
    worker: nqueens_worker::Config,
    coordinator: Coordinator,
    checkpoint: Checkpoint,
    server: Option<Server>,
    fleet: Fleet,
    /// Whether the run had ended before this command began.
    is_stored: bool,
}

pub async fn count(
    args: &Args,
    wanted: Wanted,
    unique: bool,
    stop: &CancellationToken,
) -> anyhow::Result<Outcome> {
    let started = Instant::now();
    let (worker, fleet) = (args.identity.sign(args.work.config()?), args.ssh.fleet()?);
    let (checkpoint, coordinator) = Checkpoint::open(args, &wanted).await?;
    let mut local = Local { args, worker, coordinator, checkpoint, server: None, fleet, is_stored: false };
    let counted = local.count(wanted, stop).await;
    let closed = local.close(stop).await;
    let (run, symmetric) = counted?;
    closed?;
    if !local.is_stored {
        local.checkpoint.end(&run, local.worker.threads);
    }
    let mut outcome = Outcome::of(run, local.checkpoint.source())?;
    outcome.seconds = Some(started.elapsed().as_secs_f64());
    outcome.half_turn = symmetric.map(|counts| Count(counts.half_turn));
    outcome.quarter_turn = symmetric.map(|counts| Count(counts.quarter_turn));
    if unique {
        let unique = symmetric.zip(outcome.total).and_then(|(counts, total)| counts.unique(total.0));
        outcome.unique = Some(Count(unique.context("the symmetric solutions were not counted")?));
    }
    Ok(outcome)
}

impl Local<'_> {
    /// The run once it has ended, and its symmetric solutions if its board is full.
    async fn count(
        &mut self,
        wanted: Wanted,
        stop: &CancellationToken,
    ) -> anyhow::Result<(detailed::Run, Option<Symmetric>)> {
        let id = self.start(wanted).await?;
        let run = if self.is_stored {
            // Its checks may still be under way.
            stop.run_until_cancelled(self.coordinator.wait(&id)).await.ok_or(Interrupted)??
        } else {
            self.work(&id, stop).await?
        };
        Ok((with_details(&self.coordinator, run).await?, self.coordinator.header(&id).await?.symmetric))
    }

    /// Opens the port if asked to, and gives the id of the run, be it new or found.
    async fn start(&mut self, wanted: Wanted) -> anyhow::Result<String> {
        let coordinator = &self.coordinator;
        let Some(dir) = self.checkpoint.source() else {
            return Ok(coordinator.submit_shard(wanted.submission(), wanted.plan.shard).await?.0.id);
        };
        let mut runs = coordinator.runs().await?;
        let shards = coordinator.shards().await?;
        if let Some(other) = runs.iter().find(|run| !wanted.has_same_goal(run, &shards)) {
            return Err(wanted.refusal(dir, other, &shards, "give another --state"));
        }
        runs.retain(|run| run.state != RunState::Cancelled);
        let found = wanted.find(&runs, &shards).filter(|_| !self.args.fresh).map(|run| run.id.clone());
        if let (None, Some(other), false) = (&found, runs.last(), self.args.fresh) {
            return Err(wanted.refusal(
                dir,
                other,
                &shards,
                "ask for that, give another --state, or start over with --fresh",
            ));
        }
        if self.args.listen.is_given() {
            let listener =
                self.args.listen.bind_with_token_in(dir, self.checkpoint.token_dir().unwrap_or(dir));
            self.server = Some(Server::start(listener.await?, coordinator).await);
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
            return Ok(coordinator.submit_shard(wanted.submission(), wanted.plan.shard).await?.0.id);
        };
        apply_audit(coordinator, &coordinator.header(&id).await?, self.args.audit).await?;
        let run = coordinator.run(&id).await?;
        note_found(&run, dir);
        self.is_stored = run.state != RunState::Running;
        Ok(id)
    }

    /// Runs the worker until the run ends or a signal comes.
    async fn work(&mut self, id: &str, stop: &CancellationToken) -> anyhow::Result<Run> {
        let (dismissal, config) = (stop.child_token(), self.worker.clone());
        let coordinator = self.coordinator.clone();
        self.fleet.start(&coordinator);
        let has_only_hosts = config.threads == 0 && !self.args.listen.is_given();
        let no_host_left = self.fleet.ended();
        let worker = async {
            if config.threads == 0 {
                dismissal.cancelled().await;
                return Ok(());
            }
            nqueens_worker::work(&config, Route::InProcess(coordinator.transport()), &dismissal).await
        };
        tokio::pin!(worker);
        let ended = tokio::select! {
            biased;
            error = coordinator.failure() => return Err(error.into()),
            () = no_host_left, if has_only_hosts => bail!("no host can count, and --threads is 0"),
            run = self.follow(id) => Some(run?),
            stopped = &mut worker => stopped.map(|()| None)?,
        };
        let Some(run) = ended else {
            if let Some(dir) = self.checkpoint.dir() {
                logging::note(format!("stopped; the same command resumes from {}", dir.display()));
            }
            return Err(Interrupted.into());
        };
        if self.args.listen.is_given() {
            // The coordinator would otherwise wait for this worker too when it dismisses the others.
            dismissal.cancel();
            worker.await?;
        }
        Ok(run)
    }

    /// Shows the run's progress until it ends, and begins the checkpoint when that is due.
    async fn follow(&mut self, id: &str) -> anyhow::Result<Run> {
        let (started, mut progress, mut is_open) = (Instant::now(), Progress::new(), false);
        let coordinator = self.coordinator.clone();
        let mut ended = std::pin::pin!(coordinator.wait(id));
        loop {
            if started.elapsed() >= self.args.checkpoint_after {
                self.checkpoint.begin(&coordinator).await;
            }
            if !is_open && self.checkpoint.dir().is_some() {
                is_open = true;
                self.open_to_watchers(id).await?;
            }
            if let Ok(run) = timeout(progress::REFRESH, &mut ended).await {
                return Ok(run?);
            }
            let run = coordinator.run(id).await?;
            progress.update(&run);
            // Hosts may be about to join.
            if !self.args.ssh.is_given()
                && run.jobs.leased == 0
                && (run.jobs.pending > 0 || run.audits.open > 0)
            {
                require_worker(&coordinator, &self.worker, self.checkpoint.dir()).await?;
            }
        }
    }

    /// Lets the user's other commands find the count, and reach it through a socket if it has no port.
    async fn open_to_watchers(&mut self, id: &str) -> anyhow::Result<()> {
        if let (None, Some(dir)) = (&self.server, self.checkpoint.dir()) {
            match Socket::bind(dir) {
                Ok(socket) => self.server = Some(Server::on_socket(socket, &self.coordinator).await),
                Err(error) => logging::note(format!("this count cannot be watched: {error}")),
            }
        }
        self.checkpoint.announce(self.args, self.coordinator.header(id).await?.board.n());
        Ok(())
    }

    async fn close(&mut self, stop: &CancellationToken) -> anyhow::Result<()> {
        self.fleet.stop().await;
        let Some(server) = self.server.take() else { return Ok(self.coordinator.close().await?) };
        if self.args.listen.is_given() {
            stop.run_until_cancelled(self.coordinator.dismiss_workers()).await;
        } else if !stop.is_cancelled() {
            return server.finish(&self.coordinator).await;
        }
        server.close(&self.coordinator).await
    }
}

/// Fails if this process's worker is shut out, and no other is there to finish the count.
async fn require_worker(
    coordinator: &Coordinator,
    config: &nqueens_worker::Config,
    dir: Option<&Path>,
) -> anyhow::Result<()> {
    let (workers, own_name) = (coordinator.status().await?.workers, config.name());
    let own =
        workers.iter().find(|worker| own_name == worker.name && worker.trouble == Some(Trouble::ShutOut));
    let Some(own) = own.filter(|_| workers.iter().all(|worker| worker.trouble.is_some())) else {
        return Ok(());
    };
    let readmit = dir.map(|dir| format!("run `nqueens readmit {} --state {}` and ", own.name, dir.display()));
    bail!(
        "this machine is shut out as {:?}, since its counts are in doubt: check its hardware, then {}count again",
        own.name,
        readmit.unwrap_or_default()
    )
}
