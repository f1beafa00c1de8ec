//! The jobs of one count, and the files that they share.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bytesize::{GIB, MIB};
use nqueens_proto::client::Token;
use sha2::{Digest, Sha256};

use super::check::Checked;
use super::scheduler::{self, Job};
use super::{Args, inputs, script};
use crate::shell;
use crate::term::{logging, output};

/// Always requested, because many clusters give a whole node's memory to a job that does not ask.
const COORDINATOR_MEMORY: u64 = 2 * GIB;
const MEMORY_PER_CPU: u64 = GIB;
/// The copy of this program in `DIR/inputs`.
const PROGRAM: &str = "nqueens";

/// Submits the Slurm jobs of one count. Call [`prepare`](Self::prepare), then [`start`](Self::start), or
/// [`add_workers`](Self::add_workers) if a coordinator is queued already, and last [`describe`](Self::describe).
pub struct Jobs<'a> {
    args: &'a Args,
    checked: &'a Checked,
    /// `--program`, which is not copied.
    given_program: Option<PathBuf>,
    pub dir: PathBuf,
    /// The prefix of the Slurm job names, by which the jobs find one another.
    name: String,
}

/// The settings in which the coordinator's job and the workers' job differ.
struct Role<'a> {
    name: &'a str,
    log: &'a str,
    cpus: u16,
    /// Our own options for sbatch. `user_options` follow and override them.
    options: Vec<String>,
    user_options: &'a [OsString],
    /// `--memory`.
    memory: Option<u64>,
    /// Asked for unless the user names the memory or the cluster refuses it.
    default_memory: u64,
    arguments: &'a [OsString],
}

impl<'a> Jobs<'a> {
    pub fn prepare(args: &'a Args, checked: &'a Checked) -> anyhow::Result<Self> {
        let given_program = args.program.as_deref().map(find_program).transpose()?;
        let dir = make_dir(&args.dir)
            .with_context(|| format!("cannot make the directory {}", args.dir.display()))?;
        let shown = dir.display();

        // Slurm drops backslashes from the paths of logs.
        ensure!(
            !dir.as_os_str().as_bytes().contains(&b'\\'),
            "Slurm cannot log in {shown}; give a path with no backslash"
        );

        make_token(&dir.join("token")).with_context(|| format!("cannot write {shown}/token"))?;
        // Check the token now: the user may have supplied an invalid one, which would fail every job.
        Token::read(&dir.join("token"))?;

        let name = format!(
            "nqueens-{:.10x}",
            Sha256::digest(dir.as_os_str().as_bytes())
        );
        Ok(Self {
            args,
            checked,
            given_program,
            dir,
            name,
        })
    }

    /// The coordinator of this directory, if it is in the queue.
    pub fn find_coordinator(&self) -> anyhow::Result<Option<Job>> {
        let cluster = fs::read_to_string(self.dir.join("cluster"))
            .ok()
            .filter(|name| !name.is_empty());
        Job::find(&format!("{}-coordinator", self.name), cluster)
    }

    /// Removes `DIR/total` after `recount` or `import` has reopened the count. Workers exit while that file exists.
    pub fn remove_total(&self) -> anyhow::Result<()> {
        let total = self.dir.join("total");
        if total.exists() {
            fs::remove_file(&total)
                .with_context(|| format!("cannot remove {}", total.display()))?;
        }
        Ok(())
    }

    fn refuse_finished(&self) -> anyhow::Result<()> {
        let shown = self.dir.display();
        ensure!(
            is_empty(&self.dir.join("total")),
            "{shown} holds a finished count, in {shown}/total; give another directory"
        );
        Ok(())
    }

    /// Submits the coordinator and the workers, or neither. The coordinator is not submitted on hold, because
    /// Slurm accepts a held job even if no node can run it. `count` is N and the coordinator's options.
    pub fn start(&self, count: &[OsString]) -> anyhow::Result<(Job, Job)> {
        self.refuse_finished()?;
        if self.given_program.is_none() {
            let original =
                env::current_exe().context("cannot find this program; give --program")?;
            inputs::copy_file(&original, &self.input(PROGRAM))?;
        }

        // Write this before submitting, because an sbatch that times out may still have queued the job.
        self.write("count", &lines(count))?;

        let coordinator = self.submit(&Role {
            name: "coordinator",
            log: "coordinator.log",
            cpus: 1,
            options: Vec::new(),
            user_options: &self.args.coordinator_sbatch,
            memory: None,
            default_memory: COORDINATOR_MEMORY,
            arguments: &self.checked.coordinator.copy_to(&self.dir.join("inputs"))?,
        });
        let coordinator = coordinator.context("sbatch refused the coordinator")?;

        let cluster = coordinator.cluster.as_deref().unwrap_or_default();
        let workers = self
            .write("cluster", cluster.as_bytes())
            .and_then(|()| self.submit_workers(&coordinator))
            .inspect_err(|_| withdraw(&coordinator))?;
        Ok((coordinator, workers))
    }

    pub fn add_workers(&self, coordinator: Job, count: &[OsString]) -> anyhow::Result<(Job, Job)> {
        self.refuse_finished()?;
        let running = fs::read(self.dir.join("count")).unwrap_or_default();
        if running != lines(count) {
            bail!(
                "job {} counts '{}' in {}; give the same arguments or another directory, or stop its jobs first",
                coordinator.id,
                String::from_utf8_lossy(&running)
                    .trim_end()
                    .replace('\n', " "),
                self.dir.display()
            );
        }

        if let Some(board) = self.checked.coordinator.file("board") {
            let submitted = self.input("board");
            ensure!(
                fs::read(board).ok() == fs::read(&submitted).ok(),
                "{} has changed since job {} was submitted with {}; restore it or give another directory",
                board.display(),
                coordinator.id,
                submitted.display()
            );
        }

        let workers = self.submit_workers(&coordinator)?;
        Ok((coordinator, workers))
    }

    fn submit_workers(&self, coordinator: &Job) -> anyhow::Result<Job> {
        let mut options = vec![
            format!("--array=1-{}", self.args.workers),
            format!("--dependency=after:{}", coordinator.id),
        ];
        options.extend(coordinator.cluster_option());
        let mut arguments = vec![self.args.give_up_after.to_string().into()];
        arguments.extend(self.checked.worker.copy_to(&self.dir.join("inputs"))?);
        let workers = self.submit(&Role {
            name: "worker",
            log: "worker-%A_%a.log",
            cpus: self.args.cpus,
            options,
            user_options: &self.args.worker_sbatch,
            memory: self.args.memory,
            default_memory: u64::from(self.args.cpus) * MEMORY_PER_CPU,
            arguments: &arguments,
        });
        workers.context("sbatch refused the workers; change --workers, --cpus, --memory or --time")
    }

    /// Queues the role's job, unless it could never start.
    fn submit(&self, role: &Role) -> anyhow::Result<Job> {
        let job = self.submit_with_any_memory_option(role)?;
        let mut reason = job.reason();
        if reason == "Dependency" {
            reason = self.reason_without_dependency(role, &job).unwrap_or(reason);
        }
        if scheduler::is_permanent(&reason) {
            withdraw(&job);
            bail!(
                "Slurm would never start it ({reason}), as it asks for more than its partition or account \
                allows; lower --time, which is {}, or choose another with --sbatch --partition=NAME",
                self.args.time
            );
        }
        Ok(job)
    }

    /// Finds why a job would wait. Slurm reports a dependency before any other reason, so this queues a no-op job
    /// with the same resources and no dependency.
    fn reason_without_dependency(&self, role: &Role, job: &Job) -> Option<String> {
        let options = job.cluster_option().into_iter().collect();
        let trial = Role {
            name: "trial",
            log: "trial.log",
            options,
            ..*role
        };
        let trial = self.submit_with_any_memory_option(&trial).ok()?;
        let reason = trial.reason();
        // Ignore the error: the trial job may have run already.
        let _ = trial.cancel();
        Some(reason)
    }

    /// Tries `--mem`, then `--mem-per-cpu`, then neither, since clusters differ in which they accept.
    fn submit_with_any_memory_option(&self, role: &Role) -> anyhow::Result<Job> {
        let has_variable =
            env::vars_os().any(|(name, _)| name.as_bytes().starts_with(b"SBATCH_MEM_PER_"));
        let is_named =
            has_variable || names_memory(self.args.sbatch.iter().chain(role.user_options));
        if is_named && role.memory.is_none() {
            return self.run_sbatch(role, None);
        }

        let mebibytes = role.memory.unwrap_or(role.default_memory).div_ceil(MIB);
        let for_all = format!("--mem={mebibytes}M");
        let for_each_cpu = format!("--mem-per-cpu={}M", mebibytes.div_ceil(role.cpus.into()));

        let mut submitted = self.run_sbatch(role, Some(&for_all));
        if is_memory_refused(&submitted) {
            submitted = self.run_sbatch(role, Some(&for_each_cpu));
        }
        if is_memory_refused(&submitted) && role.memory.is_none() {
            let job = self.run_sbatch(role, None)?;
            logging::note(format!(
                "the cluster refused {for_all}, so the {} job gets the cluster's default memory",
                role.name
            ));
            return Ok(job);
        }
        submitted
    }

    fn run_sbatch(&self, role: &Role, memory: Option<&str>) -> anyhow::Result<Job> {
        let mut arguments = self.sbatch_options(role, memory);
        let script = script::write(&self.name, &arguments)?;
        arguments.extend([
            script.path().into(),
            role.name.into(),
            self.program()?.into(),
            self.dir.clone().into(),
        ]);
        arguments.extend_from_slice(role.arguments);
        Job::submit(&arguments)
    }

    /// The options for sbatch, in order of rising precedence: sbatch takes the later of two that disagree.
    fn sbatch_options(&self, role: &Role, memory: Option<&str>) -> Vec<OsString> {
        let time = format!("--time={}", self.args.time);
        let common = [
            "--nodes=1",
            "--ntasks=1",
            &time,
            "--open-mode=append",
            // USR1 comes two to three minutes before the time limit, and the job then requeues itself.
            "--requeue",
            "--signal=B:USR1@120",
            // A login node's limits on memory, processes and time are not meant for a job.
            "--propagate=NONE",
        ];
        let cpus = format!("--cpus-per-task={}", role.cpus);
        let name = format!("--job-name={}-{}", self.name, role.name);

        // In the path of a log, sbatch reads `%` as the start of a placeholder.
        let dir_parts: Vec<_> = self
            .dir
            .as_os_str()
            .as_bytes()
            .split(|&byte| byte == b'%')
            .collect();
        let dir = dir_parts.join(&b"%%"[..]);
        let log = [b"--output=", &dir[..], b"/logs/", role.log.as_bytes()].concat();

        let mut options = Vec::from(common.map(OsString::from));
        options.extend(memory.map(OsString::from));
        options.extend_from_slice(&self.args.sbatch);
        options.push(cpus.into());
        options.extend(role.options.iter().map(OsString::from));
        options.extend_from_slice(role.user_options);
        options.push(name.into());
        options.push(OsStr::from_bytes(&log).into());
        options
    }

    /// The program that the jobs run. Workers that are added later run the same copy as their coordinator.
    fn program(&self) -> anyhow::Result<PathBuf> {
        let copy = self.input(PROGRAM);
        match &self.given_program {
            Some(given) => Ok(given.clone()),
            None if is_program(&copy) => Ok(copy),
            // A scratch disk may be mounted noexec.
            None => env::current_exe().context("cannot find this program; give --program"),
        }
    }

    fn input(&self, name: &str) -> PathBuf {
        self.dir.join("inputs").join(name)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let path = self.dir.join(name);
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn describe(&self, coordinator: &Job, workers: &Job) -> anyhow::Result<()> {
        let state = quote(&self.dir.join("state"));
        let address = quote(&self.dir.join("state/address"));
        let token = quote(&self.dir.join("token"));
        let total = quote(&self.dir.join("total"));
        let logs = quote(&self.dir.join("logs"));
        let result = match self.checked.wanted.shard {
            Some(_) => format!("{state}, for `nqueens merge`"),
            None => total,
        };

        let program = quote(&self.program()?);
        let mut watch =
            format!("{program} status --watch --coordinator-file {address} --token-file {token}");
        if self.checked.worker.file("tls-ca").is_some() {
            watch += &format!(" --tls-ca {}", quote(&self.input("tls-ca")));
        }

        let scancel = coordinator
            .cluster_option()
            .map_or("scancel".into(), |option| format!("scancel {option}"));
        // By name, since added workers have other ids, as do jobs that could not be requeued.
        let stop =
            ["coordinator", "worker"].map(|role| format!("{scancel} --name={}-{role}", self.name));

        let lines = [
            format!("coordinator: job {}", coordinator.id),
            format!("workers:     job array {}", workers.id),
            format!("watch:       {watch}"),
            format!("result:      {result}"),
            format!("logs:        {logs}"),
            format!("stop:        {}", stop.join("; ")),
        ];
        output::line(lines.join("\n"))
    }
}

fn make_dir(dir: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(dir.join("logs"))?;
    fs::create_dir_all(dir.join("inputs"))?;
    fs::canonicalize(dir)
}

fn quote(path: &Path) -> String {
    shell::quote(&path.to_string_lossy())
}

/// Whether sbatch's error mentions memory. Each site words its own errors, so there is no better test.
fn is_memory_refused(submitted: &anyhow::Result<Job>) -> bool {
    submitted
        .as_ref()
        .is_err_and(|error| error.to_string().to_lowercase().contains("mem"))
}

fn withdraw(job: &Job) {
    if let Err(error) = job.cancel() {
        logging::note(format!("job {} is left in the queue: {error}", job.id));
    }
}

/// Makes `--program` absolute. Symlinks are not resolved, since they may point elsewhere on other nodes.
fn find_program(given: &Path) -> anyhow::Result<PathBuf> {
    ensure!(
        is_program(given),
        "{} is not a program; check --program or NQUEENS_BIN",
        given.display()
    );
    Ok(std::path::absolute(given)?)
}

fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

fn is_empty(file: &Path) -> bool {
    !fs::metadata(file).is_ok_and(|file| file.len() > 0)
}

/// Creates the token if there is none. The coordinator cannot do that, because a worker may start first.
fn make_token(path: &Path) -> anyhow::Result<()> {
    if is_empty(path) {
        // `rand::random` is a cryptographic generator that the system seeds.
        let secret: [u8; 32] = rand::random();
        let mut file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)?;
        file.write_all(secret.map(|byte| format!("{byte:02x}")).concat().as_bytes())?;
    }
    Ok(())
}

fn lines(words: &[OsString]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| [word.as_bytes(), b"\n"])
        .flatten()
        .copied()
        .collect()
}

/// Whether the options already ask for memory. sbatch takes only one of `--mem`, `--mem-per-cpu` and `--mem-per-gpu`.
pub fn names_memory<'a>(options: impl Iterator<Item = &'a OsString>) -> bool {
    options
        .map(|option| option.as_bytes())
        .any(|option| option.starts_with(b"--mem") && !option.starts_with(b"--mem-bind"))
}
