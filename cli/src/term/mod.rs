//! What the user sees.
//!
//! [`output`] writes results to stdout. [`logging`] and [`progress`] share stderr through `stderr`.
//! [`text`] and [`table`] format values, [`help`] groups the commands, and [`exit`] turns errors into exit statuses.

pub mod exit;
pub mod help;
pub mod logging;
pub mod output;
pub mod progress;
mod stderr;
pub mod table;
pub mod text;
