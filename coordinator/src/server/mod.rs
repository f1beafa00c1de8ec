//! Serves a coordinator: on the socket in its state directory, on a port, or through a tunnel.
//!
//! [`access`] owns the connections and decides who may call. `grpc` and `http` are the routes, and `context`
//! is the state that the routes share. `tunnel` serves one worker over a stream that this process opened.

pub mod access;
mod context;
pub(crate) mod grpc;
mod http;
mod tunnel;

use std::path::Path;

use nqueens_proto::Transport;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::access::{Listener, Socket};
use self::context::Context;
pub use self::context::Role;
pub use self::tunnel::serve_tunnel;
use crate::coordinator::Coordinator;
use crate::error::Error;

/// Serves a coordinator in the background. [`start`](Self::start) it, and end it with
/// [`finish`](Self::finish) once the count is complete, or with [`close`](Self::close) to interrupt it.
pub struct Server {
    context: Context,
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
        let mut context = Context::new(coordinator.clone(), role);
        if let Some(port) = &port {
            context.needs_token = port.needs_token();
            context.certificate = port.certificate();
        }

        let routes = http::router(&context).await;
        let stop = CancellationToken::new();
        let tasks = TaskTracker::new();
        match Socket::bind(state) {
            Ok(socket) => {
                tasks.spawn(socket.serve(routes.clone(), stop.clone()));
            }
            Err(error) if port.is_some() => tracing::info!("commands will use the port: {error}"),
            Err(error) => tracing::warn!("`nqueens status` cannot reach this count: {error}"),
        }
        if let Some(port) = port {
            tasks.spawn(port.serve(routes, stop.clone()));
        }
        tasks.close();
        Self {
            context,
            stop,
            tasks,
        }
    }

    /// Stops serving and then closes the coordinator, so that pending `wait` calls still receive the total.
    pub async fn finish(self) -> Result<(), Error> {
        self.stop_serving().await;
        self.context.coordinator.close().await
    }

    /// Closes the coordinator, which fails the pending calls, and then stops serving.
    pub async fn close(self) -> Result<(), Error> {
        self.context.notify_watchers_of_shutdown().await;
        let closed = self.context.coordinator.close().await;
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
    let context = Context::new(coordinator.clone(), Role::Coordinator);
    nqueens_proto::transport(grpc::routes(&context).prepare())
}
