//! Puts a ledger's records into the order of their jobs, in bounded memory. In any other order, nearly
//! every record would make the store read and rewrite a block.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::ids::JobId;
use super::records::Record;
use super::stored::LedgerBlock;

/// How many records are sorted in memory at a time.
const PART_RECORDS: usize = if cfg!(test) { 7 } else { 1 << 16 };

/// A merge sort. Each full part goes to a file that has no name, and so leaves nothing behind.
pub struct Sorter {
    part: Vec<(JobId, Record)>,
    file: File,
    /// Where each part is in the file.
    written: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new(dir: &Path) -> io::Result<Self> {
        Ok(Self { part: Vec::new(), file: tempfile::tempfile_in(dir)?, written: Vec::new() })
    }

    pub fn push(&mut self, job: JobId, record: Record) -> io::Result<()> {
        self.part.push((job, record));
        if self.part.len() == PART_RECORDS { self.write_part() } else { Ok(()) }
    }

    fn write_part(&mut self) -> io::Result<()> {
        self.part.sort_by_key(|&(job, _)| job);
        let mut bytes = Vec::new();
        for (job, record) in self.part.drain(..) {
            bytes = postcard::to_extend(&(job, LedgerBlock([(0, record)].into())), bytes)
                .map_err(io::Error::other)?;
        }
        let start = self.file.stream_position()?;
        self.written.push(start..start + bytes.len() as u64);
        self.file.write_all(&bytes)
    }

    pub fn sorted(&mut self) -> io::Result<impl Iterator<Item = io::Result<(JobId, Record)>>> {
        self.write_part()?;
        let part = |bytes: &Range<u64>| BufReader::new(Part { file: &self.file, bytes: bytes.clone() });
        let mut parts: Vec<_> = self.written.iter().map(part).collect();
        let mut heads = parts.iter_mut().map(read_record).collect::<io::Result<Vec<_>>>()?;
        let place = |index, head: Option<(JobId, Record)>| head.map(|(job, _)| Reverse((job, index)));
        let mut order: BinaryHeap<_> =
            heads.iter().enumerate().filter_map(|(index, &head)| place(index, head)).collect();
        Ok(std::iter::from_fn(move || {
            let Reverse((_, index)) = order.pop()?;
            let least = read_record(&mut parts[index]).map(|next| {
                order.extend(place(index, next));
                std::mem::replace(&mut heads[index], next)
            });
            least.transpose()
        }))
    }
}

/// What is left to read of one part.
struct Part<'a> {
    file: &'a File,
    bytes: Range<u64>,
}

impl Read for Part<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.bytes.end - self.bytes.start).min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..wanted], self.bytes.start)?;
        self.bytes.start += read as u64;
        Ok(read)
    }
}

fn read_record(part: &mut BufReader<Part>) -> io::Result<Option<(JobId, Record)>> {
    if part.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let ((job, LedgerBlock(mut only)), _) = postcard::from_io((part, &mut [])).map_err(io::Error::other)?;
    Ok(only.pop_first().map(|(_, record)| (job, record)))
}

#[cfg(test)]
mod tests {
    use nqueens_search::Tally;

    use super::*;
    use crate::queue::WorkerId;

    #[test]
    fn records_come_out_whole_and_in_order() {
        let record = |job: u64| {
            let tally = Tally { count: u128::from(job) << 70, balance: Some(!job) };
            (JobId(job), Record { rival: Some((tally, WorkerId(2))), ..Record::new(tally, job, WorkerId(1)) })
        };
        for jobs in [0, 1, 7, 50] {
            let mut sorter = Sorter::new(&std::env::temp_dir()).unwrap();
            (0..jobs)
                .map(|at| record(at * 31 % jobs))
                .for_each(|(job, record)| sorter.push(job, record).unwrap());
            let sorted: Vec<_> = sorter.sorted().unwrap().map(Result::unwrap).collect();
            assert_eq!(sorted, (0..jobs).map(record).collect::<Vec<_>>());
        }
    }
}
