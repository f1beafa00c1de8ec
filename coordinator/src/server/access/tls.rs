//! The server's side of TLS: with the keys of a token, or with a certificate.

use std::io;
use std::sync::Arc;

use nqueens_proto::client::{TokenTls, crypto_provider};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::server::{Acceptor, ResolvesServerCert, ResolvesServerCertUsingSni};
use tokio_rustls::server::TlsStream;

use super::Certificate;
use super::guard::Security;
use super::tokens::{Right, Tokens};

pub(super) struct Tls {
    /// For each token: the server name that its holders ask for, what they may do, and its keys.
    by_token: Vec<(String, Right, Arc<ServerConfig>)>,
    by_certificate: Option<Arc<ServerConfig>>,
    /// Has no key at all, so it ends each handshake with the alert `access_denied`.
    refusing: Arc<ServerConfig>,
}

impl Tls {
    pub(super) fn new(tokens: Option<&Tokens>, certificate: Option<Arc<Certificate>>) -> Self {
        let by_token = tokens
            .into_iter()
            .flat_map(Tokens::all)
            .map(|(right, token)| {
                let keys = TokenTls::new(token);
                (
                    keys.name().to_owned(),
                    right,
                    Arc::new(keys.server_config()),
                )
            });
        Self {
            by_token: by_token.collect(),
            by_certificate: certificate.map(|certificate| showing(certificate)),
            refusing: showing(Arc::new(ResolvesServerCertUsingSni::new())),
        }
    }

    /// Shakes hands in the way that the client asks for, and says what that has proved.
    pub(super) async fn accept(
        &self,
        stream: TcpStream,
    ) -> io::Result<(TlsStream<TcpStream>, Security)> {
        let handshake = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
        let (config, security) =
            self.choose(handshake.client_hello().server_name().unwrap_or_default());
        Ok((handshake.into_stream(Arc::clone(config)).await?, security))
    }

    fn choose(&self, asked_for: &str) -> (&Arc<ServerConfig>, Security) {
        if let Some((_, right, config)) = self.by_token.iter().find(|(name, ..)| name == asked_for)
        {
            return (config, Security::Token(*right));
        }
        match &self.by_certificate {
            Some(config) if !TokenTls::is_token_name(asked_for) => (config, Security::Certificate),
            _ => (&self.refusing, Security::Plain),
        }
    }
}

fn showing(certificate: Arc<dyn ResolvesServerCert>) -> Arc<ServerConfig> {
    let mut config = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Arc::new(config)
}
