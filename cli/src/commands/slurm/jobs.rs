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

/// A job that names no memory is given a whole node's on many clusters.
const COORDINATOR_MEMORY: u64 = 2 * GIB;
const MEMORY_PER_CPU: u64 = GIB;
/// The copy of this program in `DIR/inputs`.
const PROGRAM: &str = "nqueens";

/// What the jobs of one count share.
pub struct Jobs<'a> {
    args: &'a Args,
    checked: &'a Checked,
    /// `--program`, which stays where it is.
    given_program: Option<PathBuf>,
    pub dir: PathBuf,
    /// The stem of the names by which they find one another.
    name: String,
}

/// What sets a role's job apart.
struct Role<'a> {
    name: &'a str,
    log: &'a str,
    cpus: u16,
    /// What we ask of sbatch, and then what the user does.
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
        // Slurm would drop it from the logs' paths.
        ensure!(
            !dir.as_os_str().as_bytes().contains(&b'\\'),
            "Slurm cannot log in {shown}; give a path with no backslash"
        );
        make_token(&dir.join("token")).with_context(|| format!("cannot write {shown}/token"))?;
        // The user may have put one there, which every job would refuse.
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

    /// For a count that `recount` or `import` has reopened. Its total is in doubt, and would end the workers.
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

    /// Submits both roles, or neither. The first is not held meanwhile, because Slurm takes a held job
    /// even if no node can run it.
    pub fn start(&self, count: &[OsString]) -> anyhow::Result<(Job, Job)> {
        self.refuse_finished()?;
        if self.given_program.is_none() {
            let original =
                env::current_exe().context("cannot find this program; give --program")?;
            inputs::copy_file(&original, &self.input(PROGRAM))?;
        }
        // First, because an sbatch that times out may still have queued the job.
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
        let workers = self
            .write(
                "cluster",
                coordinator
                    .cluster
                    .as_deref()
                    .unwrap_or_default()
                    .as_bytes(),
            )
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
        if scheduler::is_lasting(&reason) {
            withdraw(&job);
            bail!(
                "Slurm would never start it ({reason}), as it asks for more than its partition or account \
                allows; lower --time, which is {}, or choose another with --sbatch --partition=NAME",
                self.args.time
            );
        }
        Ok(job)
    }

    /// A dependency hides every other reason, so this queues a job that asks for the same and does nothing.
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
        // It may have run already.
        let _ = trial.cancel();
        Some(reason)
    }

    /// Some clusters take only `--mem-per-cpu`, and one that keeps no account of memory takes neither.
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
                "the cluster refused {for_all}, so the {} job has its default",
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

    /// Of two options that disagree, sbatch takes the later.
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
        let dir = self
            .dir
            .as_os_str()
            .as_bytes()
            .split(|&byte| byte == b'%')
            .collect::<Vec<_>>()
            .join(&b"%%"[..]);
        let log = [b"--output=", &dir[..], b"/logs/", role.log.as_bytes()].concat();
        (common.into_iter().chain(memory).map(OsStr::new))
            .chain(self.args.sbatch.iter().map(AsRef::as_ref))
            .chain([cpus.as_ref()])
            .chain(role.options.iter().map(AsRef::as_ref))
            .chain(role.user_options.iter().map(AsRef::as_ref))
            .chain([name.as_ref(), OsStr::from_bytes(&log)])
            .map(OsStr::to_owned)
            .collect()
    }

    /// What the jobs run. Workers that are added later get the copy that their coordinator runs.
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
        let [state, address, token, total, logs] =
            ["state", "state/address", "token", "total", "logs"]
                .map(|name| quote(&self.dir.join(name)));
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

/// A site words its own refusals, so the word is all there is to go by.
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

/// Links in a given path stay as they are, since they may lead elsewhere on other nodes.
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

/// Made here, because a worker may start before the coordinator could make it.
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

/// sbatch takes only one of `--mem`, `--mem-per-cpu` and `--mem-per-gpu`.
pub fn names_memory<'a>(options: impl Iterator<Item = &'a OsString>) -> bool {
    options
        .map(|option| option.as_bytes())
        .any(|option| option.starts_with(b"--mem") && !option.starts_with(b"--mem-bind"))
}
