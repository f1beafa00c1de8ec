//! Which process has a state directory, and the proof that a connection leads to it.
//!
//! An address alone proves nothing: it outlives a killed coordinator, it is in every copy of the
//! directory, and a port is used again. So a process that serves a directory keeps a locked file
//! there with a random id, and puts that id on each reply, whatever the connection is made of.

use std::fs::{File, TryLockError};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tonic::body::Body;
use tonic::codegen::http::{HeaderValue, Request, Response};
use tonic::{Code, Status};
use tower::ServiceExt;

use crate::Transport;
use crate::v1::GetRunRequest;
use crate::v1::status_service_client::StatusServiceClient;

/// The file in a state directory that gives its format, and is its lock.
pub const FORMAT_FILE: &str = "format";
/// The file in a state directory that names the process that serves it, in three lines: a random
/// id, the host, and the file's own inode number. That process keeps it locked.
pub const HOLDER_FILE: &str = "holder";
/// On a reply, the id of the process that sends it. On a request, that of the one that it is meant for.
pub const HOLDER_HEADER: &str = "nqueens-holder";

/// The process that has a state directory, as far as the files show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Holder {
    /// One that serves it, under this id.
    Serving(String),
    /// One that gives no id, because it opens no port or is an older program.
    Unnamed,
    /// Perhaps one with this id on another host. Some shared file systems show no locks across hosts.
    Elsewhere(String),
}

impl Holder {
    /// Who has `dir`, if anybody does. It writes nothing, and waits for nothing.
    pub fn of(dir: &Path) -> Option<Self> {
        let named = read_holder_file(&dir.join(HOLDER_FILE));
        let has_lock = || File::open(dir.join(FORMAT_FILE)).is_ok_and(|file| is_locked(&file));
        match named {
            Some(Self::Serving(_)) => named,
            _ if has_lock() => Some(Self::Unnamed),
            _ => named,
        }
    }

    /// Whether a process is seen to run, so that the store may be changing.
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::Elsewhere(_))
    }

    fn id(&self) -> Option<&str> {
        match self {
            Self::Serving(id) | Self::Elsewhere(id) => Some(id),
            Self::Unnamed => None,
        }
    }
}

fn read_holder_file(path: &Path) -> Option<Holder> {
    let (file, mut text) = (File::open(path).ok()?, String::new());
    (&file).take(1024).read_to_string(&mut text).ok()?;
    let [id, host, inode] = text.lines().collect::<Vec<_>>()[..] else { return None };
    if is_locked(&file) {
        return Some(Holder::Serving(id.into()));
    }
    let is_original = inode.parse() == Ok(file.metadata().ok()?.ino());
    (is_original && gethostname::gethostname() != host).then(|| Holder::Elsewhere(id.into()))
}

/// Holds a shared lock for a moment, which a starting coordinator waits out.
fn is_locked(file: &File) -> bool {
    matches!(
        file.try_lock_shared().and_then(|()| file.unlock().map_err(TryLockError::Error)),
        Err(TryLockError::WouldBlock)
    )
}

/// Sends the request once a harmless call has shown that `channel` leads to the holder of `dir`.
/// An older coordinator would carry it out whomever it is meant for.
pub(super) async fn call(
    dir: PathBuf,
    channel: Transport,
    mut request: Request<Body>,
) -> Result<Response<Body>, Status> {
    let name = dir.display().to_string();
    // A shared disk can block for long.
    let holder = tokio::task::spawn_blocking(move || Holder::of(&dir)).await.ok().flatten();
    let holder = holder.ok_or_else(|| Status::unavailable(format!("no coordinator is running on {name}")))?;
    let no_such_run = GetRunRequest { run: "0".into() };
    let reply = match StatusServiceClient::new(channel.clone()).get_run(no_such_run).await {
        Ok(reply) => reply.metadata().clone(),
        Err(status) if status.code() == Code::NotFound => status.metadata().clone(),
        Err(status) => return Err(status),
    };
    if reply.get(HOLDER_HEADER).and_then(|id| id.to_str().ok()) != holder.id() {
        return Err(Status::unavailable(format!("the one that answers there does not hold {name}")));
    }
    let meant_for = holder.id().and_then(|id| HeaderValue::from_str(id).ok());
    request.headers_mut().insert(HOLDER_HEADER, meant_for.unwrap_or(HeaderValue::from_static("unnamed")));
    channel.oneshot(request).await
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn without_a_lock_only_the_original_file_of_another_host_counts() {
        let (dir, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let path = dir.path().join(HOLDER_FILE);
        let file = File::create(&path).unwrap();
        let inode = file.metadata().unwrap().ino();
        fs::write(&path, format!("abc\n{}\n{inode}\n", gethostname::gethostname().display())).unwrap();
        assert_eq!(Holder::of(dir.path()), None);

        fs::write(&path, format!("abc\nanother-host\n{inode}\n")).unwrap();
        assert_eq!(Holder::of(dir.path()), Some(Holder::Elsewhere("abc".into())));
        let format = File::create(dir.path().join(FORMAT_FILE)).unwrap();
        format.lock().unwrap();
        assert_eq!(Holder::of(dir.path()), Some(Holder::Unnamed));
        file.lock().unwrap();
        assert_eq!(Holder::of(dir.path()), Some(Holder::Serving("abc".into())));

        fs::copy(&path, copy.path().join(HOLDER_FILE)).unwrap();
        assert_eq!(Holder::of(copy.path()), None);
    }
}
