//! How workers and commands reach a coordinator.
//!
//! A [`Remote`] says where the coordinator is and what to show it. Its channel connects on the
//! first call and again after every break, so a caller only has to repeat a call that failed, and
//! [`Remote::explain`] says whether that is worth doing.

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

/// The header that names the process which a request is meant for. Any other process refuses it.
pub const HOLDER_HEADER: &str = "nqueens-holder";

/// A coordinator as its clients see it. Displays as its address.
#[derive(Clone)]
pub struct Remote {
    way: Way,
    /// What every request carries.
    headers: HeaderMap,
}

#[derive(Clone)]
enum Way {
    Network(Arc<Dialer>),
    Socket(PathBuf),
}

impl Remote {
    /// At an `https://` address, the token goes to a server whose certificate is signed by an authority in
    /// the PEM file `tls_ca`, or else by one of the system's. `tls_ca` implies that scheme. At any other
    /// address, a token means [`TokenTls`].
    pub fn new(
        location: Location,
        token: Option<&Token>,
        tls_ca: Option<&Path>,
    ) -> Result<Self, Invalid> {
        Self::with(
            location,
            token
                .cloned()
                .map_or(Credential::Nothing, Credential::Given),
            tls_ca,
        )
    }

    /// For a user who gives no token. Where the address is one of this machine, `find` is asked for the tokens
    /// that its port may take. They are tried only by [`TokenTls`], so a stranger on that port never gets them.
    pub fn with_own_tokens(
        location: Location,
        find: impl Fn(u16) -> Vec<Token> + Send + Sync + 'static,
        tls_ca: Option<&Path>,
    ) -> Result<Self, Invalid> {
        Self::with(location, Credential::Own(Arc::new(find)), tls_ca)
    }

    fn with(
        location: Location,
        credential: Credential,
        tls_ca: Option<&Path>,
    ) -> Result<Self, Invalid> {
        let dialer = Dialer::new(location, credential, tls_ca)?;
        Ok(Self {
            way: Way::Network(Arc::new(dialer)),
            headers: HeaderMap::new(),
        })
    }

    /// The process behind a Unix socket, which takes no token.
    pub fn at_socket(path: PathBuf) -> Self {
        Self {
            way: Way::Socket(path),
            headers: HeaderMap::new(),
        }
    }

    /// The same address, but only for as long as the process with this id is there.
    pub fn meant_for(mut self, holder: HeaderValue) -> Self {
        self.headers.insert(HOLDER_HEADER, holder);
        self
    }

    /// A channel with a connection of its own, which its clones share. Needs a tokio runtime.
    pub fn channel(&self) -> Transport {
        let channel = match &self.way {
            Way::Network(dialer) => connection::through(Arc::clone(dialer)),
            Way::Socket(path) => local::channel_to_socket(path.clone()),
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
        match &self.way {
            Way::Network(dialer) => dialer.fmt(f),
            Way::Socket(path) => path.display().fmt(f),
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
        // The system accepts for it, as for a process that is frozen.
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
