//! Coordinators that serve a certificate, and what their clients trust.

use std::fs;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DnType, IsCa, Issuer, KeyPair,
    date_time_ymd,
};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::support::run;

/// A directory of PEM files.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        arg(&self.0.path().join(name)).to_owned()
    }

    /// Writes `NAME.pem` and `NAME.key` with a byte order mark and CRLF, as a Windows editor would.
    /// Without an issuer, the certificate is self-signed.
    fn issue(
        &self,
        name: &str,
        mut params: CertificateParams,
        issuer: Option<&Authority>,
    ) -> Authority {
        let key = KeyPair::generate().unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        let certificate = match issuer {
            Some(issuer) => params.signed_by(&key, issuer),
            None => params.self_signed(&key),
        };
        for (extension, pem) in [
            ("pem", certificate.unwrap().pem()),
            ("key", key.serialize_pem()),
        ] {
            let saved = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
            fs::write(self.path(&format!("{name}.{extension}")), saved).unwrap();
        }
        Issuer::new(params, key)
    }

    /// Starts a coordinator with the certificate of this name, in a state directory of the same name.
    fn serve(&self, name: &str) -> Coordinator {
        let certificate = self.path(&format!("{name}.pem"));
        let key = self.path(&format!("{name}.key"));
        let args = [
            &SMALL_COUNT[..],
            &["--tls-cert", &certificate, "--tls-key", &key],
        ]
        .concat();
        Coordinator::start(&self.0.path().join(name), &args)
    }

    fn token_of(&self, name: &str) -> String {
        self.path(&format!("{name}/token"))
    }
}

type Authority = Issuer<'static, KeyPair>;

fn for_host(host: &str) -> CertificateParams {
    CertificateParams::new([host.to_owned()]).unwrap()
}

fn authority() -> CertificateParams {
    let mut params = for_host("127.0.0.1");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

#[test]
fn a_self_signed_certificate_is_named_in_the_join_command() {
    let files = Files::new();
    files.issue("own", for_host("127.0.0.1"), None);
    let coordinator = files.serve("own");
    coordinator.process.logs("listening on https://");
    Process::spawn(&mut join_as_printed(&coordinator.process))
        .finish()
        .ok();
    assert_counted(coordinator);
}

#[test]
fn clients_trust_the_given_authority_or_else_the_system_s() {
    let files = Files::new();
    let issuer = files.issue("ca", authority(), None);
    files.issue("server", for_host("127.0.0.1"), Some(&issuer));
    let coordinator = files.serve("server");
    let ca = files.path("ca.pem");
    let url = format!("https://{}", coordinator.address);

    as_stranger(&[
        "status",
        "--coordinator",
        &coordinator.address,
        "--tls-ca",
        &ca,
    ])
    .ok();
    run(&["status", "--state", &files.path("server"), "--tls-ca", &ca]).ok();
    let bundle = files.path("bundle.pem");
    fs::write(
        &bundle,
        fs::read_to_string(&ca)
            .unwrap()
            .trim_start_matches('\u{feff}'),
    )
    .unwrap();
    let token = files.token_of("server");
    let mut status = nqueens(&["status", "--coordinator", &url, "--token-file", &token]);
    Process::spawn(status.env("SSL_CERT_FILE", bundle))
        .finish()
        .ok();
    assert_refused(
        work_as_stranger(&["--coordinator", &url, "--token-file", &token]),
        "trusted authority",
    );
    assert_refused(
        work_as_stranger(&["--coordinator", &url, "--tls-ca", &ca]),
        "token is needed",
    );
    work_as_stranger(&[
        "--coordinator",
        &url,
        "--tls-ca",
        &ca,
        "--token-file",
        &token,
    ])
    .ok();
    assert_counted(coordinator);
}

#[test]
fn a_bad_certificate_ends_a_worker_with_the_cause() {
    let files = Files::new();
    let issuer = files.issue("ca", authority(), None);
    let mut expired = for_host("127.0.0.1");
    expired.not_after = date_time_ymd(2001, 1, 1);
    files.issue("expired", expired, Some(&issuer));
    files.issue("misnamed", for_host("elsewhere.invalid"), Some(&issuer));
    files.issue("unsigned", for_host("127.0.0.1"), None);
    for (name, cause) in [
        ("expired", "expired"),
        ("misnamed", "not valid for name"),
        ("unsigned", "trusted authority"),
        ("ca", "CA:FALSE"),
    ] {
        let coordinator = files.serve(name);
        assert_refused(
            work_as_stranger(&[
                "--coordinator",
                &coordinator.address,
                "--tls-ca",
                &files.path("ca.pem"),
            ]),
            cause,
        );
    }
}

fn status_text(coordinator: &Coordinator, ca: &str) -> String {
    let status = as_stranger(&[
        "status",
        "--coordinator",
        &coordinator.address,
        "--tls-ca",
        ca,
    ]);
    status.ok().to_owned()
}

#[test]
fn a_certificate_near_its_end_is_warned_of_and_renewed_without_a_restart() {
    let files = Files::new();
    let issuer = files.issue("ca", authority(), None);
    let mut ending = for_host("127.0.0.1");
    ending.not_after = (SystemTime::now() + Duration::from_hours(4 * 24 + 12)).into();
    files.issue("server", ending, Some(&issuer));
    let coordinator = files.serve("server");
    let ca = files.path("ca.pem");

    coordinator.process.logs("5 days");
    assert!(status_text(&coordinator, &ca).contains("5 days"));

    files.issue("renewed", for_host("127.0.0.1"), Some(&issuer));
    fs::rename(files.path("renewed.key"), files.path("server.key")).unwrap();
    coordinator.process.logs("keeping the certificate");
    assert!(status_text(&coordinator, &ca).contains("5 days"));

    fs::rename(files.path("renewed.pem"), files.path("server.pem")).unwrap();
    coordinator.process.logs("new certificate");
    assert!(!status_text(&coordinator, &ca).contains("certificate"));
    work_as_stranger(&[
        "--coordinator",
        &coordinator.address,
        "--tls-ca",
        &ca,
        "--token-file",
        &files.token_of("server"),
    ])
    .ok();
    assert_counted(coordinator);
}

#[test]
fn the_wrong_scheme_ends_a_worker_with_the_right_one() {
    let files = Files::new();
    files.issue("own", for_host("127.0.0.1"), None);
    let secure = files.serve("own");
    assert_refused(
        work_as_stranger(&["--coordinator", &secure.address]),
        "use https://",
    );
    assert_eq!(
        ["GET /status", "GET /healthz"].map(|route| http_status(&secure, route, &[])),
        [400, 200]
    );

    // A token needs no certificate to be safe.
    work_as_stranger(&[
        "--coordinator",
        &secure.address,
        "--token-file",
        &files.token_of("own"),
    ])
    .ok();
    assert_counted(secure);

    let plain = Coordinator::start(&files.0.path().join("plain"), &[]);
    assert_refused(
        work_as_stranger(&["--coordinator", &format!("https://{}", plain.address)]),
        "use http://",
    );

    let url = format!("http://{}", plain.address);
    assert_refused(
        work_as_stranger(&["--coordinator", &url, "--tls-ca", &files.path("own.pem")]),
        "use https://",
    );
}

#[test]
fn unusable_files_are_named() {
    let files = Files::new();
    files.issue("a", for_host("127.0.0.1"), None);
    files.issue("b", for_host("127.0.0.1"), None);
    // As OpenSSL 1.1.1 makes it with its default configuration.
    let mut twice = authority();
    twice
        .custom_extensions
        .push(CustomExtension::from_oid_content(
            &[2, 5, 29, 19],
            vec![0x30, 0],
        ));
    files.issue("twice", twice, None);
    fs::write(
        files.path("odd.key"),
        "-----BEGIN PRIVATE KEY-----\nMAA=\n-----END PRIVATE KEY-----\n",
    )
    .unwrap();
    let start = [
        "coordinator",
        "--listen",
        "0",
        "--state",
        &files.path("state"),
    ];
    for (certificate, key, cause) in [
        ("a.pem", "b.key", "belong"),
        ("twice.pem", "twice.key", "extension twice"),
        ("a.pem", "odd.key", "P-256"),
        ("a.key", "a.key", "a.key holds no readable certificate"),
        ("a.pem", "a.pem", "a.pem holds no readable private key"),
        ("c.pem", "a.key", "certificate file"),
    ] {
        let tls = [
            "--tls-cert",
            &files.path(certificate),
            "--tls-key",
            &files.path(key),
        ];
        run(&[&start[..], &tls].concat()).fails(1, cause);
    }
    run(&[&start[..], &["--tls-cert", &files.path("a.pem")]].concat()).fails(2, "--tls-key");
    work_as_stranger(&[
        "--coordinator",
        "127.0.0.1:0",
        "--tls-ca",
        &files.path("a.key"),
    ])
    .fails(1, "no readable certificate");
}
