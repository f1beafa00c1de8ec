//! Slurm's commands, and what they print.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, anyhow, bail, ensure};

/// How long a job that is ending gets to leave the queue, or to return to it.
const ENDING_TIMEOUT: Duration = Duration::from_secs(60);
/// Variables that Slurm's commands must not see. sbatch passes on those of a job that it runs in, and the
/// new job would take any that Slurm does not set again for its own. The others hide or change jobs, or
/// are meant for this machine's limits.
const WITHHELD: [&str; 7] = [
    "SLURM_ARRAY_",
    "SLURM_MEM_",
    "SQUEUE_",
    "SCANCEL_",
    "SBATCH_ARRAY_INX",
    "SBATCH_WAIT",
    "MALLOC_ARENA_MAX",
];
/// Parts of the reasons for which a job waits until a person changes it or the cluster's limits.
const LASTING_REASONS: [&str; 14] = [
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
        let said = output_of(command("sbatch", None).arg("--parsable").args(arguments))?;
        // A site's wrapper may print a greeting first.
        let mut fields = said
            .trim_end()
            .lines()
            .last()
            .unwrap_or_default()
            .split(';');
        let id = fields.next().and_then(|id| id.parse().ok());
        let id = id.with_context(|| format!("sbatch gave no job id, but {said:?}"))?;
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
            let said =
                output_of(&mut squeue).context("cannot tell whether this count is in the queue")?;
            let mut rows = said.lines().filter_map(|line| line.split_once(' '));
            match rows.find_map(|(id, state)| Some((id.parse().ok()?, state))) {
                // Cancelled and requeued jobs look alike until then.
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

    /// Why the job waits. Slurm gives a reason from the submission on. Empty if squeue fails.
    pub fn reason(&self) -> String {
        let mut squeue = command("squeue", self.cluster.as_deref());
        squeue.args([
            "--all",
            "--noheader",
            "--format=%r",
            &format!("--jobs={}", self.id),
        ]);
        let said = output_of(&mut squeue).unwrap_or_default();
        said.lines().last().unwrap_or_default().to_owned()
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
pub fn is_lasting(reason: &str) -> bool {
    LASTING_REASONS.iter().any(|part| reason.contains(part))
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

/// What a program prints. If it fails, its words are the error; else they are passed on.
fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            anyhow!("{program} is not on PATH; run this on the cluster's login node")
        }
        _ => anyhow!("cannot run {program}: {error}"),
    })?;
    let words = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        bail!(
            "{} ({program}: {})",
            words.trim().replace('\n', "; "),
            output.status
        );
    }
    words.lines().for_each(crate::term::logging::note);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
