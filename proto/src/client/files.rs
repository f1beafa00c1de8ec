//! The small files that both ends of a connection read: tokens, addresses, certificates and keys.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::Invalid;

/// Large enough for a system's whole bundle of certificate authorities.
const MAX_BYTES: u64 = 4 << 20;

/// Reads the text of a small file. `what` says in errors what it should hold.
pub fn read_text(what: &str, path: &Path) -> Result<String, Invalid> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Invalid(format!(
                "cannot read the {what} file {}: {error}",
                path.display()
            ))
        })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Invalid(format!(
            "the {what} file {} is over 4 MiB; check its name",
            path.display()
        )));
    }

    // This honours a byte order mark, so that a file which Windows saved as UTF-16 is read too.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

/// Reads the certificates of a PEM file. There is at least one.
pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    let text = read_text("certificate", path)?;
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Invalid(format!(
            "{} holds no readable certificate; give a PEM file, with BEGIN CERTIFICATE and END CERTIFICATE lines",
            path.display()
        ))),
    }
}
