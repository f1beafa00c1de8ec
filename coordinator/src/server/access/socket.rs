//! The Unix socket through which the owner of a state directory watches and controls its runs.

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
use super::connection::{ConnectionServer, DRAIN_TIMEOUT};
use super::guard::Guard;
use crate::state_dir::SOCKET_FILE;

/// The bound Unix socket in the state directory. Its file is removed on drop. It needs no token, since it
/// accepts only this process's user and root.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// Makes the socket. The caller holds the lock of `state`. Call it within a tokio runtime.
    pub fn bind(state: &Path) -> Result<Self, Error> {
        let path = state.join(SOCKET_FILE);
        // A killed process may have left its socket behind.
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

    /// Serves until `stop` is cancelled, and then gives the requests in progress a second to finish.
    pub async fn serve(self, routes: axum::Router, stop: CancellationToken) {
        let server = Arc::new(ConnectionServer::new(
            routes,
            Guard::default(),
            None,
            stop.clone(),
        ));
        let mut connections = JoinSet::new();
        while let Some(accepted) = stop.run_until_cancelled(self.listener.accept()).await {
            // Free the tasks of connections that have ended.
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) if is_from_owner(&stream) => {
                    let server = Arc::clone(&server);
                    connections.spawn(async move { server.serve_local(stream).await });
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

/// Whether the peer is this user or root. The file's mode is not enough, since it is set only after the bind.
fn is_from_owner(stream: &UnixStream) -> bool {
    let Ok(peer) = stream.peer_cred() else {
        return false;
    };
    peer.uid() == 0 || peer.uid() == rustix::process::geteuid().as_raw()
}
