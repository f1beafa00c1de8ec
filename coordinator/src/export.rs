//! Streams a run's ledger out as CSV.

use nqueens_ledger::chunks;
use tokio::sync::mpsc;
use tokio_stream::Stream;
use tokio_stream::wrappers::ReceiverStream;

use crate::error::Error;
use crate::handle::Handle;

impl Handle {
    /// The run's ledger as CSV, finished or not. The store is read only as fast as the stream is consumed.
    pub async fn export(
        &self,
        run: &str,
    ) -> Result<impl Stream<Item = Result<String, Error>> + Unpin + use<>, Error> {
        let (header, records) = self.ledger(run).await?;
        let mut chunks = chunks(&header, records);
        let (sender, receiver) = mpsc::channel(2);
        // Each chunk gets its own blocking task, so that a slow reader does not tie up a thread.
        tokio::spawn(async move {
            loop {
                let read = tokio::task::spawn_blocking(move || (chunks.next(), chunks));
                let Ok((chunk, rest)) = read.await else {
                    // Send an error, or the reader would take the truncated ledger for a complete one.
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
