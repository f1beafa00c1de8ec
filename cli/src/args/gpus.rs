//! `--gpu`: which OpenCL devices count.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use nqueens_gpu::{DeviceInfo, Error};
use nqueens_search::{Board, Method};

use crate::term::exit;

/// The value of `--gpu`.
#[derive(Clone)]
pub enum Gpus {
    /// Every GPU, and no software device.
    All,
    /// The devices with these indexes. Never empty.
    Listed(BTreeSet<usize>),
}

impl Gpus {
    /// Makes the value of `--gpu` optional. The value needs `=`, so that in `--gpu 18` the 18 is N.
    pub fn option(arg: clap::Arg) -> clap::Arg {
        arg.value_name("LIST")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("all")
    }

    /// Finds the devices on this machine. Fails if there are none.
    ///
    /// Call [`stop_signal`](crate::runtime::stop_signal) first. A driver may install signal handlers that
    /// restore the earlier ones and raise the signal again, which would otherwise kill the process.
    pub fn find(&self) -> anyhow::Result<Vec<DeviceInfo>> {
        let found = match self {
            Self::All => nqueens_gpu::gpus(),
            Self::Listed(indexes) => indexes
                .iter()
                .map(|&index| nqueens_gpu::device(index))
                .collect(),
        };
        found.map_err(|error| match error {
            Error::NoSuchDevice { .. } => exit::usage(error),
            _ => error.into(),
        })
    }

    /// The fewest devices that a machine must have.
    pub fn fewest(&self) -> usize {
        match self {
            Self::All => 1,
            Self::Listed(indexes) => indexes.last().map_or(1, |last| last.saturating_add(1)),
        }
    }
}

impl FromStr for Gpus {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let indexes: Result<_, _> = text.split(',').map(|index| index.trim().parse()).collect();
        indexes
            .map(Self::Listed)
            .map_err(|_| "give the devices that `nqueens bench` lists, such as --gpu=0,2")
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Listed(indexes) => {
                f.write_str(&Vec::from_iter(indexes.iter().map(usize::to_string)).join(","))
            }
        }
    }
}

/// The method for a count with GPUs, which is always `stars`. Fails if the board or the `asked` method rules that out.
pub fn method(asked: Option<Method>, board: &Board) -> anyhow::Result<Method> {
    if Method::Stars.check(board).is_err() {
        return Err(exit::usage(
            "a GPU counts only by stars, which needs the full board: drop --gpu",
        ));
    }
    if let Some(asked) = asked {
        check_method(asked)?;
    }
    Ok(Method::Stars)
}

/// Fails unless a GPU counts by this method.
pub fn check_method(method: Method) -> anyhow::Result<()> {
    match method {
        Method::Stars => Ok(()),
        _ => Err(exit::usage(format!(
            "a GPU counts only by stars, and these jobs are of {method}: drop --gpu"
        ))),
    }
}
