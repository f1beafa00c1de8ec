//! The `NQUEENS_*` variables that stand in for options.

use std::env;

use clap::{Arg, Command};

/// Treats an empty variable as unset, since environment files and compose files pass those.
pub fn without_empty(command: Command) -> Command {
    command
        .mut_args(ignore_empty_variable)
        .mut_subcommands(without_empty)
}

fn ignore_empty_variable(arg: Arg) -> Arg {
    let value = arg.get_env().and_then(env::var_os);
    if value.is_some_and(|value| value.is_empty()) {
        arg.env(None)
    } else {
        arg
    }
}
