//! The command that resumes a count. It is noted in the checkpoint, for `nqueens checkpoints` to show.

use std::path::Path;
use std::{env, fs, io};

use nqueens_ledger::RunHeader;
use nqueens_proto::client::read_text;

use super::Args;
use crate::shell;

const COMMAND_FILE: &str = "command";
/// The variables that decide which checkpoint a command finds.
const PLAN_VARIABLES: [&str; 2] = ["NQUEENS_METHOD", "NQUEENS_JOBS"];

/// Notes this process's command, if it can be run again.
pub fn note(args: &Args, dir: &Path) -> io::Result<()> {
    let is_lasting = |file: &Path| file.is_file() && file != "-" && !file.starts_with("/dev");
    let command = own_command().filter(|_| args.board.file().is_none_or(is_lasting));
    fs::write(dir.join(COMMAND_FILE), command.unwrap_or_default())
}

/// Whether a `count` has kept its run in this directory.
pub fn is_noted(dir: &Path) -> bool {
    dir.join(COMMAND_FILE).exists()
}

/// The command that was noted, or else one that spells out the run's board.
pub fn command(dir: &Path, run: &RunHeader) -> String {
    let noted = read_text("command", &dir.join(COMMAND_FILE))
        .ok()
        .filter(|command| !command.is_empty());
    noted.unwrap_or_else(|| {
        let (n, rows) = (run.board.n(), run.board.rows());
        let squares = (0..n).flat_map(|row| (0..n).map(move |column| (row, column)));
        let blocked = squares.filter(|&(row, column)| rows[row] >> column & 1 == 0);
        let board: String = blocked
            .map(|(row, column)| format!(" --block {row},{column}"))
            .collect();
        format!(
            "nqueens count {n} --state {}{board}",
            shell::quote(&dir.to_string_lossy())
        )
    })
}

/// `None` if a word is not UTF-8.
fn own_command() -> Option<String> {
    let words: Vec<_> = env::args_os()
        .skip(1)
        .map(|word| word.into_string().ok())
        .collect::<Option<_>>()?;
    let mut command = String::new();
    let is_relative_path =
        |value: &str| Path::new(value).is_relative() && Path::new(value).exists();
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
