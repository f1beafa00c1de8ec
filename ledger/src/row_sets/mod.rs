//! The `rowsets_N.csv` files of pnqueens (github.com/peterallenwebb/pnqueens), which are its ledgers.
//!
//! A line gives a set of white rows, its weight and its unweighted count. `orbit` says which sets there
//! must be. They take the place of jobs, each with its mask as its id.

mod orbit;
mod reader;

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::io::{Read, Seek};

use nqueens_search::{Board, MAX_N, Tally};

use self::reader::{Reader, RowSet};
use crate::by_colour::ByColour;
use crate::cell::hash_of;
use crate::checks::{self, Check};
use crate::error::LedgerError;
use crate::fault::{FaultKind, NAMED};
use crate::recount::{Choice, Recount};
use crate::survey::Survey;

/// A file of pnqueens that has been read through once.
pub struct RowSets<R> {
    input: R,
    board: Board,
    survey: Survey,
    by_colour: ByColour,
}

impl<R: Read + Seek> RowSets<R> {
    /// Whether the file names pnqueens' columns near its top.
    pub fn is_in(input: &mut R) -> bool {
        input.rewind().is_ok() && !matches!(Reader::open(input), Ok(None) | Err(LedgerError::Io(_)))
    }

    /// Reads every line. The first sound one gives n. Faults are no error: the [`Survey`] names them.
    pub fn read(mut input: R) -> Result<Self, LedgerError> {
        let (mut survey, mut sums) = (Survey::default(), None::<Sums>);
        for line in lines(&mut input)? {
            let (number, row_set) = line?;
            let added = row_set
                .map_err(|cause| (FaultKind::Altered, format!("the line is altered: {cause}")));
            let added = added.and_then(|set| sums.get_or_insert_with(|| Sums::new(set.n)).add(set));
            if let Err((kind, message)) = added {
                survey
                    .faults
                    .add(kind, Some(number), None, format_args!("{message}"));
            }
        }
        let no_lines = || {
            survey
                .faults
                .summary()
                .unwrap_or_else(|| "it has no row set".into())
        };
        let sums = sums.ok_or_else(|| LedgerError::Invalid(no_lines()))?;
        compare_repeats(&mut input, &sums, &mut survey)?;
        sums.finish(&mut survey);
        let board = Board::full(sums.n).expect("the reader checks n");
        Ok(Self {
            input,
            board,
            survey,
            by_colour: sums.by_colour,
        })
    }

    /// The full board of the file's n.
    pub fn board(&self) -> &Board {
        &self.board
    }

    /// What its lines add up to, weighted, and what is wrong with them.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// The same sum, broken down.
    pub fn by_colour(&self) -> &ByColour {
        &self.by_colour
    }

    /// Checks the total, if there is one.
    pub fn check(&self) -> Vec<Check> {
        checks::of_pnqueens_total(&self.board, self.survey.total)
    }

    /// Draws row sets to count again. Each id is a mask for [`Board::with_white_rows`].
    pub fn choose(&mut self, choice: &Choice) -> Result<Recount, LedgerError> {
        if choice.sample == 0 && choice.jobs.is_empty() {
            return Ok(Recount::default());
        }
        let n = self.board.n();
        let as_job = |(number, set): reader::Line| {
            let set = set
                .ok()
                .filter(|set| set.n == n && orbit::weight(n, set.white_rows) == Some(set.weight))?;
            Some((
                number,
                set.white_rows.into(),
                Tally {
                    count: set.count.into(),
                    balance: None,
                },
            ))
        };
        let jobs = lines(&mut self.input)?.filter_map(|line| line.map(as_job).transpose());
        Recount::choose(jobs, &self.survey.hash, choice)
    }

    /// Adds a fault for each line that the recount has found wrong, and says what it proves.
    pub fn judge(&mut self, recount: &Recount) -> Check {
        recount.judge(&mut self.survey, "row set", |mask| format!("{mask:08x}"))
    }
}

fn lines<R: Read + Seek>(input: &mut R) -> Result<Reader<&mut R>, LedgerError> {
    input.rewind()?;
    Reader::open(input)?.ok_or_else(|| LedgerError::Invalid("it has no column `rowset_hex`".into()))
}

/// pnqueens counts a share of its phases twice, so a row set may be repeated, but only with the same count.
fn compare_repeats<R: Read + Seek>(
    input: &mut R,
    sums: &Sums,
    survey: &mut Survey,
) -> Result<(), LedgerError> {
    if sums.repeated.is_empty() {
        return Ok(());
    }
    let mut first_counts = HashMap::new();
    for line in lines(input)? {
        let (
            number,
            Ok(RowSet {
                white_rows, count, ..
            }),
        ) = line?
        else {
            continue;
        };
        match first_counts.entry(white_rows) {
            Entry::Vacant(first) if sums.repeated.contains(&white_rows) => {
                drop(first.insert(count))
            }
            Entry::Occupied(first) if *first.get() != count => {
                let message =
                    format_args!("row set {white_rows:08x} is repeated with another count");
                survey
                    .faults
                    .add(FaultKind::Repeated, Some(number), None, message);
            }
            _ => {}
        }
    }
    Ok(())
}

/// The sound lines so far.
struct Sums {
    n: usize,
    /// A bit for each mask: 64 MiB at n = 29.
    seen: Vec<u64>,
    repeated: HashSet<u32>,
    row_sets: u64,
    weights: u64,
    hash: u128,
    by_colour: ByColour,
}

impl Sums {
    fn new(n: usize) -> Self {
        assert!((1..=MAX_N).contains(&n));
        let seen = vec![0; (1u64 << n).div_ceil(64) as usize];
        Self {
            n,
            seen,
            repeated: HashSet::new(),
            row_sets: 0,
            weights: 0,
            hash: 0,
            by_colour: ByColour::default(),
        }
    }

    fn has(&self, white_rows: u32) -> bool {
        self.seen[white_rows as usize / 64] >> (white_rows % 64) & 1 == 1
    }

    fn add(
        &mut self,
        RowSet {
            n,
            white_rows,
            weight,
            count,
        }: RowSet,
    ) -> Result<(), (FaultKind, String)> {
        let fault = |kind, what: String| Err((kind, format!("row set {white_rows:08x} {what}")));
        if n != self.n {
            return fault(
                FaultKind::Altered,
                format!("is of n = {n}, and the first one of n = {}", self.n),
            );
        }
        match orbit::weight(n, white_rows) {
            None => {
                return fault(
                    FaultKind::Altered,
                    format!("is not one that pnqueens counts for n = {n}"),
                );
            }
            Some(due) if due != weight => {
                return fault(
                    FaultKind::Altered,
                    format!("has the weight {weight}, not {due}"),
                );
            }
            Some(_) if self.has(white_rows) => {
                self.repeated.insert(white_rows);
                return Ok(());
            }
            Some(_) => self.seen[white_rows as usize / 64] |= 1 << (white_rows % 64),
        }
        self.row_sets += 1;
        self.weights += u64::from(weight);
        self.hash = self
            .hash
            .wrapping_add(hash_of(&u64::from(white_rows).to_be_bytes(), count.into()));
        let white = white_rows.count_ones() as usize;
        self.by_colour
            .add(white.max(n - white), u128::from(weight) * u128::from(count));
        Ok(())
    }

    fn finish(&self, survey: &mut Survey) {
        let lacking = orbit::all_weights(self.n) - self.weights;
        if lacking > 0 {
            let message = format_args!("row sets with weights of {lacking} in all are missing");
            survey.faults.add(FaultKind::Missing, None, None, message);
            for mask in orbit::counted(self.n)
                .filter(|&mask| !self.has(mask))
                .take(NAMED as usize - 1)
            {
                survey.faults.add(
                    FaultKind::Missing,
                    None,
                    None,
                    format_args!("row set {mask:08x} is missing"),
                );
            }
        }
        survey.counted = self.row_sets;
        survey.solutions.0 = self
            .by_colour
            .iter()
            .map(|(_, solutions)| solutions.0)
            .sum();
        survey.hash = format!("{:032x}", self.hash);
        survey.total = (survey.faults.total() == 0).then_some(survey.solutions);
    }
}
