//! The `NQUEENS_*` variables that stand in for options.

use std::env;

use clap::{Arg, Command};

/// Treats an empty variable as unset, since environment files and compose files pass those.
pub fn without_empty(command: Command) -> Command {
    let is_empty = |arg: &Arg| {
        arg.get_env()
            .and_then(env::var_os)
            .is_some_and(|value| value.is_empty())
    };
    command
        .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(without_empty)
}
