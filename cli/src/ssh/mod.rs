//! `--ssh`: a worker on each of the user's `hosts`, for as long as this command runs.
//!
//! Each host gets one `ssh` (a `session`). Over its stdin go `host.sh`, then the program if the host lacks
//! it (`launch`), and from then on stdin and stdout are the worker's one connection (`stdio`). So nothing
//! listens at either end and there is no secret. However this process ends, the worker's stdin ends too.

mod hosts;
mod launch;
mod session;
pub mod stdio;

use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nqueens_coordinator::Coordinator;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::hosts::Host;
use self::launch::{Launch, WorkerOptions};
use self::session::Failure;
use crate::logging;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Hosts ban an address that fails to log in often: fail2ban after five times in ten minutes.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_mins(10);

#[derive(clap::Args, Clone)]
#[group(id = "fleet")]
#[command(group = clap::ArgGroup::new("hosts").multiple(true))]
pub struct Options {
    /// Run a worker on each of these hosts, such as lab1,me@lab2:2222. ssh must reach them without a prompt;
    /// NQUEENS_SSH replaces the ssh command.
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', group = "hosts", help_heading = "Hosts")]
    ssh: Vec<Host>,
    /// The same for the hosts in this file, one a line.
    #[arg(long, value_name = "FILE", group = "hosts", help_heading = "Hosts")]
    ssh_hosts: Option<PathBuf>,
    /// Options for their workers, such as '--threads 8 --memory 4GiB' [default: all of each host].
    #[arg(
        long,
        value_name = "OPTIONS",
        allow_hyphen_values = true,
        requires = "hosts",
        help_heading = "Hosts"
    )]
    ssh_worker: Option<WorkerOptions>,
    /// The nqueens to copy to them, such as a static build for their processor [default: this one].
    #[arg(long, value_name = "FILE", requires = "hosts", help_heading = "Hosts")]
    ssh_program: Option<PathBuf>,
}

impl Options {
    pub fn is_given(&self) -> bool {
        !self.ssh.is_empty() || self.ssh_hosts.is_some()
    }

    /// Reads the hosts and the program, so that a mistake shows before anything has begun.
    pub fn fleet(&self) -> anyhow::Result<Fleet> {
        let mut fleet = Fleet::default();
        if self.is_given() {
            let hosts = hosts::gather(&self.ssh, self.ssh_hosts.as_deref())?;
            let launch =
                Launch::new(self.ssh_program.as_deref(), self.ssh_worker.clone().unwrap_or_default())?;
            fleet.waiting = Some((hosts, Arc::new(launch)));
        }
        Ok(fleet)
    }
}

/// The hosts of one command, which may be none.
#[derive(Default)]
pub struct Fleet {
    waiting: Option<(Vec<Host>, Arc<Launch>)>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Fleet {
    /// Calls every host at once, so that none can hold up another.
    pub fn start(&mut self, coordinator: &Coordinator) {
        let Some((hosts, launch)) = self.waiting.take() else { return };
        // Each takes two open files, and the usual limit is 1,024. A host past it says so.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        for host in hosts {
            self.tasks.spawn(keep_working(host, Arc::clone(&launch), coordinator.clone(), self.stop.clone()));
        }
    }

    /// Returns once no host is left to try.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let tasks = self.tasks.clone();
        tasks.close();
        async move { tasks.wait().await }
    }

    /// Ends every worker. Call it before the coordinator closes, so that their jobs are handed back.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.ended().await;
    }
}

/// Starts a worker on the host again and again, and says one line for each outage.
async fn keep_working(host: Host, launch: Arc<Launch>, coordinator: Coordinator, stop: CancellationToken) {
    let (mut pause, mut reported) = (FIRST_PAUSE, None);
    loop {
        let mut joined_at = None;
        let on_join = || {
            logging::note(format!("{host}: joined"));
            (joined_at, reported) = (Some(Instant::now()), None);
        };
        let failure = session::run(&host, &launch, &coordinator, &stop, on_join).await;
        if stop.is_cancelled() {
            return;
        }
        if reported.replace(discriminant(&failure)) != Some(discriminant(&failure)) {
            logging::note(format!("{host}: {failure}"));
        }
        pause = match failure {
            Failure::Unfit(_) => return,
            Failure::Refused(_) => PAUSE_AFTER_REFUSAL,
            Failure::Passing(_) if joined_at.is_some_and(|at| at.elapsed() > LONGEST_PAUSE) => FIRST_PAUSE,
            Failure::Passing(_) => pause.min(LONGEST_PAUSE),
        };
        if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return;
        }
        pause *= 2;
    }
}
