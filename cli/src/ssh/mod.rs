//! `--ssh`: a worker on each of the user's hosts, for as long as this command runs.
//!
//! Each host gets one `ssh` (a `session`). Over its stdin go `host.sh`, then the program if the host lacks
//! it (`launch`), and from then on stdin and stdout are the worker's one connection (`stdio`). So nothing
//! listens at either end and there is no secret. However this process ends, the worker's stdin ends too.
//! The `transcript` of an ssh that has ended decides whether and when its host is tried again.

mod host;
mod host_file;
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

use self::host::Host;
use self::launch::{Launch, Sharing, WorkerOptions};
use self::session::Event;
use self::transcript::Failure;
use crate::term::logging;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Hosts ban an address that fails to log in often: fail2ban after five times in ten minutes.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_mins(10);
/// A host is left out if its workers crash this often, and none has run for a while.
const MOST_CRASHES: usize = 3;
/// The most hosts that the final error names. Each host has had its own warning already.
const REASONS_SHOWN: usize = 3;

#[derive(clap::Args, Clone)]
#[group(id = "fleet")]
#[command(group = clap::ArgGroup::new("hosts").multiple(true))]
pub struct Options {
    /// Run a worker on each of these hosts: `[USER@]HOST[:PORT]`, separated by commas, such as lab1,me@lab2:2222.
    /// Aliases of ~/.ssh/config work too. ssh must reach them without a prompt. NQUEENS_SSH replaces the ssh command.
    #[arg(
        long,
        value_name = "HOSTS",
        value_delimiter = ',',
        group = "hosts",
        help_heading = "Hosts"
    )]
    ssh: Vec<Host>,
    /// Run a worker on each host in this file, one a line, up to 4096 in all. The hosts files of MPI and GNU parallel work too.
    #[arg(long, value_name = "FILE", group = "hosts", help_heading = "Hosts")]
    ssh_hosts: Option<PathBuf>,
    /// --threads, --gpu, --kernel and --memory for every host's worker, as one argument, such as '--threads 8
    /// --memory 4GiB' [default: the hosts file's cores, or else the host's NQUEENS_THREADS, or else all its cores].
    #[arg(
        long,
        value_name = "OPTIONS",
        allow_hyphen_values = true,
        requires = "hosts",
        help_heading = "Hosts"
    )]
    ssh_worker: Option<WorkerOptions>,
    /// The nqueens program to copy to the hosts, such as a static build for an older C library or another processor [default: this one].
    #[arg(long, value_name = "FILE", requires = "hosts", help_heading = "Hosts")]
    ssh_program: Option<PathBuf>,
}

impl Options {
    pub fn is_given(&self) -> bool {
        !self.ssh.is_empty() || self.ssh_hosts.is_some()
    }

    /// Whether `--ssh-worker` has `--gpu`.
    pub fn has_gpus(&self) -> bool {
        self.ssh_worker
            .as_ref()
            .is_some_and(|worker| worker.has_gpus)
    }

    /// Reads the hosts file and the program now, so that a mistake shows before the count begins.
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

/// The error of each host that cannot count until someone fixes it, by host name.
type Reasons = BTreeMap<String, String>;

/// The ssh hosts of one command, which may be none. Make it with [`Options::fleet`], [`start`](Self::start) it,
/// wait on [`failure`](Self::failure) while counting, and [`stop`](Self::stop) it.
#[derive(Default)]
pub struct Fleet {
    /// The hosts, until they are started.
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

    /// Connects to all hosts concurrently, so that a slow one does not delay the others.
    pub fn start(&mut self, coordinator: &Coordinator) {
        let Some((hosts, launch)) = self.waiting.take() else {
            return;
        };
        // Each host takes two file descriptors, and the usual limit is 1,024. A host beyond the limit reports its own error.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        for host in hosts {
            let supervisor = Supervisor {
                host,
                launch: Arc::clone(&launch),
                coordinator: coordinator.clone(),
                failed: self.failed.clone(),
                stop: self.stop.clone(),
            };
            self.tasks.spawn(supervisor.keep_working());
        }
    }

    /// Resolves once every host has failed permanently: it cannot run a worker, or it refuses the login and has
    /// never joined. Without hosts it never resolves.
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
struct Supervisor {
    host: Host,
    launch: Arc<Launch>,
    coordinator: Coordinator,
    failed: watch::Sender<Reasons>,
    stop: CancellationToken,
}

impl Supervisor {
    /// Restarts the worker whenever it ends, with exponential backoff, and warns once for each outage.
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
        let mut has_ever_worked = false;
        let mut crashes = 0;
        loop {
            let mut joined_at = None;
            let mut failure =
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
            has_ever_worked |= has_worked(joined_at);
            if let Failure::Crashed(signal) = &failure {
                crashes += 1;
                if crashes >= MOST_CRASHES && !has_ever_worked {
                    failure = Failure::Unfit(format!(
                        "its worker dies of SIG{signal} at every start; try `nqueens bench` there"
                    ));
                }
            }

            let kind = discriminant(&failure);
            if reported != Some(kind) {
                reported = Some(kind);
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
                    // With two-factor logins, the user's open connection may be the only way in.
                    sharing = Sharing::AsConfigured;
                    // A host that has worked before may only be rebooting, or waiting for a Kerberos ticket to be renewed.
                    if !has_ever_joined {
                        note_failure(&failed, &host, &failure);
                    }
                }
                Failure::TimedOut(_) => {
                    pause = next_pause(pause, joined_at);
                    sharing = Sharing::Off;
                }
                Failure::Transient(_) | Failure::Crashed(_) => pause = next_pause(pause, joined_at),
            }

            let slept = stop.run_until_cancelled(tokio::time::sleep(pause)).await;
            if slept.is_none() {
                return;
            }
            failed.send_if_modified(|reasons| reasons.remove(&host.to_string()).is_some());
            pause *= 2;
        }
    }
}

fn note_failure(failed: &watch::Sender<Reasons>, host: &Host, failure: &Failure) {
    failed.send_modify(|reasons| {
        reasons.insert(host.to_string(), failure.to_string());
    });
}

/// Whether the worker that has just ended had run for a while.
fn has_worked(joined_at: Option<Instant>) -> bool {
    joined_at.is_some_and(|at| at.elapsed() > LONGEST_PAUSE)
}

/// The delay before the next retry. The backoff starts over after a worker that has worked.
fn next_pause(pause: Duration, joined_at: Option<Instant>) -> Duration {
    if has_worked(joined_at) {
        FIRST_PAUSE
    } else {
        pause.min(LONGEST_PAUSE)
    }
}
