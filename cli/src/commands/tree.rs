//! `nqueens tree`: how the plain backtracking search grows.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use anyhow::Context;
use nqueens_search::{Board, Control, Square, tree_levels};
use serde_json::json;

use crate::args::options::MAX_THREADS;
use crate::board::parse_n;
use crate::runtime::limits::counting_threads;
use crate::term::output::Output;
use crate::term::progress::Progress;
use crate::term::{logging, text};

/// The threads divide the subtrees at this depth among them. A large board has thousands.
const SPLIT_DEPTH: usize = 3;
/// The tree of this board takes some hundredths of a second, which is long enough to time.
const TRIAL_N: usize = 14;
/// The tree of n has about `GROWTH * n` times as many nodes as the tree of n - 1.
const GROWTH: f64 = 0.41;
const LONG_SECONDS: f64 = 60.0;

/// Print the nodes at each depth of the plain backtracking tree, and their sum beside n!.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens tree 8")]
pub struct Args {
    /// The board's size, from 1 to 32. Each step up takes about seven times as long.
    #[arg(value_parser = parse_n, allow_negative_numbers = true)]
    n: usize,
    /// The number of counting threads, up to 4096; 0 is taken as 1 [default: every core that the cgroup and affinity allow].
    #[arg(
        long,
        env = "NQUEENS_THREADS",
        value_name = "T",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u16).range(0..=MAX_THREADS))]
    threads: Option<u16>,
    #[command(flatten)]
    output: Output,
}

pub fn run(Args { n, threads, output }: Args) -> anyhow::Result<()> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = counting_threads(threads.map_or(cores, usize::from).max(1));
    warn_if_long(n, threads.min(cores))?;
    let levels = count_levels(n, threads)?;
    let nodes: u128 = levels.iter().sum();
    let factorial: u128 = (1..=n as u128).product();

    let width = nodes.max(factorial).to_string().len().max("nodes".len());
    let mut table = format!("depth  {:>width$}\n", "nodes");
    for (depth, nodes) in levels.iter().enumerate() {
        table += &format!("{depth:>5}  {nodes:>width$}\n");
    }
    table += &format!("  sum  {nodes:>width$}\n{n:>4}!  {factorial:>width$}");

    let levels: Vec<String> = levels.iter().map(u128::to_string).collect();
    let nodes = nodes.to_string();
    let factorial = factorial.to_string();
    output.print(
        table,
        &json!({ "n": n, "levels": levels, "nodes": nodes, "factorial": factorial }),
    )
}

/// Warns if the tree will take long, judging by the time of a small tree.
fn warn_if_long(n: usize, cores: usize) -> anyhow::Result<()> {
    if n <= TRIAL_N + 2 {
        return Ok(());
    }

    let started = Instant::now();
    tree_levels(&Board::full(TRIAL_N)?, &Control::default())?;
    let growth: f64 = (TRIAL_N + 1..=n).map(|size| GROWTH * size as f64).product();
    let seconds = started.elapsed().as_secs_f64() * growth / cores as f64;
    if seconds >= LONG_SECONDS {
        let time = text::duration(seconds);
        logging::warn(format!(
            "the tree of n = {n} will take roughly {time} here, and cannot be resumed"
        ));
    }
    Ok(())
}

/// The nodes at each depth.
fn count_levels(n: usize, threads: usize) -> anyhow::Result<Vec<u128>> {
    let mut levels = vec![0; n + 1];
    levels[0] = 1;
    // The right half of the first row mirrors the left.
    let mut roots =
        Vec::from_iter((0..n.div_ceil(2)).map(|column| vec![Square { row: 0, column }]));
    let depth = SPLIT_DEPTH.min(n);
    for level in &mut levels[1..depth] {
        *level = roots.iter().map(|queens| weight(n, queens)).sum();
        roots = roots
            .iter()
            .flat_map(|queens| children(n, queens))
            .collect();
    }

    let next = AtomicUsize::new(0);
    let (sender, subtrees) = mpsc::channel();
    thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, threads.min(roots.len())) {
            let next = &next;
            let roots = &roots;
            thread::Builder::new()
                .spawn_scoped(scope, move || {
                    while let Some(queens) = roots.get(next.fetch_add(1, Ordering::Relaxed)) {
                        if sender.send(subtree(n, queens)).is_err() {
                            break;
                        }
                    }
                })
                .context("cannot start a thread")?;
        }
        let mut progress = Progress::new();
        for (done, subtree) in (1..).zip(subtrees) {
            for (level, nodes) in levels.iter_mut().zip(subtree?).skip(depth) {
                *level += nodes;
            }
            progress.update_task(&format!("n = {n}"), done, roots.len() as u64, "subtrees");
        }
        Ok(levels)
    })
}

/// The ways to add a queen in the next row.
fn children(n: usize, queens: &[Square]) -> impl Iterator<Item = Vec<Square>> {
    let row = (0..n).map(|column| Square {
        row: queens.len(),
        column,
    });
    let free = row.filter(move |&square| !queens.iter().any(|queen| queen.attacks(square)));
    free.map(move |square| [queens, &[square]].concat())
}

/// The nodes at each depth that agree with these queens or with their mirror image.
fn subtree(n: usize, queens: &[Square]) -> anyhow::Result<Vec<u128>> {
    let mut board = Board::full(n)?;
    for queen in queens {
        board = board.with_queen(queen.row, queen.column)?;
    }
    let levels = tree_levels(&board, &Control::default())?;
    Ok(levels
        .into_iter()
        .map(|nodes| nodes * weight(n, queens))
        .collect())
}

/// How many subtrees this one stands for: 2 with its mirror image, or 1 if the first queen is in the middle column.
fn weight(n: usize, queens: &[Square]) -> u128 {
    let is_in_middle = 2 * queens[0].column + 1 == n;
    if is_in_middle { 1 } else { 2 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subtrees_add_up_to_the_whole_tree() {
        for n in 1..=11 {
            let whole = tree_levels(&Board::full(n).unwrap(), &Control::default()).unwrap();
            for threads in [1, 3] {
                assert_eq!(count_levels(n, threads).unwrap(), whole, "n = {n}");
            }
        }
    }
}
