//! The server's certificate and key: reading them, taking up a renewal, and warning of their end.

use std::path::Path;
use std::sync::{Arc, RwLock, Weak};
use std::time::{Duration, Instant};

use nqueens_proto::client::{crypto_provider, read_certificates, read_text};
use nqueens_proto::status::Problem;
use tokio_rustls::rustls;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;
use x509_cert::TbsCertificate;
use x509_cert::der::Decode;

use super::{Error, TlsFiles};
use crate::engine::wall_clock;

const READ_INTERVAL: Duration = Duration::from_secs(3);
const DAY: u64 = 24 * 60 * 60;
/// Automatic renewals come about 30 days before the end, so one that works never gets this far.
const WARNING_DAYS: u64 = 21;

/// The certificate that a port shows. It follows its files.
#[derive(Debug)]
pub struct Certificate {
    files: TlsFiles,
    current: RwLock<Arc<CertifiedKey>>,
}

impl Certificate {
    /// Needs a tokio runtime.
    pub(super) fn load(files: &TlsFiles) -> Result<Arc<Self>, Error> {
        let certificate = Arc::new(Self {
            current: Arc::new(files.read()?).into(),
            files: files.clone(),
        });
        tokio::spawn(follow_files(Arc::downgrade(&certificate)));
        Ok(certificate)
    }

    fn current(&self) -> Arc<CertifiedKey> {
        Arc::clone(&self.current.read().expect("no holder panics"))
    }

    fn fields(&self) -> Option<TbsCertificate> {
        Some(
            x509_cert::Certificate::from_der(&self.current().cert[0])
                .ok()?
                .tbs_certificate,
        )
    }

    /// The certificate's file, if that is what clients have to trust.
    pub(super) fn self_signed_file(&self) -> Option<&Path> {
        self.fields()
            .filter(|own| own.issuer == own.subject)
            .map(|_| self.files.certificate.as_path())
    }

    /// When it expires, in seconds since the Unix epoch.
    pub fn expires_at(&self) -> Option<u64> {
        Some(
            self.fields()?
                .validity
                .not_after
                .to_unix_duration()
                .as_secs(),
        )
    }

    pub(crate) fn problem(&self) -> Option<Problem> {
        let left = self.expires_at()?.checked_sub(wall_clock().as_secs());
        let what = match left.map(|seconds| seconds.div_ceil(DAY)) {
            None => "The TLS certificate has expired.".into(),
            Some(0..=1) => "The TLS certificate expires within a day.".into(),
            Some(days @ ..=WARNING_DAYS) => {
                format!("The TLS certificate expires within {days} days.")
            }
            Some(_) => return None,
        };
        let advice =
            "Replace its files, which needs no restart. A worker that meets an expired one exits.";
        Some(Problem {
            serious: left.is_none(),
            what,
            advice: advice.into(),
        })
    }

    fn read_again(&self) -> Result<(), Error> {
        let read = self.files.read()?;
        if read.cert != self.current().cert {
            *self.current.write().expect("no holder panics") = Arc::new(read);
            tracing::info!(
                "took up the new certificate in {}",
                self.files.certificate.display()
            );
        }
        Ok(())
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

/// Polls, since neither a shared disk nor a Kubernetes secret gives reliable notice of a change.
async fn follow_files(certificate: Weak<Certificate>) {
    let (mut next_warning, mut last_fault) = (Instant::now(), None);
    while let Some(certificate) = certificate.upgrade() {
        if let Some(Problem { what, advice, .. }) = certificate.problem()
            && Instant::now() >= next_warning
        {
            tracing::warn!("{what} {advice}");
            next_warning = Instant::now() + Duration::from_secs(DAY);
        }
        tokio::time::sleep(READ_INTERVAL).await;
        let Ok(read) = tokio::task::spawn_blocking(move || certificate.read_again()).await else {
            return;
        };
        let fault = read.err().map(|error| error.to_string());
        if let Some(new) = fault.as_ref().filter(|_| fault != last_fault) {
            tracing::warn!("keeping the certificate in use: {new}");
        }
        last_fault = fault;
    }
}

impl TlsFiles {
    /// Fails as a port that is given these files would.
    pub fn check(&self) -> Result<(), Error> {
        self.read().map(drop)
    }

    fn read(&self) -> Result<CertifiedKey, Error> {
        let (certificate_name, key_name) = (self.certificate.display(), self.key.display());
        let chain = read_certificates(&self.certificate)?;
        let key = PrivateKeyDer::from_pem_slice(read_text("key", &self.key)?.as_bytes()).map_err(
            |_| {
                Error::Key(format!(
                    "{key_name} holds no readable private key; give a PEM file with no passphrase"
                ))
            },
        )?;
        CertifiedKey::from_der(chain, key, &crypto_provider()).map_err(|cause| {
            Error::Key(match cause {
                rustls::Error::InconsistentKeys(_) => format!(
                    "cannot use the key {key_name} with the certificate {certificate_name}: \
                     the key must belong to the file's first certificate"
                ),
                rustls::Error::InvalidCertificate(fault) => format!(
                    "cannot use the certificate {certificate_name}: {fault}; it must be X.509 version 3, with no \
                     extension twice (OpenSSL 1.1.1 repeats basicConstraints unless -config names a bare file)"
                ),
                _ => format!(
                    "cannot use the key {key_name}: it must be ECDSA on the named curve P-256 or P-384, \
                     Ed25519, or RSA of 2048 to 4096 bits"
                ),
            })
        })
    }
}
