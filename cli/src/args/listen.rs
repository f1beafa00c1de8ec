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
    /// Take workers at HOST:PORT; 0.0.0.0 or [::] is every interface. A coordinator's default is
    /// 127.0.0.1:7092.
    #[arg(long, env = "NQUEENS_LISTEN", value_name = "ADDR", value_parser = parse_listen, help_heading = "Access")]
    listen: Option<Address>,
    /// The address by which others reach this port [default: --listen's, or this machine's name].
    #[arg(
        long,
        env = "NQUEENS_ADVERTISE",
        value_name = "URL",
        help_heading = "Access"
    )]
    advertise: Option<Address>,
    /// The file that holds the worker token [env: NQUEENS_TOKEN_FILE, or the token itself in NQUEENS_TOKEN]
    /// [default: one that is made and kept].
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    token_file: Option<PathBuf>,
    /// Need no token, and so encrypt nothing without --tls-cert: whoever reaches the port can report counts and cancel runs.
    #[arg(long, env = "NQUEENS_INSECURE", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    insecure: bool,
    /// Need a token for the page, /status, /metrics and ledgers too. Browsers and Prometheus give DIR/read-token.
    #[arg(long, env = "NQUEENS_PRIVATE", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    private: bool,
    /// Serve https://, the page too, with the certificate chain in this PEM file. Workers are encrypted without one.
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

    /// Opens the port and says how to join. The caller holds the lock of `state`. An automatic worker token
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
        let listener =
            Listener::bind(options, state, token_dir)
                .await
                .map_err(|error| match error {
                    access::Error::Options(_) => exit::usage(error),
                    _ => error.into(),
                })?;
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

/// Takes the short forms of other servers too: `PORT` for loopback and `:PORT` for every interface.
fn parse_listen(text: &str) -> Result<Address, Invalid> {
    if let Ok(port) = text.parse() {
        Ok(Address::default().or_port(port))
    } else if let Some(Ok(port)) = text.strip_prefix(':').map(str::parse) {
        Address::new("0.0.0.0", port)
    } else {
        text.parse()
    }
}
