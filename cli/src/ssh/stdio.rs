//! The worker's end of a tunnel: its stdin and stdout.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use nqueens_proto::Transport;
use nqueens_proto::client::channel_over;
use tokio::io::copy;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

const BUFFER_BYTES: usize = 64 << 10;

/// A channel over stdin and stdout. It cancels `stop` when either closes, or the channel gives up on a
/// coordinator that has gone silent.
pub fn channel(stop: CancellationToken) -> io::Result<Transport> {
    // Unchecked, because some servers give a command sockets instead of pipes.
    let mut stdin = pipe::Receiver::from_owned_fd_unchecked(nonblocking(io::stdin())?)?;
    let mut stdout = pipe::Sender::from_owned_fd_unchecked(nonblocking(io::stdout())?)?;
    let (near, far) = tokio::io::duplex(BUFFER_BYTES);
    tokio::spawn(async move {
        let (mut outgoing, mut incoming) = tokio::io::split(far);
        tokio::select! { _ = copy(&mut stdin, &mut incoming) => {}, _ = copy(&mut outgoing, &mut stdout) => {} }
        stop.cancel();
    });
    Ok(channel_over(near))
}

fn nonblocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&stream, true)?;
    stream.as_fd().try_clone_to_owned()
}
