//! The batch script of one role: its settings, and then `job.sh`.
//!
//! The settings are written into the script because a site may export no variable to its jobs.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use tempfile::NamedTempFile;

use super::scheduler;
use crate::term::logging;

const JOB_SCRIPT: &str = include_str!("job.sh");

/// Writes the script. With `sbatch_options` the job can submit itself again.
pub fn write(name: &str, sbatch_options: &[OsString]) -> anyhow::Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix("nqueens-job-")?;
    file.write_all(b"#!/usr/bin/env bash\n")?;
    file.write_all(&line(
        "users_path=",
        &env::var_os("PATH").unwrap_or_default(),
    )?)?;

    for (variable, value) in env::vars_os() {
        if variable.to_str().is_some_and(is_setting) {
            file.write_all(&line(&format!("export {}=", variable.display()), &value)?)?;
        }
    }
    if logging::is_json() {
        file.write_all(b"export NQUEENS_LOG_FORMAT=json\n")?;
    }

    writeln!(file, "name={name}\nsbatch_options=(")?;
    for option in sbatch_options {
        file.write_all(&line("    ", option)?)?;
    }
    write!(file, ")\n{JOB_SCRIPT}")?;
    Ok(file)
}

/// Whether to write the variable into the script. The token is left out: Slurm stores the script, and the job has its own.
fn is_setting(variable: &str) -> bool {
    let is_plain = variable
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_read = variable.starts_with("NQUEENS_")
        || variable.starts_with("SBATCH_")
        || variable == "RUST_LOG";
    is_plain && is_read && variable != "NQUEENS_TOKEN" && !scheduler::is_withheld(variable)
}

fn line(start: &str, word: &OsStr) -> anyhow::Result<Vec<u8>> {
    Ok([
        start.as_bytes(),
        &shlex::bytes::try_quote(word.as_bytes())?,
        b"\n",
    ]
    .concat())
}
