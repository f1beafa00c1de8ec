//! Lets a user's commands find the admin token of their own coordinator, given only its local port.
//!
//! While a port is open, a symlink in the user's directory points to the coordinator's state directory. The
//! link's name has the bound address, and the host, since machines may share the user's directory. A link may
//! be stale: a killed process leaves it behind, and anybody may then bind the port. So a token that is found
//! here must be used only in a handshake that does not reveal it.

use std::fs;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use nqueens_proto::client::Token;

use super::{ADDRESS_FILE, ADMIN_TOKEN_FILE, is_locked};

/// The link of a port that this process has open. It is removed on drop.
pub(crate) struct OwnPort(PathBuf);

impl OwnPort {
    /// Adds the link, and removes those that killed processes left. The caller holds the lock of `state`.
    pub fn add(home: &Path, bound: SocketAddr, state: &Path) -> io::Result<Self> {
        let state = state.canonicalize()?;
        for (link, _) in links(home) {
            if points_to(&link, &state) || !is_locked(&link) {
                let _ = fs::remove_file(link);
            }
        }
        // The random suffix keeps a process that is exiting from removing its successor's link.
        let suffix: u32 = rand::random();
        let link = home.join(format!("{}{bound},{suffix:08x}", name_prefix()));
        std::os::unix::fs::symlink(state, &link)?;
        Ok(Self(link))
    }
}

impl Drop for OwnPort {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// The admin tokens of the user's coordinators that have, or had, this port of this machine.
pub fn tokens(home: &Path, port: u16) -> Vec<Token> {
    links(home)
        .filter(|(_, bound)| bound.port() == port)
        .filter_map(|(link, _)| Token::read(&link.join(ADMIN_TOKEN_FILE)).ok())
        .collect()
}

/// Whether the process that holds the directory `state` is the one that listens at `address`.
pub fn is_held_by(home: &Path, address: SocketAddr, state: &Path) -> bool {
    // A process that opens no port leaves its predecessor's link in place, but removes the address file.
    state.join(ADDRESS_FILE).exists()
        && links(home).any(|(link, bound)| covers(bound, address) && points_to(&link, state))
}

/// Whether a socket that is bound to `bound` receives the connections to `address`.
fn covers(bound: SocketAddr, address: SocketAddr) -> bool {
    bound == address || (bound.ip().is_unspecified() && bound.port() == address.port())
}

fn points_to(link: &Path, state: &Path) -> bool {
    fs::read_link(link).is_ok_and(|target| target == state)
}

/// The links of this machine, each with its bound address.
fn links(home: &Path) -> impl Iterator<Item = (PathBuf, SocketAddr)> {
    let prefix = name_prefix();
    fs::read_dir(home)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(move |entry| {
            let name = entry.file_name();
            let (bound, _) = name.to_str()?.strip_prefix(&prefix)?.split_once(',')?;
            Some((entry.path(), bound.parse().ok()?))
        })
}

fn name_prefix() -> String {
    format!("port,{},", gethostname::gethostname().display())
}
