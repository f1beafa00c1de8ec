//! Checks the options at submission, so that a mistake does not show only after hours in the queue.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use nqueens_coordinator::server::access::TlsFiles;
use nqueens_coordinator::{Error, Snapshot, Submission};
use nqueens_ledger::RunState;
use nqueens_proto::client::{Address, read_certificates};
use nqueens_proto::status::Run;
use nqueens_search::Plan;

use super::inputs::{Inputs, remove_option, require_regular_files};
use crate::args::options::{MachineOptions, PlanOptions};
use crate::args::{gpus, variables};
use crate::board::BoardArgs;
use crate::hosting::{out_of_budget, wrong_directory};
use crate::term::{exit, logging};

const LISTEN: &str = "--listen";
/// The options that `job.sh` sets for each role, with placeholder values. The user may not give them.
/// `--listen` has none, since the job takes it from `NQUEENS_LISTEN`, which must be checked.
const SET_FOR_COORDINATOR: [&str; 5] = [
    "--state=.",
    LISTEN,
    "--token-file=.",
    "--wait-for-lock",
    "--exit-when-done",
];
const SET_FOR_WORKER: [&str; 4] = [
    "--coordinator-file=.",
    "--token-file=.",
    "--give-up-after=1s",
    "--exit-when-done",
];

/// The checked options of the coordinator and the workers.
pub struct Checked {
    pub wanted: Submission,
    pub coordinator: Inputs,
    pub worker: Inputs,
}

/// Checks the options of both roles.
pub fn options(
    program: &clap::Command,
    for_coordinator: &[OsString],
    for_worker: &[OsString],
) -> anyhow::Result<Checked> {
    let coordinator = parse(
        program,
        "coordinator",
        for_coordinator,
        &SET_FOR_COORDINATOR,
    )?;
    // Only parse the worker's options: the login node may support other kernels than the compute nodes.
    let worker = parse(program, "worker", for_worker, &SET_FOR_WORKER)?;

    require_regular_files(&coordinator)?;
    require_regular_files(&worker)?;
    warn_of_loopback(&coordinator);
    if coordinator.get_flag("insecure") {
        return Err(exit::usage("the jobs always have a token; drop --insecure"));
    }

    if let Some(authority) = path(&worker, "tls_ca") {
        read_certificates(&authority)?;
    }
    if let Some((certificate, key)) =
        path(&coordinator, "tls_cert").zip(path(&coordinator, "tls_key"))
    {
        TlsFiles { certificate, key }.check()?;
    }

    let board = BoardArgs::from_arg_matches(&coordinator)?.board()?;
    let mut wanted = PlanOptions::from_arg_matches(&coordinator)?.submission(board);
    let mut for_coordinator = for_coordinator.to_vec();
    let machine = MachineOptions::from_arg_matches(&worker)?;
    if machine.has_gpus() {
        let method = gpus::method(wanted.method, &board)?;
        if wanted.method.replace(method).is_none() {
            remove_option(&mut for_coordinator, "--method");
            for_coordinator.push(format!("--method={method}").into());
        }
    }
    // Check --threads only if it is on the command line, since the job overrides NQUEENS_THREADS.
    if worker.value_source("threads") == Some(ValueSource::CommandLine) {
        machine.check()?;
    }

    if let Some(method) = wanted.method {
        Plan::with_jobs(board, method, wanted.jobs.unwrap_or(1)).map_err(exit::usage)?;
    }

    Ok(Checked {
        wanted,
        coordinator: Inputs::new(&for_coordinator, &coordinator),
        worker: Inputs::new(for_worker, &worker),
    })
}

fn warn_of_loopback(coordinator: &ArgMatches) {
    let Some(listen) = coordinator.get_one::<Address>("listen") else {
        return;
    };
    let host = listen.host();
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        logging::warn(format!(
            "NQUEENS_LISTEN is loopback, which no other node reaches; for every interface, give :{}",
            listen.port()
        ));
    }
}

fn path(matches: &ArgMatches, id: &str) -> Option<PathBuf> {
    matches.get_one::<PathBuf>(id).cloned()
}

/// Parses the user's options for the command `role`, together with those that the job sets.
fn parse(
    program: &clap::Command,
    role: &str,
    given: &[OsString],
    set_by_job: &[&str],
) -> anyhow::Result<ArgMatches> {
    for flag in given.iter().filter_map(|word| word.to_str()).map(flag_of) {
        if set_by_job.iter().any(|set| flag_of(set) == flag) {
            return Err(exit::usage(format!(
                "the job sets the {role}'s {flag} itself; leave it out"
            )));
        }
        if role == "coordinator" && is_slurm_option(flag) {
            return Err(exit::usage(format!(
                "put {flag} before the coordinator's options"
            )));
        }
    }

    let command = variables::without_empty(program.clone());
    let words = ["nqueens", role]
        .into_iter()
        .chain(set_by_job.iter().copied().filter(|&set| set != LISTEN))
        .map(OsString::from);
    match command.try_get_matches_from(words.chain(given.iter().cloned())) {
        Ok(mut matches) => Ok(matches.remove_subcommand().expect("it was given").1),
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => Err(exit::usage(format!(
            "in the {role}'s options: {}",
            exit::mistake(&error)
        ))),
    }
}

/// Whether the flag belongs to `nqueens slurm` itself.
fn is_slurm_option(flag: &str) -> bool {
    let Some(long) = flag.strip_prefix("--") else {
        return false;
    };
    super::Args::command()
        .get_arguments()
        .any(|argument| argument.get_long() == Some(long))
}

fn flag_of(word: &str) -> &str {
    word.split_once('=').map_or(word, |(flag, _)| flag)
}

/// Refuses a state directory that is damaged, holds another count, or leaves the jobs nothing to do.
/// Returns whether it holds this count unfinished.
pub fn state(dir: &Path, wanted: &Submission) -> anyhow::Result<bool> {
    let snapshot = match Snapshot::open(dir) {
        Err(Error::NoState(_) | Error::Locked(_)) => return Ok(false),
        snapshot => snapshot?,
    };

    let runs = snapshot.runs();
    let Some(found) = runs.iter().rfind(|run| wanted.matches(run)) else {
        return match runs.last() {
            Some(other) => Err(wrong_directory(
                wanted,
                dir,
                other,
                "give another directory",
            )),
            None => Ok(false),
        };
    };

    let stored = snapshot.run(&found.id)?;
    let run = Run {
        budget: wanted.budget.or(stored.budget),
        ..stored
    };
    if let Some(spent) = run.spent_budget() {
        return Err(out_of_budget(&run.id, spent));
    }
    if let Some(shard) = run.shard.filter(|_| run.state == RunState::Done) {
        bail!(
            "shard {} is counted: give {} to `nqueens merge`, or `nqueens import` another site's ledger into it",
            shard.name,
            dir.display()
        );
    }
    Ok(run.state.is_open())
}
