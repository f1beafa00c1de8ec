//! The options that several commands share.
//!
//! [`options`] says what to count and with how much of this machine, and [`gpus`] on which devices.
//! [`listen`] opens a coordinator's port, and [`connect`] reaches one. [`variables`] handles the environment.

pub mod connect;
pub mod gpus;
pub mod listen;
pub mod options;
pub mod variables;
