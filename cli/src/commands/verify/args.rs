//! The arguments of `nqueens verify`.

use crate::args::options::MachineOptions;
use crate::ledger_file::LedgerFile;
use crate::term::output::Output;

/// Check a ledger without a coordinator: that every job is there once and unaltered, and its total. Also reads rowsets_N.csv of pnqueens.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens verify q24.csv --recount 100 --seed 'my own words'")]
pub struct Args {
    #[command(flatten)]
    pub file: LedgerFile,
    /// Also count this many jobs again. They are chosen from the ledger's hash, so everyone gets the same ones.
    #[arg(
        long,
        value_name = "K",
        default_value_t = 0,
        allow_negative_numbers = true
    )]
    pub recount: usize,
    /// Choose the jobs of --recount from this text too. Pick it after the ledger is published, so that its author cannot predict them.
    #[arg(
        long,
        value_name = "TEXT",
        requires = "recount",
        allow_hyphen_values = true
    )]
    pub seed: Option<String>,
    /// Choose the jobs of --recount among those that this host counted.
    #[arg(
        long,
        value_name = "NAME",
        requires = "recount",
        conflicts_with = "job"
    )]
    pub host: Option<String>,
    /// Also count this job again. Repeat it, or give a list such as 3,17. These jobs add nothing to the confidence of --recount.
    #[arg(
        long,
        value_name = "J",
        value_delimiter = ',',
        allow_negative_numbers = true
    )]
    pub job: Vec<u64>,
    #[command(flatten)]
    pub machine: MachineOptions,
    #[command(flatten)]
    pub output: Output,
}
