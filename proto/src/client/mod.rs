//! How workers and commands reach a coordinator.
//!
//! A [`Remote`] says where the coordinator is and what to show it. Its channel connects on the
//! first call and again after every break, so a caller only has to repeat a call that failed, and
//! [`Remote::explain`] says whether that is worth doing.

mod address;
mod connection;
mod dial;
mod failure;
mod files;
mod holder;
mod local;
mod token;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{HeaderValue, Request, header};
use tonic::transport::Endpoint;
use tower::ServiceExt;

pub use address::Address;
use dial::Dialer;
pub use failure::Failure;
pub use files::{read_certificates, read_text};
pub use holder::{FORMAT_FILE, HOLDER_FILE, HOLDER_HEADER, Holder};
pub use local::{SOCKET_FILE, channel_over, with_socket_path};
pub use token::Token;

use crate::{Transport, transport};

/// The file in a state directory that holds the address of its coordinator while that runs.
pub const ADDRESS_FILE: &str = "address";
/// The file in a state directory that holds the admin token.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";

/// A call that has heard nothing for this long pings the coordinator.
const PING_AFTER: Duration = Duration::from_millis(if cfg!(test) { 5 } else { 5_000 });
const PING_TIMEOUT: Duration = Duration::from_millis(if cfg!(test) { 10 } else { 10_000 });
/// Ends a call to a coordinator that answers pings but nothing else. A stream has only to begin by then.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// An address, token or certificate that cannot be used. The message names the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

/// Where a coordinator is.
#[derive(Clone, Debug)]
pub enum Location {
    /// At this address.
    Address(Address),
    /// At the address in this file, which is read again for each connection.
    File(PathBuf),
}

/// A coordinator as its clients see it. Displays as its address.
#[derive(Clone)]
pub struct Remote {
    dialer: Arc<Dialer>,
    authorization: Option<HeaderValue>,
    /// The state directory whose holder alone may be called.
    state: Option<PathBuf>,
}

impl Remote {
    /// With `tls_ca`, only TLS is spoken and only the authorities in that PEM file are trusted.
    /// Without it, an `https://` address is checked against the system's.
    pub fn new(location: Location, token: Option<&Token>, tls_ca: Option<&Path>) -> Result<Self, Invalid> {
        Ok(Self {
            dialer: Arc::new(Dialer::new(location, tls_ca)?),
            authorization: token.map(Token::header),
            state: None,
        })
    }

    /// The coordinator that holds this state directory. While that cannot be shown of whoever is at
    /// its address, calls are not made, and fail as [`Failure::Unreachable`].
    pub fn holder_of(state: &Path, token: Option<&Token>, tls_ca: Option<&Path>) -> Result<Self, Invalid> {
        let remote = Self::new(Location::File(state.join(ADDRESS_FILE)), token, tls_ca)?;
        Ok(Self { state: Some(state.into()), ..remote })
    }

    /// A channel with a connection of its own, which its clones share. Needs a tokio runtime.
    pub fn channel(&self) -> Transport {
        let (Some(state), remote) = (self.state.clone(), self.clone()) else { return self.connection() };
        // A connection for each call, since one that led to the wrong process would stay open.
        transport(tower::service_fn(move |request| holder::call(state.clone(), remote.connection(), request)))
    }

    /// The state directory, if its holder is reached through the socket there.
    fn socket_dir(&self) -> Option<&Path> {
        self.state.as_deref().filter(|state| local::has_socket(state))
    }

    fn connection(&self) -> Transport {
        if let Some(state) = self.socket_dir() {
            return local::channel_to_socket(state.into());
        }
        let channel = connection::through(Arc::clone(&self.dialer));
        let authorization = self.authorization.clone();
        transport(channel.map_request(move |mut request: Request<Body>| {
            request.headers_mut().extend(authorization.clone().map(|value| (header::AUTHORIZATION, value)));
            request
        }))
    }

    /// Says why a call on one of this coordinator's channels failed.
    pub fn explain(&self, status: &Status) -> Failure {
        Failure::of(status, self)
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.socket_dir() {
            Some(state) => state.join(SOCKET_FILE).display().fmt(f),
            None => self.dialer.fmt(f),
        }
    }
}

/// A connector picks the host and adds TLS, so tonic is given a plain address that it never uses.
fn endpoint() -> Endpoint {
    Endpoint::from_static("http://coordinator")
        .http2_keep_alive_interval(PING_AFTER)
        .keep_alive_timeout(PING_TIMEOUT)
        .timeout(REPLY_TIMEOUT)
}

/// The cryptography of both ends.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs only a C compiler to build")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v1::GetStatusRequest;
    use crate::v1::status_service_client::StatusServiceClient;

    #[tokio::test]
    async fn a_coordinator_that_goes_silent_does_not_hang_a_client() {
        // The system accepts for it, as for a process that is frozen.
        let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = frozen.local_addr().unwrap().to_string().parse().unwrap();
        let remote = Remote::new(Location::Address(address), None, None).unwrap();
        let reply = StatusServiceClient::new(remote.channel()).get_status(GetStatusRequest {}).await;
        let failure = remote.explain(&reply.unwrap_err());
        assert!(matches!(&failure, Failure::Unreachable(why) if why.contains("timed out")), "{failure}");
    }
}
