//! The counts that `verify` has made, kept on disk so that an interrupted recount carries on.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use nqueens_ledger::SpotCheck;
use nqueens_search::{Plan, Tally};
use sha2::{Digest, Sha256};

use crate::term::logging;
use crate::user_counts;

/// A file with a line for each recounted job. Call [`resume`](Self::resume), [`add`](Self::add) for each job, and
/// [`end`](Self::end).
///
/// It holds nothing from the ledger, so it serves any ledger that leads to the same jobs. Each choice of jobs
/// has its own file, so that the counts of an abandoned recount are not reused by other recounts for ever.
pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Opens the journal of this plan, kernel, program and choice of jobs, and gives its counts to `recount`.
    pub fn resume(plan: &Plan, kernel: &str, recount: &mut SpotCheck) -> io::Result<Self> {
        let home = user_counts::home().ok_or_else(|| io::Error::other(user_counts::NO_HOME))?;
        let board = plan.board();
        let program = env!("VERSION_AND_COMMIT");
        let name = format!(
            "{:?} {} {} {} {kernel} {program} {:?}",
            board.rows(),
            plan.method(),
            plan.version(),
            plan.len(),
            recount.jobs_left()
        );
        let path = home.join(format!(
            "recount-q{}-{:.16x}",
            board.n(),
            Sha256::digest(name)
        ));

        user_counts::make_home();
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)?;
        for line in BufReader::new(&file).split(b'\n') {
            if let Some((job, tally)) = parse(&String::from_utf8_lossy(&line?)) {
                recount.take(job, tally);
            }
        }
        Ok(Self { path, file })
    }

    pub fn add(&mut self, job: u64, tally: Tally) -> io::Result<()> {
        // The line break comes first, to end a line that a crash has cut short.
        self.file
            .write_all(format!("\n{}", line(job, tally)).as_bytes())
    }

    /// Removes the journal of a finished recount, so that the same command counts again. Otherwise says how to resume.
    pub fn end(self, is_finished: bool) {
        if is_finished {
            let _ = fs::remove_file(self.path);
        } else {
            logging::note(format_args!(
                "stopped; the same command resumes from {}",
                self.path.display()
            ));
        }
    }
}

/// One line of the journal. It ends in a checksum, since a damaged count would be blamed on the ledger.
fn line(job: u64, Tally { count, balance }: Tally) -> String {
    let values = format!(
        "{job} {count} {}",
        balance.map_or("-".into(), |balance| balance.to_string())
    );
    format!("{values} {:.12x}", Sha256::digest(&values))
}

fn parse(text: &str) -> Option<(u64, Tally)> {
    let mut words = text.split(' ');
    let job = words.next()?.parse().ok()?;
    let tally = Tally {
        count: words.next()?.parse().ok()?,
        balance: words.next()?.parse().ok(),
    };
    (line(job, tally) == text).then_some((job, tally))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_line_is_read() {
        for balance in [None, Some(u64::MAX)] {
            let tally = Tally {
                count: u128::MAX,
                balance,
            };
            let line = line(7, tally);
            assert_eq!(parse(&line), Some((7, tally)));
            assert!((0..line.len()).all(|end| parse(&line[..end]).is_none()));
            assert_eq!(parse(&line.replacen('7', "8", 1)), None);
        }
    }
}
