//! Finds the process that has a state directory.
//!
//! Every such process serves a Unix socket there. A socket that connects is proof, since neither a copy
//! of the directory nor a killed process has one. Another user, or another host on a shared disk, cannot
//! use the socket and goes by the address. An address proves nothing, since a port is used again. So each
//! request names the id in the `holder` file, and any other process refuses it.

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

/// Who has a state directory.
pub enum Holder {
    /// A running process, which is reached in this way.
    Live(Remote),
    /// Nobody.
    Stopped,
}

/// Finds who has `dir`. `by_address` leads to the address in its `address` file.
///
/// Fails as unreachable while a process has the directory and does not serve it.
pub async fn find(dir: &Path, by_address: Remote) -> Result<Holder, Failure> {
    let socket = dir.join(SOCKET_FILE);
    if with_socket_path(&socket, |path| UnixStream::connect(path)).is_ok() {
        return Ok(Holder::Live(Remote::at_socket(socket)));
    }
    match (HolderFile::read(dir), is_locked(dir)) {
        (Some(holder), true) => Ok(Holder::Live(by_address.meant_for(holder.id))),
        (None, true) => Err(Failure::Unreachable(format!(
            "{} is in use by a process that cannot be reached: one that is starting or stopping, an import, \
             or the `count` of another user or host",
            dir.display()
        ))),
        // Some shared file systems show no locks across hosts, so only an answer tells.
        (Some(holder), false) if holder.is_elsewhere => {
            let remote = by_address.meant_for(holder.id);
            Ok(if answers(&remote).await {
                Holder::Live(remote)
            } else {
                Holder::Stopped
            })
        }
        (_, false) => Ok(Holder::Stopped),
    }
}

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
        writeln!(
            file,
            "{id}\n{}\n{}",
            gethostname::gethostname().display(),
            file.metadata()?.ino()
        )
    })?;
    Ok((file, id.parse().expect("hex digits")))
}

/// Three lines: a random id, the host, and the file's own inode number, which tells it from a copy.
struct HolderFile {
    id: HeaderValue,
    /// Whether it was written on another host.
    is_elsewhere: bool,
}

impl HolderFile {
    /// `None` for a copy.
    fn read(dir: &Path) -> Option<Self> {
        let path = dir.join(HOLDER_FILE);
        let text = read_text("holder", &path).ok()?;
        let [id, host, inode] = text.lines().collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_original = inode.parse() == Ok(path.metadata().ok()?.ino());
        is_original.then_some(Self {
            id: id.parse().ok()?,
            is_elsewhere: gethostname::gethostname() != host,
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
        assert!(!HolderFile::read(dir.path()).unwrap().is_elsewhere);

        let path = dir.path().join(HOLDER_FILE);
        let inode = path.metadata().unwrap().ino();
        fs::write(&path, format!("abc\nanother-host\n{inode}\n")).unwrap();
        assert!(HolderFile::read(dir.path()).unwrap().is_elsewhere);

        let copy = tempfile::tempdir().unwrap();
        fs::copy(&path, copy.path().join(HOLDER_FILE)).unwrap();
        assert!(HolderFile::read(copy.path()).is_none());
    }
}
