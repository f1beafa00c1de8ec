//! `nqueens man-pages`.

use std::path::PathBuf;

use anyhow::Context;

/// Write a man page for each command, for packaging.
#[derive(clap::Args)]
#[command(
    hide = true,
    after_help = "Example:\n  nqueens man-pages ~/.local/share/man/man1"
)]
pub struct Args {
    /// The directory to write to, which is created if needed.
    dir: PathBuf,
}

pub fn run(Args { dir }: Args, program: clap::Command) -> anyhow::Result<()> {
    let written =
        std::fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(program, &dir));
    written.with_context(|| format!("cannot write man pages to {}", dir.display()))
}
