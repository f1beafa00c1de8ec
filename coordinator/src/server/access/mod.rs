//! The coordinator's one port, and who may do what on it.
//!
//! [`Listener::bind`] opens the port that `options` describes, loads or creates the `tokens`, and publishes
//! the address. Then each client passes through:
//!
//! 1. `limiter`, so that connections without a token cannot crowd out those with one;
//! 2. `connection`, which speaks HTTP, over `tls` if the client uses a token's keys or the `certificate`;
//! 3. `guard`, which checks every request before it reaches a route.
//!
//! The `socket` in the state directory needs no token, since only its owner can connect.

mod certificate;
mod connection;
mod guard;
mod limiter;
mod options;
mod socket;
mod tls;
mod tokens;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nqueens_proto::client::Address;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

pub use certificate::Certificate;
use connection::{ConnectionServer, DRAIN_TIMEOUT};
pub(super) use connection::{ConnectionState, serve_stream};
use guard::Guard;
use limiter::Limiter;
pub use options::{Error, Options, TlsFiles, WorkerToken};
pub(super) use socket::Socket;
use tls::Tls;
use tokens::Tokens;

use crate::state_dir::own_ports::OwnPort;
use crate::state_dir::published::Published;
use crate::state_dir::{ADDRESS_FILE, publish_holder};

/// The listen backlog, sized for a whole fleet that reconnects at once. The system caps it at its own limit.
const BACKLOG: u32 = 16_384;

/// A bound port. [`bind`](Self::bind) it, and pass it to [`Server::start`](super::Server::start). Its address
/// is published in the state directory until it is dropped.
pub struct Listener {
    socket: TcpListener,
    address: Address,
    guard: Guard,
    tls: Tls,
    certificate: Option<Arc<Certificate>>,
    join_command: String,
    read_token_file: Option<PathBuf>,
    own_port: Option<OwnPort>,
    address_file: Published,
    holder_file: Published,
}

impl Listener {
    /// Opens the port. The caller holds the lock of `state`, where the admin token and the address go. An
    /// automatic worker token is kept in `token_dir`, where it can outlast `state`.
    pub async fn bind(options: Options, state: &Path, token_dir: &Path) -> Result<Self, Error> {
        let certificate = options.tls.as_ref().map(Certificate::load).transpose()?;
        check_schemes(&options)?;

        let (socket, bound) = bind(&options.listen)
            .await
            .map_err(|cause| bind_error(&options, cause))?;
        let tokens = Tokens::load(&options, state, token_dir)?;
        // Add the link before listening. Otherwise a worker that is retrying could connect before it can find
        // its token, be refused, and exit.
        let own_port = options
            .home
            .as_ref()
            .and_then(|home| add_own_port(home, bound, state));
        let socket = socket
            .listen(BACKLOG)
            .map_err(|cause| bind_error(&options, cause))?;

        let address = public_address(&options, bound)?.or_tls(certificate.is_some());
        let address_file = Published::new(state.join(ADDRESS_FILE), |mut file| {
            writeln!(file, "{address}")
        });
        let (holder_file, holder) =
            publish_holder(state).map_err(|cause| write_error(state, cause))?;

        Ok(Self {
            socket,
            guard: Guard::new(tokens.as_ref(), &options, holder),
            tls: Tls::new(tokens.as_ref(), certificate.clone()),
            join_command: join_command(&address, tokens.as_ref(), certificate.as_deref()),
            read_token_file: tokens
                .and_then(|tokens| tokens.reader)
                .map(|(_, file)| file),
            own_port,
            holder_file,
            address_file: address_file.map_err(|cause| write_error(state, cause))?,
            address,
            certificate,
        })
    }

    /// Where clients reach this port.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Whether workers must show a token.
    pub(super) fn needs_token(&self) -> bool {
        self.guard.has_tokens()
    }

    /// The port's TLS certificate, if it has one.
    pub(super) fn certificate(&self) -> Option<Arc<Certificate>> {
        self.certificate.clone()
    }

    /// The shell command that adds a worker. It names the token's file, never the token.
    pub fn join_command(&self) -> &str {
        &self.join_command
    }

    /// Where the token for browsers and Prometheus is, if reading takes one.
    pub fn read_token_file(&self) -> Option<&Path> {
        self.read_token_file.as_deref()
    }

    /// Serves gRPC and HTTP until `stop` is cancelled, and then gives the requests in progress a second to finish.
    pub(super) async fn serve(self, routes: axum::Router, stop: CancellationToken) {
        let limiter = Limiter::within_open_file_limit();
        let server = Arc::new(ConnectionServer::new(
            routes,
            self.guard,
            Some(self.tls),
            stop.clone(),
        ));

        let accept = async {
            loop {
                match self.socket.accept().await {
                    Ok((stream, _)) => {
                        if let Some(slot) = limiter.admit().await {
                            tokio::spawn(Arc::clone(&server).serve(stream, slot));
                        }
                    }
                    Err(error) => limiter.recover_from(&error).await,
                }
            }
        };
        stop.run_until_cancelled(accept).await;

        // Remove the files before freeing the port, since a restart may then publish the same address.
        drop((self.holder_file, self.address_file, self.own_port));
        drop(self.socket);
        limiter.close(DRAIN_TIMEOUT).await;
    }
}

/// Checks that the addresses' schemes agree with whether a certificate is given.
fn check_schemes(options: &Options) -> Result<(), Error> {
    let has_certificate = options.tls.is_some();
    let mut addresses = std::iter::once(&options.listen).chain(&options.advertise);
    if has_certificate && addresses.any(|address| address.tls() == Some(false)) {
        return Err(Error::Options(
            "--tls-cert is given with an http:// address; use https://".into(),
        ));
    }
    if !has_certificate && options.listen.tls() == Some(true) {
        return Err(Error::Options(
            "listening on https:// takes --tls-cert and --tls-key".into(),
        ));
    }
    Ok(())
}

fn bind_error(options: &Options, cause: io::Error) -> Error {
    Error::Bind {
        address: options.listen.authority(),
        cause,
    }
}

fn write_error(path: &Path, cause: io::Error) -> Error {
    Error::Write {
        path: path.into(),
        cause,
    }
}

/// Binds the first of the host's addresses that can be bound, IPv4 before IPv6.
async fn bind(address: &Address) -> io::Result<(TcpSocket, SocketAddr)> {
    let mut candidates: Vec<_> = tokio::net::lookup_host((address.host(), address.port()))
        .await?
        .collect();
    candidates.sort_by_key(SocketAddr::is_ipv6);
    for candidate in candidates {
        let socket = if candidate.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        // A restart must not wait for the last process's connections to time out.
        socket.set_reuseaddr(true)?;
        match socket.bind(candidate) {
            Err(error) if error.kind() == io::ErrorKind::AddrNotAvailable => continue,
            outcome => outcome?,
        }
        let bound = socket.local_addr()?;
        return Ok((socket, bound));
    }
    Err(io::Error::other("it is not an address of this machine"))
}

/// Adds the link through which the user's commands find the admin token. A failure is logged only on
/// loopback, where commands rely on the link: a service often has no home, and its commands give `--state`.
fn add_own_port(home: &Path, bound: SocketAddr, state: &Path) -> Option<OwnPort> {
    let added = OwnPort::add(home, bound, state);
    if let Err(error) = &added
        && bound.ip().to_canonical().is_loopback()
    {
        let home = home.display();
        tracing::warn!(
            "your own commands will need --state or --token-file: cannot write in {home}: {error}"
        );
    }
    added.ok()
}

/// The address that clients are told to use.
fn public_address(options: &Options, bound: SocketAddr) -> Result<Address, Error> {
    match &options.advertise {
        Some(address) => Ok(address.clone().or_port(bound.port())),
        None if bound.ip().is_unspecified() => {
            let host = gethostname::gethostname();
            Address::new(&host.to_string_lossy(), bound.port()).map_err(|_| {
                Error::Options(format!(
                    "this machine's name {host:?} is not a valid address; give one with --advertise"
                ))
            })
        }
        None => Ok(Address::new(options.listen.host(), bound.port())?),
    }
}

fn join_command(
    address: &Address,
    tokens: Option<&Tokens>,
    certificate: Option<&Certificate>,
) -> String {
    let mut command = format!(
        "nqueens worker --coordinator {}",
        quote(&address.to_string())
    );
    let mut remarks = Vec::new();
    match tokens.map(|tokens| &tokens.worker_file) {
        Some(Some(file)) => command += &format!(" --token-file {}", quote_path(file)),
        Some(None) => remarks.push("with the coordinator's NQUEENS_TOKEN"),
        None => {}
    }
    match certificate.map(Certificate::self_signed_file) {
        Some(Some(file)) => command += &format!(" --tls-ca {}", quote_path(file)),
        Some(None) => remarks.push("add --tls-ca FILE for a private authority"),
        None => {}
    }
    if remarks.is_empty() {
        command
    } else {
        format!("{command}  # {}", remarks.join("; "))
    }
}

fn quote_path(path: &Path) -> String {
    let absolute = std::path::absolute(path);
    quote(&absolute.as_deref().unwrap_or(path).to_string_lossy())
}

fn quote(word: &str) -> String {
    shlex::try_quote(word)
        .expect("an address or an opened path has no NUL")
        .into_owned()
}
