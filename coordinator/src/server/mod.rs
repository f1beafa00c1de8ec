//! Serves a coordinator: on the socket in its state directory, on a port, or through a tunnel.
//!
//! [`access`] owns the connections and decides who may call. `grpc` and `http` are the routes, and a
//! `site` is what they share.

pub mod access;
pub(crate) mod grpc;
mod http;
mod site;
mod tunnel;

use std::path::Path;

use nqueens_proto::Transport;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::access::{Listener, Socket};
pub use self::site::Role;
use self::site::Site;
pub use self::tunnel::serve_tunnel;
use crate::coordinator::Coordinator;
use crate::error::Error;

/// A coordinator that is being served. [`close`](Self::close) it, or [`finish`](Self::finish) it.
pub struct Server {
    site: Site,
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Server {
    /// Serves the socket of `state`, whose lock the coordinator holds, and the port if there is one.
    pub async fn start(
        coordinator: &Coordinator,
        role: Role,
        state: &Path,
        port: Option<Listener>,
    ) -> Self {
        let mut site = Site::new(coordinator.clone(), role);
        if let Some(port) = &port {
            site.needs_token = port.needs_token();
            site.certificate = port.certificate();
        }
        let routes = http::router(&site).await;
        let stop = CancellationToken::new();
        let tasks = TaskTracker::new();
        match Socket::bind(state) {
            Ok(socket) => drop(tasks.spawn(socket.serve(routes.clone(), stop.clone()))),
            Err(error) if port.is_some() => tracing::info!("commands will use the port: {error}"),
            Err(error) => tracing::warn!("this count cannot be watched: {error}"),
        }
        if let Some(port) = port {
            tasks.spawn(port.serve(routes, stop.clone()));
        }
        tasks.close();
        Self { site, stop, tasks }
    }

    /// Lets the calls under way finish before it closes the coordinator, so that `wait` hears the total.
    pub async fn finish(self) -> Result<(), Error> {
        self.stop_serving().await;
        self.site.coordinator.close().await
    }

    /// Closes the coordinator, which ends the calls that it holds, and then stops serving.
    pub async fn close(self) -> Result<(), Error> {
        self.site.dismiss_watchers().await;
        let closed = self.site.coordinator.close().await;
        self.stop_serving().await;
        closed
    }

    async fn stop_serving(&self) {
        self.stop.cancel();
        self.tasks.wait().await;
    }
}

/// The coordinator's gRPC services, for clients within this process.
pub fn in_process(coordinator: &Coordinator) -> Transport {
    nqueens_proto::transport(
        grpc::routes(&Site::new(coordinator.clone(), Role::Coordinator)).prepare(),
    )
}
