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

/// The port's TLS configurations. The server name (SNI) that a client sends selects one.
pub(super) struct Tls {
    /// For each token: the server name that its holders ask for, what they may do, and its keys.
    by_token: Vec<(String, Right, Arc<ServerConfig>)>,
    by_certificate: Option<Arc<ServerConfig>>,
    /// For any other client. It has no key, so it ends each handshake with the alert `access_denied`.
    refusing: Arc<ServerConfig>,
}

impl Tls {
    pub(super) fn new(tokens: Option<&Tokens>, certificate: Option<Arc<Certificate>>) -> Self {
        let mut by_token = Vec::new();
        for (right, token) in tokens.into_iter().flat_map(Tokens::all) {
            let keys = TokenTls::new(token);
            let config = Arc::new(keys.server_config());
            by_token.push((keys.name().to_owned(), right, config));
        }
        Self {
            by_token,
            by_certificate: certificate.map(|certificate| config_with(certificate)),
            refusing: config_with(Arc::new(ResolvesServerCertUsingSni::new())),
        }
    }

    /// Performs the handshake that the client's server name selects. Also returns what it proved about the client.
    pub(super) async fn accept(
        &self,
        stream: TcpStream,
    ) -> io::Result<(TlsStream<TcpStream>, Security)> {
        let handshake = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
        let (config, security) =
            self.choose(handshake.client_hello().server_name().unwrap_or_default());
        let stream = handshake.into_stream(Arc::clone(config)).await?;
        Ok((stream, security))
    }

    fn choose(&self, server_name: &str) -> (&Arc<ServerConfig>, Security) {
        if let Some((_, right, config)) =
            self.by_token.iter().find(|(name, ..)| name == server_name)
        {
            return (config, Security::Token(*right));
        }
        match &self.by_certificate {
            Some(config) if !TokenTls::is_token_name(server_name) => {
                (config, Security::Certificate)
            }
            _ => (&self.refusing, Security::Plain),
        }
    }
}

fn config_with(certificate: Arc<dyn ResolvesServerCert>) -> Arc<ServerConfig> {
    let mut config = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Arc::new(config)
}
