//! Sorts failed calls into those that are worth a retry and those that need an operator.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::iter::successors;

use tokio_rustls::rustls::{self, AlertDescription, CertificateError};
use tonic::{Code, Status};

use crate::version;

const WRONG_TOKEN: &str = "the token is wrong; give the coordinator's with --token-file or NQUEENS_TOKEN, or none if it runs with --insecure";

/// An address, token or certificate that cannot be used. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(super) String);

/// Why a call failed, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// No answer came. The call may have been carried out, and is worth retrying.
    #[error("{0}")]
    Unreachable(String),
    /// A wrong token, a bad certificate or another protocol. No call will get through.
    #[error("{0}")]
    Denied(String),
    /// The coordinator rejected this call, with this message. Other calls may succeed.
    #[error("{0}")]
    Refused(String),
}

impl Failure {
    /// Classifies a failed call. `is_from_state_dir` says that the address was read from a state directory,
    /// and so may be out of date.
    pub(super) fn of(status: &Status, remote: &dyn Display, is_from_state_dir: bool) -> Self {
        // Only a status that was made on the client's side has a source.
        if let Some(source) = status.source() {
            return match causes(source).find_map(|cause| cause.downcast_ref()) {
                Some(DialError::Permanent(why)) if why == WRONG_TOKEN && is_from_state_dir => {
                    Self::denied(
                        remote,
                        "the process at that address does not hold this state directory, or the token is wrong",
                    )
                }
                Some(DialError::Permanent(why)) => Self::denied(remote, why),
                Some(DialError::Transient(why)) => Self::unreachable(remote, why),
                None => Self::unreachable(remote, &root_cause(source)),
            };
        }
        if let Some(advice) = version::mismatch(status) {
            return Self::denied(remote, advice);
        }

        let message = status.message().replace(char::is_control, " ");
        match status.code() {
            Code::Unauthenticated => Self::denied(remote, &message),
            Code::Unavailable | Code::Cancelled | Code::DeadlineExceeded | Code::Unknown => {
                Self::unreachable(remote, &message)
            }
            _ => Self::Refused(message),
        }
    }

    fn unreachable(remote: &dyn Display, why: &str) -> Self {
        Self::Unreachable(format!("cannot reach the coordinator at {remote}: {why}"))
    }

    fn denied(remote: &dyn Display, why: &str) -> Self {
        Self::Denied(format!("cannot use the coordinator at {remote}: {why}"))
    }
}

/// Why no connection was made.
#[derive(Debug, thiserror::Error)]
pub(super) enum DialError {
    /// A retry may succeed.
    #[error("{0}")]
    Transient(String),
    /// Retrying will not help.
    #[error("{0}")]
    Permanent(String),
}

impl DialError {
    /// Explains a failed TLS handshake that expected a certificate.
    pub(super) fn of_handshake(error: &io::Error) -> Self {
        match tls_error(error) {
            Some(rustls::Error::InvalidCertificate(fault)) => {
                Self::Permanent(explain_bad_certificate(fault))
            }
            Some(
                rustls::Error::InvalidMessage(_)
                | rustls::Error::AlertReceived(AlertDescription::AccessDenied),
            ) => Self::Permanent(
                "it has no certificate; use http://, or start it with --tls-cert".into(),
            ),
            _ => Self::interrupted_handshake(error),
        }
    }

    /// Explains a failed [`TokenTls`](super::TokenTls) handshake.
    pub(super) fn of_token_handshake(error: &io::Error) -> Self {
        let why = match tls_error(error) {
            Some(rustls::Error::AlertReceived(AlertDescription::AccessDenied)) => WRONG_TOKEN,
            Some(_) => {
                "it cannot prove that it has the token, so it has an older protocol, is a proxy, or is no \
                 coordinator: upgrade it, use https:// for a proxy, or check the address"
            }
            None => return Self::interrupted_handshake(error),
        };
        Self::Permanent(why.into())
    }

    fn interrupted_handshake(error: &io::Error) -> Self {
        Self::Transient(format!("the TLS handshake broke off: {error}"))
    }
}

fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn explain_bad_certificate(fault: &CertificateError) -> String {
    match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its certificate is not signed by a trusted authority; give the one that signed it with --tls-ca"
                .into()
        }
        // The usual result of `openssl req -x509`. rustls passes it on with no variant of its own.
        CertificateError::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => {
            "its certificate is an authority's own; make one with basicConstraints=CA:FALSE".into()
        }
        _ => format!("its certificate is bad: {fault}; check the address, the clock and its --tls-cert"),
    }
}

/// The innermost error's message. The outer errors say only "transport error" and the like.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| error.source())
}
