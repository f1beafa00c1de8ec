//! Writes a ledger.

use std::sync::OnceLock;

use crate::evidence::Record;
use crate::header;
use crate::line::{FORMAT, LineCodec};
use crate::model::RunHeader;

/// A chunk ends with the line that takes it past this many bytes.
const CHUNK_BYTES: usize = 64 << 10;

static COMMIT: OnceLock<&str> = OnceLock::new();

/// Sets the commit that this program was built from. Only the first call has an effect.
pub fn set_commit(commit: &'static str) {
    COMMIT.get_or_init(|| commit);
}

/// The commit that this program was built from.
pub fn commit() -> &'static str {
    COMMIT.get().unwrap_or(&"unknown")
}

/// Formats a run's ledger lazily: first the header, and then the records in chunks of whole lines.
pub fn chunks<E, I: Iterator<Item = Result<(u64, Record), E>>>(
    run: &RunHeader,
    records: I,
) -> impl Iterator<Item = Result<String, E>> + use<E, I> {
    let codec = LineCodec::new(run.clone(), FORMAT);
    let head = format!("{}{}\n", header::write(run, commit()), codec.column_names());
    let mut records = records.fuse();
    let body = std::iter::from_fn(move || {
        let mut chunk = String::new();
        while chunk.len() < CHUNK_BYTES {
            match records.next() {
                Some(Ok((job, mut record))) => codec.write(&mut chunk, job, &mut record),
                Some(Err(error)) => return Some(Err(error)),
                None => break,
            }
        }
        (!chunk.is_empty()).then_some(Ok(chunk))
    });
    std::iter::once(Ok(head)).chain(body)
}
