//! The options with which a command opens a port.

use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use nqueens_coordinator::server::access::{self, Listener, TlsFiles, WorkerToken};
use nqueens_proto::client::{Address, Invalid};

use crate::args::connect::TokenSource;
use crate::term::{exit, logging};
use crate::user_counts;

#[derive(clap::Args, Clone)]
#[group(id = "access")]
pub struct Options {
    /// Accept workers and commands, and serve the status page, at HOST:PORT. PORT alone is loopback; :PORT,
    /// 0.0.0.0 or [::] is every interface; port 0 picks a free port [default: 127.0.0.1:7092 for coordinator, no
    /// port for count].
    #[arg(long, env = "NQUEENS_LISTEN", value_name = "ADDR", value_parser = parse_listen, help_heading = "Access")]
    listen: Option<Address>,
    /// The address at which others reach this port, behind NAT or a proxy [default: that of --listen, or this machine's name].
    #[arg(
        long,
        env = "NQUEENS_ADVERTISE",
        value_name = "URL",
        help_heading = "Access"
    )]
    advertise: Option<Address>,
    /// Read the token that workers must give from this file [env: NQUEENS_TOKEN_FILE, or the token itself in
    /// NQUEENS_TOKEN] [default: a token that is generated at the first start, and kept].
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    token_file: Option<PathBuf>,
    /// Require no token, and encrypt nothing unless --tls-cert is given. Anyone who reaches the port can report
    /// counts and cancel runs. It cannot be combined with a token or --private.
    #[arg(long, env = "NQUEENS_INSECURE", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    insecure: bool,
    /// Require a token for the page, /status, /metrics and ledgers too. Browsers and Prometheus use the one in DIR/read-token.
    #[arg(long, env = "NQUEENS_PRIVATE", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    private: bool,
    /// Serve https://, the page too, with the certificate chain in this PEM file. Workers' connections are encrypted even without it.
    #[arg(
        long,
        env = "NQUEENS_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key",
        help_heading = "Access"
    )]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as a PEM file.
    #[arg(
        long,
        env = "NQUEENS_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert",
        help_heading = "Access"
    )]
    tls_key: Option<PathBuf>,
}

impl Options {
    /// Whether an address was given.
    pub fn is_given(&self) -> bool {
        self.listen.is_some()
    }

    /// Opens the port and prints the command that adds a worker. The caller holds the lock of `state`. An automatic worker token
    /// is kept in `token_dir`.
    pub async fn bind(&self, state: &Path, token_dir: &Path) -> anyhow::Result<Listener> {
        let tls = self.tls_cert.clone().zip(self.tls_key.clone());
        let options = access::Options {
            listen: self.listen.clone().unwrap_or_default(),
            advertise: self.advertise.clone(),
            token: self.token()?,
            private: self.private,
            tls: tls.map(|(certificate, key)| TlsFiles { certificate, key }),
            home: user_counts::home(),
        };

        user_counts::make_home();
        let listener = match Listener::bind(options, state, token_dir).await {
            Ok(listener) => listener,
            Err(error @ access::Error::Options(_)) => return Err(exit::usage(error)),
            Err(error) => return Err(error.into()),
        };

        logging::note(format!("listening on {}", listener.address()));
        logging::note(format!("add a worker with: {}", listener.join_command()));
        if let Some(file) = listener.read_token_file() {
            logging::note(format!(
                "the password for the page and for Prometheus is in {}",
                file.display()
            ));
        }
        Ok(listener)
    }

    fn token(&self) -> anyhow::Result<WorkerToken> {
        Ok(match TokenSource::find(self.token_file.clone())? {
            Some(_) if self.insecure => {
                return Err(exit::usage(
                    "--insecure turns tokens off, but NQUEENS_TOKEN or a token file is given; drop one",
                ));
            }
            Some(TokenSource::File(file)) => WorkerToken::File(file),
            Some(TokenSource::Variable(token)) => WorkerToken::Given(token),
            None if self.insecure => WorkerToken::Insecure,
            None => WorkerToken::Automatic,
        })
    }
}

/// Parses `--listen`, including the short forms `PORT` for loopback and `:PORT` for every interface.
fn parse_listen(text: &str) -> Result<Address, Invalid> {
    if let Ok(port) = text.parse() {
        Ok(Address::default().or_port(port))
    } else if let Some(Ok(port)) = text.strip_prefix(':').map(str::parse) {
        Address::new("0.0.0.0", port)
    } else {
        text.parse()
    }
}
