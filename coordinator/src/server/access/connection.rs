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

/// How long replies under way get to finish after a stop.
pub(super) const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// For the first byte, the TLS handshake, and the head of each HTTP/1.1 request.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
/// A quiet HTTP/2 connection is pinged this often, and closed if the answer takes as long again.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const MAX_CALLS_PER_CONNECTION: u32 = 64;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// What the routes keep for as long as a connection lasts. Each of its requests carries it.
pub type ConnectionState = Arc<Mutex<Kept>>;

#[derive(Default)]
pub struct Kept {
    pub worker_calls: u64,
    /// By the workers' ids. Dropping one tells the queue that this connection of its worker has closed.
    pub presences: HashMap<u64, Arc<dyn Send + Sync>>,
}

/// Serves a stream that this process has opened itself, and that needs no token, until it breaks.
pub async fn serve_stream(routes: Router, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
    Server::new(routes, Guard::default(), None, CancellationToken::new())
        .serve_own(stream)
        .await;
}

/// What all connections share.
pub(super) struct Server {
    routes: Router,
    guard: Guard,
    tls: Option<Tls>,
    http: auto::Builder<TokioExecutor>,
    stop: CancellationToken,
}

impl Server {
    pub(super) fn new(
        routes: Router,
        guard: Guard,
        tls: Option<Tls>,
        stop: CancellationToken,
    ) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(SILENCE_TIMEOUT)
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

    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream, slot: Slot) {
        let peer = stream.peer_addr().ok();
        if let Some(Err(error)) = slot
            .dismissed
            .run_until_cancelled(self.greet(stream, &slot))
            .await
        {
            tracing::debug!(?peer, "connection ended: {error}");
        }
    }

    /// Serves a connection that did not come through the port, and so needs no slot.
    pub(super) async fn serve_own(&self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
        if let Err(error) = self.converse(stream, None, Security::Plain).await {
            tracing::debug!("connection ended: {error}");
        }
    }

    async fn greet(&self, stream: TcpStream, slot: &Slot) -> Result<(), Error> {
        stream.set_nodelay(true)?;
        let mut first = [0];
        let peek = timeout(SILENCE_TIMEOUT, stream.peek(&mut first));
        self.stop
            .run_until_cancelled(peek)
            .await
            .transpose()?
            .transpose()?;
        // Boxed, so that a connection takes memory only for the kind that it turns out to be.
        match &self.tls {
            Some(tls) if first == [TLS_HANDSHAKE] => {
                let (stream, security) =
                    Box::pin(timeout(SILENCE_TIMEOUT, tls.accept(stream))).await??;
                Box::pin(self.converse(stream, Some(slot), security)).await
            }
            _ => Box::pin(self.converse(stream, Some(slot), Security::Plain)).await,
        }
    }

    async fn converse<Stream>(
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
        let verdict = self.guard.check(&head, security);
        if let (Ok(Caller::Authorized), Some(slot)) = (verdict, slot) {
            slot.keep();
        }
        // What no route sees, no route can log.
        head.headers.remove(AUTHORIZATION);
        let routes = self.routes.clone();
        async move {
            let mut response = match verdict {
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
