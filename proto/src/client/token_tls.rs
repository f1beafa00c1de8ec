//! TLS between two ends that have the same token, with no certificate.
//!
//! HKDF-SHA256 (RFC 5869) turns a token into an Ed25519 key for each end, and into a server name by which
//! the client says which token it has. Each end shows its key as a raw public key (RFC 7250) in TLS 1.3, and
//! accepts only the other's. So the token itself is never sent, and an impostor learns nothing that it could replay.
//! Each token has its own keys, so the worker token is of no use against a holder of the admin token.

use std::io;
use std::sync::Arc;

use ring::hkdf::{HKDF_SHA256, Salt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::AlwaysResolvesClientRawPublicKeys;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use tokio_rustls::rustls::crypto::{self, CryptoProvider, verify_tls13_signature_with_raw_key};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::AlwaysResolvesServerRawPublicKeys;
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error,
    PeerIncompatible, ServerConfig, SignatureScheme,
};

use super::Token;

const SALT: &[u8] = b"nqueens token TLS 1";
/// Reserved by RFC 2606, so it is no real host's name.
const NAME_SUFFIX: &str = ".nqueens.invalid";
/// The bytes before the 32 bytes of an Ed25519 private key in PKCS #8 (RFC 8410, section 10.3).
const PKCS8_PREFIX: [u8; 16] = [
    0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20,
];

/// The rustls cryptography provider that clients and coordinators use.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but needs only a C compiler to build"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    // By default P-384 comes first. It is many times slower, which holds up a large fleet after a restart.
    Arc::new(CryptoProvider {
        kx_groups: vec![X25519, SECP256R1, SECP384R1],
        ..crypto::ring::default_provider()
    })
}

/// The server name and the two keys that are derived from a token.
///
/// A server picks the token whose [`name`](Self::name) the client asks for, and accepts the connection with
/// that token's [`server_config`](Self::server_config). A client gets this through [`Remote`](super::Remote).
pub struct TokenTls {
    name: String,
    server_key: Arc<CertifiedKey>,
    client_key: Arc<CertifiedKey>,
}

impl TokenTls {
    /// Derives the name and the keys from the token.
    pub fn new(token: &Token) -> Self {
        let digits: String = derive(token, "name")[..16]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Self {
            name: digits + NAME_SUFFIX,
            server_key: key_from_seed(derive(token, "server key")),
            client_key: key_from_seed(derive(token, "client key")),
        }
    }

    /// The server name that a client with this token asks for.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a server name has the form that is derived from a token, known or not.
    pub fn is_token_name(name: &str) -> bool {
        name.ends_with(NAME_SUFFIX)
    }

    /// A server's TLS settings, which accept only a client that has the token.
    pub fn server_config(&self) -> ServerConfig {
        let mut config = ServerConfig::builder_with_provider(crypto_provider())
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .with_client_cert_verifier(PinnedKey::of(&self.client_key))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(
                self.server_key.clone(),
            )));
        config.alpn_protocols = vec![b"h2".to_vec()];
        config
    }

    /// Completes a handshake only with a server that has the token.
    pub(super) async fn connect(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let own_key = AlwaysResolvesClientRawPublicKeys::new(self.client_key.clone());
        // Every coordinator has X25519. With more groups, rustls would also make a slow P-384 key share.
        let provider = CryptoProvider {
            kx_groups: vec![X25519],
            ..Arc::unwrap_or_clone(crypto_provider())
        };
        let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(PinnedKey::of(&self.server_key))
            .with_client_cert_resolver(Arc::new(own_key));
        config.alpn_protocols = vec![b"h2".to_vec()];
        let name = ServerName::try_from(self.name.clone()).expect("hex digits make a name");
        TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await
    }
}

fn derive(token: &Token, purpose: &str) -> [u8; 32] {
    let mut bytes = [0; 32];
    Salt::new(HKDF_SHA256, SALT)
        .extract(token.reveal().as_bytes())
        .expand(&[purpose.as_bytes()], HKDF_SHA256)
        .and_then(|output| output.fill(&mut bytes))
        .expect("SHA-256 gives 32 bytes");
    bytes
}

fn key_from_seed(seed: [u8; 32]) -> Arc<CertifiedKey> {
    let der = PrivatePkcs8KeyDer::from([&PKCS8_PREFIX[..], &seed[..]].concat());
    let private = crypto_provider()
        .key_provider
        .load_private_key(der.into())
        .expect("any 32 bytes are an Ed25519 key");
    let public = private
        .public_key()
        .expect("ring gives the public key")
        .to_vec();
    Arc::new(CertifiedKey::new(vec![public.into()], private))
}

/// Accepts a peer that signs the handshake with this public key, and no other.
#[derive(Debug)]
struct PinnedKey(CertificateDer<'static>);

impl PinnedKey {
    fn of(key: &CertifiedKey) -> Arc<Self> {
        Arc::new(Self(key.cert[0].clone()))
    }

    fn check_key(&self, presented: &CertificateDer<'_>) -> Result<(), Error> {
        if presented[..] == self.0[..] {
            Ok(())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn check_signature(
        &self,
        message: &[u8],
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = crypto_provider().signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &self.0[..].into(), signature, &algorithms)
    }
}

impl ServerCertVerifier for PinnedKey {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_key(presented)
            .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(message, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}

impl ClientCertVerifier for PinnedKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_key(presented)
            .map(|()| ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(message, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;
    use tokio_rustls::TlsAcceptor;

    use super::*;

    fn tls_of(token: &str) -> TokenTls {
        TokenTls::new(&Token::new(token, "the test's token").unwrap())
    }

    /// Whether the client and the server each complete the handshake.
    async fn handshake(client: &TokenTls, server: &TokenTls) -> (bool, bool) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client_end = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let server_end = listener.accept().await.unwrap().0;
        let acceptor = TlsAcceptor::from(Arc::new(server.server_config()));
        let (client_end, server_end) =
            tokio::join!(client.connect(client_end), acceptor.accept(server_end));
        (client_end.is_ok(), server_end.is_ok())
    }

    /// Presents the public half of `presented`, but can only sign with `own`.
    fn impostor_key(presented: &CertifiedKey, own: &CertifiedKey) -> Arc<CertifiedKey> {
        Arc::new(CertifiedKey::new(presented.cert.clone(), own.key.clone()))
    }

    #[tokio::test]
    async fn each_end_accepts_only_the_key_of_its_token() {
        let token = "a token of the right length";
        let ours = tls_of(token);
        let other = tls_of("another token of the right length");
        assert_eq!(handshake(&ours, &ours).await, (true, true));

        for server_key in [
            other.server_key.clone(),
            impostor_key(&ours.server_key, &other.server_key),
        ] {
            let server = TokenTls {
                server_key,
                ..tls_of(token)
            };
            assert_eq!(handshake(&ours, &server).await, (false, false));
        }

        for client_key in [
            other.client_key.clone(),
            impostor_key(&ours.client_key, &other.client_key),
        ] {
            let client = TokenTls {
                client_key,
                ..tls_of(token)
            };
            let (_, server_accepts) = handshake(&client, &ours).await;
            assert!(!server_accepts);
        }
    }

    /// The values are those of `openssl kdf` and `openssl pkey`. After a change, no running worker could connect.
    #[test]
    fn the_derivation_is_fixed() {
        let derived = tls_of("a token of the right length");
        assert_eq!(
            derived.name(),
            "d165749edce93f8c95a78c2f68bd74c4.nqueens.invalid"
        );
        let public: String = derived.server_key.cert[0]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        assert_eq!(
            public,
            "302a300506032b6570032100c3e5944cc04b2eb3484cfc54ee2d2b11d042c14504454efb3039905b279da922"
        );
    }
}
