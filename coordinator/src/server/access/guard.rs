//! Decides from a request's path and token whether it may pass.

use axum::body::Body;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nqueens_proto::client::HOLDER_HEADER;
use nqueens_proto::rpc::{status_service_server, worker_service_server};
use nqueens_proto::version;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::Status;

use super::Options;
use super::tokens::{Right, Tokens};

/// What protects a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Security {
    Plain,
    /// TLS with the server's certificate, which says nothing of the client.
    Certificate,
    /// TLS in which the client has proved that it has the token with this right.
    Token(Right),
}

/// The token that a request presents.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Credential {
    Nothing,
    Wrong,
    Token(Right),
}

/// Who made a request that may pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// Has the worker or admin token, or makes a worker or admin call on a port without tokens. The limiter
    /// never evicts this caller's connection.
    Authorized,
    /// Anyone else, including a holder of the read token.
    Anonymous,
}

/// Why a request may not pass.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    OtherProtocol,
    /// The request is meant for another process, which had this port before.
    OtherHolder,
    NoToken,
    WrongToken,
    NotWorker,
    NotAdmin,
    TokenOverPlainHttp,
    NotTls,
    NotReadOnly,
}

/// Checks each request's token against the right that its path requires. The default guard has no tokens,
/// and so admits everyone.
#[derive(Default)]
pub(super) struct Guard {
    /// Each token's right and SHA-256. Digests compare in constant time, whatever the token's length.
    digests: Vec<(Right, [u8; 32])>,
    /// Whether reading needs a token too.
    private: bool,
    /// Whether the port has a certificate, and so answers only a health probe without TLS.
    needs_tls: bool,
    /// This process's id, as written in the state directory's `holder` file.
    holder: Option<HeaderValue>,
}

impl Guard {
    pub(super) fn new(tokens: Option<&Tokens>, options: &Options, holder: HeaderValue) -> Self {
        let tokens = tokens.into_iter().flat_map(Tokens::all);
        Self {
            digests: tokens
                .map(|(right, token)| (right, digest(token.reveal())))
                .collect(),
            private: options.private,
            needs_tls: options.tls.is_some(),
            holder: Some(holder),
        }
    }

    pub(super) fn has_tokens(&self) -> bool {
        !self.digests.is_empty()
    }

    /// Admits or refuses a request, given its head and how its connection is secured.
    pub(super) fn check(&self, request: &Parts, security: Security) -> Result<Caller, Refusal> {
        let required = required_right(request).ok_or(Refusal::NotReadOnly)?;
        // Check the protocol before the token, since no token would help.
        if version::is_foreign_call(request.uri.path()) {
            return Err(Refusal::OtherProtocol);
        }
        if request
            .headers
            .get(HOLDER_HEADER)
            .is_some_and(|id| Some(id) != self.holder.as_ref())
        {
            return Err(Refusal::OtherHolder);
        }

        let is_plain = security == Security::Plain;
        if self.needs_tls && is_plain && required != Right::Health {
            return Err(Refusal::NotTls);
        }

        let is_public = required == Right::Health || (required == Right::Read && !self.private);
        if !self.has_tokens() {
            return Ok(if is_public {
                Caller::Anonymous
            } else {
                Caller::Authorized
            });
        }

        // Plain HTTP takes only the read token, so that no browser or Prometheus is set up to send another.
        // Plain gRPC with a token comes from a proxy that has ended TLS: our own clients never send that.
        let takes_only_read_token = is_plain && !is_grpc(request) && !is_public;
        match self.credential(request, security) {
            Credential::Token(Right::Read) if required <= Right::Read => Ok(Caller::Anonymous),
            Credential::Token(_) if takes_only_read_token => Err(Refusal::TokenOverPlainHttp),
            Credential::Token(right) if required <= right => Ok(Caller::Authorized),
            _ if is_public => Ok(Caller::Anonymous),
            _ if required == Right::Admin => Err(Refusal::NotAdmin),
            Credential::Token(_) => Err(Refusal::NotWorker),
            Credential::Wrong => Err(Refusal::WrongToken),
            Credential::Nothing => Err(Refusal::NoToken),
        }
    }

    fn credential(&self, request: &Parts, security: Security) -> Credential {
        if let Security::Token(right) = security {
            return Credential::Token(right);
        }
        let Some(header) = request.headers.get(AUTHORIZATION) else {
            return Credential::Nothing;
        };
        let Some(offered) = header.to_str().ok().and_then(token_digest) else {
            return Credential::Wrong;
        };
        let known = self
            .digests
            .iter()
            .find(|(_, digest)| offered.ct_eq(digest).into());
        known.map_or(Credential::Wrong, |&(right, _)| Credential::Token(right))
    }
}

impl Refusal {
    fn message(self) -> &'static str {
        match self {
            Self::OtherProtocol => "this call is of another protocol",
            Self::OtherHolder => "the process at that address does not hold this state directory",
            Self::NoToken => "a token is needed; give it with --token-file or NQUEENS_TOKEN",
            Self::WrongToken => {
                "the token is wrong; give the coordinator's with --token-file or NQUEENS_TOKEN"
            }
            Self::NotWorker => {
                "this token only reads; give the worker token with --token-file or NQUEENS_TOKEN"
            }
            Self::TokenOverPlainHttp => {
                "plain HTTP takes only the token in the coordinator's file read-token; \
                 if this one has crossed a network, replace it"
            }
            Self::NotAdmin => {
                "this takes the admin token; give --state DIR, or a copy of DIR/admin-token with --token-file"
            }
            Self::NotTls => "this port speaks TLS; use https://",
            Self::NotReadOnly => "HTTP is read-only here; use GET",
        }
    }

    pub(super) fn response(self, request: &Parts) -> Response {
        if is_grpc(request) {
            return match self {
                Self::OtherProtocol => version::refusal().into_http(),
                Self::OtherHolder => Status::unavailable(self.message()).into_http(),
                Self::NotAdmin => Status::permission_denied(self.message()).into_http::<Body>(),
                _ => Status::unauthenticated(self.message()).into_http(),
            };
        }
        let text = format!("{}\n", self.message());
        match self {
            Self::NotTls => (StatusCode::BAD_REQUEST, text).into_response(),
            Self::NotReadOnly => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "GET, HEAD")], text).into_response(),
            Self::TokenOverPlainHttp => challenge(text),
            _ => challenge(
                "this coordinator is private; send the token in its file read-token, as a bearer token or as \
                 the password with any name\n"
                    .into(),
            ),
        }
    }
}

/// Makes a browser ask for the read token, and send it with each request of the page.
fn challenge(text: String) -> Response {
    let realm =
        r#"Basic realm="nqueens: any name, and the token in the file read-token as the password""#;
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, realm)], text).into_response()
}

/// Whether the request is a real gRPC call. A web page can make a browser post a form to loopback, but not
/// with this content type.
fn is_grpc(request: &Parts) -> bool {
    let content_type = request
        .headers
        .get(CONTENT_TYPE)
        .map_or(&[][..], |value| value.as_bytes());
    request.version == Version::HTTP_2 && content_type.starts_with(b"application/grpc")
}

/// The right that a request requires, or `None` if nobody may make it. An unknown gRPC service requires the
/// admin token.
fn required_right(request: &Parts) -> Option<Right> {
    let path = request.uri.path();
    let service = path.split('/').nth(1).unwrap_or_default();
    // tonic looks at neither the method nor the content type, so a GET can call a service too.
    if service.starts_with("nqueens.") || service.starts_with("grpc.") {
        if !is_grpc(request) {
            return None;
        }
        return Some(match service {
            "grpc.health.v1.Health" => Right::Health,
            status_service_server::SERVICE_NAME => Right::Read,
            worker_service_server::SERVICE_NAME => Right::Work,
            _ if service.starts_with("grpc.reflection.") => Right::Read,
            _ => Right::Admin,
        });
    }

    if !matches!(request.method, Method::GET | Method::HEAD) {
        None
    } else if path == "/healthz" {
        Some(Right::Health)
    } else {
        Some(Right::Read)
    }
}

/// The digest of the token from `Bearer TOKEN`, or from the password of a browser's `Basic`.
fn token_digest(header: &str) -> Option<[u8; 32]> {
    let (scheme, value) = header.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
        let (_name, password) = pair.split_once(':')?;
        Some(digest(password))
    } else {
        scheme.eq_ignore_ascii_case("bearer").then(|| digest(value))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token.trim()).into()
}
