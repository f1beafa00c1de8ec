//! Tells a failure that waiting may cure from one that needs a person.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::iter::successors;

use tokio_rustls::rustls::{self, AlertDescription, CertificateError};
use tonic::{Code, Status};

use crate::version;

const WRONG_TOKEN: &str = "the token is wrong; give the coordinator's with --token-file or NQUEENS_TOKEN, or none if it runs with --insecure";

/// An address, token or certificate that cannot be used. The message names the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(super) String);

/// Why a call failed, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// No answer came. The call may have been carried out, and is worth repeating.
    #[error("{0}")]
    Unreachable(String),
    /// A wrong token, a bad certificate or another protocol. No call will get through.
    #[error("{0}")]
    Denied(String),
    /// The coordinator turned this call down, in these words.
    #[error("{0}")]
    Refused(String),
}

impl Failure {
    /// `is_of_state` says that the address is from a state directory, and so may be out of date.
    pub(super) fn of(status: &Status, remote: &dyn Display, is_of_state: bool) -> Self {
        let unreachable =
            |why| Self::Unreachable(format!("cannot reach the coordinator at {remote}: {why}"));
        let denied =
            |why: &str| Self::Denied(format!("cannot use the coordinator at {remote}: {why}"));
        // Only a status that was made on this side has a source.
        if let Some(source) = status.source() {
            return match causes(source).find_map(|cause| cause.downcast_ref()) {
                Some(DialError::Lasting(why)) if why == WRONG_TOKEN && is_of_state => denied(
                    "the one that answers there does not hold this state directory, or the token is wrong",
                ),
                Some(DialError::Lasting(why)) => denied(why),
                Some(DialError::Passing(why)) => unreachable(why),
                None => unreachable(&root_cause(source)),
            };
        }
        if let Some(mismatch) = version::mismatch(status) {
            return denied(mismatch);
        }
        let words = status.message().replace(char::is_control, " ");
        match status.code() {
            Code::Unauthenticated => denied(&words),
            Code::Unavailable | Code::Cancelled | Code::DeadlineExceeded | Code::Unknown => {
                unreachable(&words)
            }
            _ => Self::Refused(words),
        }
    }
}

/// Why no connection was made.
#[derive(Debug, thiserror::Error)]
pub(super) enum DialError {
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Lasting(String),
}

impl DialError {
    /// Why no server with a trusted certificate answered.
    pub(super) fn of_handshake(error: &io::Error) -> Self {
        match tls_fault(error) {
            Some(rustls::Error::InvalidCertificate(fault)) => {
                Self::Lasting(certificate_fault(fault))
            }
            Some(
                rustls::Error::InvalidMessage(_)
                | rustls::Error::AlertReceived(AlertDescription::AccessDenied),
            ) => Self::Lasting(
                "it has no certificate; use http://, or start it with --tls-cert".into(),
            ),
            _ => Self::broken_off(error),
        }
    }

    /// Why no server with our token answered.
    pub(super) fn of_token_handshake(error: &io::Error) -> Self {
        let why = match tls_fault(error) {
            Some(rustls::Error::AlertReceived(AlertDescription::AccessDenied)) => WRONG_TOKEN,
            Some(_) => {
                "it cannot prove that it has the token, so it has an older protocol, is a proxy, or is no \
                 coordinator: upgrade it, use https:// for a proxy, or check the address"
            }
            None => return Self::broken_off(error),
        };
        Self::Lasting(why.into())
    }

    fn broken_off(error: &io::Error) -> Self {
        Self::Passing(format!("the TLS handshake broke off: {error}"))
    }
}

fn tls_fault(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn certificate_fault(fault: &CertificateError) -> String {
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

/// The innermost error's words. The outer ones say only "transport error" and the like.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| error.source())
}
