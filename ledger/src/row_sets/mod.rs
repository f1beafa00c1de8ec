//! The `rowsets_N.csv` files of pnqueens (github.com/peterallenwebb/pnqueens), which are its ledgers.
//!
//! A line gives a set of white rows, its weight and its unweighted count. Row sets take the place of jobs,
//! with their masks as ids. `reader` parses the lines, `orbit` says which row sets a complete file has,
//! and this module adds them up.

mod orbit;
mod reader;

use std::collections::{HashMap, HashSet};
use std::io::{Read, Seek};

use nqueens_search::{Board, MAX_N, Tally};

use self::reader::{Reader, RowSet};
use crate::by_colour::ByColour;
use crate::cell::hash_of;
use crate::checks::{self, Check};
use crate::error::LedgerError;
use crate::fault::{FaultKind, MAX_NAMED};
use crate::recount::{Choice, SpotCheck};
use crate::survey::Survey;

/// A file of pnqueens that has been read through once. Its methods work as those of [`Ledger`](crate::Ledger).
pub struct RowSets<R> {
    input: R,
    board: Board,
    survey: Survey,
    by_colour: ByColour,
}

impl<R: Read + Seek> RowSets<R> {
    /// Whether the file names pnqueens' columns near its top.
    pub fn recognises(input: &mut R) -> bool {
        input.rewind().is_ok() && !matches!(Reader::open(input), Ok(None) | Err(LedgerError::Io(_)))
    }

    /// Reads every line. The first readable line gives n. A bad line is a fault in the [`Survey`], not an error.
    pub fn read(mut input: R) -> Result<Self, LedgerError> {
        let mut survey = Survey::default();
        let mut sums: Option<Sums> = None;
        for line in lines(&mut input)? {
            let (number, row_set) = line?;
            let added = match row_set {
                Ok(set) => sums.get_or_insert_with(|| Sums::new(set.n)).add(set),
                Err(cause) => Err(format!("the line is altered: {cause}")),
            };
            if let Err(message) = added {
                survey
                    .faults
                    .add(FaultKind::Altered, Some(number), None, message);
            }
        }

        let Some(sums) = sums else {
            let cause = survey.faults.summary();
            return Err(LedgerError::Invalid(
                cause.unwrap_or_else(|| "it has no row set".into()),
            ));
        };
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

    /// What the file's lines add up to, weighted, and what is wrong with them.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// The weighted sum, broken down by colour.
    pub fn by_colour(&self) -> &ByColour {
        &self.by_colour
    }

    /// Checks the total, if there is one.
    pub fn check(&self) -> Vec<Check> {
        checks::of_pnqueens_total(&self.board, self.survey.total)
    }

    /// Draws row sets to count again. Each id is a mask for [`Board::with_white_rows`].
    pub fn choose(&mut self, choice: &Choice) -> Result<SpotCheck, LedgerError> {
        if choice.sample == 0 && choice.jobs.is_empty() {
            return Ok(SpotCheck::default());
        }
        let n = self.board.n();
        let jobs =
            lines(&mut self.input)?.filter_map(|line| line.map(|line| claim(n, line)).transpose());
        SpotCheck::choose(jobs, &self.survey.hash, choice)
    }

    /// Adds a fault for each line that the recount has found wrong, and says what it proves.
    pub fn judge(&mut self, recount: &SpotCheck) -> Check {
        recount.judge(&mut self.survey, "row set", |mask| format!("{mask:08x}"))
    }
}

/// The line's number, mask and unweighted count. `None` unless it is a valid row set of this `n`.
fn claim(n: usize, (number, set): reader::Line) -> Option<(u64, u64, Tally)> {
    let set = set.ok()?;
    if set.n != n || orbit::weight(n, set.white_rows) != Some(set.weight) {
        return None;
    }

    let tally = Tally {
        count: set.count.into(),
        balance: None,
    };
    Some((number, set.white_rows.into(), tally))
}

fn lines<R: Read + Seek>(input: &mut R) -> Result<Reader<&mut R>, LedgerError> {
    input.rewind()?;
    Reader::open(input)?.ok_or_else(|| LedgerError::Invalid("it has no column `rowset_hex`".into()))
}

/// Adds a fault for each repeated row set whose count differs from its first. Equal repeats are fine,
/// since pnqueens counts some of its phases twice.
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
        let (number, Ok(set)) = line? else { continue };
        if !sums.repeated.contains(&set.white_rows) {
            continue;
        }

        let first_count = *first_counts.entry(set.white_rows).or_insert(set.count);
        if set.count != first_count {
            let message = format!(
                "row set {:08x} is repeated with another count",
                set.white_rows
            );
            survey
                .faults
                .add(FaultKind::Repeated, Some(number), None, message);
        }
    }
    Ok(())
}

/// Running sums over the valid lines, with each row set added once.
struct Sums {
    n: usize,
    /// A bit for each mask, set once its row set is added: 64 MiB at n = 29.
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

    /// Adds a row set, unless it is a repeat. Fails if pnqueens cannot have written it.
    fn add(&mut self, set: RowSet) -> Result<(), String> {
        let RowSet {
            n,
            white_rows,
            weight,
            count,
        } = set;
        self.validate(set)
            .map_err(|what| format!("row set {white_rows:08x} {what}"))?;
        if self.has(white_rows) {
            self.repeated.insert(white_rows);
            return Ok(());
        }

        self.seen[white_rows as usize / 64] |= 1 << (white_rows % 64);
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

    fn validate(&self, set: RowSet) -> Result<(), String> {
        let RowSet { n, weight, .. } = set;
        if n != self.n {
            return Err(format!(
                "is of n = {n}, and the first one of n = {}",
                self.n
            ));
        }

        match orbit::weight(n, set.white_rows) {
            None => Err(format!("is not one that pnqueens counts for n = {n}")),
            Some(expected) if expected != weight => {
                Err(format!("has the weight {weight}, not {expected}"))
            }
            Some(_) => Ok(()),
        }
    }

    /// Adds faults for the missing row sets, and fills in the survey's sums.
    fn finish(&self, survey: &mut Survey) {
        let lacking = orbit::all_weights(self.n) - self.weights;
        if lacking > 0 {
            let message = format!("row sets with weights of {lacking} in all are missing");
            survey.faults.add(FaultKind::Missing, None, None, message);

            let missing = orbit::counted(self.n).filter(|&mask| !self.has(mask));
            for mask in missing.take(MAX_NAMED as usize - 1) {
                let message = format!("row set {mask:08x} is missing");
                survey.faults.add(FaultKind::Missing, None, None, message);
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
