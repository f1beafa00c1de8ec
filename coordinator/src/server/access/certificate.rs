//! The server's certificate and key: loading them, reloading them after a renewal, and warning of expiry.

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

const RELOAD_INTERVAL: Duration = Duration::from_secs(3);
const DAY: u64 = 24 * 60 * 60;
/// How many days before expiry to warn. Automatic renewals come at about 30, so a working setup never warns.
const WARNING_DAYS: u64 = 21;

/// The certificate that the port presents. It is reloaded when its files change.
#[derive(Debug)]
pub struct Certificate {
    files: TlsFiles,
    current: RwLock<Arc<CertifiedKey>>,
}

impl Certificate {
    /// Loads the certificate, and spawns the task that reloads it. Needs a tokio runtime.
    pub(super) fn load(files: &TlsFiles) -> Result<Arc<Self>, Error> {
        let certificate = Arc::new(Self {
            current: Arc::new(files.read()?).into(),
            files: files.clone(),
        });
        tokio::spawn(reload_periodically(Arc::downgrade(&certificate)));
        Ok(certificate)
    }

    fn current(&self) -> Arc<CertifiedKey> {
        Arc::clone(&self.current.read().expect("no holder panics"))
    }

    fn fields(&self) -> Option<TbsCertificate> {
        let parsed = x509_cert::Certificate::from_der(&self.current().cert[0]).ok()?;
        Some(parsed.tbs_certificate)
    }

    /// The certificate's file if it is self-signed, since clients must then be told to trust that file.
    pub(super) fn self_signed_file(&self) -> Option<&Path> {
        let fields = self.fields()?;
        (fields.issuer == fields.subject).then_some(self.files.certificate.as_path())
    }

    /// When the certificate expires, in seconds since the Unix epoch.
    pub fn expires_at(&self) -> Option<u64> {
        let not_after = self.fields()?.validity.not_after;
        Some(not_after.to_unix_duration().as_secs())
    }

    /// A problem if the certificate has expired, or expires soon.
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
        let advice = "Replace its files, which needs no restart. Workers exit if the certificate has expired.";
        Some(Problem {
            serious: left.is_none(),
            what,
            advice: advice.into(),
        })
    }

    fn reload(&self) -> Result<(), Error> {
        let read = self.files.read()?;
        if read.cert != self.current().cert {
            *self.current.write().expect("no holder panics") = Arc::new(read);
            tracing::info!(
                "loaded the new certificate in {}",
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

/// Reloads the certificate until it is dropped, and logs a daily warning near its expiry. It polls, since
/// neither a shared disk nor a Kubernetes secret gives reliable notice of a change.
async fn reload_periodically(certificate: Weak<Certificate>) {
    let mut next_warning = Instant::now();
    let mut last_error = None;
    while let Some(certificate) = certificate.upgrade() {
        if let Some(Problem { what, advice, .. }) = certificate.problem()
            && Instant::now() >= next_warning
        {
            tracing::warn!("{what} {advice}");
            next_warning = Instant::now() + Duration::from_secs(DAY);
        }

        tokio::time::sleep(RELOAD_INTERVAL).await;
        let Ok(read) = tokio::task::spawn_blocking(move || certificate.reload()).await else {
            return;
        };

        let error = read.err().map(|error| error.to_string());
        if let Some(message) = &error
            && error != last_error
        {
            tracing::warn!("keeping the certificate in use: {message}");
        }
        last_error = error;
    }
}

impl TlsFiles {
    /// Checks that the files hold a usable certificate and key, without opening a port.
    pub fn check(&self) -> Result<(), Error> {
        self.read().map(drop)
    }

    fn read(&self) -> Result<CertifiedKey, Error> {
        let certificate_name = self.certificate.display();
        let key_name = self.key.display();

        let chain = read_certificates(&self.certificate)?;
        let key_text = read_text("key", &self.key)?;
        let Ok(key) = PrivateKeyDer::from_pem_slice(key_text.as_bytes()) else {
            return Err(Error::Key(format!(
                "{key_name} holds no readable private key; give a PEM file with no passphrase"
            )));
        };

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
