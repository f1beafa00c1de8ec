//! The options that several commands share, and the variables that stand in for options.

pub mod connect;
pub mod gpus;
pub mod listen;
pub mod options;
pub mod variables;
