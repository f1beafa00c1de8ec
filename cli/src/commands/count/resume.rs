//! The command line that resumes a count. It is saved in the checkpoint, for `nqueens checkpoints` to show.

use std::path::Path;
use std::{env, fs, io};

use nqueens_ledger::RunHeader;
use nqueens_proto::client::read_text;

use super::Args;
use crate::shell;

const COMMAND_FILE: &str = "command";
/// The variables that decide which checkpoint a command finds.
const PLAN_VARIABLES: [&str; 2] = ["NQUEENS_METHOD", "NQUEENS_JOBS"];

/// Saves this process's command line in `dir`. The file is left empty if the command cannot be run again.
pub fn save(args: &Args, dir: &Path) -> io::Result<()> {
    let command = own_command().filter(|_| args.board.file().is_none_or(can_be_reread));
    fs::write(dir.join(COMMAND_FILE), command.unwrap_or_default())
}

fn can_be_reread(file: &Path) -> bool {
    file.is_file() && file != "-" && !file.starts_with("/dev")
}

/// Whether a `count` has kept its run in this directory.
pub fn is_saved(dir: &Path) -> bool {
    dir.join(COMMAND_FILE).exists()
}

/// The saved command line, or else one that spells out the run's board.
pub fn command(dir: &Path, run: &RunHeader) -> String {
    if let Ok(saved) = read_text("command", &dir.join(COMMAND_FILE))
        && !saved.is_empty()
    {
        return saved;
    }

    let n = run.board.n();
    let dir = shell::quote(&dir.to_string_lossy());
    let mut command = format!("nqueens count {n} --state {dir}");
    for (row, allowed) in run.board.rows().iter().enumerate().take(n) {
        for column in (0..n).filter(|column| allowed >> column & 1 == 0) {
            command += &format!(" --block {row},{column}");
        }
    }
    command
}

/// This process's command line, without `--fresh`, and with a `cd` if it has relative paths. `None` if a word is not UTF-8.
fn own_command() -> Option<String> {
    let words: Vec<_> = env::args_os()
        .skip(1)
        .map(|word| word.into_string().ok())
        .collect::<Option<_>>()?;

    let mut command = String::new();
    if words
        .iter()
        .flat_map(|word| word.splitn(2, '=').chain([&**word]))
        .any(is_relative_path)
    {
        command += &format!(
            "cd {} && ",
            shell::quote(env::current_dir().ok()?.to_str()?)
        );
    }

    for (name, value) in PLAN_VARIABLES
        .iter()
        .filter_map(|name| Some((name, env::var(name).ok()?)))
    {
        command += &format!("{name}={} ", shell::quote(&value));
    }

    let words = words
        .iter()
        .map(String::as_str)
        .filter(|&word| word != "--fresh");
    Some(format!("{command}nqueens {}", shell::join(words)))
}

fn is_relative_path(value: &str) -> bool {
    Path::new(value).is_relative() && Path::new(value).exists()
}
