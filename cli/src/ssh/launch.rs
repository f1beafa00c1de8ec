//! What starts a worker on a host: the `ssh` command, and this end of the exchange with `host.sh`.

use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::{env, fs, io};

use anyhow::Context;
use clap::Args;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::hosts::Host;
use crate::options::MachineOptions;
use crate::{exit, shell};

const HOST_SCRIPT: &str = include_str!("host.sh");
/// Sets the script's lines apart from whatever a login prints.
const MARK: &str = "nqueens-host: ";
const MAX_LINE_BYTES: u64 = 4096;
/// No terminal, prompt or forwarding, and an end to a connection that is silent for 20 s. ssh takes the first
/// value that it is given, so those in `NQUEENS_SSH` win.
const SSH_OPTIONS: &str =
    "-T -a -x -oBatchMode=yes -oClearAllForwardings=yes -oConnectTimeout=10 -oServerAliveInterval=5";

/// The words of `--ssh-worker`, which a worker is known to take.
#[derive(Clone, Default)]
pub struct WorkerOptions(Vec<String>);

impl FromStr for WorkerOptions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = shlex::split(text).ok_or("a quote is not closed")?;
        let parser = MachineOptions::augment_args(clap::Command::new("worker").no_binary_name(true));
        match parser.disable_help_flag(true).mut_args(|arg| arg.env(None)).try_get_matches_from(&words) {
            Ok(_) => Ok(Self(words)),
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.lines().next().unwrap_or_default().trim_start_matches("error: ");
                Err(format!("{cause}; it takes --threads, --kernel and --memory"))
            }
        }
    }
}

/// Why no worker began to speak.
pub enum NoWorker {
    /// The stream ended, and ssh's stderr says why.
    Closed,
    /// The host's system, and what it said to the program.
    CannotRun(String),
}

impl From<io::Error> for NoWorker {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

/// What is the same for every host.
pub struct Launch {
    ssh: Vec<String>,
    program: Vec<u8>,
    /// Names the program's copy on a host.
    digest: String,
    worker: WorkerOptions,
}

impl Launch {
    pub fn new(program: Option<&Path>, worker: WorkerOptions) -> anyhow::Result<Self> {
        let given = env::var("NQUEENS_SSH").unwrap_or_default();
        let ssh = shlex::split(if given.trim().is_empty() { "ssh" } else { &given });
        let ssh = ssh.filter(|words| !words.is_empty());
        let ssh =
            ssh.ok_or_else(|| exit::usage("NQUEENS_SSH is no command, such as \"ssh -F cluster.conf\""))?;
        let path = program.map_or_else(env::current_exe, |path| Ok(path.into()))?;
        let program =
            read_program(&path).with_context(|| format!("cannot read the program {}", path.display()))?;
        Ok(Self { ssh, digest: format!("{:.16x}", Sha256::digest(&program)), program, worker })
    }

    /// The `ssh` that runs the script which [`start_worker`](Self::start_worker) sends.
    pub fn command(&self, host: &Host) -> Command {
        let mut command = Command::new(&self.ssh[0]);
        command.args(&self.ssh[1..]).args(SSH_OPTIONS.split(' ')).args(host.arguments());
        // Any login shell, csh too, hands this to sh unchanged. A shell that read the script itself would
        // read past its end.
        command
            .arg(format!(r#"exec sh -c 'eval "$(dd bs=1 count={} 2>/dev/null)"'"#, self.script(host).len()));
        command
    }

    /// Returns once the worker has begun to speak.
    pub async fn start_worker(
        &self,
        host: &Host,
        stream: &mut BufReader<UnixStream>,
    ) -> Result<(), NoWorker> {
        stream.write_all(self.script(host).as_bytes()).await?;
        loop {
            let line = read_line(stream).await?;
            match line.split_once(MARK).map(|(_, said)| said) {
                Some("send") => stream.write_all(&self.program).await?,
                Some("ready") if stream.fill_buf().await?.is_empty() => return Err(NoWorker::Closed),
                Some("ready") => return Ok(()),
                Some(reason) => return Err(NoWorker::CannotRun(reason.into())),
                None => {}
            }
        }
    }

    fn script(&self, host: &Host) -> String {
        let (size, name) = (self.program.len().to_string(), host.name());
        let words = [&self.digest, &size, "--name", &name]
            .into_iter()
            .chain(self.worker.0.iter().map(|word| &**word));
        format!("set -- {}\n{HOST_SCRIPT}", shell::join(words))
    }
}

/// The next line, without the space around it. A very long one comes in parts.
pub async fn read_line(stream: &mut BufReader<UnixStream>) -> io::Result<String> {
    let mut line = Vec::new();
    match stream.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(String::from_utf8_lossy(&line).trim().into()),
    }
}

fn read_program(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    if file.is_file() && file.len() > 0 {
        fs::read(path)
    } else {
        Err(io::Error::other("it is empty, or not a file"))
    }
}
