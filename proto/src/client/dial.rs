//! Opens one connection: finds the address, connects, and adds TLS.

use std::fmt;
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tokio_util::either::Either;
use tonic::codegen::http::HeaderValue;
use tonic::transport::Uri;
use tower::ServiceExt;

use super::failure::{DialError, root_cause};
use super::{Address, Invalid, Token, TokenTls, crypto_provider, read_certificates, read_text};

/// For the name lookup, the connection and the TLS handshake together.
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);

type Stream = Either<TcpStream, TlsStream<TcpStream>>;

/// Gives the tokens that a port of this machine may take.
type FindTokens = Arc<dyn Fn(u16) -> Vec<Token> + Send + Sync>;

/// Where a coordinator is.
#[derive(Clone, Debug)]
pub enum Location {
    /// At this address.
    Address(Address),
    /// At the address in this file, which is read again for each connection.
    File(PathBuf),
}

/// What a client has to prove who it is.
pub(super) enum Credential {
    Nothing,
    Given(Token),
    /// The tokens of the user's own coordinators. Any other coordinator is called without one.
    Own(FindTokens),
}

pub(super) struct Dialer {
    location: Location,
    credential: Credential,
    /// Trusts the authorities that the user gave.
    given_tls: Option<TlsConnector>,
    /// Trusts the system's authorities, which take a while to load.
    system_tls: OnceLock<TlsConnector>,
    /// What the address file last said, for messages.
    last_read: Mutex<Option<Address>>,
}

impl Dialer {
    pub(super) fn new(
        location: Location,
        credential: Credential,
        tls_ca: Option<&Path>,
    ) -> Result<Self, Invalid> {
        let given_tls = tls_ca.map(read_certificates).transpose()?.map(trusting);
        Ok(Self {
            location,
            credential,
            given_tls,
            system_tls: OnceLock::new(),
            last_read: Mutex::default(),
        })
    }

    /// The header for calls to `address`. It holds the token itself, so it is only for a server that has
    /// shown a certificate.
    pub(super) fn authorization(&self, address: &Address) -> Option<HeaderValue> {
        match &self.credential {
            Credential::Given(token) if address.tls() == Some(true) => Some(token.header()),
            _ => None,
        }
    }

    /// Connects to `address`, if that is still where the coordinator is.
    pub(super) async fn dial(
        self: Arc<Self>,
        address: Address,
    ) -> Result<TokioIo<Stream>, DialError> {
        if self.locate().await? != address {
            return Err(DialError::Passing(format!(
                "it has just moved from {address}"
            )));
        }
        in_time(self.open(address)).await.map(TokioIo::new)
    }

    async fn open(&self, address: Address) -> Result<Stream, DialError> {
        let wants_certificate = address.tls() == Some(true);
        if self.given_tls.is_some() && !wants_certificate {
            return Err(DialError::Lasting(
                "--tls-ca is given for an http:// address; use https://".into(),
            ));
        }
        let mut stream = connect(&address).await?;
        match &self.credential {
            Credential::Given(token) if !wants_certificate => {
                return secure_with(token, stream).await;
            }
            // Looked up once connected, since a coordinator may have started a moment ago.
            Credential::Own(find) if leads_to_this_machine(&stream) => {
                for token in own_tokens(Arc::clone(find), address.port()).await? {
                    match secure_with(&token, stream).await {
                        Err(DialError::Lasting(_)) => stream = connect(&address).await?,
                        outcome => return outcome,
                    }
                }
            }
            _ => {}
        }
        if !wants_certificate {
            return Ok(Either::Left(stream));
        }
        let name = ServerName::try_from(address.host().to_owned())
            .map_err(|_| DialError::Lasting("TLS cannot check such a host name".into()))?;
        let handshake = self.tls().connect(name, stream).await;
        Ok(Either::Right(
            handshake.map_err(|error| DialError::of_handshake(&error))?,
        ))
    }

    pub(super) async fn locate(&self) -> Result<Address, DialError> {
        let path = match &self.location {
            Location::Address(address) => return Ok(self.with_scheme(address.clone())),
            Location::File(path) => path.clone(),
        };
        // A shared disk can block for long.
        let read = tokio::task::spawn_blocking(move || read_address(&path));
        let read = async {
            read.await
                .map_err(|error| DialError::Passing(error.to_string()))?
        };
        let address = in_time(read).await.map(|address| self.with_scheme(address));
        *self.last_read.lock().expect("no holder panics") = address.as_ref().ok().cloned();
        address
    }

    fn with_scheme(&self, address: Address) -> Address {
        address.or_tls(self.given_tls.is_some())
    }

    fn tls(&self) -> &TlsConnector {
        let load = || trusting(rustls_native_certs::load_native_certs().certs);
        self.given_tls
            .as_ref()
            .unwrap_or_else(|| self.system_tls.get_or_init(load))
    }
}

impl fmt::Display for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (
            &self.location,
            &*self.last_read.lock().expect("no holder panics"),
        ) {
            (Location::Address(address), _) => self.with_scheme(address.clone()).fmt(f),
            (Location::File(_), Some(address)) => address.fmt(f),
            (Location::File(path), None) => write!(f, "the address in {}", path.display()),
        }
    }
}

async fn secure_with(token: &Token, stream: TcpStream) -> Result<Stream, DialError> {
    let handshake = TokenTls::new(token).connect(stream).await;
    Ok(Either::Right(
        handshake.map_err(|error| DialError::of_token_handshake(&error))?,
    ))
}

fn leads_to_this_machine(stream: &TcpStream) -> bool {
    let (Ok(near), Ok(far)) = (stream.local_addr(), stream.peer_addr()) else {
        return false;
    };
    far.ip().to_canonical().is_loopback() || far.ip() == near.ip()
}

async fn own_tokens(find: FindTokens, port: u16) -> Result<Vec<Token>, DialError> {
    // A home on a shared disk can block for long.
    let found = tokio::task::spawn_blocking(move || find(port)).await;
    found.map_err(|error| DialError::Passing(error.to_string()))
}

async fn in_time<T>(step: impl Future<Output = Result<T, DialError>>) -> Result<T, DialError> {
    let late = |_| DialError::Passing(format!("no answer in {} s", DIAL_TIMEOUT.as_secs()));
    tokio::time::timeout(DIAL_TIMEOUT, step)
        .await
        .map_err(late)?
}

/// Every fault here may pass: the file comes and goes with the coordinator.
fn read_address(path: &Path) -> Result<Address, DialError> {
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Err(DialError::Passing(
            "no such file; is the coordinator running?".into(),
        ));
    }
    read_text("address", path)
        .and_then(|text| text.parse())
        .map_err(|Invalid(why)| DialError::Passing(why))
}

async fn connect(address: &Address) -> Result<TcpStream, DialError> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    // Shared out among a name's addresses, so that a silent one leaves time for the next. It is a
    // little longer than our own limit, whose message is the clearer.
    connector.set_connect_timeout(Some(DIAL_TIMEOUT + Duration::from_millis(100)));
    let error = match connector
        .oneshot(uri(&format!("http://{}", address.authority())))
        .await
    {
        Ok(stream) => return Ok(stream.into_inner()),
        Err(error) => DialError::Passing(root_cause(&error)),
    };
    // A coordinator on every interface goes by its host's name, which that host often cannot look up.
    if gethostname::gethostname() != address.host() {
        return Err(error);
    }
    connect_to_loopback(address.port()).await.map_err(|_| error)
}

async fn connect_to_loopback(port: u16) -> io::Result<TcpStream> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub(super) fn uri(url: &str) -> Uri {
    url.parse()
        .expect("an address holds only a checked host and a port")
}

fn trusting(authorities: Vec<CertificateDer<'static>>) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    let mut config = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    Arc::new(config).into()
}
