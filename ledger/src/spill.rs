//! Puts any number of records in the order of their jobs, in bounded memory.
//!
//! Records go into buckets of neighbouring jobs. When the buckets grow large, each is appended to one
//! temporary file. They are then read back a bucket at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;

use nqueens_search::Tally;

use crate::Record;

const BUCKET_JOBS: u64 = 1 << 16;
const MAX_BUFFERED_BYTES: usize = if cfg!(test) { 100 } else { 16 << 20 };

/// A job and its record, as postcard can encode them.
type Packed = (u64, Figures, u64, u32, Option<u32>, bool, Option<(Figures, u32)>);
type Figures = (u128, Option<u64>);

/// Records whose workers are numbers.
#[derive(Default)]
pub struct Spill {
    buckets: BTreeMap<u64, Bucket>,
    buffered: usize,
    file: Option<File>,
}

#[derive(Default)]
struct Bucket {
    /// The start and length of each of its parts in the file.
    stored: Vec<(u64, usize)>,
    buffer: Vec<u8>,
}

impl Spill {
    pub fn push(&mut self, job: u64, record: Record<u32>) -> io::Result<()> {
        let buffer = &mut self.buckets.entry(job / BUCKET_JOBS).or_default().buffer;
        let before = buffer.len();
        *buffer = postcard::to_extend(&pack(job, record), mem::take(buffer)).map_err(io::Error::other)?;
        self.buffered += buffer.len() - before;
        if self.buffered > MAX_BUFFERED_BYTES { self.store().map_err(in_temporary_file) } else { Ok(()) }
    }

    fn store(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        for bucket in self.buckets.values_mut().filter(|bucket| !bucket.buffer.is_empty()) {
            bucket.stored.push((file.stream_position()?, bucket.buffer.len()));
            file.write_all(&mem::take(&mut bucket.buffer))?;
        }
        self.buffered = 0;
        Ok(())
    }

    /// Hands over the records of the lowest bucket that is left, in the order in which they came.
    /// Returns whether there was one.
    pub fn take_bucket(&mut self, mut take: impl FnMut(u64, Record<u32>)) -> io::Result<bool> {
        let Some((_, Bucket { stored, buffer })) = self.buckets.pop_first() else { return Ok(false) };
        let parts = stored.into_iter().map(|(start, length)| {
            let (mut file, mut bytes) = (self.file.as_ref().expect("a part was stored"), vec![0; length]);
            file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes)).map(|()| bytes)
        });
        for part in parts.chain([Ok(buffer)]) {
            let part = part.map_err(in_temporary_file)?;
            let mut rest = &part[..];
            while !rest.is_empty() {
                let packed: Packed;
                (packed, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
                take(packed.0, unpack(packed));
            }
        }
        Ok(true)
    }
}

fn pack(job: u64, Record { tally, micros, source, confirmed_by, audit_due, rival }: Record<u32>) -> Packed {
    let figures = |Tally { count, balance }| (count, balance);
    (
        job,
        figures(tally),
        micros,
        source,
        confirmed_by,
        audit_due,
        rival.map(|(tally, by)| (figures(tally), by)),
    )
}

fn unpack((_, figures, micros, source, confirmed_by, audit_due, rival): Packed) -> Record<u32> {
    let tally = |(count, balance)| Tally { count, balance };
    let rival = rival.map(|(figures, by)| (tally(figures), by));
    Record { tally: tally(figures), micros, source, confirmed_by, audit_due, rival }
}

fn in_temporary_file(error: io::Error) -> io::Error {
    let place = std::env::temp_dir();
    let message =
        format!("cannot use a file in {}: {error}; set TMPDIR to a directory with room", place.display());
    io::Error::new(error.kind(), message)
}
