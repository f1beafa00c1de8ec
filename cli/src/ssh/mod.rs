//! `--ssh`: a worker on each of the user's `hosts`, for as long as this command runs.
//!
//! Each host gets one `ssh` (a `session`). Over its stdin go `host.sh`, then the program if the host lacks
//! it (`launch`), and from then on stdin and stdout are the worker's one connection (`stdio`). So nothing
//! listens at either end and there is no secret. However this process ends, the worker's stdin ends too.
//! The `transcript` of an ssh that has ended decides whether and when its host is tried again.

mod host_file;
mod hosts;
mod launch;
mod session;
pub mod stdio;
mod transcript;

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use nqueens_coordinator::Coordinator;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::hosts::Host;
use self::launch::{Launch, Sharing, WorkerOptions};
use self::session::Event;
use self::transcript::Failure;
use crate::term::logging;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Hosts ban an address that fails to log in often: fail2ban after five times in ten minutes.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_mins(10);
/// The error for a fleet names this many hosts. Each has had a line of its own.
const REASONS_SHOWN: usize = 3;

#[derive(clap::Args, Clone)]
#[group(id = "fleet")]
#[command(group = clap::ArgGroup::new("hosts").multiple(true))]
pub struct Options {
    /// Run a worker on each of these hosts, such as lab1,me@lab2:2222. ssh must reach them without a prompt;
    /// NQUEENS_SSH replaces the ssh command.
    #[arg(
        long,
        value_name = "HOSTS",
        value_delimiter = ',',
        group = "hosts",
        help_heading = "Hosts"
    )]
    ssh: Vec<Host>,
    /// The same for the hosts in this file, one a line. Those of MPI and GNU parallel work too.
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

    /// Whether their workers are given `--gpu`.
    pub fn has_gpus(&self) -> bool {
        self.ssh_worker
            .as_ref()
            .is_some_and(|worker| worker.has_gpus)
    }

    /// Reads the hosts and the program, so that a mistake shows before anything has begun.
    pub fn fleet(&self) -> anyhow::Result<Fleet> {
        let mut fleet = Fleet::default();
        if self.is_given() {
            let hosts = host_file::gather(&self.ssh, self.ssh_hosts.as_deref())?;
            let launch = Launch::new(
                self.ssh_program.as_deref(),
                self.ssh_worker.clone().unwrap_or_default(),
            )?;
            fleet.size = hosts.len();
            fleet.waiting = Some((hosts, Arc::new(launch)));
        }
        Ok(fleet)
    }
}

/// For each host that cannot count until a person acts, the cause and the way out.
type Reasons = BTreeMap<String, String>;

/// The hosts of one command, which may be none.
#[derive(Default)]
pub struct Fleet {
    waiting: Option<(Vec<Host>, Arc<Launch>)>,
    size: usize,
    failed: watch::Sender<Reasons>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Fleet {
    /// The number of its hosts.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Calls every host at once, so that none can hold up another.
    pub fn start(&mut self, coordinator: &Coordinator) {
        let Some((hosts, launch)) = self.waiting.take() else {
            return;
        };
        // Each takes two open files, and the usual limit is 1,024. A host past it says so.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        for host in hosts {
            let keeper = Keeper {
                host,
                launch: Arc::clone(&launch),
                coordinator: coordinator.clone(),
                failed: self.failed.clone(),
                stop: self.stop.clone(),
            };
            self.tasks.spawn(keeper.keep_working());
        }
    }

    /// Gives the reasons once every host has failed for good: it is left out, or it refuses the login and
    /// has never joined. Without hosts it never returns.
    pub fn failure(&self) -> impl Future<Output = anyhow::Error> + use<> {
        let size = self.size;
        // The future holds a sender, so that the channel cannot close.
        let failed = self.failed.clone();
        async move {
            let _ = failed
                .subscribe()
                .wait_for(|reasons| size > 0 && reasons.len() == size)
                .await;
            let reasons = failed.borrow();
            let shown = reasons
                .iter()
                .take(REASONS_SHOWN)
                .map(|(host, reason)| format!("{host}: {reason}"));
            let rest = (size > REASONS_SHOWN).then(|| format!("And {} more", size - REASONS_SHOWN));
            anyhow!(
                "no host can count. {}",
                shown.chain(rest).collect::<Vec<_>>().join(". ")
            )
        }
    }

    /// Ends every worker. Call it before the coordinator closes, so that their jobs are handed back.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

/// Keeps a worker running on one host.
struct Keeper {
    host: Host,
    launch: Arc<Launch>,
    coordinator: Coordinator,
    failed: watch::Sender<Reasons>,
    stop: CancellationToken,
}

impl Keeper {
    /// Starts a worker again and again, and says one line for each outage.
    async fn keep_working(self) {
        let Self {
            host,
            launch,
            coordinator,
            failed,
            stop,
        } = self;
        let mut pause = FIRST_PAUSE;
        let mut sharing = Sharing::AsConfigured;
        let mut reported = None;
        let mut has_ever_joined = false;
        loop {
            let mut joined_at = None;
            let failure =
                session::run(
                    &host,
                    &launch,
                    sharing,
                    &coordinator,
                    &stop,
                    |event| match event {
                        Event::SlowLogin if reported.is_some() => {}
                        Event::SlowLogin => {
                            logging::note(format!("{host}: no answer yet; still trying"))
                        }
                        Event::Joined => {
                            logging::note(format!("{host}: joined"));
                            joined_at = Some(Instant::now());
                            reported = None;
                        }
                    },
                )
                .await;
            if stop.is_cancelled() {
                return;
            }
            has_ever_joined |= joined_at.is_some();
            if reported.replace(discriminant(&failure)) != Some(discriminant(&failure)) {
                let is_refused = matches!(failure, Failure::Refused(_));
                let next_try = if is_refused {
                    "; trying again every 10 minutes"
                } else {
                    ""
                };
                logging::warn(format!("{host}: {failure}{next_try}"));
            }
            match failure {
                Failure::Unfit(_) => return note_failure(&failed, &host, &failure),
                Failure::Refused(_) => {
                    pause = PAUSE_AFTER_REFUSAL;
                    // With a second factor, the user's open connection may be the only way in.
                    sharing = Sharing::AsConfigured;
                    // A host that has worked may only be starting up, or waiting for a ticket's renewal.
                    if !has_ever_joined {
                        note_failure(&failed, &host, &failure);
                    }
                }
                Failure::Silent(_) => {
                    pause = next_pause(pause, joined_at);
                    sharing = Sharing::Off;
                }
                Failure::Passing(_) => pause = next_pause(pause, joined_at),
            }
            if stop
                .run_until_cancelled(tokio::time::sleep(pause))
                .await
                .is_none()
            {
                return;
            }
            failed.send_if_modified(|reasons| reasons.remove(&host.to_string()).is_some());
            pause *= 2;
        }
    }
}

fn note_failure(failed: &watch::Sender<Reasons>, host: &Host, failure: &Failure) {
    failed.send_modify(|reasons| drop(reasons.insert(host.to_string(), failure.to_string())));
}

/// The pause after an outage. It starts over if the worker had run for a while.
fn next_pause(pause: Duration, joined_at: Option<Instant>) -> Duration {
    let has_worked = joined_at.is_some_and(|at| at.elapsed() > LONGEST_PAUSE);
    if has_worked {
        FIRST_PAUSE
    } else {
        pause.min(LONGEST_PAUSE)
    }
}
