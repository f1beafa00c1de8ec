//! Version 1 of each method's numbering. It is frozen: stored runs and ledgers name jobs by id, so
//! no job may change its count. The [default job counts](default_jobs) are frozen with it.
//!
//! Nothing here imports an engine or a cost guess, which are free to change. It does depend on the
//! last methods of [`Board`](crate::Board), which are frozen with it.
//!
//! [`dfs`], [`join`] and [`stars`] each number one method's search, and all use [`shuffle`].

pub(crate) mod default_jobs;
pub(crate) mod dfs;
pub(crate) mod join;
pub(crate) mod shuffle;
pub(crate) mod stars;
