//! `nqueens slurm` against stand-ins for Slurm's commands, for what one real node cannot show.
//! `deploy/tests/slurm.sh` has the real ones.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use crate::support::{Finished, Process, nqueens, total};

struct Cluster(TempDir);

impl Cluster {
    fn new() -> Self {
        let cluster = Self(tempdir().unwrap());
        for command in ["sbatch", "squeue", "scancel"] {
            symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock-slurm.sh"), cluster.path(command))
                .unwrap();
        }
        cluster.answers("sbatch", "echo 7");
        cluster
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn answers(&self, command: &str, script: &str) {
        fs::write(self.path(&format!("{command}.answer")), script).unwrap();
    }

    fn run(&self, words: &str) -> Finished {
        let mut command = nqueens(&words.split(' ').collect::<Vec<_>>());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.0.path().display()));
        Process::spawn(command.current_dir(self.0.path())).finish()
    }

    fn calls(&self, command: &str) -> Vec<String> {
        let calls = fs::read_to_string(self.path(&format!("{command}.calls"))).unwrap_or_default();
        calls.lines().map(str::to_owned).collect()
    }
}

#[test]
fn a_mistake_is_found_before_slurm_is_asked_anything() {
    let cluster = Cluster::new();
    for (words, code, cause) in [
        ("33", 2, "from 1 to 32"),
        ("12 --audit 5", 2, "0% to 100%"),
        ("12 --adit 5%", 2, "'--audit'"),
        ("12 --queen 12,0", 2, "12"),
        ("--board nowhere.txt", 1, "nowhere.txt"),
        ("--board -", 2, "give --board a file"),
        ("12 --state=elsewhere", 2, "--state itself"),
        ("12 --insecure", 2, "drop --insecure"),
        ("12 --tls-cert no.pem --tls-key no.key", 1, "no.pem"),
        ("12 --audit 2% --workers 3", 2, "put --workers before"),
        ("12 --workers 0", 2, "--workers"),
        ("12 --time 2", 2, "at least 4"),
        ("12 --memory 16", 2, "16GiB"),
        ("12 --memory 1GiB --worker-sbatch --mem-per-cpu=1G", 2, "drop one"),
        ("12 --worker-option --kernel=fast", 2, "the worker's options"),
        ("12 --worker-option --tls-ca=no.pem", 1, "no.pem"),
        ("12 --program nowhere", 1, "nowhere is not a program"),
    ] {
        cluster.run(&format!("slurm count {words}")).fails(code, cause);
        assert!(cluster.calls("squeue").is_empty() && !cluster.path("count").exists(), "{words}");
    }
}

#[test]
fn a_directory_of_another_count_queues_nothing() {
    let cluster = Cluster::new();
    assert_eq!(cluster.run("count 8 --state count/state").ok(), total(8));
    cluster.run("slurm count 9").fails(1, "belongs to another count");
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
fn each_role_gets_its_own_options_and_memory() {
    let cluster = Cluster::new();
    let options =
        "--cpus 3 --sbatch --account=a --coordinator-sbatch --mem-per-cpu=5G --worker-sbatch --qos=low";
    cluster.run(&format!("slurm count 12 {options} --worker-option --kernel=neon --audit 2%")).ok();
    let [coordinator, workers] = &cluster.calls("sbatch")[..] else { panic!("not two jobs") };
    let flags =
        ["--account=a", "--mem-per-cpu=5G", " 12 --audit 2%", "--qos=low", "--mem=", " 600 --kernel=neon"];
    assert_eq!(flags.map(|flag| coordinator.contains(flag)), [true, true, true, false, false, false]);
    assert_eq!(flags.map(|flag| workers.contains(flag)), [true, false, false, true, true, true]);
    assert!(workers.contains("--mem=3072M"), "{workers}");
}

#[test]
fn only_the_default_memory_is_dropped_where_the_cluster_refuses_it() {
    let cluster = Cluster::new();
    let refusal = "echo 'sbatch: error: Memory specification can not be satisfied' >&2; exit 1";
    cluster.answers("sbatch", &format!("case $* in *--mem=*) {refusal};; esac; echo 7"));
    let submitted = cluster.run("slurm count 12");
    assert!(submitted.ok().contains("scancel 7 7") && submitted.stderr.contains("refused --mem=8192M"));
    let refused = cluster.run("slurm count 12 --memory 1GiB");
    assert!(refused.code == Some(1) && refused.stderr.contains("Memory specification"), "{refused:#?}");
    assert_eq!(cluster.calls("scancel"), ["7"]);
}

#[test]
fn a_job_on_another_cluster_is_steered_and_found_there() {
    let cluster = Cluster::new();
    cluster.answers("sbatch", "echo '7;far'");
    let words = "slurm count 12 --sbatch --clusters=near,far";
    assert!(cluster.run(words).ok().ends_with("scancel --clusters=far 7 7"));

    cluster.answers("squeue", r#"[ "$1" != --clusters=far ] || printf 'CLUSTER: far\n7 RUNNING\n'"#);
    cluster.run(words).ok();
    let later = &cluster.calls("sbatch")[1..];
    assert!(
        later.len() == 2 && later.iter().all(|call| call.contains("after:7 --clusters=far")),
        "{later:?}"
    );

    cluster.answers("squeue", "");
    cluster.answers("sbatch", "case $* in *--array*) exit 1;; esac; echo '8;far'");
    cluster.run(words).fails(1, "refused the workers");
    assert_eq!(cluster.calls("scancel"), ["--clusters=far 8"]);
}
