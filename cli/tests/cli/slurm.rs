//! `nqueens slurm` against mocks of Slurm's commands, for cases that one real node cannot show.
//! `deploy/tests/slurm.sh` tests against a real Slurm.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use tempfile::{TempDir, tempdir};

use crate::support::{Finished, Process, SLOW_PLAN, nqueens, total};

/// A directory of mock Slurm commands, which is also the working directory of each test's commands.
///
/// Script a mock with `answers`, run nqueens with `run`, and then read what the mock was given with `calls`.
struct Cluster(TempDir);

impl Cluster {
    fn new() -> Self {
        let cluster = Self(tempdir().unwrap());
        for command in ["sbatch", "squeue", "scancel", "scontrol"] {
            symlink(
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock-slurm.sh"),
                cluster.path(command),
            )
            .unwrap();
        }
        cluster.answers("sbatch", "echo 7");
        cluster
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes the mock of `command` run this shell script from now on.
    fn answers(&self, command: &str, script: &str) {
        fs::write(self.path(&format!("{command}.answer")), script).unwrap();
    }

    fn command(&self, words: &str) -> Command {
        let mut command = nqueens(&words.split(' ').collect::<Vec<_>>());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.0.path().display()));
        // Without this variable, each test would copy the program, which is large.
        command.env("NQUEENS_BIN", env!("CARGO_BIN_EXE_nqueens"));
        command.current_dir(self.0.path());
        command
    }

    fn run(&self, words: &str) -> Finished {
        Process::spawn(&mut self.command(words)).finish()
    }

    /// Submits a count, and returns a command that runs the coordinator's batch script. The command has an
    /// almost empty environment, as on a cluster that exports no variables to jobs.
    fn coordinator_job(&self, submit: &mut Command) -> Command {
        let save_the_script = r#"while [ "$2" != coordinator ] && shift && [ $# -gt 0 ]; do :; done
            [ $# = 0 ] || { cp "$1" job; shift; printf '%s\n' "$@" >arguments; }; echo 7"#;
        self.answers("sbatch", save_the_script);
        Process::spawn(submit).finish().ok();
        self.answers("sbatch", "echo 8");
        let mut job = Command::new("/bin/bash");
        job.arg("job")
            .args(fs::read_to_string(self.path("arguments")).unwrap().lines());
        job.env_clear()
            .env("PATH", "/nowhere")
            .env("SLURM_JOB_ID", "7")
            .current_dir(self.0.path());
        job
    }

    /// Runs the coordinator's job of this count to its end, with one worker.
    fn run_jobs(&self, words: &str) -> Finished {
        let mut submit = self.command(words);
        let job =
            Process::spawn(&mut self.coordinator_job(submit.env("NQUEENS_LISTEN", "127.0.0.1:0")));
        job.logs("listening on");
        let worker = "worker --coordinator-file count/state/address --token-file count/token";
        let _worker = Process::spawn(&mut self.command(worker));
        job.finish()
    }

    /// The arguments of each call of a mock so far.
    fn calls(&self, command: &str) -> Vec<String> {
        let calls = fs::read_to_string(self.path(&format!("{command}.calls"))).unwrap_or_default();
        calls.lines().map(str::to_owned).collect()
    }
}

#[test]
fn a_mistake_is_found_before_slurm_is_asked_anything() {
    let cluster = Cluster::new();
    for (words, code, cause) in [
        ("33", 2, "1 to 32"),
        ("12 --audit 5", 2, "0% to 100%"),
        ("12 --adit 5%", 2, "'--audit'"),
        ("12 --queen 12,0", 2, "12"),
        ("--board nowhere.txt", 1, "nowhere.txt"),
        ("--board -", 2, "--board"),
        ("--board /dev/null", 2, "regular file"),
        ("12 --worker-option --tls-ca=/dev/null", 2, "regular file"),
        ("12 --state=elsewhere", 2, "--state"),
        ("12 --insecure", 2, "--insecure"),
        ("12 --tls-cert no.pem --tls-key no.key", 1, "no.pem"),
        ("12 --audit 2% --workers 3", 2, "--workers before"),
        ("12 --workers 0", 2, "--workers"),
        ("12 --time 2", 2, "at least 4"),
        ("12 --memory 16", 2, "16GiB"),
        (
            "12 --memory 1GiB --worker-sbatch --mem-per-cpu=1G",
            2,
            "--memory",
        ),
        ("12 --worker-option --kernel=fast", 2, "worker's options"),
        ("12 --worker-option --tls-ca=no.pem", 1, "no.pem"),
        ("12 --worker-option --threads=0", 2, "--gpu"),
        ("12 --gpu --method join", 2, "by stars"),
        ("12 --program nowhere", 1, "nowhere"),
    ] {
        cluster
            .run(&format!("slurm count {words}"))
            .fails(code, cause);
        assert!(cluster.calls("squeue").is_empty(), "{words}");
        assert!(!cluster.path("count").exists(), "{words}");
    }
}

#[test]
fn a_variable_is_checked_and_its_file_copied_as_the_option_s_would_be() {
    let cluster = Cluster::new();
    let submit = |variable: &str, value: &str| {
        Process::spawn(cluster.command("slurm count 12").env(variable, value)).finish()
    };
    submit("NQUEENS_LISTEN", "bad:bad").fails(2, "bad:bad");
    submit("NQUEENS_TLS_CA", "no.pem").fails(1, "no.pem");
    assert!(cluster.calls("sbatch").is_empty());

    assert!(submit("NQUEENS_LISTEN", "7092").stderr.contains("loopback"));
    assert!(
        !submit("NQUEENS_LISTEN", ":7092")
            .stderr
            .contains("loopback")
    );

    let authority = rcgen::generate_simple_self_signed(["head".into()]).unwrap();
    fs::write(cluster.path("ca.pem"), authority.cert.pem()).unwrap();
    submit("NQUEENS_TLS_CA", "ca.pem").ok();
    let copy = fs::read_to_string(cluster.path("count/inputs/tls-ca")).unwrap();
    assert_eq!(copy, authority.cert.pem());
    let workers = cluster.calls("sbatch").pop().unwrap();
    assert!(workers.ends_with("count/inputs/tls-ca"), "{workers}");
}

#[test]
fn a_directory_of_another_count_queues_nothing() {
    let cluster = Cluster::new();
    assert_eq!(cluster.run("count 8 --state count/state").ok(), total(8));
    cluster.run("slurm count 9").fails(1, "another count");
    assert!(cluster.calls("sbatch").is_empty());
    cluster.run("slurm count 8").ok();
}

#[test]
fn a_failed_squeue_is_not_an_empty_queue() {
    let cluster = Cluster::new();
    cluster.answers("squeue", "echo 'Socket timed out' >&2; exit 1");
    cluster.run("slurm count 12").fails(1, "Socket timed out");
    assert!(cluster.calls("sbatch").is_empty());
}

#[test]
fn gpus_are_asked_for_and_passed_on_to_the_workers() {
    for (options, for_sbatch, for_worker) in [
        ("--gpu", "--gres=gpu:1", "--gpu=all"),
        ("--gpu=0,1 --method auto", "--gres=gpu:2", "--gpu=0,1"),
        (
            "--gpu --worker-sbatch --gres=gpu:h100:4",
            "--gres=gpu:h100:4",
            "--gpu=all",
        ),
    ] {
        let cluster = Cluster::new();
        cluster.run(&format!("slurm count 12 {options}")).ok();
        let [coordinator, workers] = &cluster.calls("sbatch")[..] else {
            panic!("not two jobs")
        };
        assert!(coordinator.ends_with(" 12 --method=stars"), "{coordinator}");
        assert!(!coordinator.contains("--gres"), "{coordinator}");
        assert!(workers.contains(for_sbatch), "{workers}");
        assert!(workers.contains(for_worker), "{workers}");
        assert_eq!(workers.matches("--gres").count(), 1, "{workers}");
    }
}

#[test]
fn gpus_are_asked_for_beside_another_generic_resource() {
    for options in ["--gres=disk:10", "--gres --worker-sbatch disk:10"] {
        let cluster = Cluster::new();
        cluster
            .run(&format!("slurm count 12 --gpu --worker-sbatch {options}"))
            .ok();
        let workers = &cluster.calls("sbatch")[1];
        let (_, last_request) = workers.rsplit_once("--gres").unwrap();
        assert!(last_request.starts_with("=disk:10,gpu:1 "), "{workers}");
    }
}

#[test]
fn each_role_gets_its_own_options_and_memory() {
    let cluster = Cluster::new();
    let options = "--cpus 3 --sbatch --account=a --coordinator-sbatch --mem-per-cpu=5G --worker-sbatch --qos=low";
    cluster
        .run(&format!(
            "slurm count 12 {options} --worker-option --kernel=neon --audit 2%"
        ))
        .ok();
    let [coordinator, workers] = &cluster.calls("sbatch")[..] else {
        panic!("not two jobs")
    };
    let flags = [
        "--account=a",
        "--mem-per-cpu=5G",
        " 12 --audit 2%",
        "--qos=low",
        "--mem=",
        " 600 --kernel=neon",
    ];
    assert_eq!(
        flags.map(|flag| coordinator.contains(flag)),
        [true, true, true, false, false, false]
    );
    assert_eq!(
        flags.map(|flag| workers.contains(flag)),
        [true, false, false, true, true, true]
    );
    assert!(workers.contains("--mem=3072M"), "{workers}");
}

#[test]
fn only_the_default_memory_is_dropped_where_the_cluster_refuses_it() {
    let cluster = Cluster::new();
    let refusal = "echo 'sbatch: error: Memory specification can not be satisfied' >&2; exit 1";
    cluster.answers(
        "sbatch",
        &format!("case $* in *--mem*) {refusal};; esac; echo 7"),
    );
    let submitted = cluster.run("slurm count 12");
    assert_eq!(submitted.code, Some(0));
    assert!(submitted.stderr.contains("--mem=8192M"));

    let refused = cluster.run("slurm count 12 --memory 1GiB");
    assert_eq!(refused.code, Some(1), "{refused:#?}");
    assert!(
        refused.stderr.contains("Memory specification"),
        "{refused:#?}"
    );
    assert_eq!(cluster.calls("scancel"), ["7"]);
}

#[test]
fn a_job_on_another_cluster_is_steered_and_found_there() {
    let cluster = Cluster::new();
    cluster.answers("sbatch", "echo '7;far'");
    let words = "slurm count 12 --sbatch --clusters=near,far";
    assert_eq!(
        cluster
            .run(words)
            .ok()
            .matches("scancel --clusters=far --name=")
            .count(),
        2
    );

    cluster.answers(
        "squeue",
        r#"[ "$1" != --clusters=far ] || printf 'CLUSTER: far\n7 RUNNING\n'"#,
    );
    cluster.run(words).ok();
    let later = &cluster.calls("sbatch")[1..];
    assert_eq!(later.len(), 2, "{later:?}");
    assert!(
        later
            .iter()
            .all(|call| call.contains("after:7 --clusters=far")),
        "{later:?}"
    );

    cluster.answers("squeue", "");
    cluster.answers(
        "sbatch",
        "case $* in *--array*) exit 1;; esac; echo '8;far'",
    );
    cluster.run(words).fails(1, "the workers");
    assert_eq!(cluster.calls("scancel"), ["--clusters=far 8"]);
}

#[test]
fn memory_is_asked_for_by_the_cpu_where_the_cluster_insists() {
    let cluster = Cluster::new();
    cluster.answers(
        "sbatch",
        "case $* in *--mem=*) echo 'use --mem-per-cpu' >&2; exit 1;; esac; echo 7",
    );
    cluster.run("slurm count 12 --cpus 4 --memory 1GiB").ok();
    let calls = cluster.calls("sbatch");
    assert!(calls[1].contains("--mem-per-cpu=2048M"), "{calls:?}");
    assert!(calls[3].contains("--mem-per-cpu=256M"), "{calls:?}");
}

#[test]
fn a_coordinator_that_was_queued_though_sbatch_failed_gets_its_workers_from_the_same_command() {
    let cluster = Cluster::new();
    cluster.answers("sbatch", "echo 'Socket timed out' >&2; exit 1");
    cluster.run("slurm count 12").fails(1, "timed out");
    cluster.answers("sbatch", "echo 8");
    cluster.answers("squeue", "echo 7 PENDING");
    cluster.run("slurm count 12").ok();
    assert!(cluster.calls("sbatch")[1].contains("after:7"));
}

#[test]
fn the_variables_of_an_enclosing_job_are_not_passed_on() {
    let cluster = Cluster::new();
    cluster.answers("sbatch", "env >variables; echo 7");
    let mut submit = cluster.command("slurm count 12");
    submit.envs([
        ("SLURM_ARRAY_JOB_ID", "3"),
        ("SLURM_MEM_PER_NODE", "30720"),
        ("SLURM_CONF", "site.conf"),
    ]);
    Process::spawn(&mut submit).finish().ok();
    let variables = fs::read_to_string(cluster.path("variables")).unwrap();
    let passed_on: Vec<_> = variables
        .lines()
        .filter(|line| line.starts_with("SLURM_"))
        .collect();
    assert_eq!(passed_on, ["SLURM_CONF=site.conf"]);
}

#[test]
fn a_worker_does_not_take_the_memory_of_the_login_node() {
    let cluster = Cluster::new();
    let mut submit = cluster.command("slurm count 12");
    cluster.coordinator_job(submit.env("NQUEENS_MEMORY", "64MiB"));
    // This mock stands in for the program, too.
    cluster.answers("scontrol", "echo ${NQUEENS_MEMORY:-unset}");

    let mut job = Command::new("/bin/bash");
    job.args(["job", "worker", "./scontrol", "count", "600"])
        .env_clear()
        .envs([
            ("SLURM_JOB_ID", "8"),
            ("SLURM_ARRAY_JOB_ID", "8"),
            ("SLURM_ARRAY_TASK_ID", "1"),
            ("SLURM_CPUS_PER_TASK", "2"),
        ])
        .current_dir(cluster.path(""));
    assert_eq!(Process::spawn(&mut job).finish().ok(), "unset");
    job.env("SLURM_MEM_PER_NODE", "1024");
    assert_eq!(Process::spawn(&mut job).finish().ok(), "768MiB");
}

#[test]
fn a_job_counts_the_board_that_was_submitted() {
    let cluster = Cluster::new();
    fs::write(cluster.path("board"), ".x..\n....\n....\n....\n").unwrap();
    let mut submit = cluster.command("slurm count --board board");
    let mut job = cluster.coordinator_job(submit.env("NQUEENS_LISTEN", "127.0.0.1:0"));
    fs::write(cluster.path("board"), "....\n".repeat(4)).unwrap();
    cluster.answers("squeue", "echo 7 PENDING");
    cluster.run("slurm count --board board").fails(1, "changed");

    let job = Process::spawn(&mut job);
    assert!(job.logs("listening on").contains("127.0.0.1"));
    cluster
        .run("worker --coordinator-file count/state/address --token-file count/token --exit-when-done")
        .ok();
    job.finish().ok();
    assert_eq!(
        fs::read_to_string(cluster.path("count/total")).unwrap(),
        "1\n"
    );
}

#[test]
fn a_job_requeues_only_itself_and_tries_again_at_its_limit() {
    let cluster = Cluster::new();
    let mut submit = cluster.command("slurm count 12");
    let mut job = cluster.coordinator_job(submit.env("NQUEENS_LISTEN", "127.0.0.1:0"));
    job.envs([
        ("SLURM_ARRAY_JOB_ID", "3"),
        ("SLURM_ARRAY_TASK_ID", "1"),
        ("SLURM_CLUSTERS", "other"),
    ]);
    cluster.answers(
        "scontrol",
        r#"[ -z "$SLURM_CLUSTERS" ] && echo Reason=TimeLimit Requeue=1"#,
    );
    let job = Process::spawn(&mut job);
    job.logs("listening on");
    job.end_with(Signal::TERM);
    assert_eq!(cluster.calls("scontrol").last().unwrap(), "requeue 7");
}

#[test]
fn a_job_that_may_not_requeue_submits_its_successor_once_slurm_answers() {
    let cluster = Cluster::new();
    let mut submit = cluster.command("slurm count 12 --sbatch --comment=it's");
    let mut job = cluster.coordinator_job(submit.env("NQUEENS_LISTEN", "127.0.0.1:0"));
    cluster.answers(
        "scontrol",
        "[ -e asked ] || { touch asked; exit 1; }; echo Requeue=0",
    );
    // So that the job does not wait between its tries.
    symlink("/bin/true", cluster.path("sleep")).unwrap();
    let job = Process::spawn(&mut job);
    job.logs("listening on");
    job.signal(Signal::USR1);
    job.finish().ok();
    let calls = cluster.calls("sbatch");
    let [first, _workers, successor] = &calls[..] else {
        panic!("{calls:?}")
    };
    let (options, arguments) = successor
        .split_once(" --dependency=afterany:7 job ")
        .unwrap();
    assert!(
        first.starts_with(&format!("--parsable {options} ")),
        "{calls:?}"
    );
    assert!(first.ends_with(arguments), "{calls:?}");
}

#[test]
fn workers_that_can_never_start_are_withdrawn_though_their_dependency_hides_that() {
    let cluster = Cluster::new();
    cluster.answers(
        "sbatch",
        "case $* in *--array*) echo 8;; *-trial*) echo 9;; *) echo 7;; esac",
    );
    cluster.answers(
        "squeue",
        "case $* in *jobs=8) echo Dependency;; *jobs=9) echo PartitionTimeLimit;; esac",
    );
    cluster.run("slurm count 12").fails(1, "PartitionTimeLimit");
    assert_eq!(cluster.calls("scancel"), ["9", "8", "7"]);
}

fn shard_with_budget(hours: &str) -> String {
    let plan = SLOW_PLAN.join(" ");
    format!("slurm count {plan} --shard 1-7/8 --max-core-hours {hours}")
}

#[test]
fn a_shard_leaves_the_queue_at_its_budget_and_at_its_end_with_no_total() {
    let cluster = Cluster::new();

    assert_eq!(cluster.run_jobs(&shard_with_budget("1e-12")).code, Some(1));
    assert!(cluster.calls("scancel")[0].ends_with("-worker"));
    cluster
        .run(&shard_with_budget("2e-12"))
        .fails(1, "higher --max-core-hours");

    cluster.run_jobs(&shard_with_budget("100")).ok();
    assert!(cluster.calls("scancel")[1].ends_with("--state=PENDING"));
    assert!(!cluster.path("count/total").exists());
    cluster
        .run(&shard_with_budget("100"))
        .fails(1, "is counted");
    assert_eq!(cluster.calls("sbatch").len(), 4);
}

#[test]
fn a_total_is_withdrawn_once_its_count_is_reopened() {
    let cluster = Cluster::new();
    cluster.run_jobs("slurm count 8").ok();
    cluster.run("slurm count 8").fails(1, "finished count");
    cluster.run("recount 8 --job 0 --state count/state").ok();
    cluster.run("slurm count 8").ok();
    assert!(!cluster.path("count/total").exists());
}
