//! The arguments of `nqueens slurm`.

use std::ffi::OsString;
use std::path::PathBuf;

use bytesize::{ByteSize, MIB};
use clap::value_parser;

use crate::args::gpus::Gpus;

/// Count on a Slurm cluster. The same command again resumes a stopped count, or adds workers to a running one.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  nqueens slurm /scratch/q25 25 --workers 50 --cpus 32 --time 12:00:00"
)]
#[command(mut_arg("gpu", Gpus::option))]
pub struct Args {
    /// A directory that all nodes share. The result goes to DIR/total.
    pub dir: PathBuf,
    /// The board's size, from 1 to 32.
    #[arg(allow_hyphen_values = true)]
    pub n: OsString,
    /// Any options of `nqueens coordinator`, such as --shard 1-7/8, --board FILE or --max-core-hours 50000. They
    /// must come last. NQUEENS_LISTEN sets the coordinator's address.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub coordinator_options: Vec<OsString>,
    /// The number of workers in the job array, from 1.
    #[arg(long, value_name = "W", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    pub workers: u32,
    /// The CPUs of each worker, from 1 to 4096. Where Slurm counts hardware threads as CPUs, two make a core.
    #[arg(long, value_name = "C", default_value_t = 8, value_parser = value_parser!(u16).range(1..=4096))]
    pub cpus: u16,
    /// Also count on GPUs. Each worker asks for one, unless a list such as --gpu=0,1 or an option for sbatch asks for more.
    #[arg(long)]
    pub gpu: Option<Gpus>,
    /// The memory that each worker asks for, from 128MiB, such as 16GiB. Its threads share three quarters of it.
    /// The coordinator asks for 2GiB [default: 1GiB a CPU].
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    pub memory: Option<u64>,
    /// The time limit of each Slurm job, in sbatch's format, from 4 minutes. A job requeues itself before the limit.
    #[arg(long, value_name = "T", default_value = "4:00:00", value_parser = time_limit)]
    pub time: String,
    /// How long a worker waits for the coordinator before it frees its node: seconds, or a time such as 30m.
    #[arg(long, value_name = "TIME", default_value = "600", value_parser = parse_seconds)]
    pub give_up_after: u64,
    /// Pass one word to every sbatch, such as --sbatch --partition=long. May be repeated.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub sbatch: Vec<OsString>,
    /// Pass one word to the coordinator's sbatch only, such as --time=7-0. It overrides --sbatch. May be repeated.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub coordinator_sbatch: Vec<OsString>,
    /// Pass one word to the workers' sbatch only. It overrides --sbatch. May be repeated.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub worker_sbatch: Vec<OsString>,
    /// Pass one word to `nqueens worker`, such as --worker-option --kernel=avx2. May be repeated.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub worker_option: Vec<OsString>,
    /// The program that the jobs run, at a path that every node sees [default: a copy of this one].
    #[arg(long, env = "NQUEENS_BIN", value_name = "FILE")]
    pub program: Option<PathBuf>,
}

fn parse_memory(text: &str) -> Result<u64, &'static str> {
    let bytes = text.trim().parse().ok().map(|size: ByteSize| size.as_u64());
    bytes
        .filter(|&bytes| bytes >= 128 * MIB)
        .ok_or("give a size of at least 128MiB, such as 16GiB")
}

fn parse_seconds(text: &str) -> Result<u64, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs()));
    seconds
        .filter(|seconds| (1..1 << 32).contains(seconds))
        .ok_or("give seconds above 0, or a time such as 30m")
}

/// Checks a value for sbatch's `--time`. A limit of 0 means none.
fn time_limit(text: &str) -> Result<String, &'static str> {
    let is_endless = ["unlimited", "infinite", "-1"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    let limit = if is_endless { Some(0) } else { seconds(text) };
    match limit {
        None => Err("give MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS, such as 4:00:00"),
        Some(1..240) => {
            Err("a job requeues itself up to 3 minutes before its limit, so give at least 4")
        }
        Some(_) => Ok(text.to_owned()),
    }
}

/// Parses sbatch's time formats into seconds.
fn seconds(time: &str) -> Option<u64> {
    let fields = time
        .split(['-', ':'])
        .map(|field| field.parse::<u32>().ok().map(u64::from));
    let fields: Vec<u64> = fields.collect::<Option<_>>()?;
    let units: &[u64] = match (time.matches('-').count(), fields.len()) {
        (0, 1..=2) => &[60, 1],
        (0, 3) => &[3600, 60, 1],
        (1, 2..=4) => &[86_400, 3600, 60, 1],
        _ => return None,
    };
    Some(
        fields
            .iter()
            .zip(units)
            .map(|(field, unit)| field * unit)
            .sum(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_the_meaning_that_sbatch_gives_it() {
        let times = ["90", "4:30", "1:02:03", "2-1", "2-1:30", "1-0:0:5"];
        assert_eq!(
            times.map(seconds),
            [5400, 270, 3723, 176_400, 178_200, 86_405].map(Some)
        );
        assert_eq!(["", "4h", "1:2:3:4", "1-2-3"].map(seconds), [None; 4]);
        assert_eq!(
            ["0", "UNLIMITED", "4", "3:59"].map(|time| time_limit(time).is_ok()),
            [true, true, true, false]
        );
    }
}
