//! Channels that use no TCP port: over a Unix socket, or over an existing stream.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use super::endpoint::endpoint;
use crate::{Transport, transport};

/// Binds or connects to a Unix socket, even if its path exceeds the 107 bytes of an address.
pub fn with_socket_path<T>(path: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let opened = open(path);
    let is_too_long = matches!(&opened, Err(error) if error.kind() == io::ErrorKind::InvalidInput);
    if !is_too_long || !cfg!(target_os = "linux") {
        return opened;
    }
    let Some((dir, name)) = path.parent().zip(path.file_name()) else {
        return opened;
    };

    // An open descriptor of the directory gives a short path to the same socket.
    let dir = File::open(dir)?;
    let short_dir = PathBuf::from(format!("/proc/self/fd/{}", dir.as_raw_fd()));
    open(&short_dir.join(name))
}

/// A channel whose one connection is `stream`. Once that breaks, every call fails. Needs a tokio runtime.
pub fn channel_over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Transport {
    let mut stream = Some(stream);
    channel(move || stream.take().ok_or(io::ErrorKind::NotConnected.into()))
}

pub(super) fn channel_to_socket(socket: PathBuf) -> Transport {
    channel(move || {
        let stream = with_socket_path(&socket, |path| {
            std::os::unix::net::UnixStream::connect(path)
        })?;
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
