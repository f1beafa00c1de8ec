//! `nqueens tree`: how the plain backtracking search grows.

use nqueens_search::{Board, Control, tree_levels};
use serde_json::json;

use crate::board::parse_n;
use crate::term::output::Output;

/// Print the nodes at each depth of the plain backtracking tree, and their sum beside n!.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens tree 8")]
pub struct Args {
    /// The board's size. Each step up takes about seven times as long.
    #[arg(value_parser = parse_n, allow_negative_numbers = true)]
    n: usize,
    #[command(flatten)]
    output: Output,
}

pub fn run(Args { n, output }: Args) -> anyhow::Result<()> {
    let levels = tree_levels(&Board::full(n)?, &Control::default())?;
    let (nodes, factorial): (u128, u128) = (levels.iter().sum(), (1..=n as u128).product());

    let width = nodes.max(factorial).to_string().len().max("nodes".len());
    let mut table = format!("depth  {:>width$}\n", "nodes");
    table.extend(levels.iter().enumerate().map(|(depth, nodes)| format!("{depth:>5}  {nodes:>width$}\n")));
    table += &format!("  sum  {nodes:>width$}\n{n:>4}!  {factorial:>width$}");

    let levels: Vec<String> = levels.iter().map(u128::to_string).collect();
    let (nodes, factorial) = (nodes.to_string(), factorial.to_string());
    output.print(table, &json!({ "n": n, "levels": levels, "nodes": nodes, "factorial": factorial }))
}
