//! Starts real processes and waits for what they do.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nqueens_coordinator::state_dir::own_ports;
use nqueens_proto::Transport;
use nqueens_proto::client::{Location, Remote};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::Value;

/// Long enough for a badly loaded machine. Only a failing test waits this long.
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// The published total for the full board.
pub fn total(n: usize) -> String {
    published(n, 1)
}

/// The published number of solutions that differ under rotation and reflection.
pub fn unique(n: usize) -> String {
    published(n, 2)
}

fn published(n: usize, column: usize) -> String {
    let table = include_str!("../../../search/tests/data/totals.tsv");
    let row = table
        .lines()
        .find(|row| row.starts_with(&format!("{n}\t")))
        .expect("a published n");
    row.split('\t')
        .nth(column)
        .expect("a published column")
        .to_owned()
}

/// The binary with these arguments, and with none of the user's settings.
pub fn nqueens(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nqueens"));
    command.args(args).env_clear().stdin(Stdio::null());
    command.env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Runs the binary to its end.
pub fn run(args: &[&str]) -> Finished {
    Process::start(args).finish()
}

/// Splits a command line at its spaces. There is no quoting.
pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Runs a command line, split by [`words`], on this state directory.
pub fn run_on_state(state: &Path, line: &str) -> Finished {
    Process::spawn(nqueens(&words(line)).arg("--state").arg(state)).finish()
}

/// A path as an argument.
pub fn arg(path: &Path) -> &str {
    path.to_str().expect("a UTF-8 path")
}

/// Polls until `probe` gives a value. `what` names the wait if it times out.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIME_LIMIT;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The exit status and output of a process that has ended.
#[derive(Debug)]
pub struct Finished {
    /// The exit status, or `None` if a signal killed the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts that the exit status is 0, and returns stdout without its final line breaks.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.trim_end_matches('\n')
    }

    /// Asserts that the exit status is 0, and parses stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).expect("JSON on stdout")
    }

    /// The last line of stderr, which is where a command that fails gives its error.
    #[track_caller]
    pub fn last_log_line(&self) -> &str {
        self.stderr.lines().last().expect("a line on stderr")
    }

    /// Asserts this exit status, an empty stdout, and exactly one line on stderr, which contains `cause`.
    #[track_caller]
    pub fn fails(&self, code: i32, cause: &str) {
        assert_eq!(self.code, Some(code), "{self:#?}");
        assert_eq!(self.stdout, "", "{self:#?}");
        assert_eq!(self.stderr.lines().count(), 1, "{self:#?}");
        assert!(self.stderr.contains(cause), "{self:#?}");
    }
}

/// A running process, killed when dropped.
///
/// Wait for its output with `logs` or `prints`, then call `finish` or `end_with` to get a [`Finished`].
pub struct Process {
    child: Child,
    stdout: Captured,
    stderr: Captured,
}

impl Process {
    pub fn start(args: &[&str]) -> Self {
        Self::spawn(&mut nqueens(args))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("a process");
        let stdout = Captured::from(child.stdout.take().expect("piped"));
        let stderr = Captured::from(child.stderr.take().expect("piped"));
        Self {
            child,
            stdout,
            stderr,
        }
    }

    /// Stderr so far.
    pub fn log(&self) -> String {
        self.stderr.text()
    }

    /// Waits for a line of stderr that contains `text`, and returns the first such line.
    #[track_caller]
    pub fn logs(&self, text: &str) -> String {
        eventually(&format!("{text:?} on stderr"), || {
            let ended = self.stderr.has_ended();
            let line = self
                .log()
                .lines()
                .find(|line| line.contains(text))
                .map(str::to_owned);
            assert!(
                line.is_some() || !ended,
                "the process ended without logging {text:?}"
            );
            line
        })
    }

    /// Waits until stdout contains `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) {
        eventually(&format!("{text:?} on stdout"), || {
            self.stdout.text().contains(text).then_some(())
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("a child").is_none()
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, signal).expect("a process to signal");
        // The process's threads keep running until each has seen the signal, so wait for that.
        if signal == Signal::STOP {
            waitpid(Some(pid), WaitOptions::UNTRACED).expect("a process that stops");
        }
    }

    /// Sends the signal and waits for the process to exit.
    pub fn end_with(self, signal: Signal) -> Finished {
        self.signal(signal);
        self.finish()
    }

    /// Waits for the process to exit and for all of its output.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let status = eventually("a process to end", || {
            self.child.try_wait().expect("a child")
        });
        eventually("its output", || {
            (self.stdout.has_ended() && self.stderr.has_ended()).then_some(())
        });
        Finished {
            code: status.code(),
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("--- stderr of process {}\n{}", self.child.id(), self.log());
        }
    }
}

/// A pipe that a thread drains, so that the process never blocks on it.
struct Captured {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Captured {
    fn from(pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut pipe = BufReader::new(pipe);
            let mut line = Vec::new();
            while pipe
                .read_until(b'\n', &mut line)
                .is_ok_and(|length| length > 0)
            {
                sink.lock().unwrap().append(&mut line);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }
}

/// A running `nqueens coordinator`.
pub struct Coordinator {
    pub process: Process,
    /// `host:port`, as `--coordinator` and `--listen` take it.
    pub address: String,
}

impl Coordinator {
    /// Starts a coordinator on a free port of loopback.
    pub fn start(state: &Path, args: &[&str]) -> Self {
        Self::start_at("127.0.0.1:0", state, args)
    }

    /// Starts a coordinator on this address, as a restart does.
    pub fn start_at(address: &str, state: &Path, args: &[&str]) -> Self {
        let mut command = nqueens(&["coordinator", "--listen", address, "--state", arg(state)]);
        Self::listening(Process::spawn(command.args(args)))
    }

    /// Waits until the process says where it listens.
    pub fn listening(process: Process) -> Self {
        let line = process.logs("listening on ");
        let address = line
            .split("://")
            .nth(1)
            .and_then(|rest| rest.split([' ', '"', '/']).next());
        Self {
            address: address.expect("a URL").to_owned(),
            process,
        }
    }

    /// Starts a worker with one thread.
    pub fn worker(&self, args: &[&str]) -> Process {
        Process::spawn(
            nqueens(&["worker", "--coordinator", &self.address, "--threads", "1"]).args(args),
        )
    }

    /// Runs a command against this coordinator.
    pub fn run(&self, args: &[&str]) -> Finished {
        Process::spawn(nqueens(args).args(["--coordinator", &self.address])).finish()
    }

    /// A connection for gRPC, as the coordinator's own user. Call it within a tokio runtime.
    pub fn channel(&self) -> Transport {
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("nqueens");
        let location = Location::Address(self.address.parse().unwrap());
        Remote::with_own_tokens(location, move |port| own_ports::tokens(&home, port), None)
            .unwrap()
            .channel()
    }

    /// The body of `GET path`.
    pub fn get(&self, path: &str) -> String {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .build()
            .new_agent();
        let reply = agent.get(format!("http://{}{path}", self.address)).call();
        reply
            .expect("an HTTP reply")
            .into_body()
            .read_to_string()
            .expect("a body")
    }

    /// The parsed body of `GET /status`.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.get("/status")).expect("JSON")
    }

    /// Polls `/status` until `holds` is true, and returns that status. `what` names the wait if it times out.
    #[track_caller]
    pub fn status_when(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.status()).filter(&holds))
    }
}

/// A plan of many short jobs, which one thread on the portable kernel counts in a second or two.
pub const SLOW_PLAN: [&str; 5] = ["16", "--method", "dfs", "--jobs", "2000"];

/// Starts a worker for [`SLOW_PLAN`] that logs each job as JSON and exits when done.
pub fn slow_worker(args: &[&str]) -> Process {
    let mut command = nqueens(&[
        "worker",
        "--threads",
        "1",
        "--kernel",
        "portable",
        "--exit-when-done",
    ]);
    Process::spawn(
        command
            .args(args)
            .args(["--log-format", "json"])
            .env("RUST_LOG", "nqueens_worker=debug"),
    )
}

/// The `job` fields of the JSON log lines that have this message.
pub fn logged_jobs(log: &str, message: &str) -> Vec<u64> {
    let field = format!(r#""message":"{message}""#);
    let mut jobs = Vec::new();
    for line in log.lines().filter(|line| line.contains(&field)) {
        let entry: Value = serde_json::from_str(line).expect("JSON");
        jobs.push(entry["job"].as_u64().expect("a job"));
    }
    jobs
}
