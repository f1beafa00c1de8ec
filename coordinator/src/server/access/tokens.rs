//! Decides whether a port needs tokens, and reads or creates them.

use std::io::Write;
use std::path::{Path, PathBuf};

use nqueens_proto::client::Token;

use super::{Error, Options, WorkerToken};
use crate::files;
use crate::state_dir::{ADMIN_TOKEN_FILE, READ_TOKEN_FILE, WORKER_TOKEN_FILE};

/// What a request needs, or the most that a token allows. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Right {
    Health,
    Read,
    Work,
    Admin,
}

/// A port's tokens, one for each role.
pub(super) struct Tokens {
    worker: Token,
    /// The worker token's file, unless the token was given directly.
    pub(super) worker_file: Option<PathBuf>,
    admin: Token,
    /// For a private port: the token that browsers and Prometheus may send in the clear, and its file.
    pub(super) reader: Option<(Token, PathBuf)>,
}

impl Tokens {
    /// Reads the tokens, and creates those that are missing. Returns `None` under `--insecure`.
    pub(super) fn load(
        options: &Options,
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
                tracing::warn!(
                    "--insecure: anyone who reaches this port can report counts and cancel runs"
                );
                return Ok(None);
            }
            WorkerToken::Automatic => {
                let (token, file) = automatic_token(WORKER_TOKEN_FILE, state, token_dir)?;
                (token, Some(file))
            }
            WorkerToken::File(file) => (Token::read(file)?, Some(file.clone())),
            WorkerToken::Given(token) => (token.clone(), None),
        };

        let admin_file = state.join(ADMIN_TOKEN_FILE);
        let admin = read_or_create(&admin_file)?;
        refuse_same(&worker, &admin, &admin_file)?;

        let reader = options
            .private
            .then(|| automatic_token(READ_TOKEN_FILE, state, token_dir))
            .transpose()?;
        if let Some((reader, file)) = &reader {
            refuse_same(&worker, reader, file)?;
            refuse_same(&admin, reader, file)?;
        }
        Ok(Some(Self {
            worker,
            worker_file,
            admin,
            reader,
        }))
    }

    /// Each token, with the most that it allows.
    pub(super) fn all(&self) -> impl Iterator<Item = (Right, &Token)> {
        let reader = self.reader.as_ref().map(|(token, _)| (Right::Read, token));
        [(Right::Work, &self.worker), (Right::Admin, &self.admin)]
            .into_iter()
            .chain(reader)
    }
}

fn refuse_same(token: &Token, other: &Token, other_file: &Path) -> Result<(), Error> {
    if token.reveal() == other.reveal() {
        let file = other_file.display();
        return Err(Error::Options(format!(
            "the token in {file} is also used for another role; give each role a token of its own"
        )));
    }
    Ok(())
}

/// Reads or creates the token file `name` in `token_dir`. A file of that name in `state` takes precedence,
/// since clients may already have its token.
fn automatic_token(name: &str, state: &Path, token_dir: &Path) -> Result<(Token, PathBuf), Error> {
    let own = state.join(name);
    let file = if own.is_file() {
        own
    } else {
        token_dir.join(name)
    };
    Ok((read_or_create(&file)?, file))
}

fn read_or_create(file: &Path) -> Result<Token, Error> {
    if !file.exists() {
        // `rand::random` is a cryptographic generator that the system seeds.
        let [high, low]: [u128; 2] = rand::random();
        files::replace(file, 0o600, |mut new| {
            writeln!(new, "{high:032x}{low:032x}")
        })
        .map_err(|cause| Error::Write {
            path: file.into(),
            cause,
        })?;
    }
    Ok(Token::read(file)?)
}
