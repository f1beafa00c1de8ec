//! An external sort: orders any number of records by job, in bounded memory.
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

/// Sorts records by job. [`push`](Self::push) them all in any order, and then iterate: each job comes once,
/// with the union of its records.
#[derive(Default)]
pub struct Spill {
    sources: Sources,
    buckets: BTreeMap<u64, Bucket>,
    buffered: usize,
    file: Option<File>,
    /// The remaining records of the bucket that the iterator has reached.
    current: BTreeMap<u64, Record>,
}

#[derive(Default)]
struct Bucket {
    /// The offset and length of each part of the bucket that is in the temporary file.
    stored: Vec<(u64, usize)>,
    buffer: Vec<u8>,
}

impl Spill {
    pub fn push(&mut self, job: u64, record: Record) -> io::Result<()> {
        let entry = (job, self.sources.pack(record));
        let buffer = &mut self.buckets.entry(job / BUCKET_JOBS).or_default().buffer;
        let before = buffer.len();
        *buffer = postcard::to_extend(&entry, mem::take(buffer)).map_err(io::Error::other)?;

        self.buffered += buffer.len() - before;
        if self.buffered > MAX_BUFFERED_BYTES {
            self.flush_buffers().map_err(in_temporary_file)?;
        }
        Ok(())
    }

    /// Moves every bucket's buffer to the end of the temporary file.
    fn flush_buffers(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };

        for bucket in self.buckets.values_mut() {
            if !bucket.buffer.is_empty() {
                bucket
                    .stored
                    .push((file.stream_position()?, bucket.buffer.len()));
                file.write_all(&mem::take(&mut bucket.buffer))?;
            }
        }
        self.buffered = 0;
        Ok(())
    }

    /// Loads a bucket's records into `current`.
    fn read_bucket(&mut self, bucket: Bucket) -> io::Result<()> {
        for (offset, length) in bucket.stored {
            let part = self.read_part(offset, length).map_err(in_temporary_file)?;
            self.unpack_part(&part)?;
        }
        self.unpack_part(&bucket.buffer)
    }

    fn read_part(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut file = self.file.as_ref().expect("a part was stored");
        let mut bytes = vec![0; length];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn unpack_part(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let ((job, packed), rest): ((u64, PackedRecord), _) =
                postcard::take_from_bytes(bytes).map_err(io::Error::other)?;
            bytes = rest;

            let record = self
                .sources
                .unpack(&packed)
                .ok_or(io::ErrorKind::InvalidData)?;
            match self.current.entry(job) {
                Entry::Vacant(place) => {
                    place.insert(record);
                }
                Entry::Occupied(known) => known.into_mut().extend(record),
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
