//! Streams a run's ledger out as CSV.

use nqueens_ledger::chunks;
use tokio::sync::mpsc;
use tokio_stream::Stream;
use tokio_stream::wrappers::ReceiverStream;

use crate::error::Error;
use crate::handle::Handle;

impl Handle {
    /// The run's ledger as CSV, finished or not. It is read from the store as fast as it is taken.
    pub async fn export(
        &self,
        run: &str,
    ) -> Result<impl Stream<Item = Result<String, Error>> + Unpin + use<>, Error> {
        let (header, records) = self.ledger(run).await?;
        let mut chunks = chunks(&header, records);
        let (sender, receiver) = mpsc::channel(2);
        // A thread is taken for each chunk and not for them all, so that slow readers hold none.
        tokio::spawn(async move {
            loop {
                let Ok((chunk, rest)) =
                    tokio::task::spawn_blocking(move || (chunks.next(), chunks)).await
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
