//! The coordinator's process, and workers that make up their counts.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use nqueens_proto::client::{Location, Remote, Token};
use nqueens_proto::rpc;
use nqueens_proto::status::Status;
use nqueens_search::PLAN_VERSIONS;
use nqueens_worker::{Link, Route};
use tempfile::TempDir;

const TOKEN: &str = "the token of a benchmark on loopback";

/// `nqueens coordinator`, killed when dropped.
pub struct Coordinator {
    process: Child,
    dir: TempDir,
    address: String,
}

impl Coordinator {
    pub fn start(args: &[&str]) -> Self {
        // Not in /tmp, which may be in memory, where a sync would cost nothing.
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).expect("a directory");
        let (process, address) = launch(&dir, "127.0.0.1:0", args);
        Self {
            process,
            dir,
            address,
        }
    }

    /// One square is blocked, so that the made-up counts have no published total to be checked against.
    pub fn with_long_run() -> Self {
        Self::start(&[
            "28", "--block", "0,0", "--method", "join", "--jobs", "6000000",
        ])
    }

    pub fn kill(&mut self) {
        self.process
            .kill()
            .and_then(|()| self.process.wait())
            .expect("a coordinator to kill");
    }

    pub fn restart(&mut self) {
        self.process = launch(&self.dir, &self.address, &[]).0;
    }

    pub fn status(&self) -> Status {
        let mut response = ureq::get(format!("http://{}/status", self.address))
            .call()
            .expect("a status");
        serde_json::from_slice(&response.body_mut().read_to_vec().expect("a body")).expect("JSON")
    }

    pub fn peak_megabytes(&self) -> f64 {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.process.id())).expect("Linux");
        let kibibytes = status
            .split_whitespace()
            .skip_while(|&word| word != "VmHWM:")
            .nth(1);
        let kibibytes: f64 = kibibytes.expect("a peak").parse().expect("a number");
        kibibytes * 1024.0 / 1e6
    }

    pub fn store_megabytes(&self) -> f64 {
        let file = fs::metadata(self.dir.path().join("state/store/db")).expect("a store");
        file.len() as f64 / 1e6
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Starts a coordinator, waits until it listens, and returns the process and its address.
fn launch(dir: &TempDir, listen: &str, args: &[&str]) -> (Child, String) {
    let log = dir.path().join("log");
    let mut command = Command::new(env!("CARGO_BIN_EXE_nqueens"));
    command
        .env_clear()
        .env("NQUEENS_TOKEN", TOKEN)
        .env("XDG_STATE_HOME", dir.path())
        .current_dir(dir)
        .args(["coordinator", "--state", "state", "--listen", listen])
        .args(args);
    let mut process = command
        .stdout(Stdio::null())
        .stderr(File::create(&log).expect("a log"))
        .spawn()
        .expect("a process");

    loop {
        let text = fs::read_to_string(&log).expect("a log");
        if let Some((address, _)) = text
            .split_once("listening on http://")
            .and_then(|(_, rest)| rest.split_once(char::is_whitespace))
        {
            return (process, address.into());
        }
        assert!(process.try_wait().expect("a process").is_none(), "{text}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A worker that makes up its counts. It has its own connection, and retries with the real worker's code.
pub struct FakeWorker(Link);

impl FakeWorker {
    pub fn new(coordinator: &Coordinator, number: u64) -> Self {
        let location = Location::Address(coordinator.address.parse().expect("an address"));
        let worker = rpc::Worker {
            id: number + 1,
            name: format!("node-{number:05}.cluster.example"),
            host: format!("node-{number:05}.cluster.example"),
            kernel: "avx512".into(),
            threads: 1,
            program_version: env!("CARGO_PKG_VERSION").into(),
            processor: "AMD EPYC 9654 96-Core Processor".into(),
            commit: "7e69491f9ebb".into(),
            oldest_plan_version: *PLAN_VERSIONS.start(),
            newest_plan_version: *PLAN_VERSIONS.end(),
        };
        let token = Token::new(TOKEN, "the benchmark's token").expect("a token");
        let remote = Remote::new(location, Some(&token), None).expect("a remote");
        Self(Link::new(Route::Remote(remote), worker, None))
    }

    pub async fn greet(&self) {
        self.0.greet().await.expect("a welcome");
    }

    pub async fn lease(&self, max_jobs: u32) -> Vec<rpc::Lease> {
        let reply = self.0.call(|mut client| async move {
            let request = rpc::LeaseJobsRequest {
                worker: self.0.worker(),
                max_jobs,
                ..Default::default()
            };
            client.lease_jobs(request).await
        });
        reply.await.expect("leases").leases
    }

    /// Sends a heartbeat, and returns whether the reply cancels the lease.
    pub async fn heartbeat(&self, lease: &rpc::Lease, steps: u64) -> bool {
        let reply = self.0.call(|mut client| async move {
            let progress = rpc::Progress {
                lease: Some(lease.clone()),
                steps: Some(steps),
            };
            let request = rpc::HeartbeatRequest {
                worker: self.0.worker(),
                held: vec![progress],
            };
            client.heartbeat(request).await
        });
        !reply.await.expect("a renewal").cancelled.is_empty()
    }

    /// Reports a made-up result for each lease.
    pub async fn report(&self, leases: &[rpc::Lease]) {
        let reply = self.0.call(|mut client| async move {
            let request = rpc::ReportRequest {
                worker: self.0.worker(),
                results: leases.iter().map(made_up_result).collect(),
            };
            client.report(request).await
        });
        assert_eq!(reply.await.expect("an acknowledgement").refused, []);
    }
}

/// The count and times have about as many digits as those of n = 28. They depend only on the job, so audits agree.
fn made_up_result(lease: &rpc::Lease) -> rpc::JobResult {
    rpc::JobResult {
        lease: Some(lease.clone()),
        count: (400_000_000_000 + lease.job * 7919).to_string(),
        balance: None,
        cpu_micros: 60_000_000 + lease.job,
        wall_micros: 60_000_000 + lease.job,
    }
}
