//! The status in Prometheus's text format.
//!
//! No label holds text that a worker supplied, and a run has series only until it ends. So the number of
//! series does not grow with the fleet or with the coordinator's age.

use std::fmt::{Display, Write};

use nqueens_ledger::{GPU_KERNEL, RunState};
use nqueens_proto::kernels;
use nqueens_proto::status::{Run, Status, Trouble, Worker};
use nqueens_search::Kernel;
use strum::VariantArray;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const OTHER_KERNEL: &str = "other";

/// The body of `/metrics`. `certificate_expiry` is in seconds since the Unix epoch.
pub fn render(status: &Status, failed_backups: usize, certificate_expiry: Option<u64>) -> String {
    let mut out = Exposition::default();
    write_coordinator(&mut out, status);
    out.gauge(
        "failed_backups",
        "Runs whose ledger file could not be written at the last attempt.",
    );
    out.sample(&[], failed_backups);
    out.gauge(
        "certificate_expiry_timestamp_seconds",
        "When the TLS certificate expires, or 0.",
    );
    out.sample(&[], certificate_expiry.unwrap_or(0));
    write_workers(&mut out, &status.workers);
    let open_runs = Vec::from_iter(status.runs.iter().filter(|run| run.state.is_open()));
    write_runs(&mut out, &open_runs);
    out.text
}

fn write_coordinator(out: &mut Exposition, status: &Status) {
    out.gauge("build_info", "The coordinator's program version.");
    out.sample(&[("version", &status.version)], 1);

    out.gauge("runs", "Runs in each state.");
    for state in RunState::VARIANTS.iter().copied() {
        let runs = status.runs.iter().filter(|run| run.state == state);
        out.sample(&[("state", &state.to_string())], runs.count());
    }

    out.gauge(
        "last_result_timestamp_seconds",
        "When the latest result of any run came, or 0.",
    );
    let last_results = status.runs.iter().filter_map(|run| run.last_result_at);
    out.sample(&[], last_results.max().unwrap_or(0));

    out.gauge(
        "shut_out_names",
        "Hosts that are shut out for a wrong count.",
    );
    out.sample(&[], status.shut_out.len());
}

fn write_workers(out: &mut Exposition, workers: &[Worker]) {
    out.gauge("workers", "Workers in each condition.");
    out.sample(&[("condition", "ok")], workers_with(workers, None).count());
    for trouble in Trouble::VARIANTS.iter().copied() {
        out.sample(
            &[("condition", &trouble.to_string())],
            workers_with(workers, Some(trouble)).count(),
        );
    }

    out.gauge(
        "threads",
        "Counting threads of the workers that are not in trouble, by kernel.",
    );
    for name in kernel_names().chain([OTHER_KERNEL]) {
        let using = workers_with(workers, None).filter(|worker| kernel_label(worker) == name);
        out.sample(
            &[("kernel", name)],
            using.map(|worker| u64::from(worker.threads)).sum::<u64>(),
        );
    }
}

fn workers_with(workers: &[Worker], trouble: Option<Trouble>) -> impl Iterator<Item = &Worker> {
    workers
        .iter()
        .filter(move |worker| worker.trouble == trouble)
}

fn kernel_names() -> impl Iterator<Item = &'static str> {
    Kernel::ALL
        .iter()
        .map(|kernel| kernel.name())
        .chain([GPU_KERNEL])
}

fn kernel_label(worker: &Worker) -> &'static str {
    kernel_names()
        .find(|&name| name == kernels::usual(&worker.kernel))
        .unwrap_or(OTHER_KERNEL)
}

fn write_runs(out: &mut Exposition, runs: &[&Run]) {
    out.gauge("run_info", "A run that has not ended.");
    for run in runs {
        let n = run.n.to_string();
        out.sample(
            &[
                ("run", &run.id),
                ("n", &n),
                ("method", &run.method),
                ("state", &run.state.to_string()),
            ],
            1,
        );
    }
    out.by_state(
        "run_jobs",
        "A run's jobs in each state.",
        runs,
        |Run { jobs, .. }| {
            [
                ("done", jobs.done),
                ("leased", jobs.leased),
                ("pending", jobs.pending),
            ]
        },
    );
    out.by_state(
        "run_audits",
        "A run's audits in each state.",
        runs,
        |Run { audits, .. }| [("open", audits.open), ("confirmed", audits.confirmed)],
    );
    out.by_state(
        "run_conflicts",
        "A run's conflicts in each state.",
        runs,
        |Run { conflicts, .. }| [("open", conflicts.open), ("settled", conflicts.settled)],
    );
    out.by_run(
        "run_flagged_jobs",
        "A run's jobs whose leases keep lapsing.",
        runs,
        |run| Some(run.flagged),
    );
    out.by_run(
        "run_core_seconds",
        "The processor time of a run's jobs.",
        runs,
        |run| Some(run.core_seconds),
    );
    out.by_run(
        "run_gpu_seconds",
        "The time of a run's jobs on GPUs.",
        runs,
        |run| Some(run.gpu_seconds),
    );
    out.by_run(
        "run_budget_spent",
        "1 if a run is paused by its budget.",
        runs,
        |run| Some(u8::from(run.spent_budget().is_some())),
    );
    out.by_run(
        "run_eta_seconds",
        "A run's time left, while it is worked on.",
        runs,
        |run| run.eta_seconds,
    );
}

/// Builds the text. Declare each metric with `gauge`, and then add its values with `sample`.
#[derive(Default)]
struct Exposition {
    text: String,
    /// The metric that samples are being added to.
    name: &'static str,
}

impl Exposition {
    fn gauge(&mut self, name: &'static str, help: &str) {
        self.name = name;
        let _ = writeln!(
            self.text,
            "# HELP nqueens_{name} {help}\n# TYPE nqueens_{name} gauge"
        );
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let labels: Vec<_> = labels
            .iter()
            .map(|(key, text)| format!("{key}=\"{}\"", escape_label(text)))
            .collect();
        let labels = if labels.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", labels.join(","))
        };
        let _ = writeln!(self.text, "nqueens_{}{labels} {value}", self.name);
    }

    /// Adds a gauge with a sample for each run for which `value_of` gives a value.
    fn by_run<T: Display>(
        &mut self,
        name: &'static str,
        help: &str,
        runs: &[&Run],
        value_of: fn(&Run) -> Option<T>,
    ) {
        self.gauge(name, help);
        for run in runs {
            if let Some(value) = value_of(run) {
                self.sample(&[("run", &run.id)], value);
            }
        }
    }

    /// Adds a gauge with a sample for each run and each state that `values_of` lists.
    fn by_state<const STATES: usize>(
        &mut self,
        name: &'static str,
        help: &str,
        runs: &[&Run],
        values_of: fn(&Run) -> [(&'static str, u64); STATES],
    ) {
        self.gauge(name, help);
        for run in runs {
            for (state, value) in values_of(run) {
                self.sample(&[("run", &run.id), ("state", state)], value);
            }
        }
    }
}

fn escape_label(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_and_ended_runs_add_no_series() {
        let workers = Vec::from_iter((0..100).map(|i| Worker {
            name: format!("w{i}"),
            kernel: format!("k{i}"),
            threads: 2,
            ..Worker::default()
        }));
        let runs = Vec::from_iter((0..100).map(|i| Run {
            id: format!("r{i}"),
            state: RunState::Done,
            ..Run::default()
        }));
        let text = render(
            &Status {
                workers,
                runs,
                ..Status::default()
            },
            0,
            None,
        );
        assert_eq!(
            text.lines().count(),
            render(&Status::default(), 0, None).lines().count()
        );
        assert!(
            text.contains("nqueens_threads{kernel=\"other\"} 200\n"),
            "{text}"
        );
        assert!(
            text.contains("nqueens_runs{state=\"done\"} 100\n"),
            "{text}"
        );
    }

    #[test]
    fn an_imported_id_is_escaped_in_its_label() {
        let runs = vec![Run {
            id: "a\"} 1\n\\".into(),
            ..Run::default()
        }];
        let text = render(
            &Status {
                runs,
                ..Status::default()
            },
            0,
            None,
        );
        assert!(
            text.contains(r#"nqueens_run_flagged_jobs{run="a\"} 1\n\\"} 0"#),
            "{text}"
        );
    }
}
