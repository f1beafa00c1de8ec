//! Puts any number of records in the order of their jobs, in bounded memory.
//!
//! Records go into buckets of neighbouring jobs. When the buckets grow large, each is appended to one
//! temporary file. They are then read back a bucket at a time.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;

use crate::evidence::Record;
use crate::packed::{PackedRecord, Sources};

const BUCKET_JOBS: u64 = 1 << 14;
const MAX_BUFFERED_BYTES: usize = if cfg!(test) { 100 } else { 16 << 20 };

/// Takes records in any order. As an iterator it then gives each job once, with the union of its records.
#[derive(Default)]
pub struct Spill {
    sources: Sources,
    buckets: BTreeMap<u64, Bucket>,
    buffered: usize,
    file: Option<File>,
    /// What is left of the bucket that is being given out.
    current: BTreeMap<u64, Record>,
}

#[derive(Default)]
struct Bucket {
    /// The start and length of each of its parts in the file.
    stored: Vec<(u64, usize)>,
    buffer: Vec<u8>,
}

impl Spill {
    pub fn push(&mut self, job: u64, record: Record) -> io::Result<()> {
        let buffer = &mut self.buckets.entry(job / BUCKET_JOBS).or_default().buffer;
        let before = buffer.len();
        *buffer = postcard::to_extend(&(job, self.sources.pack(record)), mem::take(buffer))
            .map_err(io::Error::other)?;
        self.buffered += buffer.len() - before;
        if self.buffered > MAX_BUFFERED_BYTES {
            self.store().map_err(in_temporary_file)
        } else {
            Ok(())
        }
    }

    fn store(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        for bucket in self
            .buckets
            .values_mut()
            .filter(|bucket| !bucket.buffer.is_empty())
        {
            bucket
                .stored
                .push((file.stream_position()?, bucket.buffer.len()));
            file.write_all(&mem::take(&mut bucket.buffer))?;
        }
        self.buffered = 0;
        Ok(())
    }

    fn read_bucket(&mut self, Bucket { stored, buffer }: Bucket) -> io::Result<()> {
        let parts = stored.into_iter().map(|(start, length)| {
            let (mut file, mut bytes) = (
                self.file.as_ref().expect("a part was stored"),
                vec![0; length],
            );
            file.seek(SeekFrom::Start(start))
                .and_then(|_| file.read_exact(&mut bytes))
                .map(|()| bytes)
        });
        for part in parts.chain([Ok(buffer)]) {
            let part = part.map_err(in_temporary_file)?;
            let mut rest = &part[..];
            while !rest.is_empty() {
                let (job, packed): (u64, PackedRecord);
                ((job, packed), rest) =
                    postcard::take_from_bytes(rest).map_err(io::Error::other)?;
                let record = self
                    .sources
                    .unpack(&packed)
                    .ok_or(io::ErrorKind::InvalidData)?;
                match self.current.entry(job) {
                    Entry::Vacant(place) => drop(place.insert(record)),
                    Entry::Occupied(known) => known.into_mut().extend(record),
                }
            }
        }
        Ok(())
    }
}

impl Iterator for Spill {
    type Item = io::Result<(u64, Record)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.current.is_empty() {
            let (_, bucket) = self.buckets.pop_first()?;
            if let Err(error) = self.read_bucket(bucket) {
                return Some(Err(error));
            }
        }
        self.current.pop_first().map(Ok)
    }
}

fn in_temporary_file(error: io::Error) -> io::Error {
    let place = std::env::temp_dir();
    let message = format!(
        "cannot use a file in {}: {error}; set TMPDIR to a directory with room",
        place.display()
    );
    io::Error::new(error.kind(), message)
}
