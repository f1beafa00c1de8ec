//! The options with which a command reaches a coordinator.
//!
//! A flag beats every variable, not just its own: `--state DIR` must not lose to a stray
//! `NQUEENS_COORDINATOR`. So the variables are read here and not by clap. An empty one counts as unset.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};

use anyhow::bail;
use nqueens_coordinator::state_dir::{self, ADDRESS_FILE, ADMIN_TOKEN_FILE, Holder, own_ports};
use nqueens_proto::client::{Address, Failure, Location, Remote, Token};

use crate::term::exit;
use crate::user_counts::{self, UserCount};

/// How a worker finds and authenticates to its coordinator.
#[derive(clap::Args, Clone, Default)]
#[group(id = "connect")]
pub struct Options {
    /// The coordinator's address: HOST, HOST:PORT, `[IPV6]:PORT`, or an http:// or https:// URL
    /// [env: NQUEENS_COORDINATOR] [default: 127.0.0.1:7092].
    #[arg(long, value_name = "URL", help_heading = "Connection")]
    coordinator: Option<Address>,
    /// Read the coordinator's address from this file at each reconnect, such as DIR/address on a shared disk
    /// [env: NQUEENS_COORDINATOR_FILE].
    #[arg(
        long,
        value_name = "FILE",
        conflicts_with = "coordinator",
        help_heading = "Connection"
    )]
    coordinator_file: Option<PathBuf>,
    /// Read the access token from this file [env: NQUEENS_TOKEN_FILE, or the token itself in NQUEENS_TOKEN]
    /// [default: the token of your own coordinator on this machine].
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    token_file: Option<PathBuf>,
    /// Connect with https://, and trust the certificate authority in this PEM file instead of the system's.
    #[arg(
        long,
        env = "NQUEENS_TLS_CA",
        value_name = "FILE",
        help_heading = "Connection"
    )]
    tls_ca: Option<PathBuf>,
}

/// How a command that watches or steers a run finds its coordinator. Call [`or_own_count`](Self::or_own_count)
/// to fall back on the user's running count, then [`find`](Self::find) or [`live`](Self::live).
#[derive(clap::Args, Clone)]
#[group(id = "control")]
pub struct ControlOptions {
    /// The state directory of the coordinator or count [env: NQUEENS_STATE] [default: that of your one running
    /// count; if 127.0.0.1:7092 answers too, you must choose].
    #[arg(long, value_name = "DIR", help_heading = "Connection")]
    state: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// The coordinator that [`ControlOptions::find`] found.
pub enum Found {
    Live(Remote),
    /// A state directory that no process has open.
    Stopped(PathBuf),
}

impl Options {
    /// The coordinator that the options name.
    pub fn remote(&self) -> anyhow::Result<Remote> {
        self.remote_through(None)
    }

    /// Takes the address and the token from the flags first, then from the `state` directory, then from the variables.
    fn remote_through(&self, state: Option<&Path>) -> anyhow::Result<Remote> {
        let admin_file = state
            .map(|dir| dir.join(ADMIN_TOKEN_FILE))
            .filter(|file| is_readable(file));
        let token = match TokenSource::find(self.token_file.clone().or(admin_file))? {
            Some(TokenSource::File(file)) => Some(Token::read(&file)?),
            Some(TokenSource::Variable(token)) => Some(token),
            None => None,
        };

        let tls_ca = self.tls_ca.as_deref();

        let location = match (self.flagged_location(), state) {
            (Some(location), _) => location,
            (None, Some(dir)) => Location::File(dir.join(ADDRESS_FILE)),
            (None, None) => {
                location_from_variables()?.unwrap_or(Location::Address(Address::default()))
            }
        };

        if token.is_some() {
            return Ok(Remote::new(location, token.as_ref(), tls_ca)?);
        }
        let place = location.clone();
        Ok(Remote::with_own_tokens(
            location,
            move |port| own_tokens(&place, port),
            tls_ca,
        )?)
    }

    fn flagged_location(&self) -> Option<Location> {
        self.coordinator
            .clone()
            .map(Location::Address)
            .or(self.coordinator_file.clone().map(Location::File))
    }
}

impl ControlOptions {
    pub fn of_state(dir: &Path) -> Self {
        Self {
            state: Some(dir.into()),
            options: Options {
                tls_ca: path_variable("NQUEENS_TLS_CA"),
                ..Options::default()
            },
        }
    }

    /// If no option or variable names a coordinator, selects the user's running count of `run` (an id, an n, or
    /// empty for any). Fails if another coordinator listens at the default address, since that is ambiguous.
    pub fn or_own_count(self, run: &str) -> anyhow::Result<Self> {
        if self.has_address()? || self.state().is_some() {
            return Ok(self);
        }

        let counts = user_counts::running(run);
        let default = SocketAddr::from((Ipv4Addr::LOCALHOST, Address::default().port()));
        if !counts.is_empty() && is_taken_by_another(default, &counts) {
            let options: Vec<_> = counts.iter().map(UserCount::option).collect();
            bail!(
                "this could mean your own count or the coordinator at {default}; choose one with {} or \
                 --coordinator {default}",
                options.join(" or ")
            );
        }

        Ok(Self {
            state: user_counts::only(counts)?,
            ..self
        })
    }

    /// For `import`, which never guesses: fails unless a flag or a variable names a directory or a coordinator.
    /// `NQUEENS_STATE` wins over the variables of an address, so that a ledger is not uploaded by accident.
    pub fn named_place(mut self) -> anyhow::Result<Self> {
        if self.options.flagged_location().is_none() {
            self.state = self.state.or_else(|| path_variable("NQUEENS_STATE"));
        }
        if self.state.is_some() || self.has_address()? {
            Ok(self)
        } else {
            Err(exit::usage("give --state DIR, or --coordinator URL"))
        }
    }

    /// Whether a flag or a variable gives the coordinator's address.
    fn has_address(&self) -> anyhow::Result<bool> {
        Ok(self.options.flagged_location().is_some() || location_from_variables()?.is_some())
    }

    /// The state directory, unless an address takes precedence. Its coordinator may be stopped.
    pub fn state(&self) -> Option<PathBuf> {
        if self.options.flagged_location().is_some() {
            return None;
        }
        let has_address = !matches!(location_from_variables(), Ok(None));
        self.state
            .clone()
            .or_else(|| path_variable("NQUEENS_STATE").filter(|_| !has_address))
    }

    /// The coordinator that the options name, with the admin token where it can be found.
    pub async fn find(&self) -> anyhow::Result<Found> {
        let token_dir = self.state.clone().or_else(|| self.state());
        let remote = || self.options.remote_through(token_dir.as_deref());

        let Some(dir) = self.state() else {
            return Ok(Found::Live(remote()?));
        };
        Ok(match state_dir::find(&dir, remote).await? {
            Holder::Live(remote) => Found::Live(remote),
            Holder::Stopped => Found::Stopped(dir),
        })
    }

    /// Like [`find`](Self::find), but fails if the coordinator is not running.
    pub async fn live(&self) -> anyhow::Result<Remote> {
        match self.find().await? {
            Found::Live(remote) => Ok(remote),
            Found::Stopped(dir) => Err(not_running(&dir).into()),
        }
    }
}

/// Whether something listens at `address` that is none of these counts.
fn is_taken_by_another(address: SocketAddr, counts: &[UserCount]) -> bool {
    let is_a_count = user_counts::home().is_some_and(|home| {
        counts
            .iter()
            .any(|count| own_ports::is_held_by(&home, address, &count.dir))
    });
    !is_a_count && TcpStream::connect(address).is_ok()
}

/// The tokens to try on a local port, in case the coordinator there is the user's own.
fn own_tokens(location: &Location, port: u16) -> Vec<Token> {
    let mut tokens = user_counts::home()
        .map(|home| own_ports::tokens(&home, port))
        .unwrap_or_default();
    if let Location::File(address_file) = location {
        tokens.extend(Token::read(&address_file.with_file_name(ADMIN_TOKEN_FILE)));
    }
    tokens
}

/// The error for a state directory whose coordinator is not running.
pub fn not_running(dir: &Path) -> Failure {
    Failure::Unreachable(format!("no coordinator is running on {}", dir.display()))
}

/// Where the user put the token.
pub enum TokenSource {
    File(PathBuf),
    Variable(Token),
}

impl TokenSource {
    /// `file` if given, or else `NQUEENS_TOKEN_FILE`, or else `NQUEENS_TOKEN`.
    pub fn find(file: Option<PathBuf>) -> anyhow::Result<Option<Self>> {
        if let Some(file) = file.or_else(|| path_variable("NQUEENS_TOKEN_FILE")) {
            return Ok(Some(Self::File(file)));
        }
        let token = text_variable("NQUEENS_TOKEN").map(|text| Token::new(&text, "NQUEENS_TOKEN"));
        Ok(token.transpose().map_err(exit::usage)?.map(Self::Variable))
    }
}

fn location_from_variables() -> anyhow::Result<Option<Location>> {
    match text_variable("NQUEENS_COORDINATOR").map(|text| text.parse()) {
        Some(Ok(address)) => Ok(Some(Location::Address(address))),
        Some(Err(cause)) => Err(exit::usage(format!("NQUEENS_COORDINATOR: {cause}"))),
        None => Ok(path_variable("NQUEENS_COORDINATOR_FILE").map(Location::File)),
    }
}

/// An unreadable admin token is skipped, so that a colleague who can read only the directory can still watch the run.
fn is_readable(file: &Path) -> bool {
    std::fs::File::open(file).is_ok()
}

fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn text_variable(name: &str) -> Option<String> {
    path_variable(name).map(|value| value.to_string_lossy().into_owned())
}
