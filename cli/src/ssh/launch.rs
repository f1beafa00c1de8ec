//! What starts a worker on a host: the `ssh` command, and this end of the exchange with `host.sh`.

use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::{env, fs, io};

use anyhow::Context;
use clap::{Args, FromArgMatches};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::host::Host;
use crate::args::options::MachineOptions;
use crate::shell;
use crate::term::exit;

const HOST_SCRIPT: &str = include_str!("host.sh");
/// The prefix of the script's lines, which distinguishes them from whatever a login prints.
pub const MARK: &str = "nqueens-host: ";
const MAX_LINE_BYTES: u64 = 4096;
/// ssh uses the first value of an option, so options in `NQUEENS_SSH`, which come first, override these.
const SSH_OPTIONS: [&str; 9] = [
    // The log shows how far a login came.
    "-v",
    // No terminal, prompt or forwarding.
    "-T",
    "-a",
    "-x",
    "-oBatchMode=yes",
    "-oClearAllForwardings=yes",
    // With ssh's default of 3 missed replies, a silent connection times out after 20 s.
    "-oServerAliveInterval=5",
    // The user's later logins must not go through this ssh, which is killed at the end.
    "-oControlMaster=no",
    // ssh refuses to run our command beside one in the user's settings.
    "-oRemoteCommand=none",
];

/// Whether ssh may go through a connection that the user has open to the host.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    AsConfigured,
    Off,
}

/// The words of `--ssh-worker`, already checked against the worker's options.
#[derive(Clone, Default)]
pub struct WorkerOptions {
    words: Vec<String>,
    pub has_gpus: bool,
}

impl FromStr for WorkerOptions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = shlex::split(text).ok_or("a quote is not closed")?;
        let parser =
            MachineOptions::augment_args(clap::Command::new("worker").no_binary_name(true));
        let matches = parser
            .disable_help_flag(true)
            .mut_args(|arg| arg.env(None))
            .try_get_matches_from(&words);
        match matches.and_then(|matches| MachineOptions::from_arg_matches(&matches)) {
            Ok(machine) => {
                machine.check().map_err(|error| error.to_string())?;
                Ok(Self {
                    words,
                    has_gpus: machine.has_gpus(),
                })
            }
            Err(error) => {
                let cause = error.to_string();
                let cause = cause
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                Err(format!(
                    "{cause}; it takes --threads, --gpu, --kernel and --memory"
                ))
            }
        }
    }
}

/// Why a worker did not start.
pub enum NoWorker {
    /// The stream ended, and ssh's stderr says why.
    Closed,
    /// The host's script gave up, with this cause and advice.
    Unfit(String),
}

impl From<io::Error> for NoWorker {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

/// Starts a worker on any host. Run [`command`](Self::command), then call [`greet`](Self::greet) and
/// [`start_worker`](Self::start_worker) on its stdin and stdout.
pub struct Launch {
    /// The ssh command, as shell text.
    ssh: String,
    program: Vec<u8>,
    /// The SHA-256 by which a host names and checks its copy.
    digest: String,
    worker: WorkerOptions,
}

impl Launch {
    pub fn new(program: Option<&Path>, worker: WorkerOptions) -> anyhow::Result<Self> {
        let given = env::var("NQUEENS_SSH").unwrap_or_default();
        let ssh = if given.trim().is_empty() {
            "ssh"
        } else {
            given.trim()
        };
        if shlex::split(ssh).is_none_or(|words| words.is_empty()) {
            return Err(exit::usage(
                "NQUEENS_SSH must be a command, such as \"ssh -F cluster.conf\"",
            ));
        }

        let path = program.map_or_else(env::current_exe, |path| Ok(path.into()))?;
        let program = read_program(&path)
            .with_context(|| format!("cannot read the program {}", path.display()))?;
        Ok(Self {
            ssh: ssh.into(),
            digest: format!("{:x}", Sha256::digest(&program)),
            program,
            worker,
        })
    }

    /// The `ssh` that runs the script which [`greet`](Self::greet) sends.
    pub fn command(&self, host: &Host, sharing: Sharing) -> Command {
        // A shell reads `NQUEENS_SSH`, so that it means what it would at a prompt.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!(r#"exec {} "$@""#, self.ssh), "sh"]);
        command.args(SSH_OPTIONS);
        if sharing == Sharing::Off {
            command.arg("-oControlPath=none");
        }

        command.args(host.arguments());
        // Any login shell, even csh, passes this to sh unchanged. `dd` reads exactly the script, where a shell
        // would read ahead into the worker's connection.
        command.arg(format!(
            r#"exec sh -c 'eval "$(dd bs=1 count={} 2>/dev/null)"'"#,
            self.script(host).len()
        ));
        command
    }

    /// Sends the script, and returns once it runs. If it never does, the error is the last line of output.
    pub async fn greet(
        &self,
        host: &Host,
        stream: &mut BufReader<UnixStream>,
    ) -> Result<(), Option<String>> {
        // Ignore a failed write: a login that reads nothing may still print why.
        let _ = stream.write_all(self.script(host).as_bytes()).await;
        let mut last_line = None;
        while let Ok(line) = read_line(stream).await {
            if line.contains(MARK) {
                return Ok(());
            }
            if !line.is_empty() {
                last_line = Some(line);
            }
        }
        Err(last_line)
    }

    /// Sends the program if the script asks for it, and returns once the worker has written its first bytes.
    pub async fn start_worker(&self, stream: &mut BufReader<UnixStream>) -> Result<(), NoWorker> {
        loop {
            let line = read_line(stream).await?;
            match line.split_once(MARK).map(|(_, said)| said) {
                Some("send") => stream.write_all(&self.program).await?,
                Some("ready") if stream.fill_buf().await?.is_empty() => {
                    return Err(NoWorker::Closed);
                }
                Some("ready") => return Ok(()),
                Some(reason) => return Err(NoWorker::Unfit(reason.into())),
                None => {}
            }
        }
    }

    fn script(&self, host: &Host) -> String {
        let size = self.program.len().to_string();
        let name = host.name();
        let options = self.worker.words.iter().map(String::as_str);
        let arguments = shell::join(
            [&self.digest, &size, "--name", &name]
                .into_iter()
                .chain(options),
        );
        // As a variable, so that --ssh-worker wins.
        let threads = host
            .cores
            .map(|cores| format!("export NQUEENS_THREADS={cores}\n"));
        format!(
            "set -- {arguments}\n{}{HOST_SCRIPT}",
            threads.unwrap_or_default()
        )
    }
}

/// Reads the next line, trimmed. A line longer than `MAX_LINE_BYTES` is returned in parts.
pub async fn read_line(stream: &mut BufReader<UnixStream>) -> io::Result<String> {
    let mut line = Vec::new();
    let length = stream
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .await?;
    if length == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(String::from_utf8_lossy(&line).trim().into())
}

fn read_program(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    if file.is_file() && file.len() > 0 {
        fs::read(path)
    } else {
        Err(io::Error::other("it is empty, or not a file"))
    }
}
