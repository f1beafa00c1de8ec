//! Slurm's commands, and what they print.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, anyhow, bail, ensure};

/// How long a job that is ending gets to leave the queue, or to return to it.
const ENDING_TIMEOUT: Duration = Duration::from_secs(60);
/// Prefixes of the variables that are hidden from Slurm's commands. Inside a job, sbatch would pass that job's
/// `SLURM_` values on to the new one. The others hide or change jobs, or are meant for this machine's limits.
const WITHHELD: [&str; 7] = [
    "SLURM_ARRAY_",
    "SLURM_MEM_",
    "SQUEUE_",
    "SCANCEL_",
    "SBATCH_ARRAY_INX",
    "SBATCH_WAIT",
    "MALLOC_ARENA_MAX",
];
/// Substrings of the squeue reasons that keep a job pending until someone changes it or the cluster's limits.
const PERMANENT_REASONS: [&str; 14] = [
    "PartitionConfig",
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "BadConstraints",
    "MaxMemPerLimit",
    "InvalidAccount",
    "InvalidQOS",
    "NotAllowed",
    "PerJob",
    "PerNode",
    "QOSMinCpu",
    "QOSMinGRES",
    "QOSMinMemory",
    "QOSMinNode",
];

/// A job or an array of them.
pub struct Job {
    pub id: u64,
    /// Where there are several clusters, the id means something only on this one.
    pub cluster: Option<String>,
}

impl Job {
    /// Runs sbatch.
    pub fn submit(arguments: &[OsString]) -> anyhow::Result<Self> {
        let stdout = output_of(command("sbatch", None).arg("--parsable").args(arguments))?;
        // A site's wrapper may print a greeting first.
        let last_line = stdout.trim_end().lines().last().unwrap_or_default();
        let mut fields = last_line.split(';');
        let id = fields.next().and_then(|id| id.parse().ok());
        let id = id.with_context(|| format!("sbatch gave no job id, but {stdout:?}"))?;
        Ok(Self {
            id,
            cluster: fields.next().map(str::to_owned),
        })
    }

    /// This user's job of that name, if it waits or runs.
    pub fn find(name: &str, cluster: Option<String>) -> anyhow::Result<Option<Self>> {
        let mut squeue = command("squeue", cluster.as_deref());
        // Without --all it leaves out hidden partitions.
        squeue.args([
            "--all",
            "--noheader",
            "--format=%i %T",
            &format!("--name={name}"),
        ]);
        squeue.arg(format!("--user={}", rustix::process::getuid().as_raw()));

        let deadline = Instant::now() + ENDING_TIMEOUT;
        loop {
            let stdout =
                output_of(&mut squeue).context("cannot tell whether this count is in the queue")?;
            let mut rows = stdout.lines().filter_map(|line| line.split_once(' '));
            match rows.find_map(|(id, state)| Some((id.parse().ok()?, state))) {
                // While a job is completing, a cancelled one and a requeued one look alike, so wait.
                Some((id, "COMPLETING")) => {
                    ensure!(
                        Instant::now() < deadline,
                        "job {id} is still ending; try again once it has"
                    );
                    thread::sleep(Duration::from_secs(1));
                }
                found => return Ok(found.map(|(id, _)| Self { id, cluster })),
            }
        }
    }

    /// The reason that squeue gives for a pending job, which is known right after submission. Empty if squeue fails.
    pub fn reason(&self) -> String {
        let mut squeue = command("squeue", self.cluster.as_deref());
        squeue.args([
            "--all",
            "--noheader",
            "--format=%r",
            &format!("--jobs={}", self.id),
        ]);
        let stdout = output_of(&mut squeue).unwrap_or_default();
        stdout.lines().last().unwrap_or_default().to_owned()
    }

    pub fn cancel(&self) -> anyhow::Result<()> {
        output_of(command("scancel", self.cluster.as_deref()).arg(self.id.to_string())).map(drop)
    }

    /// The option that points any of Slurm's commands at this job's cluster.
    pub fn cluster_option(&self) -> Option<String> {
        self.cluster.as_deref().map(cluster_option)
    }
}

/// Whether a job that waits for this reason can never start.
pub fn is_permanent(reason: &str) -> bool {
    PERMANENT_REASONS.iter().any(|part| reason.contains(part))
}

fn cluster_option(cluster: &str) -> String {
    format!("--clusters={cluster}")
}

fn command(program: &str, cluster: Option<&str>) -> Command {
    let mut command = Command::new(program);
    command
        .args(cluster.map(cluster_option))
        .stdin(Stdio::null());
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_withheld)) {
        command.env_remove(name);
    }
    command
}

pub fn is_withheld(variable: &str) -> bool {
    WITHHELD.iter().any(|start| variable.starts_with(start))
}

/// Runs a command and returns its stdout. Its stderr becomes the error if it fails, and is shown as notes otherwise.
fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            anyhow!("{program} is not on PATH; run this on the cluster's login node")
        }
        _ => anyhow!("cannot run {program}: {error}"),
    })?;

    let stderr = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        bail!(
            "{} ({program}: {})",
            stderr.trim().replace('\n', "; "),
            output.status
        );
    }
    for line in stderr.lines() {
        crate::term::logging::note(line);
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
