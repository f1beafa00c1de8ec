//! The Unix socket through which the owner of a state directory watches and steers its runs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nqueens_proto::client::with_socket_path;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::connection::{DRAIN_TIMEOUT, Server};
use super::guard::Guard;
use crate::state_dir::SOCKET_FILE;

/// A bound socket, which stands in the state directory until it is dropped. It takes no token, since it
/// answers only this process's user and root.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// Makes the socket. The caller holds the lock of `state`. Call it within a tokio runtime.
    pub fn bind(state: &Path) -> Result<Self, Error> {
        let path = state.join(SOCKET_FILE);
        // One that a killed process left.
        let _ = fs::remove_file(&path);
        let listener = with_socket_path(&path, |path| UnixListener::bind(path))
            .and_then(|listener| {
                fs::set_permissions(&path, Permissions::from_mode(0o600)).map(|()| listener)
            })
            .map_err(|cause| Error::Write {
                path: path.clone(),
                cause,
            })?;
        Ok(Self { listener, path })
    }

    /// Serves until `stop`, then gives the replies under way a second to finish.
    pub async fn serve(self, routes: axum::Router, stop: CancellationToken) {
        let server = Arc::new(Server::new(routes, Guard::default(), None, stop.clone()));
        let mut connections = JoinSet::new();
        while let Some(accepted) = stop.run_until_cancelled(self.listener.accept()).await {
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) if is_from_owner(&stream) => {
                    let server = Arc::clone(&server);
                    connections.spawn(async move { server.serve_own(stream).await });
                }
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
        drop(self);
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, connections.join_all()).await;
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The file's mode is not enough: it is set only after the socket is bound.
fn is_from_owner(stream: &UnixStream) -> bool {
    stream
        .peer_cred()
        .is_ok_and(|peer| [0, rustix::process::geteuid().as_raw()].contains(&peer.uid()))
}
