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

/// The timeout for the name lookup, the connection and the TLS handshake together.
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);

type Stream = Either<TcpStream, TlsStream<TcpStream>>;

/// Looks up the tokens that a coordinator on this port of this machine may accept.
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

/// Opens connections to one coordinator. For each, [`locate`](Self::locate) the current address, and then
/// [`dial`](Self::dial) it.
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
        let given_tls = tls_ca
            .map(read_certificates)
            .transpose()?
            .map(connector_trusting);
        Ok(Self {
            location,
            credential,
            given_tls,
            system_tls: OnceLock::new(),
            last_read: Mutex::default(),
        })
    }

    /// The `Authorization` header for calls to `address`. The header holds the token itself, so it is sent
    /// only over `https://`.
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
            return Err(DialError::Transient(format!(
                "it has just moved from {address}"
            )));
        }
        with_timeout(self.open(address)).await.map(TokioIo::new)
    }

    async fn open(&self, address: Address) -> Result<Stream, DialError> {
        let wants_certificate = address.tls() == Some(true);
        if self.given_tls.is_some() && !wants_certificate {
            return Err(DialError::Permanent(
                "--tls-ca is given for an http:// address; use https://".into(),
            ));
        }

        let mut stream = connect(&address).await?;
        match &self.credential {
            Credential::Given(token) if !wants_certificate => {
                return token_handshake(token, stream).await;
            }
            // Look the tokens up after connecting, since the coordinator may have only just written its own.
            Credential::Own(find) if leads_to_this_machine(&stream) => {
                for token in own_tokens(Arc::clone(find), address.port()).await? {
                    match token_handshake(&token, stream).await {
                        // A failed handshake uses up the stream, so reconnect for the next attempt.
                        Err(DialError::Permanent(_)) => stream = connect(&address).await?,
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
            .map_err(|_| DialError::Permanent("TLS cannot check such a host name".into()))?;
        match self.tls().connect(name, stream).await {
            Ok(stream) => Ok(Either::Right(stream)),
            Err(error) => Err(DialError::of_handshake(&error)),
        }
    }

    /// The coordinator's current address. An address file is read again each time.
    pub(super) async fn locate(&self) -> Result<Address, DialError> {
        let path = match &self.location {
            Location::Address(address) => return Ok(self.with_scheme(address.clone())),
            Location::File(path) => path.clone(),
        };

        let read = with_timeout(async { run_blocking(move || read_address(&path)).await? }).await;
        let address = read.map(|address| self.with_scheme(address));
        *self.last_read.lock().expect("no holder panics") = address.as_ref().ok().cloned();
        address
    }

    fn with_scheme(&self, address: Address) -> Address {
        address.or_tls(self.given_tls.is_some())
    }

    fn tls(&self) -> &TlsConnector {
        match &self.given_tls {
            Some(connector) => connector,
            None => self
                .system_tls
                .get_or_init(|| connector_trusting(rustls_native_certs::load_native_certs().certs)),
        }
    }
}

impl fmt::Display for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last_read = self.last_read.lock().expect("no holder panics");
        match (&self.location, &*last_read) {
            (Location::Address(address), _) => self.with_scheme(address.clone()).fmt(f),
            (Location::File(_), Some(address)) => address.fmt(f),
            (Location::File(path), None) => write!(f, "the address in {}", path.display()),
        }
    }
}

async fn token_handshake(token: &Token, stream: TcpStream) -> Result<Stream, DialError> {
    match TokenTls::new(token).connect(stream).await {
        Ok(stream) => Ok(Either::Right(stream)),
        Err(error) => Err(DialError::of_token_handshake(&error)),
    }
}

fn leads_to_this_machine(stream: &TcpStream) -> bool {
    let Ok(local) = stream.local_addr() else {
        return false;
    };
    let Ok(peer) = stream.peer_addr() else {
        return false;
    };
    peer.ip().to_canonical().is_loopback() || peer.ip() == local.ip()
}

async fn own_tokens(find: FindTokens, port: u16) -> Result<Vec<Token>, DialError> {
    run_blocking(move || find(port)).await
}

/// Runs file access off the async threads, since a network file system can block for long.
async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, DialError> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| DialError::Transient(error.to_string()))
}

async fn with_timeout<T>(step: impl Future<Output = Result<T, DialError>>) -> Result<T, DialError> {
    match tokio::time::timeout(DIAL_TIMEOUT, step).await {
        Ok(outcome) => outcome,
        Err(_) => Err(DialError::Transient(format!(
            "no answer in {} s",
            DIAL_TIMEOUT.as_secs()
        ))),
    }
}

/// Reads an address file. Every error is transient, since the file exists only while the coordinator runs.
fn read_address(path: &Path) -> Result<Address, DialError> {
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Err(DialError::Transient(
            "no such file; is the coordinator running?".into(),
        ));
    }
    read_text("address", path)
        .and_then(|text| text.parse())
        .map_err(|Invalid(why)| DialError::Transient(why))
}

async fn connect(address: &Address) -> Result<TcpStream, DialError> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    // The connector divides this timeout among a name's addresses, so an unresponsive one leaves time for the
    // next. It slightly exceeds `DIAL_TIMEOUT`, whose error message is clearer.
    connector.set_connect_timeout(Some(DIAL_TIMEOUT + Duration::from_millis(100)));

    let target = uri(&format!("http://{}", address.authority()));
    let error = match connector.oneshot(target).await {
        Ok(stream) => return Ok(stream.into_inner()),
        Err(error) => DialError::Transient(root_cause(&error)),
    };
    // A coordinator that listens on every interface gives its host name as its address. A host often cannot
    // resolve its own name, so fall back to the loopback address there.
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

fn connector_trusting(authorities: Vec<CertificateDer<'static>>) -> TlsConnector {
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
