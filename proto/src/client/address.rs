//! Addresses as people type them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use super::Invalid;

const DEFAULT_PORT: u16 = 7092;

/// A host and a port. Parses from a URL, `host`, `host:port` or an IPv6 address; displays as a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    host: String,
    port: Option<u16>,
    /// Whether the scheme was `https`. `None` if there was no scheme.
    tls: Option<bool>,
}

impl Address {
    /// The address of a host name or an IP address.
    pub fn new(host: &str, port: u16) -> Result<Self, Invalid> {
        if !is_host_name(host) && host.parse::<IpAddr>().is_err() {
            return Err(invalid(&format!(
                "{host:?} is not a host name or an IP address"
            )));
        }
        Ok(Self {
            host: host.to_owned(),
            port: Some(port),
            tls: None,
        })
    }

    /// The host's name or IP address, without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The TCP port: 7092 if none was named, whatever the scheme.
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(DEFAULT_PORT)
    }

    /// Sets the port, unless the address has one.
    pub fn or_port(self, port: u16) -> Self {
        Self {
            port: self.port.or(Some(port)),
            ..self
        }
    }

    /// Whether the scheme asks for TLS. `None` without a scheme.
    pub fn tls(&self) -> Option<bool> {
        self.tls
    }

    /// Sets the scheme to `https://` or `http://`, unless the address has one.
    pub fn or_tls(self, tls: bool) -> Self {
        Self {
            tls: self.tls.or(Some(tls)),
            ..self
        }
    }

    /// `host:port`, with brackets round an IPv6 address.
    pub fn authority(&self) -> String {
        let host = &self.host;
        let port = self.port();
        if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        }
    }
}

impl Default for Address {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.to_string(),
            port: None,
            tls: None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls == Some(true) {
            "https"
        } else {
            "http"
        };
        write!(f, "{scheme}://{}", self.authority())
    }
}

impl FromStr for Address {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (tls, rest) = split_scheme(text.trim())?;
        let authority = rest.trim_end_matches('/');
        if authority.contains('@') {
            return Err(invalid(
                "a token goes in NQUEENS_TOKEN or --token-file, not in the address",
            ));
        }
        if authority.contains(['/', '?', '#']) {
            return Err(invalid("an address has no path"));
        }
        let (host, port) = split_port(authority)?;
        Ok(Self {
            port,
            tls,
            ..Self::new(host, DEFAULT_PORT)?
        })
    }
}

/// Digits alone are refused, since they are more likely a port without its host.
fn is_host_name(host: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
    host.chars().all(is_allowed)
        && (1..=253).contains(&host.len())
        && !host.bytes().all(|byte| byte.is_ascii_digit())
}

/// Splits off the scheme. The first value is whether the scheme asks for TLS.
fn split_scheme(text: &str) -> Result<(Option<bool>, &str), Invalid> {
    match text.split_once("://") {
        None => Ok((None, text)),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => Ok((Some(false), rest)),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => Ok((Some(true), rest)),
        Some((scheme, _)) => Err(invalid(&format!(
            "the scheme {scheme:?} is neither http nor https"
        ))),
    }
}

fn split_port(authority: &str) -> Result<(&str, Option<u16>), Invalid> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') && authority.parse::<Ipv6Addr>().is_err() => {
            let port = port
                .parse()
                .map_err(|_| invalid(&format!("{port:?} is not a port from 0 to 65535")))?;
            (host, Some(port))
        }
        _ => (authority, None),
    };

    let in_brackets = host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'));
    Ok((in_brackets.unwrap_or(host), port))
}

fn invalid(cause: &str) -> Invalid {
    Invalid(format!(
        "{cause}; write HOST, HOST:PORT, [IPV6]:PORT or https://HOST:PORT"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_its_url() {
        for (typed, url) in [
            ("head", "http://head:7092"),
            (" head.example.org:80\r\n", "http://head.example.org:80"),
            ("192.0.2.1", "http://192.0.2.1:7092"),
            ("HTTP://head_1:9/", "http://head_1:9"),
            ("https://head", "https://head:7092"),
            ("::1", "http://[::1]:7092"),
            ("2001:db8::80", "http://[2001:db8::80]:7092"),
            ("[::1]", "http://[::1]:7092"),
            ("https://[2001:db8::1]:443", "https://[2001:db8::1]:443"),
        ] {
            assert_eq!(typed.parse::<Address>().unwrap().to_string(), url);
        }
    }

    #[test]
    fn a_bad_address_names_its_cause() {
        for (typed, cause) in [
            ("", "host name"),
            ("7092", "host name"),
            ("two words", "host name"),
            ("[::1", "host name"),
            ("head:", "65535"),
            ("head:70000", "70000"),
            ("ftp://head", "ftp"),
            ("http://head:7092/status", "path"),
            ("http://me:secret@head", "NQUEENS_TOKEN"),
        ] {
            let message = typed.parse::<Address>().unwrap_err().to_string();
            assert!(message.contains(cause), "{typed}: {message}");
        }
    }
}
