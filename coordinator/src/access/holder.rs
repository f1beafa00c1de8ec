//! The id by which commands know that they have reached the process that holds a state directory.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use axum::Router;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::middleware::{self, Next};
use nqueens_proto::client::{HOLDER_FILE, HOLDER_HEADER};

use super::Error;
use super::files::Published;

/// This process's id, which stands in the state directory until it is dropped.
pub(super) struct HolderId {
    id: HeaderValue,
    _file: Published,
}

impl HolderId {
    pub(super) fn publish(state: &Path) -> Result<Self, Error> {
        let id = format!("{:032x}", rand::random::<u128>());
        let file = Published::new(state.join(HOLDER_FILE), |mut file| {
            // Locked before it has its name, so that no reader can get in the way.
            file.try_lock()?;
            let (host, inode) = (gethostname::gethostname(), file.metadata()?.ino());
            writeln!(file, "{id}\n{}\n{inode}", host.display())
        })?;
        Ok(Self { id: id.parse().expect("hex digits"), _file: file })
    }

    /// Puts the id on every reply, and turns away what is meant for another process.
    pub(super) fn mark(&self, routes: Router) -> Router {
        let id = self.id.clone();
        routes.layer(middleware::from_fn(move |request: Request, next: Next| {
            let id = id.clone();
            async move {
                let mut reply = match request.headers().get(HOLDER_HEADER) {
                    Some(other) if *other != id => {
                        tonic::Status::unavailable("another coordinator has taken its place").into_http()
                    }
                    _ => next.run(request).await,
                };
                reply.headers_mut().insert(HOLDER_HEADER, id);
                reply
            }
        }))
    }
}
