//! Decides whether a port needs tokens, and finds or makes them.

use std::io::Write;
use std::path::{Path, PathBuf};

use nqueens_proto::client::Token;

use super::{Error, Options, WorkerToken};
use crate::files;
use crate::state_dir::{ADMIN_TOKEN_FILE, WORKER_TOKEN_FILE};

pub(super) struct Tokens {
    pub(super) worker: Token,
    /// Where the worker token is, unless it was given as such.
    pub(super) worker_file: Option<PathBuf>,
    pub(super) admin: Token,
}

impl Tokens {
    /// `None` for a port that is open to all.
    pub(super) fn settle(
        options: &Options,
        is_loopback: bool,
        state: &Path,
        token_dir: &Path,
    ) -> Result<Option<Self>, Error> {
        let (worker, worker_file) = match &options.token {
            WorkerToken::Insecure if options.private => {
                return Err(Error::Options(
                    "--private needs the token that --insecure turns off; drop one".into(),
                ));
            }
            WorkerToken::Insecure => {
                tracing::warn!("--insecure: anyone who reaches this port can report counts and cancel runs");
                return Ok(None);
            }
            WorkerToken::Automatic if is_loopback && !options.private => return Ok(None),
            WorkerToken::Automatic => {
                let (token, file) = automatic(state, token_dir)?;
                (token, Some(file))
            }
            WorkerToken::File(file) => (Token::read(file)?, Some(file.clone())),
            WorkerToken::Given(token) => (token.clone(), None),
        };
        let admin_file = state.join(ADMIN_TOKEN_FILE);
        let admin = read_or_make(&admin_file)?;
        if admin.reveal() == worker.reveal() {
            let file = admin_file.display();
            return Err(Error::Options(format!(
                "the worker token is the one in {file}; give workers another"
            )));
        }
        Ok(Some(Self { worker, worker_file, admin }))
    }
}

/// A token of the directory's own comes first, since workers may have it already.
fn automatic(state: &Path, token_dir: &Path) -> Result<(Token, PathBuf), Error> {
    let own = state.join(WORKER_TOKEN_FILE);
    if state == token_dir || own.is_file() {
        return Ok((read_or_make(&own)?, own));
    }
    let shared = token_dir.join(WORKER_TOKEN_FILE);
    Ok((read_or_make(&shared)?, shared))
}

fn read_or_make(file: &Path) -> Result<Token, Error> {
    if !file.exists() {
        // `rand::random` is a cryptographic generator that the system seeds.
        let [high, low]: [u128; 2] = rand::random();
        files::replace(file, 0o600, |mut new| writeln!(new, "{high:032x}{low:032x}"))
            .map_err(|cause| Error::Write { path: file.into(), cause })?;
    }
    Ok(Token::read(file)?)
}
