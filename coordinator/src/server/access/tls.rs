//! The server's side of TLS.

use std::path::PathBuf;
use std::sync::Arc;

use nqueens_proto::client::crypto_provider;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use super::{Certificate, Error, TlsFiles};

pub(super) struct Tls {
    pub(super) acceptor: TlsAcceptor,
    pub(super) certificate: Arc<Certificate>,
    /// The certificate's file, if that is what clients have to trust.
    pub(super) self_signed_file: Option<PathBuf>,
}

impl Tls {
    pub(super) fn load(files: &TlsFiles) -> Result<Self, Error> {
        let certificate = Certificate::load(files)?;
        let mut config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .with_no_client_auth()
            .with_cert_resolver(certificate.clone());
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self {
            acceptor: Arc::new(config).into(),
            self_signed_file: certificate.is_self_signed().then(|| files.certificate.clone()),
            certificate,
        })
    }
}
