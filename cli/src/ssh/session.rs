//! One `ssh` to one host, from its start to its end.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use nqueens_coordinator::Coordinator;
use nqueens_coordinator::access::serve_tunnel;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::hosts::Host;
use super::launch::{Launch, NoWorker, read_line};

/// For the login and the copy together.
const START_TIMEOUT: Duration = Duration::from_mins(10);
/// How long ssh gets to end by itself, which shows that the worker has ended.
const END_TIMEOUT: Duration = Duration::from_secs(2);
/// What OpenSSH says when no second try will do better until a person has acted.
const REFUSALS: [&str; 3] =
    ["Permission denied (", "Host key verification failed", "Too many authentication failures"];

/// Why a host has no worker.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}; still trying")]
    Passing(String),
    #[error("{0}; ssh must reach it without a prompt; trying again every 10 minutes")]
    Refused(String),
    #[error("left out, since {0}")]
    Unfit(String),
}

/// Runs a worker on the host until something ends it. After `stop`, the failure means nothing.
pub async fn run(
    host: &Host,
    launch: &Launch,
    coordinator: &Coordinator,
    stop: &CancellationToken,
    on_join: impl FnOnce(),
) -> Failure {
    let (ssh, mut stream) = match Ssh::start(host, launch.command(host)) {
        Ok(started) => started,
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
            return Failure::Unfit(format!("ssh does not start: {error}; install it, or check NQUEENS_SSH"));
        }
        Err(error) => return Failure::Passing(format!("ssh does not start: {error}")),
    };
    match stop.run_until_cancelled(timeout(START_TIMEOUT, launch.start_worker(host, &mut stream))).await {
        None | Some(Err(_)) => return Failure::Passing("no worker has started in 10 minutes".into()),
        Some(Ok(Err(NoWorker::CannotRun(reason)))) => {
            return Failure::Unfit(format!(
                "the program does not run there ({reason}); give --ssh-program a static build for it"
            ));
        }
        Some(Ok(Ok(()))) => {
            on_join();
            serve_tunnel(coordinator, stream, stop).await;
        }
        Some(Ok(Err(NoWorker::Closed))) => drop(stream),
    }
    let words = ssh.fatal().await;
    if REFUSALS.iter().any(|refusal| words.contains(refusal)) {
        Failure::Refused(words)
    } else {
        Failure::Passing(words)
    }
}

/// A running `ssh`, killed when dropped.
struct Ssh {
    process: Child,
    /// The last line of its stderr. The channel closes when that does.
    last_line: watch::Receiver<String>,
}

impl Ssh {
    /// Also gives the other end of its stdin and stdout.
    fn start(host: &Host, mut command: Command) -> io::Result<(Self, BufReader<UnixStream>)> {
        let ((stream, stdio), (mut errors, stderr)) = (socket_pair()?, socket_pair()?);
        // In a group of its own it does not hear Ctrl-C, which would look like the loss of the host.
        let process =
            command.stdin(stdio.try_clone()?).stdout(stdio).stderr(stderr).process_group(0).spawn()?;
        let (latest, last_line) = watch::channel(String::from("ssh ended without a word"));
        let host = host.to_string();
        tokio::spawn(async move {
            while let Ok(line) = read_line(&mut errors).await {
                tracing::debug!(host, "ssh: {line:?}");
                if !line.is_empty() {
                    latest.send_replace(line);
                }
            }
        });
        Ok((Self { process, last_line }, stream))
    }

    async fn fatal(mut self) -> String {
        let _ = timeout(END_TIMEOUT, self.last_line.wait_for(|_| false)).await;
        self.last_line.borrow().trim_start_matches("error: ").trim_end_matches('.').into()
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        // The group holds any proxy command too.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}

/// This process's end, and a child's.
fn socket_pair() -> io::Result<(BufReader<UnixStream>, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((BufReader::new(UnixStream::from_std(ours)?), theirs.into()))
}
