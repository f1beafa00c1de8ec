//! Ways to a coordinator that use no port: the socket in its state directory, or a ready-made stream.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use super::{ADDRESS_FILE, endpoint};
use crate::{Transport, transport};

/// The Unix socket in a state directory, through which its owner reaches a process that opens no port.
pub const SOCKET_FILE: &str = "socket";

/// Binds or connects to the socket of `state`, even if its path exceeds the 107 bytes of an address.
pub fn with_socket_path<T>(state: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match open(&state.join(SOCKET_FILE)) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && cfg!(target_os = "linux") => {
            let dir = File::open(state)?;
            open(Path::new(&format!("/proc/self/fd/{}/{SOCKET_FILE}", dir.as_raw_fd())))
        }
        opened => opened,
    }
}

/// A channel whose one connection is `stream`. Once that breaks, every call fails. Needs a tokio runtime.
pub fn channel_over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Transport {
    let mut stream = Some(stream);
    channel(move || stream.take().ok_or(io::ErrorKind::NotConnected.into()))
}

/// An address comes first: a socket beside one was left by a process that was killed.
pub(super) fn has_socket(state: &Path) -> bool {
    !state.join(ADDRESS_FILE).exists() && state.join(SOCKET_FILE).exists()
}

pub(super) fn channel_to_socket(state: PathBuf) -> Transport {
    channel(move || {
        let stream = with_socket_path(&state, |path| std::os::unix::net::UnixStream::connect(path))?;
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream)
    })
}

fn channel<S: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
    mut connect: impl FnMut() -> io::Result<S> + Send + 'static,
) -> Transport {
    let connector = tower::service_fn(move |_| std::future::ready(connect().map(TokioIo::new)));
    transport(endpoint().connect_with_connector_lazy(connector))
}
