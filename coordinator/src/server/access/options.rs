//! The options for opening the port, and the errors that opening it can give.

use std::io;
use std::path::PathBuf;

use nqueens_proto::client::{Address, Invalid, Token};

/// Where to listen and whom to let in. The default is loopback, with tokens.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The address to bind.
    pub listen: Address,
    /// The address to give to clients, if it differs from the bound address or this host's name.
    pub advertise: Option<Address>,
    /// The token that workers must show.
    pub token: WorkerToken,
    /// Whether reading needs a token too.
    pub private: bool,
    /// Show this certificate to `https://` clients.
    pub tls: Option<TlsFiles>,
    /// The user's directory, through which their commands find the admin token.
    pub home: Option<PathBuf>,
}

/// Where the worker token comes from.
#[derive(Clone, Debug, Default)]
pub enum WorkerToken {
    /// The token in the state directory, which is created if need be.
    #[default]
    Automatic,
    /// This token.
    Given(Token),
    /// The token in this file.
    File(PathBuf),
    /// No token is needed, whatever address the port is bound to.
    Insecure,
}

/// The PEM files that TLS needs.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The server's certificate, then any that link it to an authority.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

/// Why the port could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address cannot be bound.
    #[error("cannot listen on {address}: {cause}; choose another address or port with --listen")]
    Bind {
        /// The host and port.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A file in the state directory cannot be written.
    #[error("cannot write {}: {cause}; give --state a writable directory", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A token, certificate or key cannot be read.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The certificate and the key do not make a pair, for this reason.
    #[error("{0}")]
    Key(String),
    /// The options cannot work, for this reason.
    #[error("{0}")]
    Options(String),
}
