//! What one `ssh -v` writes to stderr, and which kind of failure that shows.
//!
//! A refusal has many wordings, and some settings hide it altogether. So a login counts as refused if the
//! log shows that it began and not that it succeeded. ssh hands `-v` on to its jump hosts, unlike any `-o`.

use super::launch::MARK;

/// The lines of `-v` that come before and after a login.
const LOGIN_BEGINS: &str = "debug1: Server host key: ";
const LOGIN_SUCCEEDS: &str = "Authenticated to ";
/// The prefixes of the other lines of `-v`, which are ignored.
const NOISE: [&str; 5] = [
    "debug",
    "OpenSSH_",
    "Transferred: ",
    "Bytes per second: ",
    "Warning: Permanently",
];
/// Messages that show a refusal. They are needed for an ssh in a `ProxyCommand`, which has no `-v`.
const REFUSALS: [&str; 3] = [
    "Permission denied (",
    "Host key verification failed",
    "Too many authentication failures",
];
/// What ssh says about settings that cannot work.
const CONFIG_ERRORS: [&str; 7] = [
    "Bad configuration option",
    "bad configuration options",
    "Bad owner or permissions",
    "Can't open user config file",
    "Unable to negotiate",
    "command-line",
    "unknown option",
];
/// What a shell says if ssh or its proxy is missing. A jump host's start-up file may say the same, so these
/// count only as the last line.
const SHELL_ERRORS: [&str; 3] = ["command not found", ": not found", ": exec: "];
/// The signals that end a worker whose host shuts down or whose connection is lost. Any other is a crash.
const STOP_SIGNALS: [&str; 4] = ["HUP", "INT", "PIPE", "TERM"];
/// Generic messages that follow the loss of a proxy. The proxy's own, earlier line is more useful.
const PROXY_SYMPTOMS: [&str; 3] = [
    "UNKNOWN port 65535",
    "kex_exchange_identification: ",
    "stdio forwarding failed",
];

/// Why a host has no worker.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// An outage that may end by itself.
    #[error("{0}; still trying")]
    Transient(String),
    /// A timeout that ssh itself did not notice, as when it goes through a dead shared connection.
    #[error("{0}; still trying")]
    TimedOut(String),
    /// The worker died of this signal.
    #[error("its worker died of SIG{0}; still trying")]
    Crashed(String),
    /// The login was refused or cannot be tried, so a retry will fail too until someone fixes that.
    #[error("{0}; `ssh HOST true` must work without a prompt")]
    Refused(String),
    /// The host cannot run a worker, and is not tried again.
    #[error("left out, since {0}")]
    Unfit(String),
}

/// How far an ssh has come.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Connecting,
    LoggingIn,
    LoggedIn,
    Working,
}

/// The lines of one ssh's stderr that explain its failure. [`add`](Self::add) each line, and once ssh has ended
/// call [`failure_to_log_in`](Self::failure_to_log_in) or [`failure_after_login`](Self::failure_after_login).
#[derive(Default)]
pub struct Transcript {
    stage: Stage,
    /// The latest line of this stage that is useful to show.
    last_line: Option<String>,
    refusal: Option<String>,
    mistake: Option<String>,
    worker_error: Option<String>,
    /// The signal that ended the worker.
    signal: Option<String>,
}

impl Transcript {
    pub fn add(&mut self, line: &str) {
        let line = line.trim_end_matches('.');
        if self.stage == Stage::Working {
            if let Some(error) = line.strip_prefix("error: ") {
                self.worker_error = Some(error.into());
            }
            match line.split_once(MARK) {
                Some((_, said)) => self.signal = said.strip_prefix("signal ").map(String::from),
                None => self.remember(line),
            }
        } else if line.contains(MARK) {
            self.enter(Stage::Working);
        } else if line.starts_with(LOGIN_BEGINS) {
            self.enter(Stage::LoggingIn);
        } else if line.starts_with(LOGIN_SUCCEEDS) {
            self.enter(Stage::LoggedIn);
        } else {
            self.remember(line);
        }
    }

    /// Moves to a new stage, and forgets the earlier lines, since they did not stop ssh.
    fn enter(&mut self, stage: Stage) {
        *self = Self {
            stage,
            ..Self::default()
        };
    }

    fn remember(&mut self, line: &str) {
        if line.is_empty() || NOISE.iter().any(|start| line.starts_with(start)) {
            return;
        }
        if has_any(line, &REFUSALS) {
            self.refusal.get_or_insert(line.into());
        }
        if has_any(line, &CONFIG_ERRORS) {
            self.mistake.get_or_insert(line.into());
        }
        if self.last_line.is_none() || !has_any(line, &PROXY_SYMPTOMS) {
            self.last_line = Some(line.into());
        }
    }

    /// Why ssh ended before the host's script had begun. `output` is the last line of its stdout.
    pub fn failure_to_log_in(&self, status: Option<i32>, output: Option<String>) -> Failure {
        let words = self.last_line.clone();
        // ssh keeps 255 for its own failures. Any other status is that of the shell at either end.
        let is_from_shell = status.is_some_and(|status| status != 255);
        let has_timed_out = words
            .as_ref()
            .is_some_and(|words| words.ends_with("timed out"));
        let shell_error = words.as_ref().filter(|words| has_any(words, &SHELL_ERRORS));

        if let Some(refusal) = &self.refusal {
            Failure::Refused(refusal.clone())
        } else if self.stage == Stage::LoggingIn && !has_timed_out {
            Failure::Refused(format!(
                "the login was refused ({})",
                words.as_deref().unwrap_or("silently")
            ))
        } else if let Some(mistake) = self.mistake.as_ref().or(shell_error) {
            Failure::Refused(format!(
                "ssh cannot work ({mistake}); check its settings and NQUEENS_SSH"
            ))
        } else if is_from_shell {
            let words = output.or(words).unwrap_or("no output".into());
            Failure::Refused(format!("the login runs no command ({words})"))
        } else {
            Failure::Transient(words.unwrap_or("ssh ended with no message".into()))
        }
    }

    /// Why ssh ended after the host's script had begun.
    pub fn failure_after_login(&self) -> Failure {
        if let Some(error) = &self.worker_error {
            return Failure::Unfit(format!("its worker failed: {error}"));
        }
        if let Some(signal) = &self.signal
            && !STOP_SIGNALS.contains(&signal.as_str())
        {
            return Failure::Crashed(signal.clone());
        }
        Failure::Transient(
            self.last_line
                .clone()
                .unwrap_or("the connection to its worker ended".into()),
        )
    }
}

fn has_any(line: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| line.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEGIN: &str = "debug1: Server host key: ssh-ed25519 SHA256:x";
    const SUCCEED: &str = "Authenticated to gate ([192.0.2.1]:22) using \"publickey\".";
    const CLOSED: &str = "Connection closed by 192.0.2.1 port 22";
    const LOST_PROXY: &str = "Connection closed by UNKNOWN port 65535";

    fn transcript(lines: &[&str]) -> Transcript {
        let mut transcript = Transcript::default();
        for line in lines {
            transcript.add(line);
        }
        transcript
    }

    fn failure(lines: &[&str]) -> Failure {
        transcript(lines).failure_to_log_in(Some(255), None)
    }

    #[test]
    fn the_same_words_are_an_outage_before_a_login_and_a_refusal_during_one() {
        assert!(matches!(failure(&[CLOSED]), Failure::Transient(_)));
        assert!(matches!(failure(&[BEGIN, CLOSED]), Failure::Refused(_)));
        assert!(matches!(
            failure(&[BEGIN, SUCCEED, BEGIN, LOST_PROXY]),
            Failure::Refused(_)
        ));
    }

    #[test]
    fn a_proxy_s_own_line_is_the_cause() {
        let refusal = "me@gate: Permission denied (publickey)";
        assert!(
            matches!(failure(&[refusal, LOST_PROXY]), Failure::Refused(cause) if cause == refusal)
        );
        let outage = "channel 0: open failed: connect failed: No route to host";
        let lines = [
            BEGIN,
            SUCCEED,
            outage,
            "stdio forwarding failed",
            LOST_PROXY,
        ];
        assert!(matches!(failure(&lines), Failure::Transient(cause) if cause == outage));
    }

    #[test]
    fn a_jump_host_s_noisy_start_up_file_never_leaves_a_host_out() {
        let noise = ".bashrc: line 3: module: command not found";
        let outage = "nc: connect to lab1 port 22 (tcp) failed: No route to host";
        assert!(
            matches!(failure(&[noise, outage, LOST_PROXY]), Failure::Transient(cause) if cause == outage)
        );
        assert!(matches!(failure(&[noise, LOST_PROXY]), Failure::Refused(_)));
    }

    #[test]
    fn a_worker_that_is_asked_to_stop_has_not_crashed() {
        let ready = format!("{MARK}ready");
        let ended_by =
            |signal| transcript(&[&ready, &format!("{MARK}signal {signal}")]).failure_after_login();
        assert!(matches!(ended_by("TERM"), Failure::Transient(_)));
        assert!(matches!(ended_by("KILL"), Failure::Crashed(_)));
    }

    #[test]
    fn only_the_worker_s_own_error_leaves_a_host_out() {
        let ready = format!("{MARK}ready");
        let noisy_login = transcript(&[
            "error: no such module",
            &ready,
            "Timeout, server not responding.",
        ]);
        assert!(matches!(
            noisy_login.failure_after_login(),
            Failure::Transient(_)
        ));
        assert!(matches!(
            transcript(&[&ready, "error: no kernel"]).failure_after_login(),
            Failure::Unfit(_)
        ));
    }
}
