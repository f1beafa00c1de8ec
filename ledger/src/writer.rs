//! Writes a ledger.

use std::sync::OnceLock;

use crate::header::{self, Writer};
use crate::{Record, RunHeader, Shard, line};

/// A chunk ends with the line that takes it past this many bytes.
const CHUNK: usize = 64 << 10;

static COMMIT: OnceLock<&str> = OnceLock::new();

/// Names the commit that this program was built from, for the ledgers that record it. The first call counts.
pub fn set_commit(commit: &'static str) {
    COMMIT.get_or_init(|| commit);
}

/// The file, in pieces of whole lines.
pub fn chunks<E, I: Iterator<Item = Result<(u64, Record), E>>>(
    run: &RunHeader,
    shard: Option<Shard>,
    program_version: &str,
    records: I,
) -> impl Iterator<Item = Result<String, E>> + use<E, I> {
    let writer = Writer { version: program_version, commit: COMMIT.get().unwrap_or(&"unknown") };
    let head = header::head(run, shard, writer);
    let (identity, mut records) = (header::identity(run), records.fuse());
    let body = std::iter::from_fn(move || {
        let mut chunk = String::new();
        while chunk.len() < CHUNK {
            match records.next() {
                Some(Ok((job, record))) => line::write(&mut chunk, &identity, job, &record),
                Some(Err(error)) => return Some(Err(error)),
                None => break,
            }
        }
        (!chunk.is_empty()).then_some(Ok(chunk))
    });
    std::iter::once(Ok(head)).chain(body)
}
