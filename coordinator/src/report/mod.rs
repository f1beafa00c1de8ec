//! Figures and sentences for people who watch a run. Nothing here decides what is counted.
//!
//! The queue feeds results to `forecast` and `history`, and builds its status with them, `board_summary`,
//! `waiting` and `problems`. `metrics` renders a finished status for Prometheus.

pub mod board_summary;
pub mod forecast;
pub mod history;
pub mod metrics;
pub mod problems;
pub mod waiting;
