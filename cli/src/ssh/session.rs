//! One `ssh` to one host, from its start to its end.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nqueens_coordinator::Coordinator;
use nqueens_coordinator::server::serve_tunnel;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process_group, waitid,
};
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::host::Host;
use super::launch::{Launch, NoWorker, Sharing, read_line};
use super::transcript::{Failure, Transcript};

/// How long a login may take before the user is told of it.
const SLOW_LOGIN: Duration = Duration::from_secs(20);
/// Longer than Linux's TCP connect timeout, so that it ends only a login that hangs.
const LOGIN_TIMEOUT: Duration = Duration::from_mins(3);
const COPY_TIMEOUT: Duration = Duration::from_mins(10);
/// How long ssh gets to end by itself, which shows that the worker has ended.
const END_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Progress of a session that is worth telling the user.
pub enum Event {
    SlowLogin,
    Joined,
}

/// Runs a worker on the host, and returns why it ended. Ignore the result if `stop` was cancelled.
pub async fn run(
    host: &Host,
    launch: &Launch,
    sharing: Sharing,
    coordinator: &Coordinator,
    stop: &CancellationToken,
    mut on_event: impl FnMut(Event),
) -> Failure {
    let (ssh, mut stream) = match Ssh::start(host, launch.command(host, sharing)) {
        Ok(started) => started,
        Err(error) => return Failure::Transient(format!("ssh does not start: {error}")),
    };

    let start = async {
        ssh.log_in(host, launch, &mut stream, &mut on_event).await?;
        match timeout(COPY_TIMEOUT, launch.start_worker(&mut stream)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(NoWorker::Unfit(reason))) => Err(Failure::Unfit(reason)),
            Ok(Err(NoWorker::Closed)) => Err(ssh.failure_after_login().await),
            Err(_) => Err(Failure::TimedOut(
                "no worker has started in 10 minutes".into(),
            )),
        }
    };

    match stop.run_until_cancelled(start).await {
        Some(Ok(())) => on_event(Event::Joined),
        Some(Err(failure)) => return failure,
        None => return Failure::Transient("stopped".into()),
    }
    serve_tunnel(coordinator, stream, stop).await;
    ssh.failure_after_login().await
}

/// A running `ssh`, killed when dropped.
struct Ssh {
    process: Child,
    /// The channel closes when ssh's stderr does.
    transcript: watch::Receiver<Transcript>,
}

impl Ssh {
    /// Spawns ssh. Also returns the stream that is connected to its stdin and stdout.
    fn start(host: &Host, mut command: Command) -> io::Result<(Self, BufReader<UnixStream>)> {
        let (stream, stdio) = socket_pair()?;
        let (mut errors, stderr) = socket_pair()?;
        // Its own process group keeps Ctrl-C from reaching ssh, which would look like the loss of the host.
        let process = command
            .stdin(stdio.try_clone()?)
            .stdout(stdio)
            .stderr(stderr)
            .process_group(0)
            .spawn()?;

        let (writer, transcript) = watch::channel(Transcript::default());
        let host = host.to_string();
        tokio::spawn(async move {
            while let Ok(line) = read_line(&mut errors).await {
                tracing::debug!(host, "ssh: {line:?}");
                writer.send_modify(|transcript| transcript.add(&line));
            }
        });
        Ok((
            Self {
                process,
                transcript,
            },
            stream,
        ))
    }

    /// Returns once the host runs our script.
    async fn log_in(
        &self,
        host: &Host,
        launch: &Launch,
        stream: &mut BufReader<UnixStream>,
        on_event: &mut impl FnMut(Event),
    ) -> Result<(), Failure> {
        let timed_out = async {
            sleep(SLOW_LOGIN).await;
            on_event(Event::SlowLogin);
            sleep(LOGIN_TIMEOUT - SLOW_LOGIN).await;
        };
        let last_output = tokio::select! {
            greeted = launch.greet(host, stream) => match greeted {
                Ok(()) => return Ok(()),
                Err(last_output) => last_output,
            },
            () = self.prompts() => return Err(Failure::Refused("a jump host or proxy asks a question".into())),
            () = timed_out => return Err(Failure::TimedOut("no answer in 3 minutes".into())),
        };

        let status = self.end().await.and_then(|status| status.exit_status());
        Err(self
            .transcript
            .borrow()
            .failure_to_log_in(status, last_output))
    }

    /// Returns if ssh tries to prompt on the terminal, which makes the kernel stop its background process group.
    /// `BatchMode` does not reach a jump host. With no terminal, ssh would try empty passwords, which risks a ban.
    async fn prompts(&self) {
        while self.status(WaitIdOptions::STOPPED).is_none() {
            sleep(POLL_INTERVAL * 5).await;
        }
    }

    async fn failure_after_login(&self) -> Failure {
        let has_ended = self.end().await.is_some();
        match self.transcript.borrow().failure_after_login() {
            Failure::Transient(_) if !has_ended => {
                Failure::TimedOut("its worker has stopped answering".into())
            }
            failure => failure,
        }
    }

    /// Waits briefly for ssh to close its stderr and exit. `None` if it still runs.
    async fn end(&self) -> Option<WaitIdStatus> {
        let deadline = Instant::now() + END_TIMEOUT;
        let _ = timeout(END_TIMEOUT, self.transcript.clone().wait_for(|_| false)).await;
        loop {
            let status = self.status(WaitIdOptions::EXITED);
            if status.is_some() || Instant::now() > deadline {
                return status;
            }
            sleep(POLL_INTERVAL / 10).await;
        }
    }

    /// Polls the process without reaping it, so that its pid cannot be reused before `drop` kills the group.
    fn status(&self, wanted: WaitIdOptions) -> Option<WaitIdStatus> {
        let options = wanted | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.process)), options)
            .ok()
            .flatten()
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        // The group holds any proxy command too.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}

/// A connected pair of sockets: one for this process, and one for a child.
fn socket_pair() -> io::Result<(BufReader<UnixStream>, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((BufReader::new(UnixStream::from_std(ours)?), theirs.into()))
}
