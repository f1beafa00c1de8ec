//! The coordinator's one port, and who may do what on it.
//!
//! [`Listener::bind`] opens the port, finds or makes the `tokens` and publishes the address. The listener
//! accepts connections through a `limiter`, so that those without a token cannot crowd out those with one,
//! and serves each (`connection`), with `tls` for a client that has a token or wants the certificate. Every
//! request passes the `guard` before it reaches a route. The `socket` in the state directory takes no token,
//! since only its owner can connect.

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
pub(super) use connection::{ConnectionState, serve_stream};
use connection::{DRAIN_TIMEOUT, Server};
use guard::Guard;
use limiter::Limiter;
pub use options::{Error, Options, TlsFiles, WorkerToken};
pub(super) use socket::Socket;
use tls::Tls;
use tokens::Tokens;

use crate::state_dir::own_ports::OwnPort;
use crate::state_dir::published::Published;
use crate::state_dir::{ADDRESS_FILE, publish_holder};

/// Holds a whole fleet that reconnects at once. The system lowers it to its own limit.
const BACKLOG: u32 = 16_384;

/// A bound port. Its address stands in the state directory until it is dropped.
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
        let mut schemes = [Some(&options.listen), options.advertise.as_ref()]
            .into_iter()
            .flatten();
        if certificate.is_some() && schemes.any(|address| address.tls() == Some(false)) {
            return Err(Error::Options(
                "--tls-cert is given with an http:// address; use https://".into(),
            ));
        }
        if certificate.is_none() && options.listen.tls() == Some(true) {
            return Err(Error::Options(
                "listening on https:// takes --tls-cert and --tls-key".into(),
            ));
        }
        let unbound = |cause| Error::Bind {
            address: options.listen.authority(),
            cause,
        };
        let (socket, bound) = bind(&options.listen).await.map_err(unbound)?;
        let tokens = Tokens::settle(&options, state, token_dir)?;
        // Before the first connection, or a worker that is retrying would come without its token and exit.
        let own_port = options
            .home
            .as_ref()
            .and_then(|home| add_own_port(home, bound, state));
        let socket = socket.listen(BACKLOG).map_err(unbound)?;
        let address = public_address(&options, bound)?.or_tls(certificate.is_some());
        let unwritable = |cause| Error::Write {
            path: state.into(),
            cause,
        };
        let address_file = Published::new(state.join(ADDRESS_FILE), |mut file| {
            writeln!(file, "{address}")
        });
        let (holder_file, holder) = publish_holder(state).map_err(unwritable)?;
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
            address_file: address_file.map_err(unwritable)?,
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

    /// The certificate that it shows, if it has one.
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

    /// Serves gRPC and HTTP until `stop`, then gives the replies under way a second to finish.
    pub(super) async fn serve(self, routes: axum::Router, stop: CancellationToken) {
        let limiter = Limiter::within_open_file_limit();
        let server = Arc::new(Server::new(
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
        // In this order: once the port is free, a restart may publish the same address.
        drop((self.holder_file, self.address_file, self.own_port));
        drop(self.socket);
        limiter.close(DRAIN_TIMEOUT).await;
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

/// A service often has no home, and its commands give `--state`. Only on loopback is the link relied on.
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

fn public_address(options: &Options, bound: SocketAddr) -> Result<Address, Error> {
    match &options.advertise {
        Some(address) => Ok(address.clone().or_port(bound.port())),
        None if bound.ip().is_unspecified() => {
            let host = gethostname::gethostname();
            Address::new(&host.to_string_lossy(), bound.port()).map_err(|_| {
                Error::Options(format!(
                    "this machine's name {host:?} is no address; give one with --advertise"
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
    quote(
        &std::path::absolute(path)
            .as_deref()
            .unwrap_or(path)
            .to_string_lossy(),
    )
}

fn quote(word: &str) -> String {
    shlex::try_quote(word)
        .expect("an address or an opened path has no NUL")
        .into_owned()
}
