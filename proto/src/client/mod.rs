//! How workers and commands reach a coordinator.
//!
//! Start with [`Remote`].
//!
//! | modules | job |
//! | --- | --- |
//! | `address`, `token`, `files` | parsing what the user gives |
//! | `connection` | a channel over the network, which reconnects after a failure |
//! | `dial`, `token_tls` | opening one TCP connection, and adding TLS |
//! | `local` | a channel over a Unix socket or an existing stream |
//! | `endpoint` | the timeouts of every channel |
//! | `failure` | which failures are worth a retry |

mod address;
mod connection;
mod dial;
mod endpoint;
mod failure;
mod files;
mod local;
mod token;
mod token_tls;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request};
use tower::ServiceExt;

pub use address::Address;
pub use dial::Location;
use dial::{Credential, Dialer};
pub use failure::{Failure, Invalid};
pub use files::{read_certificates, read_text};
pub use local::{channel_over, with_socket_path};
pub use token::Token;
pub use token_tls::{TokenTls, crypto_provider};

use crate::{Transport, transport};

/// The header with the id of the process that holds a state directory. Other processes refuse the request.
pub const HOLDER_HEADER: &str = "nqueens-holder";

/// A coordinator's location, and the credentials to use there. Displays as its address.
///
/// Open a [`channel`](Self::channel), and give it to a generated client. The channel connects on the first
/// call and again after every break. When a call fails, [`explain`](Self::explain) says whether to retry.
#[derive(Clone)]
pub struct Remote {
    target: Target,
    /// The headers that are added to every request.
    headers: HeaderMap,
}

#[derive(Clone)]
enum Target {
    Network(Arc<Dialer>),
    Socket(PathBuf),
}

impl Remote {
    /// A coordinator on the network.
    ///
    /// At an `https://` address, the server's certificate must be signed by an authority in the PEM file
    /// `tls_ca`, or else by one of the system's, and the token is sent in a header. `tls_ca` makes `https://`
    /// the default scheme. At any other address, a token is used for [`TokenTls`].
    pub fn new(
        location: Location,
        token: Option<&Token>,
        tls_ca: Option<&Path>,
    ) -> Result<Self, Invalid> {
        let credential = match token {
            Some(token) => Credential::Given(token.clone()),
            None => Credential::Nothing,
        };
        Self::on_network(location, credential, tls_ca)
    }

    /// Like [`new`](Self::new), for a user who gives no token. If the address leads to this machine, `find`
    /// looks up the user's own tokens for its port. They are used only for [`TokenTls`], which never sends a
    /// token, so another user's process on that port cannot learn them.
    pub fn with_own_tokens(
        location: Location,
        find: impl Fn(u16) -> Vec<Token> + Send + Sync + 'static,
        tls_ca: Option<&Path>,
    ) -> Result<Self, Invalid> {
        Self::on_network(location, Credential::Own(Arc::new(find)), tls_ca)
    }

    fn on_network(
        location: Location,
        credential: Credential,
        tls_ca: Option<&Path>,
    ) -> Result<Self, Invalid> {
        let dialer = Dialer::new(location, credential, tls_ca)?;
        Ok(Self {
            target: Target::Network(Arc::new(dialer)),
            headers: HeaderMap::new(),
        })
    }

    /// The process behind a Unix socket, which takes no token.
    pub fn at_socket(path: PathBuf) -> Self {
        Self {
            target: Target::Socket(path),
            headers: HeaderMap::new(),
        }
    }

    /// Adds [`HOLDER_HEADER`] to every request, so that only the process with this id answers.
    pub fn only_for_holder(mut self, holder: HeaderValue) -> Self {
        self.headers.insert(HOLDER_HEADER, holder);
        self
    }

    /// A channel with a connection of its own, which its clones share. Needs a tokio runtime.
    pub fn channel(&self) -> Transport {
        let channel = match &self.target {
            Target::Network(dialer) => connection::reconnecting_channel(Arc::clone(dialer)),
            Target::Socket(path) => local::channel_to_socket(path.clone()),
        };
        let headers = self.headers.clone();
        transport(channel.map_request(move |mut request: Request<Body>| {
            request.headers_mut().extend(headers.clone());
            request
        }))
    }

    /// Says why a call on one of this coordinator's channels failed.
    pub fn explain(&self, status: &Status) -> Failure {
        Failure::of(status, self, self.headers.contains_key(HOLDER_HEADER))
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Network(dialer) => dialer.fmt(f),
            Target::Socket(path) => path.display().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rpc::GetStatusRequest;
    use crate::rpc::status_service_client::StatusServiceClient;

    #[tokio::test]
    async fn a_coordinator_that_goes_silent_does_not_hang_a_client() {
        // The kernel accepts connections that nobody reads, as it does for a frozen process.
        let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = frozen.local_addr().unwrap().to_string().parse().unwrap();
        let remote = Remote::new(Location::Address(address), None, None).unwrap();
        let reply = StatusServiceClient::new(remote.channel())
            .get_status(GetStatusRequest {})
            .await;
        let failure = remote.explain(&reply.unwrap_err());
        assert!(
            matches!(&failure, Failure::Unreachable(why) if why.contains("timed out")),
            "{failure}"
        );
    }
}
