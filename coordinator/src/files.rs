//! Files that are replaced while other processes may read them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Atomically replaces `path` with what `fill` writes. After a failure or a power cut at any moment,
/// `path` is the old file or the whole new one.
pub fn replace(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<File> {
    let draft = path.with_extension("partial");
    // A draft left by a crash would keep its own mode.
    let _ = fs::remove_file(&draft);

    let outcome = write_and_rename(&draft, path, mode, fill);
    if outcome.is_err() {
        let _ = fs::remove_file(&draft);
    }
    outcome
}

fn write_and_rename(
    draft: &Path,
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<File> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(draft)?;
    fill(&file)?;
    file.sync_all()?;

    fs::rename(draft, path)?;
    // The rename is durable only once the directory is synced.
    File::open(path.with_file_name("."))?.sync_all()?;
    Ok(file)
}

/// Whether `path` still names this open file, which may have been removed or replaced.
pub fn is_at(file: &File, path: &Path) -> bool {
    let Ok(open) = file.metadata() else {
        return false;
    };
    fs::metadata(path).is_ok_and(|named| named.dev() == open.dev() && named.ino() == open.ino())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn fail_midway(mut file: &File) -> io::Result<()> {
        file.write_all(b"new")?;
        Err(io::ErrorKind::StorageFull.into())
    }

    #[test]
    fn a_write_that_fails_midway_leaves_the_old_file_alone() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("ledger-a.csv");
        let old = replace(&path, 0o666, |mut file| file.write_all(b"old")).unwrap();

        assert!(replace(&path, 0o666, fail_midway).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert!(is_at(&old, &path));
        replace(&path, 0o666, |_| Ok(())).unwrap();
        assert!(!is_at(&old, &path));
    }
}
