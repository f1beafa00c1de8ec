//! Serves one connection: TLS or not, HTTP/1.1 or HTTP/2, each request through the guard.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use nqueens_proto::version;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::guard::{Caller, Guard, Security};
use super::limiter::Slot;
use super::tls::Tls;

/// How long requests in progress get to finish at shutdown.
pub(super) const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// The timeout for the first byte, the TLS handshake, and the head of each HTTP/1.1 request.
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// A quiet HTTP/2 connection is pinged this often, and closed if the answer takes as long again.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const MAX_CALLS_PER_CONNECTION: u32 = 64;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// State that lives as long as one connection. Each request carries it in its extensions.
pub type ConnectionState = Arc<Mutex<ConnectionData>>;

#[derive(Default)]
pub struct ConnectionData {
    /// How many worker calls the connection has carried.
    pub worker_calls: u64,
    /// A guard for each worker id. When a worker's last guard is dropped, the queue learns that it has gone.
    pub presences: HashMap<u64, Arc<dyn Send + Sync>>,
}

/// Serves a stream that this process has opened itself, and that needs no token, until it breaks.
pub async fn serve_stream(routes: Router, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
    ConnectionServer::new(routes, Guard::default(), None, CancellationToken::new())
        .serve_local(stream)
        .await;
}

/// Serves accepted connections, and holds the routes, guard and TLS settings that they share.
pub(super) struct ConnectionServer {
    routes: Router,
    guard: Guard,
    tls: Option<Tls>,
    http: auto::Builder<TokioExecutor>,
    stop: CancellationToken,
}

impl ConnectionServer {
    pub(super) fn new(
        routes: Router,
        guard: Guard,
        tls: Option<Tls>,
        stop: CancellationToken,
    ) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL)
            .max_concurrent_streams(MAX_CALLS_PER_CONNECTION);
        Self {
            routes,
            guard,
            tls,
            http,
            stop,
        }
    }

    /// Serves a connection from the port, until it ends or the limiter evicts it.
    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream, slot: Slot) {
        let peer = stream.peer_addr().ok();
        let serving = self.detect_tls_and_serve(stream, &slot);
        if let Some(Err(error)) = slot.evicted.run_until_cancelled(serving).await {
            tracing::debug!(?peer, "connection ended: {error}");
        }
    }

    /// Serves a connection that did not come through the port, and so needs no slot.
    pub(super) async fn serve_local(&self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
        if let Err(error) = self.serve_http(stream, None, Security::Plain).await {
            tracing::debug!("connection ended: {error}");
        }
    }

    async fn detect_tls_and_serve(&self, stream: TcpStream, slot: &Slot) -> Result<(), Error> {
        stream.set_nodelay(true)?;
        let mut first = [0];
        let peek = timeout(READ_TIMEOUT, stream.peek(&mut first));
        if let Some(in_time) = self.stop.run_until_cancelled(peek).await {
            let peeked = in_time?;
            peeked?;
        }

        // Box the futures, so that a plain connection does not also reserve the memory of a TLS one.
        match &self.tls {
            Some(tls) if first == [TLS_HANDSHAKE] => {
                let (stream, security) =
                    Box::pin(timeout(READ_TIMEOUT, tls.accept(stream))).await??;
                Box::pin(self.serve_http(stream, Some(slot), security)).await
            }
            _ => Box::pin(self.serve_http(stream, Some(slot), Security::Plain)).await,
        }
    }

    async fn serve_http<Stream>(
        &self,
        stream: Stream,
        slot: Option<&Slot>,
        security: Security,
    ) -> Result<(), Error>
    where
        Stream: AsyncRead + AsyncWrite + Unpin + 'static,
    {
        let state = ConnectionState::default();
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(Arc::clone(&state));
            self.answer(request, slot, security)
        });

        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        if let Some(outcome) = self.stop.run_until_cancelled(connection.as_mut()).await {
            return outcome;
        }

        // The server is shutting down: let the requests in progress finish.
        connection.as_mut().graceful_shutdown();
        connection.await
    }

    fn answer(
        &self,
        request: Request<Incoming>,
        slot: Option<&Slot>,
        security: Security,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let (mut head, body) = request.into_parts();
        let decision = self.guard.check(&head, security);
        if let Ok(Caller::Authorized) = decision
            && let Some(slot) = slot
        {
            slot.mark_authorized();
        }
        // Remove the token, so that no route can log it.
        head.headers.remove(AUTHORIZATION);

        let routes = self.routes.clone();
        async move {
            let mut response = match decision {
                Ok(_) => routes.oneshot(Request::from_parts(head, body)).await?,
                Err(refusal) => {
                    tracing::debug!(?refusal, "request refused");
                    refusal.response(&head)
                }
            };
            response
                .headers_mut()
                .insert(version::HEADER, HeaderValue::from_static(version::NUMBER));
            Ok(response)
        }
    }
}
