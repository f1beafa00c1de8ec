//! Finds the process that holds a state directory's lock.
//!
//! Every such process serves a Unix socket in the directory. A successful connection proves that it runs,
//! since nothing listens in a copy of the directory or after a kill. Another user, or another host on a shared
//! disk, cannot use the socket and uses the `address` file instead. That port may since have been reused, so
//! each request carries the id from the `holder` file, and a process with another id rejects the request.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nqueens_proto::client::{Failure, Remote, read_text, with_socket_path};
use nqueens_proto::rpc::GetRunRequest;
use nqueens_proto::rpc::status_service_client::StatusServiceClient;
use tonic::codegen::http::HeaderValue;

use super::published::Published;
use super::{HOLDER_FILE, SOCKET_FILE, is_locked};

/// Whether a running process holds a state directory.
pub enum Holder {
    /// A process holds the directory, and this is how to reach it.
    Live(Remote),
    /// No process holds the directory.
    Stopped,
}

/// Finds the process that holds `dir`. `by_address` connects to the address in the `address` file. It is
/// called only if needed, so that a bad token cannot fail a command that uses none.
///
/// Fails with [`Failure::Unreachable`] if a process holds the directory but cannot be called.
pub async fn find<E: From<Failure>>(
    dir: &Path,
    by_address: impl FnOnce() -> Result<Remote, E>,
) -> Result<Holder, E> {
    let socket = dir.join(SOCKET_FILE);
    if with_socket_path(&socket, |path| UnixStream::connect(path)).is_ok() {
        return Ok(Holder::Live(Remote::at_socket(socket)));
    }

    match (HolderFile::read(dir), is_locked(dir)) {
        (Some(holder), true) => Ok(Holder::Live(by_address()?.only_for_holder(holder.id))),
        (None, true) => Err(Failure::Unreachable(format!(
            "{} is in use by a process that cannot be reached: one that is starting or stopping, an import, \
             or the `count` of another user or host",
            dir.display()
        )).into()),
        // Some shared file systems show no locks across hosts, so try calling the holder.
        (Some(holder), false) if holder.is_from_other_host => {
            let remote = by_address()?.only_for_holder(holder.id);
            if answers(&remote).await {
                Ok(Holder::Live(remote))
            } else {
                Ok(Holder::Stopped)
            }
        }
        (_, false) => Ok(Holder::Stopped),
    }
}

/// Whether a call reaches the coordinator. An error reply, such as "no such run", also counts.
async fn answers(remote: &Remote) -> bool {
    let reply = StatusServiceClient::new(remote.channel())
        .get_run(GetRunRequest::default())
        .await;
    !reply.is_err_and(|status| matches!(remote.explain(&status), Failure::Unreachable(_)))
}

/// Writes the `holder` file, with a new id for this process. Returns the id too.
pub(crate) fn publish_holder(dir: &Path) -> io::Result<(Published, HeaderValue)> {
    let id = format!("{:032x}", rand::random::<u128>());
    let file = Published::new(dir.join(HOLDER_FILE), |mut file| {
        let host = gethostname::gethostname();
        let inode = file.metadata()?.ino();
        writeln!(file, "{id}\n{}\n{inode}", host.display())
    })?;
    Ok((file, id.parse().expect("hex digits")))
}

/// The `holder` file. Its three lines are a random id, the host, and the file's own inode number, which
/// distinguishes the original file from a copy.
struct HolderFile {
    id: HeaderValue,
    is_from_other_host: bool,
}

impl HolderFile {
    /// Returns `None` if the file is missing, malformed, or a copy.
    fn read(dir: &Path) -> Option<Self> {
        let path = dir.join(HOLDER_FILE);
        let text = read_text("holder", &path).ok()?;
        let [id, host, inode] = text.lines().collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_original = inode.parse() == Ok(path.metadata().ok()?.ino());
        is_original.then_some(Self {
            id: id.parse().ok()?,
            is_from_other_host: gethostname::gethostname() != host,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_the_original_file_of_another_host_is_worth_a_call() {
        let dir = tempfile::tempdir().unwrap();
        let _published = publish_holder(dir.path()).unwrap();
        assert!(!HolderFile::read(dir.path()).unwrap().is_from_other_host);

        let path = dir.path().join(HOLDER_FILE);
        let inode = path.metadata().unwrap().ino();
        fs::write(&path, format!("abc\nanother-host\n{inode}\n")).unwrap();
        assert!(HolderFile::read(dir.path()).unwrap().is_from_other_host);

        let copy = tempfile::tempdir().unwrap();
        fs::copy(&path, copy.path().join(HOLDER_FILE)).unwrap();
        assert!(HolderFile::read(copy.path()).is_none());
    }
}
