//! The shared secret that lets a client in.

use std::fmt;
use std::path::Path;

use tonic::codegen::http::HeaderValue;

use super::{Invalid, read_text};

/// An eavesdropper on a handshake can test guesses offline, so a token must be long. 20 hex digits are 80 bits.
const MIN_LENGTH: usize = 20;
const MAX_LENGTH: usize = 1024;

/// One line of printable ASCII. Has no `Display` and a blank `Debug`, to keep it out of logs.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// Validates `text`, ignoring white space around it. `origin` says in errors where the text came from.
    pub fn new(text: &str, origin: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let fault = if text.is_empty() {
            "is empty"
        } else if text.contains(['\n', '\r']) {
            "has more than one line"
        } else if text.len() > MAX_LENGTH {
            "is longer than 1024 characters"
        } else if !text
            .bytes()
            .all(|byte| byte.is_ascii_graphic() || byte == b' ')
        {
            "has a character that is not printable ASCII"
        } else if text.contains("NQUEENS_TOKEN=") {
            "is a variable's assignment"
        } else if text.len() < MIN_LENGTH {
            return Err(Invalid(format!(
                "{origin} is shorter than {MIN_LENGTH} characters, so it could be guessed; \
                 make a token with `openssl rand -hex 32`"
            )));
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(Invalid(format!(
            "{origin} {fault}; it must hold the token alone"
        )))
    }

    /// Reads a file that holds the token alone.
    pub fn read(path: &Path) -> Result<Self, Invalid> {
        Self::new(
            &read_text("token", path)?,
            &format!("the token file {}", path.display()),
        )
    }

    /// The secret itself.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// The value of an `Authorization` header.
    pub(super) fn header(&self) -> HeaderValue {
        let mut header: HeaderValue = format!("Bearer {}", self.0)
            .parse()
            .expect("printable ASCII");
        header.set_sensitive(true);
        header
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
