//! Streams a run's ledger out as CSV.

use std::sync::OnceLock;

use tokio::sync::mpsc;
use tokio_stream::Stream;
use tokio_stream::wrappers::ReceiverStream;

use super::header::{self, Format, Writer};
use super::{Record, line};
use crate::{Coordinator, Error, RunHeader};

/// A chunk ends with the line that takes it past this many bytes.
const CHUNK: usize = 64 << 10;

static COMMIT: OnceLock<&str> = OnceLock::new();

/// Names the commit that this program was built from, for the ledgers that record it. The first call counts.
pub fn set_commit(commit: &'static str) {
    COMMIT.get_or_init(|| commit);
}

impl Coordinator {
    /// The run's ledger as CSV, finished or not. It is read from the store as fast as it is taken.
    pub async fn export(
        &self,
        run: &str,
    ) -> Result<impl Stream<Item = Result<String, Error>> + Unpin + use<>, Error> {
        let (header, entries) = self.entries(run).await?;
        let mut chunks = chunks(&header, crate::VERSION, entries.records());
        let (sender, receiver) = mpsc::channel(2);
        // A thread is taken for each chunk and not for them all, so that slow readers hold none.
        tokio::spawn(async move {
            loop {
                let Ok((chunk, rest)) = tokio::task::spawn_blocking(move || (chunks.next(), chunks)).await
                else {
                    // A stream that just ended would look like a whole ledger.
                    let _ = sender.send(Err(Error::Closed)).await;
                    return;
                };
                let Some(chunk) = chunk else { return };
                if sender.send(chunk).await.is_err() {
                    return;
                }
                chunks = rest;
            }
        });
        Ok(ReceiverStream::new(receiver))
    }
}

/// The file, in pieces of whole lines.
pub fn chunks<I: Iterator<Item = Result<(u64, Record), Error>>>(
    run: &RunHeader,
    program_version: &str,
    records: I,
) -> impl Iterator<Item = Result<String, Error>> + use<I> {
    let writer = Writer { version: program_version, commit: COMMIT.get().unwrap_or(&"unknown") };
    let head = format!("{}{}\n", header::write(run, writer), line::column_names(Format::of(run)));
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
