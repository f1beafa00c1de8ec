//! Figures and words for those who watch a run. Nothing here decides what is counted.

pub mod board_summary;
pub mod forecast;
pub mod history;
pub mod metrics;
pub mod problems;
pub mod waiting;
