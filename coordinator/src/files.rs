//! Files that are replaced while other processes may read them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// After a failure or a power cut at any moment, `path` is the old file or the whole new one.
pub fn replace(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<File> {
    let draft = path.with_extension("partial");
    // A draft left by a crash would keep its own mode.
    let _ = fs::remove_file(&draft);
    let outcome = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&draft)
        .and_then(|file| {
            fill(&file)?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            File::open(path.with_file_name("."))?.sync_all()?;
            Ok(file)
        });
    if outcome.is_err() {
        let _ = fs::remove_file(&draft);
    }
    outcome
}

/// Whether an open file still has this name.
pub fn is_at(file: &File, path: &Path) -> bool {
    let identity =
        |metadata: io::Result<fs::Metadata>| metadata.ok().map(|file| (file.dev(), file.ino()));
    identity(file.metadata()).is_some_and(|open| Some(open) == identity(fs::metadata(path)))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_write_that_fails_midway_leaves_the_old_file_alone() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("ledger-a.csv");
        let old = replace(&path, 0o666, |mut file| file.write_all(b"old")).unwrap();
        let fail = |mut file: &File| {
            file.write_all(b"new")
                .and(Err(io::ErrorKind::StorageFull.into()))
        };
        assert!(replace(&path, 0o666, fail).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert!(is_at(&old, &path));
        replace(&path, 0o666, |_| Ok(())).unwrap();
        assert!(!is_at(&old, &path));
    }
}
