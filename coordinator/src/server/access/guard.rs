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

use super::tokens::Tokens;

/// What a request asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Health,
    Read,
    Work,
    Steer,
}

/// Which token a request shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    Nothing,
    Wrong,
    Worker,
    Admin,
}

/// Who made a request that may pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// Has a token, or works or steers where none is needed.
    Authorized,
    Anonymous,
}

/// Why a request may not pass.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    OtherProtocol,
    OtherHolder,
    NoToken,
    WrongToken,
    NotAdmin,
    NotTls,
    NotReadOnly,
}

/// By default it lets everyone in.
#[derive(Default)]
pub(super) struct Guard {
    /// Of the worker token and the admin token. Digests take the same time to compare whatever a token's length.
    digests: Option<[[u8; 32]; 2]>,
    private: bool,
    /// The id that this process has in its state directory.
    holder: Option<HeaderValue>,
}

impl Guard {
    pub(super) fn new(tokens: Option<&Tokens>, private: bool, holder: HeaderValue) -> Self {
        let digests =
            tokens.map(|tokens| [&tokens.worker, &tokens.admin].map(|token| digest(token.reveal())));
        Self { digests, private, holder: Some(holder) }
    }

    pub(super) fn has_tokens(&self) -> bool {
        self.digests.is_some()
    }

    /// `lacks_tls` is for a plain connection to a TLS port, where only a health probe is answered.
    pub(super) fn check(&self, request: &Parts, lacks_tls: bool) -> Result<Caller, Refusal> {
        let need = need(request).ok_or(Refusal::NotReadOnly)?;
        // Before the token, since no token would help.
        if version::is_foreign_call(request.uri.path()) {
            return Err(Refusal::OtherProtocol);
        }
        if request.headers.get(HOLDER_HEADER).is_some_and(|id| Some(id) != self.holder.as_ref()) {
            return Err(Refusal::OtherHolder);
        }
        if lacks_tls && need != Need::Health {
            return Err(Refusal::NotTls);
        }
        let is_open = need == Need::Health || need == Need::Read && !self.private;
        let Some(digests) = &self.digests else {
            return Ok(if is_open { Caller::Anonymous } else { Caller::Authorized });
        };
        match shown(request, digests) {
            Shown::Worker if need == Need::Steer => Err(Refusal::NotAdmin),
            Shown::Worker | Shown::Admin => Ok(Caller::Authorized),
            _ if is_open => Ok(Caller::Anonymous),
            _ if need == Need::Steer => Err(Refusal::NotAdmin),
            Shown::Wrong => Err(Refusal::WrongToken),
            Shown::Nothing => Err(Refusal::NoToken),
        }
    }
}

impl Refusal {
    fn message(self) -> &'static str {
        match self {
            Self::OtherProtocol => "this call is of another protocol",
            Self::OtherHolder => "the one that answers there does not hold this state directory",
            Self::NoToken => "a token is needed; give it with --token-file or NQUEENS_TOKEN",
            Self::WrongToken => {
                "the token is wrong; give the coordinator's with --token-file or NQUEENS_TOKEN"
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
            // The challenge makes a browser ask for the token, and send it with each request of the page.
            _ => (
                StatusCode::UNAUTHORIZED,
                [(WWW_AUTHENTICATE, r#"Basic realm="nqueens: any name, and the token as the password""#)],
                "this coordinator is private; send its token as a bearer token, or as the password with any name\n",
            )
                .into_response(),
        }
    }
}

/// A web page can make a browser post a form to loopback, but not with this content type.
fn is_grpc(request: &Parts) -> bool {
    let content_type = request.headers.get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
    request.version == Version::HTTP_2 && content_type.starts_with(b"application/grpc")
}

/// `None` for a request that nobody may make. A service that is not named here takes the admin token.
fn need(request: &Parts) -> Option<Need> {
    let path = request.uri.path();
    let service = path.split('/').nth(1).unwrap_or_default();
    // tonic looks at neither the method nor the content type, so a GET can call a service too.
    if service.starts_with("nqueens.") || service.starts_with("grpc.") {
        is_grpc(request).then_some(match service {
            "grpc.health.v1.Health" => Need::Health,
            status_service_server::SERVICE_NAME => Need::Read,
            worker_service_server::SERVICE_NAME => Need::Work,
            _ if service.starts_with("grpc.reflection.") => Need::Read,
            _ => Need::Steer,
        })
    } else {
        matches!(request.method, Method::GET | Method::HEAD).then_some(if path == "/healthz" {
            Need::Health
        } else {
            Need::Read
        })
    }
}

fn shown(request: &Parts, [worker, admin]: &[[u8; 32]; 2]) -> Shown {
    let Some(header) = request.headers.get(AUTHORIZATION) else { return Shown::Nothing };
    let Some(offered) = header.to_str().ok().and_then(token_digest) else { return Shown::Wrong };
    match (offered.ct_eq(worker).into(), offered.ct_eq(admin).into()) {
        (_, true) => Shown::Admin,
        (true, _) => Shown::Worker,
        _ => Shown::Wrong,
    }
}

/// Takes the token from `Bearer TOKEN`, or from the password of a browser's `Basic`.
fn token_digest(header: &str) -> Option<[u8; 32]> {
    let (scheme, value) = header.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
        Some(digest(pair.split_once(':')?.1))
    } else {
        scheme.eq_ignore_ascii_case("bearer").then(|| digest(value))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token.trim()).into()
}
