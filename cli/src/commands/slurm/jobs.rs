//! The jobs of one count, and the files that they share.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bytesize::{GIB, MIB};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::Args;
use super::scheduler::Job;
use crate::{logging, output, shell};

pub const JOB_SCRIPT: &str = include_str!("job.sh");

/// A job that names no memory is given a whole node's on many clusters.
const COORDINATOR_MEMORY: u64 = 2 * GIB;
const MEMORY_PER_CORE: u64 = GIB;

/// What the jobs of one count share.
pub struct Jobs<'a> {
    args: &'a Args,
    program: PathBuf,
    pub dir: PathBuf,
    /// The stem of the names by which they find one another.
    name: String,
    script: NamedTempFile,
}

/// What sets a role's job apart.
struct Role<'a> {
    name: &'a str,
    log: &'a str,
    /// What we ask of sbatch, and then what the user does.
    options: Vec<String>,
    user_options: &'a [OsString],
    /// Asked for unless the user names the memory or the cluster refuses it.
    default_memory: Option<u64>,
    arguments: &'a [OsString],
}

impl<'a> Jobs<'a> {
    pub fn prepare(args: &'a Args) -> anyhow::Result<Self> {
        let program = find_program(args.program.as_deref())?;
        let make = || fs::create_dir_all(args.dir.join("logs")).and_then(|()| fs::canonicalize(&args.dir));
        let dir = make().with_context(|| format!("cannot make the directory {}", args.dir.display()))?;
        let shown = dir.display();
        // Slurm would drop it from the logs' paths.
        ensure!(
            !dir.as_os_str().as_bytes().contains(&b'\\'),
            "Slurm cannot log in {shown}; give a path with no backslash"
        );
        ensure!(
            is_empty(&dir.join("total")),
            "{shown} holds a finished count, in {shown}/total; give another directory"
        );
        make_token(&dir.join("token")).with_context(|| format!("cannot write {shown}/token"))?;
        let name = format!("nqueens-{:.10x}", Sha256::digest(dir.as_os_str().as_bytes()));
        let mut script = NamedTempFile::with_prefix("nqueens-job-")?;
        script.write_all(JOB_SCRIPT.as_bytes())?;
        Ok(Self { args, program, dir, name, script })
    }

    /// The coordinator of this directory, if it is in the queue.
    pub fn find_coordinator(&self) -> anyhow::Result<Option<Job>> {
        let cluster = fs::read_to_string(self.dir.join("cluster")).ok().filter(|name| !name.is_empty());
        Job::find(&format!("{}-coordinator", self.name), cluster)
    }

    /// Submits both roles, or neither. The first is not held meanwhile, because Slurm takes a held job
    /// even if no node can run it.
    pub fn start(&self, count: &[OsString]) -> anyhow::Result<(Job, Job)> {
        let coordinator = self.submit(&Role {
            name: "coordinator",
            log: "coordinator.log",
            options: vec!["--cpus-per-task=1".into()],
            user_options: &self.args.coordinator_sbatch,
            default_memory: Some(COORDINATOR_MEMORY),
            arguments: count,
        });
        let coordinator = coordinator.context("sbatch refused the coordinator")?;
        let finish = || {
            let cluster = coordinator.cluster.as_deref().unwrap_or_default();
            fs::write(self.dir.join("count"), lines(count))
                .and_then(|()| fs::write(self.dir.join("cluster"), cluster))
                .with_context(|| format!("cannot write to {}", self.dir.display()))?;
            self.submit_workers(&coordinator)
        };
        let workers = finish().inspect_err(|_| withdraw(&coordinator))?;
        Ok((coordinator, workers))
    }

    pub fn add_workers(&self, coordinator: Job, count: &[OsString]) -> anyhow::Result<(Job, Job)> {
        let running = fs::read(self.dir.join("count")).unwrap_or_default();
        if running != lines(count) {
            bail!(
                "job {} counts '{}' in {}; give the same arguments or another directory",
                coordinator.id,
                String::from_utf8_lossy(&running).trim_end().replace('\n', " "),
                self.dir.display()
            );
        }
        let workers = self.submit_workers(&coordinator)?;
        Ok((coordinator, workers))
    }

    fn submit_workers(&self, coordinator: &Job) -> anyhow::Result<Job> {
        let Args { workers, cpus, memory, give_up_after, worker_sbatch, worker_option, .. } = self.args;
        let mut options = vec![
            format!("--array=1-{workers}"),
            format!("--cpus-per-task={cpus}"),
            format!("--dependency=after:{}", coordinator.id),
        ];
        options.extend(coordinator.cluster_option().into_iter().chain(memory.map(memory_option)));
        let workers = self.submit(&Role {
            name: "worker",
            log: "worker-%A_%a.log",
            options,
            user_options: worker_sbatch,
            default_memory: memory.is_none().then_some(u64::from(*cpus) * MEMORY_PER_CORE),
            arguments: &[&[give_up_after.to_string().into()], &worker_option[..]].concat(),
        });
        workers.context("sbatch refused the workers; change --workers, --cpus, --memory or --time")
    }

    fn submit(&self, role: &Role) -> anyhow::Result<Job> {
        let has_variable = env::vars_os().any(|(name, _)| name.as_bytes().starts_with(b"SBATCH_MEM_PER_"));
        let is_named = has_variable || names_memory(self.args.sbatch.iter().chain(role.user_options));
        let arguments = self.sbatch_arguments(role);
        let Some(memory) = role.default_memory.filter(|_| !is_named).map(memory_option) else {
            return Job::submit(&arguments);
        };
        Job::submit(&[&[memory.as_str().into()], &arguments[..]].concat()).or_else(|error| {
            // A cluster that keeps no account of memory refuses every request for it.
            if !error.to_string().to_lowercase().contains("mem") {
                return Err(error);
            }
            let job = Job::submit(&arguments)?;
            logging::note(format!("the cluster refused {memory}, so the {} job has its default", role.name));
            Ok(job)
        })
    }

    /// Of two options that disagree, sbatch takes the later.
    fn sbatch_arguments(&self, role: &Role) -> Vec<OsString> {
        let time = format!("--time={}", self.args.time);
        // USR1 comes two to three minutes before the time limit, and the job then requeues itself.
        let common =
            ["--nodes=1", "--ntasks=1", &time, "--requeue", "--signal=B:USR1@120", "--open-mode=append"];
        let name = format!("--job-name={}-{}", self.name, role.name);
        let dir =
            self.dir.as_os_str().as_bytes().split(|&byte| byte == b'%').collect::<Vec<_>>().join(&b"%%"[..]);
        let log = [b"--output=", &dir[..], b"/logs/", role.log.as_bytes()].concat();
        let script = [self.script.path(), role.name.as_ref(), &self.program, &self.dir];
        (common.into_iter().map(OsStr::new))
            .chain(self.args.sbatch.iter().map(AsRef::as_ref))
            .chain(role.options.iter().map(AsRef::as_ref))
            .chain(role.user_options.iter().map(AsRef::as_ref))
            .chain([name.as_ref(), OsStr::from_bytes(&log)])
            .chain(script.map(Path::as_os_str))
            .chain(role.arguments.iter().map(AsRef::as_ref))
            .map(OsStr::to_owned)
            .collect()
    }

    pub fn describe(&self, coordinator: &Job, workers: &Job) -> anyhow::Result<()> {
        let quote = |path: &Path| shell::quote(&path.to_string_lossy());
        let [address, total, logs] =
            ["state/address", "total", "logs"].map(|name| quote(&self.dir.join(name)));
        let scancel =
            coordinator.cluster_option().map_or("scancel".into(), |option| format!("scancel {option}"));
        let lines = [
            format!("coordinator: job {}", coordinator.id),
            format!("workers:     job array {}", workers.id),
            format!("watch:       {} status --watch --coordinator-file {address}", quote(&self.program)),
            format!("result:      {total}"),
            format!("logs:        {logs}"),
            format!("stop:        {scancel} {} {}", coordinator.id, workers.id),
        ];
        output::line(lines.join("\n"))
    }
}

fn withdraw(job: &Job) {
    if let Err(error) = job.cancel() {
        logging::note(format!("job {} is left in the queue: {error}", job.id));
    }
}

/// Links in a given path stay as they are, since they may lead elsewhere on other nodes.
fn find_program(given: Option<&Path>) -> anyhow::Result<PathBuf> {
    let Some(given) = given else {
        return env::current_exe().context("cannot find this program; give --program");
    };
    let is_program =
        |path: &Path| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    ensure!(is_program(given), "{} is not a program; check --program or NQUEENS_BIN", given.display());
    Ok(std::path::absolute(given)?)
}

fn is_empty(file: &Path) -> bool {
    !fs::metadata(file).is_ok_and(|file| file.len() > 0)
}

/// Made here, because a worker may start before the coordinator could make it.
fn make_token(path: &Path) -> anyhow::Result<()> {
    if is_empty(path) {
        // `rand::random` is a cryptographic generator that the system seeds.
        let secret: [u8; 32] = rand::random();
        let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
        file.write_all(secret.map(|byte| format!("{byte:02x}")).concat().as_bytes())?;
    }
    Ok(())
}

fn lines(words: &[OsString]) -> Vec<u8> {
    words.iter().flat_map(|word| [word.as_bytes(), b"\n"]).flatten().copied().collect()
}

/// sbatch takes only one of `--mem`, `--mem-per-cpu` and `--mem-per-gpu`.
pub fn names_memory<'a>(options: impl Iterator<Item = &'a OsString>) -> bool {
    options
        .map(|option| option.as_bytes())
        .any(|option| option.starts_with(b"--mem") && !option.starts_with(b"--mem-bind"))
}

fn memory_option(bytes: u64) -> String {
    format!("--mem={}M", bytes.div_ceil(MIB))
}
