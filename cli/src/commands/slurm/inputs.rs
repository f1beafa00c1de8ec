//! The files that the jobs read. They are copied to `DIR/inputs`, since a job starts hours after its
//! submission and again after each time limit, when the originals may have changed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::ArgMatches;
use tempfile::NamedTempFile;

use crate::term::exit;

/// The options of either role that name a file.
const FILE_OPTIONS: [&str; 6] = [
    "board",
    "tls-cert",
    "tls-key",
    "tls-ca",
    "ssh-hosts",
    "ssh-program",
];

/// One role's arguments, and the files that they or their variables name.
pub struct Inputs {
    arguments: Vec<OsString>,
    /// Each file with the option that gave it. The copy is named after the option.
    files: Vec<(&'static str, PathBuf)>,
}

impl Inputs {
    pub fn new(arguments: &[OsString], parsed: &ArgMatches) -> Self {
        Self {
            arguments: arguments.to_vec(),
            files: named_files(parsed).collect(),
        }
    }

    /// Copies the files into `dir`, and gives the arguments with the copies in their place.
    pub fn copy_to(&self, dir: &Path) -> anyhow::Result<Vec<OsString>> {
        let mut arguments = self.arguments.clone();
        for (option, file) in &self.files {
            let copy = dir.join(option);
            copy_file(file, &copy)?;
            let flag = format!("--{option}");
            remove_option(&mut arguments, &flag);
            arguments.extend([flag.into(), copy.into()]);
        }
        Ok(arguments)
    }

    /// The file that this option names, if it is given.
    pub fn file(&self, option: &str) -> Option<&Path> {
        self.files
            .iter()
            .find(|(given, _)| *given == option)
            .map(|(_, file)| file.as_path())
    }
}

/// Each file that an option names, with that option.
fn named_files(parsed: &ArgMatches) -> impl Iterator<Item = (&'static str, PathBuf)> {
    FILE_OPTIONS.into_iter().filter_map(|option| {
        let file = parsed
            .try_get_one::<PathBuf>(&option.replace('-', "_"))
            .ok()??;
        Some((option, file.clone()))
    })
}

/// Refuses stdin and pipes, since each file is read once to check it and again to copy it.
pub fn require_regular_files(parsed: &ArgMatches) -> anyhow::Result<()> {
    for (option, file) in named_files(parsed) {
        let is_special = fs::metadata(&file).is_ok_and(|metadata| !metadata.is_file());
        if is_special || file == Path::new("-") {
            return Err(exit::usage(format!(
                "the jobs need a copy of {}; give --{option} a regular file",
                file.display()
            )));
        }
    }
    Ok(())
}

/// Replaces `copy` atomically, since a job may be reading it. Permissions are kept, so that a key stays private.
pub fn copy_file(original: &Path, copy: &Path) -> anyhow::Result<()> {
    replace(original, copy)
        .with_context(|| format!("cannot copy {} to {}", original.display(), copy.display()))
}

fn replace(original: &Path, copy: &Path) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(copy.parent().unwrap_or(copy))?;
    io::copy(&mut File::open(original)?, draft.as_file_mut())?;
    draft
        .as_file()
        .set_permissions(fs::metadata(original)?.permissions())?;
    draft.persist(copy)?;
    Ok(())
}

/// Removes `FLAG VALUE` or `FLAG=VALUE`.
pub fn remove_option(arguments: &mut Vec<OsString>, flag: &str) {
    if let Some(at) = arguments.iter().position(|word| word == flag) {
        arguments.drain(at..at + 2);
    }
    arguments.retain(|word| !word.as_bytes().starts_with(format!("{flag}=").as_bytes()));
}
