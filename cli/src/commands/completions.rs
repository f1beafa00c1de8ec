//! `nqueens completions`.

use clap_complete::Shell;

use crate::term::output;

/// Print a shell's tab-completion script for these commands and options.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nqueens completions bash > ~/.local/share/bash-completion/completions/nqueens
  nqueens completions zsh > \"${fpath[1]}/_nqueens\"
  nqueens completions fish > ~/.config/fish/completions/nqueens.fish")]
pub struct Args {
    /// The shell to complete in.
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, mut program: clap::Command) -> anyhow::Result<()> {
    // Write to a buffer first: the generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "nqueens", &mut script);
    output::stream(|out| out.write_all(&script))
}
