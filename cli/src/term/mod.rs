//! What the user sees: results on stdout, progress and logs on stderr, help, and the exit status.

pub mod exit;
pub mod help;
pub mod logging;
pub mod output;
pub mod progress;
mod stderr;
pub mod table;
pub mod text;
